"""The difference of two cells' means: its interval, its sign if that is shown, and the seeds it needs."""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist, fmean

import numpy as np

from rewardlab.reports.statistics import ROUNDING, Estimate, all_agree, critical_t

POWER = 0.8
"""With which the seeds that are said to be needed would show a difference."""
_MOST_SPLITS = 10_000
_MOST_PERMUTED = 400
"""With more seeds in the two cells together, Welch's interval stands alone."""
Scores = tuple[float, ...]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Difference:
    estimate: Estimate
    """It has no interval if the seeds are too few, or if each cell's seeds all agree."""
    sign: int
    """1 or -1 if the difference is shown to be above or below zero, and otherwise 0."""


# The console and the files ask for the same differences, one after the other.
@lru_cache(maxsize=65_536)
def difference(ours: Scores, theirs: Scores, level: float) -> Difference:
    """Our mean less theirs. Between equal cells, it gets a sign with probability `level` at most."""
    lead = fmean(ours) - fmean(theirs)
    if not can_decide(len(ours), len(theirs), level):
        return Difference(Estimate(lead), 0)
    is_fixed = all_agree(ours) and all_agree(theirs)
    ends = (lead, lead) if is_fixed else _interval(np.array(ours), np.array(theirs), level)
    rounding = ROUNDING * max(map(abs, ours + theirs))
    low, high = (0.0 if abs(end) <= rounding else end for end in ends)
    return Difference(Estimate(lead, None if is_fixed else (low, high)), (low > 0) - (high < 0))


def can_decide(ours: int, theirs: int, level: float) -> bool:
    """Whether so many seeds can show anything.

    If a score has two peaks, luck alone may put all of one cell's seeds on one and the other's on the other.
    """
    if min(ours, theirs) < 2:
        return False
    share = ours / (ours + theirs)
    return 2 * share**ours * (1 - share) ** theirs <= level


def fewest_seeds(level: float) -> int:
    return next(seeds for seeds in itertools.count(2) if can_decide(seeds, seeds, level))


def seeds_needed(ours: Scores, theirs: Scores, level: float) -> int | None:
    """About how many seeds a cell would show a difference of this size; None if there is none to show."""
    counts = len(ours), len(theirs)
    if min(counts) < 2 or all_agree([fmean(ours), fmean(theirs)]):
        return None
    z_level, z_power = -NormalDist().inv_cdf(level / 2), NormalDist().inv_cdf(POWER)
    variance = float(np.var(ours, ddof=1) + np.var(theirs, ddof=1))
    seeds = variance * ((z_level + z_power) / (fmean(ours) - fmean(theirs))) ** 2
    seeds += z_level**2 / 4  # since the variance is estimated too
    return max(math.ceil(seeds), fewest_seeds(level), min(counts) + 1)


def _interval(ours: np.ndarray, theirs: np.ndarray, level: float) -> Interval:
    """The shifts of our scores that a permutation test does not reject.

    That test is exact for equal cells, whatever the shape of their scores. It is too bold where their
    spreads differ, so its level is lowered by as much as Welch's degrees of freedom call for. Where the
    counts differ too, or the splits are too few for the level, Welch's own interval must be covered.
    """
    from scipy import special

    counts = np.array([len(ours), len(theirs)])
    variances = np.array([ours.var(ddof=1), theirs.var(ddof=1)]) / counts
    shares = variances / variances.sum()
    t = critical_t(1 / (shares**2 / (counts - 1)).sum(), level)
    lead, margin = float(ours.mean() - theirs.mean()), t * math.sqrt(variances.sum())
    if counts.sum() > _MOST_PERMUTED:
        return lead - margin, lead + margin

    shifts = np.sort(_swaps(len(ours), len(theirs)) @ np.concatenate([ours, theirs]))
    tail = float(special.stdtr(counts.sum() - 2, -t))
    rank = int(tail * (len(shifts) + 1) * (1 + ROUNDING))
    low, high = float(shifts[max(rank, 1) - 1]), float(shifts[-max(rank, 1)])
    if rank == 0 or len(ours) != len(theirs) or low == high:
        return min(low, lead - margin), max(high, lead + margin)
    return low, high


@lru_cache(maxsize=12)
def _swaps(ours: int, theirs: int) -> np.ndarray:
    """[splits, seeds], for all other ways to split the seeds in two cells, or for a fixed sample of them.

    A row times the scores is the mean of the seeds that leave our cell, less that of those that join it.
    That is the shift at which the split's difference equals the observed one.
    """
    is_ours = np.arange(ours + theirs) < ours
    if math.comb(ours + theirs, ours) <= _MOST_SPLITS:
        choices = np.array(list(itertools.combinations(range(ours + theirs), ours)))
        splits = np.zeros((len(choices), ours + theirs), dtype=bool)
        np.put_along_axis(splits, choices, True, axis=1)
    else:
        splits = np.random.default_rng(0).permuted(np.tile(is_ours, (_MOST_SPLITS, 1)), axis=1)
    moves = is_ours.astype(float) - splits
    swapped = (moves > 0).sum(axis=1)
    return moves[swapped > 0] / swapped[swapped > 0, None]
