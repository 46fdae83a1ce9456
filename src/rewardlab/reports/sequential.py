"""The group sequential test behind seeds=auto: when it looks at the seeds, and how strictly."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from rewardlab.store.job import FIRST_ROUND
from rewardlab.store.records import Rounds

DEFAULT_MOST = 20
_SPENT = 0.9
"""Of the error rate that is left, on the rounds up to a stated most. The rest is kept for a higher one."""
_BINS = 200


def planned_rounds(first_seed: int, most: int, earlier: Rounds | None = None) -> Rounds:
    """Rounds that were planned before stay as they are, since their share of the error rate is spent."""
    is_continued = earlier is not None and earlier.first_seed == first_seed
    sizes, shares = (earlier.sizes, earlier.shares) if earlier and is_continued else ([], [])
    added = []
    size = _after(sizes[-1]) if sizes else FIRST_ROUND
    while (size + _after(size)) / 2 <= most or size == FIRST_ROUND < most:
        added.append(size)
        size = _after(size)
    if most > max(sizes, default=0):
        added.append(most)
    left = 1 - sum(shares)
    return Rounds(first_seed, sizes + added, shares + [_SPENT * left / len(added) for _ in added], most)


def _after(size: int) -> int:
    return size + max(3, size // 3)


def round_levels(rounds: Rounds, level: float) -> dict[int, float]:
    """For each round's number of seeds, the level to test at, so that all together err with `level`."""
    errors = tuple(level * share for share in rounds.shares)
    return dict(zip(rounds.sizes, _nominal_levels(tuple(rounds.sizes), errors), strict=True))


@lru_cache(maxsize=64)
def _nominal_levels(sizes: Sequence[int], errors: Sequence[float]) -> list[float]:
    """Lan and DeMets's bounds: a sum of normal scores first leaves each with the probability in `errors`."""
    from scipy.optimize import brentq
    from scipy.special import ndtr

    def excess(bound: float, sums: np.ndarray, mass: np.ndarray, spread: float, error: float) -> float:
        return 2 * float(mass @ ndtr((sums - bound) / spread)) - error

    sums, mass = np.zeros(1), np.ones(1)  # of the paths that are still undecided
    levels, before = [], 0
    for size, error in zip(sizes, errors, strict=True):
        spread = math.sqrt(size - before)
        bound = brentq(excess, 0, 40 * math.sqrt(size), args=(sums, mass, spread, error))
        levels.append(2 * float(ndtr(-bound / math.sqrt(size))))
        edges = np.linspace(-bound, bound, _BINS + 1)
        mass = mass @ np.diff(ndtr((edges - sums[:, None]) / spread), axis=1)
        sums, before = (edges[:-1] + edges[1:]) / 2, size
    return levels
