"""Large tables to time the solver on: one whose states mix slowly, and one whose states mix fast."""

import numpy as np

from rewardlab.envs.problem import TERMINATED
from rewardlab.mdp.table import Table


def _table(
    targets: np.ndarray, odds: list[float], rewards: np.ndarray, ends: np.ndarray, limit: int
) -> Table:
    """The arrays are [states, actions, outcomes]."""
    states, actions, width = targets.shape
    return Table(
        actions=np.arange(actions, dtype=float)[:, None],
        observations=np.arange(states, dtype=float)[:, None],
        masks=np.zeros((states, 0), bool),
        potentials=np.zeros((states, 0)),
        start=(np.arange(states) == 0).astype(float),
        first=np.arange(0, targets.size + 1, width),
        probability=np.tile(odds, states * actions),
        next_state=targets.ravel().astype(np.int32),
        ended=(ends.ravel() * TERMINATED).astype(np.int8),
        columns=np.repeat(rewards.reshape(-1, 1).astype(float), 4, 1),
        limit=limit,
        left_out=[],
        hidden={},
        hidden_codes=np.zeros((states, 0), np.int32),
        is_far=np.zeros(states, bool),
    )


def grid_table(side: int) -> Table:
    """A slippery grid. A step costs 1, and one cell in a thousand is an exit, as is the far corner."""
    x, y = np.divmod(np.arange(side**2)[:, None, None], side)
    turns = (np.arange(4)[:, None] + [0, 1, -1]) % 4
    right, up = np.array([1, 0, -1, 0])[turns], np.array([0, 1, 0, -1])[turns]
    targets = (x + right).clip(0, side - 1) * side + (y + up).clip(0, side - 1)
    exits = np.random.default_rng(0).random(side**2) < 1e-3
    exits[-1] = True
    return _table(targets, [0.8, 0.1, 0.1], np.full(targets.shape, -1), exits[targets], limit=200)


def random_table(states: int) -> Table:
    """Each action leads to three states drawn from all, and no episode ends early."""
    random, shape = np.random.default_rng(0), (states, 4, 3)
    targets = random.integers(states, size=shape)
    return _table(targets, [0.5, 0.3, 0.2], random.random(shape), np.zeros(shape, bool), limit=200)
