"""Items as they were read, and the checks that make an instance of them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Literal

import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.knapsack.instance import MAX_ITEMS, Instance

MaxCount = int | Literal["unbounded"] | None

# The significant digits to which `TOLERANCE` and `tidy` keep sums exact.
DIGITS = 12
MAX_COUNT = 10**9


@dataclass(frozen=True)
class Item:
    place: str
    """Where it is, for messages: "items.csv, line 3"."""
    value: float
    weight: float
    name: str | None = None
    count: float = 1
    """Infinite if unbounded."""


@dataclass(frozen=True)
class RawInstance:
    source: str
    items: Sequence[Item]
    notes: Sequence[str]
    capacity: float | None = None
    capacity_place: str = ""
    has_counts: bool = False

    def finish(self, capacity: float | None, max_count: MaxCount) -> Instance:
        """The checked instance. The user's `env.capacity` and `env.max_count` win over what was read."""
        if not self.items:
            raise InputError(f"{self.source}: there are no items. Give each one a value and a weight.")
        capacity, capacity_note = self._capacity(capacity)
        items = self.items
        if max_count is not None:
            items = [replace(item, count=_count_limit(max_count)) for item in items]
        for item in items:
            _check_item(item, capacity)
        instance = Instance(
            names=_names(items),
            values=tuple(item.value for item in items),
            weights=tuple(item.weight for item in items),
            capacity=capacity,
            max_counts=tuple(None if item.count == math.inf else int(item.count) for item in items),
        )
        if not np.dot(instance.most(), instance.values):
            raise InputError(
                f"{self.source}: no item of any value can be packed within the capacity {capacity:.12g}. "
                "Check the values and counts, and that the weights and the capacity are in the same unit."
            )
        size_note = f"{len(items):,} item{'s' * (len(items) > 1)}; {capacity_note}."
        notes = (*self.notes, size_note, self._kind_note(instance, max_count), *_cautions(instance))
        return replace(instance, notes=notes)

    def _capacity(self, given: float | None) -> tuple[float, str]:
        capacity, place = (self.capacity, self.capacity_place) if given is None else (given, "env.capacity")
        if capacity is None:
            raise InputError(f"{self.source}: no capacity is given. Set one, such as env.capacity=50.")
        if not is_number(capacity) or capacity <= 0:
            raise InputError(f"{place}: the capacity is {capacity!r}. It must be a number above 0.")
        _check_range(place, "capacity", capacity)
        note = f"capacity {capacity:.12g} from {place}"
        if self.capacity not in (None, capacity):
            note += f", in place of {self.capacity:.12g} from {self.capacity_place}"
        return float(capacity), note.replace(f"{self.source}, ", "")

    def _kind_note(self, instance: Instance, max_count: MaxCount) -> str:
        counts = set(instance.max_counts)
        if counts == {1}:
            kind = "0-1: each item can be taken once"
        elif counts == {None}:
            kind = "Unbounded: each item can be taken any number of times"
        else:
            limit = f"{max_count} times" if max_count else "its count"
            kind = f"Bounded: each item can be taken up to {limit}"
        if max_count is not None:
            replaced = ", in place of the items' own counts" * self.has_counts
            return f"{kind} (from env.max_count{replaced})."
        return f"{kind}." if self.has_counts else f"{kind} (env.max_count changes this)."


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def check_item_count(place: str, count: int) -> None:
    if count > MAX_ITEMS:
        raise InputError(f"{place}: more than {MAX_ITEMS:,} items, which is the limit. Use fewer items.")


def _count_limit(max_count: int | str) -> float:
    if max_count == "unbounded":
        return math.inf
    if isinstance(max_count, str) or not is_number(max_count) or max_count < 1 or max_count % 1:
        raise InputError(f"env.max_count is {max_count!r}. Use a whole number from 1 up, or 'unbounded'.")
    return max_count


def _check_range(place: str, role: str, number: float) -> None:
    if number < 0:
        raise InputError(f"{place}: the {role} {number:.12g} is negative. It must be 0 or more.")
    if number and not 10.0**-DIGITS <= number < 10**DIGITS:
        raise InputError(
            f"{place}: the {role} {number} is out of range. Sums are exact to {DIGITS} digits, so choose a "
            f"unit in which it is at least 1e-{DIGITS} and below 1e{DIGITS}."
        )


def _check_item(item: Item, capacity: float) -> None:
    _check_range(item.place, "value", item.value)
    _check_range(item.place, "weight", item.weight)
    if item.count != math.inf and (item.count < 0 or item.count % 1):
        raise InputError(
            f"{item.place}: the count is {item.count:.12g}. Use a whole number from 0 up, or 'unbounded'."
        )
    if item.count > MAX_COUNT and item.weight * MAX_COUNT < capacity:
        fits = f"fits over {MAX_COUNT:,} times" if item.weight else "weighs nothing and has no usable limit"
        raise InputError(
            f"{item.place}: the item {fits}. Raise its weight, or limit it with a count or env.max_count."
        )


def _names(items: Sequence[Item]) -> tuple[str, ...]:
    """Items without a name, or with a shared one, are told apart by their number."""
    uses = Counter(item.name for item in items)
    return tuple(
        f"{item.name} (item {number})" if item.name and uses[item.name] > 1 else item.name or f"item {number}"
        for number, item in enumerate(items, 1)
    )


def _cautions(instance: Instance) -> Iterable[str]:
    """Notes on what is allowed but may not be meant."""
    most = instance.most()
    if heavy := sum(weight > instance.weight_limit for weight in instance.weights):
        yield f"Items heavier than the capacity, which are never packed: {heavy}."
    if np.dot(most, instance.weights) <= instance.weight_limit and len(most) > 1:
        yield "All the items that can be packed fit together, so there is nothing to choose."
    if len(most) > 3 and all(
        math.isclose(sum(column[:-1]), column[-1]) for column in (instance.values, instance.weights)
    ):
        yield "The last item is the sum of the others. If it is a row of totals, delete it."
    for role, numbers, largest_sum in (
        ("weights", instance.weights, instance.capacity),
        ("values", instance.values, np.dot(most, instance.values)),
    ):
        places = max(-int(Decimal(repr(number)).normalize().as_tuple().exponent) for number in numbers)
        if largest_sum * 10.0**places > 10**DIGITS:
            yield f"Sums of these {role} can have over {DIGITS} digits, and are compared to about {DIGITS}."
