"""A table of action values that holds only the cells visited."""

from typing import NamedTuple

import numpy as np
import psutil

from rewardlab.agents.hashing import EMPTY, slot_of
from rewardlab.core.compiling import compiled
from rewardlab.core.streams import uniform


class QTable(NamedTuple):
    keys: np.ndarray
    values: np.ndarray
    """[slots, actions]"""
    used: np.ndarray
    """[1]"""
    stream: int
    """A cell's first values follow from this and its key, whenever it is first visited."""
    initial_low: float
    initial_high: float


@compiled
def row_of(table: QTable, key: int) -> int:
    """The cell's row of `values`, made if it is new."""
    row = slot_of(table.keys, key)
    if table.keys[row] == EMPTY:
        table.keys[row] = key
        table.used[0] += 1
        for action in range(table.values.shape[1]):
            spread = (table.initial_high - table.initial_low) * uniform(table.stream ^ key, action)
            table.values[row, action] = table.initial_low + spread
    return row


@compiled
def has_room(table: QTable, cells: int) -> bool:
    return 2 * (table.used[0] + cells) <= len(table.keys)


@compiled
def _insert(table: QTable, keys: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(keys)):
        row = row_of(table, keys[i])
        for action in range(values.shape[1]):
            table.values[row, action] = values[i, action]


def contents(table: QTable) -> dict[str, np.ndarray]:
    rows = np.flatnonzero(table.keys)
    rows = rows[np.argsort(table.keys[rows])]
    return {"keys": table.keys[rows], "values": table.values[rows], "stream": np.array([table.stream])}


def make_table(
    keys: np.ndarray, values: np.ndarray, stream: np.ndarray, initial: tuple[float, float], room: int
) -> QTable:
    """A table of `contents`, with room for that many more cells."""
    slots = 1 << (2 * (len(keys) + room)).bit_length()
    if slots * 8 * (values.shape[1] + 1) > psutil.virtual_memory().available / 2:
        raise MemoryError(
            f"the table outgrew the memory at {len(keys):,} cells; lower agent.split_num or agent.actions"
        )
    empty = np.zeros(slots, np.int64), np.zeros((slots, values.shape[1])), np.zeros(1, np.int64)
    table = QTable(*empty, int(stream[0]), float(initial[0]), float(initial[1]))
    _insert(table, keys, values)
    return table
