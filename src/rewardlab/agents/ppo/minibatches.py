"""An iteration's samples, shuffled once into minibatches that each epoch visits in a new order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from rewardlab.agents.hashing import EMPTY, fingerprints, slot_of
from rewardlab.agents.ppo.model import ActorCritic, Generators
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.core.compiling import compiled


class Samples(NamedTuple):
    """Each tensor starts with the seeds and ends with the samples."""

    actions: Tensor
    dist_params: Tensor
    log_probs: Tensor
    values: Tensor
    advantages: Tensor
    returns: Tensor


class Minibatch(NamedTuple):
    inputs: Tensor
    inverse_index: Tensor | None
    """[seeds, samples]: each sample's column of `inputs`, if equal observations share one."""
    samples: Samples


def take(tensor: Tensor, index: Tensor | None) -> Tensor:
    """Each seed's entries of the last axis at a [seeds, samples] index, or all of them."""
    if index is None:
        return tensor
    seeds, samples = index.shape
    index = index.view(seeds, *[1] * (tensor.dim() - 2), samples)
    return tensor.gather(-1, index.expand(*tensor.shape[:-1], -1))


@compiled
def _number_distinct(keys: np.ndarray, table: np.ndarray, columns: np.ndarray) -> None:
    """Number the distinct keys of each [seeds, minibatches, samples] minibatch, in the order met."""
    for s in range(keys.shape[0]):
        for m in range(keys.shape[1]):
            table[0, :] = EMPTY
            found = 0
            for k in range(keys.shape[2]):
                slot = slot_of(table[0], keys[s, m, k])
                if table[0, slot] == EMPTY:
                    table[0, slot], table[1, slot] = keys[s, m, k], found
                    found += 1
                columns[s, m, k] = table[1, slot]


def minibatches(
    agent: PPOSettings, model: ActorCritic, observations: np.ndarray, samples: Samples, generators: Generators
) -> Iterator[Iterator[Minibatch]]:
    """The epochs. Samples that do not fill a minibatch are left out.

    With `model.deduplicate`, the networks see each distinct observation of a minibatch once. The
    gradient is the same, and on small discrete problems it costs a fraction.
    """
    seeds, total, _ = observations.shape
    size = min(agent.minibatch, total)
    count, each = total // size, np.arange(seeds)[:, None]
    picks = np.stack([random.permutation(total)[: count * size].reshape(-1, size) for random in generators])
    unique_index, inverse_index, widths = picks, None, np.full((seeds, count), size)
    if model.deduplicate:
        unique_index, inverse_index = np.zeros_like(picks), np.empty_like(picks)
        table = np.empty((2, 2 << size.bit_length()), np.int64)
        _number_distinct(fingerprints(observations)[each[..., None], picks], table, inverse_index)
        np.put_along_axis(unique_index, inverse_index, picks, 2)  # any sample of a column stands for it
        widths = inverse_index.max(2) + 1
        unique_index = unique_index[..., : widths.max()]

    def rows(tensor: Tensor) -> Tensor:
        """From [seeds, ..., minibatches × n] to [seeds × minibatches, ..., n]."""
        return tensor.unflatten(-1, (count, -1)).movedim(-2, 1).flatten(0, 1).contiguous()

    shuffled = model.tensor(picks.reshape(seeds, -1))
    tensors = [rows(model.inputs(observations[each, unique_index.reshape(seeds, -1)]))]
    tensors += [rows(take(tensor, shuffled)) for tensor in samples]
    tensors += [] if inverse_index is None else [model.tensor(inverse_index.reshape(-1, size))]

    def epoch() -> Iterator[Minibatch]:
        order = np.stack([random.permutation(count) for random in generators])
        index = model.tensor((order + each * count).T.ravel())
        ordered = zip(*(tensor.index_select(0, index).split(seeds) for tensor in tensors), strict=True)
        for width, (inputs, *rest) in zip(widths[each, order].max(0).tolist(), ordered, strict=True):
            shared = None if inverse_index is None else rest.pop()
            yield Minibatch(inputs[..., :width], shared, Samples(*rest))

    return (epoch() for _ in range(agent.epochs))
