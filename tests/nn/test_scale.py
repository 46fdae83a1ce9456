"""The data sets the scale of a network's inputs."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rewardlab import PPO, RLlibPPO
from rewardlab.envs.problem import Dimension
from rewardlab.nn.normalisers import LIMIT, Encoder
from tests.probes import outcome
from tests.quirks import quirk

SMALL = PPO(hidden=(16,), batch_steps=200, copies=10, minibatch=50, lr=0.02)
OPTIONS = {
    "train_batch_size_per_learner": 200,
    "num_envs_per_env_runner": 4,
    "minibatch_size": 50,
    "num_epochs": 3,
}


def score(agent, **kwargs):
    return outcome(agent, quirk("Signal", **kwargs), 1200, episodes=5).metrics["return_mean"]


@settings(max_examples=25)
@given(
    scale=st.floats(-20, 20).map(lambda power: 10**power),
    sign=st.sampled_from([-1, 1]),
    shift=st.floats(-1e9, 1e9),
    slack=st.one_of(st.floats(0, 1e12), st.just(np.inf)),
)
@example(scale=1, sign=1, shift=1e9, slack=0)
def test_shifted_scaled_or_loosely_bounded_observations_are_learned(scale, sign, shift, slack):
    low, high = (shift - 1 - slack) * scale, (shift + 1 + slack) * scale
    assert score(SMALL, dtype="float64", low=low, high=high, shift=shift * scale, scale=sign * scale) == 20


@pytest.mark.parametrize("agent", [SMALL, RLlibPPO(config=OPTIONS)], ids=["ppo", "rllib_ppo"])
@pytest.mark.parametrize(
    "kwargs",
    [
        {"high": 1e6},
        {"high": "inf", "dtype": "int64"},
        {"shift": 5},
        {"high": 2**40, "shift": 2**39, "dtype": "int64"},
    ],
    ids=str,
)
def test_both_ppos_learn_whatever_the_bounds(agent, kwargs):
    assert score(agent, **kwargs) == 20


def test_settled_moments_move_only_where_the_data_has_left_their_range():
    random, encoder = np.random.default_rng(0), Encoder([Dimension("a", 0, 1), Dimension("b", 0, 1)], 1, True)
    encoder.update(random.normal(size=(1, 10_000, 2)))
    before, later = encoder.moments["encoder.mean"].copy(), random.normal([2, 500], [1, 100], (1, 1000, 2))
    assert (encoder(later)[0, 1] == LIMIT).all()
    encoder.update(later, settled=True)
    assert encoder(later)[0, 1].max() < LIMIT and encoder.moments["encoder.mean"][0, 0] == before[0, 0]
