"""The environments here raise at a forbidden action, so any score shows that none was taken."""

import numpy as np
import pytest

import rewardlab as rl
from tests.probes import outcome, trained
from tests.quirks import quirk

pytestmark = pytest.mark.usefixtures("no_reports")
PPO = rl.PPO(hidden=(8,), batch_steps=120, copies=4, minibatch=60, lr=0.03)
OPTIONS = {
    "train_batch_size_per_learner": 120,
    "num_envs_per_env_runner": 4,
    "minibatch_size": 60,
    "num_epochs": 3,
    "lr": 0.02,
}
AGENTS = {
    "ppo": PPO,
    "ppo_explore": PPO.replace(novelty=1, imitation=1, kl_coeff=0.2, exploring_share=0.3),
    "dqn": rl.DQN(hidden=(8,), batch_steps=40, gradient_steps=10, minibatch=32, lr=0.03),
    "rllib_ppo": pytest.param(rl.RLlibPPO(config=OPTIONS), marks=pytest.mark.slow),
    "q_learning": rl.QLearning(epsilon=0.5),
}
LOCKED = "env=gym env.id=tests.quirks:Locked env.kwargs.convention=info agent=q_learning"
LOCKED += " seeds=1 steps=600 episodes=9"


class Heedless(rl.RandomSearch):
    honours_masks = False


@pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)
@pytest.mark.parametrize(
    ("env", "best"),
    [
        *((quirk("Locked", convention=name), 3) for name in ("method", "info", "observation")),
        (quirk("TwoLocks"), 2),
    ],
)
def test_every_learner_finds_the_best_allowed_actions(agent, env, best):
    assert outcome(agent, env, 720, episodes=10).metrics["return_mean"] == best


@pytest.mark.parametrize("agent", [PPO, rl.RandomSearch()])
def test_sampled_actions_are_allowed_ones(agent):
    result = outcome(agent, quirk("Locked", convention="info"), 120, episodes=50, greedy=False)
    assert 1 < result.metrics["return_mean"] < 3


def test_a_forbidden_actions_value_is_no_target():
    agent = rl.QLearning(epsilon=1, initial=100, gamma=1)
    env = quirk("TwoLocks").replace(episode_steps=9)
    assert trained(agent, env, 600).learner.policy_arrays(0)["values"].min() == pytest.approx(0)
    values = trained(
        agent, rl.Knapsack(items=[[1, 1], [9, 2]], capacity=2, shaping=False), 900
    ).learner.policy_arrays(0)["values"]
    assert sorted(set(values[values < 50].round(3))) == [1, 9]
    values = trained(
        agent, rl.Knapsack(items=[[1, 1], [2, 1]], capacity=2, shaping=False), 900
    ).learner.policy_arrays(0)["values"]
    assert sorted(set(values[values < 50].round(3))) == [1, 2, 3]


def test_play_honours_them_and_python_callers_must_pass_them(cli):
    folder = cli(LOCKED).folder
    assert cli(f"task=play checkpoint={folder}", "play").rows()[0]["return_mean"] == "3"
    policy = rl.load_policy(folder).policy()
    assert policy(np.zeros((2, 1)), None, [[1, 1, 0], [1, 0, 1]]).ravel().tolist() == [1, 2]
    with pytest.raises(rl.InputError, match="Pass the masks"):
        policy(np.zeros((1, 1)), None)
    with pytest.raises(rl.InputError, match=r"shape \[2, 3\]"):
        policy(np.zeros((2, 1)), None, [[1, 1, 0]])


def test_an_option_turns_them_off(cli):
    assert float(cli(f"{LOCKED} env.kwargs.lenient=true env.masks=false").rows()[0]["return_mean"]) > 5


def test_an_agent_that_ignores_them_is_refused_where_that_could_pay():
    with pytest.raises(rl.InputError, match=r"agent=mine .* env\.masks=false"):
        rl.Job(env=quirk("TwoLocks"), agent=Heedless(name="mine")).check(quirk("TwoLocks").problem())
    assert outcome(Heedless(), rl.Knapsack(action_mode="pick"), 50, episodes=9).metrics["value_best"] <= 770
