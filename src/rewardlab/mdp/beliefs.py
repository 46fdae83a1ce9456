"""A score that no agent can beat if it sees only observations, even if it remembers them all.

Such an agent's state is its belief: the chance of each hidden state, given its episode so far. Beliefs are
followed for as long as that is cheap, and after that the agent is told the state. So the result is the
exact optimum if the beliefs are few, and otherwise an upper bound.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from rewardlab.mdp.solver import FiniteHorizon, best_totals
from rewardlab.mdp.table import Table

MOST_SPLITS, MOST_ENTRIES = 30_000, 2_000_000
"""No further step is followed once so many beliefs have been met, or their states sum to so many."""


class _Beliefs:
    """Those met so far, numbered from `table.states` on."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.splits = self.entries = 0
        """How many beliefs have been met, with repeats, and how many states they held."""
        self.found: list[tuple[np.ndarray, np.ndarray]] = []
        """Each one's states and their chances."""
        self._numbers: dict[bytes, int] = {}

    def split(self, chances: sparse.csr_array) -> Iterator[tuple[int, int, float]]:
        """Each row of chances of states, by what is seen: the row, a belief's number, and its chance."""
        entries = chances.tocoo()
        looks = self.table.looks[entries.col]
        order = np.lexsort((entries.col, looks, entries.row))
        rows, states = entries.row[order], entries.col[order]
        looks, masses = looks[order], entries.data[order]
        starts = np.flatnonzero(np.diff(rows, prepend=-1) | np.diff(looks, prepend=-1))
        totals = np.add.reduceat(masses, starts)
        shares = masses / np.repeat(totals, np.diff(starts, append=len(rows)))
        rounded = shares.view(np.uint64) >> np.uint64(8)  # the last bits are rounding error
        keys = np.column_stack([states.astype(np.uint64), rounded])
        self.splits += len(starts)
        self.entries += len(rows)
        for start, stop, total in zip(starts, np.append(starts, len(rows))[1:], totals, strict=True):
            number = self._numbers.setdefault(keys[start:stop].tobytes(), len(self.found))
            if number == len(self.found):
                self.found.append((states[start:stop], shares[start:stop]))
            yield rows[start], self.table.states + number, total

    def matrix(self, first: int) -> sparse.csr_array:
        """[beliefs from that one on, states]"""
        states, shares = zip(*self.found[first:], strict=True)
        parts = np.concatenate(shares), np.concatenate(states), np.cumsum([0, *map(len, states)])
        return sparse.csr_array(parts, (len(states), self.table.states))


def observed_best(horizon: FiniteHorizon, scores: np.ndarray) -> float:
    """Of [states, actions] scores within the time limit."""
    table, beliefs = horizon.table, _Beliefs(horizon.table)
    actions = len(table.actions)

    def onwards(first: int) -> sparse.csr_array:
        """[beliefs from that one on × actions, states]"""
        return sparse.kron(beliefs.matrix(first), sparse.eye_array(actions), "csr") @ horizon.transitions

    starts = list(beliefs.split(sparse.csr_array(table.start[None])))
    links: list[tuple[int, int, float]] = []
    followed = 0
    for _ in range(table.limit - 1):
        waiting = len(beliefs.found) - followed
        if not waiting or beliefs.splits + waiting * actions > MOST_SPLITS or beliefs.entries > MOST_ENTRIES:
            break
        for row, number, chance in beliefs.split(onwards(followed)):
            links.append((followed * actions + row, number, chance))
        followed += waiting

    # One problem over states and beliefs. A belief that was not followed leads to states.
    count = table.states + len(beliefs.found)
    rows, targets, chances = np.array(links).reshape(-1, 3).T
    between = sparse.csr_array(
        (chances, (rows.astype(int), targets.astype(int))), (followed * actions, count)
    )
    told = [onwards(followed)] if followed < len(beliefs.found) else []
    blocks = [horizon.transitions.copy(), between, *told]
    for block in blocks:
        block.resize(block.shape[0], count)
    all_beliefs = beliefs.matrix(0)
    gains = np.vstack([scores, all_beliefs @ scores])
    is_allowed = np.vstack([table.allowed, all_beliefs @ table.allowed > 0])
    moves = sparse.vstack(blocks, "csr")
    values = best_totals(moves, np.where(is_allowed, gains, -np.inf), table.limit, never_ends=False)
    return float(sum(chance * values[number] for _, number, chance in starts))
