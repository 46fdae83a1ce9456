"""A stand-in for each source of chance that the user's code could find: generators, entropy and the time."""

import os
import random
import sys
import threading
import time
import timeit
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from types import BuiltinMethodType, MethodType
from typing import Any
from unittest import mock

import numpy as np
from gymnasium.utils import seeding
from numpy.random import bit_generator

from rewardlab.mdp.enumeration.chance import Chance
from rewardlab.mdp.enumeration.draws import Draws
from rewardlab.mdp.enumeration.generators import NumpyGenerator, PythonGenerator
from rewardlab.mdp.enumeration.interruptions import Refusal
from rewardlab.mdp.enumeration.objects import is_library, is_scipys
from rewardlab.mdp.enumeration.opaque import Number, Value, is_opaque

Generator, RandomState, Random = np.random.Generator, np.random.RandomState, random.Random
_KINDS = {Generator: Generator, RandomState: RandomState, Random: Random, random.SystemRandom: Random}
"""A subclass may draw in its own way, and gets no stand-in."""
_METHODS = (MethodType, BuiltinMethodType, type(np.random.default_rng(0).random))
_TIMERS = [
    f"{name}{unit}"
    for name in ("time", "perf_counter", "monotonic", "process_time", "thread_time")
    for unit in ("", "_ns")
]
_DATES = ("gmtime", "localtime", "ctime", "strftime")


class StandIns:
    def __init__(self, chance: Chance) -> None:
        self.draws = Draws(chance)
        self._real: dict[type, Any] = {Generator: np.random.default_rng(0), RandomState: RandomState(0)}
        self._nth = cache(lambda kind, stream, number: self._new(kind, stream))
        """A state refers to a generator by identity, so each reset must get the same ones."""
        self._for_real: dict[int, tuple[Any, Any]] = {}
        self._thread, self._is_seeding = threading.current_thread(), False
        new_bits = bit_generator.randbits  # type: ignore[attr-defined]
        self._functions: dict[int, Any] = {}
        self._functions |= {
            id(np.random.default_rng): partial(self._make, np.random.default_rng, Generator),
            id(seeding.np_random): partial(self._with_its_seed, seeding.np_random),
            id(np.random.seed): self.of(np.random.mtrand._rand).seed,
            id(os.urandom): self._entropy(os.urandom, "os.urandom"),
            id(new_bits): self._entropy(new_bits, "BitGenerator()"),
        }
        for real, kind in _KINDS.items():
            if real is not Generator:
                self._functions[id(real)] = _class_like(real, partial(self._make, real, kind))
        for name in (*_TIMERS, *_DATES):
            self._functions[id(getattr(time, name))] = self._timer(getattr(time, name), name)

    def _new(self, kind: type, stream: Any) -> Any:
        if kind is Random:
            return PythonGenerator(self.draws, stream)
        return NumpyGenerator(self.draws, self._real[kind], stream)

    def _make(self, real: Any, kind: type, seed: Any = None, x: Any = None) -> Any:
        """With a fixed seed it is a real one, whose draws are no matter of chance."""
        seed = x if seed is None else seed  # as `Random` names it
        if type(seed) is NumpyGenerator:
            return seed
        if seed is not None and not is_opaque(seed):
            self._is_seeding = True  # `RandomState` takes entropy first, and then its seed
            try:
                return real(seed)
            finally:
                self._is_seeding = False
        stream = self.draws.stream(kind.__name__, seed)
        self.draws.in_run[kind, stream] += 1
        return self._nth(kind, stream, self.draws.in_run[kind, stream])

    def _with_its_seed(self, real: Any, seed: Any = None) -> tuple[Any, Any]:
        if seed is not None and not is_opaque(seed):
            return real(seed)
        seed = self.draws.seed("np_random_seed") if seed is None else seed
        return self._make(None, Generator, seed), seed

    def _is_in_step(self) -> bool:
        return threading.current_thread() is self._thread and bool(sys.gettrace()) and not self._is_seeding

    def _seeding(self, real: Callable[..., None]) -> Callable[..., None]:
        """For Python's generators that were made behind our back, as one of a subclass is."""

        def seed(generator: Any, a: Any = None, version: int = 2) -> None:
            if a is None and self._is_in_step():
                raise Refusal(f"it makes a generator, a {type(generator).__name__}, that cannot be followed")
            real(generator, a, version)

        return seed

    def _entropy(self, real: Callable[[int], Any], name: str) -> Callable[[int], Any]:
        def entropy(count: int) -> Any:
            return self.draws.source(name).make(Value) if self._is_in_step() else real(count)

        return entropy

    def _timer(self, real: Callable[..., Any], name: str) -> Callable[..., Any]:
        """Libraries, such as `logging`, get the real time."""

        def timer(*arguments: Any) -> Any:
            if threading.current_thread() is not self._thread or is_library(
                sys._getframe(1).f_globals.get("__name__")
            ):
                return real(*arguments)
            return self.draws.source(f"time.{name}").make(Number if name in _TIMERS else Value)

        return timer

    def of(self, value: Any) -> Any:
        """The stand-in for a generator, one of its methods or a function that makes one; else None."""
        if id(value) in self._functions:
            return self._functions[id(value)]
        if kind := _KINDS.get(type(value)):
            if id(value) not in self._for_real:
                self._for_real[id(value)] = value, self._new(kind, None)
            return self._for_real[id(value)][1]
        if type(value) in _METHODS and type(owner := getattr(value, "__self__", None)) in _KINDS:
            return getattr(self.of(owner), value.__name__)
        return None

    def put_into(self, value: Any, undo: ExitStack) -> None:
        """If it is one of SciPy's distributions."""
        if is_scipys(value) and (stand_in := self.of(value.random_state)):
            undo.callback(setattr, value, "random_state", value.random_state)
            value.random_state = stand_in

    def install(self, undo: ExitStack) -> None:
        """In the libraries' own modules."""
        for module in (random, np.random, bit_generator, seeding, os, time, timeit):
            for name, value in list(vars(module).items()):
                if (stand_in := self.of(value)) is not None:
                    undo.callback(setattr, module, name, value)
                    setattr(module, name, stand_in)
        undo.enter_context(mock.patch.object(Random, "seed", self._seeding(Random.seed)))
        shared = np.random.mtrand._rand
        undo.enter_context(mock.patch.object(np.random.mtrand, "_rand", self.of(shared)))
        for value in list(vars(sys.modules.get("scipy.stats", object)).values()):
            self.put_into(value, undo)


def _class_like(real: type, make: Callable[..., Any]) -> type:
    """It serves in `isinstance` and as a base class, as the real one does."""

    class Maker(type):
        def __call__(cls, *arguments: Any, **options: Any) -> Any:
            if cls.__base__ is real:
                return make(*arguments, **options)
            return super().__call__(*arguments, **options)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real) if cls.__base__ is real else super().__instancecheck__(value)

    return Maker(real.__name__, (real,), {"__module__": __name__})
