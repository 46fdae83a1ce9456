"""The study's environment against a plain reading of its description."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from rewardlab import InputError, Knapsack, configure
from rewardlab.envs.to_gymnasium import ProblemEnv
from rewardlab.knapsack.to_gymnasium import KnapsackEnv

ITEMS = {
    "knapsack": ([(120, 10), (130, 12), (80, 7), (100, 9), (250, 21), (185, 16)], 65),
    "knapsack_small": ([(105, 10), (74, 7), (164, 15), (32, 3), (235, 22)], 35),
}
RANGES = {"a": (-10, 10), "b": (0, 5), "c": (0, 3)}
BONUSES = {
    "0": {},
    "1": {750: 100, 760: 100, 765: 100},
    "2": {750: 100, 760: 200, 765: 400},
    "3": {750: 200, 760: 400, 765: 800},
    "small": {375: 200},
}


def plain_episode(name, mode, state_range, bonus, actions):
    (items, capacity), (low, high) = ITEMS[name], RANGES[state_range]
    counts = [0] * len(items)
    for action in actions:
        if mode == "all":
            counts = [
                count + round(min(max(float(x), -1), 1)) for count, x in zip(counts, action, strict=True)
            ]
        elif action < 2 * len(items):
            counts[action // 2] += 1 if action % 2 else -1
        counts = [min(max(count, low), high) for count in counts]
        value, weight = np.dot(counts, items)
        if weight > capacity or min(counts) < 0:
            value = -100
        yield list(counts), value + sum(add for above, add in BONUSES[bonus].items() if value > above)


@pytest.mark.parametrize("mode", ["single", "all"])
@pytest.mark.parametrize(
    ("name", "state_range", "bonus"),
    [*(("knapsack", r, b) for r, b in zip("abcc", "0123", strict=True)), ("knapsack_small", "a", "small")],
)
def test_random_episodes_match_the_description(name, mode, state_range, bonus):
    job = configure(f"env={name}", f"env.action_mode={mode}", f"state_range={state_range}", f"bonus={bonus}")
    env, random, n = ProblemEnv(job.env.problem()), np.random.default_rng(0), len(ITEMS[name][0])
    for episode in range(300):
        if mode == "all":
            actions = random.choice([-3, -0.51, -0.5, 0, 0.2, 0.5, 0.51, 2], (10, n))
            actions = np.abs(actions) if episode % 2 else actions
        else:
            actions = (
                random.integers(2 * n + 1, size=10) if episode % 2 else 2 * random.integers(n, size=10) + 1
            )
        assert env.reset()[0].tolist() == [0] * n
        for step, (counts, reward) in enumerate(plain_episode(name, mode, state_range, bonus, actions)):
            seen, earned, terminated, truncated, _ = env.step(actions[step])
            assert (seen.tolist(), earned, terminated, truncated) == (counts, reward, step == 9, False)


def play(env, actions):
    env.reset()
    return [env.step(action) for action in actions]


@pytest.mark.parametrize(("bonus", "at_765", "at_770"), [(1, 965, 1070), (2, 1065, 1470), (3, 1365, 2170)])
def test_a_threshold_must_be_strictly_exceeded(bonus, at_765, at_770):
    env = ProblemEnv(configure(f"bonus={bonus}").env.problem())
    assert play(env, [9, 9, 11, 5])[-1][1] == at_765
    assert play(env, [9, 1, 1, 1, 5, 5])[-1][1] == at_770


@given(st.lists(st.integers(0, 12), min_size=10, max_size=10))
def test_improvement_sums_to_the_best_value_and_shows_it(actions):
    values = [step[1] for step in play(KnapsackEnv(), actions)]
    steps = play(KnapsackEnv(reward="improvement"), actions)
    assert sum(step[1] for step in steps) == steps[-1][0][-1] == max(0, *values)


def test_the_tighter_of_max_count_and_state_range_applies():
    assert play(KnapsackEnv(max_count=1), [5, 5])[-1][0][2] == 1
    assert play(KnapsackEnv(max_count=9, state_range={"high": 2}), [5] * 4)[-1][0][2] == 2


def test_decimal_weights_that_sum_to_the_capacity_fit():
    env = KnapsackEnv(items=[[1, 0.1], [2, 0.2]], capacity=0.3, action_mode="single")
    assert play(env, [1, 3])[-1][1] == 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "settings", [{}, {"action_mode": "all", "reward": "improvement"}, {"action_mode": "pick"}]
)
def test_passes_gymnasiums_checker(settings):
    env = gymnasium.make("rewardlab.envs.registered:Knapsack-v0", **settings).unwrapped
    check_env(env)
    assert env.observation_space.contains(env.reset(seed=0)[0])


@pytest.mark.parametrize("action", [-1, 13])
def test_an_action_outside_the_space_is_refused(action):
    with pytest.raises(ValueError, match="not in Discrete"):
        play(KnapsackEnv(), [action])


def test_a_bonus_that_cannot_be_earned_is_refused():
    with pytest.raises(InputError, match="no effect"):
        Knapsack(instance="small", bonus={"rules": [{"above": 750, "add": 1}]})
