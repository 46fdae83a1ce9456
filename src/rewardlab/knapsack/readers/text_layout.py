"""An instance in the benchmarks' text layout: `n capacity`, then n rows of `value weight`."""

import re
from collections.abc import Sequence
from itertools import islice

from rewardlab.core.errors import InputError
from rewardlab.knapsack.instance import MAX_ITEMS
from rewardlab.knapsack.readers.numerals import Numeral, parse_numerals, quote
from rewardlab.knapsack.readers.raw_instance import Item, RawInstance, check_item_count

LAYOUTS = (
    "Two layouts are read: a CSV table whose header has 'value' (or 'profit') and 'weight' columns, "
    "and text with 'n capacity' followed by n rows of 'value weight'."
)


def read_text(source: str, lines: Sequence[str]) -> RawInstance:
    filled = ((f"{source}, line {at}", line.split()) for at, line in enumerate(lines, 1) if line.strip())
    rows = list(islice(filled, MAX_ITEMS + 4))  # n, the capacity, a row of flags, and one too many
    if not rows:
        raise InputError(f"{source}: the file is empty. {LAYOUTS}")
    (first_place, first), *rows = rows
    if len(first) > 2 or not re.fullmatch(r"\d{1,18}", first[0]):
        raise _unexpected(first_place, first, "a header or 'n capacity'")
    if len(first) == 2:
        capacity = Numeral(first_place, "capacity", first[1])
    else:
        place, words = rows.pop(0) if rows else (first_place, first)
        if len(words) != 1 or place == first_place:
            raise _unexpected(place, words, "the capacity after the number of items")
        capacity = Numeral(place, "capacity", words[0])

    count = int(first[0])
    check_item_count(f"{first_place}, read as 'n capacity'", count)
    notes = []
    if len(rows) == count + 1 and len(rows[-1][1]) == count and set(rows[-1][1]) <= {"0", "1"}:
        rows.pop()
        notes.append("Skipped the last row: its 0/1 flags are a solution, not an item.")
    for place, words in rows[:count]:
        if len(words) != 2:
            raise _unexpected(place, words, "'value weight'")
    if len(rows) < count:
        raise InputError(f"{first_place}: n is {count}, but only {len(rows)} rows follow. {LAYOUTS}")
    if len(rows) > count:
        raise _unexpected(*rows[count], f"the end of the file, as n is {count}")

    pairs = [
        (Numeral(place, "value", value), Numeral(place, "weight", weight)) for place, (value, weight) in rows
    ]
    numbers, mark = parse_numerals(
        [capacity, *(cell for pair in pairs for cell in pair)], point_is_usual=True
    )
    items = [Item(value.place, numbers[value], numbers[weight]) for value, weight in pairs]
    layout = f"Read {source} as 'n capacity', then rows of 'value weight' separated by blanks, with {mark}."
    return RawInstance(source, items, [layout, *notes], numbers[capacity], capacity.place)


def _unexpected(place: str, words: list[str], expected: str) -> InputError:
    return InputError(f"{place}: expected {expected}, but found {quote(' '.join(words))}. {LAYOUTS}")
