"""A problem whose real episodes are followed through its tables while a policy plays them."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from rewardlab.core.errors import TableRefuted
from rewardlab.designs.design import Design
from rewardlab.envs.metered import MeteredDynamics, MeteredProblem, with_meter
from rewardlab.envs.problem import Dynamics, Outcome
from rewardlab.mdp.dynamics import TabledProblem, payments
from rewardlab.mdp.enumeration.checking import Belief, Explainer
from rewardlab.mdp.enumeration.sandbox import raised
from rewardlab.mdp.enumeration.simulator import Look
from rewardlab.mdp.table import SCORE, NoTable, Table

FREE_WORK, WORK_A_STEP = 100_000, 10
"""In outcomes of the table. Only where very many states look alike does following take more than that, and
then some episodes go without."""


@dataclass
class _Episode:
    belief: Belief
    steps: int = 0
    last: float = 0.0
    """The score so far, if it is the last value of a number in `info`."""


class FollowedDynamics(MeteredDynamics):
    """Holds each step's observation, mask, reward, score and ending against the table."""

    def __init__(self, bare: TabledProblem, design: Design, copies: int, evaluation: bool) -> None:
        super().__init__(bare, design, copies, evaluation, render=False)
        self.problem = bare
        self.explainer = _explainer(bare.model.evaluation if evaluation else bare.model.training, design)
        self.action_numbers = {row.tobytes(): k for k, row in enumerate(self.explainer.table.actions + 0.0)}
        self.followed: dict[int, _Episode] = {}
        """By copy."""
        self.steps = 0

    def reset(self, state: np.ndarray, key: int, observation: np.ndarray) -> None:
        copy = int(state[0])
        self.followed.pop(copy, None)
        try:
            super().reset(state, key, observation)
            if self.explainer.work <= FREE_WORK + WORK_A_STEP * self.steps:
                self.followed[copy] = _Episode(self.explainer.after_reset(self._look(copy, observation)))
        except Exception as error:
            raise self.refuted(error) from error

    def step(self, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
        copy, number = int(state[0]), self.action_numbers.get(action.tobytes())
        episode = self.followed.get(copy)
        self.steps += 1
        if episode is None or number is None or not self._is_allowed(copy, episode, number):
            self.followed.pop(copy, None)
            return super().step(state, action, observation)
        try:
            reward, score, ended = outcome = super().step(state, action, observation)
            if (meter := self.meters[copy]).last_key:  # the table has its change in each step
                score, episode.last = meter.last - episode.last, meter.last
            episode.steps += 1
            reading = self._look(copy, observation), (score, reward), ended
            episode.belief = self.explainer.after_step(episode.belief, number, reading, episode.steps)
        except Exception as error:
            raise self.refuted(error) from error
        return outcome

    def _is_allowed(self, copy: int, episode: _Episode, action: int) -> bool:
        """A policy that defies the mask is at fault itself."""
        return not self.problem.masked or bool(self.explainer.table.allowed[episode.belief[0][0], action])

    def _look(self, copy: int, observation: np.ndarray) -> Look:
        return observation.tobytes(), self.inner.copies[copy].mask.tobytes(), ()  # type: ignore[attr-defined]

    def refuted(self, error: Exception) -> TableRefuted:
        """By the table, no step raises."""
        reason = str(error if isinstance(error, NoTable) else raised(error))
        return TableRefuted(reason, self.problem.use.environments, self.problem.origins)


def _explainer(table: Table, design: Design) -> Explainer:
    """Of the table with two columns: the score, and the reward that the design pays."""
    scores, paid = table.columns[:, SCORE], payments(table, design)
    weights = [design.bonus.terms[name].weight for name in design.potentials]
    potential = abs(table.potentials * weights).sum(1).max()
    largest = np.array([abs(scores).max(), abs(paid).sum(1).max() + potential])
    columns = np.column_stack([scores, paid.sum(1)])
    return Explainer(replace(table, columns=columns, potentials=table.potentials[:, :0]), largest)


@dataclass(frozen=True, kw_only=True)
class FollowedProblem(MeteredProblem):
    bare: TabledProblem

    def open(self, copies: int, evaluation: bool = False, render: bool = False) -> Dynamics:
        return FollowedDynamics(self.bare, self.design, copies, evaluation)

    def close(self, dynamics: Any) -> None:
        super().close(dynamics)
        try:
            dynamics.explainer.check_frequencies()
        except NoTable as error:
            raise dynamics.refuted(error) from None


def followed(problem: TabledProblem, design: Design) -> FollowedProblem:
    """As `metered`, but its episodes raise `TableRefuted` unless the table explains them."""
    metered = with_meter(problem, design, is_compiled=False)
    return FollowedProblem(**{field.name: getattr(metered, field.name) for field in fields(metered)})
