"""A knapsack problem: its items and its capacity."""

from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_ITEMS = 2_000
INFEASIBLE = -np.inf
"""The value of a packing that is overweight, or has a negative count."""

# Sums of decimals are inexact in binary (0.1 + 0.2 > 0.3), so weights and values are compared
# with this relative slack. It is exact for numbers of up to 12 significant digits.
TOLERANCE = 5e-13


@dataclass(frozen=True)
class Instance:
    names: tuple[str, ...]
    values: tuple[float, ...]
    weights: tuple[float, ...]
    capacity: float
    max_counts: tuple[int | None, ...]
    """How often each item may be taken; None is unbounded."""
    notes: tuple[str, ...] = ()
    """Sentences for the user on how the instance was read."""

    @property
    def weight_limit(self) -> float:
        """A packing fits if its weight is at most this."""
        return self.capacity * (1 + TOLERANCE)

    def allowed(self) -> np.ndarray:
        """`max_counts` as floats of shape [items], with infinity for unbounded."""
        return np.array([np.inf if count is None else count for count in self.max_counts], float)

    def most(self) -> np.ndarray:
        """The highest count of each item in any packing that fits, as floats of shape [items]."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.fmin(self.allowed(), np.floor(self.weight_limit / np.array(self.weights, dtype=float)))


def fractional_prefix(
    values: Any, weights: Any, order: Any, spare: Any, room: float
) -> tuple[float, float, float, int, float]:
    """Pack the `spare` units of the items in `order`, until a marginal item no longer fits whole.

    Returns the value packed, the room left, the marginal item's ratio and place, and how many of it went in.
    No packing is worth more than that value, and the room at that ratio. Compiled code calls this too.
    """
    value = whole = 0.0
    for place in range(len(spare)):
        item = int(order[place])
        if spare[item] > 0:
            whole = min(spare[item], np.floor(room / weights[item])) if weights[item] > 0 else spare[item]
            value += whole * values[item]
            room -= whole * weights[item]
            if whole < spare[item]:
                return value, room, values[item] / weights[item], place, whole
    return value, room, 0.0, len(spare), whole


def gap_percent(value: float, optimum: float) -> float:
    return 100 * (1 - value / optimum) if optimum else 0.0


def tidy(value: float) -> float:
    """Drop the binary noise of a sum, so that equal packings have equal values."""
    return float(f"{value:.12g}")


def numbered(items: int) -> tuple[str, ...]:
    """Names for items that have none."""
    return tuple(f"item {number}" for number in range(1, items + 1))


def _unbounded(items: list[tuple[float, float]], capacity: float) -> Instance:
    values, weights = zip(*items, strict=True)
    return Instance(numbered(len(items)), values, weights, capacity, (None,) * len(items))


# From the 2020 RLlib knapsack study (github.com/fits/try_samples, blog/20201019).
STUDY_INSTANCES = {
    "study": _unbounded([(120, 10), (130, 12), (80, 7), (100, 9), (250, 21), (185, 16)], 65),
    "small": _unbounded([(105, 10), (74, 7), (164, 15), (32, 3), (235, 22)], 35),
}
