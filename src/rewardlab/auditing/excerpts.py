"""The part of an exploit's episode that explains it, and the matching part of the wanted behaviour's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from rewardlab.mdp.findings import Kind
from rewardlab.reports.tables.table import Table, columns_of
from rewardlab.reports.text import capped, counted, setting

_LONGEST_LOOP = 50
Steps = list[dict[str, Any]]


@dataclass(frozen=True)
class Excerpt:
    exploit: Steps
    wanted: Steps
    starts: tuple[int, int]
    """The index in each of the first step that matters."""
    reason: str
    legend: str = ""
    """What the numbers of an observation are."""

    def table(self, title: str, most: int) -> Table:
        """At most so many steps of each episode, under their own numbers."""
        columns = []
        sides = {"exploit": self.exploit, "wanted": self.wanted}
        height = min(most, max(map(len, sides.values())))
        for (name, steps), start in zip(sides.items(), self.starts, strict=True):
            first = max(min(start, len(steps) - most), 0)
            rows = [{key: setting(own, 4) for key, own in step.items()} for step in steps[first:][:most]]
            own_columns = columns_of(rows + [{}] * (height - len(rows)))
            own_columns[0].header = f"{name}: step"
            columns += own_columns
        lengths = (
            f"The exploit's episode has {counted(len(self.exploit), 'step')}, and the wanted behaviour's "
            f"{len(self.wanted):,}."
        )
        return Table(title, columns[:1], columns[1:], [self.reason, lengths, *filter(None, [self.legend])])


def excerpt_of(rows: Sequence[Mapping[str, Any]], kind: Kind | None) -> Excerpt:
    """From the rows of exploit.csv."""
    exploit, wanted = _side(rows, "exploit "), _side(rows, "wanted ")
    if kind == "quitting early":
        last = len(exploit) - 1
        return Excerpt(exploit, wanted, (last, len(wanted) - 1), "This is how each episode ends.")
    if kind and (loop := _main_loop(exploit, is_paying=kind == "a paying loop")):
        start, stop, period = loop
        places = {step["observation"] for step in exploit[start : start + period]}
        met = next((k for k, step in enumerate(wanted) if step["observation"] in places), len(wanted))
        repeated = "one step" if period == 1 else f"a loop of {period} steps"
        reason = f"From step {start + 1:,} to {stop:,}, the exploit repeats {repeated}."
        return Excerpt(exploit, wanted, (start, met), reason)
    first_met = {step["observation"]: k for k, step in reversed(list(enumerate(wanted)))}
    for start, step in enumerate(exploit):
        same = first_met.get(step["observation"])
        if same is not None and wanted[same]["action"] != step["action"]:
            reason = f"At its step {start + 1:,}, the exploit takes another action than the wanted one."
            return Excerpt(exploit, wanted, (start, same), reason)
    return Excerpt(exploit, wanted, (0, 0), "")


def legend_of(names: Sequence[str]) -> str:
    """For an observation with named parts, whose order Gymnasium may have changed."""
    if len(names) == 1 or all(name.replace(".", "").isdigit() for name in names):
        return ""
    return f"An observation's numbers are: {', '.join(capped(list(names), 16, '{} more'))}."


def _side(rows: Sequence[Mapping[str, Any]], prefix: str) -> Steps:
    return [
        {key.removeprefix(prefix): own for key, own in row.items() if key == "step" or key.startswith(prefix)}
        for row in rows
        if f"{prefix}action" in row
    ]


def _main_loop(steps: Steps, is_paying: bool) -> tuple[int, int, int] | None:
    """The one that lasts longest, since chance alone makes short ones."""
    loops = (
        (start, stop, period)
        for start, stop, period in _loops(steps)
        if not is_paying or sum(step["reward"] for step in steps[start : start + period]) > 0
    )
    return max(loops, key=lambda loop: loop[1] - loop[0], default=None)


def _loops(steps: Steps) -> Iterator[tuple[int, int, int]]:
    """The start, stop and period of each stretch that goes round at least twice, short periods first."""
    moves = [(step["observation"], step["action"]) for step in steps]
    for period in range(1, _LONGEST_LOOP + 1):
        start = 0
        for repeats, run in groupby(one == other for one, other in zip(moves, moves[period:], strict=False)):
            length = len(list(run))
            if repeats and length >= period:
                yield start, start + length + period, period
            start += length
