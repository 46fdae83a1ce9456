import numpy as np
import pytest
from scipy import stats

from rewardlab.reports import statistics
from rewardlab.reports.differences import can_decide, difference, fewest_seeds, seeds_needed
from rewardlab.reports.sequential import planned_rounds, round_levels
from rewardlab.store.records import Rounds


def test_wilson_interval_matches_the_formula_worked_by_hand():
    assert statistics.wilson_interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert statistics.wilson_interval(0, 3) == pytest.approx((0, 0.5615), abs=1e-4)


def test_the_interquartile_mean_ignores_outliers():
    assert statistics.interquartile_mean([-1000, 1, 2, 3, 4, 5, 6, 9000]).value == 3.5


def test_the_interval_is_students_and_longer_only_towards_a_long_tail():
    for scores in ([1, 2, 3, 4, 5], [1, 2, 3, 4, 15]):
        low, high = stats.ttest_1samp(scores, 0).confidence_interval()
        ours = statistics.mean(scores).interval
        assert ours[0] == pytest.approx(low)
        assert ours[1] == pytest.approx(high) if scores[-1] == 5 else ours[1] > high + 1
        assert statistics.mean([-score for score in scores]).interval == pytest.approx((-ours[1], -ours[0]))


def test_no_interval_has_zero_width():
    assert statistics.mean([0.3] * 9 + [0.1 + 0.2]).text(1) == "0.3 (≤26% differ)"  # 0.741 ** 10 is 0.05
    assert statistics.interquartile_mean([1] + [7] * 9).text(1) == "7.0"
    assert statistics.interquartile_mean([1, 2] + [7] * 8).text(1) == "7.0 [2.0, 7.0]"
    assert statistics.mean([499.99, 500, 500, 500, 500.01]).text(1) == "500.00 [499.99, 500.01]"


def test_too_few_seeds_get_no_interval_and_no_comparison():
    assert statistics.mean([1, 2, 3, 6]) == statistics.Estimate(3)
    assert statistics.interquartile_mean([1, 2, 3, 6]) is None
    assert statistics.chance_to_beat([1, 2, 3, 6], [1] * 10) is None


def test_the_chance_to_beat_is_the_mann_whitney_statistic():
    rng = np.random.default_rng(3)
    ours, theirs = rng.integers(5, size=7).tolist(), rng.integers(4, size=11).tolist()
    assert statistics.chance_to_beat(ours, theirs) == stats.mannwhitneyu(ours, theirs).statistic / 77


def test_a_differences_interval_ends_where_the_exact_permutation_test_begins_to_reject():
    ours = np.random.default_rng(0).exponential(size=6)
    theirs = -ours[::-1]  # of the same spread, so that the level stays as it is

    def p_value(shift):
        return stats.permutation_test((ours - shift, theirs), lambda x, y, axis: (x - y).mean(axis)).pvalue

    low, high = difference(tuple(ours), tuple(theirs), 0.05).estimate.interval
    assert (
        max(p_value(low - 1e-6), p_value(high + 1e-6))
        <= 0.05
        < min(p_value(low + 1e-6), p_value(high - 1e-6))
    )


@pytest.mark.parametrize("counts", [(5, 40), (3000, 3000)])
def test_unequal_or_many_seeds_cover_welchs_interval(counts):
    random = np.random.default_rng(0)
    ours, theirs = 10 * random.normal(size=counts[0]), random.normal(size=counts[1])
    welch = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert difference(tuple(ours), tuple(theirs), 0.05).estimate.interval == pytest.approx(tuple(welch))


def test_cells_that_never_vary_are_told_apart_once_luck_cannot_have_done_it():
    assert [difference((1.0,) * n, (2.0,) * n, 0.05).sign for n in (1, 2, 3)] == [0, 0, -1]
    assert difference((2.0,) * 5, (1.0,) * 5, 0.05).estimate == statistics.Estimate(1)
    assert difference((0.3,) * 9, (0.1 + 0.2,) * 9, 0.05).sign == 0
    assert [fewest_seeds(0.05 / comparisons) for comparisons in (1, 6, 7, 25, 26)] == [3, 4, 5, 5, 6]
    assert not can_decide(1, 1000, 0.05)


def test_the_seeds_needed_are_those_of_a_t_test():
    noise = stats.zscore(np.arange(10), ddof=1)
    needed = [seeds_needed(tuple(noise + size), tuple(noise), 0.05) for size in (0.2, 0.5, 0)]
    assert needed == [394, 64, None]  # Cohen's table, for a power of 0.8


def test_a_sum_of_normal_scores_leaves_the_bounds_at_the_planned_rates():
    rounds = planned_rounds(0, 40, planned_rounds(0, 20))
    bounds = stats.norm.isf(np.array(list(round_levels(rounds, 0.05).values())) / 2)
    spreads = np.sqrt(np.diff([0, *rounds.sizes]))
    sums = (np.random.default_rng(0).normal(size=(400_000, len(spreads))) * spreads).cumsum(axis=1)
    has_left = np.maximum.accumulate(abs(sums) > bounds * np.sqrt(rounds.sizes), axis=1)
    assert has_left.mean(axis=0) == pytest.approx(0.05 * np.cumsum(rounds.shares), abs=0.0008)
    assert round_levels(Rounds(0, [6], [1], 6), 0.05) == {6: pytest.approx(0.05)}


def test_a_higher_most_adds_rounds_and_never_spends_twice():
    first = planned_rounds(0, 20)
    more = planned_rounds(0, 21, planned_rounds(0, 9, first))
    assert (first.sizes, more.sizes) == ([6, 9, 12, 16, 20], [6, 9, 12, 16, 20, 21])
    assert more.shares[:5] == first.shares and sum(more.shares) < 1
    assert planned_rounds(100, 20, more).shares == first.shares  # other seeds are a new test
