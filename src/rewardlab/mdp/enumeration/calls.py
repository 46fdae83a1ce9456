"""Versions of some built-in functions that accept stand-ins, and copies of code that call those.

Python insists that `float(x)` or `len(x)` give a real number. So a total that is only shown, as in
`{"earned": float(self.earned)}`, would otherwise have to be part of the state. On real values these do just
what the built-in ones do.
"""

import builtins
import dis
import math
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from types import CodeType
from typing import Any

from rewardlab.mdp.enumeration.objects import NUMBERS
from rewardlab.mdp.enumeration.opaque import Collection, Log, Number, Value, is_opaque
from rewardlab.mdp.enumeration.sets import Unordered, is_sortable, members_of

_SUFFIX = " for enumeration"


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
            if issubclass(type(one), Number):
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
}


@contextmanager
def available() -> Iterator[None]:
    """To code that is `redirected`, under names that no other code can spell."""
    vars(builtins).update({name + _SUFFIX: call for name, call in _CALLS.items()})
    try:
        yield
    finally:
        for name in _CALLS:
            delattr(builtins, name + _SUFFIX)


def redirected(code: CodeType, variables: Container[str]) -> CodeType:
    """The same code, whose direct calls of those functions go to ours, unless its variables hide them."""
    constants = tuple(redirected(own, variables) if type(own) is CodeType else own for own in code.co_consts)
    content, names = bytearray(code.co_code), list(code.co_names)
    for load, following in pairwise(dis.get_instructions(code)) if _CALLS.keys() & set(names) else ():
        if load.opname != "LOAD_GLOBAL" or load.argval not in _CALLS or load.argval in variables:
            continue
        is_call = load.arg and load.arg & 1 and following.opname not in ("LOAD_ATTR", "LOAD_METHOD")
        if (name := load.argval + _SUFFIX) not in names:
            names.append(name)
        if is_call and len(names) <= 128:  # its place must fit in the instruction
            content[load.offset + 1] = names.index(name) << 1 | 1
    return code.replace(co_code=bytes(content), co_names=tuple(names), co_consts=constants)
