import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardlab.knapsack.exact.heuristic import best_ratio_first, best_ratio_first_from_each_item, ratio_order
from rewardlab.knapsack.instance import STUDY_INSTANCES, Instance, tidy

ITEMS = Instance(tuple("abcde"), (60, 100, 120, 3, 999), (10, 20, 30, 15, 51), 50, (1,) * 5)


def starting_with(instance, first):
    """The heuristic's value and counts after one unit of an item, computed plainly."""
    counts = [int(item == first) for item in range(len(instance.names))]
    room = instance.weight_limit - instance.weights[first]
    for item in ratio_order(instance):
        while counts[item] < instance.most()[item] and instance.weights[item] <= room:
            counts[item] += 1
            room -= instance.weights[item]
    return tidy(np.dot(counts, instance.values)), tuple(counts)


def test_skips_what_does_not_fit_and_goes_on():
    assert best_ratio_first(ITEMS) == (163, (1, 1, 0, 1, 0))


def test_takes_as_many_units_as_fit():
    assert best_ratio_first(STUDY_INSTANCES["study"]) == (720, (6, 0, 0, 0, 0, 0))


def test_the_first_item_goes_in_once():
    assert starting_with(ITEMS, 2) == (180, (1, 0, 1, 0, 0))
    assert starting_with(ITEMS, 0) == best_ratio_first(ITEMS)
    assert best_ratio_first_from_each_item(ITEMS) == 180


def test_decimals_that_fill_the_knapsack_exactly_fit():
    assert best_ratio_first(Instance(("a",), (0.1,), (0.1,), 0.3, (None,))) == (0.3, (3,))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(
        st.tuples(st.integers(0, 30), st.integers(0, 40), st.sampled_from([0, 1, 3, None])).filter(
            lambda item: item[1] or item[2] is not None
        ),
        min_size=1,
        max_size=8,
    ),
    st.integers(1, 60),
)
def test_from_each_item_is_the_best_single_run(items, capacity):
    values, tenths, limits = zip(*items, strict=True)
    instance = Instance(("",) * len(items), values, tuple(w / 10 for w in tenths), capacity / 10, limits)
    runs = [starting_with(instance, first)[0] for first, most in enumerate(instance.most()) if most]
    assert best_ratio_first_from_each_item(instance) == max(runs, default=0)
