"""The few kinds of draw that enumeration can follow, and the seeds of the generators that make them."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cache, lru_cache
from typing import Any

from rewardlab.mdp.enumeration.chance import Chance
from rewardlab.mdp.enumeration.interruptions import Refusal
from rewardlab.mdp.enumeration.opaque import Number, Source, is_opaque
from rewardlab.mdp.enumeration.uniform import Uniform

_WIDEST = 50_000
_FEWEST_SEEDS = 10**9
"""With so many, a generator that gets a drawn seed is as good as a new one."""
Stream = tuple[Hashable, int] | None
Distribution = tuple[tuple[int, ...], tuple[float, ...]]
"""The possible values and their probabilities."""


class Seed(Number):
    """One of too many whole numbers to try, which may still seed a generator."""

    __slots__ = ("offset", "origin")

    def __init__(self, origin: Hashable, offset: int = 0) -> None:
        self.is_int, self.origin, self.offset = True, origin, offset

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return int if self.source.name == "seed" else self.need()

    def __add__(self, other: Any) -> Any:
        return type(self)(self.origin, self.offset + other) if type(other) is int else self.derived(other)

    def __mod__(self, other: Any) -> Any:
        return self if type(other) is int and other >= _FEWEST_SEEDS else self._divided(other)

    def __bool__(self) -> bool:
        return (
            self.source.name == "seed" and self.offset >= 0
        ) or self.need()  # training passes 0 once in 2³² episodes


class Draws:
    """The few kinds of draw from which the generators' methods are made."""

    def __init__(self, chance: Chance) -> None:
        self.chance, self.source = chance, cache(Source)
        self.in_run = Counter[Hashable]()
        """How many seeds this run has drawn, and how often it has used each."""
        self._drawn_from: dict[Hashable, int] = {}

    def real(self, name: str, kind: type = float) -> Uniform:
        return self.source(name).make(Uniform, self.chance, [0.0, 1.0], kind(1))

    def below(self, count: int) -> Any:
        if count <= _WIDEST:
            return self.chance.choose(_even(count))
        return self.seed("integers") if count >= _FEWEST_SEEDS else self.source("integers").make(Number, True)

    def among(self, distribution: Distribution) -> int:
        values, probabilities = distribution
        return values[self.chance.choose(probabilities)]

    def seed(self, name: str) -> Seed:
        self.in_run[name] += 1
        return self.source(name).make(Seed, (name, self.in_run[name]))

    def stream(self, algorithm: str, seed: Any) -> Stream:
        """What a generator with this seed would give, and how many such there were before it."""
        if seed is None:
            return None
        if not issubclass(type(seed), Seed):
            if is_opaque(seed):
                seed.need()
            raise Refusal(f"it gives a lasting generator the fixed seed {seed!r:.40}, so its draws repeat")
        self.in_run[key := (algorithm, seed.origin, seed.offset)] += 1
        return key, self.in_run[key]

    def draw_from(self, streams: Iterable[Stream]) -> None:
        """All that a generator has had, since which one it has now is no part of the state."""
        for key, number in filter(None, streams):
            if self._drawn_from.setdefault(key, number) != number:
                raise Refusal(
                    "it draws from two generators with the same seed, whose draws are not independent"
                )


@lru_cache(maxsize=64)
def _even(count: int) -> tuple[float, ...]:
    return (1 / count,) * count
