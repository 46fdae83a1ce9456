"""A saved policy in the user's own Gymnasium loop."""

import gymnasium
import numpy as np
import pytest
from gymnasium.vector.utils import concatenate, create_empty_array

import rewardlab as rl
from rewardlab.store.policies import SavedPolicy
from tests.probes import ANSWERS, CUES, Cue, probe, trained
from tests.quirks import Locked, TwoLocks, quirk

TABLE = rl.QLearning(epsilon=0.5)


def saved(agent, env, steps):
    training = trained(agent, env, steps)
    return SavedPolicy(None, training.learner.policy_arrays(0), training.job.to_config(), 0, steps, False)


@pytest.mark.parametrize(
    ("cue", "answer"), [*((cue, "discrete") for cue in CUES), *(("offset", a) for a in ANSWERS)]
)
def test_it_takes_and_returns_what_the_environment_does(cue, answer):
    policy, env = saved(TABLE, probe("Cue", cue=cue, answer=answer), 500), Cue(cue, answer)
    for observation, right in zip(env.cues, env.answers, strict=True):
        action = policy.predict(observation)
        assert env.action_space.contains(action) and np.array_equal(action, right)
    space, order = env.observation_space, [1, 0, 0]
    listed = [env.cues[k] for k in order]
    for many in (listed, concatenate(space, listed, create_empty_array(space, 3))):
        actions = policy.predict(many)
        assert actions.dtype == env.action_space.dtype
        np.testing.assert_equal(actions, [env.answers[k] for k in order])
    assert policy.predict(listed[:1]).shape == (1, *env.action_space.shape)
    assert policy.predict([]).shape == (0, *env.action_space.shape)


@pytest.mark.parametrize("shape", [(2, 1), (2, 4), (3,)])
def test_flat_observations_of_another_shape_are_refused(shape):
    with pytest.raises(rl.InputError, match=r"\[episodes, 3\]"):
        saved(TABLE, rl.Pendulum(), 10).policy()(np.zeros(shape), None)


@pytest.mark.parametrize(
    "agent", [rl.PPO(), rl.DQN(), rl.SAC(), TABLE, rl.RandomSearch()], ids=lambda a: a.name
)
def test_a_policy_of_a_compiled_task_runs_on_gymnasiums(agent):
    policy = saved(agent, rl.Pendulum(), 200).policy()
    env, envs = gymnasium.make("Pendulum-v1"), gymnasium.make_vec("Pendulum-v1", 3)
    observation, observations = env.reset(seed=0)[0], envs.reset(seed=0)[0]
    assert env.action_space.contains(policy.predict(observation))
    actions = policy.predict(observations)
    assert envs.action_space.contains(actions)
    if agent.name in ("ppo", "sac"):
        assert actions == pytest.approx(policy(observations.astype(float), None))
        assert (policy.predict(observations, random=np.random.default_rng(0)) != actions).all()


def test_the_knapsack_plays_its_registered_twin():
    policy = saved(rl.PPO(), rl.Knapsack(action_mode="pick"), 100)
    env = gymnasium.make("rewardlab.envs.registered:Knapsack-v0", action_mode="pick").unwrapped
    (observation, _), is_over = env.reset(seed=0), False
    while not is_over:
        action = policy.predict(observation)
        assert env.action_masks()[action]
        observation, _, is_over, _, _ = env.step(action)


@pytest.mark.parametrize("convention", ["method", "info", "observation"])
def test_it_keeps_to_masks(convention):
    policy, env = saved(TABLE, quirk("Locked", convention=convention), 300), Locked(convention)
    for seed in range(6):
        observation, info = env.reset(seed=seed)
        masks = env.action_masks() if convention == "method" else info.get("action_mask")
        env.step(policy.predict(observation, masks=masks))  # it raises at a forbidden action
    if convention != "observation":
        assert policy.predict([observation] * 2, masks=[[1, 0, 0], [0, 1, 0]]).tolist() == [0, 1]
        for masks, words in ((None, "Pass the masks"), ([1, 1], "3 flags"), ([0, 0, 0], "allows no action")):
            with pytest.raises(rl.InputError, match=words):
                policy.predict(observation, masks=masks)


def test_a_mask_may_come_in_a_part_for_each_dimension():
    policy, env = saved(TABLE, quirk("TwoLocks"), 300), TwoLocks()
    observation, sizes = env.reset(seed=0)[0], env.action_space.nvec
    masks = tuple(np.arange(size) == size - 1 for size in sizes)
    assert (policy.predict(observation, masks=masks) == sizes - 1).all()


@pytest.fixture(scope="module")
def of_pendulum():
    return saved(rl.RandomSearch(), rl.Pendulum(), 1)


@pytest.mark.parametrize(
    "observation",
    [None, "up", 1.0, [1, 2], np.zeros((2, 4)), [[1, 0, 0], [1, 0]], (np.zeros(3), {}), [np.nan, 0, 0]],
)
def test_anything_else_is_refused(of_pendulum, observation):
    with pytest.raises(rl.InputError, match="predict"):
        of_pendulum.predict(observation)
