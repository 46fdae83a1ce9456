"""What must hold for any agent."""

from dataclasses import asdict
from itertools import product

import numpy as np
import pytest

from rewardlab import DQN, PPO, SAC, Gym, Job, Knapsack, Pendulum, QLearning, RandomSearch, configure
from rewardlab.running.training import Training
from rewardlab.store.files import read_arrays, write_arrays
from tests.probes import ANSWERS, CUES, outcome, probe, trained

SMALL_PPO = PPO(hidden=(16,), batch_steps=100, copies=10, minibatch=50, lr=0.02)
OFF_POLICY = {"hidden": (16,), "batch_steps": 100, "gradient_steps": 10, "minibatch": 32, "lr": 0.02}
LEARNERS = {
    "dqn": DQN(**OFF_POLICY),
    "q_learning": QLearning(epsilon=0.5),
    "q_tiles": QLearning(epsilon=0.5, tilings=4),
    "ppo": SMALL_PPO,
    "ppo_explore": SMALL_PPO.replace(
        novelty=1, imitation=1, action_levels=5, kl_coeff=0.2, exploring_share=0.3
    ),
}
every_learner = pytest.mark.parametrize("agent", LEARNERS.values(), ids=LEARNERS)


@every_learner
@pytest.mark.parametrize(
    ("cue", "answer"), [*((cue, "discrete") for cue in CUES), *(("offset", a) for a in ANSWERS)]
)
def test_it_learns_on_every_kind_of_space(agent, cue, answer):
    result = outcome(agent, probe("Cue", cue=cue, answer=answer), 2000, episodes=20)
    assert result.metrics["return_mean"] > 0.9


@pytest.mark.parametrize("cue", CUES)
def test_sac_learns_on_every_kind_of_observation(cue):
    agent = SAC(hidden=(32, 32), batch_steps=100, gradient_steps=25, minibatch=32, lr=0.01)
    result = outcome(agent, probe("Cue", cue=cue, answer="box"), 1500, episodes=20)
    assert result.metrics["return_mean"] > 0.9


@pytest.mark.parametrize("agent", [*LEARNERS.values(), SAC(**OFF_POLICY)], ids=[*LEARNERS, "sac"])
@pytest.mark.parametrize("fault", ["undefined", "infinite"])
def test_a_reward_that_is_not_finite_fails_the_seed(agent, fault):
    result = outcome(agent, probe("Faulty", fault=fault, real=agent.name == "sac"), 200)
    assert (result.status, result.metrics) == ("failed", {})
    assert "NaN or infinite" in result.error


ENVS = [Pendulum(), Knapsack(), Knapsack(action_mode="pick"), Gym(id="FrozenLake-v1")]


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        *product([*LEARNERS.values(), RandomSearch()], ENVS),
        *product([SAC(**OFF_POLICY, buffer_size=500)], [Pendulum(), Gym(id="Pendulum-v1")]),
    ],
    ids=lambda each: each.name,
)
def test_a_resumed_run_is_the_unbroken_one(agent, env, tmp_path):
    job = Job(env=env, agent=agent, steps=2000, episodes=3)
    training = Training(job, job.env.problem(), [0], None)
    for until in (333, 1250, 2000):
        training.advance(until, seconds=1e9)
        write_arrays(tmp_path / "saved", *training.checkpoint())
        training = Training(job, job.env.problem(), [0], read_arrays(tmp_path / "saved"))
    whole = trained(agent, env, 2000, episodes=3)
    ((resumed, policy),), ((unbroken, expected),) = (each.outcomes("finished") for each in (training, whole))
    assert resumed == unbroken and resumed.metrics
    np.testing.assert_equal(policy, expected)
    np.testing.assert_equal(training.learner.diagnostics(), whole.learner.diagnostics())


PPO_SIZES = "agent.batch_steps=99 agent.copies=9 agent.minibatch=33 agent.epochs=2"
REPLAY_SIZES = "agent.batch_steps=100 agent.gradient_steps=3 agent.minibatch=33"


@pytest.mark.parametrize(
    "line",
    [
        f"env=cartpole {PPO_SIZES}",
        f"env=pendulum agent=ppo {PPO_SIZES}",
        f"env=pendulum agent=ppo_2020 {PPO_SIZES}",
        f"env=knapsack agent=ppo_2020 {PPO_SIZES}",
        f"env=knapsack agent=ppo_explore {PPO_SIZES}",
        f"env=knapsack agent=ppo_explore env.action_mode=all {PPO_SIZES}",
        f"env=knapsack agent=ppo_explore env.action_mode=pick {PPO_SIZES}",
        f"env=knapsack_random env.size=7 {PPO_SIZES}",
        f"env=gym env.id=Taxi-v3 {PPO_SIZES}",
        "env=knapsack env.action_mode=all agent.batch_steps=50 agent.copies=1 agent.minibatch=25",
        *(f"env=pendulum agent={name} {REPLAY_SIZES}" for name in ("dqn", "sac")),
        f"env=gym env.id=Pendulum-v1 agent=sac {REPLAY_SIZES} agent.copies=1 agent.buffer_size=100",
        f"env=gym env.id=Taxi-v3 agent=dqn {REPLAY_SIZES}",
        f"env=knapsack agent=dqn env.action_mode=all {REPLAY_SIZES}",
        f"env=knapsack_random env.size=7 agent=dqn {REPLAY_SIZES}",
    ],
)
def test_a_seed_does_not_depend_on_its_stack_by_a_single_bit(line):
    job = configure(*line.split())
    runs = []
    for seeds in ([3], [1, 2, 3, 4, 5], [3, 9]):
        training, position = trained(job.agent, job.env, 600, seeds, episodes=2), seeds.index(3)
        diagnostics = training.learner.diagnostics()
        assert diagnostics and all(numbers.shape == (len(seeds),) for numbers in diagnostics.values())
        result, policy = training.outcomes("finished")[position]
        assert result.metrics and np.isfinite(list(diagnostics.values())).all()
        runs.append((asdict(result), policy, {name: own[position] for name, own in diagnostics.items()}))
    np.testing.assert_equal(runs[1], runs[0])
    np.testing.assert_equal(runs[2], runs[0])


@every_learner
def test_seed_0_is_a_seed_like_any_other(agent):
    first, again, next_one = (outcome(agent, Pendulum(), 400, seeds=[seed], episodes=3) for seed in (0, 0, 1))
    assert first == again
    assert first.metrics != next_one.metrics


def test_scores_leave_the_bonus_out():
    plain, generous = (
        outcome(RandomSearch(), Knapsack(bonus={"rules": rules}), 1000)
        for rules in ([], [{"above": 0, "add": 1000}])
    )
    for name in ("return_mean", "value_mode", "value_best"):
        assert plain.metrics[name] == generous.metrics[name]
    assert plain.curve["return"] == generous.curve["return"]
    assert generous.metrics["return_with_bonus"] > plain.metrics["return_with_bonus"] + 1000
