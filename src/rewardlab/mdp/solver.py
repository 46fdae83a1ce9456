"""Dynamic programming on a table: the best actions at a discount, and totals within the time limit."""

import itertools
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rewardlab.core.compiling import compiled
from rewardlab.envs.problem import RUNNING
from rewardlab.mdp.chains import ROUNDING
from rewardlab.mdp.table import Table
from rewardlab.mdp.truncations import continuations

MOST_SWEPT = 0.999
"""The highest discount for which sweeps are accurate enough."""
_SETTLED = 8e-15
"""The relative change of a value that is rounding error."""
_UNDERFLOW = 1e-300
"""A number this small may have lost its digits."""
_NEAR_UNDERFLOW = 1e-250


class Choices(NamedTuple):
    """[states, actions] flags."""

    best: np.ndarray
    """Ties included."""
    equal: np.ndarray
    """At γ = 1, also those that earn as much, but later."""


@compiled
def _back_up(
    first: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    rewards: np.ndarray,
    source: np.ndarray,
    values: np.ndarray,
    backwards: bool,
) -> int:
    """Give each state its best action's value. Returns how many changed by more than rounding error.

    Forbidden actions have the reward −∞. If `source` is `values`, this is a Gauss–Seidel sweep.
    """
    (states, actions), changed = rewards.shape, 0
    for place in range(states):
        state = states - 1 - place if backwards else place
        best, size = -math.inf, 0.0
        for action in range(actions):
            reward = rewards[state, action]
            if reward > -math.inf:
                row, future = state * actions + action, 0.0
                for k in range(first[row], first[row + 1]):
                    future += weights[np.uint64(k)] * source[np.uint64(targets[np.uint64(k)])]
                if reward + future > best:
                    best, size = reward + future, abs(reward) + abs(future)
        best = best if best > -math.inf else 0.0
        changed += abs(best - source[state]) > _SETTLED * size + _UNDERFLOW
        values[state] = best
    return changed


def _matrix(table: Table, rows: np.ndarray, weights: np.ndarray, targets: np.ndarray) -> sparse.csr_array:
    """[rows, states], from entries in the order of their rows."""
    kept = weights > 0
    shape = table.allowed.size, table.states
    first = np.concatenate([[0], np.bincount(rows[kept], minlength=shape[0]).cumsum()]).astype(np.int32)
    return sparse.csr_array((weights[kept], targets[kept].astype(np.int32), first), shape)


def _rest_of_series(earlier: np.ndarray, change: np.ndarray) -> np.ndarray | float:
    """The sum of all later changes if these two begin a geometric series, and otherwise 0."""
    rate = change @ earlier / (earlier @ earlier or 1)
    misfit = np.linalg.norm(change - rate * earlier)
    is_geometric = 0 < rate < 1 and misfit < 0.1 * (1 - rate) * np.linalg.norm(change)
    return change * (rate / (1 - rate)) if is_geometric else 0.0


def only(policy: np.ndarray, table: Table) -> np.ndarray:
    """[states, actions] flags from an action for each state."""
    return table.allowed & (np.arange(len(table.actions)) == policy[:, None])


def best_totals(moves: sparse.csr_array, gains: np.ndarray, steps: int, never_ends: bool) -> np.ndarray:
    """Each state's highest total within so many steps. Forbidden actions gain −∞."""
    later, values = np.zeros((2, len(gains)))
    for done in range(1, steps + 1):
        later, values = values, later
        if not _back_up(moves.indptr, moves.indices, moves.data, gains, later, values, False):
            break
        if never_ends and done % 8 == 0:
            added = values - later
            most_exact = added[abs(values).argmin()]
            if (abs(added - most_exact) <= _SETTLED * abs(values)).all():  # each further step adds as much
                return values + (steps - done) * most_exact
    return values


class FiniteHorizon:
    """Undiscounted expectations of whole episodes."""

    def __init__(self, table: Table) -> None:
        self.table = table
        chances = table.probability * (table.ended == RUNNING)
        self.transitions = _matrix(table, table.row_of, chances, table.next_state)
        self.never_ends = bool(table.acts.all() and (table.ended == RUNNING).all())

    def most(self, gains: np.ndarray, allowed: np.ndarray) -> float:
        """The highest total of [states, actions] gains, with a choice among the allowed at each step."""
        return float(self.table.start @ self._values(gains, allowed, self.table.limit))

    def least(self, gains: np.ndarray, allowed: np.ndarray) -> float:
        return 0.0 - self.most(-gains, allowed)

    def first_choices(self, gains: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """For each state, the allowed action with the highest total if the episode began there."""
        later = self._values(gains, allowed, self.table.limit - 1)
        return np.where(allowed, gains + (self.transitions @ later).reshape(gains.shape), -np.inf).argmax(1)

    def reached(self, allowed: np.ndarray) -> np.ndarray:
        """[states] flags: where an episode of allowed actions can have to act."""
        reached = frontier = self.table.start > 0
        for _ in range(self.table.limit - 1):
            frontier = ((allowed & frontier[:, None]).ravel() @ self.transitions > 0) & ~reached
            if not frontier.any():
                break
            reached = reached | frontier
        return reached

    def _values(self, gains: np.ndarray, allowed: np.ndarray, steps: int) -> np.ndarray:
        return best_totals(self.transitions, np.where(allowed, gains, -np.inf), steps, self.never_ends)


class Discounted:
    """The problem that a learner solves: it sees no clock, and bootstraps at a truncation.

    An action is taken to be repeated until it leaves its state. That keeps the best actions as they are,
    and spares the sweeps a slow convergence.
    """

    def __init__(self, table: Table, gamma: float) -> None:
        self.table, self.gamma = table, gamma
        self.horizon = min(1 / (1 - gamma), 1 / (1 - MOST_SWEPT))
        self.tolerance = ROUNDING * self.horizon
        rows, probability, targets, goes_on = continuations(table)
        weights = gamma * probability * goes_on
        stays = targets == rows // len(table.actions)
        repeats = 1 / (1 - np.bincount(rows, weights * stays, table.allowed.size))
        self.repeats = repeats.reshape(table.allowed.shape)
        self.transitions = _matrix(table, rows, weights * ~stays * repeats[rows], targets)

    def greedy(self, rewards: np.ndarray) -> np.ndarray:
        """For each state, a good action, found by sweeps alone."""
        rewards = np.where(self.table.allowed, rewards * self.repeats, -np.inf)
        return self._q_values(rewards, self._optimal_values(rewards, sweeps_only=True)[0]).argmax(1)

    def choices(self, rewards: np.ndarray, sizes: np.ndarray) -> Choices:
        best = self.best_actions(rewards, sizes)
        return Choices(best, best)

    def best_actions(self, rewards: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """[states, actions] flags. Two actions tie if rounding errors could account for their difference.

        `sizes` are the rewards with every part taken as positive. Far from any reward, values underflow.
        Those states are solved again on a larger scale, with their neighbours' values as rewards.
        """
        rewards = np.where(self.table.allowed, rewards * self.repeats, -np.inf)
        sizes = sizes * self.repeats
        best = np.zeros_like(self.table.allowed)
        unsolved = self.table.acts
        while True:
            values, errors, margins = self._values_and_errors(rewards, sizes)
            q_values = self._q_values(rewards, values)
            shortfalls = np.where(unsolved, q_values.max(1), 0)[:, None] - q_values
            best[unsolved] = (shortfalls <= margins + _UNDERFLOW * self.horizon)[unsolved]

            unsolved = unsolved & ~(best & (margins > _NEAR_UNDERFLOW)).any(1)
            if not (best[unsolved].sum(1) > 1).any():
                return best
            candidates = best & unsolved[:, None]
            sizes = candidates * self._q_values(sizes, ~unsolved * errors / self.tolerance)
            if not (scale := sizes.max()):  # no reward lies ahead, so the ties are true
                return best
            rewards = np.where(candidates, self._q_values(rewards, ~unsolved * values), -np.inf) / scale
            sizes = sizes / scale

    def _values_and_errors(self, rewards: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The optimal values, their errors, and those of each action's shortfall from the best.

        A value may be off by a share of all that was summed into it, and by what it still changes.
        """
        values, change = self._optimal_values(rewards)
        greedy = self._q_values(rewards, values).argmax(1)
        is_taken = only(greedy, self.table) & (rewards > -np.inf)
        step_errors = self.tolerance * sizes + 4 * change[:, None]
        errors = self.tolerance * abs(values) + 4 * self.horizon * change
        for _ in range(3):
            self._sweep(np.where(is_taken, step_errors, -np.inf), errors)
        return values, errors, self._q_values(step_errors, errors) + errors[:, None]

    def advantages(self, policy: np.ndarray, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Under each of [rows, k] rewards, what each action gains over the policy's, and its error."""
        count = rewards.shape[1]
        rewards = rewards * self.repeats.reshape(-1, 1)
        with_sizes = np.hstack([rewards, abs(rewards)])
        values = self._policy_values(policy, with_sizes, self.table.acts)
        q_values = with_sizes + self.transitions @ values
        own = np.repeat(values, len(self.table.actions), 0)
        return (q_values - own)[:, :count], self.tolerance * (q_values + own)[:, count:]

    def _q_values(self, rewards: np.ndarray, values: np.ndarray) -> np.ndarray:
        return rewards + (self.transitions @ values).reshape(rewards.shape)

    def _sweep(self, rewards: np.ndarray, values: np.ndarray) -> int:
        matrix = self.transitions
        parts = matrix.indptr, matrix.indices, matrix.data, rewards, values, values
        return _back_up(*parts, True) + _back_up(*parts, False)

    def _policy_values(self, policy: np.ndarray, rewards: np.ndarray, acts: np.ndarray) -> np.ndarray:
        """Of [rows, k] rewards. They are 0 in the states whose flag in `acts` is not set."""
        from scipy.sparse.linalg import splu

        rows = np.arange(self.table.states) * len(self.table.actions) + policy
        moves = sparse.diags_array(acts.astype(float)) @ self.transitions[rows]
        factors = splu((self._identity - moves).tocsc(), diag_pivot_thresh=0)
        return factors.solve(np.where(acts[:, None], rewards[rows], 0))

    @cached_property
    def _identity(self) -> sparse.csr_array:
        return sparse.eye_array(self.table.states, format="csr")

    def _optimal_values(
        self, rewards: np.ndarray, sweeps_only: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """With their last change.

        Where states mix fast, sweeps soon leave one slow mode, which is extrapolated away. Where they mix
        slowly, the matrix is nearly banded, and exact policy iteration is cheap.
        """
        highest = (rewards / self.repeats).max(1)
        acts = highest > -np.inf
        values = acts * min(highest[acts].min(), 0) / (1 - self.gamma)
        earlier = np.zeros_like(values)
        to_beat = np.full_like(values, -np.inf)
        patience = 30 + math.isqrt(self.table.states)
        for sweep in itertools.count(1):
            before = values.copy()
            if not self._sweep(rewards, values) or (sweeps_only and sweep == patience):
                break
            change = values - before
            if sweep >= patience and sweep % 4 == 0:
                greedy = self._q_values(rewards, values).argmax(1)
                with_sizes = np.column_stack([rewards.ravel(), abs(rewards).ravel()])
                exact, sizes = self._policy_values(greedy, with_sizes, acts).T
                errors = self.tolerance * sizes + _UNDERFLOW
                if (exact - errors <= to_beat).all():  # each state by its own size
                    break
                values, to_beat = exact.copy(), np.maximum(to_beat, exact + errors)
            else:
                values += _rest_of_series(earlier, change)
            earlier = change
        return values, abs(values - before)
