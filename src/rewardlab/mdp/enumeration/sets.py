"""Sets that notice when their order is read.

A state keeps a set's members. Python's order of them also depends on how they came and went, so a step that
reads the order is run for every order, and must have the same outcomes in all.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from itertools import islice, permutations
from typing import Any

from rewardlab.mdp.enumeration.interruptions import Refusal
from rewardlab.mdp.enumeration.objects import INTEGERS

_MOST_ORDERS = 720
_MAKE_SETS = (
    *("copy", "union", "intersection", "difference", "symmetric_difference"),
    *("__or__", "__ror__", "__and__", "__rand__", "__sub__", "__rsub__", "__xor__", "__rxor__"),
)
_ADVICE = "which Python leaves open. Go through sorted(…) of it"


class Orders:
    """Which order each set has in this run. It counts through them as an odometer does."""

    def __init__(self) -> None:
        self.made = 0
        """How many sets this run has made."""
        self._chosen: dict[tuple[int, frozenset[Any]], int] = {}
        self._reader = ""

    def new(self, kind: type, items: Iterable[Any] = ()) -> Any:
        made = (_Set if issubclass(kind, set) else _FrozenSet)(items)
        made.orders, made.number, self.made = self, self.made, self.made + 1
        return made

    def of(self, members: "Unordered") -> list[Any]:
        items = members_of(members)
        if len(items) < 2:
            return items
        chosen = self._chosen.setdefault((members.number, frozenset(items)), 0)
        if math.prod(math.factorial(len(own)) for _, own in self._chosen) > _MOST_ORDERS:
            raise Refusal(f"it reads the order of a set of {len(items)} that changes, {_ADVICE}")
        return list(next(islice(permutations(items), chosen, None)))

    def whichever(self, outcomes_of: Callable[[], Any], are_alike: Callable[[Any, Any], bool]) -> Any:
        """The outcomes, which must be alike in all orders."""
        self._chosen.clear()
        outcomes = outcomes_of()
        while self._chosen:
            key, chosen = self._chosen.popitem()
            if chosen + 1 < math.factorial(len(key[1])):
                self._chosen[key] = chosen + 1
                if not are_alike(outcomes, outcomes_of()):
                    raise Refusal(f"it depends on the order of a set such as {set(key[1])!r:.60}, {_ADVICE}")
        return outcomes

    def forget(self) -> None:
        """Before a run that stands alone."""
        self._chosen.clear()


def members_of(members: Any) -> list[Any]:
    """Of any set, without reading its order."""
    return list((set if issubclass(type(members), set) else frozenset).__iter__(members))


def is_sortable(items: Iterable[Any]) -> bool:
    """Whether their sum, their least and their sorted list cannot depend on their order."""
    return all(is_sortable(own) if type(own) is tuple else type(own) in (*INTEGERS, str) for own in items)


class Unordered:
    orders: Orders
    number: int

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self).__bases__[1]

    def __iter__(self) -> Iterator[Any]:
        items = self.orders.of(self)
        for item in items:
            yield item
            if len(members_of(self)) != len(items):
                raise RuntimeError("Set changed size during iteration")

    def __repr__(self) -> str:
        text = "{" + ", ".join(map(repr, self)) + "}" if self else ""
        return text if text and self.__class__ is set else f"{self.__class__.__name__}({text})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__class__, (list(self),)

    def __copy__(self) -> Any:
        return self.orders.new(self.__class__, members_of(self))

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.orders.new(self.__class__, deepcopy(members_of(self), memo))


class _Set(Unordered, set):
    def pop(self) -> Any:
        for item in self.orders.of(self):
            self.remove(item)
            return item
        return super().pop()


class _FrozenSet(Unordered, frozenset):
    pass


def _unordered(method: Any) -> Any:
    def make(members: Unordered, *others: Any) -> Any:
        made = method(members, *others)
        return made if made is NotImplemented else members.orders.new(type(made), members_of(made))

    return make


for _kind in (_Set, _FrozenSet):
    for _name in _MAKE_SETS:
        setattr(_kind, _name, _unordered(getattr(_kind, _name)))
