"""The compiled networks and Adam against plain torch."""

import numpy as np
import pytest
import torch

from rewardlab.nn.adam import Adam
from rewardlab.nn.networks import Network
from rewardlab.nn.on_torch import TorchNetwork


def generators():
    return [np.random.default_rng(seed) for seed in range(2)]


@pytest.mark.parametrize("samples", [1, 37])
@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("sizes", [(3, 1), (1, 8, 1), (5, 16, 33, 4), (2, 1, 9, 7, 2)])
def test_outputs_and_gradients_are_torchs(sizes, relu, samples):
    random = np.random.default_rng(0)
    fast, plain = Network(sizes, generators(), relu), TorchNetwork(sizes, generators(), relu, device="cpu")
    fast.weights[...] = random.normal(0, 0.5, fast.weights.shape)
    plain.weights.copy_(torch.tensor(fast.weights))
    x, grad = (random.standard_normal((2, size, samples), np.float32) for size in (sizes[0], sizes[-1]))
    np.testing.assert_allclose(fast(x), plain(x), rtol=1e-5, atol=1e-5)
    for method in ("gradient", "input_gradient"):
        found = []
        for network in (fast, plain):
            network(x[1:], slice(1, 2))
            found.append(np.asarray(getattr(network, method)(grad[1:])))
        np.testing.assert_allclose(*found, rtol=1e-4, atol=1e-4)


def test_tanh_is_accurate_to_float32():
    network = Network((1, 1, 1), generators()[:1])
    network.weights[0] = 1, 0, 1, 0
    sizes = np.geomspace(1e-20, 1e20, 100_000)
    x = np.concatenate([sizes, -sizes, [0, np.inf, -np.inf, np.nan]]).astype(np.float32)
    np.testing.assert_allclose(network(x[None, None])[0, 0], np.tanh(x.astype(float)), rtol=5e-7)


def test_inputs_of_another_shape_are_refused():
    with pytest.raises(ValueError, match="takes 3 inputs of 2 seeds"):
        Network((3, 1), generators())(np.zeros((2, 4, 5)))


def test_adam_and_clipping_match_torchs_for_each_seed():
    parameters = {name: Network((3, 4, 2), generators()).weights + k for k, name in enumerate("ab")}
    adam = Adam(parameters, max_norm=0.5)
    alone = [torch.tensor(weights[1], requires_grad=True) for weights in parameters.values()]
    optimiser = torch.optim.Adam(alone, lr=0.01)
    for scale in (1, 0.001, 5):
        for s, factor in enumerate((99, 1)):
            seeds = slice(s, s + 1)
            adam.step([factor * scale * 3 * weights[seeds] ** 2 for weights in adam.parameters], 0.01, seeds)
        optimiser.zero_grad()
        (scale * sum((weights**3).sum() for weights in alone)).backward()
        torch.nn.utils.clip_grad_norm_(alone, 0.5)
        optimiser.step()
    torch.testing.assert_close([torch.tensor(weights[1]) for weights in adam.parameters], alone)
