"""These tests run in-process because the agent starts no Ray cluster; here an attempt to is an error."""

import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import platformdirs
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

from rewardlab.agents.base import Agent
from rewardlab.agents.rllib.agent import RLlibPPO
from rewardlab.agents.rllib.settings import PPOOptions
from rewardlab.core.errors import InputError
from rewardlab.envs.batch import EPISODES, LENGTH, REWARD
from rewardlab.envs.settings import CartPole, Gym
from rewardlab.knapsack.env import Knapsack
from rewardlab.store.files import read_arrays, write_arrays
from tests.probes import outcome

LOOPBACK_ONLY = [sys.executable, str(Path(__file__).parents[2] / "scripts" / "loopback_only.py")]
SMALL = {
    "train_batch_size_per_learner": 100,
    "num_envs_per_env_runner": 10,
    "minibatch_size": 100,
    "num_epochs": 6,
    "lr": 0.01,
    "model": {"fcnet_hiddens": [16]},
}


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch):
    import ray
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started"))
    yield
    torch.set_num_threads(threads)


class Probe(gymnasium.Env):
    """One step from a random observation."""

    def __init__(self, observations, actions, reward, truncate=False):
        self.observation_space, self.action_space = observations, actions
        self.reward, self.truncate = reward, truncate

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.seen = self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        assert action in self.action_space
        return self.seen, self.reward(self.seen, action), not self.truncate, self.truncate, {}


@pytest.fixture
def probe(monkeypatch):
    def make(*arguments, **options):
        spec = EnvSpec("Probe-v0", lambda: Probe(*arguments, **options))
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return Gym(id=spec.id).problem()

    return make


def small(**config):
    return RLlibPPO(config=SMALL | config)


def trained(agent, problem, steps, seed=0):
    learner = agent.learner(problem, [seed], steps)
    learner.train(steps)
    return learner


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


@pytest.mark.slow
def test_the_defaults_learn_knapsack_with_its_returns_in_the_thousands():
    learner = trained(RLlibPPO(), Knapsack().problem(), 6000)
    before = learner.tally.totals[0].copy()
    learner.train(8000)
    last = learner.tally.totals[0] - before
    assert (last[EPISODES], last[LENGTH]) == (200, 2000)
    assert last[REWARD] / last[EPISODES] > 1500  # random actions earn less than 0
    assert learner.tally.records[0, 0] > 700


@pytest.mark.parametrize(("truncate", "value"), [(True, -1000), (False, -500)])
@pytest.mark.slow
def test_the_critic_learns_large_returns_and_looks_past_a_time_limit(probe, truncate, value):
    import torch

    problem = probe(Discrete(1), Discrete(2), lambda seen, action: -500.0, truncate=truncate)
    learner = trained(small(gamma=0.5, num_epochs=10, lr=0.02), problem, 1200)
    scaled = learner.module.compute_values({"obs": torch.ones(1, 1)}).item()
    assert 500 * scaled == pytest.approx(value, rel=0.1)


@pytest.mark.slow
def test_box_actions_are_mapped_alike_in_training_and_evaluation(probe):
    problem = probe(Discrete(1), Box(300, 500, (1,)), lambda seen, action: -abs(action[0] - 450))
    agent = small()
    policy = agent.policy(problem, trained(agent, problem, 1200).policy_arrays(0))
    assert policy(np.zeros((1, 1)), None).item() == pytest.approx(450, abs=15)
    sampled = policy(np.zeros((500, 1)), np.random.default_rng(0))
    assert 300 <= sampled.min() < sampled.max() <= 500


@pytest.mark.slow
def test_it_learns_multi_discrete_actions_from_nested_observations(probe):
    observations = Dict(cue=Discrete(2, start=10), noise=Tuple([Box(0, 1, (2, 2)), MultiDiscrete([2, 3])]))
    problem = probe(
        observations,
        MultiDiscrete([2, 3], start=[10, -1]),
        lambda seen, action: float(action[0] == seen["cue"]) + float(action[1] == 1),
    )
    agent = small()
    policy = agent.policy(problem, trained(agent, problem, 800).policy_arrays(0))
    cues = np.array([[cue, 0.5, 0.5, 0.5, 0.5, 0, 0] for cue in (0, 1)])
    assert policy(cues, None).tolist() == [[0, 2], [1, 2]]


@pytest.mark.slow
def test_sampled_actions_follow_the_modules_probabilities(probe):
    problem, agent = probe(Discrete(1), Discrete(3), lambda seen, action: 0.0), small()
    arrays = trained(agent, problem, 0).policy_arrays(0)
    arrays["module.pi.net.mlp.0.weight"][:] = 0
    arrays["module.pi.net.mlp.0.bias"][:] = np.log([0.1, 0.2, 0.7])
    actions = agent.policy(problem, arrays)(np.zeros((10_000, 1)), np.random.default_rng(0))
    assert np.bincount(actions[:, 0]) / 10_000 == pytest.approx([0.1, 0.2, 0.7], abs=0.02)


@pytest.mark.slow
def test_a_seed_decides_the_result_whatever_else_runs_in_the_process():
    agent, problem = small(), CartPole().problem()
    alone = trained(agent, problem, 300).state()
    learner, other = trained(agent, problem, 0), trained(agent, problem, 0, seed=1)
    for until in (1, 150, 300):
        np.random.seed(until)
        learner.train(until)
        other.train(until)
    assert same(alone, learner.state())
    assert not np.array_equal(alone["env.0.batch.keys"], other.state()["env.0.batch.keys"])


@pytest.mark.parametrize("problem", [CartPole().problem, Gym(id="Pendulum-v1", episode_steps=17).problem])
@pytest.mark.slow
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, problem):
    agent = small(lr=[[0, 0.02], [500, 0.001]], entropy_coeff=[[0, 0.1], [500, 0]], kl_target=1e-5)
    unbroken = trained(agent, problem(), 200)
    assert unbroken.state()["kl_coeff"] > 0.2
    write_arrays(tmp_path / "saved", unbroken.state(), {})
    resumed = trained(agent, problem(), 0)
    resumed.restore(read_arrays(tmp_path / "saved")[0])
    resumed.steps = unbroken.steps
    assert resumed.diagnostics()["kl"] > 0 and same(unbroken.diagnostics(), resumed.diagnostics())
    for learner in (unbroken, resumed):
        learner.train(400)
    assert same(unbroken.state(), resumed.state())


@pytest.mark.parametrize(
    ("reward", "culprit"), [(np.nan, "a reward"), (np.inf, "a reward"), (1e30, "the loss")]
)
@pytest.mark.slow
def test_what_is_not_finite_fails_the_seed_quietly(probe, capfd, reward, culprit):
    problem = probe(Discrete(1), Discrete(2), lambda seen, action: reward)
    learner = trained(small(num_epochs=1).replace(scale_rewards=False), problem, 1000)
    assert learner.failures == {0: f"{culprit} became NaN or infinite by step 100"}
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_an_environments_error_is_raised_as_it_is(probe):
    with pytest.raises(ZeroDivisionError):
        trained(small(), probe(Discrete(1), Discrete(2), lambda seen, action: 1 / 0), 100)


@pytest.mark.slow
def test_overrides_reach_rllib_under_names_that_it_knows():
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

    assert all(hasattr(PPOConfig(), name) for name in PPOOptions.model_fields)
    assert all(hasattr(DefaultModelConfig(), name) for name in PPOOptions().model.model_dump())
    agent = Agent.from_config(json.loads(json.dumps(small(lr=0.5, gamma=0.7).to_config())))
    learner = trained(agent, CartPole().problem(), 0)
    assert learner.learner.get_optimizer().param_groups[0]["lr"] == 0.5
    assert agent.discount() == learner.learner.config.gamma == 0.7
    assert learner.state()["module.encoder.critic_encoder.net.mlp.0.weight"].shape == (16, 4)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"lrr": 1}, "agent.config.lrr is not an option"),
        ({"model": {"use_lstm": True}}, "agent.config.model.use_lstm is not an option"),
        ({"num_env_runners": 2}, "agent.config.num_env_runners .* without a Ray cluster"),
        ({"gamma": 2}, "agent.config.gamma=2 is not allowed"),
        ({"minibatch_size": 9999}, "agent.config.minibatch_size=9999 must be at most"),
        ({"lr": [[5, 0.1], [9, 0]]}, "agent.config.lr must be a number, or"),
    ],
)
def test_bad_options_are_refused_by_name(config, message):
    with pytest.raises(InputError, match=message):
        RLlibPPO(config=config)


def test_options_without_effect_are_named_by_their_config_keys():
    idle = RLlibPPO(config={"use_kl_loss": False}).idle_options(CartPole().problem())
    assert {"agent.config.kl_coeff", "agent.config.model.free_log_std"} <= idle.keys()
    assert "agent.config.vf_clip_param" not in idle


@pytest.mark.slow
def test_it_picks_only_items_that_fit():
    result = outcome(RLlibPPO(config=SMALL), Knapsack(action_mode="pick"), 100, episodes=50)
    assert (
        min(value for value, _ in result.details["values"]) > 650
    )  # a pick that does not fit ends an episode early


@pytest.mark.slow
def test_a_fresh_process_trains_silently_and_leaves_nothing(tmp_path, monkeypatch):
    if (trial := subprocess.run([*LOOPBACK_ONLY, sys.executable, "-c", ""], capture_output=True)).returncode:
        pytest.skip(trial.stderr.decode())
    code = f"""
import sys, psutil
from rewardlab import RLlibPPO
from rewardlab.envs.settings import CartPole
agent, problem = RLlibPPO(config={SMALL}), CartPole().problem()
agent.check(problem)
assert not {{"ray", "torch"}} & set(sys.modules)
learner = agent.learner(problem, [0], 100)
learner.train(100)
agent.policy(problem, learner.policy_arrays(0))
assert not sys.modules["ray"].is_initialized() and not psutil.Process().children()
learner.close()
"""
    monkeypatch.setenv("XDG_CACHE_HOME", platformdirs.user_cache_dir())  # keeps the compiled code
    monkeypatch.setenv("HOME", str(tmp_path))
    done = subprocess.run([*LOOPBACK_ONLY, sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not (tmp_path / "ray_results").exists()
