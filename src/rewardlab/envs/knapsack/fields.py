"""What the heading of a column, or the key of an inline item, stands for."""

import re
from collections.abc import Sequence

from rewardlab.errors import InputError

UNBOUNDED = {"unbounded", "unlimited", "inf", "infinite", "infinity", "∞"}

_ROLES = {
    "value": r"(item )?(value|profit)s?",
    "weight": r"(item )?weights?",
    "name": r"(item )?names?",
    "item": r"items?",
    "count": r"(max ?)?(counts?|quantity|quantities|qty)",
    "capacity": r"(knapsack )?capacit(y|ies)",
}
_UNIT = re.compile(r"(?:[(\[]([^(\[]*)[)\]]| (?:in )?(kg|g|lbs?|oz|usd|eur|gbp|[$€£]))$")


def _split_unit(heading: str) -> tuple[str, str]:
    text = " ".join(re.sub(r"[_-]", " ", heading.casefold()).split()).strip("#*: ")
    unit = _UNIT.search(text)
    return (text[: unit.start()].strip(), (unit[1] or unit[2] or "").strip()) if unit else (text, "")


def role_of(heading: str) -> str | None:
    """The key of `_ROLES` that a heading such as " Weights (kg)" stands for."""
    word, _ = _split_unit(heading)
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, word)), None)


def find_fields(place: str, headings: Sequence[str]) -> dict[str, int]:
    """The position of each of value, weight, name, count and capacity that is among the headings."""
    fields: dict[str, int] = {}
    for position, heading in enumerate(headings):
        role = role_of(heading)
        if role in fields:
            raise InputError(
                f"{place}: both {headings[fields[role]]!r} and {heading!r} could be the {role}. "
                "Rename or delete one."
            )
        if role:
            fields[role] = position
    if "item" in fields:
        fields.setdefault("name", fields.pop("item"))
    units = {_split_unit(headings[fields[role]])[1] for role in ("weight", "capacity") if role in fields}
    if len(units - {""}) > 1:
        raise InputError(f"{place}: the weight and the capacity have different units. Convert one of them.")
    return fields
