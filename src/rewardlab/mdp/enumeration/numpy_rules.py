"""What the methods of NumPy's generators do, in terms of the draws that can be followed."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np

from rewardlab.mdp.enumeration.chance import NEGLIGIBLE
from rewardlab.mdp.enumeration.draws import Distribution, Draws
from rewardlab.mdp.enumeration.interruptions import Refusal
from rewardlab.mdp.enumeration.opaque import Number, Value, is_opaque
from rewardlab.mdp.enumeration.uniform import Uniforms

_MOST_COUNTED, _MOST_REALS = 10**6, 1_000


def _weighted(weights: Sequence[float], least: float = 0) -> Distribution:
    values = tuple(value for value, weight in enumerate(weights) if weight > least)
    total = math.fsum(weights)
    return values, tuple(weights[value] / total for value in values)


def _counts(log_probability: Callable[[int], float], first: int, last: float) -> Distribution:
    """Without its negligible tails."""
    if last > _MOST_COUNTED:
        raise Refusal(f"one of its draws has over {_MOST_COUNTED:,} results")
    weights = [math.exp(log_probability(count)) for count in range(first, int(last) + 1)]
    return _weighted([0.0] * first + weights, NEGLIGIBLE)


@lru_cache(maxsize=1024)
def _binomial(n: int, p: float) -> Distribution:
    if not 0 < p < 1:
        return (int(n) * (p >= 1),), (1.0,)
    n = int(n)
    most = min(n, n * p + 10 * (n * p) ** 0.5 + 30)
    return _counts(lambda k: math.log(math.comb(n, k)) + k * math.log(p) + (n - k) * math.log1p(-p), 0, most)


@lru_cache(maxsize=1024)
def _poisson(mean: float) -> Distribution:
    if not mean:
        return (0,), (1.0,)
    return _counts(lambda k: k * math.log(mean) - mean - math.lgamma(k + 1), 0, mean + 10 * mean**0.5 + 30)


@lru_cache(maxsize=1024)
def _geometric(p: float) -> Distribution:
    return _counts(lambda k: (k - 1) * math.log1p(-p) + math.log(p), 1, 45 / p) if p < 1 else ((1,), (1.0,))


def _like(real: Any, draw: Callable[..., Any], *parameters: Any) -> Any:
    """One draw for each number of the real result, with the parameters broadcast as NumPy does."""
    if type(real) is not np.ndarray:
        drawn = draw(*(own.item() if isinstance(own, np.ndarray | np.generic) else own for own in parameters))
        return drawn if is_opaque(drawn) else type(real)(drawn)
    arrays = [np.broadcast_to(own, real.shape) for own in parameters]
    result = np.empty(real.shape, object if real.dtype.kind == "f" else real.dtype)
    for index in np.ndindex(real.shape):
        result[index] = draw(*(array.item(index) for array in arrays))
    return result


def unfollowed(call: str) -> NoReturn:
    raise Refusal(f"it calls {call}, which cannot be followed")


class Rules:
    """NumPy's methods, with the result of a real generator before their own arguments."""

    def __init__(self, draws: Draws) -> None:
        self.draws = draws

    def _real(self, name: str, real: Any, low: Any = 0.0, high: Any = 1.0) -> Any:
        kind = np.float64 if type(real) is np.ndarray else float
        if np.size(real) > _MOST_REALS:
            return self.opaque(name, real)
        drawn = _like(real, lambda a, b: self.draws.real(name, kind) * float(b - a) + float(a), low, high)
        if type(real) is not np.ndarray:
            return drawn
        return self.draws.source(name).make(Uniforms, drawn) if real.size else real

    def random(self, real: Any, size: Any = None) -> Any:
        return self._real("random", real)

    random_sample = random

    def rand(self, real: Any, *shape: int) -> Any:
        return self._real("random", real)

    def uniform(self, real: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self._real("uniform", real, low, high)

    def normal(self, real: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Noise that is switched off is no draw."""
        return self.opaque("normal", real) if np.any(scale) else real

    def opaque(self, name: str, real: Any) -> Any:
        if type(real) is np.ndarray and not real.size:
            return real
        return self.draws.source(name).make(Number if type(real) in (int, float) else Value)

    def integers(
        self,
        real: Any,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = None,
        endpoint: bool = False,
    ) -> Any:
        """NumPy cuts a bound's fraction off."""
        low, high = (0, low) if high is None else (low, high)
        if type(real) is np.ndarray and any(np.any(np.mod(bound, 1)) for bound in (low, high)):
            unfollowed("`integers` for an array, with bounds that are not whole")
        return _like(
            real, lambda a, b: int(a) + self.draws.below(int(b) - int(a) + bool(endpoint)), low, high
        )

    randint = integers

    def choice(
        self,
        real: Any,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        if not (shuffle or replace) and p is None:
            unfollowed("`choice` with replace=False and shuffle=False")
        items = np.asarray(a)
        count = items.shape[axis] if items.ndim else int(items)
        shape = 0 if size is None else np.empty(size, int)
        if p is None and (replace or size is None):
            places = _like(shape, self.draws.below, count)
        else:
            places = self._places(
                shape, [1.0] * count if p is None else np.asarray(p, float).tolist(), replace
            )
        if items.ndim:
            return np.take(items, places, axis)
        return places if type(real) is np.ndarray or is_opaque(places) else type(real)(places)

    def _places(self, shape: Any, weights: list[float], replace: bool) -> Any:
        def place() -> int:
            chosen = self.draws.among(_weighted(weights))
            weights[chosen] *= bool(replace)
            return chosen

        return _like(shape, place)

    def _order(self, count: int) -> np.ndarray:
        return self._places(np.empty(count, int), [1.0] * count, replace=False)

    def permutation(self, real: Any, x: Any, axis: int = 0) -> Any:
        return np.take(x, self._order(real.shape[axis]), axis) if np.ndim(x) else self._order(len(real))

    def shuffle(self, real: Any, x: Any, axis: int = 0) -> None:
        if type(x) is np.ndarray:
            x[...] = np.take(x, self._order(x.shape[axis]), axis)
        elif x.__class__ in (list, deque):
            for place, item in enumerate([x[place] for place in self._order(len(x))]):
                x[place] = item
        else:
            unfollowed(f"`shuffle` on a {type(x).__name__}")

    def _counted(self, distribution: Callable[..., Distribution], real: Any, *parameters: Any) -> Any:
        return _like(real, lambda *own: self.draws.among(distribution(*own)), *parameters)

    def binomial(self, real: Any, n: Any, p: Any, size: Any = None) -> Any:
        return self._counted(_binomial, real, n, p)

    def poisson(self, real: Any, lam: Any = 1.0, size: Any = None) -> Any:
        return self._counted(_poisson, real, lam)

    def geometric(self, real: Any, p: Any, size: Any = None) -> Any:
        return self._counted(_geometric, real, p)

    def multinomial(self, real: Any, n: Any, pvals: Any, size: Any = None) -> Any:
        """The last kind gets what the others leave, whatever its own probability."""
        counts = np.zeros_like(real)
        totals, shares = np.broadcast_to(n, real.shape[:-1]), np.broadcast_to(pvals, real.shape)
        for index in np.ndindex(totals.shape):
            left, rest = int(totals[index]), 1.0
            for kind, share in enumerate(shares[index].tolist()[:-1]):
                is_all = share > 0 and rest - share < 1e-15
                counts[index][kind] = self.draws.among(
                    _binomial(left, 1 if is_all else share and share / rest)
                )
                left, rest = left - int(counts[index][kind]), rest - share
            counts[index][-1] = left
        return counts
