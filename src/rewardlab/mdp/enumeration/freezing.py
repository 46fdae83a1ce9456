"""Attributes' values as something hashable.

Two values freeze alike only if no code can tell them apart: the types of numbers count, the order of a
dictionary, and which objects or which memory they share. What cannot be saved so is refused.
"""

import math
import pickle
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Sequence
from enum import Enum
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from rewardlab.envs.gym.randomness import GENERATORS
from rewardlab.mdp.enumeration import arrays
from rewardlab.mdp.enumeration.constants import Constants
from rewardlab.mdp.enumeration.left_out import Log, kind_of, length_name
from rewardlab.mdp.enumeration.objects import (
    ATOMS,
    HANDLES,
    INTEGERS,
    REALS,
    VALUES,
    attributes_of,
    is_inert,
    is_record,
    parts_of,
)
from rewardlab.mdp.enumeration.opaque import Number, Source, details_of, is_opaque
from rewardlab.mdp.enumeration.sets import Orders, Unordered, members_of
from rewardlab.mdp.enumeration.thawing import Frozen, Thawer
from rewardlab.mdp.table import NoTable

_AS_THEMSELVES = frozenset({int, str, type(None)})
_FLAT = INTEGERS | _AS_THEMSELVES
"""Equal values of one such type cannot be told apart, as 0.0 and −0.0 can."""
_SEED = "_np_random_seed"
"""Gymnasium keeps the drawn seed there."""
_MAPPINGS = (dict, defaultdict, Counter, OrderedDict)


class Absent(Enum):
    """In place of an attribute that is not there."""

    ATTRIBUTE = 0


class Field:
    """An attribute, or an entry of a dictionary of names. Those of a list's items share one."""

    def __init__(self, source: Source, is_kept: bool, is_ignored: bool) -> None:
        self.source, self.name, self.is_kept, self.is_ignored = source, source.name, is_kept, is_ignored
        self.is_left_out = False
        self.is_alone = True
        """Whether no state has had several values of it."""
        self.first: Any = None
        """What it held first, if it is ignored."""


class Freezer:
    def __init__(
        self,
        constants: Constants,
        orders: Orders,
        needed: set[str] | None,
        keep: Sequence[str] = (),
        ignore: Sequence[str] = (),
    ) -> None:
        """Only the `needed` fields are kept, or with None all of them."""
        self.constants, self.orders, self.needed, self.keep, self.ignore = (
            constants,
            orders,
            needed,
            keep,
            ignore,
        )
        self.fields: dict[str, Field] = {}
        self.left_out: dict[Field, Any] = {}
        """What the last call of `freeze` left out."""
        self._met: dict[int, int] = {}
        """Two attributes may share a list, and must still share it when they are thawed."""
        self._namespaces: dict[int, Field] = {}
        """The ids of the records' own dictionaries."""
        self._dropped: list[tuple[Field, Any]] = []
        self._thawer = Thawer(constants, orders)
        self._is_in_set = False

    def field(self, name: str) -> Field:
        if name not in self.fields:
            is_kept = name in self.needed if self.needed is not None else not name.endswith(_SEED)
            is_kept |= any(f"{name}.".startswith(f"{own}.") for own in self.keep)
            is_kept |= any(own.startswith(f"{name}.") for own in (*self.keep, *self.ignore))
            is_ignored = name in self.ignore
            self.fields[name] = Field(Source(name, self.needed), is_kept and not is_ignored, is_ignored)
        return self.fields[name]

    def freeze(self, values: Sequence[Any], fields: Sequence[Field]) -> tuple[Frozen, ...]:
        self._met, self._dropped, self.left_out, self._is_in_set = {}, [], {}, False
        self._namespaces = {}
        try:
            frozen = tuple(map(self._entry, values, fields))
        except RecursionError:
            raise NoTable("its attributes are nested too deeply to be saved") from None
        for field, value in self._dropped:
            if id(value) in self._met:  # a change through one name must show through the other
                field.source.make(Number).need()
            self._met[id(value)] = -1
        self._check_namespaces()
        return frozen

    def _check_namespaces(self) -> None:
        for shared in self._namespaces.keys() & self._met.keys():
            raise _unsaved("an object whose `vars` are kept elsewhere too", self._namespaces[shared])

    def thaw(self, frozen: Sequence[Frozen], for_show: bool = False) -> list[Any]:
        return self._thawer.thaw(frozen, for_show)

    def _entry(self, value: Any, field: Field) -> Frozen:
        if field.is_kept:
            return value if type(value) in _AS_THEMSELVES else self._frozen(value, field)
        if field.is_ignored:
            if not field.is_left_out:
                field.first, field.is_left_out = self._thawer.copied(value), True
            return "ignored", field
        kind = kind_of(value)
        if kind is None or (id(value) in self.constants.objects and type(value) is not tuple):
            return self._frozen(value, field)
        if kind[0] is not Number and type(value) not in (str, bytes, tuple):
            self._dropped.append((field, value))
        field.is_left_out, field.is_alone = True, field.is_alone and field not in self.left_out
        self.left_out[field] = value
        if kind == (Log, list):
            length = len(value) if type(value) is list else value.length
            return "list", field, self._entry(length, self.field(length_name(field.name)))
        return "left out", field, kind

    def _frozen(self, value: Any, field: Field) -> Frozen:
        kind = type(value)
        if kind in _AS_THEMSELVES:
            return value
        if kind in REALS:
            if value == value or value is math.nan or value is np.nan:  # any other NaN equals itself alone
                return "same", value, kind, math.copysign(1, value)
        elif kind in ATOMS or issubclass(kind, Enum):
            return "same", value, kind
        if kind is tuple and _FLAT.issuperset(kinds := tuple(map(type, value))):
            return "same", value, kinds
        if id(value) in self.constants.objects:
            return self._constant(value)
        if is_opaque(value):
            return self._opaque(value, field)
        if issubclass(kind, tuple) and not attributes_of(value):
            return "tuple", kind, self._items(value, field)
        if kind is frozenset or (issubclass(kind, Unordered) and issubclass(kind, frozenset)):
            return "frozenset", self._members(value, field)
        if kind not in (list, dict, np.ndarray, *REALS) and (frozen := self._unchanging(value, field)):
            return frozen
        if self._is_in_set:
            return self._member(value, field)
        if id(value) in self._met:
            return "again", self._met[id(value)]
        self._met[id(value)] = len(self._met)
        return self._mutable(value, field)

    def _constant(self, value: Any) -> Frozen:
        self.constants.refer(value)
        return "constant", id(value)

    def _opaque(self, value: Any, field: Field) -> Frozen:
        if value.source.needed is None:
            raise NoTable(
                f"its attribute `{field.name}` holds the result of the random draw `{value.source.name}`, "
                "whose values cannot all be tried"
            )
        value.need()

    def _unchanging(self, value: Any, field: Field) -> Frozen:
        """None unless it is such."""
        kind = type(value)
        if issubclass(kind, VALUES) and not getattr(value, "__dict__", None):
            return "same", value, kind, repr(value)
        if kind is MethodType:
            return "method", self._frozen(value.__func__, field), self._frozen(value.__self__, field)
        if kind is BuiltinFunctionType and type(value.__self__) not in (ModuleType, type(None)):
            return "attribute", self._frozen(value.__self__, field), value.__name__
        if issubclass(kind, HANDLES):  # each reset might make a new one
            raise _unsaved(f"a {kind.__name__}", field)
        is_named = kind is FunctionType and "<" not in value.__qualname__
        is_code = is_named or issubclass(kind, type | ModuleType | BuiltinFunctionType)
        return self._constant(value) if is_code or is_inert(value) else None

    def _mutable(self, value: Any, field: Field) -> Frozen:
        kind = type(value)
        if kind is np.ndarray:
            return self._array(value, field)
        if kind in REALS:
            return "nan", kind
        if kind in (list, deque):
            return "items", kind, (value.maxlen,) if kind is deque else (), self._items(value, field)
        if kind is set or issubclass(kind, Unordered):
            return "set", self._members(value, field)
        if kind in _MAPPINGS and not getattr(value, "__dict__", None):
            factory = self._items([value.default_factory] if kind is defaultdict else [], field)
            return "mapping", kind, factory, self._pairs(value, field)
        if is_record(kind):
            self._namespaces[id(vars(value) if kind.__dictoffset__ else kind)] = field
            return "record", self._constant(kind), self._attributes(value, field)
        if kind is FunctionType:
            self.constants.objects[id(value.__globals__)] = value.__globals__
            parts = self._items(parts_of(value) or (), field)
            return "function", value.__code__, id(value.__globals__), parts
        if kind is CellType:
            return "cell", self._items(parts_of(value) or (), field)
        if kind in GENERATORS:  # one with a fixed seed
            return "pickled", pickle.dumps(value)
        raise _unsaved(f"a {kind.__name__}", field)

    def _array(self, array: np.ndarray, field: Field) -> Frozen:
        if parts_of(array) is None or (array.dtype.hasobject and not arrays.is_of_objects(array)):
            raise _unsaved("an array that is a view of something else", field)
        if array.dtype.hasobject:
            return "objects", array.shape, self._items(array.flat, field)
        if type(array.base) is np.ndarray:
            return "view", self._frozen(array.base, field), arrays.place_in_base(array)
        return "array", arrays.content_of(array)

    def _items(self, items: Iterable[Any], field: Field) -> tuple[Frozen, ...]:
        return tuple([item if type(item) in _AS_THEMSELVES else self._frozen(item, field) for item in items])

    def _members(self, members: Any, field: Field) -> frozenset[Frozen]:
        was_in_set, self._is_in_set = self._is_in_set, True
        frozen = frozenset(self._items(items := members_of(members), field))
        self._is_in_set = was_in_set
        if len(frozen) < len(items):
            raise _unsaved("a set with several NaNs", field)
        return frozen

    def _member(self, value: Any, field: Field) -> Frozen:
        """Members have no order by which to tell what they share, so they must be mere values."""
        options = getattr(type(value), "__dataclass_params__", None)
        if not (options and options.frozen and options.eq):
            raise _unsaved(f"a set of {type(value).__name__} objects", field)
        return "member", self._constant(type(value)), self._attributes(value, field)

    def _attributes(self, record: Any, field: Field) -> tuple[Frozen, ...]:
        """One with a hash of its own keeps them all, since thawing a dictionary may ask for that."""
        if type(record).__hash__ in (None, object.__hash__):
            return self._pairs(attributes_of(record), field)
        return tuple((name, self._frozen(part, field)) for name, part in attributes_of(record).items())

    def _pairs(self, mapping: dict[Any, Any], field: Field) -> tuple[Frozen, ...]:
        return tuple(
            (key, self._entry(value, self.field(f"{field.name}.{key}")))
            if type(key) is str
            else (self._frozen(key, field), self._frozen(value, field))
            for key, value in mapping.items()
        )


def _unsaved(what: str, field: Field) -> NoTable:
    return NoTable(
        f"its attribute `{field.name}` holds {what}, which cannot be saved and restored. If it has no effect "
        "on later steps, name it in env.ignore_state"
    )


class MomentFreezer(Freezer):
    """For the middle of a step, where all counts, also what is known of opaque values. It cannot thaw."""

    def _check_namespaces(self) -> None:
        """Thawing would part them from their objects."""

    def _opaque(self, value: Any, field: Field) -> Frozen:
        return "opaque", type(value), self._items(details_of(value), field)
