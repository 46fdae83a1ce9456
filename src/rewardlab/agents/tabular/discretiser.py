"""The discretiser: from an observation to one cell in each of several shifted grids."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rewardlab.core.compiling import clamp, compiled
from rewardlab.core.errors import InputError
from rewardlab.core.streams import draw
from rewardlab.envs.problem import Dimension, is_bound

Bounds = Mapping[str, tuple[float, float]] | Sequence[tuple[float, float] | None] | None


class Discretiser(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    width: np.ndarray
    least: np.ndarray
    most: np.ndarray
    """Beyond these two, the environment breaks its own bounds by more than a cell."""
    shift: np.ndarray
    """[tilings, dimensions], in widths. The first tiling is not shifted."""
    salt: np.ndarray
    """[dimensions + 1] fixed random numbers that turn levels into a key."""


@compiled
def level(grid: Discretiser, tiling: int, dimension: int, x: float) -> int:
    """The study's rule: clamp, then round((x − low) / width), ties to even."""
    low = grid.low[dimension]
    x = clamp(x, low, grid.high[dimension])
    return int(np.rint((x - low) / grid.width[dimension] + grid.shift[tiling, dimension]))


@compiled
def cell(grid: Discretiser, tiling: int, observation: np.ndarray, dimensions: int) -> int:
    """The key of the observation's cell in one tiling."""
    key = (tiling + 1) * grid.salt[dimensions]
    for dimension in range(dimensions):
        key += level(grid, tiling, dimension, observation[dimension]) * grid.salt[dimension]
    return key | 1


@compiled
def is_outside(least: np.ndarray, most: np.ndarray, observation: np.ndarray, dimensions: int) -> bool:
    outside = False
    for dimension in range(dimensions):
        x = observation[dimension]
        outside |= (x < least[dimension]) | (x > most[dimension])
    return outside


def refuse_outside(grid: Discretiser, dimensions: Sequence[Dimension], observations: np.ndarray) -> None:
    """Clamping [samples, dimensions] must lose nothing that the user did not choose to lose."""
    outside = (observations < grid.least) | (observations > grid.most)
    for row, k in np.argwhere(outside & np.isfinite(observations))[:1].tolist():
        raise InputError(
            f"Observation dimension {dimensions[k].name} was {observations[row, k]:g}, outside its bounds "
            f"{grid.low[k]:g} to {grid.high[k]:g}, where a table cannot tell values apart. Widen the "
            f"observation space, or {_advice(dimensions)}"
        )


def refuse_unfit_bounds(grid: Discretiser, dimensions: Sequence[Dimension]) -> None:
    """Refuse bounds that trial episodes break, or that are so loose that all they saw shares a cell."""
    if any(dimension.seen is None for dimension in dimensions):
        return
    seen = np.array([dimension.seen for dimension in dimensions]).T
    refuse_outside(grid, dimensions, seen)
    share = (seen[1] - seen[0]) / grid.width
    same = np.equal(*np.rint((seen - grid.low) / grid.width))
    declared = np.isfinite(grid.most)
    one_cell = declared & same & (share > 0) & (share < (0.25 if same.all() else 0.01))
    for k in np.flatnonzero(one_cell).tolist():
        raise InputError(
            f"Observation dimension {dimensions[k].name} kept between {seen[0, k]:g} and {seen[1, k]:g} in "
            f"trial episodes, which is all one cell of a table from {grid.low[k]:g} to {grid.high[k]:g}. "
            f"Tighten the observation space, or {_advice(dimensions)}"
        )


def _advice(dimensions: Sequence[Dimension]) -> str:
    names = _some([dimension.name for dimension in dimensions])
    bounds = f"a list with [low,high] or null for each dimension ({names})"
    return f"set agent.bounds to {bounds}, or use agent=ppo."


def make_discretiser(
    dimensions: Sequence[Dimension], split_num: int | Sequence[int], bounds: Bounds, tilings: int
) -> Discretiser:
    """Whole-number dimensions keep every value apart, unless they are given bounds."""
    names = [dimension.name for dimension in dimensions]
    bounds, listed = bounds or {}, _some(names)
    splits = [split_num] * len(names) if isinstance(split_num, int) else split_num
    for key, given in (("split_num", splits), ("bounds", bounds)):
        if not isinstance(given, Mapping) and len(given) != len(names):
            raise InputError(f"agent.{key} lists {len(given)} entries for {len(names)} dimensions: {listed}.")
    by_name = bounds if isinstance(bounds, Mapping) else dict(zip(names, bounds, strict=True))
    if unknown := set(by_name) - set(names):
        raise InputError(f"agent.bounds names {_some(sorted(unknown))}, but the dimensions are {listed}.")

    rows = []
    for dimension, parts in zip(dimensions, splits, strict=True):
        own = by_name.get(dimension.name)
        low, high = own or dimension.usual or (dimension.low, dimension.high)
        if not (is_bound(low) and is_bound(high)):
            raise InputError(
                f"Observation dimension {dimension.name} has no finite bounds, and a table needs them. Bound "
                f"the observation space, or {_advice(dimensions)}"
            )
        if own and low >= high:
            raise InputError(f"agent.bounds for dimension {dimension.name}: {low} must be below {high}.")
        cut = (own is not None or dimension.kind == "real") and high > low
        width = (high - low) / parts if cut else 1.0
        slack = np.inf if own or dimension.usual else width if cut else 0.5
        rows.append((low, high, width, slack, cut))
    low, high, width, slack, cut = np.array(rows, float).T.copy()
    # Shifts by odd multiples keep the tilings from lining up along the diagonal.
    steps = np.arange(tilings if cut.any() else 1)[:, None] * (2 * np.arange(len(names)) + 1)
    salt = np.array([draw(0, k) for k in range(len(names) + 1)]) * 2
    return Discretiser(low, high, width, low - slack, high + slack, cut * (steps % tilings) / tilings, salt)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
