"""Tables of action values, one for each seed, that hold only the cells visited."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import psutil

from rewardlab.agents.hashing import EMPTY, slot_of
from rewardlab.core.compiling import compiled
from rewardlab.core.streams import uniform


class QTable(NamedTuple):
    keys: np.ndarray
    """[seeds, slots]"""
    values: np.ndarray
    """[seeds × slots, actions]"""
    used: np.ndarray
    """[seeds]"""
    streams: np.ndarray
    """[seeds]: a cell's first values follow from this and its key, whenever it is first visited."""
    initial_low: float
    initial_high: float


@compiled
def row_of(table: QTable, s: int, key: int) -> int:
    """The cell's row of `values`, made if it is new."""
    slot = slot_of(table.keys[s], key)
    row = s * table.keys.shape[1] + slot
    if table.keys[s, np.uint64(slot)] == EMPTY:
        table.keys[s, slot] = key
        table.used[s] += 1
        for action in range(table.values.shape[1]):
            spread = (table.initial_high - table.initial_low) * uniform(table.streams[s] ^ key, action)
            table.values[row, action] = table.initial_low + spread
    return row


@compiled
def has_room(table: QTable, s: int, cells: int) -> bool:
    return 2 * (table.used[s] + cells) <= table.keys.shape[1]


@compiled
def _insert(table: QTable, s: int, keys: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(keys)):
        row = row_of(table, s, keys[i])
        for action in range(values.shape[1]):
            table.values[row, action] = values[i, action]


def contents(table: QTable, s: int) -> dict[str, np.ndarray]:
    keys, values = table.keys[s], np.split(table.values, len(table.keys))[s]
    slots = np.flatnonzero(keys)
    slots = slots[np.argsort(keys[slots])]
    return {"keys": keys[slots], "values": values[slots], "stream": table.streams[s : s + 1]}


def make_table(seeds: Sequence[Mapping[str, np.ndarray]], initial: tuple[float, float], room: int) -> QTable:
    """A table of each seed's `contents`, with room for that many more cells."""
    cells, actions = max(seed["values"].shape for seed in seeds)
    slots = 1 << (2 * (cells + room)).bit_length()
    if len(seeds) * slots * 8 * (actions + 1) > psutil.virtual_memory().available / 2:
        raise MemoryError(
            f"the table outgrew the memory at {cells:,} cells; lower agent.split_num or agent.actions"
        )
    table = QTable(
        np.zeros((len(seeds), slots), np.int64),
        np.zeros((len(seeds) * slots, actions)),
        np.zeros(len(seeds), np.int64),
        np.concatenate([seed["stream"] for seed in seeds]),
        *map(float, initial),
    )
    for s, seed in enumerate(seeds):
        _insert(table, s, seed["keys"], seed["values"])
    return table
