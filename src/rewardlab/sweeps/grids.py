"""The points of a grid, and how swept values stand in results."""

import itertools
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.core.plain import as_plain
from rewardlab.core.secrets import hidden, is_secret
from rewardlab.core.settings import Settings
from rewardlab.designs.code import name_of
from rewardlab.store.job import Job

MAX_CELLS = 10_000
Jobs = Sequence[tuple[dict[str, Any], Job]]
"""Each cell's swept values and job."""


def grid(axes: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    refuse_seed(axes)
    for key, values in axes.items():
        check_axis(key, values)
    points = list(itertools.islice(itertools.product(*axes.values()), MAX_CELLS + 1))
    if not 0 < len(points) <= MAX_CELLS:
        raise InputError(
            f"A grid needs from 1 to {MAX_CELLS:,} cells. For more, search with interval(low,high)."
        )
    distinct = {repr(point): dict(zip(axes, point, strict=True)) for point in points}
    return list(distinct.values())


def check_axis(key: str, values: Collection[Any]) -> None:
    """Results name a cell by its values' labels, which must tell cells apart and give nothing away."""
    if any(is_secret(key, value) for value in values):
        raise InputError(f"{key} is named like a secret, which is never saved, so it cannot be swept.")
    if len({repr(label_of(value)) for value in values}) < len({repr(value) for value in values}):
        raise InputError(
            f"Values of the axis {key} share a label. Give each its own name, as in {as_designs(key)}."
        )


def as_designs(key: str) -> str:
    """For a message: the axes of `sweep` that name the values of this key."""
    return f'{{"design": {{"first": {{"{key}": …}}, "second": {{"{key}": …}}}}}}'


def label_of(value: Any) -> Any:
    """A swept value as it stands in results."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Settings):
        return getattr(value, "name", str(value))
    if callable(value):
        return name_of(value)
    if isinstance(value, list | tuple) and any(map(callable, value)):
        return json.dumps(list(map(label_of, value)))
    value = hidden(value)
    return (
        value
        if isinstance(value, str | int | float | None)
        else json.dumps(value, default=as_plain).strip('"')
    )


def refuse_seed(keys: Mapping[str, Any]) -> None:
    if "seed" in keys:
        raise InputError("seed cannot be swept: every cell trains the same seeds. Use seeds=N for N of them.")
