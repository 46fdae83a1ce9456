"""The best actions at a discount near 1, or at 1 itself, where sweeps would lose small rewards."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from rewardlab.mdp.chains import ROUNDING, Bounded, Chain, Moves
from rewardlab.mdp.solver import Choices, Discounted, only
from rewardlab.mdp.table import NoTable, Table

_NEARLY_ONE = 1 - 1e-8
"""The highest discount at which a first policy is sought. Every policy's equations can be solved there."""
_CRITERIA = 6
"""Actions that agree in so many terms of their values' series are tied."""
_SPARE_ROUNDS = 100
"""Of improvement, beyond one for each state."""
_MOST_SLACK = 1e6
"""A lead of more than so many times its error is never put down to rounding."""


class PolicyIteration:
    """It solves the problem of `Discounted`, and takes γ = 1 as the limit of ever smaller discounts.

    There an action is judged by the reward of a step in the long run, then by the total reward, and then
    by how soon that comes. This is Blackwell's optimality.
    """

    def __init__(self, table: Table, gamma: float) -> None:
        self.table, self.gamma, self.moves = table, gamma, Moves.of(table, gamma)
        self._rough: PolicyIteration | Discounted = (
            PolicyIteration(table, _NEARLY_ONE) if gamma > _NEARLY_ONE else Discounted(table, gamma)
        )

    def greedy(self, rewards: np.ndarray) -> np.ndarray:
        """For each state, a best action."""
        return np.asarray(self.choices(rewards, abs(rewards)).best.argmax(1))

    def choices(self, rewards: np.ndarray, sizes: np.ndarray) -> Choices:
        """As for `Discounted`."""
        gains = Bounded(rewards.reshape(-1, 1), ROUNDING * sizes.reshape(-1, 1))
        policy = self._rough.greedy(rewards)
        last_improved = 0
        slack = np.ones(_CRITERIA if self.gamma == 1 else 1)
        for _ in range(_SPARE_ROUNDS + self.table.states):
            tied = [self.table.allowed]
            for number, advantage in enumerate(self._criteria(policy, gains)):
                lead, error = (part.reshape(rewards.shape) for part in advantage)
                is_better = tied[-1] & (lead > slack[number] * error)
                if is_better.any():
                    # Breaking ties by a later criterion can cost a few rounding errors by this one.
                    if number < last_improved and (lead < _MOST_SLACK * error)[is_better].all():
                        slack[number] *= 10
                    policy = np.where(is_better.any(1), np.where(is_better, lead, 0).argmax(1), policy)
                    last_improved = number
                    break
                tied.append(tied[-1] & (lead >= -error))
                if tied[-1].sum(1).max() == 1 or number == len(slack) - 1:
                    by_total = min(2, len(tied) - 1)  # the total is the second criterion
                    return Choices(best=tied[-1], equal=tied[by_total])
        raise NoTable(
            f"at γ = {self.gamma:.12g}, rounding errors decide which actions are best. Lower agent.gamma"
        )

    def advantages(self, policy: np.ndarray, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As for `Discounted`, by each row's first criterion that tells it from the policy's action."""
        leads, errors = np.zeros((2, *rewards.shape))
        undecided = (self.table.allowed & ~only(policy, self.table)).ravel()
        for lead, error in self._criteria(policy, Bounded(rewards, ROUNDING * abs(rewards))):
            decides = undecided & (abs(lead) > error).any(1)
            leads[decides], errors[decides] = lead[decides], error[decides]
            undecided = undecided & ~decides
            if not undecided.any():
                break
        return leads, errors

    def ending_ties(self, choices: Choices) -> np.ndarray:
        """The best actions, and the slower ones that cannot put off the end for ever."""
        endless = self.moves.circling(choices.equal.ravel()).reshape(choices.equal.shape)
        return choices.best | (choices.equal & ~endless)

    def _criteria(self, policy: np.ndarray, rewards: Bounded) -> Iterator[Bounded]:
        """What each row gains over the policy, by each criterion in turn."""
        moves, chain = self.moves, Chain(self.moves.under(policy))
        rows = np.arange(len(policy)) * len(self.table.actions) + policy
        own = Bounded(rewards.value[rows], rewards.error[rows])
        if self.gamma < 1:
            yield moves.advantage(rewards, chain.discounted(own))
            return
        owed = Bounded.zeros(rewards.value.shape)
        for order, term in enumerate(islice(chain.series(own), _CRITERIA), -1):
            yield moves.advantage(owed, term)
            owed = Bounded(-term.value[moves.sources], term.error[moves.sources])
            if order == -1:
                owed = Bounded(owed.value + rewards.value, owed.error + rewards.error)
