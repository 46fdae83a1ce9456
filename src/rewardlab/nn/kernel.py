"""A network's forward and backward pass as machine code, one seed at a time.

A seed's numbers thus never depend on its neighbours, and its activations stay in the processor's cache.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rewardlab.core.compiling import compiled, compiled_loosely, inlined
from rewardlab.nn.tiles import ADD, RELU, RELU_GRAD, STORE, TANH, TANH_GRAD, product, transpose
from rewardlab.nn.vectors import LANES

ZERO = np.float32(0)
BLOCK = 512
"""So many samples go through all the layers together."""


class Workspace(NamedTuple):
    layers: np.ndarray
    """[blocks, the units of all layers from the input up, samples]"""
    transposed: np.ndarray
    """[samples, units]: one layer of one block."""
    no_bias: np.ndarray

    @classmethod
    def for_samples(cls, sizes: Sequence[int], samples: int) -> "Workspace":
        width = min(samples, BLOCK)
        layers = _aligned_zeros(-(-samples // BLOCK), sum(sizes) + LANES, width)
        transposed = _aligned_zeros(width + LANES, max(sizes))
        return cls(layers, transposed, np.zeros(max(sizes), np.float32))


def _aligned_zeros(*shape: int) -> np.ndarray:
    """Each row takes an odd number of whole cache lines, so that rows do not evict each other."""
    shape = *shape[:-1], (-(-shape[-1] // 16) | 1) * 16
    size = int(np.prod(shape))
    memory = np.zeros(size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(shape)


@inlined
def _fill(layer: np.ndarray, source: np.ndarray) -> None:
    """Zeros pad the rows to whole vectors."""
    for unit in range(len(source)):
        for k in range(source.shape[1]):
            layer[unit, k] = source[unit, k]
        for k in range(source.shape[1], _whole(source.shape[1])):
            layer[unit, k] = ZERO


@inlined
def _whole(samples: int) -> int:
    return -(-samples // LANES) * LANES


@compiled
def forward(
    sizes: np.ndarray, relu: bool, weights: np.ndarray, x: np.ndarray, layers: np.ndarray, out: np.ndarray
) -> None:
    """From [seeds, inputs, samples] to [seeds, outputs, samples]. `layers` is left as the last seed's."""
    for s in range(len(x)):
        for start in range(0, x.shape[2], BLOCK):
            block, stop = layers[start // BLOCK], min(start + BLOCK, x.shape[2])
            _fill(block, x[s, :, start:stop])
            at, row = 0, 0
            for depth in range(1, len(sizes)):
                inputs, units = sizes[depth - 1], sizes[depth]
                matrix = weights[s, at : at + units * inputs].reshape((units, inputs))
                at, below, row = at + units * inputs, block[row:], row + inputs
                if depth == len(sizes) - 1:
                    product(matrix, below, weights[s, at:], out[s, :, start:stop], STORE)
                else:
                    layer = block[row : row + units, : _whole(stop - start)]
                    product(matrix, below, weights[s, at:], layer, RELU if relu else TANH)
                at += units


@compiled_loosely
def backward(
    sizes: np.ndarray,
    relu: bool,
    weights: np.ndarray,
    layers: np.ndarray,
    transposed: np.ndarray,
    no_bias: np.ndarray,
    grad: np.ndarray,
    weight_grad: np.ndarray,
    input_grad: np.ndarray,
) -> None:
    """One seed's gradients from `grad`, that at the output. An empty one is not computed.

    Each hidden layer is overwritten by its gradient.
    """
    for start in range(0, grad.shape[1], BLOCK):
        block, samples = layers[start // BLOCK], min(BLOCK, grad.shape[1] - start)
        at, row = len(weights), len(block) - LANES - sizes[-1]
        _fill(block[row:], grad[:, start : start + samples])
        for depth in range(len(sizes) - 1, 0, -1):
            inputs, units = sizes[depth - 1], sizes[depth]
            above, below = block[row : row + units], block[row - inputs : row]
            at, row = at - (inputs + 1) * units, row - inputs
            if weight_grad.size:
                transpose(below[:, :samples], transposed)
                matrix_grad = weight_grad[at : at + units * inputs].reshape((units, inputs))
                product(above[:, :samples], transposed, no_bias, matrix_grad, ADD if start else STORE)
                for unit in range(units):
                    total = weight_grad[at + units * inputs + unit] if start else ZERO
                    for k in range(_whole(samples)):
                        total += above[unit, k]
                    weight_grad[at + units * inputs + unit] = total
            matrix = weights[at : at + units * inputs].reshape((units, inputs)).T
            if depth > 1:
                product(matrix, above, no_bias, below[:, : _whole(samples)], RELU_GRAD if relu else TANH_GRAD)
            elif input_grad.size:
                product(matrix, above, no_bias, input_grad[:, start : start + samples], STORE)


@compiled
def move_towards(weights: np.ndarray, goal: np.ndarray, share: float) -> None:
    for k in range(len(weights)):
        weights[k] += np.float32(share) * (goal[k] - weights[k])
