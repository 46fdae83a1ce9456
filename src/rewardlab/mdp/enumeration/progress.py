"""How far an enumeration is: a bar on a terminal, and otherwise a line now and then."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

Report = Callable[[int, int], None]
"""Is told how many states are done, and how many there seem to be."""
FIRST_LINE_SECONDS, MOST_SECONDS_APART = 5.0, 60.0
_FEWEST_FOR_A_RATE = 64


@contextmanager
def reporting(is_shown: bool, most_states: int) -> Iterator[Report]:
    console = Console(file=sys.stderr)  # the environment's own output goes nowhere meanwhile
    columns = "Enumerating", BarColumn(), "{task.description}", TimeElapsedColumn()
    has_bar = is_shown and console.is_terminal
    began = started = time.monotonic()
    due = FIRST_LINE_SECONDS if is_shown and not has_bar else math.inf

    def report(done: int, expected: int) -> None:
        nonlocal started, due
        now = time.monotonic()
        if done == 0:  # another attempt
            started = now
        text = _estimate(done, expected, most_states, now - started)
        bar.update(task, completed=done, total=min(expected, most_states), description=text)
        if now - began >= due and done >= _FEWEST_FOR_A_RATE:
            due = now - began + min(now - began, MOST_SECONDS_APART)
            console.print(f"Enumerating: {text}.", highlight=False, soft_wrap=True)

    options = {"redirect_stdout": False, "redirect_stderr": False}
    with Progress(*columns, console=console, transient=True, disable=not has_bar, **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task("")
        yield report


def _estimate(done: int, expected: int, most: int, seconds: float) -> str:
    size = f"{done:,} of about {float(f'{expected:.2g}'):,.0f} states"
    if done < _FEWEST_FOR_A_RATE:
        return size
    left = timedelta(seconds=math.ceil(seconds / done * max(min(expected, most) - done, 0)))
    return f"{size}, {left} to go" + (f" until env.max_states={most} stops it" if expected > most else "")
