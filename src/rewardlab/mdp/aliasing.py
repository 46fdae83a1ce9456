"""Perceptual aliasing: what a perfect learner sees and an agent does not, and what that costs."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rewardlab.mdp.auditor import Auditor, Learners
from rewardlab.mdp.lookalikes import clocks, differs_from, first_lookalikes
from rewardlab.mdp.memoryless import best_paid_memoryless
from rewardlab.mdp.solver import FiniteHorizon, only
from rewardlab.mdp.table import REWARD, Table, shown

_MOST_NAMED = 3


class Aliasing(NamedTuple):
    """The fields of an `Audit` on hidden state, in the user's sign."""

    lookalikes: str | None = None
    hidden_state: str | None = None
    observed_best_score: float | None = None
    observed_learner_score: float | None = None


def aliasing_of(auditor: Auditor, weights: np.ndarray, learners: Learners) -> Aliasing:
    """Under one reward."""
    model, conflicting, score = auditor.model, [], None
    if model.training.hidden and _conflict(auditor, learners.actions):
        table = model.unscored  # with a conflict, evaluation has the same states or has been refused
        policy = best_paid_memoryless(table, auditor.gamma, model.parts @ weights, learners.actions)
        taken = only(policy, model.evaluation)
        if (taken & ~learners.actions)[model.horizon.reached(taken)].any():
            conflicting, score = [learners.actions], model.horizon.most(auditor.scores, taken)
            score = score if auditor.exceeds(learners.low, score, taken | learners.actions) else None
    return described(auditor, weights, conflicting, score)


def described(
    auditor: Auditor, weights: np.ndarray, best_actions: Iterable[np.ndarray], score: float | None = None
) -> Aliasing:
    """Conflicts are sought under the score, then in `best_actions`. `score` is a memoryless learner's."""
    conflicts = (_conflict(auditor, actions) for actions in (auditor.plain_actions, *best_actions))
    lookalikes = next(filter(None, conflicts), None)
    bound, score = (
        None if each is None else auditor.sign * each + 0.0 for each in (auditor.observed_best_score, score)
    )
    sentences = [_dependence(auditor.model.unscored, weights), lookalikes]
    if bound is not None:
        sentences.append(f"No agent that sees only the observations can beat {bound:z.5g}.")
    if score is not None:
        sentences.append(
            f"The best-paid policy found that acts on the observation alone scores {score:z.5g}."
        )
    if not any(sentences):
        return Aliasing()
    remark = " ".join(
        [*filter(None, sentences), "The other figures are for a learner that sees the whole state."]
    )
    return Aliasing(lookalikes, remark, bound, score)


def _dependence(table: Table, weights: np.ndarray) -> str | None:
    """A sentence, if the same action is paid differently in two states that look alike."""
    if not table.hidden:
        return None
    rewards = table.columns[:, REWARD:] @ weights
    met = FiniteHorizon(table).reached(table.allowed) & table.acts
    differing = np.flatnonzero(met & differs_from(table, rewards, first_lookalikes(table, met)))
    if not len(differing):
        return None
    state, codes = differing[0], table.hidden_codes
    alike = met & (table.looks == table.looks[state])
    others = np.flatnonzero(alike & differs_from(table, rewards, np.full(table.states, state)))
    nearest = others[(codes[others] != codes[state]).sum(1).argmin()]
    names = [
        name for name, differs in zip(table.hidden, codes[nearest] != codes[state], strict=True) if differs
    ]
    what = "a clock" if names and set(names) <= set(clocks(table)) else "something"
    named = f": {', '.join(names[:_MOST_NAMED])}" if names else ""
    return f"The reward depends on {what} that the agent cannot see{named}."


def _conflict(auditor: Auditor, best: np.ndarray) -> str | None:
    """A sentence on the first lookalikes that a learner meets, and that have no best action in common."""
    table = auditor.model.evaluation
    if not table.hidden:
        return None
    met = np.flatnonzero(auditor.model.horizon.reached(best) & best.any(1))
    common = np.ones((table.looks.max() + 1, best.shape[1]), bool)
    np.logical_and.at(common, table.looks[met], best[met])
    conflicting = met[~common[table.looks[met]].any(1)]
    if not len(conflicting):
        return None
    states = _fewest(best, conflicting[table.looks[conflicting] == table.looks[conflicting[0]]])
    *needs, last = (_need(table, best, state, states) for state in states[:_MOST_NAMED])
    more = ", and no action is best in all such states" if len(states) > _MOST_NAMED else ""
    return (
        f"The observation {shown(table.observations[states[0]])} hides what matters: "
        f"with {', with '.join(needs)}, but with {last}{more}."
    )


def _fewest(best: np.ndarray, states: np.ndarray) -> list[int]:
    """Some of these states that have no best action in common either, and of which none can be spared."""
    kinds = np.sort(np.unique(best[states], axis=0, return_index=True)[1])
    kept = states[kinds].tolist()
    for state in kept[::-1]:
        rest = [other for other in kept if other != state]
        if not best[rest].all(0).any():
            kept = rest
    return list(kept)


def _need(table: Table, best: np.ndarray, state: int, alike: list[int]) -> str:
    varies = np.ptp(table.hidden_codes[alike], axis=0) > 0
    codes = zip(table.hidden.items(), table.hidden_codes[state], varies, strict=True)
    differences = [f"{name}={values[code]}" for (name, values), code, is_named in codes if is_named]
    actions = " or ".join(map(shown, table.actions[best[state]][:_MOST_NAMED]))
    return f"{' and '.join(differences[:_MOST_NAMED])} the best action is {actions}"
