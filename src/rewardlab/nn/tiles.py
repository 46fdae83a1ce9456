"""A tile of a matrix product, and of a transpose, in the processor's vector registers.

BLAS first copies both matrices into a layout of its own, and cannot apply an activation, which together
cost as much as a small network's products. Numba has no vector type, so these are built with llvmlite.
"""

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from rewardlab.core.compiling import Function

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES, _REGISTERS = (16, 32) if "+avx512f" in _FEATURES else (8, 16)
WIDEST = 4 if LANES == 16 else 3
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

_INT, _INDEX = ir.IntType(32), ir.IntType(64)
_VECTOR, _LANE_NUMBERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)


class _Vectors:
    """Emits operations on vectors of float32."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def spread(self, scalar: Any) -> Any:
        empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
        first = self.builder.insert_element(empty, scalar, _INT(0))
        return self.builder.shuffle_vector(first, empty, _LANE_NUMBERS(None))

    def load(self, address: Any) -> Any:
        return self.builder.load(self._pointer(address), align=4)

    def store(self, vector: Any, address: Any) -> None:
        self.builder.store(vector, self._pointer(address), align=4)

    def load_some(self, address: Any, mask: Any) -> Any:
        return self._call(f"masked.load.v{LANES}f32.p0", _VECTOR, self._pointer(address), _INT(4), mask, _VECTOR(None))

    def store_some(self, vector: Any, address: Any, mask: Any) -> None:
        self._call(f"masked.store.v{LANES}f32.p0", ir.VoidType(), vector, self._pointer(address), _INT(4), mask)

    def multiply_add(self, x: Any, y: Any, z: Any) -> Any:
        return self._call(f"fmuladd.v{LANES}f32", _VECTOR, x, y, z)

    def choose(self, x: Any, comparison: str, bound: float, then: Any, otherwise: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(comparison, x, _VECTOR(bound)), then, otherwise)

    def tanh(self, x: Any) -> Any:
        """Accurate to float32."""
        x = self.choose(x, "<", -_SATURATED, _VECTOR(-_SATURATED), x)
        x = self.choose(x, ">", _SATURATED, _VECTOR(_SATURATED), x)
        square = self.builder.fmul(x, x)
        above, below = (
            reduce(lambda total, term: self.multiply_add(total, square, term), map(_VECTOR, polynomial))
            for polynomial in (_NUMERATOR, _DENOMINATOR)
        )
        return self.builder.fdiv(self.builder.fmul(x, above), below)

    def endings(self) -> dict[int, Callable[[Any, Any], Any]]:
        """From the product and what is there to what is written."""
        builder, zero = self.builder, _VECTOR(None)
        return {
            ADD: builder.fadd,
            TANH: lambda x, _: self.tanh(x),
            RELU: lambda x, _: self.choose(x, "<", 0.0, zero, x),
            TANH_GRAD: lambda x, y: builder.fmul(x, self.multiply_add(builder.fneg(y), y, _VECTOR(1.0))),
            RELU_GRAD: lambda x, y: self.choose(y, ">", 0.0, x, zero),
        }

    def _pointer(self, address: Any) -> Any:
        return self.builder.bitcast(address, _VECTOR.as_pointer())

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, arguments)


class _Array:
    """A float32 array of compiled code."""

    def __init__(self, context: Any, builder: ir.IRBuilder, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder, self.data, self.shape = builder, array.data, cgutils.unpack_tuple(builder, array.shape)
        strides = cgutils.unpack_tuple(builder, array.strides)
        self.strides = [builder.ashr(stride, _INDEX(2)) for stride in strides]

    def address(self, *indices: Any, beyond: int = 0) -> Any:
        offsets = map(self.builder.mul, indices, self.strides)
        return self.builder.gep(self.data, [reduce(self.builder.add, offsets, _INDEX(beyond))])


def _product(builder: ir.IRBuilder, arrays: list[_Array], column: Any, ending: Any, width: int) -> None:
    """A strip of `width` vectors, in tiles of as many rows as the registers hold."""
    (a, b, bias, c), vectors = arrays, _Vectors(builder)
    height = 8 if 9 * width < _REGISTERS else 4
    totals = {(i, j): cgutils.alloca_once(builder, _VECTOR) for i in range(height) for j in range(width)}
    left = builder.sub(c.shape[1], builder.add(column, _INDEX((width - 1) * LANES)))
    mask = builder.icmp_signed("<", _LANE_NUMBERS([*range(LANES)]), vectors.spread(builder.trunc(left, _INT)))
    last_row = builder.sub(c.shape[0], _INDEX(1))

    with cgutils.for_range_slice(builder, _INDEX(0), c.shape[0], _INDEX(height)) as (top, _):
        rows = [builder.add(top, _INDEX(i)) for i in range(height)]
        # A tile that would overhang repeats the last row.
        rows = [builder.select(builder.icmp_signed("<", row, last_row), row, last_row) for row in rows]
        for (i, _), total in totals.items():
            builder.store(vectors.spread(builder.load(bias.address(rows[i]))), total)
        with cgutils.for_range(builder, a.shape[1]) as loop:
            across = [vectors.load(b.address(loop.index, column, beyond=j * LANES)) for j in range(width)]
            for (i, j), total in totals.items():
                factor = vectors.spread(builder.load(a.address(rows[i], loop.index)))
                builder.store(vectors.multiply_add(factor, across[j], builder.load(total)), total)

        places = {(i, j): c.address(rows[i], column, beyond=j * LANES) for i, j in totals}
        for code, end in vectors.endings().items():
            with builder.if_then(builder.icmp_signed("==", ending, _INDEX(code))):
                for (i, j), total in totals.items():
                    there = vectors.load_some(places[i, j], mask) if j == width - 1 else vectors.load(places[i, j])
                    builder.store(end(builder.load(total), there), total)
        with builder.if_else(builder.icmp_signed(">=", left, _INDEX(LANES))) as branches:
            for is_whole, branch in zip((True, False), branches, strict=True):
                with branch:
                    for (i, j), total in totals.items():
                        if is_whole or j < width - 1:
                            vectors.store(builder.load(total), places[i, j])
                        else:
                            vectors.store_some(builder.load(total), places[i, j], mask)


def _emitted_by(emit: Callable[..., None], arrays: int) -> Callable[[Function], Function]:
    """Compiled code runs what `emit` builds in place of a function of so many arrays, and then integers.

    The function's own body says what that does, and runs under NUMBA_DISABLE_JIT.
    """

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        matrices = (_Array(context, builder, signature.args[k], values[k]) for k in range(arrays))
        emit(builder, *matrices, *values[arrays:])
        return context.get_dummy_value()

    def register(function: Function) -> Function:
        type_callable(function)(lambda context: wraps(function)(lambda *kinds: types.none))
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return register


def _strip(builder: ir.IRBuilder, *arguments: Any) -> None:
    *arrays, column, width, ending = arguments
    for option in range(1, WIDEST + 1):
        with builder.if_then(builder.icmp_signed("==", width, _INDEX(option))):
            _product(builder, arrays, column, ending, option)


@_emitted_by(_strip, arrays=4)
def product_strip(
    a: np.ndarray, b: np.ndarray, bias: np.ndarray, c: np.ndarray, column: int, width: int, ending: int
) -> None:
    """`width` vectors of c's columns. The rows of b and c are contiguous, and b's padded to whole vectors."""
    y = c[:, column : column + width * LANES]
    x = a @ b[: a.shape[1], column : column + y.shape[1]] + bias[: len(c), None]
    y[...] = (x, x + y, np.tanh(x), np.maximum(x, 0), x * (1 - y * y), x * (y > 0))[ending]


def _shuffles(builder: ir.IRBuilder, source: _Array, target: _Array, row: Any, column: Any) -> None:
    vectors, half = _Vectors(builder), LANES // 2
    rows = [vectors.load(source.address(builder.add(row, _INDEX(i)), column)) for i in range(LANES)]
    zips = [_LANE_NUMBERS([start + k // 2 + k % 2 * LANES for k in range(LANES)]) for start in (0, half)]
    for _ in range(half.bit_length()):  # so many perfect shuffles swap the two indices
        rows = [builder.shuffle_vector(rows[i], rows[i + half], lanes) for i in range(half) for lanes in zips]
    for i, vector in enumerate(rows):
        vectors.store(vector, target.address(builder.add(column, _INDEX(i)), row))


@_emitted_by(_shuffles, arrays=2)
def transpose_tile(source: np.ndarray, target: np.ndarray, row: int, column: int) -> None:
    """Both arrays have contiguous rows, and room for the whole square."""
    rows, columns = slice(row, row + LANES), slice(column, column + LANES)
    target[columns, rows] = source[rows, columns].T
