"""Which cell each cell is compared with."""

import re
from collections.abc import Mapping
from typing import Any

from rewardlab.core.errors import InputError
from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.text import capped, setting
from rewardlab.sweeps.grids import label_of

_BETWEEN_PAIRS = re.compile(r",\s*(?=[A-Za-z_][\w.]*=)")


def paired(comparison: Comparison) -> list[tuple[Cell, Cell]]:
    """Each cell that has a baseline, with it. The two were scored alike.

    If `baseline` names several cells, a cell gets the one that agrees with it on all the other keys.
    """
    keys, named = _named(comparison)
    others = [axis for axis in comparison.axes if axis not in keys] if keys and len(named) > 1 else []

    def place(cell: Cell) -> tuple[str, ...]:
        return cell.problem, *(cell.keys[axis] for axis in others)

    baselines = {place(cell): cell for cell in reversed(named)}
    pairs = ((cell, baselines.get(place(cell))) for cell in comparison.cells)
    return [(cell, baseline) for cell, baseline in pairs if baseline and baseline is not cell]


def as_saved(baseline: Any) -> Any:
    """With a function, a bonus or another object by the label that it has in results."""
    if isinstance(baseline, Mapping):
        return {str(key): label_of(value) for key, value in baseline.items()}
    return label_of(baseline)


def check_baseline(comparison: Comparison) -> None:
    """Refuse one that names no cell, or that could be the value of several keys."""
    if comparison.baseline is None:
        return
    given = f"baseline={setting(comparison.baseline)}"
    if len(comparison.cells) < 2:
        raise InputError(f"{given} has no effect with one cell. Sweep something, with -m.")
    if not _named(comparison)[1]:
        names = "; ".join(capped([cell.name for cell in comparison.cells], 6, "and {} more"))
        raise InputError(f"{given} names no cell. Give a swept value or a cell's name. The cells: {names}.")
    if len(readings := _readings(comparison)) > 1:
        choices = " or ".join(f"baseline={key}={value}" for each in readings for key, value in each.items())
        raise InputError(f"{given} is a value of several keys. Write {choices}.")


def _named(comparison: Comparison) -> tuple[list[str], list[Cell]]:
    """The keys that `baseline` sets, and the cells that have those values; all of them if there is none."""
    if comparison.baseline is None:
        return [], comparison.cells
    wanted = next(iter(_readings(comparison)), None)
    if wanted is None:
        return [], []
    keys = [name for key in wanted for name in (key, key.removeprefix("env."), key.replace(".", "_"))]
    return keys, [cell for cell in comparison.cells if _has(cell, wanted)]


def _readings(comparison: Comparison) -> list[Mapping[str, Any]]:
    """The keys and values that `baseline` could mean, and that some cell has."""

    def met(readings: list[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
        return [each for each in readings if each and any(_has(cell, each) for cell in comparison.cells)]

    if isinstance(baseline := comparison.baseline, Mapping):
        return met([baseline])
    pairs = (part.partition("=") for part in _BETWEEN_PAIRS.split(str(baseline)))
    as_name = {key: value for key, _, value in pairs}
    return met([{axis: baseline} for axis in comparison.axes]) or met([as_name])


def _has(cell: Cell, wanted: Mapping[str, Any]) -> bool:
    sources = (cell.keys, cell.record.swept, cell.record.labels)
    return all(
        any(key in own and _spelled(own[key]) == _spelled(value) for own in sources)
        for key, value in wanted.items()
    )


def _spelled(value: Any) -> str:
    """The same for 1e-3 and 0.001, and for a list with and without spaces or quotes."""
    text = re.sub(r"""[\s"']""", "", setting(value))
    try:
        return setting(float(text))
    except ValueError:
        return text.lower() if text in ("True", "False") else text
