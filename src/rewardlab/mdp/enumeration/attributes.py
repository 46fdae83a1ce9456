"""Where an environment keeps things, and a watch on those that are taken to be constant."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cache, partial
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np

from rewardlab.mdp.enumeration.unknown import NUMBERS

ATOMS = NUMBERS | {str, bytes, type(None), np.str_}
_LIBRARIES = {*sys.stdlib_module_names, "rewardlab", "numpy", "scipy", "pandas", "torch", "numba"}
_LIBRARIES |= {"matplotlib", "pygame", "PIL"}
_ENTRIES_A_STEP = 200
"""Comparing so many takes about a microsecond."""


def is_record(value: Any) -> bool:
    """Whether it is just its attributes, and the user's to change."""
    kind: Any = type(value)
    return _makes_records(kind)


@cache
def _makes_records(kind: type) -> bool:
    if kind is SimpleNamespace:
        return True
    if issubclass(kind, type | Enum | tuple | list | dict | set | deque | np.ndarray | int | float | str):
        return False
    return kind.__module__.partition(".")[0] not in _LIBRARIES and not kind.__flags__ & _IMMUTABLE_TYPE


_IMMUTABLE_TYPE = 1 << 8
"""The flag of classes that are written in C."""


def attributes_of(record: Any) -> dict[str, Any]:
    """Those in `__slots__` too."""
    state = object.__getstate__(record)
    return {**(state[0] or {}), **state[1]} if type(state) is tuple else state or {}  # type: ignore[return-value]


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    """Each with what it adds to a name."""
    if isinstance(value, dict):
        return ((f"[{key!r}]", part) for key, part in value.items() if type(part) not in ATOMS)
    if isinstance(value, np.ndarray):
        value = value.ravel().tolist() if value.dtype == object else ()
    if isinstance(value, list | tuple | set | frozenset | deque):
        return ((f"[{place}]", part) for place, part in enumerate(value) if type(part) not in ATOMS)
    if type(value) is MethodType:
        return iter([("", value.__self__)])
    named = attributes_of(value).items() if is_record(value) else ()
    return ((f".{name}", part) for name, part in named if type(part) not in ATOMS)


def reachable(
    roots: Mapping[str, Any], passes: Callable[[Any], bool] = lambda value: True
) -> dict[int, tuple[str, Any]]:
    """By id, each object with its shortest name. What does not pass is left out, with all behind it."""
    queue = deque(roots.items())
    found: dict[int, tuple[str, Any]] = {}
    while queue:
        name, value = queue.popleft()
        if id(value) not in found and passes(value):
            found[id(value)] = name.lstrip("."), value
            queue.extend((name + step, part) for step, part in _parts(value))
    return found


@dataclass
class _Group:
    """Containers, and what each held. Comparing two lists of them runs in C."""

    live: list[Any] = field(default_factory=list)
    saved: list[Any] = field(default_factory=list)
    readers: list[Callable[[], Any]] = field(default_factory=list)
    """For arrays and for objects with `__slots__`, which must be read anew."""
    read: list[Any] = field(default_factory=list)
    entries: int = 0

    def add(self, value: Any) -> None:
        if isinstance(value, dict | list | set | deque | bytearray):
            self.live.append(value)
            self.saved.append(value.copy())
            self.entries += len(value) + 2
        elif isinstance(value, np.ndarray):
            self.readers.append(value.tobytes)
            self.read.append(value.tobytes())
            self.entries += value.nbytes // 64 + 10
        elif is_record(value):
            self.readers.append(partial(attributes_of, value))
            self.read.append(dict(attributes_of(value)))
            self.entries += 100

    def holds(self) -> bool:
        return _same(self.live, self.saved) and (
            not self.readers or _same([read() for read in self.readers], self.read)
        )


def _same(now: Any, before: Any) -> bool:
    try:
        return bool(now == before)
    except ValueError:  # one array was put in place of another
        return False


class Watch:
    """Notices a change in the holders' attributes, however deep in them.

    Small attributes are compared after every step, and large ones so seldom that it costs as little.
    """

    def __init__(self, holders: Mapping[str, Any], slots: Mapping[str, Any]) -> None:
        """The attributes in `slots` may change, as long as they are None whenever the watch looks."""
        self.holders, self.steps = holders, 0
        self.constants: dict[int, Any] = {id(holder): holder for holder in holders.values()}
        """By id, the holders and all that the watched attributes lead to."""
        self.before = {name: dict(vars(holder)) for name, holder in holders.items()}
        self.groups: dict[str, _Group] = {}
        apart, watched = set(self.constants), []
        for holder, attributes in self.before.items():
            watched.append([vars(holders[holder])])
            for attribute, value in attributes.items():
                if (name := joined(holder, attribute)) not in slots and type(value) not in ATOMS:
                    inside = reachable({"": value}, lambda part: id(part) not in apart)
                    watched.append([part for _, part in inside.values()])
                    self.constants |= zip(inside, watched[-1], strict=True)
                    self.groups[name] = _group_of(watched[-1])
        self.often, self.seldom = _Group(), _Group()
        for parts in sorted(watched, key=len):
            is_small = self.often.entries < 3 * _ENTRIES_A_STEP and _group_of(parts).entries < _ENTRIES_A_STEP
            for part in parts:
                (self.often if is_small else self.seldom).add(part)
        self.period = self.seldom.entries // _ENTRIES_A_STEP + 1

    def holds(self) -> bool:
        self.steps += 1
        return self.often.holds() and (self.steps % self.period > 0 or self.seldom.holds())

    def changed(self) -> set[str]:
        """The names of the attributes."""
        names = {name for name, group in self.groups.items() if not group.holds()}
        for holder, before in self.before.items():
            now = vars(self.holders[holder])
            for attribute in before.keys() | now.keys():
                values = [[each[attribute]] if attribute in each else [] for each in (now, before)]
                if not _same(*values):
                    names.add(joined(holder, attribute))
        return names


def _group_of(parts: list[Any]) -> _Group:
    group = _Group()
    for part in parts:
        group.add(part)
    return group


def joined(holder: str, attribute: str) -> str:
    return f"{holder}.{attribute}" if holder else attribute
