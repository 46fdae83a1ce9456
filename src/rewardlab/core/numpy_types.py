"""The NumPy type that a number of compiled code would have in Python, where Numba widens it."""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import ir
from numba.np.numpy_support import as_dtype

_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
_KEEPING_THE_TYPE = (
    *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.pow),
    *(operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift),
    *(operator.neg, operator.pos, operator.invert, abs),
)
_PYTHONS_OWN = {types.boolean: False, types.int64: 0, types.float64: 0.0}
"""A value of each of Python's number types, which give way to NumPy's."""


def operation(expression: ir.Expr, typemap: Any) -> tuple[Any, list[ir.Var]]:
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


class NumpyTypes:
    """Follows numbers through one function, from the arrays that they were read from.

    None stands for a number of Python's own, and for an argument or a result that may be one.
    """

    def __init__(self, blocks: dict[int, ir.Block], typemap: Any) -> None:
        self._typemap = typemap
        self._definitions: dict[str, list[Any]] = {}
        self._known: dict[str, np.dtype | None] = {}
        for block in blocks.values():
            for assignment in block.find_insts(ir.Assign):
                self._definitions.setdefault(assignment.target.name, []).append(assignment.value)

    def of_result(self, expression: ir.Expr) -> np.dtype | None:
        """Of an operator on single numbers."""
        function, operands = operation(expression, self._typemap)
        if function in (*_COMPARISONS, operator.truediv):
            dtype = np.dtype(float if function is operator.truediv else bool)
            return None if self._promoted(operands) is None else dtype
        return self._promoted(operands) if function in _KEEPING_THE_TYPE else None

    def _promoted(self, variables: list[ir.Var]) -> np.dtype | None:
        dtypes = [self._of_variable(variable) for variable in variables]
        if all(dtype is None for dtype in dtypes):
            return None
        parts = [
            _PYTHONS_OWN.get(self._kind(variable), 0.0) if dtype is None else dtype
            for variable, dtype in zip(variables, dtypes, strict=True)
        ]
        return np.result_type(*parts)

    def _kind(self, variable: ir.Var) -> types.Type:
        return types.unliteral(self._typemap[variable.name])

    def _of_variable(self, variable: ir.Var) -> np.dtype | None:
        if variable.name not in self._known:
            self._known[variable.name] = None  # for a loop that comes back to it
            self._known[variable.name] = self._defined(variable)
        return self._known[variable.name]

    def _defined(self, variable: ir.Var) -> np.dtype | None:
        kind, values = self._kind(variable), self._definitions.get(variable.name, [])
        if not isinstance(kind, types.Boolean | types.Integer | types.Float):
            return None
        if values and all(isinstance(value, ir.Var) for value in values):
            return self._promoted(values)
        if len(values) == 1 and isinstance(value := values[0], ir.Expr):
            if value.op in ("getitem", "static_getitem") and isinstance(self._kind(value.value), types.Array):
                return None if is_sequence(self._kind(value.value)) else as_dtype(kind)
            if value.op != "call" or operation(value, self._typemap)[0] is abs:
                return self.of_result(value)
        return None if kind in _PYTHONS_OWN else as_dtype(kind)


def as_sequence(array: types.Array) -> types.Array:
    """The type of an array that stands for a list or a tuple. Its rows and slices inherit the mark."""
    return types.Array(array.dtype, array.ndim, array.layout, readonly=True, aligned=False)


def is_sequence(kind: types.Type) -> bool:
    return isinstance(kind, types.Array) and not kind.aligned and not kind.mutable
