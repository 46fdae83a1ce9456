"""Estimates over one cell's seeds, with their intervals. SciPy is slow to import, so it loads on use."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from rewardlab.reports.text import rounded

MIN_SEEDS = 5
"""Fewer say too little about the shape of the scores for an interval."""
SIGNIFICANCE = 0.05
ROUNDING = 1e-10
"""Scores that differ by less than this share of their size are the same."""
_MOST_PLACES = 12
_NUMBERS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None = None
    could_differ: float | None = None
    """Where all seeds agree, in place of an interval: the largest share of seeds that might not."""

    def text(self, places: int) -> str:
        """With more decimals if the interval would seem to have no width."""
        if self.could_differ is not None:
            return f"{rounded(self.value, places)} (≤{math.ceil(100 * self.could_differ)}% differ)"
        if self.interval is None:
            return rounded(self.value, places)
        low, high = self.interval
        while places < _MOST_PLACES and rounded(low, places) == rounded(high, places):
            places += 1
        return f"{rounded(self.value, places)} [{rounded(low, places)}, {rounded(high, places)}]"


def all_agree(values: Sequence[float] | np.ndarray) -> bool:
    return math.isclose(min(values), max(values), rel_tol=ROUNDING)


def critical_t(freedom: float, level: float) -> float:
    """What Student's t exceeds in size with probability `level`."""
    from scipy import special

    return -float(special.stdtrit(freedom, level / 2))


@lru_cache(maxsize=4096)
def wilson_interval(successes: int, seeds: int, level: float = SIGNIFICANCE) -> tuple[float, float]:
    from scipy import stats

    low, high = stats.binomtest(successes, seeds).proportion_ci(1 - level, method="wilson")
    return float(low), float(high)


def mean(values: Sequence[float], level: float = SIGNIFICANCE) -> Estimate:
    """With Student's interval, lengthened on the side of a long tail by its Cornish–Fisher term for skewness.

    The other side stays as it is, since few seeds tell the skewness poorly.
    """
    scores, count = np.asarray(values, dtype=float), len(values)
    centre = float(scores.mean())
    if count < MIN_SEEDS:
        return Estimate(centre)
    if all_agree(values):
        return Estimate(centre, could_differ=1 - level ** (1 / count))
    deviation, t = float(scores.std(ddof=1)), critical_t(count - 1, level)
    skewness = float((((scores - centre) / deviation) ** 3).sum()) * count / ((count - 1) * (count - 2))
    error = deviation / math.sqrt(count)
    tail = skewness * (2 * t**2 + 1) / (6 * math.sqrt(count))
    return Estimate(centre, (centre - (t + max(-tail, 0)) * error, centre + (t + max(tail, 0)) * error))


def interquartile_mean(values: Sequence[float], level: float = SIGNIFICANCE) -> Estimate | None:
    """The mean without the lowest and highest quarter of the seeds; None if they are too few.

    The interval is Yuen's. That is too short where the scores have a gap near their middle, so it is made
    to hold the median's distribution-free interval too. There is none if that leaves it no width.
    """
    from scipy import special

    count, cut, ordered = len(values), len(values) // 4, np.sort(values)
    if count < MIN_SEEDS:
        return None
    kept = ordered[cut : count - cut]
    centre, squares = float(kept.mean()), count * float(np.clip(ordered, kept[0], kept[-1]).var())
    margin = critical_t(len(kept) - 1, level) * math.sqrt(squares / (len(kept) * (len(kept) - 1)))
    outside = int((special.bdtr(np.arange(1, count), count, 0.5) <= level / 2).sum())
    ends = min(centre - margin, float(ordered[outside])), max(centre + margin, float(ordered[-1 - outside]))
    return Estimate(centre, None if all_agree(ends) else ends)


def exceeds(ours: Sequence[float], theirs: Sequence[float], level: float) -> bool:
    """Whether our mean is above theirs beyond chance, by a one-sided permutation test over the seeds."""
    if (
        min(len(ours), len(theirs)) < 2
        or np.mean(ours) <= np.mean(theirs)
        or np.isclose(np.mean(ours), np.mean(theirs), 1e-9, 0)
    ):
        return False
    from scipy import stats

    def lead(x: np.ndarray, y: np.ndarray, axis: int) -> Any:
        return x.mean(axis) - y.mean(axis)

    batch = max(_NUMBERS_AT_ONCE // (len(ours) + len(theirs)), 1)
    test = stats.permutation_test(
        (ours, theirs), lead, alternative="greater", batch=batch, rng=np.random.default_rng(0)
    )
    return bool(test.pvalue <= level * (1 + 1e-9))


def chance_to_beat(ours: Sequence[float], theirs: Sequence[float]) -> float | None:
    """The probability that one of our seeds scores above one of theirs; a tie counts half."""
    if min(len(ours), len(theirs)) < MIN_SEEDS:
        return None
    ordered = np.sort(theirs)
    below, not_above = np.searchsorted(ordered, ours, "left"), np.searchsorted(ordered, ours, "right")
    return float((below + not_above).sum() / (2 * len(ours) * len(theirs)))
