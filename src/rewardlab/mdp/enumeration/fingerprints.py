"""A digest of all that some objects and their code can reach, as they are in this process."""

import hashlib
import io
import pickle
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from rewardlab.core.digests import nested_code
from rewardlab.envs.gym.randomness import GENERATORS
from rewardlab.mdp.enumeration.objects import ATOMS, is_bookkeeping, is_inert, is_library, is_scipys, parts_of
from rewardlab.mdp.enumeration.reading import BY_NAME, imports_of, names_in


def fingerprint(*roots: Any) -> str:
    """It errs towards a difference. Generators count without their state, since they get stand-ins."""
    return _Walk(roots).digest()


class _Walk:
    def __init__(self, roots: Iterable[Any]) -> None:
        self.total, self.met, self.places = hashlib.sha256(), list[Any](), dict[int, int]()
        self.names, self.modules = set[str](), list[ModuleType]()
        """The names in the user's code, and the user's modules."""
        self._add(roots)

    def digest(self) -> str:
        done, named = 0, set[tuple[str, str]]()
        while done < len(self.met):
            self._add(self._contents(self.met[done]))
            done += 1
            for module in self.modules if done == len(self.met) else ():
                names = vars(module).keys() if self.names & BY_NAME else self.names & vars(module).keys()
                for name in sorted(name for name in names if (module.__name__, name) not in named):
                    named.add((module.__name__, name))
                    self._add(_pairs({name: vars(module)[name]}))
        return self.total.hexdigest()

    def _add(self, parts: Iterable[Any]) -> None:
        """An object counts by the place at which it was first met, so sharing counts too."""
        shown = []
        for part in parts:
            if type(part) not in ATOMS and id(part) not in self.places:
                self.places[id(part)] = len(self.met)
                self.met.append(part)
            shown.append(part if type(part) in ATOMS else [self.places[id(part)]])
        self.total.update(ascii(shown).encode())

    def _contents(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        if kind in (tuple, list, set, frozenset):
            return kind.__name__, *value
        if kind is dict:
            return "dict", *value, *value.values()
        if kind is np.ndarray:
            content = b"" if value.dtype.hasobject else value.tobytes()
            return str(value.dtype), *value.shape, hashlib.sha256(content).digest(), *(parts_of(value) or ())
        if kind is CodeType:
            return (
                value.co_code,
                value.co_exceptiontable,
                *value.co_names,
                *value.co_varnames,
                *value.co_consts,
            )
        if issubclass(kind, type | ModuleType | FunctionType):
            return self._code(value)
        if not is_inert(value) and (parts := parts_of(value)) is not None:
            return kind, *_details(value), *parts
        if not (issubclass(kind, (*GENERATORS, EnvSpec)) or kind.__module__.startswith("rewardlab.envs")):
            with suppress(Exception):  # one that shows nothing is refused, if code names it
                return kind, *_pickled(value)
        return (kind,)

    def _code(self, value: Any) -> Iterator[Any]:
        yield getattr(value, "__qualname__", value.__name__)
        if is_inert(value):
            yield getattr(value, "__module__", None)
        elif issubclass(type(value), ModuleType):
            self.modules.append(value)
        elif issubclass(type(value), type):
            yield from (type(value), *value.__bases__, *_pairs(vars(value)))
        else:
            yield from (value.__code__, *(parts_of(value) or ()))
            if not is_library((variables := value.__globals__).get("__name__")):
                for code in nested_code(value):
                    self.names |= (names := names_in(code))
                    yield from _pairs({name: variables[name] for name in sorted(names & variables.keys())})
                    yield from map(sys.modules.get, sorted(imports_of(code, variables)))


def _details(value: Any) -> Iterable[Any]:
    """Those that are not among an object's references."""
    kind = type(value)
    if issubclass(kind, dict):
        return dict.keys(value)
    if issubclass(kind, deque):
        return [value.maxlen]
    if kind is BuiltinFunctionType:
        return [value.__name__]
    return [type(value.dist)] if is_scipys(value) else ()


def _pickled(value: Any) -> list[Any]:
    """With the classes and functions in it, which a pickle only names."""
    code = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if not issubclass(type(part), type | FunctionType):
                return None
            code.append(part)
            return len(code)

    Pickler(file := io.BytesIO()).dump(value)
    return [file.getvalue(), *code]


def _pairs(names: Any) -> Iterator[Any]:
    for name, value in list(names.items()):
        if not is_bookkeeping(name, value):
            yield from (name, value)
