"""Numbers as people and spreadsheets write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rewardlab.core.errors import InputError

MARKS = {".": "decimal points", ",": "decimal commas"}


class Numeral(NamedTuple):
    place: str
    """Where it is, for messages: "items.csv, line 3"."""
    role: str
    text: str

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: the {self.role} {quote(self.text)} {problem}")


def quote(text: str) -> str:
    """The user's text, short enough for a message."""
    return repr(text if len(text) <= 60 else text[:60] + "…")


def parse_number(text: str, mark: str) -> float | None:
    """The number that `text` is under this decimal mark, if any. The other mark may group thousands."""
    group = f"[{',' if mark == '.' else '.'} '’\u00a0\u202f]"
    whole = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+"
    text = text.replace("−", "-")
    if not re.fullmatch(rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?", text):
        return None
    return float(re.sub(group, "", text).replace(mark, "."))


def parse_numerals(cells: Sequence[Numeral], point_is_usual: bool) -> tuple[dict[Numeral, float], str]:
    """Every cell's number under the one decimal mark that suits them all, and that mark in words.

    A lone 1,234 is always ambiguous. So is a lone 1.234, unless `point_is_usual` in this kind of file.
    """
    readings: dict[str, dict[Numeral, float]] = {mark: {} for mark in MARKS}
    decided_by = None
    for cell in cells:
        if not cell.text:
            raise InputError(f"{cell.place}: the {cell.role} is missing. Fill it in or delete the row.")
        numbers = {mark: number for mark in MARKS if (number := parse_number(cell.text, mark)) is not None}
        if not numbers:
            raise cell.error("is not a number. Write a finite number such as 12.5, with no unit or symbol.")
        if decided_by and not readings.keys() & numbers.keys():
            raise cell.error(
                f"has another decimal mark than {quote(decided_by.text)} ({decided_by.place}). "
                "Use one mark throughout."
            )
        if len(numbers) < len(readings):
            readings, decided_by = {mark: readings[mark] for mark in numbers}, cell
        for mark, reading in readings.items():
            reading[cell] = numbers[mark]

    if len(readings) == 1:
        ((mark, reading),) = readings.items()
        return reading, MARKS[mark]
    doubtful = [cell for cell in cells if readings["."][cell] != readings[","][cell]]
    for cell in doubtful:
        if "," in cell.text or not point_is_usual:
            small, large = sorted(reading[cell] for reading in readings.values())
            raise cell.error(
                f"could be {small:g} or {large:.0f}. Remove the thousands separators or, if these are "
                f"decimals, write one with a fourth place: {cell.text}0."
            )
    return readings["."], MARKS["."] if doubtful else "no decimal mark"
