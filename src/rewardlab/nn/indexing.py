"""Gathering each seed's own samples from arrays that start with the seeds and end with the samples."""

import numpy as np

from rewardlab.core.compiling import compiled

Index = np.ndarray | None
"""[seeds, samples], or None for all samples in their order."""


def take(array: np.ndarray, index: Index) -> np.ndarray:
    if index is None:
        return array
    taken = np.empty((*array.shape[:-1], index.shape[1]), array.dtype)
    _take(_rows(array), np.ascontiguousarray(index), _rows(taken))
    return taken


def take_grad(grad: np.ndarray, index: Index, width: int) -> np.ndarray:
    """From the gradient at what `take` gave to that at its array, which has `width` samples."""
    if index is None:
        return grad
    total = np.zeros((*grad.shape[:-1], width), grad.dtype)
    _add_at(_rows(total), np.ascontiguousarray(index), _rows(grad))
    return total


def _rows(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(len(array), -1, array.shape[-1])


@compiled
def _take(array: np.ndarray, index: np.ndarray, taken: np.ndarray) -> None:
    for s in range(taken.shape[0]):
        for row in range(taken.shape[1]):
            for k in range(taken.shape[2]):
                taken[s, row, k] = array[s, row, np.uint64(index[s, k])]


@compiled
def _add_at(total: np.ndarray, index: np.ndarray, grad: np.ndarray) -> None:
    for s in range(grad.shape[0]):
        for k in range(grad.shape[2]):
            for row in range(grad.shape[1]):
                total[s, row, np.uint64(index[s, k])] += grad[s, row, k]
