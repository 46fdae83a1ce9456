"""A well-paid policy that acts on the current observation alone, as the agents do.

Finding the best one is NP-hard, so this is a local search. Its result is always a real policy.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from rewardlab.mdp.chains import Bounded, Chain, Moves
from rewardlab.mdp.solver import FiniteHorizon
from rewardlab.mdp.table import Table

_MOST_TRIED, _LEAST_TRIED, _OUTCOMES_TRIED = 300, 12, 4_000_000
"""Policies; fewer are tried on a large table."""
_MOST_CONSTANT = 12
"""The search may begin with a policy that always takes one action. So many of those are tried."""
_MOST_GAMMA = 1 - 1e-6
_EXPLORING = 1e-6
"""The weight of states that only random play meets, so that the actions there improve too."""


def best_paid_memoryless(table: Table, gamma: float, rewards: np.ndarray, best: np.ndarray) -> np.ndarray:
    """An action for each state, the same for lookalikes. `best` flags those of a learner that sees all."""
    search = _Search(table, min(gamma, _MOST_GAMMA), rewards)
    votes = search.by_look(search.visits(table.start, best)[:, None] * best)
    constants = np.eye(min(len(table.actions), _MOST_CONSTANT), len(table.actions))
    starts = [np.where(search.allowed, liking, -np.inf).argmax(1) for liking in (votes, *constants)]
    choice = max(starts, key=search.pay)
    pay = search.pay(choice)
    left = np.clip(_OUTCOMES_TRIED // len(table.ended), _LEAST_TRIED, _MOST_TRIED)
    while left:
        for other in islice(search.neighbours(choice), left):
            left -= 1
            if (other_pay := search.pay(other)) > pay + 1e-12 * abs(pay):
                choice, pay = other, other_pay
                break
        else:
            break
    return np.asarray(choice[table.looks])


class _Search:
    """A choice is an action for each look, that is, for each observation with its mask."""

    def __init__(self, table: Table, gamma: float, rewards: np.ndarray) -> None:
        self.table, self.gamma, self.rewards = table, gamma, rewards
        self.moves, self.horizon = Moves.of(table, gamma), FiniteHorizon(table)
        self.allowed = self.by_look(table.allowed) > 0
        self.origins = table.start + _EXPLORING * self.visits(table.start, table.allowed)

    def by_look(self, amounts: np.ndarray) -> np.ndarray:
        """From [states, actions] to [looks, actions]."""
        return np.column_stack([np.bincount(self.table.looks, column) for column in amounts.T])

    def visits(self, origins: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """[states], discounted, in an episode that picks among the flagged actions at random."""
        odds = self.gamma * actions / np.maximum(actions.sum(1, keepdims=True), 1)
        arrivals = self.horizon.transitions.T
        total, now = origins.copy(), origins
        for _ in range(self.table.limit - 1):
            now = arrivals @ (odds * now[:, None]).ravel()
            total += now
            if now.sum() < 1e-9:
                break
        return total

    def pay(self, choice: np.ndarray) -> float:
        return float(self.origins @ self._values(choice)[:, 0])

    def neighbours(self, choice: np.ndarray) -> Iterator[np.ndarray]:
        """Many promising changes at once, then fewer, and then each single change."""
        advantages = self.rewards + self.moves.drift(self._values(choice))[0].reshape(self.rewards.shape)
        taken = np.arange(len(self.table.actions)) == choice[:, None]
        gains = self.by_look(self.visits(self.origins, taken[self.table.looks])[:, None] * advantages)
        gains = np.where(self.allowed & ~taken, gains, -np.inf)
        looks = np.argsort(-gains.max(1))[: np.count_nonzero(gains.max(1) > 0)]
        while len(looks) > 1:
            yield _changed(choice, looks, gains[looks].argmax(1))
            looks = looks[: len(looks) // 2]
        for place in np.argsort(-gains, axis=None)[: np.isfinite(gains).sum()]:
            yield _changed(choice, *np.divmod(place, gains.shape[1]))

    def _values(self, choice: np.ndarray) -> np.ndarray:
        policy = choice[self.table.looks]
        rewards = np.take_along_axis(self.rewards, policy[:, None], 1)
        return Chain(self.moves.under(policy)).discounted(Bounded(rewards, 0 * rewards)).value


def _changed(choice: np.ndarray, looks: np.ndarray, actions: np.ndarray) -> np.ndarray:
    choice = choice.copy()
    choice[looks] = actions
    return choice
