"""States that look alike and have the same future are one state (bisimulation)."""

from dataclasses import replace

import numpy as np

from rewardlab.mdp.table import Table, distinct_rows

_MOST_WORK = 5_000_000
"""Rounds times outcomes. Past it, states are left as they are, which changes no figure but their number."""


def merged(table: Table) -> Table:
    classes = _classes(table)
    _, kept = np.unique(classes, return_index=True)
    if len(kept) == table.states:
        return table
    kept.sort()
    number = np.empty(len(kept), np.int32)
    number[classes[kept]] = np.arange(len(kept))
    table = table.with_rows_of(np.isin(np.arange(table.states), kept))
    of_states = ("observations", "masks", "potentials", "hidden_codes", "is_far")
    return replace(
        table,
        **{name: getattr(table, name)[kept] for name in of_states},
        start=np.bincount(number[classes], table.start),
        first=np.append(table.first[:-1].reshape(table.states, -1)[kept], len(table.ended)),
        next_state=number[classes[table.next_state]],
    )


def _classes(table: Table) -> np.ndarray:
    """Split the looks until all states of a class have the same hash of where their actions lead."""
    classes = distinct_rows(np.column_stack([table.looks, table.potentials, table.acts]))
    if classes.max() + 1 == table.states:
        return classes
    state, action = np.divmod(table.row_of, len(table.actions))
    steps = _scrambled(distinct_rows(np.column_stack([action, table.ended, table.columns])))
    weights = np.rint(table.probability * 2.0**48).astype(np.uint64)
    for _ in range(_MOST_WORK // max(len(steps), 5_000) + 3):
        hashes = _scrambled(classes)
        np.add.at(hashes, state, weights * _scrambled(steps + classes[table.next_state].astype(np.uint64)))
        finer = np.unique(hashes, return_inverse=True)[1]
        if finer.max() == classes.max():
            return classes
        classes = finer
    return np.arange(table.states)


def _scrambled(numbers: np.ndarray) -> np.ndarray:
    mixed = numbers.astype(np.uint64) + np.uint64(1)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed *= np.uint64(factor)
        mixed ^= mixed >> np.uint64(31)
    return mixed
