"""States that look alike and have the same future are one state (bisimulation)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rewardlab.mdp.table import Table, distinct_rows
from rewardlab.mdp.truncations import needs_hidden_values

_MOST_WORK = 5_000_000
"""Rounds times outcomes. In a hurry, states are then left apart, which changes only their number."""
_PRIMES = np.array([2**32 - 5, 2**32 - 17], np.uint64)
"""Modulo 2⁶⁴, a probability such as 1 or ½ would shift most of a hash's bits out."""
_RARE = 1e-6
_LAST_PLACES, _MOST_ROUNDING = 4, 1e-4


def merged(table: Table, is_hurried: bool) -> Table:
    """So are states whose numbers differ only by rounding, as sums in another order do."""
    # Futures that a truncation cuts short may only seem the same.
    apart = _hidden_as_shown(table) if needs_hidden_values(table) else []
    classes = classes_of(table, is_hurried, apart)
    observations, columns = _rounded(table.observations, is_near_zero=True), _rounded(table.columns)
    potentials = _rounded(table.potentials)
    pairs = (observations, table.observations), (columns, table.columns), (potentials, table.potentials)
    if not all(np.array_equal(*pair) for pair in pairs):
        rounded = replace(table, observations=observations, columns=columns, potentials=potentials)
        if (fewer := classes_of(rounded, is_hurried, apart)).max() < classes.max():
            table, classes = replace(table, is_rounded=True), fewer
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


def _hidden_as_shown(table: Table) -> list[np.ndarray]:
    """Each hidden attribute's codes, with one for values that differ only in their type, as 1 may."""
    columns = []
    for texts, codes in zip(table.hidden.values(), table.hidden_codes.T, strict=True):
        first: dict[str, int] = {}
        same = [code if "..." in text else first.setdefault(text, code) for code, text in enumerate(texts)]
        columns.append(np.array(same)[codes])
    return columns


def _rounded(rows: np.ndarray, is_near_zero: bool = False) -> np.ndarray:
    """With the least of its column's numbers for each that is a few last places above it.

    Near zero, those may be the last places of 1, since terms of that size may have cancelled.
    """
    rounded = rows.copy()
    for column in rounded.T:
        values, places = np.unique(column, return_inverse=True)
        with np.errstate(over="ignore"):
            kind = np.float32 if np.array_equal(values.astype(np.float32), values) else np.float64
        sizes = np.maximum(abs(values), min(abs(values).max(initial=0), 1) if is_near_zero else 0)
        slack = np.minimum(_LAST_PLACES * np.finfo(kind).eps * sizes, _MOST_ROUNDING)
        is_first = np.concatenate([[True], np.diff(values) > slack[1:]])
        least = values[is_first][is_first.cumsum() - 1]
        column[:] = np.where(values - least <= slack, least, values)[places]
    return rounded


def classes_of(table: Table, is_hurried: bool, apart: Sequence[np.ndarray] = ()) -> np.ndarray:
    """Split the looks until all states of a class have the same hash of where their actions lead."""
    classes = distinct_rows(np.column_stack([table.looks, table.potentials, table.acts, *apart]))
    if classes.max() + 1 == table.states:
        return classes
    state, action = np.divmod(table.row_of, len(table.actions))
    steps = _scrambled(distinct_rows(np.column_stack([action, table.ended, table.columns])))
    units = np.where(table.probability < _RARE, 1, 2.0**14)  # of 2⁻⁶², so that rounding parts no states
    weights = (np.rint(table.probability * 2.0**62 / units) * units).astype(np.uint64)
    for _ in range(_MOST_WORK // max(len(steps), 5_000) + 3 if is_hurried else table.states):
        hashes, targets = classes, _scrambled(steps + classes[table.next_state].astype(np.uint64))
        for prime in _PRIMES:
            sums = np.zeros(table.states, np.uint64)
            np.add.at(sums, state, (weights % prime) * (targets % prime) % prime)
            hashes = _scrambled(hashes) + sums % prime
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
