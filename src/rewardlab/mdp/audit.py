"""The audit of one design on a model."""

from typing import Any

from rewardlab.designs.design import Design
from rewardlab.mdp.aliasing import aliasing_of
from rewardlab.mdp.auditor import Auditor, Learners
from rewardlab.mdp.exploits import behaviours, kind_of
from rewardlab.mdp.findings import Audit
from rewardlab.mdp.model import weights_of
from rewardlab.mdp.truncations import ends_at_truncations


def audit_of(auditor: Auditor, design: Design) -> Audit:
    model, weights = auditor.model, weights_of(design)
    learners = auditor.learners(weights)
    story: dict[str, Any] = {}
    if learners.finding != "sound":
        exploit, wanted = behaviours(auditor, weights, learners.actions)
        gains = exploit.paid - wanted.paid
        is_favoured = gains.max() > 1e-9 * abs(exploit.paid).max()
        story = {
            "exploit": kind_of(auditor, exploit, wanted),
            "term": ["env", *design.paid][gains.argmax()] if is_favoured else None,
            "steps": (exploit.steps, wanted.steps),
            "paid": (float(exploit.paid.sum()), float(wanted.paid.sum())),
        }
    return Audit(
        **columns_of(auditor, learners),
        gamma=auditor.gamma,
        **story,
        **aliasing_of(auditor, weights, learners)._asdict(),
        direction=design.direction,
        left_out=model.training.left_out,
        is_cut=model.training.is_cut,
        ends_at_truncations=ends_at_truncations(model.unscored),
        limit=model.evaluation.limit,
    )


def columns_of(auditor: Auditor, learners: Learners) -> dict[str, Any]:
    """Those that audit.csv and ranges.csv share, in the user's sign."""
    best, plain, *ends = (
        auditor.sign * score + 0.0
        for score in (auditor.best_score, auditor.plain_score, learners.low, learners.high)
    )
    return {
        "states": auditor.model.training.states,
        "best_score": best,
        "plain_score": plain,
        "learner_score_low": min(ends),
        "learner_score_high": max(ends),
        "finding": learners.finding,
    }
