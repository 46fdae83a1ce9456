"""A compiler for the user's code that stops wherever Numba's arithmetic would part from Python's.

Numba's whole numbers have 64 bits, however narrow NumPy's are. Its `math`, its divisions and its unset
variables raise nothing, and a list or a tuple among the constants reaches it as an array. Each operation that
this could change is checked where it stands.
"""

import linecache
import math
import operator
from pathlib import Path
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import AnalysisPass, register_pass
from numba.core.errors import TypingError
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering, NopythonTypeInference

from rewardlab.core.errors import InputError
from rewardlab.core.numpy_types import NumpyTypes, is_sequence, operation

_REAL = (types.Integer, types.Float, types.Boolean)
_WITH_OVERFLOW = {operator.add: "sadd", operator.sub: "ssub", operator.mul: "smul"}
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, divmod)
_POWERS = (operator.pow, pow)
_ROUNDINGS = (int, round, math.floor, math.ceil, math.trunc)
_OVERFLOW = "a whole number outgrows the 64 bits that it has in compiled code"


class NotLikePython(InputError):
    """Compiled code has met something for which it cannot give Python's result."""


@register_pass(mutates_CFG=False, analysis_only=True)
class _RefuseArrayOperators(AnalysisPass):
    _name = "rewardlab_refuse_array_operators"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for expression in block.find_exprs():
                function, operands = operation(expression, state.typemap)
                kinds = [state.typemap[operand.name] for operand in operands]
                is_operator = expression.op != "call" or function is bool
                if is_operator and any(map(is_sequence, kinds)) and not _suits_an_array(function, kinds):
                    raise TypingError(
                        "a list or a tuple is an array here, to which this operator means something else. "
                        "Work it out in a property, which may also give an np.array",
                        loc=expression.loc,
                    )
                if is_operator and _widens_an_array(function, kinds):
                    raise TypingError(
                        "NumPy keeps this array's whole numbers narrow, and compiled code would widen them. "
                        "Give it the type int",
                        loc=expression.loc,
                    )
        return False


def _suits_an_array(function: Any, kinds: list[types.Type]) -> bool:
    """Whether an operator gives the same for a sequence as for its array."""
    if function is operator.contains:
        return is_sequence(kinds[0]) and kinds[0].ndim == 1 and isinstance(kinds[1], _REAL)
    if function in (operator.is_, operator.is_not):
        return types.none in kinds
    return any(isinstance(kind, types.Array) and not is_sequence(kind) for kind in kinds)


def _widens_an_array(function: Any, kinds: list[types.Type]) -> bool:
    if function not in (*_WITH_OVERFLOW, operator.pow, operator.lshift):
        return False
    items = [kind.dtype for kind in kinds if isinstance(kind, types.Array)]
    is_narrow = any(isinstance(item, types.Integer) and item.bitwidth < 32 for item in items)
    return is_narrow and any(isinstance(kind, types.Integer) for kind in kinds)


def _maybe_unset(blocks: dict[int, ir.Block]) -> set[str]:
    """The variables that have no value on some path. Numba gives them a zero there."""
    assignments = [each for block in blocks.values() for each in block.find_insts(ir.Assign)]
    names = {each.target.name for each in assignments if _is_no_value(each.value)}
    copies = [(each.value.name, each.target.name) for each in assignments if isinstance(each.value, ir.Var)]
    while more := {target for source, target in copies if source in names} - names:
        names |= more
    return names


def _is_no_value(value: Any) -> bool:
    return isinstance(value, ir.Expr) and value.op == "null"


class _GuardedLower(Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        self._numpy_types = NumpyTypes(self.blocks, self.fndesc.typemap)
        self._is_unset = {
            name: cgutils.alloca_once_value(self.builder, cgutils.false_bit)
            for name in sorted(_maybe_unset(self.blocks))
        }

    def lower_inst(self, inst: ir.Inst) -> None:
        """Each variable that may be unset has a flag, which a copy passes on and a use tests."""
        builder, flags = self.builder, self._is_unset
        is_assignment = isinstance(inst, ir.Assign)
        if is_assignment and isinstance(inst.value, ir.Var) and inst.value.name in flags:
            builder.store(builder.load(flags[inst.value.name]), flags[inst.target.name])
        elif not isinstance(inst, ir.Del):
            for used in inst.list_vars():
                if used.name in flags and not (is_assignment and used is inst.target):
                    self._stop_if(builder.load(flags[used.name]), "a variable is used that has not been set")
            if is_assignment and inst.target.name in flags:
                is_unset = cgutils.true_bit if _is_no_value(inst.value) else cgutils.false_bit
                builder.store(is_unset, flags[inst.target.name])
        super().lower_inst(inst)

    def lower_expr(self, resty: types.Type, expr: ir.Expr) -> Any:
        function, operands = operation(expr, self.fndesc.typemap)
        if not operands or not all(isinstance(self.typeof(each.name), _REAL) for each in operands):
            return super().lower_expr(resty, expr)
        gives = self.fndesc.calltypes[expr].return_type
        if function in _DIVISIONS:
            self._stop_if(self._compared(operands[1], "==", 0), "a number is divided by zero")
        elif function in (min, max):
            for operand in operands:
                self._stop_if(self._is_nan(self._float(operand)), "min or max is given NaN")
        elif gives == types.int64:
            self._guard_whole_number(function, operands)
        result = super().lower_expr(resty, expr)
        is_of_math = getattr(function, "__module__", None) == "math"
        if (is_of_math or function in _POWERS) and isinstance(gives, types.Float):
            self._guard_domain(self.context.cast(self.builder, result, resty, types.float64), operands)
        if (dtype := self._numpy_types.of_result(expr)) is not None and dtype.kind in "biu":
            self._guard_narrow_type(
                self.context.cast(self.builder, result, resty, types.float64), dtype, resty
            )
        return result

    def _guard_narrow_type(self, result: Any, dtype: np.dtype, kind: types.Type) -> None:
        """Stops at a result that NumPy's type for it could not hold."""
        if dtype == np.int64 or isinstance(kind, types.Boolean):
            return
        if dtype.kind == "b":
            low, high, cause = 0, 1, "NumPy takes a sum of comparisons as `or`. Put int() around each"
        else:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            cause = f"a number of NumPy's type {dtype} overflows. Put int() around it"
        is_below = self.builder.fcmp_ordered("<", result, result.type(low))
        is_above = self.builder.fcmp_ordered(">", result, result.type(high))
        self._stop_if(self.builder.or_(is_below, is_above), cause)

    def _guard_whole_number(self, function: Any, operands: list[ir.Var]) -> None:
        builder = self.builder
        if function in _WITH_OVERFLOW:
            checked = getattr(builder, f"{_WITH_OVERFLOW[function]}_with_overflow")
            outcome = checked(*(self._as(types.int64, operand) for operand in operands))
            self._stop_if(builder.extract_value(outcome, 1), _OVERFLOW)
        elif function in _POWERS:
            self._stop_if(
                self._compared(operands[1], "<", 0),
                "a whole number is raised to a negative power. Make it a float, as in 2.0 ** -k",
            )
            exponent = self._as(types.int64, operands[1])
            self._stop_unless_it_fits(self._power(self._float(operands[0]), exponent))
        elif function in (operator.lshift, operator.rshift):
            is_odd = builder.or_(self._compared(operands[1], "<", 0), self._compared(operands[1], ">", 63))
            self._stop_if(is_odd, "a shift is not from 0 to 63 bits")
            if function is operator.lshift:
                value, bits = (self._as(types.int64, operand) for operand in operands)
                shifted_back = builder.ashr(builder.shl(value, bits), bits)
                self._stop_if(builder.icmp_signed("!=", shifted_back, value), _OVERFLOW)
        elif function in _ROUNDINGS and isinstance(self.typeof(operands[0].name), types.Float):
            self._stop_unless_it_fits(self._float(operands[0]))

    def _guard_domain(self, result: Any, operands: list[ir.Var]) -> None:
        """Python raises where numbers give NaN, and where finite numbers give infinity."""
        builder = self.builder
        with builder.if_then(self._reaches(result, math.inf), likely=False):
            is_new = self.context.get_constant(types.boolean, True)
            for value in map(self._float, operands):
                was_infinite = builder.and_(
                    self._reaches(value, math.inf), builder.not_(self._is_nan(result))
                )
                is_new = builder.and_(is_new, builder.not_(builder.or_(was_infinite, self._is_nan(value))))
            self._stop_if(is_new, "a function or a power is out of its domain, or overflows")

    def _stop_unless_it_fits(self, value: Any) -> None:
        self._stop_if(self._reaches(value, 2.0**63), f"{_OVERFLOW}, or is made from NaN")

    def _stop_if(self, condition: Any, cause: str) -> None:
        file, number = self.loc.filename, self.loc.line
        line = linecache.getline(file, number).strip()
        place = f"{Path(file).name}:{number}" + (f", `{line}`" if line else "")
        with self.builder.if_then(condition, likely=False):
            self.return_exception(NotLikePython, (f"At {place}, {cause}.",), self.loc)

    def _as(self, kind: types.Type, operand: ir.Var) -> Any:
        return self.context.cast(self.builder, self.loadvar(operand.name), self.typeof(operand.name), kind)

    def _float(self, operand: ir.Var) -> Any:
        return self._as(types.float64, operand)

    def _compared(self, operand: ir.Var, how: str, number: int) -> Any:
        if isinstance(self.typeof(operand.name), types.Float):
            value = self._float(operand)
            return self.builder.fcmp_ordered(how, value, value.type(number))
        value = self._as(types.int64, operand)
        return self.builder.icmp_signed(how, value, value.type(number))

    def _power(self, base: Any, exponent: Any) -> Any:
        power = self.context.get_function(operator.pow, types.float64(types.float64, types.int64))
        return power(self.builder, (base, exponent))

    def _is_nan(self, value: Any) -> Any:
        return self.builder.fcmp_unordered("uno", value, value)

    def _reaches(self, value: Any, size: float) -> Any:
        """Whether a float is at least so large, in either direction, or is NaN."""
        magnitude = self.context.get_function(abs, types.float64(types.float64))(self.builder, (value,))
        return self.builder.fcmp_unordered(">=", magnitude, value.type(size))


@register_pass(mutates_CFG=True, analysis_only=False)
class _GuardedLowering(NativeLowering):
    _name = "rewardlab_guarded_lowering"
    lowering_class = _GuardedLower


class GuardedCompiler(CompilerBase):
    """A `pipeline_class` for `numba.njit`."""

    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_RefuseArrayOperators, NopythonTypeInference)
        pipeline.passes = [
            (_GuardedLowering if step is NativeLowering else step, name) for step, name in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
