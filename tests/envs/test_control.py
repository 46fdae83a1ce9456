import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardlab import CartPole, Pendulum
from rewardlab.envs.to_gymnasium import ProblemEnv


def twins(env, gymnasium_id, seed):
    ours, theirs = ProblemEnv(env.problem()), gymnasium.make(gymnasium_id, disable_env_checker=True)
    ours.reset(seed=seed)
    theirs.reset(seed=seed)
    return ours, theirs, ours.batch.copies.states[0]


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([(Pendulum(), "Pendulum-v1"), (CartPole(), "CartPole-v1")]))
def test_each_step_matches_gymnasium(seed, pair):
    ours, theirs, state = twins(*pair, seed)
    random, ended = np.random.default_rng(seed), False
    while not ended:
        theirs.unwrapped.state = state[: len(theirs.unwrapped.state)].copy()
        action = random.integers(2) if pair[0].name == "cartpole" else random.uniform(-3, 3, 1)
        (seen, reward, *ends), expected = ours.step(action)[:4], theirs.step(action)
        assert seen == pytest.approx(expected[0], abs=1e-6)
        assert reward == pytest.approx(expected[1])
        assert ends == list(expected[2:4])
        ended = any(ends)


def test_v0_advances_the_angle_with_the_unclipped_speed():
    angles = {}
    for version in ("v0", "v1"):
        env, _, state = twins(Pendulum(version=version), "Pendulum-v1", 0)
        state[:] = 1, 8, np.cos(1), np.sin(1)
        assert env.step([2.0])[0][2] == 8
        angles[version] = state[0]
    assert angles == pytest.approx({"v1": 1 + 8 * 0.05, "v0": 1 + (8 + (15 * np.sin(1) + 6) * 0.05) * 0.05})


def test_starts_cover_gymnasiums_ranges():
    for env, limits in ((Pendulum(), [np.pi, 1]), (CartPole(), [0.05] * 4)):
        ours = ProblemEnv(env.problem())
        starts = np.array(
            [ours.reset(seed=k) and ours.batch.copies.states[0, : len(limits)].copy() for k in range(500)]
        )
        assert starts.max(0) == pytest.approx(limits, rel=0.03)
        assert -starts.min(0) == pytest.approx(limits, rel=0.03)
