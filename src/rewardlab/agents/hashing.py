"""Finding things by key in compiled code, in arrays that a checkpoint can store."""

import numpy as np

from rewardlab.core.compiling import compiled
from rewardlab.core.streams import draw

EMPTY = 0
"""No key is this: keys are odd."""


@compiled
def slot_of(keys: np.ndarray, key: int) -> int:
    """Where `key` is, or the empty slot where it belongs. The length is a power of 2, never filled."""
    last = len(keys) - 1
    slot = (key >> 32) & last
    while keys[np.uint64(slot)] != key and keys[np.uint64(slot)] != EMPTY:
        slot = (slot + 1) & last
    return slot


@compiled
def _fingerprint(rows: np.ndarray, width: int, out: np.ndarray) -> None:
    for i in range(len(rows)):
        key = 0
        for k in range(width):
            key = draw(key, np.int64(rows[i, k]))  # type: ignore[arg-type]
        out[i] = key | 1


def fingerprints(rows: np.ndarray, width: int | None = None) -> np.ndarray:
    """A key for each row of [..., numbers], from the bits of its first `width` numbers.

    Two of a million different rows share a key about once in ten million runs.
    """
    bits = np.ascontiguousarray(rows).reshape(-1, rows.shape[-1]).view(np.int32)
    out = np.empty(len(bits), np.int64)
    _fingerprint(bits, bits.shape[1] if width is None else width * rows.itemsize // 4, out)
    return out.reshape(rows.shape[:-1])
