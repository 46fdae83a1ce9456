"""An instance as a table with a header, the way a spreadsheet saves it."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rewardlab.core.errors import InputError
from rewardlab.knapsack.readers.fields import UNBOUNDED, find_fields, role_of
from rewardlab.knapsack.readers.numerals import Numeral, parse_numerals, quote
from rewardlab.knapsack.readers.raw_instance import Item, RawInstance, check_item_count

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
HEADER_WITHIN = 50
MAX_COLUMNS = 1_000

_SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum):?", re.IGNORECASE)


class Header(NamedTuple):
    start: int
    """How many lines lie above it."""
    delimiter: str


class _Row(NamedTuple):
    place: str
    cells: list[str]


def find_header(lines: Sequence[str]) -> Header | None:
    """The first row that has a value and a weight heading under one of the delimiters."""
    found = []
    for delimiter in DELIMITERS:
        reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
        try:
            for cells in islice(reader, HEADER_WITHIN):
                if {"value", "weight"} <= {role_of(cell) for cell in set(cells[:MAX_COLUMNS])}:
                    found.append(Header(start, delimiter))
                    break
                start = reader.line_num
        except csv.Error:  # a field too long for the csv module: not a table with this delimiter
            continue
    return min(found, default=None)


def read_table(source: str, lines: Sequence[str], header: Header) -> RawInstance:
    (header_place, headings), *rows = _rows(source, lines, header)
    fields = find_fields(header_place, headings)
    for row in rows:
        _check_shape(row, headings, fields, usual_length=len(rows[0].cells))
    columns = {
        role: [
            Numeral(place, role, cells[position] if position < len(cells) else "") for place, cells in rows
        ]
        for role, position in fields.items()
    }
    capacities = [cell for cell in columns.get("capacity", []) if cell.text]
    counts = [cell for cell in columns.get("count", []) if cell.text.casefold() not in UNBOUNDED]
    numbers, mark = parse_numerals(
        [*columns["value"], *columns["weight"], *counts, *capacities], point_is_usual=header.delimiter == ","
    )
    _check_capacities(columns.get("capacity", []), numbers)
    items = [
        Item(
            row.place,
            value=numbers[columns["value"][index]],
            weight=numbers[columns["weight"][index]],
            name=_name(columns["name"][index]) if "name" in columns else None,
            count=numbers.get(columns["count"][index], math.inf) if "count" in columns else 1,
        )
        for index, row in enumerate(rows)
    ]
    notes = [f"Read {source} as a table separated by {DELIMITERS[header.delimiter]}, with {mark}."]
    if any(line.strip().strip(header.delimiter) for line in lines[: header.start]):
        notes.append(f"Skipped the text above the header, which is on line {header.start + 1}.")
    notes += _column_notes(headings, fields, rows)
    capacity, place = (numbers[capacities[0]], capacities[0].place) if capacities else (None, "")
    return RawInstance(source, items, notes, capacity, place, has_counts="count" in fields)


def _rows(source: str, lines: Sequence[str], header: Header) -> Iterator[_Row]:
    """The header and the rows below it that are not blank."""
    reader = csv.reader(lines[header.start :], delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line, items = header.start + 1, 0
    try:
        for cells in reader:
            if "".join(cells).strip():
                check_item_count(f"{source}, line {line}", items)
                items += 1
                yield _Row(f"{source}, line {line}", [" ".join(cell.split()) for cell in cells])
            line = header.start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {line}: the row is not valid CSV ({error}). Check its quotation marks."
        ) from None


def _check_shape(row: _Row, headings: list[str], fields: dict[str, int], usual_length: int) -> None:
    """Refuse a row whose cells may have slipped into other columns, or that is not an item."""
    place, cells = row
    last_heading = max(position for position, heading in enumerate(headings) if heading)
    if any(cells[last_heading + 1 :]) or len(cells) > max(len(headings), usual_length):
        raise InputError(
            f"{place}: the row has more cells than the header has columns. Give every column a heading, "
            "and put quotation marks around a name or number that contains the delimiter."
        )
    for position in range(len(cells), last_heading + 1):
        if headings[position] and position != fields.get("capacity"):
            raise InputError(
                f"{place}: the row ends before the column {quote(headings[position])}. "
                "Add the missing cell or delete the row."
            )
    label = cells[fields["name"]] if "name" in fields else ""
    for text in (label, cells[0]):
        is_capacity = role_of(text) == "capacity" and not re.search(r"(?i)cap\b", text)  # a cap is an item
        if is_capacity or _SUMMARY.fullmatch(text):
            raise InputError(
                f"{place}: {text!r} looks like a summary, not an item. Delete the row or rename the item."
            )


def _check_capacities(column: list[Numeral], numbers: dict[Numeral, float]) -> None:
    """The capacity is in one row, or the same in all."""
    given = [cell for cell in column if cell.text]
    for cell in column if len(given) > 1 else []:
        if numbers.get(cell) != numbers[given[0]]:
            raise cell.error(
                f"differs from {quote(given[0].text)} ({given[0].place}). "
                "Give the capacity in one row only, or the same in every row."
            )


def _name(cell: Numeral) -> str:
    if not cell.text:
        raise InputError(f"{cell.place}: the name is missing. Fill it in or delete the row.")
    return cell.text


def _column_notes(headings: list[str], fields: dict[str, int], rows: list[_Row]) -> Iterator[str]:
    yield f"Columns: {', '.join(f'{role} from {headings[at]!r}' for role, at in fields.items())}."
    unused = [
        quote(heading) if heading else f"column {at + 1} (no heading)"
        for at, heading in enumerate(headings)
        if at not in fields.values() and (heading or any(any(row.cells[at : at + 1]) for row in rows))
    ]
    if unused:
        yield f"Unused columns, which do not constrain the packing: {', '.join(unused)}."
