import itertools
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardlab.knapsack.exact import optimum
from rewardlab.knapsack.exact.heuristic import best_ratio_first
from rewardlab.knapsack.exact.optimum import solve
from rewardlab.knapsack.instance import STUDY_INSTANCES, Instance


def make(values, weights, capacity, max_counts=None):
    names = tuple(f"item {number}" for number in range(len(values)))
    return Instance(names, tuple(values), tuple(weights), capacity, tuple(max_counts or [1] * len(values)))


def assert_valid(instance, result):
    assert np.dot(result.counts, instance.weights) <= instance.weight_limit
    assert np.dot(result.counts, instance.values) == pytest.approx(result.value, rel=1e-11)
    assert all(0 <= count <= most for count, most in zip(result.counts, instance.most(), strict=True))


def table_optimum(instance):
    """The textbook table over whole capacities, one unit of an item at a time."""
    best = np.zeros(int(instance.capacity) + 1)
    for value, weight, most in zip(instance.values, instance.weights, instance.most(), strict=True):
        for _ in range(int(most)):
            best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    return best[-1]


@pytest.mark.parametrize(("name", "value"), [("study", 770), ("small", 376)])
def test_study_optima(name, value):
    result = solve(STUDY_INSTANCES[name])
    assert (result.value, result.bound, result.proven) == (value, value, True)
    assert_valid(STUDY_INSTANCES[name], result)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    items=st.lists(
        st.tuples(st.integers(0, 30), st.integers(0, 15), st.sampled_from([0, 1, 1, 2, 3, None])).filter(
            lambda item: item[2] is not None or item[1] >= 5
        ),
        min_size=1,
        max_size=6,
    ),
    capacity=st.integers(1, 30),
    value_unit=st.sampled_from([1, Fraction(1, 100), Fraction(1, 3), 10**9]),
    weight_unit=st.sampled_from([1, Fraction(1, 10), Fraction(1, 7), 10**9]),
)
def test_matches_brute_force_in_any_unit(items, capacity, value_unit, weight_unit):
    values, weights, limits = zip(*items, strict=True)
    ranges = [range(1 + (capacity // weight if limit is None else limit)) for _, weight, limit in items]
    packings = np.array(list(itertools.product(*ranges)))
    expected = int((packings @ values)[packings @ weights <= capacity].max())
    instance = make(
        [float(value * value_unit) for value in values],
        [float(weight * weight_unit) for weight in weights],
        float(capacity * weight_unit),
        limits,
    )
    result = solve(instance)
    assert result.proven
    assert result.bound == result.value == pytest.approx(float(expected * value_unit), rel=1e-11)
    assert_valid(instance, result)


@pytest.mark.parametrize("limit", [1, 7, 100, None])
@pytest.mark.parametrize(("offset", "noise"), [(0, 60), (10, 1), (0, 1), (-4, 3)])
def test_matches_the_textbook_table_on_correlated_items(limit, offset, noise):
    rng = np.random.default_rng(0)
    for size in rng.integers(3, 40, 12):
        weights = rng.integers(5, rng.integers(8, 60), size)
        values = weights + offset + rng.integers(0, noise, size)
        instance = make(values.tolist(), weights.tolist(), int(rng.integers(50, 900)), [limit] * size)
        result = solve(instance)
        assert (result.value, result.proven) == (table_optimum(instance), True)
        assert_valid(instance, result)


def test_matches_brute_force_on_random_floats():
    rng = np.random.default_rng(1)
    packings = np.array(list(itertools.product((0, 1), repeat=12)))
    for values, weights in rng.random((100, 2, 12)):
        expected = (packings @ values)[packings @ weights <= 3].max()
        assert solve(make(values, weights, 3)).value == pytest.approx(expected, rel=1e-11)


def test_decimals_that_fill_the_knapsack_exactly_fit():
    result = solve(make([0.1, 0.2, 0.26], [0.1, 0.2, 0.25], 0.3))
    assert (result.value, result.counts) == (0.3, (1, 1, 0))


def test_one_unit_too_heavy_in_twelve_digits_does_not_fit():
    assert solve(make([2, 3], [500_000_000_000, 500_000_000_000 - 1], 999_999_999_998)).counts == (0, 1)


def test_huge_counts_are_proven():
    result = solve(make([6, 10, 15], [6, 10, 15], 1_000_000_001, [None] * 3))
    assert (result.value, result.proven) == (1_000_000_001, True)


@pytest.mark.parametrize(("front", "budget"), [(1000, 0), (2, optimum.BUDGET), (1000, 10)])
def test_a_search_cut_short_brackets_the_optimum(monkeypatch, front, budget):
    monkeypatch.setattr(optimum, "MAX_FRONT", front)
    unproven = 0
    for weights in np.random.default_rng(2).integers(100, 400, (20, 25)):
        instance = make((weights + 40).tolist(), weights.tolist(), 2500)
        result = solve(instance, budget)
        assert best_ratio_first(instance)[0] <= result.value <= table_optimum(instance) <= result.bound
        assert result.proven == (result.value == result.bound)
        assert_valid(instance, result)
        unproven += not result.proven
    assert unproven


def test_a_hard_instance_stops_at_the_budget():
    weights = np.random.default_rng(3).random(200)
    result = solve(make(weights, weights, 25), budget=100_000)
    assert not result.proven
    assert 24.99 < result.value < result.bound == pytest.approx(25)


def test_reading_and_solving_import_nothing_slow():
    code = (
        "import sys, rewardlab.knapsack.exact.optimum, rewardlab.knapsack.readers.reader; print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"scipy", "numba", "gymnasium"} & set(modules.split())
