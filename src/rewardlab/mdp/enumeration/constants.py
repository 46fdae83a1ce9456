"""All that the user's code can reach apart from the changing attributes. No step may change any of it."""

import gc
from collections.abc import Callable, Container, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rewardlab.mdp.enumeration import calls
from rewardlab.mdp.enumeration.guards import LARGE, Guard, guard_classes, guard_of
from rewardlab.mdp.enumeration.objects import (
    ATOMS,
    HANDLES,
    is_bookkeeping,
    is_inert,
    is_library,
    joined,
    parts_of,
)
from rewardlab.mdp.enumeration.snapshots import Namespace, Snapshot, namespace_of, reader_of, restorer
from rewardlab.mdp.enumeration.stand_ins import StandIns

_LARGE_ARRAY = 1 << 16
"""In bytes."""


@dataclass(frozen=True)
class Place:
    """Where something is kept."""

    name: str
    is_shared: bool
    """Between copies of the environment, as a global variable is. Otherwise it is an attribute."""


def reachable(
    roots: Iterable[Any], stops: Callable[[Any], bool], prepare: Callable[[Any], None] | None = None
) -> list[Any]:
    """All that they lead to, short of where it stops. `prepare` may change an object's parts first."""
    found: dict[int, Any] = {}
    waiting = list(roots)
    while waiting:
        value = waiting.pop()
        kind = type(value)
        if kind in ATOMS or id(value) in found or stops(value):
            continue
        if kind is tuple:
            found[id(value)] = value
            waiting += value
            continue
        if prepare:
            prepare(value)
        if not is_inert(value):
            found[id(value)] = value
            waiting += parts_of(value) or ()
    return list(found.values())


class Constants:
    """It also puts the stand-ins wherever it finds a generator, and takes all back when `undo` closes."""

    def __init__(self, stand_ins: StandIns, undo: ExitStack, compares_all: bool) -> None:
        self.stand_ins, self.undo, self.compares_all = stand_ins, undo, compares_all
        self.objects: dict[int, Any] = {}
        """By id."""
        self.layers: Container[int] = ()
        """The ids of the environment and its wrappers."""
        self.apart: Container[int] = ()
        """The ids of the objects whose attributes are added one by one."""
        self.modules: list[ModuleType] = []
        """The user's that it has met."""
        self.unwatched: dict[Place, Any] = {}
        """Objects that show nothing of what they hold."""
        self._whole: list[tuple[Place, Snapshot]] = []
        self._namespaces: dict[int, tuple[Place, Namespace]] = {}
        self._names, self._always, self._always_ids = Snapshot(), Snapshot(), set[int]()
        """The first of the namespaces, and the second of all else that no guard stands before."""
        self._guard_classes, self._guards = guard_classes(self._touch), dict[int, Any]()
        self._originals: dict[int, Any] = {}
        self._touched: dict[int, Snapshot] = {}
        self._behind_guards: dict[int, Snapshot] = {}
        self._locked: set[int] = set()
        self._redirected: set[FunctionType] = set()

    def add_names(self, place: Place, names: dict[str, Any], owner: Any = None) -> None:
        """Each must go on naming the same value. `owner` is the class, if they are one's."""
        if id(names) not in self._namespaces:
            self._namespaces[id(names)] = place, Namespace(names)
            self._names.extend(Snapshot([names]))
            self.undo.callback(self._namespaces[id(names)][1].restore, owner)

    def add(self, place: Place, value: Any, stops: Container[int]) -> list[Any]:
        """The value and all that it leads to, which is returned."""
        found = reachable([value], lambda own: id(own) in stops or self._is_class(own), self._prepare)
        found += [self._originals[id(own)] for own in found if id(own) in self._originals]
        self.objects.update(zip(map(id, found), found, strict=True))
        for own in found:
            kind = type(own)
            if kind in (tuple, list, dict):
                continue
            if kind is ModuleType:
                self.modules += [own] * (own not in self.modules)
                self.add_names(Place(own.__name__, True), namespace_of(own))
            elif kind is np.ndarray and own.nbytes > _LARGE_ARRAY and not self.compares_all:
                self._lock(own)
            elif parts_of(own) is None:
                self._add_unknown(place, own)
        if found:
            self._whole.append((place, Snapshot(found)))
            self._watch_always(value, stops)
            self.undo.callback(restorer([own for own in found if id(own) not in self._locked]))
        return found

    def _add_unknown(self, place: Place, value: Any) -> None:
        self._is_class(type(value))
        if not (reader := reader_of(value)):
            self.unwatched[place] = value
        elif hasattr(type(value), "cache_clear"):  # it may come to hold a stand-in
            before = reader()
            self.undo.callback(lambda: reader() == before or value.cache_clear())

    def add_holder(self, name: str, holder: Any) -> None:
        """Once its attributes are added."""
        self.add_names(Place(name, False), vars(holder))
        self._is_class(type(holder))
        self._whole.append((Place(joined(name, "__class__"), True), Snapshot([holder])))
        self._always.extend(Snapshot([holder]))

    def _is_class(self, value: Any) -> bool:
        """If so, it is added too, as something that all copies share."""
        if not issubclass(type(value), type):
            return False
        if id(value) not in self.objects and not is_inert(value):
            self.objects[id(value)] = value
            for name, member in list(vars(value).items()):
                if not is_bookkeeping(name, member):
                    if not issubclass(value, Enum) and (new := self._replacement(member)) is not None:
                        self._set(type.__setattr__, value, name, member, new)
                    self.add(Place(f"{value.__qualname__}.{name}", True), vars(value)[name], self.layers)
            self.add_names(Place(value.__qualname__, True), namespace_of(value), value)
            for base in (*value.__bases__, type(value)):
                self._is_class(base)
        return True

    def refer(self, value: Any) -> None:
        """A state holds it, so code can reach it past any guard."""
        if id(value) not in self.objects:
            self.add(Place(getattr(value, "__qualname__", type(value).__name__), True), value, self.apart)
            self.objects[id(value)] = value
        if id(value) not in self._always_ids:
            self._watch_always(value, self.apart)

    def _watch_always(self, value: Any, stops: Container[int]) -> None:
        found = reachable(
            [value],
            lambda own: (
                id(own) in stops or id(own) in self._always_ids or issubclass(type(own), Guard | type)
            ),
        )
        self._always_ids.update([id(value), *map(id, found)])
        self._always.extend(Snapshot(own for own in found if id(own) not in self._locked))

    def _touch(self, value: Any) -> None:
        if type(value) in ATOMS or id(value) in self._touched:
            return
        if id(value) not in self._behind_guards:
            found = reachable(
                [value],
                lambda own: (
                    id(own) in self.apart or (own is not value and issubclass(type(own), Guard | type))
                ),
            )
            self._behind_guards[id(value)] = Snapshot(own for own in found if id(own) not in self._locked)
        self._touched[id(value)] = self._behind_guards[id(value)]

    def hold(self) -> bool:
        """Whether all is as it was that code could have changed in this run."""
        touched = self._touched.values()
        return self._names.holds() and self._always.holds() and all(map(Snapshot.holds, touched))

    def end_run(self) -> None:
        self._touched.clear()

    def changed(self) -> set[Place]:
        """It compares everything."""
        places = {place for place, snapshot in self._whole if not snapshot.holds()}
        for place, namespace in self._namespaces.values():
            names = namespace.changed_by_user() if place.is_shared else namespace.changed()
            places |= {Place(f"{place.name}.{name}".lstrip("."), place.is_shared) for name in names}
        if not places:
            self._names = Snapshot(namespace.names for _, namespace in self._namespaces.values())
        return places

    @property
    def has_shortcuts(self) -> bool:
        return bool(self._guards or self._locked)

    def _lock(self, array: np.ndarray) -> None:
        """Writing to it then raises an error. Its views are compared."""
        if array.base is None:
            self.undo.callback(array.setflags, write=array.flags.writeable)
            array.flags.writeable = False
            self._locked.add(id(array))

    def _prepare(self, value: Any) -> None:
        if issubclass(type(value), HANDLES):  # a state may refer to it
            self.objects[id(value)] = value
        self.prepare(value, self._replacement)

    def prepare(self, value: Any, replacement: Callable[[Any], Any]) -> None:
        """Redirect a function's calls, or replace those of an object's parts that have a replacement."""
        kind = type(value)
        if kind is FunctionType:
            if value not in self._redirected and not is_library(value.__globals__.get("__name__")):
                self._redirected.add(value)
                self._set(
                    setattr,
                    value,
                    "__code__",
                    value.__code__,
                    calls.redirected(value.__code__, value.__globals__),
                )
        elif kind is list or kind is dict or issubclass(kind, Guard):
            base: Any = list if issubclass(kind, list) else dict
            items = enumerate(list.copy(value)) if base is list else list(dict.items(value))
            for key, part in items:
                if type(part) not in ATOMS and (new := replacement(part)) is not None:
                    self._set(base.__setitem__, value, key, part, new)
        elif kind is CellType and gc.get_referents(value):
            if (new := replacement(value.cell_contents)) is not None:
                self._set(setattr, value, "cell_contents", value.cell_contents, new)
        else:
            self.stand_ins.put_into(value, self.undo)

    def replaced(self, names: dict[str, Any], name: str) -> Any:
        """The value of an attribute or a variable, after its stand-in or its guard has taken its place."""
        if (new := self._replacement(names[name])) is not None:
            namespace = self._namespaces.get(id(names))
            is_as_saved = namespace is not None and name not in namespace[1].changed()
            self._set(dict.__setitem__, names, name, names[name], new)
            if namespace and is_as_saved:
                self._set(dict.__setitem__, namespace[1].saved, name, namespace[1].saved[name], new)
        return names[name]

    def _replacement(self, value: Any) -> Any:
        if type(value) not in self._guard_classes:
            return self.stand_ins.of(value)
        if len(value) < LARGE or self.compares_all:
            return None
        if id(value) not in self._guards:
            self._guards[id(value)] = guard = guard_of(self._guard_classes[type(value)], value)
            self._originals[id(guard)] = value
        return self._guards[id(value)]

    def _set(self, put: Callable[[Any, Any, Any], None], owner: Any, key: Any, old: Any, new: Any) -> None:
        put(owner, key, new)
        self.undo.callback(_put_back, put, owner, key, old)


def _put_back(put: Callable[[Any, Any, Any], None], owner: Any, key: Any, old: Any) -> None:
    if not issubclass(type(owner), list) or key < len(owner):
        put(owner, key, old)
