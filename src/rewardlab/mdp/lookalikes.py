"""States that give the same observation: whether they differ in anything that matters, and in what."""

from dataclasses import replace

import numpy as np

from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED
from rewardlab.mdp.table import REWARD, SCORE, Table

_SAME = 1e-12
"""Lookalikes' expectations that differ by this share of their size differ only by rounding."""
_LAST_SCORE = "the last score"
"""The hidden attribute that `score=last.KEY` adds to a state."""


def without_score(table: Table) -> Table:
    """The table as a learner of the reward knows it. The score must not decide which states are alike."""
    if not table.hidden:
        return table
    columns = table.columns.copy()
    columns[:, SCORE] = 0
    hidden = {name: values for name, values in table.hidden.items() if name != _LAST_SCORE}
    codes = table.hidden_codes[:, [name in hidden for name in table.hidden]]
    return replace(table, columns=columns, hidden=hidden, hidden_codes=codes)


def first_lookalikes(table: Table, among: np.ndarray) -> np.ndarray:
    """[states]: the first of the flagged states that looks the same; −1 if there is none."""
    first = np.full(table.looks.max() + 1, -1)
    looks, places = np.unique(table.looks[among], return_index=True)
    first[looks] = np.flatnonzero(among)[places]
    return first[table.looks]


def differs_from(table: Table, values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[states] flags: whether some action expects other outcomes' values than in the state's `others`."""
    expected, sizes = table.expected(values), table.expected(abs(values))
    return np.asarray((abs(expected - expected[others]) > _SAME * (sizes + sizes[others])).any(1))


def is_markov(table: Table) -> bool:
    """Whether the observation tells all about what is paid and seen next, apart from a truncation."""
    return are_alike(table, first_lookalikes(table, table.acts), scored=table.acts)


def hides_truncations(table: Table) -> bool:
    """Whether lookalikes differ in which steps are truncated."""
    if not table.hidden:
        return False
    is_truncated = table.ended == TRUNCATED
    twins = first_lookalikes(table, table.acts)
    return bool(differs_from(table, is_truncated * _marks_of_next(table), twins)[table.acts].any())


def are_alike(table: Table, twins: np.ndarray, scored: np.ndarray) -> bool:
    """Whether each state is paid and sees next what its twin does. Only the `scored` must score the same."""
    if not table.hidden:
        return True
    if differs_from(table, table.columns[:, SCORE], twins)[scored].any():
        return False
    parts = [_marks_of_next(table), *table.columns.T[REWARD:]]
    return not any(differs_from(table, part, twins)[table.acts].any() for part in parts)


def _marks_of_next(table: Table) -> np.ndarray:
    """[outcomes]: a random number for what is seen next. Equal means of these show equal distributions."""
    marks = np.random.default_rng(0).random((table.looks.max() + 1, 2))
    return np.asarray(marks[table.looks[table.next_state], (table.ended == TERMINATED).astype(int)])


def clocks(table: Table) -> dict[str, np.ndarray]:
    """The attributes that every step moves on to a new value, with the ticks that each state has left."""
    goes_on = (table.ended == RUNNING) & table.acts[table.next_state]
    sources, targets = table.row_of[goes_on] // len(table.actions), table.next_state[goes_on]
    found = {}
    for (name, values), codes in zip(table.hidden.items(), table.hidden_codes.T, strict=True):
        following = np.full(len(values), -1)
        following[codes[sources]] = codes[targets]
        is_regular = len(sources) > 0 and (following[codes[sources]] == codes[targets]).all()
        if is_regular and (ticks := _ticks_left(following)) is not None:
            found[name] = ticks[codes]
    return found


def _ticks_left(following: np.ndarray) -> np.ndarray | None:
    """How far each value is from one that none follows, by pointer jumping. None if some come round."""
    ticks = (following >= 0).astype(int)
    for _ in range(len(following).bit_length()):
        has_more = following >= 0
        ticks = ticks + has_more * ticks[following]
        following = np.where(has_more, following[following], -1)
    return None if (following >= 0).any() else ticks
