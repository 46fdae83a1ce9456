"""An iteration's samples, shuffled once into minibatches that each epoch visits in a new order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from rewardlab.agents.hashing import EMPTY, fingerprints, slot_of
from rewardlab.agents.ppo.model import ActorCritic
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


def take(tensor: Tensor, inverse_index: Tensor | None) -> Tensor:
    """Each seed's entries of the last axis at an index, or all of them."""
    if inverse_index is None:
        return tensor
    seeds, samples = inverse_index.shape
    return tensor.gather(
        -1, inverse_index.view(seeds, *[1] * (tensor.dim() - 2), samples).expand(*tensor.shape[:-1], -1)
    )


@compiled
def _find_distinct(
    keys: np.ndarray,
    picks: np.ndarray,
    unique_index: np.ndarray,
    inverse_index: np.ndarray,
    table: np.ndarray,
) -> None:
    """Give equal keys in each row of `picks` one column; `unique_index` gets a sample for each column."""
    for s in range(picks.shape[0]):
        for m in range(picks.shape[1]):
            table[0, :] = EMPTY
            found = 0
            for k in range(picks.shape[2]):
                key = keys[s, picks[s, m, k]]
                slot = slot_of(table[0], key)
                if table[0, slot] == EMPTY:
                    table[0, slot], table[1, slot], unique_index[s, m, found] = key, found, picks[s, m, k]
                    found += 1
                inverse_index[s, m, k] = table[1, slot]


def minibatches(
    model: ActorCritic,
    observations: np.ndarray,
    samples: Samples,
    size: int,
    epochs: int,
    generators: Sequence[np.random.Generator],
    deduplicate: bool,
) -> Iterator[Iterator[Minibatch]]:
    """The epochs. Samples that do not fill a minibatch are left out.

    With `deduplicate`, the networks see each distinct observation of a minibatch once. The
    gradient is the same, and on small discrete problems it costs a fraction.
    """
    seeds, total, _ = observations.shape
    size = min(size, total)
    count, each = total // size, np.arange(seeds)[:, None]
    picks = np.stack(
        [random.permutation(total)[: count * size].reshape(count, size) for random in generators]
    )
    unique_index, inverse_index, widths = picks, None, np.full((seeds, count), size)
    if deduplicate:
        unique_index, inverse_index = np.zeros_like(picks), np.empty_like(picks)
        table = np.empty((2, 2 << size.bit_length()), np.int64)
        _find_distinct(fingerprints(observations), picks, unique_index, inverse_index, table)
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

    return (epoch() for _ in range(epochs))
