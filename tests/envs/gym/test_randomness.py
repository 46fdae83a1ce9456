import random

import numpy as np
import pytest

from rewardlab import PPO, Job, RandomSearch, RLlibPPO
from rewardlab.running.training import Training
from tests.probes import outcome
from tests.quirks import FixedSeries, quirk

SOURCES = [
    "globals",
    "seeds_itself",
    "constructor",
    "space",
    "nested",
    "unseeded",
    "fresh",
    "module",
    "class",
    "torch",
]
SMALL = PPO(hidden=(4,), batch_steps=30, copies=3, minibatch=30, epochs=1)
RLLIB = RLlibPPO(
    config={
        "train_batch_size_per_learner": 30,
        "num_envs_per_env_runner": 3,
        "minibatch_size": 30,
        "num_epochs": 1,
    }
)


@pytest.mark.parametrize(
    ("agent", "source"),
    [
        *((SMALL, source) for source in SOURCES),
        *(pytest.param(RLLIB, source, marks=pytest.mark.slow) for source in ("globals", "torch")),
    ],
)
def test_seeds_differ_and_each_repeats_even_when_resumed(agent, source):
    job = Job(env=quirk("Noisy", source=source), agent=agent, steps=90, episodes=4)
    training = Training(job, job.env.problem(), [0], None)
    training.advance(30, seconds=1e9)
    saved = training.checkpoint()
    training.close()
    np.random.random(), random.random()
    training = Training(job, job.env.problem(), [0], saved)
    training.advance(90, seconds=1e9)
    assert training.outcomes("finished")[0][0] == outcome(agent, job.env, 90, episodes=4)

    draws = [
        outcome(RandomSearch(), job.env, 1, seeds=[seed], episodes=1).metrics["return_mean"] % 1
        for seed in range(4)
    ]
    assert len({round(draw, 9) for draw in draws}) > 2


def test_a_series_that_reset_fixes_stays_the_same_in_copies_played_side_by_side():
    env = FixedSeries()
    env.reset()
    alone = sum(env.step(0)[1] for _ in range(5))
    metrics = outcome(RandomSearch(), quirk("FixedSeries"), 1, episodes=20).metrics
    assert (metrics["return_mean"], metrics["return_std"]) == pytest.approx((alone, 0))


def test_the_callers_generators_are_left_as_they_were():
    def draws(between):
        np.random.seed(5), random.seed(5)
        between()
        return np.random.random(), random.random()

    assert draws(lambda: outcome(RandomSearch(), quirk("Noisy", source="globals"), 9, episodes=2)) == draws(
        int
    )
    assert np.random.default_rng().random() != np.random.default_rng().random()
