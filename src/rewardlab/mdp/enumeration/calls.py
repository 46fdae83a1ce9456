"""Versions of some built-in functions that accept stand-ins, and copies of code that call those.

Python insists that `float(x)` or `len(x)` give a real number. So a total that is only shown, as in
`{"earned": float(self.earned)}`, would otherwise have to be part of the state. On real values these do just
what the built-in ones do.
"""

import builtins
import dis
import math
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import CodeType, ModuleType
from typing import Any

from rewardlab.mdp.enumeration.interruptions import Refusal
from rewardlab.mdp.enumeration.left_out import Collection, Log
from rewardlab.mdp.enumeration.objects import NUMBERS
from rewardlab.mdp.enumeration.opaque import Number, Value, is_opaque
from rewardlab.mdp.enumeration.sets import Unordered, is_sortable, members_of

SUFFIX = " for enumeration"


def _special(real: Any, kind: type, instead: Callable[[Any], Any]) -> Callable[..., Any]:
    """`real`, unless its only argument is of that kind."""

    def call(*arguments: Any, **options: Any) -> Any:
        if len(arguments) == 1 and issubclass(type(arguments[0]), kind) and not options:
            return instead(arguments[0])
        return real(*arguments, **options)

    return call


def _in_any_order(real: Any, members: Unordered) -> Any:
    items = members_of(members)
    return real(items if is_sortable(items) else members)


def _extreme(real: Any) -> Callable[..., Any]:
    of_one = _special(real, Unordered, partial(_in_any_order, real))

    def call(*arguments: Any, **options: Any) -> Any:
        if len(arguments) == 2 and not options:
            one, other = arguments if is_opaque(arguments[0]) else arguments[::-1]
            if issubclass(type(one), Number) and type(other) is not bool:
                is_never_chosen = type(other) in NUMBERS and math.isinf(other) and real(other, 0) == 0
                return one if is_never_chosen else one.derived(other)
            return real(*arguments)
        return of_one(*arguments, **options)

    return call


def _type(*arguments: Any, **options: Any) -> Any:
    """A stand-in gives the class of what it stands for, or is `Needed`."""
    kind = type(*arguments, **options)
    is_ours = len(arguments) == 1 and kind.__module__.startswith("rewardlab.")
    return arguments[0].__class__ if is_ours else kind


def _of_real_object(real: Any) -> Callable[..., Any]:
    def call(value: Any, *arguments: Any) -> Any:
        return value.need() if is_opaque(value) else real(value, *arguments)

    return call


def _vars(apart: Container[int], *arguments: Any) -> Any:
    if not arguments or id(arguments[0]) in apart or type(arguments[0]) is ModuleType:
        raise Refusal("it uses `vars` on a lasting object, which cannot be followed")
    return _of_real_object(vars)(*arguments)


_CALLS = {
    "int": _special(int, Number, lambda number: number.to_int()),
    "float": _special(float, Number, lambda number: number.to_float()),
    "len": _special(len, Collection, lambda collection: collection.length),
    "list": _special(list, Log, lambda log: log.source.make(Log, list, log.length)),
    "tuple": _special(tuple, Log, lambda log: log.source.make(Value)),
    "set": _special(set, Unordered, lambda own: own.orders.new(set, members_of(own))),
    "frozenset": _special(frozenset, Unordered, lambda own: own.orders.new(frozenset, members_of(own))),
    "sorted": _special(sorted, Unordered, partial(_in_any_order, sorted)),
    "sum": _special(sum, Unordered, partial(_in_any_order, sum)),
    "max": _extreme(max),
    "min": _extreme(min),
    "type": _type,
    "hasattr": _of_real_object(hasattr),
    "getattr": _of_real_object(getattr),
}
_NAMES = {*_CALLS, "vars"}


@contextmanager
def available(apart: Container[int]) -> Iterator[None]:
    """To code that is `redirected`, under names that no other code can spell.

    `apart` has the ids of the objects whose attributes we take out and put back, which changes their order.
    """
    calls = _CALLS | {"vars": partial(_vars, apart)}
    vars(builtins).update({name + SUFFIX: call for name, call in calls.items()})
    try:
        yield
    finally:
        for name in calls:
            delattr(builtins, name + SUFFIX)


def redirected(code: CodeType, variables: Container[str]) -> CodeType:
    """The same code, whose direct calls of those functions go to ours, unless its variables hide them."""
    constants = tuple(redirected(own, variables) if type(own) is CodeType else own for own in code.co_consts)
    content, names = bytearray(code.co_code), list(code.co_names)
    steps = list(dis.get_instructions(code)) if _NAMES & set(names) else []
    for place, load in enumerate(steps):
        if load.opname != "LOAD_GLOBAL" or load.argval not in _NAMES or load.argval in variables:
            continue
        if (name := load.argval + SUFFIX) not in names:
            names.append(name)
        if (
            _is_called(load, steps[place + 1 :]) and len(names) <= 128
        ):  # its place must fit in the instruction
            content[load.offset + 1] = names.index(name) << 1 | 1
    return code.replace(co_code=bytes(content), co_names=tuple(names), co_consts=constants)


def _is_called(load: dis.Instruction, later: Sequence[dis.Instruction]) -> bool:
    """Whether the least expression that begins with this name is a call, and not one such as `set[int]`."""

    def start(step: dis.Instruction) -> tuple[Any, Any]:
        return (step.positions.lineno, step.positions.col_offset) if step.positions else (None, None)

    following = next((step.opname for step in later if start(step) == start(load)), "")
    is_call = following.startswith(("PRECALL", "CALL", "KW_NAMES"))
    return is_call and None not in start(load) and bool(load.arg and load.arg & 1)
