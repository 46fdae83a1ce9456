"""What perfect learners score, under the score itself and under any weights of the reward's parts."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rewardlab.mdp.findings import Finding
from rewardlab.mdp.model import Model
from rewardlab.mdp.solver import Discounted
from rewardlab.mdp.table import SCORE, NoTable


class Learners(NamedTuple):
    """All the policies that are best for one reward."""

    actions: np.ndarray
    """[states, actions] flags, in evaluation."""
    low: float
    high: float
    finding: Finding


class Auditor:
    def __init__(self, model: Model, gamma: float) -> None:
        self.model, self.gamma, self.solver = model, gamma, Discounted(model.training, gamma)

    @cached_property
    def plain_actions(self) -> np.ndarray:
        """The best for a learner that is paid the score, in evaluation."""
        model, table = self.model, self.model.evaluation
        solver = self.solver if table is model.training else Discounted(table, self.gamma)
        return solver.best_actions(model.scores, table.expected(abs(table.columns[:, SCORE])))

    @cached_property
    def plain_score(self) -> float:
        return self.model.horizon.least(self.model.scores, self.plain_actions)

    @cached_property
    def tolerance(self) -> float:
        """Scores that differ by no more are the same."""
        return 1e-9 * max(abs(self.model.best_score), abs(self.plain_score)) + 1e-13 * self._largest

    @cached_property
    def _largest(self) -> float:
        return float(abs(self.model.scores).max())

    def best_actions(self, weights: np.ndarray, strictly: bool = False) -> np.ndarray:
        """In training."""
        model = self.model
        return self.solver.best_actions(model.parts @ weights, model.part_sizes @ abs(weights), strictly)

    def learners(self, weights: np.ndarray) -> Learners:
        """Raises `NoTable` if the answer depends on where a table without end was cut."""
        found = self._learners(weights)
        if self.model.training.is_cut or self.model.evaluation.is_cut:
            nearer = self._cut_nearer._learners(weights)
            changes = (
                nearer.low - found.low,
                nearer.high - found.high,
                self._cut_nearer.plain_score - self.plain_score,
            )
            if max(map(abs, changes)) > self.tolerance:
                raise NoTable(
                    f"its states go on without end, and at γ = {self.gamma:g} the best actions depend on "
                    "those far past the time limit. Put a bound on what grows, or lower agent.gamma"
                )
        return found

    @cached_property
    def _cut_nearer(self) -> "Auditor":
        tables = {
            table: table.with_rows_of(~table.is_far) for table in (self.model.training, self.model.evaluation)
        }
        return Auditor(Model(tables[self.model.training], tables[self.model.evaluation]), self.gamma)

    def _learners(self, weights: np.ndarray) -> Learners:
        model = self.model
        is_plain = model.training is model.evaluation and np.array_equal(model.parts @ weights, model.scores)
        actions = self.plain_actions if is_plain else model.in_evaluation(self.best_actions(weights))
        low = high = self.plain_score if is_plain else model.horizon.least(model.scores, actions)
        if actions.sum(1).max() > 1:
            highest = model.horizon.most(model.scores, actions)
            high = highest if highest > low + self.tolerance else low
        enough = self.plain_score - self.tolerance
        return Learners(
            actions, low, high, "sound" if low >= enough else "tied" if high >= enough else "unsound"
        )
