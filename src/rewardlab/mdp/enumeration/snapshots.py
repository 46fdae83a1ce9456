"""What some objects hold at one moment, for a quick and exact test of whether they still do."""

import gc
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from operator import is_
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from rewardlab.mdp.enumeration.objects import CONTAINERS, is_bookkeeping, parts_of

_FIXED = (
    tuple,
    frozenset,
    MethodType,
    BuiltinFunctionType,
    FunctionType,
    property,
    staticmethod,
    classmethod,
)


def reader_of(value: Any) -> Callable[[], Any] | None:
    """For an object that is not understood: all that it shows of itself. None if it shows nothing."""
    if hasattr(type(value), "cache_info"):  # so that any call of a cached function is a change
        return value.cache_info
    if "random" in getattr(getattr(getattr(value, "py_func", None), "__code__", None), "co_names", ()):
        return None  # Numba has a generator of its own
    try:
        pickle.dumps(value)
    except Exception:  # it may have code of its own for that
        return None
    return partial(pickle.dumps, value)


def namespace_of(owner: Any) -> dict[str, Any]:
    """The very dictionary of a module or a class."""
    return vars(owner) if type(owner) is ModuleType else gc.get_referents(vars(owner))[0]


class Snapshot:
    """References are compared by identity, so no code of the user's has a say. Most of it runs in C."""

    def __init__(self, objects: Iterable[Any] = ()) -> None:
        self.linked: list[Any] = []
        self.readers: list[Callable[[], Any]] = []
        for value in objects:
            kind = type(value)
            if kind in _FIXED or issubclass(kind, type | ModuleType):
                continue
            if kind is np.ndarray:
                self.readers.append(value.tobytes)
            elif kind is CellType or issubclass(kind, CONTAINERS) or parts_of(value) is not None:
                self.linked.append(value)
            elif reader := reader_of(value):
                self.readers.append(reader)
        self.sized = [value for value in self.linked if issubclass(type(value), CONTAINERS)]
        self.dicts = [value for value in self.sized if issubclass(type(value), dict)]
        self.links, self.keys, self.sizes, self.read = self._now()

    def _now(self) -> tuple[list[Any], list[Any], list[int], list[Any]]:
        keys = list(chain.from_iterable(map(dict.keys, self.dicts)))
        read = [reader() for reader in self.readers]
        return gc.get_referents(*self.linked), keys, list(map(len, self.sized)), read

    def extend(self, other: "Snapshot") -> None:
        for name, own in vars(self).items():
            own += getattr(other, name)

    def holds(self) -> bool:
        links, keys, sizes, read = self._now()
        is_alike = sizes == self.sizes and read == self.read and len(links) == len(self.links)
        return is_alike and all(map(is_, links, self.links)) and all(map(is_, keys, self.keys))


def restorer(objects: Sequence[Any]) -> Callable[[], None]:
    """It puts back what they hold now, so that no stand-in stays behind in the user's own variables."""
    copies = [(own, own.copy()) for own in objects if type(own) in (*CONTAINERS, defaultdict, Counter)]
    cells = [(own, own.cell_contents) for own in objects if type(own) is CellType and gc.get_referents(own)]

    def restore() -> None:
        for own, copy in copies:
            own.clear()
            (own.update if isinstance(own, dict | set) else own.extend)(copy)
        for own, content in cells:
            own.cell_contents = content

    snapshot = Snapshot([own for own, _ in (*copies, *cells)])
    return lambda: None if snapshot.holds() else restore()


class Namespace:
    """The same for the names of an object, a class or a module, which can tell those that have changed."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.names, self.saved = names, dict(names)

    def changed(self) -> set[str]:
        now, saved = self.names, self.saved
        return {
            name
            for name in now.keys() | saved.keys()
            if name not in now or name not in saved or now[name] is not saved[name]
        }

    def changed_by_user(self) -> set[str]:
        return {name for name in self.changed() if not is_bookkeeping(name, self.names.get(name))}

    def restore(self, owner: Any) -> None:
        for name in self.changed_by_user():
            if name in self.saved:
                setattr(owner, name, self.saved[name])
            else:
                delattr(owner, name)
