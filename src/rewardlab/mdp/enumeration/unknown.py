"""A stand-in for a value that is left out of the state. It shows whether the value could matter.

Sums, appends and the like leave it unknown. Where code must decide on it, both ways are tried. Any other use
raises `Needed`, as does its arrival in an observation, a reward or an attribute that is kept.
"""

import operator
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from rewardlab.mdp.enumeration.chance import Chance

NUMBERS = frozenset({int, float, bool, np.bool_, *(np.dtype(code).type for code in "bhilqBHILQefd")})
_MOST_DECISIONS = 8
_HUGE = 2**31 - 1
_METHODS = frozenset(
    (
        *("append", "appendleft", "extend", "insert", "add", "update", "setdefault", "discard", "clear"),
        *("fill", "pop", "popleft", "get", "copy", "tolist", "astype", "item", "sum", "mean", "max", "min"),
        *("keys", "values", "items", "count", "__deepcopy__"),
    )
)
"""Those of containers that change nothing but the container."""
_HARMLESS = {"append", "copy", "count", "__deepcopy__"}
"""Those after which a list's length is still known."""


class Needed(BaseException):
    """The source's value matters. Not an `Exception`, which the user's code might catch."""

    def __init__(self, source: "Source") -> None:
        self.source = source
        source.doubts.needed = source  # NumPy swallows some errors


class Deadline(BaseException):
    """A comparison with a clock comes out differently in the last of so many steps."""

    def __init__(self, clock: "Source", steps: int) -> None:
        self.clock, self.steps = clock, steps


@dataclass
class Doubts:
    """How the unknowns behave in the next runs, and which of them the code has decided on."""

    chance: Chance
    limit: int
    has_clocks: bool = True
    """Not in a reset, which may follow any step."""
    is_last_step: bool = False
    """Clocks show the episode's last step, and otherwise any before it."""
    varied: "set[Source]" = field(default_factory=set)
    """These are high as numbers, and toss a coin as conditions. The others are low, and false."""
    consulted: "dict[Source, None]" = field(default_factory=dict)
    clocks_read: "dict[Source, None]" = field(default_factory=dict)
    decisions: int = 0
    """In this run. Likewise the methods called on each source."""
    calls: "dict[Source, list[str]]" = field(default_factory=dict)
    latest: "Source | None" = None
    needed: "Source | None" = None

    def begin_again(self, limit: int) -> None:
        vars(self).update(vars(Doubts(self.chance, limit)))


@dataclass(eq=False)
class Source:
    """An attribute, or a draw of a real number."""

    name: str
    doubts: Doubts
    is_draw: bool = False
    clock: tuple[float, float] | None = None
    """Its first value and its change in a step, if it counts steps. Of a container, those of its length."""

    @cached_property
    def kind(self) -> "type[Unknown]":
        """Code in C that refuses a value names its class, and so the source."""
        return type(f"Unknown<{zlib.crc32(self.name.encode())}>", (Unknown,), {"__slots__": ()})

    def unknown(self, scale: float = 1, offset: float = 0) -> "Unknown":
        return self.kind(self, scale, offset)

    def at(self, step: int) -> float:
        first, change = self.clock or (0, 0)
        return first + change * step

    def is_high(self) -> bool:
        """Where code turns it into a number, a length or a text."""
        doubts = self.doubts
        if self.is_draw:
            raise Needed(self)
        doubts.consulted[self], doubts.latest = None, self
        return self in doubts.varied

    def is_true(self) -> bool:
        """Where code branches on it."""
        self.doubts.decisions += 1
        if self.doubts.decisions > _MOST_DECISIONS:
            raise Needed(self)
        return self.is_high() and bool(self.doubts.chance.choose((0.5, 0.5)))

    def extreme(self) -> int:
        """Odd or even, and unlike any other source's."""
        size = _HUGE - 2 * (zlib.crc32(self.name.encode()) % 10**6)
        return size if self.is_high() else -size - 1


class Unknown:
    """It is `scale` × its source's value before the step + `offset`, or with no scale any function of it."""

    __slots__ = ("offset", "scale", "source")

    def __init__(self, source: Source, scale: float = 1, offset: float = 0) -> None:
        self.source, self.scale, self.offset = source, scale, offset

    def _derived(self, other: Any = None, *arguments: Any, **options: Any) -> "Unknown":
        """Of two sources it names the one less like a running total. The other's turn comes if it matters."""
        return (other.source if self.scale and is_unknown(other) else self.source).unknown(0)

    def _needed(self, *arguments: Any, **options: Any) -> NoReturn:
        raise Needed(self.source)

    def __add__(self, other: Any) -> Any:
        if self.scale and type(other) in NUMBERS:
            return self.source.unknown(self.scale, self.offset + other)
        if is_unknown(other) and other.source is self.source and self.scale and other.scale:
            scale, offset = self.scale + other.scale, self.offset + other.offset
            return self.source.unknown(scale, offset) if scale else offset
        return self._derived(other)

    def __mul__(self, other: Any) -> Any:
        if type(other) not in NUMBERS:
            return self._derived(other)
        return self.source.unknown(self.scale * other, self.offset * other)

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + other * -1 if type(other) in NUMBERS or is_unknown(other) else self._derived()

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    __radd__, __rmul__ = __add__, __mul__
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __pow__ = __rpow__ = _derived
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __lshift__ = __invert__ = _derived
    __rmod__ = __rshift__ = __rlshift__ = __matmul__ = __rmatmul__ = __pos__ = __delitem__ = _derived
    __abs__ = __round__ = __getitem__ = __setitem__ = __copy__ = _derived
    __index__ = __hash__ = __call__ = __reduce_ex__ = _needed

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # `isinstance` asks for it
        return self._needed()

    def __getattr__(self, name: str) -> Any:
        if name not in _METHODS:
            self._needed()
        if self.source.clock and self.scale:
            self.source.doubts.calls.setdefault(self.source, []).append(name)
        return self._derived

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:  # it may write into another array
            self._needed()
        if inputs[0] is not self and ufunc.__name__ in _REFLECTED:  # as in `np.int64(5) < unknown`
            return getattr(self, _REFLECTED[ufunc.__name__])(inputs[0])
        return self._derived()

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        writes = function in (np.copyto, np.put, np.place, np.putmask, np.fill_diagonal) or "out" in options
        return self._needed() if writes else self._derived()

    def __bool__(self) -> bool:
        return bool(self != 0) if self._is_clock else self.source.is_true()

    def __contains__(self, item: Any) -> bool:
        return self.source.is_true()

    def __iter__(self) -> Iterator[Any]:
        return iter([self._derived()] * self.source.is_high())

    def __format__(self, specification: str = "") -> str:
        return "?" * self.source.is_high()

    __str__ = __repr__ = __format__

    def __float__(self) -> float:
        return float(self._at(self._some_step()) if self._is_clock else self.source.extreme())

    def __int__(self) -> int:
        return int(float(self))

    def __len__(self) -> int:
        return int(self._at(self._some_step())) if self._is_clock else 1_009 * self.source.is_high()

    def is_one_tick_after(self, clock: Source) -> bool:
        calls = set(clock.doubts.calls.get(clock, ()))
        return self.source is clock and self.scale == 1 and calls <= _HARMLESS and self._at(0) == clock.at(1)

    @property
    def _is_clock(self) -> bool:
        return bool(self.scale and self.source.clock and self.source.doubts.has_clocks)

    def _at(self, step: int) -> float:
        appended = self.source.doubts.calls.get(self.source, []).count("append")
        return self.scale * self.source.at(step) + self.offset + appended

    def _some_step(self) -> int:
        doubts = self.source.doubts
        doubts.clocks_read[self.source] = None
        return doubts.limit - 1 if doubts.is_last_step else max(doubts.limit - 2, 0) * self.source.is_high()

    def _compare(self, holds: Callable[[Any, Any], Any], other: Any) -> Any:
        if other is None:
            return NotImplemented  # None is never left out
        if not (self._is_clock and type(other) in NUMBERS):
            return self._derived(other)
        doubts = self.source.doubts
        doubts.clocks_read[self.source] = None
        if doubts.is_last_step:
            return bool(holds(self._at(doubts.limit - 1), other))
        answer, earlier = bool(holds(self._at(0), other)), range(1, doubts.limit - 1)
        if holds in (operator.eq, operator.ne):
            meeting = (other - self._at(0)) / (self._at(1) - self._at(0))
            if meeting == 0:
                return self._derived()
            if meeting % 1 == 0 and int(meeting) in earlier:
                raise Deadline(self.source, int(meeting) + 1)
        elif earlier and holds(self._at(earlier[-1]), other) != answer:
            place = bisect_left(earlier, True, key=lambda step: holds(self._at(step), other) != answer)
            raise Deadline(self.source, earlier[place] + 1)
        return answer

    def __eq__(self, other: Any) -> Any:
        return self._compare(operator.eq, other)

    def __ne__(self, other: Any) -> Any:
        return self._compare(operator.ne, other)

    def __lt__(self, other: Any) -> Any:
        return self._compare(operator.lt, other)

    def __le__(self, other: Any) -> Any:
        return self._compare(operator.le, other)

    def __gt__(self, other: Any) -> Any:
        return self._compare(operator.gt, other)

    def __ge__(self, other: Any) -> Any:
        return self._compare(operator.ge, other)


def is_unknown(value: Any) -> bool:
    """`isinstance` would count as a use of it."""
    return type(value).__base__ is Unknown


_REFLECTED = {
    **{"add": "__radd__", "subtract": "__rsub__", "multiply": "__rmul__", "equal": "__eq__"},
    **{"less": "__gt__", "less_equal": "__ge__", "greater": "__lt__", "greater_equal": "__le__"},
}
