import numpy as np
import pytest

from rewardlab import Batch, CartPole, Gym, InputError, Knapsack, Pendulum
from rewardlab.core.streams import Purpose
from rewardlab.envs.batch import EPISODES, LENGTH
from rewardlab.envs.problem import RUNNING, TRUNCATED
from tests.quirks import quirk


def test_no_two_seeds_copies_or_purposes_share_a_start():
    problem = CartPole().problem()
    batches = [Batch(problem, [0, 1, 2], 50, purpose) for purpose in (Purpose.TRAINING, Purpose.EVALUATION)]
    assert len(np.unique([batch.observations for batch in batches])) == 2 * 3 * 50 * 4


def test_a_seed_starts_alike_in_any_company():
    problem = CartPole().problem()
    assert (Batch(problem, [0, 7], 3).observations[1] == Batch(problem, [7], 3).observations[0]).all()


@pytest.mark.parametrize("env", [Pendulum(episode_steps=3), Gym(id="Pendulum-v1", episode_steps=3)])
def test_an_episode_restarts_within_its_last_step(env):
    batch = Batch(env.problem(), [0], 1)
    ends = [int(batch.step(np.zeros(1)).ended[0, 0]) for _ in range(5)]
    step = batch.step(np.zeros(1))
    assert ends == [RUNNING, RUNNING, TRUNCATED, RUNNING, RUNNING]
    assert (step.final_observations != batch.observations).all()
    assert batch.tally.totals[0, [LENGTH, EPISODES]].tolist() == [6, 2]


def test_a_step_gives_the_reward_the_score_and_the_next_mask():
    batch = Batch(Knapsack(items=[[5, 3], [4, 2], [1, 4]], capacity=5).problem(), [0], 1)
    step = batch.step(np.zeros(1))
    assert (step.rewards.item(), step.scores.item()) == pytest.approx((0, 5), abs=1e-9)
    assert step.masks.ravel().tolist() == [0, 1, 0]


def test_an_environment_without_a_time_limit_gets_one():
    lengths = [quirk("Long", length=length).problem().episode_steps for length in (None, 30, 1500)]
    assert lengths == [1000, 1000, 6000]


def test_evaluation_uses_its_own_arguments():
    env = Gym(id="tests.probes:ProbeConstant-v0", kwargs={"reward": 5}, eval_kwargs={"reward": 2})
    rewards = [
        Batch(env.problem(), [0], 1, purpose).step(np.zeros(1)).rewards for purpose in list(Purpose)[:2]
    ]
    assert np.ravel(rewards).tolist() == [5, 2]


def test_evaluation_may_not_change_the_spaces():
    with pytest.raises(InputError, match="eval_kwargs"):
        Gym(id="tests.probes:ProbeCue-v0", eval_kwargs={"cue": "matrix"}).problem()
