"""How a report names its cells: in its heading, in columns and in notes."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.tables.table import Column, columns_of
from rewardlab.reports.text import capitalised, capped, counted, exact, listed
from rewardlab.store.records import JobRecord

_MAX_NOTES = 12


def heading(comparison: Comparison, records: list[JobRecord]) -> str:
    """What all the records have in common."""
    rest = dict(comparison.shared)
    parts = [rest.pop(key) for key in ("env", "env_id", "file", "agent") if key in rest]
    if rest.get("bonus") == "custom":  # the label of every bonus that has no name, however they differ
        terms, *others = {tuple(_terms(record)) for record in records} or {()}
        if terms or others:
            del rest["bonus"]
            parts += [] if others else [f"bonus on {listed(list(terms))}"]
    parts += [f"{key}={value}" for key, value in rest.items() if key not in ("seeds", "steps")]
    seeds = {len(record.seeds) for record in records}
    steps = {record.config["steps"] for record in records}
    sizes = [counted(size.pop(), noun) for size, noun in ((seeds, "seed"), (steps, "step")) if len(size) == 1]
    return " · ".join(filter(None, [*parts, " × ".join(sizes)]))


def _terms(record: JobRecord) -> Iterable[str]:
    return (record.config["env"].get("bonus") or {}).get("terms") or ()


def optimum_name(cells: list[Cell]) -> str:
    """Its value, where the cells share it."""
    optimum, *others = {cell.optimum for cell in cells}
    return "optimum" if others or optimum is None else exact(optimum)


def key_columns(cells: list[Cell]) -> list[Column]:
    return columns_of((cell.keys for cell in cells), words=(key for cell in cells for key in cell.keys))


def remarks(comparison: Comparison, said: Iterable[tuple[Cell, str]]) -> list[str]:
    """Each distinct remark once, after the names of the cells that it is about."""
    about = defaultdict(list)
    for cell, remark in said:
        about[remark].append(cell)
    if len(comparison.cells) == 1:
        return list(map(capitalised, about))
    lines = [f"{_name(cells, comparison)}: {remark}" for remark, cells in islice(about.items(), _MAX_NOTES)]
    if len(about) > _MAX_NOTES:
        lines.append(f"And {len(about) - _MAX_NOTES:,} more, in the records under jobs/.")
    return lines


def _name(cells: list[Cell], comparison: Comparison) -> str:
    """As in `bonus=0 or 1`, where the values of one key pick out just these cells."""
    if len(cells) == len(comparison.cells):
        return "Every cell"
    for key in comparison.axes:
        values = dict.fromkeys(cell.keys[key] for cell in cells)
        if len(values) <= 4 and sum(cell.keys[key] in values for cell in comparison.cells) == len(cells):
            return f"{key}={' or '.join(values)}"
    return "; ".join(capped([cell.name for cell in cells], 6, "and {} more"))
