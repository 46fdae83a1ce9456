"""Which values can be left out of a state, and the opaque containers that stand in for some of them."""

from collections import Counter, defaultdict, deque
from typing import Any

import numpy as np

from rewardlab.mdp.enumeration.objects import ATOMS, NUMBERS
from rewardlab.mdp.enumeration.opaque import Affine, Number, Opaque, Source, Value, details_of, is_count


class Collection(Value):
    """One that code can add to and measure, but not read."""

    __slots__ = ("kind", "length")

    def __init__(self, kind: Any, length: Any) -> None:
        self.kind, self.length = kind, length

    def _resize(self) -> None:
        self.length = self.source.make(Number, True)

    def copy(self) -> Any:
        return type(self)(self.kind, self.length)

    def clear(self) -> None:
        self.length = 0


class Log(Collection):
    """A list or a deque."""

    __slots__ = ()

    def append(self, item: Any, /) -> None:
        self.length += 1
        if self.kind is not list:  # it may have a greatest length
            self._resize()

    def extend(self, items: Any, /) -> None:
        for item in items:
            self.append(item)


class Members(Collection):
    """A set."""

    __slots__ = ()

    def add(self, item: Any, /) -> None:
        _as_key(item, self)
        self._resize()


class Tally(Collection):
    """A dictionary of numbers."""

    __slots__ = ()

    def get(self, key: Any, default: Any = None, /) -> Any:
        _as_key(key, self)
        return self.source.make(Number) if is_count(default) else self.need()

    def __getitem__(self, key: Any) -> Any:
        if self.kind is dict:
            self.need()
        self._resize()
        return self.get(key, 0)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.get(key, value)
        self._resize()


class Counts(Value):
    """An array of numbers that owns its memory, to whose single entries code can add."""

    __slots__ = ("_shape",)

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape

    def __getitem__(self, index: Any) -> Any:
        places = index if type(index) is tuple else (index,)
        is_entry = len(places) == len(self._shape) and all(
            type(place) in (int, np.int64) and -size <= place < size
            for place, size in zip(places, self._shape, strict=True)
        )
        return self.source.make(Number) if is_entry else self.need()

    def __setitem__(self, index: Any, value: Any) -> None:
        self[index].derived(value)

    def fill(self, value: Any, /) -> None:
        self.source.make(Number).derived(value)

    def copy(self) -> Any:
        return type(self)(self._shape)


def _as_key(key: Any, collection: Opaque) -> None:
    """Any other could have code of its own for comparing it with those that are there."""
    if type(key) is tuple:
        for part in key:
            _as_key(part, collection)
    elif type(key) not in ATOMS:
        collection.need()


Kind = tuple[Any, ...]
"""All that a state keeps of a value that is left out: the class of its stand-in, and one detail."""


def kind_of(value: Any) -> Kind | None:
    """None if it must stay in the state. Code can ask for None, True or an object with `is`."""
    kind = type(value)
    if kind in NUMBERS:
        return (Number, kind is int) if is_count(value) else None
    if issubclass(kind, Number):
        return Number, value.is_int
    if issubclass(kind, Collection):
        return kind.__base__, value.kind
    if issubclass(kind, Opaque):
        return (Counts, *details_of(value)) if issubclass(kind, Counts) else (Value,)
    if kind in (list, deque):
        return Log, kind
    if kind in (dict, Counter) or (kind is defaultdict and value.default_factory in (int, float)):
        return (Tally, kind) if all(map(is_count, value.values())) else (Value,)
    if issubclass(kind, set) and value.__class__ is set:
        return Members, set
    if kind is np.ndarray:
        is_own = value.base is None and value.flags.writeable and value.dtype in (int, float, np.int32)
        return (Counts, value.shape) if is_own and np.isfinite(value).all() else (Value,)
    return (Value,) if kind in (str, bytes, tuple, defaultdict) else None


def stand_in(source: Source, kind: Kind, is_alone: bool) -> Opaque:
    """Unless its source has one value `is_alone`, no two stand-ins are known to be related."""
    if kind[0] is Number:
        return source.make(Affine if is_alone else Number, kind[1])
    if issubclass(kind[0], Collection):
        return source.make(*kind, source.make(Number, True))
    return source.make(*kind)


def length_name(name: str) -> str:
    """A list's length is an attribute of its own, which may be needed though its items are not."""
    return f"len({name})"
