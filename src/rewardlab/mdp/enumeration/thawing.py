"""Frozen attributes as new objects, with the sharing that the old ones had."""

import copy
import pickle
from collections import ChainMap
from collections.abc import Iterable, Sequence
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from rewardlab.mdp.enumeration import arrays
from rewardlab.mdp.enumeration.constants import Constants
from rewardlab.mdp.enumeration.left_out import Log, stand_in
from rewardlab.mdp.enumeration.sets import Orders
from rewardlab.mdp.table import NoTable

Frozen = Any
"""An `int`, a text or None as itself. Anything else as a tuple that begins with the name of its form."""


class Thawer:
    def __init__(self, constants: Constants, orders: Orders) -> None:
        self.constants, self.orders = constants, orders
        self._made: list[Any] = []
        self._is_for_show = False

    def thaw(self, frozen: Sequence[Frozen], for_show: bool) -> list[Any]:
        """For show, what is left out comes back as an ellipsis."""
        self._made, self._is_for_show = [], for_show
        try:
            return self._all_thawed(frozen)
        except (AttributeError, TypeError) as error:  # from the user's `__hash__`
            raise NoTable(f"its attributes cannot be restored: {error}") from None

    def copied(self, value: Any) -> Any:
        try:
            return copy.deepcopy(value, ChainMap({}, self.constants.objects))  # type: ignore[arg-type]
        except Exception:  # such as an open file
            return value

    def _all_thawed(self, items: Iterable[Frozen]) -> list[Any]:
        return [self._thawed(item) if type(item) is tuple else item for item in items]

    def _thawed(self, value: Frozen) -> Any:
        if type(value) is not tuple:
            return value
        match value[0]:
            case "same":
                return value[1]
            case "left out" | "ignored" if self._is_for_show:
                return ...
            case "list" if self._is_for_show:
                return ... if type(value[2]) is tuple else [...] * value[2]
            case "list":
                return value[1].source.make(Log, list, self._thawed(value[2]))
            case "left out":
                return stand_in(value[1].source, value[2], value[1].is_alone)
            case "constant":
                return self.constants.objects[value[1]]
            case "again" if self._made[value[1]] is None:
                raise NoTable("one of its attributes holds a local function that refers to itself")
            case "again":
                return self._made[value[1]]
            case "tuple":
                return tuple.__new__(value[1], self._all_thawed(value[2]))
            case "frozenset":
                return self._set(frozenset, value[1])
            case "ignored":
                return self.copied(value[1].first)
            case "method":
                return MethodType(*self._all_thawed(value[1:]))
            case "attribute":
                return getattr(self._thawed(value[1]), value[2])
            case "member":
                return self._filled(object.__new__(self._thawed(value[1])), value[2])
        return self._new(value)

    def _new(self, value: Frozen) -> Any:
        """An object is noted before its parts are made, since they may refer to it."""
        place = len(self._made)
        self._made.append(None)
        made: Any
        match value:
            case "array", content:
                self._made[place] = arrays.array_of(content)
            case "items", kind, options, items:
                self._made[place] = made = kind((), *options)
                made.extend(self._all_thawed(items))
            case "record", kind, pairs:
                self._made[place] = made = _blank(self._thawed(kind))
                self._filled(made, pairs)
            case "set", items:
                self._made[place] = self._set(set, items)
            case "mapping", kind, factory, pairs:
                self._made[place] = made = kind()
                for own in self._all_thawed(factory):
                    made.default_factory = own
                for pair in pairs:
                    key, part = self._all_thawed(pair)
                    made[key] = part
            case "view", base, where:
                self._made[place] = arrays.view_of(self._thawed(base), where)
            case "objects", shape, items:
                self._made[place] = made = np.empty(shape, object)
                made.flat[:] = np.fromiter(self._all_thawed(items), object)
            case "cell", content:
                self._made[place] = made = CellType()
                for own in self._all_thawed(content):
                    made.cell_contents = own
            case "function", code, variables, parts:
                self._made[place] = _function(
                    code, self.constants.objects[variables], *self._all_thawed(parts)
                )
            case "nan", kind:
                self._made[place] = kind("nan")
            case "pickled", content:
                self._made[place] = pickle.loads(content)
        return self._made[place]

    def _set(self, kind: type, items: Iterable[Frozen]) -> Any:
        members = self._all_thawed(items)
        return kind(members) if self._is_for_show else self.orders.new(kind, members)

    def _filled(self, record: Any, pairs: Iterable[tuple[str, Frozen]]) -> Any:
        slots = getattr(type(record), "__slotnames__", ())
        for name, part in pairs:
            if name in slots:
                object.__setattr__(record, name, self._thawed(part))
            else:
                vars(record)[name] = self._thawed(part)
        return record


def _blank(kind: type) -> Any:
    return SimpleNamespace() if kind is SimpleNamespace else object.__new__(kind)


def _function(code: Any, variables: Any, closure: Any, defaults: Any, keywords: Any, attributes: Any) -> Any:
    function = FunctionType(code, variables, None, defaults, closure)
    function.__kwdefaults__, function.__dict__ = keywords, attributes
    return function
