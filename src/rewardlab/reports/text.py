"""Numbers and users' words as text."""

import json
import math
from collections.abc import Iterable
from itertools import groupby
from typing import Any

NOTHING = "–"


def exact(value: float) -> str:
    """A figure that no chance enters."""
    return f"{value:.12g}"


def decimals(values: Iterable[float]) -> int:
    """How many decimals give the largest of the values four significant digits."""
    largest = max(map(abs, values), default=0)
    return min(max(3 - math.floor(math.log10(largest)), 0), 12) if largest else 0


def rounded(value: float, places: int) -> str:
    return f"{value:z.{places}f}"


def percent(value: float) -> str:
    """A gap, which is in percent already."""
    return f"{value:z.3f}%" if value else "0%"


def setting(value: Any, digits: int = 12) -> str:
    """A config value, much as it is typed on the command line."""
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def listed(words: list[str]) -> str:
    """As in `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def spans(numbers: Iterable[int]) -> str:
    """As in `0–3, 7`."""
    runs = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    groups = [[number for _, number in run] for _, run in runs]
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in groups)


def capped(entries: list[str], limit: int, rest: str) -> list[str]:
    """The first entries, then `rest` with the count of the others in place of its {}."""
    return entries if len(entries) <= limit else [*entries[:limit], rest.format(len(entries) - limit)]
