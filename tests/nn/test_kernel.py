"""The compiled networks and Adam against plain torch."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from llvmlite import binding

from rewardlab.nn.adam import Adam
from rewardlab.nn.networks import Network
from rewardlab.nn.on_torch import TorchNetwork


def generators():
    return [np.random.default_rng(seed) for seed in range(2)]


@pytest.mark.parametrize("samples", [1, 37, 64, 1100])
@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("sizes", [(3, 1), (1, 8, 1), (5, 16, 33, 4), (2, 1, 9, 7, 2), (70, 20, 18)])
def test_outputs_and_gradients_are_torchs(sizes, relu, samples):
    random = np.random.default_rng(0)
    fast, plain = Network(sizes, generators(), relu), TorchNetwork(sizes, generators(), relu, device="cpu")
    fast.weights[...] = random.normal(0, 0.5, fast.weights.shape)
    plain.weights.copy_(torch.tensor(fast.weights))
    x, grad = (random.standard_normal((2, size, samples), np.float32) for size in (sizes[0], sizes[-1]))
    grad /= np.float32(max(samples / 37, 1))
    np.testing.assert_allclose(fast(x), plain(x), rtol=1e-5, atol=1e-5)
    for method in ("gradient", "input_gradient"):
        found = []
        for network in (fast, plain):
            network(x[1:], slice(1, 2))
            found.append(np.asarray(getattr(network, method)(grad[1:])))
        np.testing.assert_allclose(*found, rtol=1e-4, atol=1e-4)


OTHER_PROCESSORS = {
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""},
    "any": {"NUMBA_CPU_NAME": "generic"},
    "Python": {"NUMBA_DISABLE_JIT": "1"},
}


@pytest.mark.slow
@pytest.mark.parametrize("processor", OTHER_PROCESSORS)
def test_so_they_are_with_the_code_for_other_processors(processor):
    if processor == "AVX2" and "+avx2" not in binding.get_host_cpu_features().flatten():
        pytest.skip("this processor lacks AVX2")
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "are_torchs or tanh"]
    ran = subprocess.run(
        command, env=os.environ | OTHER_PROCESSORS[processor], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout


def test_a_sample_gives_the_same_bits_among_any_others():
    network = Network((5, 16, 33, 4), generators())
    x = np.random.default_rng(0).standard_normal((2, 5, 600), np.float32)
    together = network(x)
    for start, stop in ((0, 1), (3, 40), (500, 600)):
        np.testing.assert_equal(network(x[..., start:stop]), together[..., start:stop])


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
