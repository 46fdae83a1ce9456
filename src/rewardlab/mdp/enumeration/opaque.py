"""Stand-ins for values that are left out of the state, and for draws whose results are not tried.

An opaque value allows only operations that succeed on every real value of its kind, and that touch nothing
else. Their results are opaque too. Any other use raises `Needed`. So a run that ends without it would have
gone the same way, whatever the real value.
"""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NoReturn, Protocol

import numpy as np

from rewardlab.mdp.enumeration.interruptions import Interruption
from rewardlab.mdp.enumeration.objects import NUMBERS

Comparison = Callable[[Any, Any], Any]
_EXACT = (int, bool, float, np.float64, np.int64, np.bool_)
"""Adding one of these keeps a sum's precision."""


class Needed(Interruption):
    """The source's value matters."""

    def __init__(self, source: "Source") -> None:
        super().__init__()
        self.source = source


class Clock(Protocol):
    def compare(self, number: "Affine", holds: Comparison, other: Any) -> Any: ...


@dataclass(eq=False)
class Source:
    """An attribute, or a kind of draw."""

    name: str
    needed: set[str] | None = None
    """The lesson that gains its name if it matters. None for a draw."""
    clock: Clock | None = None
    classes: dict[type, type] = field(default_factory=dict)

    def make(self, kind: "type[Opaque]", *arguments: Any) -> Any:
        """Code in C that refuses a value names its class, and so the source."""
        if kind not in self.classes:
            self.classes[kind] = type(
                f"Opaque<{self.name[-30:]}>", (kind,), {"source": self, "__slots__": ()}
            )
        return self.classes[kind](*arguments)


def source_named_in(error: BaseException) -> str | None:
    """The end of its name."""
    found = re.search(r"Opaque<(.*?)>", str(error))
    return found[1] if found else None


def is_opaque(value: Any) -> bool:
    """`isinstance` would count as a use of it."""
    return issubclass(type(value), Opaque)


def details_of(value: "Opaque") -> list[Any]:
    """All that is known of it."""
    return [getattr(value, name) for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]


class Opaque:
    """Operators are properties here, so that asking for one with `hasattr` is a use too."""

    __slots__ = ()

    source: ClassVar[Source]
    __array_ufunc__ = None

    def need(self) -> NoReturn:
        raise Needed(self.source)

    def __getattr__(self, name: str) -> Any:
        self.need()

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # `isinstance` asks for it
        self.need()


def _forbid(kind: type, names: str) -> None:
    for name in names.split():
        type.__setattr__(kind, f"__{name}__", property(Opaque.need))


_BINARY = "add sub mul truediv floordiv mod divmod pow matmul and or xor lshift rshift"
_forbid(Opaque, f"{_BINARY} {' '.join(f'r{name}' for name in _BINARY.split())} neg pos abs invert")
_forbid(Opaque, "eq ne lt le gt ge hash bool int float complex index round trunc floor ceil")
_forbid(Opaque, "str repr format bytes reduce reduce_ex getstate dir sizeof")


class Value(Opaque):
    """Such as a text, a tuple or an array. It can only be passed on."""

    __slots__ = ()


_forbid(Value, "len iter reversed contains getitem setitem delitem")


class Number(Opaque):
    """A finite number. Its arithmetic is taken not to overflow."""

    __slots__ = ("is_int",)

    def __init__(self, is_int: bool = False) -> None:
        self.is_int = is_int
        """Whether it is surely a Python `int`."""

    def derived(self, *others: Any) -> "Number":
        """It names the source that is less like a running total. The other's turn comes if it matters."""
        if not all(map(is_number, others)):
            self.need()
        is_int = all(own.is_int if is_opaque(own) else type(own) in (int, bool) for own in (self, *others))
        blamed = next((own for own in others if is_opaque(own) and issubclass(type(self), Affine)), self)
        return blamed.source.make(Number, is_int)

    def __add__(self, other: Any) -> Any:
        return self.derived(other)

    def __mul__(self, other: Any) -> Any:
        return self.derived(other)

    def __sub__(self, other: Any) -> Any:
        return (
            self + other * -1 if type(other) in _EXACT or type(other) is type(self) else self.derived(other)
        )

    def __radd__(self, other: Any) -> Any:
        return self + other

    def __rmul__(self, other: Any) -> Any:
        return self * other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def _divided(self, other: Any) -> Any:
        return self.derived(other) if type(other) in NUMBERS and other else self.need()

    def __truediv__(self, other: Any) -> Any:
        return self._divided(other).derived(1.0)

    def __round__(self, digits: Any = None) -> Any:
        return self.to_int() if digits is None else self.derived(operator.index(digits))

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return self.derived()

    def compared(self, holds: Comparison, other: Any) -> Any:
        self.need()

    def __eq__(self, other: Any) -> Any:
        return other is not None and self.compared(operator.eq, other)

    def __ne__(self, other: Any) -> Any:
        return other is None or self.compared(operator.ne, other)

    def __lt__(self, other: Any) -> Any:
        return self.compared(operator.lt, other)

    def __le__(self, other: Any) -> Any:
        return self.compared(operator.le, other)

    def __gt__(self, other: Any) -> Any:
        return self.compared(operator.gt, other)

    def __ge__(self, other: Any) -> Any:
        return self.compared(operator.ge, other)

    def to_int(self) -> Any:
        return self if self.is_int else self.source.make(Number, True)

    def to_float(self) -> Any:
        return self * 1.0

    __floordiv__ = __mod__ = _divided


def is_number(value: Any) -> bool:
    """Finite, or opaque."""
    return math.isfinite(value) if type(value) in NUMBERS else issubclass(type(value), Number)


def is_count(value: Any) -> bool:
    """A number that is not True or False, for which code can ask with `is`."""
    return type(value) not in (bool, np.bool_) and is_number(value)


class Affine(Number):
    """`scale` × its source's value before the step + `offset`. That is exact for an `int` alone."""

    __slots__ = ("offset", "scale")

    def __init__(self, is_int: bool, scale: float = 1, offset: float = 0) -> None:
        self.is_int, self.scale, self.offset = is_int, scale, offset

    def __add__(self, other: Any) -> Any:
        if type(other) in _EXACT and math.isfinite(other):
            return type(self)(self.is_int and type(other) in (int, bool), self.scale, self.offset + other)
        if type(other) is type(self) and self.is_int and other.is_int:
            scale, offset = self.scale + other.scale, self.offset + other.offset
            return type(self)(True, scale, offset) if scale else offset
        return self.derived(other)

    def __mul__(self, other: Any) -> Any:
        if type(other) in (int, float) and other and math.isfinite(other):
            return type(self)(self.is_int and type(other) is int, self.scale * other, self.offset * other)
        return self.derived(other)

    def compared(self, holds: Comparison, other: Any) -> Any:
        if not (self.source.clock and self.is_int and type(other) in NUMBERS):
            self.need()
        return self.source.clock.compare(self, holds, other)

    def __bool__(self) -> bool:
        return bool(self != 0)


_forbid(Number, "hash")
