"""Random streams. A draw is a function of a key and a counter, so a checkpoint stores only counters."""

from enum import IntEnum

import numpy as np

from rewardlab.core.compiling import compiled


class Purpose(IntEnum):
    """Each seed has an independent stream for each of these."""

    TRAINING = 0
    EVALUATION = 1
    WEIGHTS = 2
    EXPLORATION = 3
    EVALUATION_ACTIONS = 4
    DIAGNOSIS = 5


def generator(seed: int, purpose: Purpose, counter: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(purpose), counter)))


def keys(seed: int, purpose: Purpose, count: int) -> np.ndarray:
    """Keys for `draw` and `uniform`, of shape [count]."""
    return generator(seed, purpose).integers(2**63, size=count)


@compiled
def draw(key: int, counter: int) -> int:
    """Number `counter` of the SplitMix64 stream that starts at `key`, as 63 bits."""
    z = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(1)))


@compiled
def uniform(key: int, counter: int) -> float:
    """In [0, 1)."""
    return (draw(key, counter) >> 10) * 2.0**-53
