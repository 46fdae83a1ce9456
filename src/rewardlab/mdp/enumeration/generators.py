"""Stand-ins for NumPy's and Python's random generators, which ask `Chance` for each draw.

A stand-in first gives each call to a real generator. So it raises the same errors, and its result has the
same type and shape. Only the calls that `Rules` describes give numbers; any other gives an opaque value.
"""

import copy
import inspect
import random
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from rewardlab.mdp.enumeration.draws import Draws
from rewardlab.mdp.enumeration.interruptions import Refusal
from rewardlab.mdp.enumeration.numpy_rules import Rules, unfollowed
from rewardlab.mdp.enumeration.opaque import Number


class _Uncopied:
    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise Refusal("it copies a random generator, and so may see its own draws ahead")


class NumpyGenerator(_Uncopied):
    def __init__(self, draws: Draws, real: Any, stream: Any = None) -> None:
        """`real` is a `Generator` or a `RandomState`."""
        self._draws, self._real, self._streams, self._rules = draws, real, {stream}, Rules(draws)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._real)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not callable(method := getattr(self._real, name)):
            raise Refusal(f"it uses a random generator's `{name}`")
        rule = getattr(self._rules, name, None)
        signature = rule and inspect.signature(rule)

        def draw(*arguments: Any, **options: Any) -> Any:
            if name == "seed":
                return self._seed(*arguments, **options)
            self._draws.draw_from(self._streams)
            if name == "random" and not (arguments or options):  # the usual draw, by a shorter way
                return self._draws.real(name)
            real = self._tried(method, name, arguments, options)
            if (
                rule
                and signature
                and (not (options or name == "random") or _fits(signature, arguments, options))
            ):
                return rule(real, *arguments, **options)
            is_given = any(real is own for own in (*arguments, *options.values()))
            if real is None or (is_given and type(real) is np.ndarray):
                unfollowed(f"`{name}` to change a generator or an array")
            return self._rules.opaque(name, real)

        setattr(self, name, draw)
        return draw

    def _seed(self, seed: Any = None) -> None:
        self._streams.add(self._draws.stream("RandomState", seed))

    def _tried(self, method: Any, name: str, arguments: Any, options: Any) -> Any:
        if name == "shuffle":
            return method(*map(copy.copy, arguments), **{key: copy.copy(own) for key, own in options.items()})
        return method(*arguments, **options)


def _fits(signature: inspect.Signature, arguments: Sequence[Any], options: dict[str, Any]) -> bool:
    return len(arguments) < len(signature.parameters) and options.keys() <= signature.parameters.keys()


class PythonGenerator(_Uncopied, random.Random):
    """Python builds every other method on these."""

    def __init__(self, draws: Draws, stream: Any = None) -> None:
        self._draws, self._streams, self.gauss_next = draws, {stream}, None

    def seed(self, a: Any = None, version: int = 2) -> None:
        self._streams.add(self._draws.stream("Random", a))

    def random(self) -> Any:
        self._draws.draw_from(self._streams)
        return self._draws.real("random")

    def _randbelow(self, count: int) -> int:
        self._draws.draw_from(self._streams)
        return self._draws.below(count)

    def getrandbits(self, bits: int) -> int:
        return self._randbelow(1 << bits)

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> Any:
        return self._draws.source("gauss").make(Number) if sigma else mu + 0.0

    normalvariate = gauss

    def getstate(self) -> NoReturn:
        unfollowed("a generator's `getstate` or `setstate`")

    def setstate(self, state: Any) -> NoReturn:
        self.getstate()
