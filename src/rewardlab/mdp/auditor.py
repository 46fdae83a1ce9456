"""What perfect learners score, under the score itself and under any weights of the reward's parts.

Here a higher score is always better: a score that is minimised is negated, until a finding is put in words.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rewardlab.mdp.beliefs import observed_best
from rewardlab.mdp.chains import ROUNDING
from rewardlab.mdp.findings import Finding
from rewardlab.mdp.lookalikes import hides_truncations, is_markov
from rewardlab.mdp.model import Model
from rewardlab.mdp.policy_iteration import PolicyIteration
from rewardlab.mdp.solver import MOST_SWEPT, Choices, Discounted
from rewardlab.mdp.table import SCORE, NoTable, Table
from rewardlab.mdp.truncations import goes_on_from_a_start

_SAME_SCORE = 10 * ROUNDING
"""Scores are the same if they differ by no more than this share of all that was summed into them."""


class Learners(NamedTuple):
    """All the policies that are best for one reward."""

    actions: np.ndarray
    """[states, actions] flags, in evaluation."""
    low: float
    high: float
    finding: Finding


def solver_for(table: Table, gamma: float) -> Discounted | PolicyIteration:
    return Discounted(table, gamma) if gamma <= MOST_SWEPT else PolicyIteration(table, gamma)


class Auditor:
    def __init__(self, model: Model, gamma: float, sign: int = 1, scores_last: bool = False) -> None:
        """`sign` is −1 if a lower score is better. `scores_last` says that the score is `last.KEY`."""
        self.model, self.gamma, self.sign = model, gamma, sign
        self.scores_last = scores_last
        self.scores = sign * model.scores
        """[states, actions] of evaluation."""

    @cached_property
    def solver(self) -> Discounted | PolicyIteration:
        """For the reward."""
        return solver_for(self.model.unscored, self.gamma)

    @cached_property
    def best_score(self) -> float:
        return self.model.horizon.most(self.scores, self.model.evaluation.allowed)

    @cached_property
    def observed_best_score(self) -> float | None:
        """What no agent that sees only observations can beat, if that is below the best score."""
        table = self.model.evaluation
        if is_markov(table) and not hides_truncations(table):
            return None
        bound = observed_best(self.model.horizon, self.scores)
        return bound if self.exceeds(self.best_score, bound, table.allowed) else None

    @property
    def plain_actions(self) -> np.ndarray:
        """The best for a learner that is paid the score, in evaluation."""
        return self._plain.best

    @cached_property
    def plain_score(self) -> float:
        return self.model.horizon.least(self.scores, self.plain_actions)

    @cached_property
    def _plain(self) -> Choices:
        table = self.model.evaluation
        if self.scores_last and goes_on_from_a_start(table):  # which would pay the whole number again
            raise NoTable(
                "it can truncate an episode at an observation that otherwise comes only at the start, where "
                "the change in a last.KEY score is not known. Put that change in `info`, and score its sum"
            )
        solver = self.solver if table is self.model.unscored else solver_for(table, self.gamma)
        return solver.choices(self.scores, self._score_sizes)

    @cached_property
    def _score_sizes(self) -> np.ndarray:
        table = self.model.evaluation
        return table.expected(abs(table.columns[:, SCORE]))

    def exceeds(self, score: float, other: float, actions: np.ndarray) -> bool:
        """By more than rounding error. Both are of policies that take only these actions."""
        lead, sizes = score - other, self._score_sizes
        if lead <= 0 or lead > _SAME_SCORE * self.model.evaluation.limit * sizes.max():
            return lead > 0
        return lead > _SAME_SCORE * self.model.horizon.most(sizes, actions)

    def choices(self, weights: np.ndarray) -> Choices:
        """In training."""
        return self.solver.choices(self.model.parts @ weights, self.model.part_sizes @ abs(weights))

    def learners(self, weights: np.ndarray) -> Learners:
        """Raises `NoTable` if the answer depends on where a table without end was cut."""
        found = self._learners(weights)
        if self.model.training.is_cut or self.model.evaluation.is_cut:
            nearer = self._cut_nearer._learners(weights)
            scores = found.low, found.high, self.plain_score
            others = nearer.low, nearer.high, self._cut_nearer.plain_score
            is_same = np.allclose(scores, others, rtol=1e-9, atol=ROUNDING * self._score_sizes.max())
            if nearer.finding != found.finding or not is_same:
                raise NoTable(
                    f"its states go on without end, and at γ = {self.gamma:g} the best actions depend on "
                    "those far past the time limit. Put a bound on what grows, or lower agent.gamma"
                )
        return found

    @cached_property
    def _cut_nearer(self) -> "Auditor":
        model = self.model
        tables = {table: table.with_rows_of(~table.is_far) for table in (model.training, model.evaluation)}
        return Auditor(Model(tables[model.training], tables[model.evaluation]), self.gamma, self.sign)

    def _learners(self, weights: np.ndarray) -> Learners:
        model = self.model
        is_plain = model.training is model.evaluation and np.array_equal(model.parts @ weights, self.scores)
        actions = self.plain_actions if is_plain else self._actions(weights)
        low = high = self.plain_score if is_plain else model.horizon.least(self.scores, actions)
        if actions.sum(1).max() > 1:
            highest = model.horizon.most(self.scores, actions)
            high = highest if self.exceeds(highest, low, actions) else low
        either = actions | self.plain_actions
        if not self.exceeds(self.plain_score, low, either):
            return Learners(actions, low, high, "sound")
        finding: Finding = "unsound" if self.exceeds(self.plain_score, high, either) else "tied"
        return Learners(actions, low, high, finding)

    def _actions(self, weights: np.ndarray) -> np.ndarray:
        """In evaluation. At γ = 1, slower ways to the same reward count if one loses score for good."""
        model, choices = self.model, self.choices(weights)
        if isinstance(self.solver, PolicyIteration) and (choices.equal != choices.best).any():
            ties = model.in_evaluation(self.solver.ending_ties(choices))
            if (ties & ~self._plain.equal)[model.horizon.reached(ties)].any():
                return ties
        return model.in_evaluation(choices.best)
