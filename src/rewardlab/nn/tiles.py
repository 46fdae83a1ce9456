"""Matrix products and transposes, a tile at a time in the processor's vector registers.

BLAS first copies both matrices into a layout of its own, and cannot apply an activation. For networks this
small, those two cost about as much as the products.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numba.core import cgutils

from rewardlab.nn.vectors import INDEX, LANE_NUMBERS, LANES, REGISTERS, VECTOR, Array, Builder, emitted_by

_WIDEST = 4 if REGISTERS == 32 else 3
"""The most vectors across a tile."""

STORE, ADD, TANH, RELU, TANH_GRAD, RELU_GRAD = range(6)
"""What is written: the product; its sum with what is there; its activation; or the product times the
activation's derivative, given that the activation's value is there."""

# The rational approximation of tanh in the Eigen library, from the highest power down.
_SATURATED = 7.90531110763549805
_NUMERATOR = (
    *(-2.76076847742355e-16, 2.00018790482477e-13, -8.60467152213735e-11, 5.12229709037114e-08),
    *(1.48572235717979e-05, 6.37261928875436e-04, 4.89352455891786e-03),
)
_DENOMINATOR = (1.19825839466702e-06, 1.18534705686654e-04, 2.26843463243900e-03, 4.89352518554385e-03)


def _tanh(builder: Builder, x: Any) -> Any:
    """Accurate to float32."""
    x = builder.where(x, "<", -_SATURATED, VECTOR(-_SATURATED), x)
    x = builder.where(x, ">", _SATURATED, VECTOR(_SATURATED), x)
    square = builder.fmul(x, x)
    above, below = (
        reduce(lambda total, term: builder.multiply_add(total, square, term), map(VECTOR, polynomial))
        for polynomial in (_NUMERATOR, _DENOMINATOR)
    )
    return builder.fdiv(builder.fmul(x, above), below)


def _endings(builder: Builder) -> dict[int, Callable[[Any, Any], Any]]:
    """From the product, and a function that reads what is there, to what is written."""

    def tanh_grad(x: Any, y: Any) -> Any:
        return builder.fmul(x, builder.multiply_add(builder.fneg(y), y, VECTOR(1.0)))

    return {
        ADD: lambda x, there: builder.fadd(x, there()),
        TANH: lambda x, _: _tanh(builder, x),
        RELU: lambda x, _: builder.where(x, "<", 0.0, VECTOR(None), x),
        TANH_GRAD: lambda x, there: tanh_grad(x, there()),
        RELU_GRAD: lambda x, there: builder.where(there(), ">", 0.0, x, VECTOR(None)),
    }


def _strip(builder: Builder, arrays: tuple[Array, ...], ending: Any, first: Any, width: int) -> None:
    """The columns of `width` vectors from the `first` on, in tiles of as many rows as the registers hold."""
    a, b, bias, c = arrays
    height = 8 if width <= REGISTERS // 16 else 4
    totals = {(i, j): cgutils.alloca_once(builder, VECTOR) for i in range(height) for j in range(width)}
    column, last_row = builder.mul(first, INDEX(LANES)), builder.sub(c.shape[0], INDEX(1))
    in_last = builder.sub(c.shape[1], builder.add(column, INDEX((width - 1) * LANES)))
    masks = [None] * (width - 1) + [builder.first_lanes(in_last)]

    def across(array: Array, row: Any) -> list[Any]:
        start = array.address(row)
        return [builder.gep(start, [builder.add(column, INDEX(j * LANES))]) for j in range(width)]

    with cgutils.for_range_slice(builder, INDEX(0), c.shape[0], INDEX(height)) as (top, _):
        rows = [builder.add(top, INDEX(i)) for i in range(height)]
        # A tile that would overhang repeats the last row.
        rows = [builder.select(builder.icmp_signed("<", row, last_row), row, last_row) for row in rows]
        starts = [builder.spread(builder.load(bias.address(row))) for row in rows]
        for (i, _), total in totals.items():
            builder.store(starts[i], total)
        with cgutils.for_range(builder, a.shape[1]) as loop:
            of_b = [builder.read(address) for address in across(b, loop.index)]
            of_a = [builder.spread(builder.load(a.address(row, loop.index))) for row in rows]
            for (i, j), total in totals.items():
                builder.store(builder.multiply_add(of_a[i], of_b[j], builder.load(total)), total)

        places = [across(c, row) for row in rows]
        for code, end in _endings(builder).items():
            with builder.if_then(builder.icmp_signed("==", ending, INDEX(code))):
                for (i, j), total in totals.items():
                    there = partial(builder.read, places[i][j], masks[j])
                    builder.store(end(builder.load(total), there), total)
        # Some processors are slow to write through a mask, even a full one.
        with builder.if_else(builder.icmp_signed("<", in_last, INDEX(LANES))) as branches:
            for branch, own_masks in zip(branches, (masks, [None] * width), strict=True):
                with branch:
                    for (i, j), total in totals.items():
                        builder.write(builder.load(total), places[i][j], own_masks[j])


def _emit_product(builder: Builder, a: Array, b: Array, bias: Array, c: Array, ending: Any) -> None:
    """In strips of about equal width, since a narrow one is slow."""
    vectors = builder.sdiv(builder.add(c.shape[1], INDEX(LANES - 1)), INDEX(LANES))
    strips = builder.sdiv(builder.add(vectors, INDEX(_WIDEST - 1)), INDEX(_WIDEST))
    with cgutils.for_range(builder, strips) as loop:
        numbers = loop.index, builder.add(loop.index, INDEX(1))
        first, stop = (builder.sdiv(builder.mul(number, vectors), strips) for number in numbers)
        for width in range(1, _WIDEST + 1):
            with builder.if_then(builder.icmp_signed("==", builder.sub(stop, first), INDEX(width))):
                _strip(builder, (a, b, bias, c), ending, first, width)


@emitted_by(_emit_product)
def product(a: np.ndarray, b: np.ndarray, bias: np.ndarray, c: np.ndarray, ending: int) -> None:
    """The rows of b and c are contiguous, and b's can be read up to a whole vector."""
    x = a @ b[: a.shape[1], : c.shape[1]] + bias[: len(c), None]
    c[...] = (x, x + c, np.tanh(x), np.maximum(x, 0), x * (1 - c * c), x * (c > 0))[ending]


def _emit_transpose(builder: Builder, source: Array, target: Array) -> None:
    half = LANES // 2
    zips = [LANE_NUMBERS([start + k // 2 + k % 2 * LANES for k in range(LANES)]) for start in (0, half)]
    with (
        cgutils.for_range_slice(builder, INDEX(0), source.shape[0], INDEX(LANES)) as (row, _),
        cgutils.for_range_slice(builder, INDEX(0), source.shape[1], INDEX(LANES)) as (column, _),
    ):
        tile = [builder.read(source.address(builder.add(row, INDEX(i)), column)) for i in range(LANES)]
        for _ in range(half.bit_length()):  # so many perfect shuffles swap the two indices
            tile = [builder.shuffle_vector(tile[i], tile[i + half], z) for i in range(half) for z in zips]
        for i, vector in enumerate(tile):
            builder.write(vector, target.address(builder.add(column, INDEX(i)), row))


@emitted_by(_emit_transpose)
def transpose(source: np.ndarray, target: np.ndarray) -> None:
    """Both have contiguous rows, and memory around them for whole tiles of `LANES` by `LANES`."""
    target[: source.shape[1], : len(source)] = source.T
