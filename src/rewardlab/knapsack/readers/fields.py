"""What the heading of a column, or the key of an inline item, stands for."""

import re
from collections.abc import Sequence
from itertools import compress

from rewardlab.core.errors import InputError

UNBOUNDED = {"unbounded", "unlimited", "inf", "infinite", "infinity", "∞"}

_MAX = "max|maximum|maximal"
_EACH = "(?:per ?)?(?:item|unit)|each"
_CONTAINER = "knapsack|backpack|bag"


def _qualified(noun: str, qualifiers: str) -> re.Pattern[str]:
    """The noun among any of the words that leave its meaning as it is, with or without spaces."""
    return re.compile(f"(?:(?:{qualifiers}) ?)*(?:{noun})(?: ?(?:{qualifiers}))*")


_ROLES = {
    "value": _qualified("values?|val|profits?", _EACH),
    "weight": _qualified("weights?|wt", _EACH),
    "name": _qualified("names?", "item"),
    "item": re.compile("items?"),
    "count": _qualified("counts?|quantity|quantities|qty", f"{_MAX}|item|available"),
    "capacity": _qualified(
        f"(?:weight ?)?(?:capacity|capacities|cap)|weight ?limit|(?:{_MAX}) ?weight|weight ?(?:{_MAX})",
        f"{_MAX}|{_CONTAINER}|total|of|the",
    ),
}
_PLAIN = re.compile(
    r"(item )?(value|profit|weight|name)s?|items?|(max ?)?(counts?|quantit(y|ies)|qty)"
    r"|(knapsack )?capacit(y|ies)"
)
"""Beside one of these headings, a looser one for the same thing is some other column."""
_UNIT = re.compile(r"(?:[(\[]([^(\[]*)[)\]]|(?: in |, ?| )(kg|g|lbs?|oz|usd|eur|gbp|[$€£]))$")
_WEIGHT_OVER_UNIT = re.compile(r"(weight|capacity) ?/ ?(?=(?:kg|g|lbs?|oz)$)")


def _split_unit(heading: str) -> tuple[str, str]:
    text = re.sub(r"[_.-]", " ", re.sub(rf"\(({_MAX})\.?\)", r" \1 ", heading.casefold()))
    text = " ".join(_WEIGHT_OVER_UNIT.sub(r"\1 ", text).split()).strip("#*: ")
    unit = _UNIT.search(text)
    return (text[: unit.start()].strip(), (unit[1] or unit[2] or "").strip()) if unit else (text, "")


def role_of(heading: str) -> str | None:
    """The key of `_ROLES` that a heading such as " Weights (kg)" stands for."""
    word, _ = _split_unit(heading)
    return next((role for role, pattern in _ROLES.items() if pattern.fullmatch(word)), None)


def find_fields(place: str, headings: Sequence[str]) -> dict[str, int]:
    """The position of each of value, weight, name, count and capacity that is among the headings."""
    fields: dict[str, int] = {}
    plain = [bool(_PLAIN.fullmatch(_split_unit(heading)[0])) for heading in headings]
    taken = {role_of(heading) for heading in compress(headings, plain)}
    for position, heading in enumerate(headings):
        role = role_of(heading)
        if role in taken and not plain[position]:
            continue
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
