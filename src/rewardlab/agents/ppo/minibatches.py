"""An iteration's samples, shuffled once into minibatches that each epoch visits in a new order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rewardlab.agents.ppo.inputs import Inputs
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.nn.indexing import Index, take, take_grad
from rewardlab.nn.networks import Generators


class Samples(NamedTuple):
    """Each array starts with the seeds and ends with the samples."""

    actions: np.ndarray
    dist_params: np.ndarray
    log_probs: np.ndarray
    values: np.ndarray
    advantages: np.ndarray
    returns: np.ndarray


class Minibatch(NamedTuple):
    inputs: np.ndarray
    inverse_index: Index
    """Each sample's column of `inputs`, if equal observations share one."""
    shares: np.ndarray
    """[seeds, 1, columns]: how much of the minibatch each column stands for."""
    samples: Samples
    """Its `dist_params` are those of the columns."""


def minibatches(
    agent: PPOSettings, inputs: Inputs, samples: Samples, generators: Generators, seeds: slice
) -> Iterator[list[Minibatch]]:
    """The epochs of some of the seeds. Samples that do not fill a minibatch are left out."""
    generators, total = generators[seeds], samples.values.shape[1]
    actions, dist_params, *numbers = (array[seeds] for array in samples)
    size, rows = min(agent.minibatch, total), np.stack(numbers, 1)
    shuffled, made = np.stack([random.permutation(total) for random in generators]), []
    even = np.full((len(shuffled), 1, size), 1 / size, np.float32)
    for start in range(0, total - size + 1, size):
        picks = np.ascontiguousarray(shuffled[:, start : start + size])
        columns, firsts, inverse_index = inputs.of(seeds, picks)
        picked = Samples(take(actions, picks), take(dist_params, firsts), *take(rows, picks).swapaxes(0, 1))
        shares = take_grad(even, inverse_index, firsts.shape[1])
        made.append(Minibatch(columns, inverse_index, shares, picked))
    for _ in range(agent.epochs):
        yield [made[k] for k in generators[0].permutation(len(made))]
