"""A network's forward and backward pass as machine code, one seed at a time.

A seed's numbers thus never depend on its neighbours, and its activations stay in the processor's cache.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rewardlab.core.compiling import compiled, compiled_apart, compiled_loosely
from rewardlab.nn.tiles import (
    ADD,
    LANES,
    RELU,
    RELU_GRAD,
    STORE,
    TANH,
    TANH_GRAD,
    WIDEST,
    product_strip,
    transpose_tile,
)

ZERO = np.float32(0)
NEGLIGIBLE = np.float32(1e-30)
"""Smaller numbers are set to 0, since arithmetic on subnormal ones is slow."""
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


@compiled_apart
def _strips(a: np.ndarray, b: np.ndarray, bias: np.ndarray, c: np.ndarray, ending: int) -> None:
    done, vectors = 0, -(-c.shape[1] // LANES)
    for strips in range(-(-vectors // WIDEST), 0, -1):  # of even widths, since a narrow strip is slow
        width = -(-(vectors - done) // strips)
        product_strip(a, b, bias, c, done * LANES, width, ending)
        done += width


@compiled
def _product(a: np.ndarray, b: np.ndarray, bias: np.ndarray, c: np.ndarray, ending: int) -> None:
    """c = ending(a·b + bias). Strided views are all of one type, so that the strips are compiled once."""
    _strips(a[::1, ::1], b[::1, ::1], bias, c[::1, ::1], np.int64(ending))


@compiled
def _fill(layer: np.ndarray, source: np.ndarray) -> None:
    """Zeros pad the rows to whole vectors."""
    for unit in range(len(source)):
        for k in range(source.shape[1]):
            layer[unit, k] = source[unit, k]
        for k in range(source.shape[1], _whole(source.shape[1])):
            layer[unit, k] = ZERO


@compiled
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
                    _product(matrix, below, weights[s, at:], out[s, :, start:stop], STORE)
                else:
                    layer = block[row : row + units, : _whole(stop - start)]
                    _product(matrix, below, weights[s, at:], layer, RELU if relu else TANH)
                at += units


@compiled_loosely
def _add_row_sums(layer: np.ndarray, samples: int, sums: np.ndarray, is_first: bool) -> None:
    for unit in range(len(layer)):
        total = ZERO if is_first else sums[unit]
        for k in range(samples):
            total += layer[unit, k]
        sums[unit] = total


@compiled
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
                for unit in range(0, inputs, LANES):
                    for k in range(0, samples, LANES):
                        transpose_tile(block[row:], transposed, unit, k)
                matrix_grad = weight_grad[at : at + units * inputs].reshape((units, inputs))
                _product(above[:, :samples], transposed, no_bias, matrix_grad, ADD if start else STORE)
                _add_row_sums(above, _whole(samples), weight_grad[at + units * inputs :], start == 0)
            matrix = weights[at : at + units * inputs].reshape((units, inputs)).T
            if depth > 1:
                _product(matrix, above, no_bias, below[:, : _whole(samples)], RELU_GRAD if relu else TANH_GRAD)
            elif input_grad.size:
                _product(matrix, above, no_bias, input_grad[:, start : start + samples], STORE)


@compiled
def move_towards(weights: np.ndarray, goal: np.ndarray, share: float) -> None:
    for k in range(len(weights)):
        weights[k] += np.float32(share) * (goal[k] - weights[k])
