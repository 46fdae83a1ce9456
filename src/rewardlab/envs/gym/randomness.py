"""Giving each copy of an environment its own stream of every generator that it draws from.

Environments draw from `np.random`, `random`, their spaces and generators of their own, which the seed
given to `reset` does not reach. Each such generator is seeded for each episode, and one that copies
share changes its state as the turn passes from one copy to the next.
"""

import contextlib
import itertools
import pickle
import random
import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any
from unittest import mock

import gymnasium
import numpy as np
from numpy.random import bit_generator

Path = tuple[Any, ...]
"""Attribute names and keys that lead from an environment, or from `sys.modules`, to a generator."""
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_DEPTH, _BREADTH = 4, 200


@dataclass(eq=False)
class Source:
    """A generator, and the copy whose stream it now holds."""

    get: Callable[[], Any]
    set: Callable[[Any], None]
    seed: Callable[[int], Any]
    holder: "Streams | None" = None
    outside: Any = None
    """Its state before any copy held it."""

    def hand_to(self, streams: "Streams | None") -> None:
        if self.holder is None:
            self.outside = self.get()
        else:
            self.holder.states[self] = self.get()
        self.holder, state = streams, self.outside if streams is None else streams.states[self]
        if state is not None:
            self.set(state)


def _entropy_from(seed: int) -> None:
    """NumPy seeds a generator that is made without a seed from this function."""
    draws = itertools.count(seed << 32)
    bit_generator.randbits = lambda bits: next(draws)  # type: ignore[attr-defined]


def fixed_python_entropy() -> Any:
    """Meanwhile, each `random.Random()` gets the next of 0, 1, 2 and so on as its seed."""
    seeds, real = itertools.count(), random.Random.seed

    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        real(generator, next(seeds) if a is None else a, version)

    return mock.patch.object(random.Random, "seed", seed)


def _torch(name: str, *arguments: Any) -> Any:
    import torch

    return getattr(torch.default_generator, name)(*arguments)


_GLOBALS = {
    "entropy": Source(
        partial(getattr, bit_generator, "randbits"),
        partial(setattr, bit_generator, "randbits"),
        _entropy_from,
    ),
    "numpy": Source(np.random.get_state, np.random.set_state, np.random.seed),
    "numpy's bits": Source(np.random.get_bit_generator, np.random.set_bit_generator, np.random.seed),  # type: ignore[attr-defined]
    "random": Source(random.getstate, random.setstate, random.seed),
    "torch": Source(
        partial(_torch, "get_state"), partial(_torch, "set_state"), partial(_torch, "manual_seed")
    ),
}
_own: weakref.WeakValueDictionary[int, Source] = weakref.WeakValueDictionary()


def _source(generator: Any) -> Source:
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        get, put = partial(getattr, bits, "state"), partial(setattr, bits, "state")
        return _own.setdefault(id(bits), Source(get, put, lambda seed: put(type(bits)(seed).state)))
    names = ("getstate", "setstate") if isinstance(generator, random.Random) else ("get_state", "set_state")
    return _own.setdefault(id(generator), Source(*(getattr(generator, name) for name in (*names, "seed"))))


@dataclass(frozen=True)
class Draws:
    """What an environment draws from."""

    modules: tuple[str, ...] = ("numpy", "random")
    """Of `numpy`, `random` and `torch`, whose states are dear to change.

    Without `numpy`, a copy still gets its own bit generator there, which is cheap, but drops a normal
    number that NumPy had kept for the next draw.
    """
    paths: tuple[Path, ...] = ()


class Streams:
    """One copy's states of the generators."""

    def __init__(self, draws: Draws) -> None:
        self.draws = draws
        cheap = () if "numpy" in draws.modules else ("numpy's bits",)
        self.shared = [_GLOBALS[name] for name in ("entropy", *cheap, *draws.modules)]
        self.states: dict[Source, Any] = {_GLOBALS[name]: np.random.MT19937(0) for name in cheap}

    def seed(self, seed: int, env: gymnasium.Env | None = None) -> None:
        """Take the turn, and start each stream anew."""
        self._seed(self.shared, seed)
        found = (_follow(env, path) for path in self.draws.paths if env is not None)
        own = [_source(generator) for generator in found if isinstance(generator, GENERATORS)]
        self._seed(own, seed + len(self.shared) * 0x9E3779B1)

    def _seed(self, sources: list[Source], seed: int) -> None:
        for offset, source in enumerate(sources, 1):
            self.states.setdefault(source, None)
            if source.holder is not self:
                source.hand_to(self)
            source.seed((seed + offset * 0x9E3779B1) % 2**32)

    def take_turn(self) -> None:
        for source in self.states:
            if source.holder is not self:
                source.hand_to(self)

    def release(self) -> None:
        """Give the generators back as they were, for other code to draw from."""
        for source in self.states:
            if source.holder is self:
                source.hand_to(None)


def own_generators(env: gymnasium.Env) -> dict[Path, Any]:
    """Those that its attributes, its wrappers', its action space and its modules' variables lead to."""
    found: dict[int, tuple[Path, Any]] = {}
    seen = set()

    def search(value: Any, path: Path, depth: int) -> None:
        if isinstance(value, GENERATORS) and not isinstance(value, random.SystemRandom):
            found.setdefault(id(value), (path, value))
        elif depth and id(value) not in seen and not isinstance(value, ModuleType | type):
            seen.add(id(value))
            if isinstance(value, list | tuple):
                value = dict(enumerate(value[:_BREADTH]))
            parts = value if isinstance(value, dict) else getattr(value, "__dict__", {})
            for key, part in itertools.islice(parts.items(), _BREADTH):
                # Gymnasium's generators are made on first use, by the property of this name.
                search(part, (*path, "np_random" if key == "_np_random" else key), depth - 1)

    for path, layer in reversed(list(layers(env))):
        search(layer, ("env", *path), _DEPTH)
        for name in ("action_space", "observation_space"):
            search(getattr(layer, name), ("env", *path, name), _DEPTH)
    search(env.unwrapped.action_space.np_random, ("env", "unwrapped", "action_space", "np_random"), 0)
    for kind in _classes(env):
        for name, value in vars(sys.modules.get(kind.__module__, object)).items():
            search(value, ("modules", kind.__module__, name), 0)
        for name, value in vars(kind).items():
            search(value, ("env", "unwrapped", name), 0)
    return dict(found.values())


def imports_random(env: gymnasium.Env) -> bool:
    """Whether its code could draw from `random` at a moment that no trial episode reaches."""
    methods = (method for kind in _classes(env) for method in vars(kind).values())
    namespaces = {
        id(method.__globals__): method.__globals__ for method in methods if hasattr(method, "__globals__")
    }
    return any(
        value is random or isinstance(getattr(value, "__self__", None), random.Random)
        for namespace in namespaces.values()
        for value in namespace.values()
    )


def module_states() -> dict[str, Any]:
    """The states of those of `Draws.modules` that are loaded, as values that compare."""
    torch = {"torch": _GLOBALS["torch"].get().tolist()} if "torch" in sys.modules else {}
    return {"random": random.getstate(), "numpy": pickle.dumps(np.random.get_state()), **torch}


def layers(env: gymnasium.Env, path: Path = ()) -> Iterator[tuple[Path, gymnasium.Env]]:
    yield path, env
    if isinstance(env, gymnasium.Wrapper):
        yield from layers(env.env, (*path, "env"))


def _classes(env: gymnasium.Env) -> list[type]:
    kinds = (kind for _, layer in layers(env) for kind in type(layer).__mro__)
    return [
        kind for kind in kinds if kind.__module__.split(".")[0] not in ("gymnasium", "builtins", "typing")
    ]


def _follow(env: gymnasium.Env, path: Path) -> Any:
    """None where the path leads nowhere yet, as before the first reset."""
    value: Any = {"env": env, "modules": sys.modules}
    with contextlib.suppress(AttributeError, LookupError, TypeError):
        for key in path:
            value = value[key] if isinstance(value, dict | list | tuple) else getattr(value, key)
        return value
    return None
