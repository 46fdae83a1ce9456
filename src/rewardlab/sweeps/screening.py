"""In a search over a reward's weights, the audit refutes points before they cost any training."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from rewardlab.core.errors import InputError
from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.dynamics import FiniteProblem
from rewardlab.mdp.model import weights_of
from rewardlab.running.problems import Problems
from rewardlab.running.workers import Worker
from rewardlab.store.job import Job
from rewardlab.sweeps.space import MakeJob


def has_weights(keys: Iterable[str]) -> bool:
    return any(key.startswith("bonus.") and key.endswith("weight") for key in keys)


def plain_params(job: Job) -> dict[str, Any] | None:
    """Those that leave the job with the environment's own reward; None if that is all it has."""
    bonus = job.env.bonus
    if bonus.env_weight == 1 and not any(term.weight for term in bonus.terms.values()):
        return None
    own = {} if bonus.env_weight == 1 else {"bonus.env_weight": 1}
    return own | {f"bonus.terms.{name}.weight": 0 for name in bonus.terms}


class Screen:
    def __init__(self, make_job: MakeJob, problems: Problems) -> None:
        self.make_job, self.problems, self._auditor = make_job, problems, lru_cache(maxsize=4)(Auditor)

    def passes(self, worker: Worker, params: Mapping[str, Any]) -> bool:
        """Unless the audit finds the reward tied or unsound."""
        with suppress(InputError):  # there is no audit, or the trial will say what is wrong
            if isinstance(problem := self.problems.of(job := self.make_job(params), worker), FiniteProblem):
                design = job.reward_design
                auditor = self._auditor(problem.model, design.gamma, design.sign)
                return auditor.learners(weights_of(design)).finding == "sound"
        return True
