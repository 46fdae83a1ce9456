"""An instance's items as a list in the config: mappings, or [value, weight] pairs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from rewardlab.core.errors import InputError
from rewardlab.knapsack.readers.fields import UNBOUNDED, find_fields
from rewardlab.knapsack.readers.raw_instance import Item, RawInstance, check_item_count, is_number

SOURCE = "env.items"
FORMS = "Write an item as {value: 60, weight: 10}, with an optional name and count, or as [value, weight]."


def read_inline(entries: Sequence[Mapping[str, Any] | Sequence[float]]) -> RawInstance:
    if isinstance(entries, str) or not isinstance(entries, Sequence):
        raise InputError(f"{SOURCE} must be a list of items. {FORMS}")
    check_item_count(SOURCE, len(entries))
    items, has_counts = [], False
    for number, entry in enumerate(entries, 1):
        place = f"{SOURCE}, item {number}"
        given = _by_role(place, entry)
        name, count = given.get("name"), given.get("count", 1)
        has_counts |= "count" in given
        items.append(
            Item(
                place,
                value=_number(place, "value", given.get("value")),
                weight=_number(place, "weight", given.get("weight")),
                name=None if name is None else str(name),
                count=math.inf if str(count).casefold() in UNBOUNDED else _number(place, "count", count),
            )
        )
    pairs = ", with pairs as [value, weight]" * any(isinstance(entry, Sequence) for entry in entries)
    return RawInstance(SOURCE, items, [f"Read the items from {SOURCE}{pairs}."], has_counts=has_counts)


def _by_role(place: str, entry: object) -> dict[str, Any]:
    if isinstance(entry, Sequence) and not isinstance(entry, str) and len(entry) == 2:
        return {"value": entry[0], "weight": entry[1]}
    if not isinstance(entry, Mapping):
        raise InputError(f"{place}: {entry!r} is not an item. {FORMS}")
    keys = list(entry)
    fields = find_fields(place, [str(key) for key in keys])
    used = {role: keys[position] for role, position in fields.items() if role != "capacity"}
    for key in keys:
        if key not in used.values():
            raise InputError(f"{place}: the key {key!r} is unknown. {FORMS}")
    return {role: entry[key] for role, key in used.items()}


def _number(place: str, role: str, given: Any) -> float:
    if given is None:
        raise InputError(f"{place}: the {role} is missing. {FORMS}")
    if not is_number(given) or not math.isfinite(given):
        raise InputError(f"{place}: the {role} {given!r} is not a number. Write a finite number, unquoted.")
    return float(given)
