"""Where a learner expects to go on after a truncation. The table ends there, so a lookalike stands in."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED
from rewardlab.mdp.lookalikes import are_alike, clocks, first_lookalikes
from rewardlab.mdp.table import REWARD, SCORE, Table, distinct_rows


class Continuations(NamedTuple):
    """A table's outcomes, in order. One that leads to any of several lookalikes is there once for each."""

    rows: np.ndarray
    probability: np.ndarray
    targets: np.ndarray
    """The state whose value a learner expects next."""
    goes_on: np.ndarray
    """Whether it expects any."""


def continuations(table: Table) -> Continuations:
    outcomes = np.arange(len(table.ended))
    probability, targets = table.probability, table.next_state.astype(int)
    if _leads_nowhere(table).any():
        twins = _twins(table)
        counts = np.diff(twins.indptr)
        outcomes = np.repeat(outcomes, np.maximum(counts, 1))
        probability, targets = probability[outcomes], targets[outcomes]
        has_twin = counts[outcomes] > 0
        probability[has_twin] *= twins.data
        targets[has_twin] = twins.indices
    rows, ended = table.row_of[outcomes], table.ended[outcomes]
    if table.is_cut:  # a step over the table's edge is taken to stay at the edge
        targets = np.where((ended == RUNNING) & ~table.acts[targets], rows // len(table.actions), targets)
    return Continuations(rows, probability, targets, (ended != TERMINATED) & table.acts[targets])


def ends_at_truncations(table: Table) -> bool:
    """Whether the environment truncates some step for which no lookalike stands in."""
    is_truncated = _leads_nowhere(table) & (table.ended == TRUNCATED)
    return bool(is_truncated.any() and not np.diff(_twins(table).indptr)[is_truncated].all())


def goes_on_from_a_start(table: Table) -> bool:
    """Whether a start to which no step leads stands in after a truncation."""
    if not _leads_nowhere(table).any():
        return False
    return not np.isin(_twins(table).indices, table.next_state).all()


def needs_hidden_values(table: Table) -> bool:
    """Whether its truncations go by the states' hidden attributes, so that these must be kept apart."""
    return bool((table.ended == TRUNCATED).any()) and _by_observation(_with_last_masks(table)) is None


def _twins(table: Table) -> sparse.csr_array:
    """[outcomes, states]: the chances of the states that stand in, for outcomes that lead nowhere."""
    is_lost = _leads_nowhere(table)
    table = _with_last_masks(table)
    if (twins := _by_observation(table)) is None:
        return _on_held_clock(table, is_lost)
    outcomes = np.flatnonzero(is_lost & (twins[table.next_state] >= 0))
    places = outcomes, twins[table.next_state[outcomes]]
    return sparse.csr_array((np.ones(len(outcomes)), places), (len(is_lost), table.states))


def _with_last_masks(table: Table) -> Table:
    """A last step may give no mask, which allows all. It gets that of its observation, if there is one."""
    if not table.masks.size:
        return table
    seen = distinct_rows(table.observations)
    _, one_of_each_look = np.unique(table.looks[table.acts], return_index=True)
    examples = np.flatnonzero(table.acts)[one_of_each_look]
    has_one_mask = np.bincount(seen[examples], minlength=seen.max() + 1) == 1
    masks = np.zeros((len(has_one_mask), table.masks.shape[1]), bool)
    masks[seen[examples]] = table.masks[examples]
    is_missing = ~table.acts & table.masks.all(1) & has_one_mask[seen]
    return replace(table, masks=np.where(is_missing[:, None], masks[seen], table.masks))


def _leads_nowhere(table: Table) -> np.ndarray:
    """[outcomes] flags: the episode has not terminated, yet the table has no further step."""
    return np.asarray((table.ended != TERMINATED) & ~table.acts[table.next_state])


def _by_observation(table: Table) -> np.ndarray | None:
    """[states]: a lookalike from which episodes go on, or −1. None if it matters which one is taken.

    A start that no step leads to is taken last, and its score is then no obstacle: with `score=last.KEY`,
    the first step scores the whole number, and later ones only its change.
    """
    is_entered = np.bincount(table.next_state, minlength=table.states) > 0
    entered = first_lookalikes(table, table.acts & is_entered)
    twins = np.where(entered >= 0, entered, first_lookalikes(table, table.acts))
    scored = table.acts & (is_entered | (entered < 0))
    return twins if are_alike(table, twins, scored) else None


def _on_held_clock(table: Table, is_lost: np.ndarray) -> sparse.csr_array:
    """[outcomes, states]: the chances of where a lost outcome's step leads while episodes go on.

    A situation is a state without its clocks, and its latest state stands for it. A step is a situation, an
    action, what is seen next and what is paid. A row is empty if its step never goes on. All are empty if
    the last step pays as no earlier one does, since holding the clock would pay that again and again.
    """
    ticks = clocks(table)
    ticks_left = next(iter(ticks.values()), np.zeros(table.states))
    unclocked = table.hidden_codes[:, [name not in ticks for name in table.hidden]]
    situations = distinct_rows(np.column_stack([table.looks, unclocked]))
    latest = _latest(situations, table.acts, ticks_left)

    sources, actions = np.divmod(table.row_of, len(table.actions))
    moves = distinct_rows(np.column_stack([situations[sources], actions, table.looks[table.next_state]]))
    pay = table.columns[:, [SCORE, *range(REWARD, table.columns.shape[1])]].astype(np.float32)
    steps = distinct_rows(np.column_stack([moves, pay]))
    goes_on = (table.ended == RUNNING) & ~is_lost
    is_held = is_lost & np.isin(moves, moves[goes_on])
    if not np.isin(steps[is_held], steps[goes_on]).all():
        return sparse.csr_array((len(steps), table.states))

    latest_outcomes = _latest(steps, goes_on, ticks_left[sources])
    examples = np.flatnonzero(goes_on & (sources == sources[latest_outcomes]))
    chances = table.probability[examples]
    shares = chances / np.bincount(steps[examples], chances)[steps[examples]]
    places = steps[examples], latest[table.next_state[examples]]
    no_step = steps.max() + 1
    by_step = sparse.csr_array((shares, places), (no_step + 1, table.states))
    return by_step[np.where(is_held, steps, no_step)]


def _latest(groups: np.ndarray, among: np.ndarray, ticks_left: np.ndarray) -> np.ndarray:
    """For each item, the flagged one of its group that has the fewest ticks left; −1 if there is none."""
    flagged = np.flatnonzero(among)
    by_lateness = flagged[np.argsort(ticks_left[flagged], kind="stable")]
    met, places = np.unique(groups[by_lateness], return_index=True)
    latest = np.full(groups.max() + 1, -1)
    latest[met] = by_lateness[places]
    return np.asarray(latest[groups])
