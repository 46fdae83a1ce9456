"""Attributes' values as something hashable, and back. An attribute is left out until it proves needed."""

import copy
import math
import pickle
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from enum import Enum
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from rewardlab.mdp.enumeration.attributes import ATOMS, attributes_of, is_record
from rewardlab.mdp.enumeration.uniform import Uniform
from rewardlab.mdp.enumeration.unknown import Doubts, Needed, Source, is_unknown
from rewardlab.mdp.table import NoTable


class Absent(Enum):
    """In place of an attribute that is not there."""

    ATTRIBUTE = 0


_WHOLE = frozenset({int, bool, str, type(None), np.int64, np.int32, np.bool_})
"""Their values stand for themselves, and none is NaN."""
_CODE = (Enum, type, FunctionType, BuiltinFunctionType, ModuleType, range)


class Frozen(NamedTuple):
    kind: str
    content: Any


class Field:
    """An attribute, or an entry of a dictionary of names. Those of a list's items share one."""

    def __init__(self, name: str, doubts: Doubts, is_kept: bool, is_ignored: bool) -> None:
        self.source, self.is_kept, self.is_ignored = Source(name, doubts), is_kept, is_ignored
        self.unknown, self.frozen = self.source.unknown(), Frozen("left out", self)
        self.value: Any = None
        """What it held when it was last left out. If it is ignored, what it held first."""
        self.is_left_out = False


class Freezer:
    def __init__(
        self,
        doubts: Doubts,
        constants: dict[int, Any],
        needed: Collection[str],
        keep: Sequence[str],
        ignore: Sequence[str],
    ) -> None:
        self.doubts, self.constants = doubts, constants
        self.needed, self.keep, self.ignore = needed, keep, ignore
        self.fields: dict[str, Field] = {}
        self._met: dict[int, int] = {}
        """Two attributes may share a list, and must still share it when they are thawed."""
        self._dropped: list[Field] = []
        self._made: list[Any] = []
        self._is_for_show = False

    def field(self, name: str) -> Field:
        if name not in self.fields:
            is_kept = name in self.needed or any(f"{name}.".startswith(f"{own}.") for own in self.keep)
            is_ignored = name in self.ignore
            is_kept |= any(own.startswith(f"{name}.") for own in (*self.keep, *self.ignore))
            self.fields[name] = Field(name, self.doubts, is_kept and not is_ignored, is_ignored)
        return self.fields[name]

    def freeze(self, values: Sequence[Any], fields: Sequence[Field]) -> tuple[Any, ...]:
        frozen = tuple(map(self._entry, values, fields))
        if self._met or self._dropped:
            shared = [field for field in self._dropped if id(field.value) in self._met]
            self._met, self._dropped = {}, []
            if shared:  # a change through that name would go unseen
                raise Needed(shared[0].source)
        return frozen

    def thaw(self, frozen: Sequence[Any], for_show: bool = False) -> list[Any]:
        self._made, self._is_for_show = [], for_show
        return [self._thawed(value) if type(value) is Frozen else value for value in frozen]

    def _entry(self, value: Any, field: Field) -> Any:
        kind = type(value)
        if field.is_kept:
            return value if kind in _WHOLE else self._frozen(value, field)
        if field.is_ignored:
            if not field.is_left_out:
                field.value, field.is_left_out = copy.deepcopy(value), True
            return field.frozen
        if value is None or kind is bool:  # code can ask for these with `is`, which no stand-in would notice
            return value
        if kind not in ATOMS and not is_unknown(value):
            if id(value) in self.constants or not _is_plain(value):
                return self._frozen(value, field)
            self._dropped.append(field)
        field.value, field.is_left_out = value, True
        return field.frozen

    def _frozen(self, value: Any, field: Field) -> Any:
        kind = type(value)
        if kind in ATOMS:
            return value if value == value else math.nan
        if is_unknown(value) or kind is Uniform:
            if value.source.is_draw:
                raise NoTable(
                    f"its attribute `{field.source.name}` holds a real number from the random draw "
                    f"`{value.source.name}`"
                )
            raise Needed(value.source)
        if kind is tuple and _WHOLE.issuperset(map(type, value)):
            return value
        if issubclass(kind, tuple | frozenset):
            return Frozen("immutable", (kind, self._items(value, field)))
        if id(value) in self.constants:
            return Frozen("constant", id(value))
        if issubclass(kind, _CODE):
            return value
        if kind is MethodType:
            return Frozen("method", (value.__func__, self._frozen(value.__self__, field)))
        if id(value) in self._met:
            return Frozen("again", self._met[id(value)])
        self._met[id(value)] = len(self._met)
        return self._mutable(value, field)

    def _mutable(self, value: Any, field: Field) -> Frozen:
        kind = type(value)
        if kind is np.ndarray:
            if value.dtype.hasobject:
                return Frozen("objects", (value.shape, self._items(value.ravel().tolist(), field)))
            return Frozen("array", (value.shape, value.dtype, value.tobytes()))
        if issubclass(kind, list | set | deque):
            options = (value.maxlen,) if kind is deque else ()
            return Frozen("items", (kind, options, self._items(value, field)))
        if issubclass(kind, dict):
            options = (value.default_factory,) if kind is defaultdict else ()
            return Frozen("mapping", (kind, options, self._pairs(value, field)))
        if is_record(value):
            return Frozen("record", (kind, self._pairs(attributes_of(value), field)))
        try:
            return Frozen("pickled", pickle.dumps(value))
        except Exception:
            raise NoTable(
                f"its attribute `{field.source.name}` holds a {kind.__name__}, which cannot be saved and "
                "restored. If it has no effect on later steps, name it in env.ignore_state"
            ) from None

    def _items(self, items: Any, field: Field) -> Any:
        gather = frozenset if isinstance(items, set | frozenset) else tuple
        if _WHOLE.issuperset(map(type, items)):
            return gather(items)
        return gather([self._frozen(item, field) for item in items])

    def _pairs(self, mapping: dict[Any, Any], field: Field) -> tuple[Any, ...]:
        name = field.source.name
        return tuple(
            (key, self._entry(value, self.field(f"{name}.{key}")))
            if type(key) is str
            else (self._frozen(key, field), self._frozen(value, field))
            for key, value in mapping.items()
        )

    def _thawed(self, value: Any) -> Any:
        if type(value) is not Frozen:
            return value
        match value:
            case "left out", field if self._is_for_show:
                return ...
            case "left out", field:
                return copy.deepcopy(field.value) if field.is_ignored else field.unknown
            case "constant", identity:
                return self.constants[identity]
            case "again", place:
                return self._made[place]
            case "immutable", (kind, items):
                return getattr(kind, "_make", kind)(map(self._thawed, items))
            case "method", (function, owner):
                return MethodType(function, self._thawed(owner))
        return self._new(value)

    def _new(self, value: Frozen) -> Any:
        """An object is noted before its parts are made, since they may refer to it."""
        match value:
            case "array", (shape, dtype, content):
                self._made.append(made := np.frombuffer(content, dtype).reshape(shape).copy())
            case "objects", (shape, items):
                self._made.append(made := np.empty(shape, object))
                made.flat[:] = np.fromiter(map(self._thawed, items), object)
            case "items", (kind, options, items):
                self._made.append(made := kind((), *options))
                add = made.update if isinstance(made, set) else made.extend
                add(map(self._thawed, items) if Frozen in map(type, items) else items)
            case "mapping", (kind, options, pairs):
                self._made.append(made := kind(*options))
                for key, part in pairs:
                    key = self._thawed(key)
                    made[key] = self._thawed(part)
            case "record", (kind, pairs):
                self._made.append(made := object.__new__(kind))
                for name, part in pairs:
                    object.__setattr__(made, name, self._thawed(part))
            case _:
                self._made.append(made := pickle.loads(value.content))
        return made


def _is_plain(value: Any) -> bool:
    """Whether it is data alone, with no method that could change anything else."""
    kind = type(value)
    if kind in ATOMS or is_unknown(value) or kind is Uniform:
        return True
    if kind is np.ndarray:
        return not value.dtype.hasobject or all(map(_is_plain, value.flat))
    if issubclass(kind, dict):
        return all(map(_is_plain, value.items()))
    return issubclass(kind, list | tuple | set | frozenset | deque) and all(map(_is_plain, value))
