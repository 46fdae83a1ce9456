"""Putting the stand-in generators wherever an environment's code could find a real one."""

import gc
import os
import random
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from types import BuiltinMethodType, MethodType, ModuleType
from typing import Any

import numpy as np
from gymnasium.utils import seeding

from rewardlab.envs.gym.randomness import GENERATORS
from rewardlab.mdp.enumeration.attributes import ATOMS, is_record
from rewardlab.mdp.enumeration.generators import Draws, NumpyGenerator, PythonGenerator
from rewardlab.mdp.enumeration.unknown import Doubts, Source

_INSTALLED = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
_OURS = {*sys.stdlib_module_names, "rewardlab", "gymnasium", "numpy"}
_CONTAINERS = (list, tuple, dict, set, np.ndarray)
_METHODS = (MethodType, BuiltinMethodType, type(np.random.default_rng(0).random))


def _homes(code: Iterable[Any]) -> list[Any]:
    """The user's among these classes and their bases, and the modules of those and of these functions."""
    everything = dict.fromkeys(each for own in code for each in getattr(own, "__mro__", [own]))
    theirs = [
        each for each in everything if str(getattr(each, "__module__", "os")).partition(".")[0] not in _OURS
    ]
    modules = dict.fromkeys(sys.modules.get(each.__module__) for each in theirs)
    return [*(each for each in theirs if isinstance(each, type)), *filter(None, modules)]


def variables_of(code: Iterable[Any]) -> dict[str, Any]:
    """The data that the classes and functions can share between copies, also through other modules."""
    homes, theirs = _homes(code), set(_uninstalled_modules())
    homes += [
        own for home in homes for own in vars(home).values() if type(own) is ModuleType and own in theirs
    ]
    return {
        f"{home.__name__}.{name}": value
        for home in homes
        for name, value in vars(home).items()
        if not name.startswith("__") and (home.__name__ != "__main__" or name.isupper())
        if type(value) in ATOMS or type(value) in _CONTAINERS or (is_record(value) and not callable(value))
    }


def _uninstalled_modules() -> Iterator[ModuleType]:
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if file and not file.startswith(_INSTALLED) and name.partition(".")[0] not in _OURS:
            yield module


class StandIns:
    def __init__(self, doubts: Doubts) -> None:
        self.draws = draws = Draws(doubts)
        self.numpy, self.python = NumpyGenerator(draws), PythonGenerator(draws)
        self.entropy = Source("os.urandom", doubts)
        """A random name for an episode does no harm, so these bytes are doubted like an attribute."""
        self._thread, self._urandom = threading.current_thread(), os.urandom
        makers = {np.random.default_rng: self.numpy, seeding.np_random: (self.numpy, 0)}
        classes = {
            np.random.RandomState: self.numpy,
            random.Random: self.python,
            random.SystemRandom: self.python,
        }
        self._functions: dict[int, Any] = {id(np.random.seed): self.numpy.seed, id(os.urandom): self._bytes}
        for real, stand_in in (*makers.items(), *classes.items()):
            make = partial(self._unless_seeded, real, stand_in)
            self._functions[id(real)] = _class_like(real, make) if isinstance(real, type) else make

    def _unless_seeded(self, make: Any, stand_in: Any, seed: Any = None) -> Any:
        """Enumeration resets without a seed, so one that is given here was drawn, or is a constant."""
        is_drawn = self.draws.wide in self.draws.doubts.consulted
        return stand_in if seed is None or seed is stand_in or is_drawn else make(seed)

    def of(self, value: Any) -> Any:
        """The stand-in for a generator, one of its methods or a function that makes one; else None."""
        if issubclass(type(value), GENERATORS):
            return self.python if isinstance(value, random.Random) else self.numpy
        if type(value) in _METHODS and issubclass(
            type(owner := getattr(value, "__self__", None)), GENERATORS
        ):
            return getattr(self.of(owner), value.__name__)
        return self._functions.get(id(value))

    def replace_in(self, attributes: Any, parts: list[Any]) -> None:
        """For good: among an object's attributes, and in the containers that those lead to."""
        odd = {id(part): part for part in parts if type(part) not in _CONTAINERS}
        for distribution in filter(_is_scipys, odd.values()):
            distribution.random_state = self.numpy
        found = {key: stand_in for key, part in odd.items() if (stand_in := self.of(part)) is not None}
        is_nested = not found.keys().isdisjoint(map(id, gc.get_referents(*parts)))
        containers: list[Any] = [part for part in parts if isinstance(part, dict | list)] if is_nested else []
        for container in [attributes, *containers]:
            for key, value in list(
                container.items() if isinstance(container, dict) else enumerate(container)
            ):
                if id(value) in found:
                    container[key] = found[id(value)]

    @contextmanager
    def installed(self, code: Iterable[Any]) -> Iterator[None]:
        """For a while, in these classes and in the modules that they may use."""
        owners = dict.fromkeys([*_homes(code), *_uninstalled_modules()])
        found = [
            (owner, name, value, stand_in)
            for owner in (*owners, random, np.random, seeding, os)
            for name, value in vars(owner).items()
            if (stand_in := self.of(value)) is not None
        ]
        found += [
            (value, "random_state", value.random_state, self.numpy)
            for owner in (*owners, *filter(None, [sys.modules.get("scipy.stats")]))
            for value in vars(owner).values()
            if _is_scipys(value)
        ]
        imported = set(sys.modules)
        try:
            for owner, name, _, stand_in in found:
                setattr(owner, name, stand_in)
            yield
        finally:
            for owner, name, value, _ in found:
                setattr(owner, name, value)
            real = {id(stand_in): value for _, _, value, stand_in in found}
            real |= {id(self.numpy): np.random.default_rng(), id(self.python): random.Random()}
            for module in sys.modules.keys() - imported:  # it may have kept a stand-in
                variables = getattr(sys.modules[module], "__dict__", {})
                variables.update({name: real[id(own)] for name, own in variables.items() if id(own) in real})

    def _bytes(self, count: int) -> bytes:
        if threading.current_thread() is not self._thread:
            return self._urandom(count)
        return (b"\xff" if self.entropy.is_high() else b"\0") * count


def _is_scipys(value: Any) -> bool:
    """Whether it is a distribution, which keeps a generator of its own."""
    return str(type(value).__module__).startswith("scipy.stats") and hasattr(type(value), "random_state")


def _class_like(real: type, make: Callable[..., Any]) -> type:
    """It serves in `isinstance` and as a base class, as the real one does."""

    class Maker(type):
        def __call__(cls, *arguments: Any, **options: Any) -> Any:
            if cls.__base__ is real:
                return make(*arguments, **options)
            return super().__call__(*arguments, **options)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real) if cls.__base__ is real else super().__instancecheck__(value)

    return Maker(real.__name__, (real,), {})
