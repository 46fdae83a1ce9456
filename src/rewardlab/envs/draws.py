"""Random draws for a compiled environment, under the names that NumPy's generators use."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_method

from rewardlab.core.streams import uniform


class Random(NamedTuple):
    """An episode's own stream, which a `CompiledEnv` gets as `random`. Each call gives one number.

    Args:
        stream: Two floats. Make one yourself only to call `reset` or `step` as plain Python.

    Example:
        >>> import numpy as np
        >>> random = rl.Random(np.array([7.0, 0.0]))
        >>> 1 <= random.integers(1, 7) <= 6, -1 <= random.uniform(-1, 1) < 1
        (True, True)
    """

    stream: np.ndarray
    """Its key and its counter. They are part of the state, and so of a checkpoint."""

    def random(self) -> float:
        """In [0, 1)."""
        self.stream[1] += 1
        return uniform(int(self.stream[0]), int(self.stream[1]))

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return low + (high - low) * self.random()

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        """By Box and Muller's transform."""
        radius = math.sqrt(-2 * math.log(1 - self.random()))
        return loc + scale * radius * math.cos(2 * math.pi * self.random())

    def integers(self, low: int, high: int | None = None) -> int:
        """From `low` to `high` − 1, or with one argument from 0 to that − 1."""
        if high is None:
            return int(low * self.random())
        return low + int((high - low) * self.random())


def _let_numba_call(method: Any) -> None:
    def find(self: Any, *arguments: Any, **keywords: Any) -> Any:
        return method if self.instance_class is Random else None

    find.__wrapped__ = method  # type: ignore[attr-defined]  # Numba binds arguments by its signature
    options = {"_nrt": False, "forceinline": True, "fastmath": False}
    overload_method(types.NamedUniTuple, method.__name__, jit_options=options, strict=False)(find)


for _method in (Random.random, Random.uniform, Random.normal, Random.integers):
    _let_numba_call(_method)
