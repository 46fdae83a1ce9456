"""An iteration's samples, shuffled once into minibatches that each epoch visits in a new order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rewardlab.agents.hashing import EMPTY, fingerprints, slot_of
from rewardlab.agents.ppo.model import ActorCritic
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.core.compiling import compiled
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


@compiled
def _number_distinct(keys: np.ndarray, table: np.ndarray, columns: np.ndarray, firsts: np.ndarray) -> int:
    """Number each seed's distinct keys in the order met, and note where. Returns the most that one has."""
    most = 0
    for s in range(keys.shape[0]):
        table[0, :] = EMPTY
        found = 0
        for k in range(keys.shape[1]):
            slot = slot_of(table[0], keys[s, k])
            if table[0, slot] == EMPTY:
                table[0, slot], table[1, slot], firsts[s, found] = keys[s, k], found, k
                found += 1
            columns[s, k] = table[1, slot]
        most = max(most, found)
    return most


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of each seed's distinct keys, and its inverse."""
    table = np.empty((2, 2 << keys.shape[1].bit_length()), np.int64)
    unique_index, inverse_index = np.zeros_like(keys), np.empty_like(keys)
    width = _number_distinct(keys, table, inverse_index, unique_index)
    return unique_index[:, :width], inverse_index


def minibatches(
    agent: PPOSettings,
    model: ActorCritic,
    observations: np.ndarray,
    samples: Samples,
    generators: Generators,
    seeds: slice,
) -> Iterator[list[Minibatch]]:
    """The epochs of some of the seeds. Samples that do not fill a minibatch are left out.

    With `model.deduplicate`, the networks see each distinct observation of a minibatch once. The
    gradient is the same, and on small discrete problems it costs a fraction.
    """
    observations, generators, total = observations[seeds], generators[seeds], observations.shape[1]
    inputs, size = model.inputs(observations, seeds), min(agent.minibatch, total)
    keys = fingerprints(observations) if model.deduplicate else None
    shuffled, made = np.stack([random.permutation(total) for random in generators]), []
    own = {name: array[seeds] for name, array in samples._asdict().items()}
    even = np.full((len(shuffled), 1, size), 1 / size, np.float32)
    for start in range(0, total - size + 1, size):
        picks = np.ascontiguousarray(shuffled[:, start : start + size])
        unique_index, inverse_index = (None, None) if keys is None else _distinct(take(keys, picks))
        columns = take(picks, unique_index)
        picked = [take(array, columns if name == "dist_params" else picks) for name, array in own.items()]
        shares = take_grad(even, inverse_index, columns.shape[1])
        made.append(Minibatch(take(inputs, columns), inverse_index, shares, Samples._make(picked)))
    for _ in range(agent.epochs):
        yield [made[k] for k in generators[0].permutation(len(made))]
