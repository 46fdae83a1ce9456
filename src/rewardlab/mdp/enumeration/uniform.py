"""What `random()` returns during enumeration: an interval, which forks only when it is compared."""

import math
import operator
import sys
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from rewardlab.mdp.enumeration.chance import Chance
from rewardlab.mdp.enumeration.objects import NUMBERS, is_library
from rewardlab.mdp.enumeration.opaque import Comparison, Number, Value, is_opaque

_MOST_WHOLE_NUMBERS = 10**6
_MOST_SHIFT = 10**4
"""Times its scale. A larger offset would round the draw to too few values."""
_ROUNDING = 2.3e-16
"""Probabilities that sum to 0.9999999999999999 leave a gap, of up to this for each, which is no outcome."""
_EXACT = (int, bool, float, np.float64, np.int64)
Thresholds = tuple[float, ...] | bytes
"""An array's bytes are much quicker to hash than its numbers."""


@lru_cache(maxsize=256)
def _divided(
    low: float, high: float, scale: float, offset: float, thresholds: Thresholds
) -> tuple[list[float], list[float]]:
    """The edges of the interval's parts, and their probabilities."""
    numbers = np.frombuffer(thresholds).tolist() if isinstance(thresholds, bytes) else thresholds
    cuts = {(threshold - offset) / scale for threshold in numbers}
    top = min(high, 1 - _ROUNDING * (len(cuts) + 3))
    edges = [low, *sorted(cut for cut in cuts if low < cut < top), high]
    return edges, [(end - begin) / (high - low) for begin, end in pairwise(edges)]


def _is_called_by_library() -> bool:
    """For `compared`, which an operator calls."""
    return is_library(sys._getframe(3).f_globals.get("__name__"))


class Uniform(Number):
    """`scale` × u + `offset`. What is known of u is `bounds`, which all functions of one draw share.

    The scale has the type that the real number would have.
    """

    __slots__ = ("bounds", "chance", "is_in_array", "offset", "scale")

    def __init__(self, chance: Chance, bounds: list[float], scale: float, offset: float = 0) -> None:
        self.is_int, self.chance, self.bounds, self.scale, self.offset = False, chance, bounds, scale, offset
        self.is_in_array = False
        """If so, code may get it back as a number of either type, whose comparisons add up differently."""

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self.scale + self.offset)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__array"):  # so that NumPy compares it as an object
            self.is_in_array = True
            raise AttributeError(name)
        self.need()

    def _settled(self, thresholds: Thresholds) -> Any:
        """Fork until no threshold lies within the interval. Returns a value from it."""
        edges, fork = _divided(*self.bounds, self.scale, self.offset, thresholds)
        choice = self.chance.choose(fork)
        self.bounds[:] = low, high = edges[choice], edges[choice + 1]
        return self.scale * (low + high) / 2 + self.offset

    def compared(self, holds: Comparison, other: Any) -> Any:
        if self.is_in_array and not _is_called_by_library():
            self.need()
        if other is self:
            return holds(0, 0)
        if type(other) in NUMBERS:
            sample = self._settled((float(other),))
        elif type(other) is np.ndarray and other.dtype.kind in "biuf":
            sample = self._settled(other.astype(float, copy=False).tobytes())
        else:
            (other if is_opaque(other) else self).need()
        result = holds(np.float64(sample), other)  # a Python float would be rounded to the other's type
        return bool(result) if type(sample) is float and type(other) in (int, bool, float) else result

    def _between(self, spacing: float, shift: float = 0) -> Any:
        """A value, once it is known between which of the numbers (k + shift) × spacing it lies."""
        low, high = sorted((self.scale * bound + self.offset) / spacing - shift for bound in self.bounds)
        if high - low > _MOST_WHOLE_NUMBERS:
            self.need()
        return self._settled(
            tuple((k + shift) * spacing for k in range(math.ceil(low), math.floor(high) + 1))
        )

    def to_int(self) -> int:
        return int(self._between(1))

    __int__ = to_int

    def to_float(self) -> Any:
        return type(self)(self.chance, self.bounds, float(self.scale), float(self.offset))

    def __floor__(self) -> int:
        return math.floor(self._between(1))

    def __ceil__(self) -> int:
        return math.ceil(self._between(1))

    def __round__(self, digits: Any = None) -> Any:
        return round(self._between(10.0 ** -(digits or 0), 0.5), digits)

    def __add__(self, other: Any) -> Any:
        if type(other) in _EXACT and abs(self.offset + other) <= _MOST_SHIFT * abs(self.scale):
            return type(self)(self.chance, self.bounds, self.scale, self.offset + other)
        return self.derived(other)

    def __mul__(self, other: Any) -> Any:
        if type(other) not in _EXACT or not math.isfinite(other):
            return self.derived(other)
        scale = self.scale * other
        return type(self)(self.chance, self.bounds, scale, self.offset * other) if scale else abs(scale)

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / other) if type(other) in _EXACT else self.need()


class Uniforms(Value):
    """An array of them. It gives single numbers, and real arrays from comparisons."""

    __slots__ = ("_items",)

    def __init__(self, items: np.ndarray) -> None:
        self._items = items

    def _compared(self, holds: Comparison, other: Any) -> np.ndarray:
        if type(other) not in (*NUMBERS, list, tuple, np.ndarray):
            self.need()
        return holds(self._items, np.asarray(other, float))

    def __lt__(self, other: Any) -> np.ndarray:
        return self._compared(operator.lt, other)

    def __gt__(self, other: Any) -> np.ndarray:
        return self._compared(operator.gt, other)

    __le__, __ge__ = __lt__, __gt__

    def __mul__(self, other: Any) -> Any:
        if type(other) not in (*_EXACT, np.ndarray) or np.asarray(other).dtype not in (int, float):
            self.need()
        return type(self)(self._items * other)

    __rmul__ = __mul__

    def astype(self, kind: Any) -> np.ndarray:
        return self._items.astype(kind) if np.dtype(kind).kind == "i" else self.need()

    def __getitem__(self, index: Any) -> Any:
        part = self._items[index]
        return type(self)(part) if type(part) is np.ndarray else part

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self._items)))
