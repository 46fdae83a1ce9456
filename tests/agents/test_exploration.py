import numpy as np
import pytest

from rewardlab import PPO, Gym, configure
from rewardlab.agents.hashing import EMPTY
from rewardlab.agents.ppo.memory import Memory, best_path, empty_memories, remember
from rewardlab.agents.ppo.novelty import Novelty
from rewardlab.agents.ppo.rollout import Rollout
from tests.probes import outcome, trained


def plan(steps, horizon):
    """Steps are (state, action, next state, reward), and start at state 1."""
    memory = Memory._make(array[0] for array in empty_memories(1, 100, 1))
    sources, actions, targets, rewards = map(np.array, zip(*steps, strict=True))
    remember(memory, (sources, actions, targets, rewards.astype(float), actions.astype(np.float32)[:, None]))
    return memory.actions[best_path(memory, 1, horizon), 0].tolist()


def test_steps_of_different_episodes_are_spliced():
    slow, quick = [(1, 10, 3, 1), (3, 11, 5, 1), (5, 12, 7, 9)], [(1, 20, 5, 2), (5, 21, 5, 2), (7, 22, 7, 9)]
    assert plan(slow + quick, horizon=3) == [20, 12, 22]


def test_of_equal_returns_the_shorter_way_wins():
    assert plan([(1, 10, 3, 0), (3, 11, 5, 7), (1, 20, 5, 7)], horizon=5) == [20]


def test_with_costs_only_whole_episodes_count():
    steps = [(1, 10, 3, -1), (3, 11, EMPTY, -5), (1, 20, 5, -1)]
    assert plan(steps, horizon=4) == [10, 11]
    assert plan(steps[2:], horizon=4) == []


def test_novelty_falls_with_visits_fades_and_skips_infeasible_states():
    job = configure("env.reward=improvement")
    seen = np.zeros((1, 5, 1, 7), np.float32)
    seen[0, :, 0, 6] = range(5)  # the best value so far does not make a state new
    seen[0, 4, 0, 0] = 1
    seen[0, 2, 0, 0] = -1
    rollout = Rollout(seen, None, None, {}, None, None)
    novelty = Novelty(PPO(novelty=4, exploring_share=0.5), job.env.problem(), 1)
    assert novelty.rewards(rollout, np.zeros((1, 4, 1)), 0.25).ravel() == pytest.approx([2, 0, 2 / 2**0.5, 2])
    assert not novelty.rewards(rollout, np.zeros((1, 4, 1)), 0.5).any()


def test_nothing_is_imitated_where_the_environment_is_random():
    learner = trained(PPO(imitation=1, copies=10), Gym(id="FrozenLake-v1"), 8000).learner
    imitation = learner.extensions[-1]
    assert (imitation.arrays["paths"] >= 0).any()
    assert not imitation.demonstration[2].any()


@pytest.mark.parametrize(
    ("overrides", "optimum"),
    [
        (["env.reward=improvement", "state_range=a"], 770),
        (["env=knapsack_small", "env.reward=improvement"], 376),
    ],
)
def test_it_finds_the_optimum_without_a_hint(overrides, optimum):
    job = configure(*overrides)
    results = trained(job.agent, job.env, job.budget, [0, 1, 2]).outcomes("finished")
    assert sum(result.metrics["value_mode"] == optimum for result, _ in results) >= 2


def test_a_picking_policy_beats_best_ratio_first():
    job = configure("env=knapsack_random", "env.size=16")
    metrics = outcome(job.agent, job.env.replace(multistart=True), 200_000, episodes=300).metrics
    assert (
        0
        <= metrics["multistart_gap_percent"]
        < metrics["gap_percent"]
        < metrics["best_ratio_first_gap_percent"]
    )
