"""What `random()` returns during enumeration: an interval, which forks only when it is compared."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np

from rewardlab.mdp.enumeration.unknown import NUMBERS, Needed, Source, Unknown, is_unknown

_MOST_WHOLE_NUMBERS = 10**6
_ROUNDING = 1e-12
"""Probabilities that sum to 0.9999999999999999 leave a gap of about this size, which is no outcome."""
Thresholds = tuple[float, ...] | bytes
"""An array's bytes are much quicker to hash than its numbers."""


@lru_cache(maxsize=256)
def _divided(
    low: float, high: float, scale: float, offset: float, thresholds: Thresholds
) -> tuple[list[float], list[float]]:
    """The edges of the interval's parts, and their probabilities."""
    numbers = np.frombuffer(thresholds).tolist() if isinstance(thresholds, bytes) else thresholds
    cuts = {(threshold - offset) / scale for threshold in numbers}
    edges = [low, *sorted(cut for cut in cuts if low < cut < min(high, 1 - _ROUNDING)), high]
    return edges, [(end - begin) / (high - low) for begin, end in pairwise(edges)]


class Uniform:
    """`scale` × u + `offset`. What is known of u is `bounds`, which all functions of one draw share."""

    __slots__ = ("bounds", "offset", "scale", "source")
    __array_ufunc__ = None  # so that `array > uniform` comes here whole

    def __init__(self, source: Source, bounds: list[float], scale: float = 1, offset: float = 0) -> None:
        self.source, self.bounds, self.scale, self.offset = source, bounds, scale, offset

    def _settled(self, thresholds: Thresholds) -> float:
        """Fork until no threshold lies within the interval. Returns a value from it."""
        edges, fork = _divided(*self.bounds, self.scale, self.offset, thresholds)
        choice = self.source.doubts.chance.choose(fork)
        self.bounds[:] = low, high = edges[choice], edges[choice + 1]
        return self.scale * (low + high) / 2 + self.offset

    def _against(self, other: Any) -> float:
        if type(other) in NUMBERS:
            return self._settled((float(other),))
        if type(other) is np.ndarray and not other.dtype.hasobject:
            return self._settled(other.astype(float, copy=False).tobytes())
        raise Needed(other.source if is_unknown(other) else self.source)

    def __lt__(self, other: Any) -> Any:
        return other is not self and self._against(other) < other

    def __gt__(self, other: Any) -> Any:
        return other is not self and self._against(other) > other

    __le__, __ge__ = __lt__, __gt__

    def _between_whole_numbers(self) -> float:
        low, high = sorted(self.scale * bound + self.offset for bound in self.bounds)
        if high - low > _MOST_WHOLE_NUMBERS:
            self._needed()
        return self._settled(tuple(range(math.ceil(low), math.floor(high) + 1)))

    def __int__(self) -> int:
        return int(self._between_whole_numbers())

    def __floor__(self) -> int:
        return math.floor(self._between_whole_numbers())

    def __ceil__(self) -> int:
        return math.floor(self) + 1

    def __round__(self, digits: int | None = None) -> Any:
        return math.floor(self + 0.5) if digits is None else round(self * 10**digits) / 10**digits

    def __add__(self, other: Any) -> Any:
        if type(other) not in NUMBERS:
            return self._unknown(other)
        return Uniform(self.source, self.bounds, self.scale, self.offset + float(other))

    def __mul__(self, other: Any) -> Any:
        if type(other) not in NUMBERS:
            return self._unknown(other)
        factor = float(other)
        return Uniform(self.source, self.bounds, self.scale * factor, self.offset * factor) if factor else 0.0

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + other * -1

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / other)

    def _unknown(self, other: Any = None) -> Unknown:
        return (other.source if is_unknown(other) else self.source).unknown(0)

    def _needed(self) -> NoReturn:
        raise Needed(self.source)

    __radd__, __rmul__ = __add__, __mul__
    __rtruediv__ = __floordiv__ = __mod__ = __pow__ = __rpow__ = __abs__ = _unknown
    __float__ = __hash__ = _needed
