"""What a function's instructions show: the names that it can reach, its loops, and what we cannot follow."""

import builtins
import datetime
import dis
import importlib.util
import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, takewhile
from types import BuiltinFunctionType, CodeType
from typing import Any

from rewardlab.mdp.enumeration.calls import SUFFIX
from rewardlab.mdp.enumeration.guards import Guard
from rewardlab.mdp.enumeration.left_out import kind_of

BY_NAME = {"getattr", "attrgetter"}
"""Code that has one of these can reach any variable of a module."""
_UNFOLLOWED = {"id", "eval", "exec", "globals", "locals", "vars", "__import__"}
_UNFOLLOWED_ATTRIBUTES = {"__dict__", "__globals__", "import_module"}
_EXAMINING = {"type", "hasattr", "getattr"}
_PATTERNS = {"MATCH_SEQUENCE", "MATCH_MAPPING"}
_HEAPS = {"heappush", "heappop", "heapreplace", "heappushpop", "heapify"}
_PAST_GUARDS = {*_HEAPS, "at"}
"""A ufunc's `at` writes even to a read-only array."""
_DATES = (datetime, datetime.datetime, datetime.date)
_IMPORT = dis.opmap["IMPORT_NAME"]
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)


@dataclass(frozen=True)
class CodeFacts:
    names: set[str]
    """Of the variables and attributes that it can reach, also through `getattr`."""
    imports: set[str]
    sets_globals: bool
    unfollowed: str | None
    """A function that it calls, whose effects we cannot see."""
    sees_stand_ins: bool
    """Whether it may tell an opaque value from a real one, without a call of any of its methods."""
    passes_guards: bool
    """Whether it may tell a guard from its original, or change one unnoticed."""
    has_handlers: bool
    loops: dict[int, set[str]]
    """Where each turn of a `while` begins, with the local variables that it sets before it can read them."""

    @property
    def is_worth_following(self) -> bool:
        return bool(self.sees_stand_ins or self.has_handlers or self.loops)


def read(code: CodeType, variables: Mapping[str, Any]) -> CodeFacts:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    names, imports = names_in(code), imports_of(code, variables)
    loaded = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    built_in = loaded - variables.keys()
    unfollowed = (built_in & _UNFOLLOWED) | {
        step.argval
        for step, following in pairwise(steps)
        if step.opcode in dis.hasname and step.argval in _UNFOLLOWED_ATTRIBUTES
        if following.opname != "CONTAINS_OP"  # asking for one name shows no order, and changes nothing
    }
    if "datetime" in imports or any(variables.get(name) is own for name in loaded for own in _DATES):
        unfollowed |= {f"datetime.{name}" for name in names & {"now", "today", "utcnow"}}
    if names & {"datetime64", "Timestamp"}:
        unfollowed |= names & {"now", "today"}
    if code.co_name == "__del__":
        unfollowed.add("__del__")
    if {"sys", "modules"} <= names:
        unfollowed.add("sys.modules")
    asks_identity = any(
        step.opname == "IS_OP" and not _is_with_object(steps[: place + 1], variables)
        for place, step in enumerate(steps)
    )
    aliases = [name for name in loaded if variables.get(name) is type]
    has_patterns = any(step.opname in _PATTERNS for step in steps)
    has_handlers = bool(code.co_exceptiontable)
    return CodeFacts(
        names=names,
        imports=imports,
        sets_globals=any(step.opname in ("STORE_GLOBAL", "DELETE_GLOBAL") for step in steps),
        unfollowed=min(unfollowed, default=None),
        sees_stand_ins=asks_identity
        or has_patterns
        or bool(built_in & _EXAMINING or aliases or names & {"is_", "is_not", "AttributeError"}),
        passes_guards=asks_identity
        or bool(names & _PAST_GUARDS or any(_is_of_heaps(variables.get(name)) for name in loaded)),
        has_handlers=has_handlers,
        loops={} if code.co_flags & inspect.CO_GENERATOR else _loops(steps, has_handlers),
    )


def _is_of_heaps(value: Any) -> bool:
    return type(value) is BuiltinFunctionType and value.__name__ in _HEAPS


def names_in(code: CodeType) -> set[str]:
    names = (name.removesuffix(SUFFIX) for name in code.co_names)
    return {code.co_name, *names, *(own for own in code.co_consts if type(own) is str)}


def imports_of(code: CodeType, variables: Mapping[str, Any]) -> set[str]:
    """The full names of all that its `import` statements could give."""
    imports = set()
    steps = list(dis.get_instructions(code)) if _IMPORT in code.co_code[::2] else []
    steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opcode == _IMPORT:
            with suppress(ImportError):  # the code will meet that error itself
                name = importlib.util.resolve_name(
                    "." * level.argval + step.argval, variables.get("__package__")
                )
                imports |= {name, name.partition(".")[0], *(f"{name}.{own}" for own in members.argval or ())}
    return imports


def _is_with_object(steps: Sequence[dis.Instruction], variables: Mapping[str, Any]) -> bool:
    """Whether the last step, an `is`, has on its right what is never left out, as None or an Enum is."""
    attributes = list(takewhile(lambda step: step.opname == "LOAD_ATTR", steps[-2::-1]))[::-1]
    load = steps[-2 - len(attributes)]
    if any(step.is_jump_target for step in (*attributes, steps[-1])):
        return False
    if attributes and attributes[-1].argval == "__class__":
        return True
    if load.opname == "LOAD_CONST":
        value = load.argval
    elif load.opname == "LOAD_GLOBAL":
        value = variables.get(load.argval, vars(builtins).get(load.argval, 0))
    else:
        is_known = load.argval == "self" or "HAS_DEFAULT_FACTORY" in str(load.argval)  # a dataclass's
        return is_known and load.opname.startswith(("LOAD_FAST", "LOAD_DEREF")) and not attributes
    for step in attributes:
        value = inspect.getattr_static(value, step.argval, 0)
    is_computed = bool(attributes) and hasattr(type(value), "__get__")
    return kind_of(value) is None and not (is_computed or issubclass(type(value), Guard))


def _loops(steps: Sequence[dis.Instruction], has_handlers: bool) -> dict[int, set[str]]:
    """A `for` keeps its place where we cannot see it, and so has no turns that could be alike."""
    loops = {}
    for head in {step.argval for step in steps if step.opcode in _JUMPS and step.argval <= step.offset}:
        turn = [step for step in steps if step.offset >= head]
        if turn[0].opname != "FOR_ITER":
            loops[head] = set() if has_handlers else _set_first(turn)
    return loops


def _set_first(steps: Sequence[dis.Instruction]) -> set[str]:
    stored, others = set[str](), set[str]()
    for step in takewhile(lambda step: step.opcode not in _JUMPS, steps):
        if step.opcode in dis.haslocal:
            names = step.argval if type(step.argval) is tuple else [step.argval]
            is_store = step.opname in ("STORE_FAST", "STORE_FAST_STORE_FAST")
            (stored if is_store else others).update(set(names) - stored - others)
    return stored
