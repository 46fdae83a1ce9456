"""The values of a fixed policy, each with a bound on its rounding error, at any discount up to 1.

Equations are kept in differences of values between neighbouring states. A large prize far ahead then
cancels, and leaves small rewards their accuracy.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # its parts load when they are first used
from scipy import sparse

from rewardlab.mdp.table import NoTable, Table
from rewardlab.mdp.truncations import continuations

ROUNDING = 1e-13
"""The share by which a table's probabilities and rewards may be off."""
_EPSILON = 4 * np.finfo(float).eps
_MOST_MOVES = 1e10
"""Equations over more moves than these, on average, are too ill-conditioned to solve."""
_FACTORED = 3_000
"""With more states, factors could fill the memory, so an iterative method is tried first."""
_ITERATED = 1e-6
"""The share of its largest number by which each number of an iterated solution may be off."""


class Bounded(NamedTuple):
    """Arrays of [states or rows, rewards]."""

    value: np.ndarray
    error: np.ndarray

    @classmethod
    def zeros(cls, shape: tuple[int, ...]) -> "Bounded":
        return cls(np.zeros(shape), np.zeros(shape))


class Moves:
    """For some rows of a table: the discounted chances of going to another state, and of going on nowhere."""

    def __init__(self, sources: np.ndarray, chances: sparse.csr_array, exits: np.ndarray) -> None:
        """`sources` has each row's state, `chances` is [rows, states], and `exits` is [rows]."""
        self.sources, self.chances, self.exits = sources, chances, exits[:, None]
        self.leaves = chances.sum(1)[:, None] + self.exits
        """[rows, 1]: the chance of not staying in the same state."""
        self.row_of = np.repeat(np.arange(len(sources)), np.diff(chances.indptr))
        each = np.arange(chances.nnz)
        self._sum = sparse.csr_array((chances.data, each, chances.indptr), (len(sources), chances.nnz))

    @classmethod
    def of(cls, table: Table, gamma: float) -> "Moves":
        """Of all its rows. An empty one ends at once."""
        rows, probability, targets, goes_on = continuations(table)
        count = table.allowed.size
        sources = np.arange(count) // len(table.actions)
        weights = gamma * probability
        moves = goes_on & (targets != sources[rows]) & (weights > 0)
        chances = sparse.csr_array((weights[moves], (rows[moves], targets[moves])), (count, table.states))
        discount = float(1 - Fraction(str(gamma)))  # of γ as it was written, with all its digits
        exits = np.bincount(rows, probability * np.where(goes_on, discount, 1), count)
        return cls(sources, chances, np.where(table.allowed.ravel(), exits, 1.0))

    def under(self, policy: np.ndarray) -> "Moves":
        """One row for each state."""
        states = np.arange(len(policy))
        rows = states * (len(self.sources) // len(policy)) + policy
        return Moves(states, self.chances[rows], self.exits[rows, 0])

    def drift(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected change of the values in one step, and the same of its size."""
        own = values[self.sources]
        changes = values[self.chances.indices] - own[self.row_of]
        return self._sum @ changes - self.exits * own, self._sum @ abs(changes) + self.exits * abs(own)

    def advantage(self, gains: Bounded, values: Bounded) -> Bounded:
        """Of each row with its gain, over its state's value."""
        drift, size = self.drift(values.value)
        inherited = self.chances @ values.error + self.leaves * values.error[self.sources]
        return Bounded(gains.value + drift, gains.error + ROUNDING * size + inherited)

    def circling(self, rows: np.ndarray) -> np.ndarray:
        """Of the flagged rows, those that can be taken for ever with no others: their end components."""
        rows = rows & (self.exits[:, 0] == 0)
        while True:
            _, escapes = self.classes(rows)
            if not (rows & escapes).any():
                return rows
            rows = rows & ~escapes

    def classes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each state's strongly connected class under the flagged rows, and which rows can leave theirs."""
        sources, targets = self.sources[self.row_of], self.chances.indices
        kept = rows[self.row_of]
        shape = (self.chances.shape[1],) * 2
        graph = sparse.csr_array((np.ones(kept.sum()), (sources[kept], targets[kept])), shape)
        classes = scipy.sparse.csgraph.connected_components(graph, connection="strong")[1]
        crossings = np.bincount(self.row_of, classes[sources] != classes[targets], len(rows))
        return classes, (crossings > 0) | (self.exits[:, 0] > 0)


class Chain:
    """The Markov chain of a policy. One state of each class that is never left is an anchor."""

    def __init__(self, moves: Moves) -> None:
        self.moves, self.anchors = moves, _anchors(moves)
        self._is_free = np.ones((len(moves.sources), 1), bool)
        self._is_free[self.anchors] = False
        diagonal = sparse.diags_array(np.where(self._is_free, moves.leaves, 1).ravel())
        free_rows = sparse.diags_array(self._is_free.ravel().astype(float))
        self._system = (diagonal - free_rows @ moves.chances).tocsc()
        self._iterates = len(moves.sources) > _FACTORED
        lengths = self._solve(moves.leaves * self._is_free)
        if not (abs(lengths) < _MOST_MOVES).all():
            raise _too_long()

    def discounted(self, rewards: Bounded) -> Bounded:
        """If there are no anchors, each state's expected total. Otherwise that until the first anchor."""
        return self._total(rewards, Bounded.zeros((len(self.anchors), rewards.value.shape[1])))

    def series(self, rewards: Bounded) -> Iterator[Bounded]:
        """The coefficients of the values' Laurent series as γ goes to 1 (Miller and Veinott, 1969).

        They are the mean reward of a step in the long run, the total beyond that, how soon it comes, ….
        """
        gain = self._long_run_mean(rewards)
        yield gain
        owed = Bounded(rewards.value - gain.value, rewards.error + gain.error)
        while True:
            total = self.discounted(owed)
            mean = self._long_run_mean(total)
            term = Bounded(total.value - mean.value, total.error + mean.error)
            yield term
            owed = Bounded(-term.value, term.error)

    def _long_run_mean(self, gains: Bounded) -> Bounded:
        nothing = Bounded.zeros(gains.value.shape)
        if not len(self.anchors):
            return nothing
        cycle, steps = self._cycle(gains), self._cycle_steps
        mean = cycle.value / steps.value
        return self._total(nothing, Bounded(mean, (cycle.error + abs(mean) * steps.error) / steps.value))

    @cached_property
    def _cycle_steps(self) -> Bounded:
        return self._cycle(Bounded(np.ones(self._is_free.shape), np.zeros(self._is_free.shape)))

    def _cycle(self, gains: Bounded) -> Bounded:
        """The total from each anchor until it is back there."""
        onwards, total = self.moves.chances[self.anchors], self.discounted(gains)
        error = gains.error[self.anchors] + onwards @ (total.error + ROUNDING * abs(total.value))
        return Bounded(gains.value[self.anchors] + onwards @ total.value, error)

    def _total(self, gains: Bounded, at_anchors: Bounded) -> Bounded:
        """By iterative refinement. The last correction is counted as error."""
        values = np.zeros(gains.value.shape)
        for _ in range(3):
            drift, size = self.moves.drift(values)
            residual = gains.value + drift
            residual[self.anchors] = at_anchors.value - values[self.anchors]
            correction = self._solve(residual)
            values += correction
        step_errors = gains.error + ROUNDING * size
        step_errors[self.anchors] = at_anchors.error
        errors = abs(self._solve(step_errors)) + abs(correction) + _EPSILON * abs(values)
        if not self._iterates:
            return Bounded(values, errors)

        noise = _ITERATED * errors.max(0)
        sizes = abs(values) + step_errors / ROUNDING
        is_below_noise = self._is_free & (_ITERATED * sizes < abs(correction) + noise)
        is_paid = abs(gains.value) > gains.error
        is_paid[self.anchors] = abs(at_anchors.value) > at_anchors.error
        if any(map(self._leads_to, is_below_noise.T, is_paid.T)):
            # Some value is tiny, but not 0. Only factors keep its digits.
            self._iterates = False
            return self._total(gains, at_anchors)
        return Bounded(values, errors + noise)

    def _leads_to(self, starts: np.ndarray, goals: np.ndarray) -> bool:
        """Whether a flagged start can come to a flagged goal."""
        if not (starts.any() and goals.any()):
            return False
        backwards = abs(self._system).T
        distances = scipy.sparse.csgraph.dijkstra(backwards, indices=np.flatnonzero(goals), min_only=True)
        return bool(np.isfinite(distances[starts]).any())

    def _solve(self, sides: np.ndarray) -> np.ndarray:
        """Iteration soon converges where states mix fast. Where they mix slowly, the factors stay sparse."""
        if self._iterates:
            scales = abs(sides).max(0) + np.finfo(float).tiny
            guess = np.random.default_rng(0).random(len(sides)) / len(sides)  # from 0, it can break down
            found = [
                scipy.sparse.linalg.bicgstab(self._system, side, guess, rtol=_ITERATED, maxiter=300)
                for side in (sides / scales).T
            ]
            if not any(has_failed for _, has_failed in found):
                return np.column_stack([solution for solution, _ in found]) * scales
            self._iterates = False
        return self._factors.solve(sides)

    @cached_property
    def _factors(self) -> "scipy.sparse.linalg.SuperLU":
        try:
            return scipy.sparse.linalg.splu(self._system, diag_pivot_thresh=0)
        except RuntimeError:  # singular
            raise _too_long() from None


def _anchors(moves: Moves) -> np.ndarray:
    """An often visited state of each class that is never left, so that the ways back to it are short."""
    if moves.exits.all():
        return np.zeros(0, int)
    classes, escapes = moves.classes(np.ones(len(moves.sources), bool))
    closed = np.flatnonzero(np.bincount(classes, escapes)[classes] == 0)
    visits, arrivals = np.ones(len(classes)), moves.chances.T
    if len(closed) > len(np.unique(classes[closed])):  # some class has a choice
        for _ in range(64):  # half steps, so that a periodic chain settles too
            visits += (arrivals @ visits - moves.leaves[:, 0] * visits) / 2
    by_visits = closed[np.argsort(-visits[closed])]
    return by_visits[np.unique(classes[by_visits], return_index=True)[1]]


def _too_long() -> NoTable:
    return NoTable(
        f"with so little discount, the best actions depend on what happens after {_MOST_MOVES:.0e} steps, "
        "which cannot be computed exactly. Lower agent.gamma"
    )
