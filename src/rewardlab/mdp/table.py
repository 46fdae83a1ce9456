"""A finite environment under a design, as arrays. No weight and no γ enters them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rewardlab.core.errors import InputError

SCORE, RETURN, ENV_STEPS, REWARD = range(4)
"""The first columns of an outcome. `REWARD` is the environment's, after any wrappers; the terms follow."""


class NoTable(InputError):
    """The environment cannot be enumerated. The message says why."""


class TooLarge(NoTable):
    pass


@dataclass(frozen=True, eq=False)
class Table:
    """Row s × len(actions) + a lists the outcomes of action a in state s.

    A row is empty if its action is forbidden, or if no episode goes on from its state.
    """

    actions: np.ndarray
    """[actions, action width]"""
    observations: np.ndarray
    """[states, observations], as agents see them."""
    masks: np.ndarray
    """[states, options]; no columns unless the environment has masks."""
    potentials: np.ndarray
    """[states, potential terms]: Φ, which is 0 where an episode has terminated."""
    start: np.ndarray
    """[states]: the probability of beginning there."""
    first: np.ndarray
    """[rows + 1]: where each row's outcomes begin in the next four."""
    probability: np.ndarray
    next_state: np.ndarray
    ended: np.ndarray
    columns: np.ndarray
    """[outcomes, 4 + other terms], unweighted."""
    limit: int
    """The agent's steps after which an episode is truncated."""
    left_out: list[str]
    """The attributes that change, but are no part of a state."""
    hidden: dict[str, list[str]]
    """If some states look alike: each attribute's values, as text."""
    hidden_codes: np.ndarray
    """[states, those attributes]: which of the values."""
    is_far: np.ndarray
    """[states] flags, if they go on without end: the further half of those past the time limit."""
    is_rounded: bool = False
    """Whether states that differ only by rounding were made one."""

    @property
    def states(self) -> int:
        return len(self.start)

    @property
    def is_cut(self) -> bool:
        return bool(self.is_far.any())

    @cached_property
    def row_of(self) -> np.ndarray:
        """[outcomes]"""
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    @cached_property
    def allowed(self) -> np.ndarray:
        """[states, actions]"""
        return (np.diff(self.first) > 0).reshape(self.states, -1)

    @cached_property
    def acts(self) -> np.ndarray:
        """[states]: whether an episode goes on from there."""
        return np.asarray(self.allowed.any(1))

    @cached_property
    def looks(self) -> np.ndarray:
        """[states]: equal numbers for states that an agent cannot tell apart."""
        return distinct_rows(np.hstack([self.observations, self.masks]))

    def expected(self, values: np.ndarray) -> np.ndarray:
        """From a number for each outcome to [states, actions]."""
        sums = np.bincount(self.row_of, self.probability * values, len(self.first) - 1)
        return sums.reshape(self.states, -1)

    def with_rows_of(self, states: np.ndarray) -> "Table":
        """No episode goes on from the states whose flag is not set."""
        rows = np.repeat(states, len(self.actions))
        of_outcomes = ("probability", "next_state", "ended", "columns")
        outcomes: dict[str, Any] = {name: getattr(self, name)[rows[self.row_of]] for name in of_outcomes}
        return replace(self, first=np.concatenate([[0], (np.diff(self.first) * rows).cumsum()]), **outcomes)

    def action_numbers(self, actions: np.ndarray) -> np.ndarray:
        """The places of [count, action width] in `actions`."""
        return np.ravel_multi_index(tuple(actions.astype(int).T), self.actions[-1].astype(int) + 1)


def distinct_rows(rows: np.ndarray) -> np.ndarray:
    """A number from 0 for each row, the same for equal rows."""
    rows = np.ascontiguousarray(rows + 0.0)  # no −0
    return np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel(), return_inverse=True)[1]


def shown(numbers: np.ndarray) -> str:
    """An observation or an action, for a message."""
    return " ".join(f"{number:.6g}" for number in numbers[:16]) + (" …" if len(numbers) > 16 else "")
