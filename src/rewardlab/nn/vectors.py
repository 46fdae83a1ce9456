"""The processor's vectors of float32, for compiled code. Numba has no such type, so llvmlite emits them."""

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any, cast

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from rewardlab.core.compiling import Function

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES, REGISTERS = (16, 32) if "+avx512f" in _FEATURES else (8, 16)

INT, INDEX = ir.IntType(32), ir.IntType(64)
VECTOR, LANE_NUMBERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(INT, LANES)


class Builder(ir.IRBuilder):
    """With operations on vectors."""

    def spread(self, scalar: Any) -> Any:
        empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
        return self.shuffle_vector(self.insert_element(empty, scalar, INT(0)), empty, LANE_NUMBERS(None))

    def first_lanes(self, count: Any) -> Any:
        """A mask."""
        return self.icmp_signed("<", LANE_NUMBERS([*range(LANES)]), self.spread(self.trunc(count, INT)))

    def read(self, address: Any, mask: Any = None) -> Any:
        pointer = self.bitcast(address, VECTOR.as_pointer())
        if mask is None:
            return self.load(pointer, align=4)
        return self._intrinsic(f"masked.load.v{LANES}f32.p0", VECTOR, pointer, INT(4), mask, VECTOR(None))

    def write(self, vector: Any, address: Any, mask: Any = None) -> None:
        pointer = self.bitcast(address, VECTOR.as_pointer())
        if mask is None:
            self.store(vector, pointer, align=4)
        else:
            self._intrinsic(f"masked.store.v{LANES}f32.p0", ir.VoidType(), vector, pointer, INT(4), mask)

    def multiply_add(self, x: Any, y: Any, z: Any) -> Any:
        return self._intrinsic(f"fmuladd.v{LANES}f32", VECTOR, x, y, z)

    def where(self, x: Any, comparison: str, bound: float, then: Any, otherwise: Any) -> Any:
        return self.select(self.fcmp_ordered(comparison, x, VECTOR(bound)), then, otherwise)

    def _intrinsic(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.call(cgutils.get_or_insert_function(self.module, kind, f"llvm.{name}"), arguments)


class Array:
    """A float32 array as emitted code sees it."""

    def __init__(self, builder: Builder, fields: Any) -> None:
        self.data, shape, strides = (builder.extract_value(fields, k) for k in range(3))
        self.builder, self.shape = builder, cgutils.unpack_tuple(builder, shape)
        self.strides = [builder.ashr(stride, INDEX(2)) for stride in cgutils.unpack_tuple(builder, strides)]

    def address(self, *indices: Any) -> Any:
        """Of a vector or a number. An index beyond those given is 0."""
        offsets = map(self.builder.mul, indices, self.strides)
        return self.builder.gep(self.data, [reduce(self.builder.add, offsets)])


def emitted_by(emit: Callable[..., None]) -> Callable[[Function], Function]:
    """In place of a function of arrays and integers, compiled code calls one copy of what `emit` builds.

    The function's own body says what that does, and runs under NUMBA_DISABLE_JIT.
    """

    def lower(context: Any, caller: ir.IRBuilder, signature: Any, values: Any) -> Any:
        arguments = list(values)
        for k, kind in enumerate(signature.args):
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, caller, values[k])
                arguments[k] = cgutils.make_anonymous_struct(caller, [array.data, array.shape, array.strides])
        form = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(caller.module, form, emit.__name__)
        if function.is_declaration:
            function.linkage, builder = "internal", Builder(function.append_basic_block())
            function.attributes.add("noinline")
            emit(builder, *(each if each.type == INDEX else Array(builder, each) for each in function.args))
            builder.ret_void()
        caller.call(function, arguments)
        return context.get_dummy_value()

    def register(function: Function) -> Function:
        @wraps(function)
        def stub(*arguments: Any) -> None:
            """Through it, the cache of compiled code sees edits to this file too."""
            function(*arguments)

        type_callable(stub)(lambda context: wraps(function)(lambda *kinds: types.none))
        lower_builtin(stub, types.VarArg(types.Any))(lower)
        return cast(Function, stub)

    return register
