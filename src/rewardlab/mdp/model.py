"""The table that a learner trains on, and the one that its policy is scored on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rewardlab.designs.design import Design
from rewardlab.mdp.lookalikes import is_markov, without_score
from rewardlab.mdp.solver import FiniteHorizon, only
from rewardlab.mdp.table import REWARD, SCORE, NoTable, Table, distinct_rows


def weights_of(design: Design) -> np.ndarray:
    """For the columns from `REWARD` on. Potentials have none, since they cannot change the best actions."""
    return np.array([design.bonus.env_weight, *(design.bonus.terms[name].weight for name in design.paid)])


@dataclass(frozen=True, eq=False)
class Model:
    training: Table
    evaluation: Table
    """Usually the same."""

    @cached_property
    def unscored(self) -> Table:
        """`training`, as a learner of the reward knows it."""
        return without_score(self.training)

    @cached_property
    def counterparts(self) -> np.ndarray:
        """For each state of `evaluation`, the one of `training` whose actions a learner takes; or −1."""
        one, other = self.training, self.evaluation
        parts = ("observations", "masks", "first", "next_state", "probability")
        if all(np.array_equal(getattr(one, part), getattr(other, part)) for part in parts):
            return np.arange(one.states)
        looks = distinct_rows(
            np.vstack([np.hstack([each.observations, each.masks]) for each in (one, other)])
        )
        acting = np.flatnonzero(one.acts)
        if not is_markov(self.unscored):
            raise NoTable(
                "its observation hides some of its state, and training and evaluation differ in their moves "
                "or in what of that state matters. So the states of the one cannot be matched with those of "
                "the other. To audit a reward with a memory, leave out env.eval_kwargs and give a score"
            )
        by_look = np.full(looks.max() + 1, -1)
        by_look[looks[acting]] = acting
        return by_look[looks[one.states :]]

    def in_evaluation(self, actions: np.ndarray) -> np.ndarray:
        """From flags for the actions in training. Where training never comes, a learner may do anything."""
        return self.evaluation.allowed & (actions[self.counterparts] | (self.counterparts < 0)[:, None])

    @cached_property
    def horizon(self) -> FiniteHorizon:
        return FiniteHorizon(self.evaluation)

    @cached_property
    def scores(self) -> np.ndarray:
        """[states, actions] of `evaluation`, expected."""
        return self.evaluation.expected(self.evaluation.columns[:, SCORE])

    @cached_property
    def parts(self) -> np.ndarray:
        """[states, actions, parts of the reward] of `training`, expected and unweighted."""
        return np.stack([self.training.expected(part) for part in self.training.columns.T[REWARD:]], -1)

    @cached_property
    def part_sizes(self) -> np.ndarray:
        """The same of their absolute values."""
        return np.stack([self.training.expected(abs(part)) for part in self.training.columns.T[REWARD:]], -1)

    def score_of(self, policy: Callable[..., np.ndarray]) -> float:
        """The exact score of a policy that always takes the same action for an observation."""
        table, chosen = self.evaluation, np.zeros(self.evaluation.states, int)
        acts = table.acts
        masks = table.masks[acts] if table.masks.size else None
        chosen[acts] = table.action_numbers(policy(table.observations[acts], None, masks))
        return self.horizon.most(self.scores, only(chosen, table))
