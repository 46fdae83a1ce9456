"""Getting jobs' auditors. Jobs that differ only in weights and in γ share their table."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from rewardlab.core.digests import digest
from rewardlab.core.errors import InputError
from rewardlab.core.secrets import hide_in_message
from rewardlab.designs.bonus import Bonus
from rewardlab.designs.design import Design
from rewardlab.envs.base import Env
from rewardlab.envs.gym.problem import GymProblem
from rewardlab.envs.settings import Gym
from rewardlab.envs.trying import try_design
from rewardlab.mdp.audit import audit_of
from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.dynamics import FiniteProblem, with_model
from rewardlab.mdp.findings import Audit
from rewardlab.mdp.table import NoTable
from rewardlab.mdp.tables import model_of


class Auditors:
    def __init__(self) -> None:
        self._problems: dict[Any, FiniteProblem] = {}
        self._auditors: dict[Any, Auditor] = {}

    def problem(self, env: Env, design: Design) -> FiniteProblem:
        """Raises an `InputError` that says why, if it cannot be enumerated."""
        if not isinstance(env, Gym):
            raise InputError(
                f"env={env.name} has no table of states. That takes env=gym, with an environment whose "
                "states and actions can be counted."
            )
        if (key := (env.without_terms().identity(), digest(design.unweighted()))) not in self._problems:
            problem = env.problem()
            assert isinstance(problem, GymProblem)
            try_design(problem, design)
            with refusing(env):
                self._problems[key] = with_model(problem, model_of(env, problem, design))
        return self._problems[key]

    def of(self, env: Env, design: Design) -> Auditor:
        if not 0 <= design.gamma <= 1:
            raise InputError(f"The audit needs a γ from 0 to 1, not {design.gamma}.")
        if (key := (self.problem(env, design).model, design.gamma)) not in self._auditors:
            self._auditors[key] = Auditor(*key)
        return self._auditors[key]

    def audit(self, env: Env, design: Design) -> Audit:
        with refusing(env):
            audit = audit_of(self.of(env, design), design)
        if isinstance(env, Gym) and env.wrappers:
            bare = env.replace(wrappers=(), keep_state=(), ignore_state=())
            with suppress(InputError):  # only the wrappers make it finite
                model = self.problem(bare, replace(design, bonus=Bonus())).model
                return replace(audit, unwrapped_best_score=model.best_score)
        return audit


@contextmanager
def refusing(env: Env) -> Iterator[None]:
    """Makes a sentence of the reason in a `NoTable`."""
    try:
        yield
    except NoTable as error:
        name = env.labels().get("env_id", env.name)
        message = f"{name} cannot be audited: {error}. Training does not need an audit."
        raise InputError(hide_in_message(message)) from None
