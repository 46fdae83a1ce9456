"""The states that an audit must cover, listed without exceeding a limit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rewardlab.core.compiling import compiled
from rewardlab.core.errors import InputError
from rewardlab.knapsack.adjusting import Adjusting, value_all
from rewardlab.knapsack.instance import INFEASIBLE
from rewardlab.knapsack.picking import Picking
from rewardlab.knapsack.problem import KnapsackProblem, knapsack_problem
from rewardlab.knapsack.rewards import Rewards, earn
from rewardlab.knapsack.settings import KnapsackSettings


class Limits(NamedTuple):
    packings: int
    states: int
    """A state is a packing, a step of the episode and, if the reward depends on it, the best value so far."""

    def for_items(self, items: int) -> "Limits":
        """Limits are given for up to six items. More items make each state dearer in proportion."""
        return Limits(*(limit * 6 // max(items, 6) for limit in self))


@dataclass(frozen=True)
class States:
    problem: KnapsackProblem
    steps: int
    """No episode is longer."""
    counts: np.ndarray
    """[packings, items], in lexicographic order."""
    values: np.ndarray
    """[packings]"""
    bests: np.ndarray
    """What the best value so far can be, ascending from 0. Only 0 where it need not be remembered."""


class TooLarge(InputError):
    def __init__(self, number: int, unit: str, limit: int, advice: str = "") -> None:
        super().__init__(
            f"This audit needs at least {number:,} {unit}, and its limit for this many items is {limit:,}. "
            f"Use fewer items or a narrower state_range, or lower env.capacity, env.max_count or "
            f"env.episode_steps.{advice}"
        )


def list_states(env: KnapsackSettings, limits: Limits) -> States:
    """The packings that fit if no best path needs any other, and otherwise infeasible ones too.

    An infeasible stretch of a path can give way to one as long through packings that fit: take items
    out as early, and put them in as late, as possible. That loses nothing unless being infeasible pays.
    Even then a count need only go one past those that fit, since all further ones earn the same.
    """
    problem, instance = knapsack_problem(env), env.chosen_instance
    dynamics, limits = problem.dynamics, limits.for_items(len(instance.names))
    low, high = env.count_bounds()
    steps = problem.episode_steps
    if isinstance(dynamics, Picking):
        steps = max(1, min(steps, env.most_picks() + 1))

    def within(low: np.ndarray, high: np.ndarray, room: float, advice: str = "") -> States:
        moves = np.inf if env.chosen_mode == "all" else steps
        weights = np.array(instance.weights, float)
        counts = _packings(low, np.minimum(high, steps), weights, room, moves, limits.packings, advice)
        values, bests = np.empty(len(counts)), np.zeros(1)
        if isinstance(dynamics, Adjusting):
            value_all(dynamics, counts, values)
            if dynamics.rewards.improvement:
                bests = np.unique(np.maximum(values, 0))
        else:
            values = counts @ np.array(instance.values, float)
        if (number := len(counts) * len(bests) * steps) > limits.states:
            raise TooLarge(number, "states", limits.states, advice)
        return States(problem, steps, counts, values, bests)

    # The room errs on the generous side: what fits is for the environment to say.
    fitting = within(np.zeros_like(low), np.minimum(high, instance.most()), instance.capacity * (1 + 1e-9))
    if not isinstance(dynamics, Adjusting) or not _infeasible_may_pay(dynamics.rewards, fitting):
        return fitting
    advice = " Infeasible states count too, since a negative bonus or a high env.burst can make them pay."
    return within(np.maximum(low, -1), np.minimum(high, instance.most() + 1), np.inf, advice)


def earnings(rewards: Rewards, values: np.ndarray, bests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`earn` for arrays that broadcast together: the rewards, and the parts of them that are bonus."""
    values, bests = np.broadcast_arrays(values, bests)
    earned = np.empty((2, values.size))
    _earn_all(rewards._replace(burst=float(rewards.burst)), values.flatten(), bests.flatten(), earned)
    return earned[0].reshape(values.shape), (earned[0] - earned[1]).reshape(values.shape)


def _infeasible_may_pay(rewards: Rewards, fitting: States) -> bool:
    if rewards.improvement:
        return bool((earnings(rewards, fitting.bests[1:], fitting.bests[:-1])[0] < 0).any())
    earned, _ = earnings(rewards, np.append(fitting.values, INFEASIBLE), fitting.bests)
    return bool(earned[-1] > earned.min())


def _packings(
    low: np.ndarray, high: np.ndarray, weights: np.ndarray, room: float, moves: float, limit: int, advice: str
) -> np.ndarray:
    """All counts within the bounds that weigh at most `room` and are at most `moves` changes from empty."""
    rooms, spare_moves = np.array([room]), np.array([moves], float)
    columns = []  # for each item: its counts, and the partial packings that they extend
    for lowest, highest, weight in zip(low, high, weights, strict=True):
        first, last = np.maximum(lowest, -spare_moves), np.minimum(highest, spare_moves)
        if weight:
            last = np.minimum(last, np.floor(rooms / weight))
        widths = (last - first + 1).astype(np.int64)
        if (number := int(widths.sum())) > limit:
            raise TooLarge(number, "packings", limit, advice)
        parents = np.repeat(np.arange(len(widths)), widths)
        column = np.arange(number) - (widths.cumsum() - widths - first)[parents]
        rooms = np.maximum(rooms[parents] - column * weight, 0)
        spare_moves = spare_moves[parents] - np.abs(column)
        columns.append((column, parents))

    counts, rows = np.empty((len(rooms), len(columns))), np.arange(len(rooms))
    for item, (column, parents) in reversed(list(enumerate(columns))):
        counts[:, item], rows = column[rows], parents[rows]
    return counts


@compiled
def _earn_all(rewards: Rewards, values: np.ndarray, bests: np.ndarray, earned: np.ndarray) -> None:
    for k in range(len(values)):
        earned[0, k], earned[1, k] = earn(rewards, values[k], bests[k])
