"""Which of a table's numbers differ only by rounding, and which of them a real number stands for."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

RELATIVE, ABSOLUTE = 1e-7, 1e-9
"""The change in a running total has the total's rounding error."""
LAST_PLACES = 8
"""So many units in the last place of a column's largest number are rounding too."""


class Levels:
    """The distinct numbers of one column. Two that one real number could stand for are one level."""

    def __init__(self, column: np.ndarray, slack: float) -> None:
        values = np.unique(column)
        errors = np.maximum(RELATIVE * abs(values), max(slack, ABSOLUTE))
        errors[~np.isfinite(values)] = 0
        is_apart = np.diff(values) > errors[:-1] + errors[1:]
        self.values, self.errors = values.tolist(), errors.tolist()
        self.levels = [0, *is_apart.cumsum().tolist()]

    def of(self, number: float) -> int | None:
        """None if the column has no such number."""
        above = bisect_left(self.values, number)
        for place in range(max(above - 1, 0), min(above + 1, len(self.values))):
            value = self.values[place]
            if number == value or abs(number - value) <= self.errors[place]:
                return int(self.levels[place])
        return None


class RowLevels:
    """`Levels` for each column of a matrix."""

    def __init__(self, rows: np.ndarray, is_rounded: bool, largest: np.ndarray | None = None) -> None:
        """`largest` is for columns that are sums of larger numbers than their own."""
        if largest is None:
            largest = abs(rows).max(0, initial=0, where=np.isfinite(rows))
        unit = LAST_PLACES * float(np.finfo(np.float32 if is_rounded else np.float64).eps)
        self.columns = [Levels(column, unit * size) for column, size in zip(rows.T, largest, strict=True)]

    def of(self, row: Sequence[float]) -> tuple[int | None, ...]:
        return tuple(levels.of(number) for levels, number in zip(self.columns, row, strict=True))
