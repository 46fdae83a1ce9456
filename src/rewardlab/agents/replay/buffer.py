"""The replay buffer: each seed's latest steps, sampled as n-step transitions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rewardlab.agents.base import SEALED, Arrays
from rewardlab.core.compiling import compiled
from rewardlab.envs.problem import RUNNING, TERMINATED

MOST_BLOCKS, BLOCK_BYTES = 64, 2**20
"""A buffer is saved in at most so many blocks, each of at least so many bytes."""


class Steps(NamedTuple):
    """Each array starts with [seeds, steps, copies]."""

    observations: np.ndarray
    next_observations: np.ndarray
    """Where an episode ended, its last one."""
    actions: np.ndarray
    rewards: np.ndarray
    ended: np.ndarray


class Sample(NamedTuple):
    """Each array starts with the samples."""

    observations: np.ndarray
    next_observations: np.ndarray
    """Up to n steps later: fewer at the end of an episode, and of the steps taken so far."""
    actions: np.ndarray
    returns: np.ndarray
    """The discounted sum of the rewards between the two."""
    discounts: np.ndarray
    """The weight of the next observation's value: 0 after a termination, but not after a truncation."""


class ReplayBuffer:
    """A ring of blocks, one longer than it need be, so that no block in use is ever overwritten.

    A full block therefore never changes, and only one checkpoint has to write it.
    """

    def __init__(self, first: Steps, size: int) -> None:
        """`first` gives the shapes and types. It keeps `size` steps of each copy."""
        self.size, self.count = size, 0
        step_bytes = sum(array[:, 0].nbytes for array in first)
        self.block = min(size, max(BLOCK_BYTES // step_bytes, size // MOST_BLOCKS + 1))
        self.length = (-(-size // self.block) + 1) * self.block
        self.ring = Steps._make(
            np.zeros((len(array), self.length, *array.shape[2:]), array.dtype) for array in first
        )

    @property
    def oldest(self) -> int:
        return max(self.count - self.size, 0)

    def add(self, steps: Steps) -> None:
        added = steps.rewards.shape[1]
        kept = min(added, self.length)
        self.count += added
        slots = np.arange(self.count - kept, self.count) % self.length
        for ring, array in zip(self.ring, steps, strict=True):
            ring[:, slots] = array[:, -kept:]

    def sample(self, position: int, random: np.random.Generator, count: int, n: int, gamma: float) -> Sample:
        """Uniformly from one seed's steps."""
        own, copies = Steps._make(array[position] for array in self.ring), self.ring.rewards.shape[2]
        picks = random.integers(self.oldest * copies, self.count * copies, count)
        first, last = np.empty((2, count), np.int64)
        returns, discounts = np.empty((2, count))
        _follow(own.rewards, own.ended, picks, self.count, n, gamma, first, last, returns, discounts)
        observations, next_observations, actions = (
            array.reshape(self.length * copies, -1).take(rows, axis=0)
            for array, rows in zip(own, (first, last, first), strict=False)
        )
        return Sample(observations, next_observations, actions, returns, discounts)

    def _blocks(self) -> Arrays:
        """Views of the blocks in use."""
        views = {}
        for number in range(self.oldest // self.block, -(-self.count // self.block)):
            start = number * self.block % self.length
            filled = min(self.block, self.count - number * self.block)
            prefix = f"{SEALED}{number}." if filled == self.block else "buffer."
            for name, ring in self.ring._asdict().items():
                views[prefix + name] = ring[:, start : start + filled]
        return views

    def state(self) -> Arrays:
        return self._blocks() | {"buffer.count": np.array([self.count])}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.count = int(state["buffer.count"][0])
        for name, view in self._blocks().items():
            view[...] = state[name]


@compiled
def _follow(
    rewards: np.ndarray,
    ended: np.ndarray,
    picks: np.ndarray,
    count: int,
    n: int,
    gamma: float,
    first: np.ndarray,
    last: np.ndarray,
    returns: np.ndarray,
    discounts: np.ndarray,
) -> None:
    """Go on from each pick for up to n steps. `first` and `last` get their rows in the flattened ring."""
    length, copies = rewards.shape
    for k in range(len(picks)):
        step, copy = divmod(picks[k], copies)
        slot, total, discount = step % length, 0.0, 1.0
        first[k] = slot * copies + copy
        for ahead in range(min(n, count - step)):
            if ahead:
                slot = slot + 1 if slot + 1 < length else 0
            total += discount * rewards[slot, copy]
            discount *= gamma
            if ended[slot, copy] != RUNNING:
                break
        last[k], returns[k] = slot * copies + copy, total
        discounts[k] = 0.0 if ended[slot, copy] == TERMINATED else discount
