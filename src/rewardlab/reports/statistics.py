"""Estimates over seeds, with 95% intervals. SciPy's statistics are slow to import, so they load on use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from rewardlab.reports.text import rounded

MIN_SEEDS = 5
"""With fewer, a bootstrap interval is little more than the range of the seeds, and far too narrow."""
RESAMPLES = 2_000
SIGNIFICANCE = 0.05
_NUMBERS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None = None

    def text(self, places: int) -> str:
        if self.interval is None:
            return rounded(self.value, places)
        value, low, high = (rounded(number, places) for number in (self.value, *self.interval))
        return f"{value} [{low}, {high}]"


@lru_cache(maxsize=4096)
def wilson_interval(successes: int, seeds: int) -> tuple[float, float]:
    from scipy import stats

    low, high = stats.binomtest(successes, seeds).proportion_ci(method="wilson")
    return float(low), float(high)


def mean(values: Sequence[float]) -> Estimate:
    """Without an interval if the seeds are too few."""
    if len(values) < MIN_SEEDS:
        return Estimate(float(np.mean(values)))
    return _bootstrapped(tuple(sorted(values)), 0)


def interquartile_mean(values: Sequence[float]) -> Estimate | None:
    """The mean without the lowest and highest quarter of the seeds; None if they are too few."""
    return _bootstrapped(tuple(sorted(values)), 0.25) if len(values) >= MIN_SEEDS else None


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


# The console and the files ask for the same estimates, one after the other.
@lru_cache(maxsize=4096)
def _bootstrapped(values: tuple[float, ...], trimmed: float) -> Estimate:
    if values[0] == values[-1]:
        return Estimate(values[0], (values[0], values[0]))
    from scipy import stats

    statistic: Callable[..., Any] = partial(stats.trim_mean, proportiontocut=trimmed) if trimmed else np.mean
    low, high = stats.bootstrap(
        (np.array(values, dtype=float),),
        statistic,
        n_resamples=RESAMPLES,
        batch=max(_NUMBERS_AT_ONCE // len(values), 1),
        vectorized=True,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(float(statistic(np.array(values))), (float(low), float(high)))
