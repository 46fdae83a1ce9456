"""What some objects hold at one moment, for a quick and exact test of whether they still do."""

import gc
import io
import pickle
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial
from itertools import chain
from operator import is_
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from rewardlab.mdp.enumeration.guards import Guard
from rewardlab.mdp.enumeration.objects import (
    CONTAINERS,
    attributes_of,
    is_bookkeeping,
    is_record,
    is_scipys,
    parts_of,
)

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
    if type(value) is ContextVar:
        return partial(value.get, None)
    try:
        _pickled(value)
    except Exception:  # it may have code of its own for that
        return None
    return partial(_pickled, value)


def _pickled(value: Any) -> bytes:
    """Without a memo, whose content depends on who else refers to a part."""
    pickler = pickle.Pickler(file := io.BytesIO())
    pickler.fast = True
    pickler.dump(value)
    return file.getvalue()


def _kind_of_generator(distribution: Any) -> type:
    """A real one, in place of our stand-in, would move on unseen."""
    return type(distribution.random_state)


def namespace_of(owner: Any) -> dict[str, Any]:
    """The very dictionary of a module or a class."""
    return vars(owner) if type(owner) is ModuleType else gc.get_referents(vars(owner))[0]


class Snapshot:
    """References are compared by identity, so no code of the user's has a say. Most of it runs in C."""

    def __init__(self, objects: Iterable[Any] = ()) -> None:
        self.linked: list[Any] = []
        self.alive: list[Any] = []
        self.readers: list[Callable[[], Any]] = []
        for value in objects:
            kind = type(value)
            if kind in _FIXED or issubclass(kind, type | ModuleType):
                continue
            if kind is np.ndarray and parts_of(value) is not None:
                self.readers += [value.tobytes, partial(getattr, value, "shape")]
                self.alive.append(parts_of(value))  # so that no new item gets an old one's address
            elif kind is CellType or issubclass(kind, CONTAINERS) or parts_of(value) is not None:
                self.linked.append(value)
                self.readers += [partial(_kind_of_generator, value)] * is_scipys(value)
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


def restorer(objects: Iterable[Any]) -> Callable[[], None]:
    """It puts back what they hold now, since other copies of the environment may share them."""
    saved = [(own, content) for own in objects if (content := _content_of(own)) is not None]
    snapshot = Snapshot(own for own, _ in saved)

    def restore() -> None:
        if not snapshot.holds():
            for own, content in saved:
                if not _is_same(_content_of(own), content):
                    _put_back(own, content)

    return restore


def _content_of(value: Any) -> Any:
    """None unless it has any that can be put back."""
    kind = type(value)
    if issubclass(kind, CONTAINERS) and not issubclass(kind, Guard):
        return dict(value) if issubclass(kind, dict) else list(value)
    if kind is np.ndarray:
        return value.copy() if value.flags.writeable else None
    if kind is CellType:
        return gc.get_referents(value) or None
    return dict(attributes_of(value)) if is_record(kind) and hasattr(kind, "__slots__") else None


def _is_same(now: Any, before: Any) -> bool:
    if now is None or type(now) is np.ndarray:
        return now is None or now.shape != before.shape or now.tobytes() == before.tobytes()
    now, before = ([*own, *own.values()] if type(own) is dict else own for own in (now, before))
    return len(now) == len(before) and all(map(is_, now, before))


def _put_back(value: Any, content: Any) -> None:
    """By the built-in methods, and not by a subclass's."""
    if isinstance(value, CONTAINERS):
        base: Any = next(kind for kind in (OrderedDict, *CONTAINERS) if isinstance(value, kind))
        base.clear(value)
        (base.update if isinstance(value, dict | set) else base.extend)(value, content)
    elif type(value) is np.ndarray:
        value[...] = content
    elif type(value) is CellType:
        (value.cell_contents,) = content
    else:
        for name, part in content.items():
            object.__setattr__(value, name, part)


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

    def restore(self, kind: type | None) -> None:
        """A class must be told of each change."""
        for name in self.changed_by_user():
            if kind is None:
                self.names.pop(name, None)
                self.names |= {name: self.saved[name]} if name in self.saved else {}
            elif name in self.saved:
                setattr(kind, name, self.saved[name])
            else:
                delattr(kind, name)
