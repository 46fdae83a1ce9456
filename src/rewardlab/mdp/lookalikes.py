"""States that give the same observation: whether they differ in anything that matters, and in what."""

from dataclasses import replace

import numpy as np

from rewardlab.envs.problem import RUNNING, TERMINATED
from rewardlab.mdp.table import REWARD, SCORE, Table, distinct_rows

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
    return _are_alike(table, first_lookalikes(table, table.acts), scored=table.acts)


def _are_alike(table: Table, twins: np.ndarray, scored: np.ndarray) -> bool:
    """Whether each state is paid and sees next what its twin does. Only the `scored` must score the same."""
    if not table.hidden:
        return True
    if differs_from(table, table.columns[:, SCORE], twins)[scored].any():
        return False
    marks = np.random.default_rng(0).random((table.looks.max() + 1, 2))
    seen_next = marks[table.looks[table.next_state], (table.ended == TERMINATED).astype(int)]
    parts = [seen_next, *table.columns.T[REWARD:]]
    return not any(differs_from(table, part, twins)[table.acts].any() for part in parts)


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


def continuations(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """For each outcome, the state whose value a learner expects next, and whether it expects any.

    A learner goes on after a truncation, where the table does not. A lookalike stands in, if one fits.
    """
    targets = table.next_state.astype(int)
    is_lost = (table.ended != TERMINATED) & ~table.acts[targets]
    if is_lost.any():
        twins = _by_observation(table)
        twins = _on_held_clock(table, is_lost) if twins is None else twins[targets]
        targets = np.where(is_lost & (twins >= 0), twins, targets)
    if table.is_cut:  # a step over the table's edge is taken to stay at the edge
        sources = table.row_of // len(table.actions)
        targets = np.where((table.ended == RUNNING) & ~table.acts[targets], sources, targets)
    return targets, (table.ended != TERMINATED) & table.acts[targets]


def _by_observation(table: Table) -> np.ndarray | None:
    """[states]: a lookalike from which episodes go on, or −1. None if it matters which one is taken.

    A start that no step leads to is taken last, and its score is then no obstacle: with `score=last.KEY`,
    the first step scores the whole number, and later ones only its change.
    """
    is_entered = np.bincount(table.next_state, minlength=table.states) > 0
    entered = first_lookalikes(table, table.acts & is_entered)
    twins = np.where(entered >= 0, entered, first_lookalikes(table, table.acts))
    scored = table.acts & (is_entered | (entered < 0))
    return twins if _are_alike(table, twins, scored) else None


def _on_held_clock(table: Table, is_lost: np.ndarray) -> np.ndarray:
    """For each outcome, where the same step leads while episodes go on, as late on the clock as can be.

    It is −1 if there is no such step. It is −1 throughout if the last step pays as no earlier one does,
    since holding the clock would then pay that again and again.
    """
    ticks = clocks(table)
    unclocked = table.hidden_codes[:, [name not in ticks for name in table.hidden]]
    situations = distinct_rows(np.column_stack([table.looks, unclocked]))
    acting = np.flatnonzero(table.acts)
    ticks_left = next(iter(ticks.values()), np.zeros(table.states))
    by_lateness = acting[np.argsort(ticks_left[acting], kind="stable")]
    latest = np.full(situations.max() + 1, -1)
    met, places = np.unique(situations[by_lateness], return_index=True)
    latest[met] = by_lateness[places]

    sources, actions = np.divmod(table.row_of, len(table.actions))
    steps = distinct_rows(np.column_stack([situations[sources], actions, table.looks[table.next_state]]))
    goes_on = (table.ended == RUNNING) & ~is_lost
    leads_to = np.full(steps.max() + 1, -1)
    leads_to[steps[goes_on]] = latest[situations[table.next_state[goes_on]]]
    twins = leads_to[steps]

    pay = np.column_stack([table.columns[:, SCORE], table.columns[:, REWARD:]]).astype(np.float32)
    paid_steps = distinct_rows(np.column_stack([steps, pay]))
    is_paid_alike = np.isin(paid_steps[is_lost & (twins >= 0)], paid_steps[goes_on]).all()
    return twins if is_paid_alike else np.full_like(twins, -1)
