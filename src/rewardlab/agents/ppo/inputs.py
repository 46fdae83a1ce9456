"""An iteration's observations as the networks' inputs, with equal ones in one column.

On small discrete problems, that gives the same values and gradients for a fraction of the cost.
"""

from typing import NamedTuple

import numpy as np

from rewardlab.agents.hashing import EMPTY, fingerprints, slot_of
from rewardlab.agents.ppo.model import ActorCritic
from rewardlab.core.compiling import compiled
from rewardlab.nn.indexing import Index, take


class Inputs(NamedTuple):
    columns: np.ndarray
    """[seeds, inputs, columns]"""
    inverse_index: Index
    """Each sample's column."""
    keys: Index
    """Each sample's fingerprint."""

    def of(self, seeds: slice, picks: np.ndarray) -> tuple[np.ndarray, np.ndarray, Index]:
        """For some samples: their distinct columns, a sample for each, and each sample's place among them."""
        if self.keys is None or self.inverse_index is None:
            return take(self.columns[seeds], picks), picks, None
        unique_index, inverse_index = _distinct(take(self.keys[seeds], picks))
        firsts = take(picks, unique_index)
        return take(self.columns[seeds], take(self.inverse_index[seeds], firsts)), firsts, inverse_index


def inputs_of(model: ActorCritic, observations: np.ndarray) -> Inputs:
    """From [seeds, steps, copies, observations]."""
    observations = observations.reshape(len(observations), -1, observations.shape[-1])
    if not model.deduplicate:
        return Inputs(model.inputs(observations), None, None)
    unique_index, inverse_index = _distinct(keys := fingerprints(observations))
    distinct = observations[np.arange(len(keys))[:, None], unique_index]
    return Inputs(model.inputs(distinct), inverse_index, keys)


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
