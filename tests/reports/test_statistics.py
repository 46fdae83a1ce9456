import numpy as np
import pytest
from scipy import stats

from rewardlab.reports import statistics


def test_wilson_interval_matches_the_formula_worked_by_hand():
    assert statistics.wilson_interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert statistics.wilson_interval(0, 3) == pytest.approx((0, 0.5615), abs=1e-4)


def test_the_interquartile_mean_ignores_outliers():
    assert statistics.interquartile_mean([-1000, 1, 2, 3, 4, 5, 6, 9000]).value == 3.5


def test_the_bootstrap_interval_is_near_the_normal_one_for_many_seeds():
    values = np.random.default_rng(1).normal(size=400)
    margin = 1.96 * values.std() / 20
    expected = (values.mean() - margin, values.mean() + margin)
    assert statistics.mean(values.tolist()).interval == pytest.approx(expected, abs=0.1 * margin)


def test_intervals_are_repeatable_and_ignore_the_order_of_seeds():
    values = np.random.default_rng(2).normal(size=9).tolist()
    first = statistics.mean(values)
    statistics._bootstrapped.cache_clear()
    assert statistics.mean(values[::-1]) == first


def test_too_few_seeds_get_no_interval_and_no_comparison():
    assert statistics.mean([1, 2, 3, 6]) == statistics.Estimate(3)
    assert statistics.interquartile_mean([1, 2, 3, 6]) is None
    assert statistics.chance_to_beat([1, 2, 3, 6], [1] * 10) is None


def test_the_chance_to_beat_is_the_mann_whitney_statistic():
    rng = np.random.default_rng(3)
    ours, theirs = rng.integers(5, size=7).tolist(), rng.integers(4, size=11).tolist()
    assert statistics.chance_to_beat(ours, theirs) == stats.mannwhitneyu(ours, theirs).statistic / 77
