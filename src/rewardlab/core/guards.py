"""A compiler for the user's code that stops wherever Numba's arithmetic would part from Python's.

Numba's whole numbers have 64 bits, its `math` and its divisions raise nothing, and a list or a tuple among
the constants reaches it as an array. Each operation that this could change is checked where it stands.
"""

import linecache
import math
import operator
from pathlib import Path
from typing import Any

from numba import types
from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import AnalysisPass, register_pass
from numba.core.errors import TypingError
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering, NopythonTypeInference

from rewardlab.core.errors import InputError

_REAL = (types.Integer, types.Float, types.Boolean)
_WITH_OVERFLOW = {operator.add: "sadd", operator.sub: "ssub", operator.mul: "smul"}
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, divmod)
_POWERS = (operator.pow, pow)
_ROUNDINGS = (int, round, math.floor, math.ceil, math.trunc)
_OVERFLOW = "a whole number outgrows the 64 bits that it has in compiled code"


class NotLikePython(InputError):
    """Compiled code has met something for which it cannot give Python's result."""


def as_sequence(array: types.Array) -> types.Array:
    """The type of an array that stands for a list or a tuple. Its rows and slices inherit the mark."""
    return types.Array(array.dtype, array.ndim, array.layout, readonly=True, aligned=False)


def _is_sequence(kind: types.Type) -> bool:
    return isinstance(kind, types.Array) and not kind.aligned and not kind.mutable


def _operation(expression: ir.Expr, typemap: Any) -> tuple[Any, list[ir.Var]]:
    """The Python function that an expression applies, if any, and its operands."""
    if expression.op == "binop":
        return expression.fn, [expression.lhs, expression.rhs]
    if expression.op == "inplace_binop":
        return expression.immutable_fn, [expression.lhs, expression.rhs]
    if expression.op == "unary":
        return expression.fn, [expression.value]
    if expression.op == "call" and isinstance(called := typemap[expression.func.name], types.Function):
        return called.typing_key, list(expression.args)
    return None, []


@register_pass(mutates_CFG=False, analysis_only=True)
class _RefuseSequenceOperators(AnalysisPass):
    _name = "rewardlab_refuse_sequence_operators"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for expression in block.find_exprs():
                function, operands = _operation(expression, state.typemap)
                kinds = [state.typemap[operand.name] for operand in operands]
                is_operator = expression.op != "call" or function is bool
                if is_operator and any(map(_is_sequence, kinds)) and not _suits_an_array(function, kinds):
                    raise TypingError(
                        "a list or a tuple is an array here, to which this operator means something else. "
                        "Work it out in a property, which may also give an np.array",
                        loc=expression.loc,
                    )
        return False


def _suits_an_array(function: Any, kinds: list[types.Type]) -> bool:
    """Whether an operator gives the same for a sequence as for its array."""
    if function is operator.contains:
        return _is_sequence(kinds[0]) and kinds[0].ndim == 1 and isinstance(kinds[1], _REAL)
    if function in (operator.is_, operator.is_not):
        return types.none in kinds
    return any(isinstance(kind, types.Array) and not _is_sequence(kind) for kind in kinds)


class _GuardedLower(Lower):
    def lower_expr(self, resty: types.Type, expr: ir.Expr) -> Any:
        function, operands = _operation(expr, self.fndesc.typemap)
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
        return result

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
        pipeline.add_pass_after(_RefuseSequenceOperators, NopythonTypeInference)
        pipeline.passes = [
            (_GuardedLowering if step is NativeLowering else step, name) for step, name in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
