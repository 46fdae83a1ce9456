"""Stand-ins for NumPy's and Python's random generators, which ask `Chance` for each draw."""

import math
import random
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from rewardlab.mdp.enumeration.chance import NEGLIGIBLE, TooManyDraws
from rewardlab.mdp.enumeration.uniform import Uniform
from rewardlab.mdp.enumeration.unknown import Doubts, Source, Unknown

_WIDEST = 50_000
Distribution = tuple[tuple[int, ...], tuple[float, ...]]
"""The possible values and their probabilities."""


class Draws:
    """The few kinds of draw from which the generators' methods are made."""

    def __init__(self, doubts: Doubts) -> None:
        self.doubts, self.chance = doubts, doubts.chance
        self.source = lru_cache(lambda name: Source(name, doubts, is_draw=True))
        self.wide = Source("integers", doubts)
        """A number from a wide range may only seed a generator, so it is doubted like an attribute."""

    def real(self, name: str) -> Uniform:
        return Uniform(self.source(name), [0.0, 1.0])

    def below(self, count: int) -> int:
        if count < 1:
            raise ValueError("there is nothing to draw from")
        if count > _WIDEST:
            return count - 1 if self.wide.is_high() else 0
        return self.chance.choose(_even(count))

    def among(self, distribution: Distribution) -> int:
        values, probabilities = distribution
        return values[self.chance.choose(probabilities)]


@lru_cache(maxsize=64)
def _even(count: int) -> tuple[float, ...]:
    return (1 / count,) * count


def _weighted(weights: Sequence[float], least: float = 0) -> Distribution:
    values = tuple(value for value, weight in enumerate(weights) if weight > least)
    total = math.fsum(weights)
    return values, tuple(weights[value] / total for value in values)


def _counts(log_probability: Callable[[int], float], first: int, last: float) -> Distribution:
    """Without its negligible tails."""
    if last > 10**6:
        raise TooManyDraws
    weights = [math.exp(log_probability(count)) for count in range(first, int(last) + 1)]
    return _weighted([0.0] * first + weights, NEGLIGIBLE)


@lru_cache(maxsize=1024)
def _binomial(n: int, p: float) -> Distribution:
    if not 0 < p < 1:
        return (int(n * p),), (1.0,)
    return _counts(
        lambda k: math.log(math.comb(int(n), k)) + k * math.log(p) + (n - k) * math.log1p(-p), 0, n
    )


@lru_cache(maxsize=1024)
def _poisson(mean: float) -> Distribution:
    if not mean:
        return (0,), (1.0,)
    return _counts(lambda k: k * math.log(mean) - mean - math.lgamma(k + 1), 0, mean + 10 * mean**0.5 + 30)


@lru_cache(maxsize=1024)
def _geometric(p: float) -> Distribution:
    return _counts(lambda k: (k - 1) * math.log1p(-p) + math.log(p), 1, 45 / p) if p < 1 else ((1,), (1.0,))


def _each(draw: Callable[..., Any], size: Any, *parameters: Any, dtype: Any = np.int64) -> Any:
    """One draw or an array of them, with the parameters broadcast as NumPy does."""
    if size is None and all(type(each) is int or type(each) is float for each in parameters):
        return draw(*parameters)
    arrays = [np.asarray(each) for each in parameters]
    drawn = np.empty(np.broadcast_shapes(*(a.shape for a in arrays)) if size is None else size, dtype)
    arrays = [np.broadcast_to(array, drawn.shape) for array in arrays]
    for index in np.ndindex(drawn.shape):
        drawn[index] = draw(*(array.item(index) for array in arrays))
    return drawn.item() if size is None and not drawn.ndim else drawn


class NumpyGenerator:
    """Both `Generator` and `RandomState`. A draw that it does not know gives an unknown number."""

    def __init__(self, draws: Draws) -> None:
        self._draws = draws

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # SciPy takes nothing else
        return np.random.Generator

    def __getattr__(self, name: str) -> Callable[..., Unknown]:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *arguments, **options: self._draws.source(name).unknown(0)

    def seed(self, seed: Any = None) -> None:
        """The check against real episodes finds out if the seed was a constant."""

    def random(self, size: Any = None, dtype: Any = None) -> Any:
        if size is None:
            return self._draws.real("random")
        return _each(self.random, size, dtype=object)

    random_sample = random

    def rand(self, *shape: int) -> Any:
        return self.random(shape or None)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return _each(lambda a, b: self._draws.real("uniform") * (b - a) + a, size, low, high, dtype=object)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Noise that is switched off is no draw."""
        if np.any(scale):
            return self._draws.source("normal").unknown(0)
        return _each(lambda mean, spread: float(mean), size, loc, scale, dtype=float)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return _each(lambda a, b: int(a) + self._draws.below(int(b - a)), size, low, high, dtype=dtype)

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: bool = False
    ) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return np.asarray(self.randint(low, np.add(high, 1) if endpoint else high, size, dtype), dtype)[()]

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0) -> Any:
        items = np.asarray(a)
        count = items.shape[axis] if items.ndim else int(items)
        if p is None and (replace or size is None):
            places = self.randint(count, size=size)
        else:
            weights = [1.0] * count if p is None else np.asarray(p, float).tolist()

            def place() -> int:
                chosen = self._draws.among(_weighted(weights))
                weights[chosen] *= replace
                return chosen

            places = _each(place, size)
        return np.take(items, places, axis) if items.ndim else places

    def permutation(self, x: Any) -> np.ndarray:
        count = len(x) if np.ndim(x) else x
        return self.choice(x, count, replace=False)

    def shuffle(self, x: Any) -> None:
        order = self.permutation(len(x))
        x[:] = x[order] if isinstance(x, np.ndarray) else [x[place] for place in order]

    def _counted(self, distribution: Callable[..., Distribution], size: Any, *parameters: Any) -> Any:
        return _each(lambda *own: self._draws.among(distribution(*own)), size, *parameters)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._counted(_binomial, size, n, p)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._counted(_poisson, size, lam)

    def geometric(self, p: Any, size: Any = None) -> Any:
        return self._counted(_geometric, size, p)

    def multinomial(self, n: int, pvals: Any) -> np.ndarray:
        counts, shares = np.zeros(len(pvals), np.int64), np.asarray(pvals, float)
        for kind in np.flatnonzero(shares):
            counts[kind] = self.binomial(n - counts.sum(), shares[kind] / shares[kind:].sum())
        return counts


class PythonGenerator(random.Random):
    """Python builds every other method on these."""

    def __init__(self, draws: Draws) -> None:
        self._draws, self.gauss_next = draws, None

    def seed(self, *arguments: Any, **options: Any) -> None:
        """As for NumPy's."""

    def random(self) -> Any:
        return self._draws.real("random")

    def _randbelow(self, count: int) -> int:
        return self._draws.below(count)

    def getrandbits(self, bits: int) -> int:
        return self._draws.below(1 << bits)

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> Any:
        return self._draws.source("gauss").unknown(0) if sigma else mu

    normalvariate = gauss
