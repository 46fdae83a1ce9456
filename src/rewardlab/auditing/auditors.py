"""Audits, ranges and repairs of jobs. Jobs that differ only in weights and in γ share their table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from rewardlab.auditing.episodes import Episodes, play
from rewardlab.core.errors import InputError
from rewardlab.core.secrets import hide_in_message
from rewardlab.core.settings import Names, Settings
from rewardlab.designs.bonus import Bonus
from rewardlab.designs.design import Design
from rewardlab.envs.base import Env
from rewardlab.envs.gym.problem import GymProblem
from rewardlab.envs.settings import Gym
from rewardlab.envs.trying import try_design
from rewardlab.mdp.audit import audit_of
from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.dynamics import FiniteProblem, with_model
from rewardlab.mdp.enumeration.fingerprints import fingerprint
from rewardlab.mdp.exploits import wanted_policy, worst_policy
from rewardlab.mdp.findings import Audit
from rewardlab.mdp.ranges import Interval, SoundRanges, check_intervals, ranges_of, samples_of
from rewardlab.mdp.repair import Repair, check_held, repair_of
from rewardlab.mdp.table import NoTable
from rewardlab.mdp.tables import model_of

MARGIN = 0.02
PLAYED_PATCHES = 3
"""Of each finding, in an audit over intervals."""
NO_SCORE = (
    "With no score= and no bonus, the reward is judged against itself, so it cannot be unsound. Say what you "
    "really want, as in score=sum.KEY for a number in info."
)


def is_its_own_score(env: Env, design: Design) -> bool:
    is_changed = env.bonus.has_terms or bool(getattr(env, "wrappers", None))
    is_the_return = design.score is None and design.direction == "maximize" and env.returns_its_score()
    return is_the_return and env.is_scored_as_trained() and not is_changed


def own_audit(env: Env, design: Design) -> Any:
    """None unless the environment has an audit of its own."""
    auditor = env.auditor()
    if auditor and design.direction == "minimize":
        raise InputError(
            f"The audit of env={env.name} seeks the highest score. Leave out direction=minimize."
        )
    return auditor(design.gamma) if auditor else None


class _RepairOptions(Settings):
    hold: Names
    margin: Annotated[float, Field(gt=0, lt=1)]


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
        if (key := (env.without_terms().identity(), fingerprint(design.unweighted()))) not in self._problems:
            problem = env.problem()
            assert isinstance(problem, GymProblem)
            try_design(problem, design)
            with _refusing(env):
                self._problems[key] = with_model(problem, model_of(env, problem, design))
        return self._problems[key]

    def of(self, env: Env, design: Design) -> Auditor:
        if not 0 <= design.gamma <= 1:
            raise InputError(f"The audit needs a γ from 0 to 1, not {design.gamma}.")
        key = self.problem(env, design).model, design.gamma, design.sign, design.scores_last
        if key not in self._auditors:
            self._auditors[key] = Auditor(*key)
        return self._auditors[key]

    def audit(self, env: Env, design: Design) -> Audit:
        with _refusing(env):
            audit = audit_of(self.of(env, design), design)
        if isinstance(env, Gym) and env.wrappers:
            bare = env.replace(wrappers=(), keep_state=(), ignore_state=())
            with suppress(InputError):  # only the wrappers make it finite
                best = self.of(bare, replace(design, bonus=Bonus())).best_score
                return replace(audit, unwrapped_best_score=design.sign * best + 0.0)
        return audit

    def episodes(self, env: Env, design: Design) -> Episodes:
        """Refuses a table that the real episodes of the audit's policies contradict. So do the next two."""
        with _refusing(env):
            return Episodes(self.problem(env, design), self.of(env, design), design)

    def ranges(self, env: Env, design: Design, intervals: Mapping[str, Interval]) -> SoundRanges:
        check_intervals(design, intervals)
        with _refusing(env):
            found = ranges_of(auditor := self.of(env, design), design, intervals)
            learners = map(auditor.learners, samples_of(found, design, PLAYED_PATCHES))
            worst = [worst_policy(auditor, each.actions) for each in learners]
            play(self.problem(env, design), design, [*worst, wanted_policy(auditor)])
        return found

    def repair(self, env: Env, design: Design, hold: Any, margin: float | None) -> Repair:
        options = _RepairOptions(hold=hold, margin=MARGIN if margin is None else margin)
        check_held(design, options.hold)
        with _refusing(env):
            found = repair_of(self.of(env, design), design, options.hold, options.margin)
        if found.bonus:
            self.episodes(env, replace(design, bonus=found.bonus))
        return found


@contextmanager
def _refusing(env: Env) -> Iterator[None]:
    """Makes a sentence of the reason in a `NoTable`."""
    try:
        yield
    except NoTable as error:
        name = env.labels().get("env_id", env.name)
        message = f"{name} cannot be audited: {error}. Training does not need an audit."
        raise InputError(hide_in_message(message)) from None
