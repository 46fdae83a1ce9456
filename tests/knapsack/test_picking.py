import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewardlab import Batch, Knapsack, RandomKnapsack
from rewardlab.envs.batch import REWARD, SCORE
from rewardlab.knapsack.picking import FEATURES
from rewardlab.knapsack.to_gymnasium import KnapsackEnv

items = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 12), st.integers(1, 3)), min_size=1, max_size=7)


@given(items, st.integers(12, 40), st.randoms())
def test_the_mask_is_what_fits_and_the_return_is_the_value(items, capacity, random):
    rows = [
        {"value": value, "weight": weight, "count": count} for value, weight, count in [(1, 1, 1), *items]
    ]
    batch = Batch(Knapsack(items=rows, capacity=capacity).problem(), [0], 1)
    left, room, value, ended = [row["count"] for row in rows], capacity, 0, False
    while allowed := [k for k, row in enumerate(rows) if left[k] and row["weight"] <= room]:
        seen = batch.observations[0, 0]
        assert not ended and np.flatnonzero(seen[: len(rows)]).tolist() == allowed
        assert (np.abs(seen) <= 1).all()
        item = random.choice(allowed)
        left[item], room, value = left[item] - 1, room - rows[item]["weight"], value + rows[item]["value"]
        ended = batch.step(np.array([item])).ended[0, 0]
    last = batch.copies.last_episode[0]
    assert ended and last[SCORE] == pytest.approx(value)
    assert last[REWARD] <= 1e-9  # with shaping, the return is the shortfall from an upper bound


def test_picking_what_does_not_fit_ends_the_episode_and_adds_nothing():
    env = KnapsackEnv(items=[[5, 6], [4, 5], [1, 1]], capacity=7, shaping=False)
    env.reset()
    assert env.step(0)[1:3] == (5, False)
    assert env.step(1)[1:3] == (0, True)


def test_features_worked_out_by_hand():
    # The prefix is the first two items, which leave 1. The third is marginal, at a ratio of 1.
    seen = KnapsackEnv(items=[[12, 4], [10, 5], [6, 6]], capacity=10).reset()[0].reshape(len(FEATURES), 3)
    raw = dict(zip(FEATURES[1:], seen[1:] / (1 - np.abs(seen[1:])), strict=True))
    assert raw["surplus"] * 5 / 2 == pytest.approx([8, 5, 0], abs=1e-4)
    assert raw["slack_after"] * 5 / 4 == pytest.approx([1, 1, 0], abs=1e-4)
    assert raw["swap_gain"] * 5 / 8 == pytest.approx([0, 0, -4], abs=1e-4)


def test_features_do_not_depend_on_units():
    plain = KnapsackEnv(items=[[12, 4], [10, 5], [6, 6]], capacity=10).reset()[0]
    scaled = KnapsackEnv(items=[[1.2, 400], [1, 500], [0.6, 600]], capacity=1000).reset()[0]
    assert scaled == pytest.approx(plain, abs=1e-6)


@pytest.mark.parametrize(("size", "capacity"), [(50, 12.5), (100, 25), (200, 25)])
def test_random_instances_are_new_and_uniform(size, capacity):
    problem = RandomKnapsack(size=size).problem()
    instances = [problem.instance_in(state) for state in Batch(problem, [0, 1], 50).copies.states]
    assert len({instance.values for instance in instances}) == 100
    assert instances[0].capacity == capacity
    values, weights = (np.ravel([getattr(i, name) for i in instances]) for name in ("values", "weights"))
    assert (
        pytest.approx(np.array([[0, 0.25, 1]] * 2), abs=0.03)
        == np.quantile([values, weights], [0, 0.25, 1], axis=1).T
    )
    assert abs(np.corrcoef(values, weights)[0, 1]) < 0.05
