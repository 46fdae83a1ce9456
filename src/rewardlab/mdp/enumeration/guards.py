"""Large constant lists and dictionaries that tell which of their parts a step could have changed.

Comparing a whole table of transitions after each step would make enumeration quadratic in its size.
"""

from collections.abc import Callable
from typing import Any

LARGE = 32
_SHOW_NOTHING = {"__len__", "__contains__", "__eq__", "__ne__", "__hash__", "__repr__", "__sizeof__", "keys"}
_NO_METHODS = {"__new__", "__getattribute__", "__class_getitem__", "__doc__", "fromkeys"}


class Guard:
    __slots__ = ()
    touch: Callable[[Any], None]
    """Is told of the guard, or of one of its items, before code gets hold of it."""

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self).__bases__[1]

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        """Code that makes another of its type gets a plain one."""
        return cls.__bases__[1](*arguments, **options)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__class__, (self.copy(),)  # type: ignore[attr-defined]

    def __radd__(self, other: Any) -> Any:
        self.touch(self)
        return NotImplemented


def guard_of(kind: type, original: Any) -> Any:
    base: Any = type(original)
    guard = base.__new__(kind)
    base.__init__(guard, original)
    return guard


def guard_classes(touch: Callable[[Any], None]) -> dict[type, type]:
    """For `list` and for `dict`."""

    def whole(method: Any) -> Any:
        def call(guard: Any, *arguments: Any, **options: Any) -> Any:
            touch(guard)
            return method(guard, *arguments, **options)

        return call

    def one_item(method: Any) -> Any:
        def call(guard: Any, key: Any, *default: Any) -> Any:
            item = method(guard, key, *default)
            if not (default and item is default[0]):
                for own in item if type(key) is slice else [item]:
                    touch(own)
            return item

        return call

    classes: dict[type, type] = {}
    for base in (list, dict):
        methods = {
            name: (one_item if name in ("__getitem__", "get") else whole)(getattr(base, name))
            for name in vars(base).keys() - _SHOW_NOTHING - _NO_METHODS - {"__init__"}
        }
        members = {"__slots__": (), "touch": staticmethod(touch), **methods}
        classes[base] = type(base.__name__, (Guard, base), members)
    return classes
