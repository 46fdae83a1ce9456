"""Where an environment keeps things, and a watch on those that are taken to be constant."""

import gc
import sys
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from enum import Enum
from functools import cache, partial
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np

from rewardlab.mdp.enumeration.unknown import NUMBERS

ATOMS = NUMBERS | {str, bytes, type(None), np.str_}
_CONTAINERS = (dict, list, set, deque, bytearray)
_PLAIN = frozenset({tuple, frozenset, *_CONTAINERS})
_LIBRARIES = {*sys.stdlib_module_names, "rewardlab", "numpy", "scipy", "pandas", "torch", "numba"}
_LIBRARIES |= {"matplotlib", "pygame", "PIL"}
_IMMUTABLE_TYPE = 1 << 8
"""The flag of classes that are written in C."""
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
    if issubclass(kind, (type, Enum, np.ndarray, int, float, str, *_PLAIN)):
        return False
    return str(kind.__module__).partition(".")[0] not in _LIBRARIES and not kind.__flags__ & _IMMUTABLE_TYPE


def attributes_of(record: Any) -> dict[str, Any]:
    """Those in `__slots__` too."""
    state: Any = object.__getstate__(record)
    return {**(state[0] or {}), **state[1]} if type(state) is tuple else state or {}


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, np.ndarray):
        return value.flat if value.dtype.hasobject else ()
    if type(value) is MethodType:
        return [value.__self__]
    if isinstance(value, tuple | frozenset | dict | list | set | deque):
        return value.values() if isinstance(value, dict) else value
    return attributes_of(value).values() if is_record(value) else ()


def contents(value: Any, stops: Callable[[Any], bool]) -> tuple[list[Any], list[Any]]:
    """All that a value leads to, short of the objects at which it stops; and those objects."""
    inside, ends, met, level = [], [], set[int](), [value]
    while level := [part for part in level if type(part) not in ATOMS and id(part) not in met]:
        met.update(map(id, level))
        plain = [part for part in level if type(part) in _PLAIN]
        others, level = level if len(plain) < len(level) else (), gc.get_referents(*plain)
        inside += plain
        for part in others:
            if type(part) in _PLAIN:
                continue
            if stops(part):
                ends.append(part)
            else:
                inside.append(part)
                level += _parts(part)
    return inside, ends


def records(roots: Mapping[str, Any]) -> Iterator[tuple[str, Any, list[Any]]]:
    """Each that the roots lead to: its name, itself, and what else its attributes lead to."""
    queue, met = deque(roots.items()), set(map(id, roots.values()))
    while queue:
        (name, record), parts = queue.popleft(), []
        for attribute, value in attributes_of(record).items():
            inside, found = contents(value, is_record)
            parts += inside
            for place, other in enumerate(found):
                if id(other) not in met:
                    met.add(id(other))
                    queue.append((joined(name, attribute) + f"[{place}]" * (other is not value), other))
        yield name, record, parts


def joined(holder: str, attribute: str) -> str:
    return f"{holder}.{attribute}" if holder else attribute


class _Group:
    """Containers, and what each held. Comparing two lists of them runs in C."""

    def __init__(self, parts: Iterable[Any] = ()) -> None:
        mutable = [part for part in parts if type(part) is not tuple]
        self.live: list[Any] = [part for part in mutable if isinstance(part, _CONTAINERS)]
        self.saved = [part.copy() for part in self.live]
        others = [part for part in mutable if not isinstance(part, _CONTAINERS)]
        arrays = [part for part in others if isinstance(part, np.ndarray)]
        self.readers: list[Callable[[], Any]] = [array.tobytes for array in arrays]
        self.readers += [partial(_copied_attributes, part) for part in others if is_record(part)]
        self.read = [read() for read in self.readers]
        self.entries = sum(map(len, self.live)) + 2 * len(self.live) + 20 * len(self.readers)
        self.entries += sum(array.nbytes for array in arrays) // 64

    def extend(self, other: "_Group") -> None:
        for name in ("live", "saved", "readers", "read", "entries"):
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def holds(self) -> bool:
        try:
            return self.live == self.saved and (
                not self.read or [read() for read in self.readers] == self.read
            )
        except ValueError:  # one array was put in place of another
            return False


def _copied_attributes(record: Any) -> dict[str, Any]:
    return dict(attributes_of(record))


class Watch:
    """Notices a change in the holders' attributes, however deep in them.

    Small attributes are compared after every step, and large ones so seldom that it costs as little.
    Those of a large one are scattered in memory, and take about three times as long.
    """

    def __init__(self, holders: Mapping[str, Any], slots: Container[str]) -> None:
        """The attributes in `slots` may change, as long as they are None whenever the watch looks."""
        self.constants: dict[int, Any] = {id(holder): holder for holder in holders.values()}
        """By id, the holders and all that the watched attributes lead to."""
        self.holders = {name: _Group([vars(holder)]) for name, holder in holders.items()}
        self.attributes: dict[str, _Group] = {}
        apart = set(self.constants)
        for name, holder in holders.items():
            for attribute, value in vars(holder).items():
                if joined(name, attribute) not in slots and type(value) not in ATOMS:
                    inside, _ = contents(value, lambda part: id(part) in apart)
                    self.constants |= zip(map(id, inside), inside, strict=True)
                    self.attributes[joined(name, attribute)] = _Group(inside)
        self.often, self.seldom, self.steps = _Group(), _Group(), 0
        for group in sorted([*self.holders.values(), *self.attributes.values()], key=lambda own: own.entries):
            is_small = self.often.entries < 3 * _ENTRIES_A_STEP and group.entries < _ENTRIES_A_STEP
            (self.often if is_small else self.seldom).extend(group)
        self.period = 3 * self.seldom.entries // _ENTRIES_A_STEP + 1

    def holds(self) -> bool:
        self.steps += 1
        return self.often.holds() and (self.steps % self.period > 0 or self.seldom.holds())

    def changed(self) -> set[str]:
        """The names of the attributes."""
        names = {name for name, group in self.attributes.items() if not group.holds()}
        for holder, group in self.holders.items():
            (now,), (before,) = group.live, group.saved
            for attribute in () if group.holds() else before.keys() | now.keys():
                if attribute not in now or attribute not in before or now[attribute] is not before[attribute]:
                    names.add(joined(holder, attribute))
        return names
