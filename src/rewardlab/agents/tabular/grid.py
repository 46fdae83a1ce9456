"""The discretiser: from an observation to one cell in each of several shifted grids."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rewardlab.envs.compiling import clamp, compiled
from rewardlab.envs.problem import Dimension, is_bound
from rewardlab.envs.streams import draw
from rewardlab.errors import InputError

Bounds = Mapping[str, tuple[float, float]] | Sequence[tuple[float, float] | None] | None


class Grid(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    width: np.ndarray
    shift: np.ndarray
    """[tilings, dimensions], in widths. The first tiling is not shifted."""
    salt: np.ndarray
    """[dimensions + 1] fixed random numbers that turn levels into a key."""


@compiled
def level(grid: Grid, tiling: int, dimension: int, x: float) -> int:
    """The study's rule: clamp, then round((x − low) / width), ties to even."""
    low = grid.low[dimension]
    x = clamp(x, low, grid.high[dimension])
    return int(np.rint((x - low) / grid.width[dimension] + grid.shift[tiling, dimension]))


@compiled
def cell(grid: Grid, tiling: int, observation: np.ndarray, dimensions: int) -> int:
    """The key of the observation's cell in one tiling."""
    key = (tiling + 1) * grid.salt[dimensions]
    for dimension in range(dimensions):
        key += level(grid, tiling, dimension, observation[dimension]) * grid.salt[dimension]
    return key | 1


def make_grid(
    dimensions: Sequence[Dimension], split_num: int | Sequence[int], bounds: Bounds, tilings: int
) -> Grid:
    """Whole-number dimensions keep every value apart, unless they are given bounds."""
    names = [dimension.name for dimension in dimensions]
    bounds = bounds or {}
    splits = [split_num] * len(names) if isinstance(split_num, int) else split_num
    for key, given in (("split_num", splits), ("bounds", bounds)):
        if not isinstance(given, Mapping) and len(given) != len(names):
            raise InputError(
                f"agent.{key} lists {len(given)} entries for {len(names)} dimensions: {_some(names)}."
            )
    by_name = bounds if isinstance(bounds, Mapping) else dict(zip(names, bounds, strict=True))
    if unknown := set(by_name) - set(names):
        raise InputError(
            f"agent.bounds names {_some(sorted(unknown))}, but the dimensions are {_some(names)}."
        )

    rows = []
    for dimension, parts in zip(dimensions, splits, strict=True):
        own = by_name.get(dimension.name)
        low, high = own or dimension.usual or (dimension.low, dimension.high)
        if not (is_bound(low) and is_bound(high)):
            raise InputError(
                f"Observation dimension {dimension.name} has no finite bounds, and a table needs them. Set "
                "agent.bounds to a list with [low,high] or null for each of the dimensions "
                f"({_some(names)}), or use agent=ppo."
            )
        if own and low >= high:
            raise InputError(f"agent.bounds for dimension {dimension.name}: {low} must be below {high}.")
        cut = (own is not None or dimension.kind == "real") and high > low
        rows.append((low, high, (high - low) / parts if cut else 1.0, cut))
    low, high, width, cut = np.array(rows, float).T.copy()
    # Shifts by odd multiples keep the tilings from lining up along the diagonal.
    steps = np.arange(tilings if cut.any() else 1)[:, None] * (2 * np.arange(len(names)) + 1)
    salt = np.array([draw(0, k) for k in range(len(names) + 1)]) * 2
    return Grid(low, high, width, cut * (steps % tilings) / tilings, salt)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
