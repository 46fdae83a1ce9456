"""The exact optimum of a 0-1, bounded or unbounded knapsack.

The search starts from the packing that takes items by value per weight up to the first that does not
fit, the break item. It then considers moves, which add later items or remove earlier ones, from the
break item outwards. It keeps the Pareto front of (weight, value) over all packings reached, overweight
ones too, less those whose fractional bound cannot beat the best packing so far.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rewardlab.knapsack.exact.heuristic import best_ratio_first, ratio_order
from rewardlab.knapsack.instance import TOLERANCE, Instance, fractional_prefix, tidy

# Together these keep the search under about 300 MB, and to a few seconds.
MAX_FRONT = 500_000
BUDGET = 25_000_000


@dataclass(frozen=True)
class Optimum:
    value: float
    """The value of the best packing found."""
    counts: tuple[int, ...]
    """How often that packing takes each item."""
    bound: float
    """No packing is worth more. It equals `value` if `proven`."""
    proven: bool


class _Move(NamedTuple):
    """Some units of one item. Count, weight and value are negative if they are removed."""

    item: int
    units: int
    weight: float
    value: float
    loss: float
    """How far the move lowers the fractional optimum."""


def solve(instance: Instance, budget: int = BUDGET) -> Optimum:
    """The optimum or, if the search would keep more than `budget` packings in all, a packing and a bound."""
    heuristic_value, heuristic_counts = best_ratio_first(instance)
    most = instance.most()
    order = ratio_order(instance)
    order = order[most[order] > 0]
    if (np.array(heuristic_counts)[order] == most[order]).all():
        return Optimum(heuristic_value, heuristic_counts, heuristic_value, proven=True)

    search = _Search(instance, order, np.array(heuristic_counts)[order])
    search.run(budget)
    counts = np.zeros(len(most), dtype=np.int64)
    counts[order] = search.best_counts()
    value = tidy(float(np.dot(counts, instance.values)))
    bound = search.open_bound()
    return Optimum(value, tuple(counts.tolist()), value if bound is None else bound, proven=bound is None)


class _Search:
    """The front and its history, over the items in `order`, not all of which fit together."""

    def __init__(self, instance: Instance, order: np.ndarray, known_counts: np.ndarray) -> None:
        most = instance.most()[order]
        values, self.value_unit = _in_whole_units(np.array(instance.values, dtype=float)[order])
        weights, weight_unit = _in_whole_units(np.array(instance.weights, dtype=float)[order])
        limit = instance.weight_limit
        self.limit = math.floor(limit / weight_unit) if weight_unit else limit

        self.known_counts = known_counts
        self.best = float(known_counts @ values)
        self.best_at: tuple[int, int] | None = None  # the step, and the place among its candidates
        self.history: list[tuple[_Move, int, np.ndarray]] = []  # move, front size before, survivors
        self.dropped_bound = -math.inf

        places = np.arange(len(order))
        value, room, break_ratio, split, whole = fractional_prefix(values, weights, places, most, self.limit)
        self.start = np.select([places < split, places == split], [most, whole]).astype(np.int64)
        self.weights, self.values = np.array([self.start @ weights]), np.array([self.start @ values])
        self.fractional = float(value + room * break_ratio)
        self.bounds = np.array([self.fractional])

        # With whole weights, some optimum is within 2 × the largest weight units of the start.
        reach = 2 * weights.max() if weight_unit else math.inf
        losses = np.abs(values - break_ratio * weights)
        movable = np.flatnonzero((losses <= self.fractional - self.target) & (weights > 0))
        self.additions: list[_Move] = []  # both are stacks, with the break item on top
        self.removals: list[_Move] = []
        for stack, sign, items, available in (
            (self.additions, 1, movable[::-1], most - self.start),
            (self.removals, -1, movable, self.start),
        ):
            for item in items[available[items] > 0].tolist():
                weight, value, loss = sign * weights.item(item), sign * values.item(item), losses.item(item)
                for units in reversed(_binary_split(int(min(available[item], reach)))):
                    stack.append(_Move(item, sign * units, units * weight, units * value, units * loss))

    @property
    def target(self) -> float:
        """A bound below this cannot lead to a better packing."""
        if self.value_unit:
            return (self.best + 1) * (1 - TOLERANCE / 10)
        return self.best * (1 + TOLERANCE / 10)

    def run(self, budget: int) -> None:
        stored = 0
        while len(self.bounds) and (self.additions or self.removals):
            if stored > budget:
                return
            add = self.additions and (len(self.history) % 2 == 0 or not self.removals)
            self._step((self.additions if add else self.removals).pop())
            stored += len(self.bounds)
        self.bounds = np.empty(0)

    def _step(self, move: _Move) -> None:
        """Extend the front by its packings with the move made."""
        weights = np.concatenate((self.weights, self.weights + move.weight))
        values = np.concatenate((self.values, self.values + move.value))
        places = weights.argsort(kind="stable")
        weights, values = weights[places], values[places]
        fitting = int(weights.searchsorted(self.limit, side="right"))
        if fitting and values[top := values[:fitting].argmax()] > self.best:
            self.best, self.best_at = float(values[top]), (len(self.history), int(places[top]))

        rooms = self.limit - weights
        rooms[:fitting] *= self._next_ratio(self.additions, otherwise=0)
        rooms[fitting:] *= self._next_ratio(self.removals, otherwise=math.inf)
        bounds = values + rooms
        keep = bounds >= self.target
        keep[1:] &= values[1:] > np.maximum.accumulate(values)[:-1]
        keep[:-1] &= (weights[:-1] < weights[1:]) | (values[:-1] >= values[1:])
        kept = keep.nonzero()[0]
        if len(kept) > MAX_FRONT:
            ranked = kept[np.argpartition(-bounds[kept], MAX_FRONT)]
            self.dropped_bound = max(self.dropped_bound, bounds[ranked[MAX_FRONT]])
            kept = np.sort(ranked[:MAX_FRONT])
        self.history.append((move, len(self.weights), places[kept].astype(np.int32)))
        self.weights, self.values, self.bounds = weights[kept], values[kept], bounds[kept]

    def _next_ratio(self, stack: list[_Move], otherwise: float) -> float:
        """The value per weight of the next move, after discarding those that cannot pay."""
        affordable = self.fractional - self.target
        while stack and stack[-1].loss > affordable:
            stack.pop()
        return stack[-1].value / stack[-1].weight if stack else otherwise

    def best_counts(self) -> np.ndarray:
        if self.best_at is None:
            return self.known_counts
        counts = self.start.copy()
        last_step, place = self.best_at
        for step in range(last_step, -1, -1):
            move, size, survivors = self.history[step]
            moved, place = divmod(place if step == last_step else int(survivors[place]), size)
            counts[move.item] += moved * move.units
        return counts

    def open_bound(self) -> float | None:
        """The most that the packings not ruled out may be worth, or None if none can beat the best."""
        bound = self.bounds.max(initial=self.dropped_bound)
        if bound < self.target:
            return None
        bound *= 1 + TOLERANCE / 10
        return tidy(math.floor(bound) * self.value_unit if self.value_unit else bound)


def _in_whole_units(numbers: np.ndarray) -> tuple[np.ndarray, float | None]:
    """Short decimals as multiples of their greatest common unit, so that sums are exact, and that unit.

    Other numbers come back unchanged, with None.
    """
    scale = 10.0 ** max(0, 12 - math.ceil(math.log10(numbers.max())))
    scaled = np.rint(numbers * scale)
    if scaled.max() > 1e12 or (scaled / scale != numbers).any():
        return numbers, None
    divisor = int(np.gcd.reduce(scaled.astype(np.int64)))
    return scaled / divisor, divisor / scale


def _binary_split(count: int) -> list[int]:
    """1, 2, 4, … and a remainder, whose subsets sum to every number up to `count`."""
    parts: list[int] = []
    while count:
        parts.append(min(1 << len(parts), count))
        count -= parts[-1]
    return parts
