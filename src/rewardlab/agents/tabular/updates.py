"""Q-learning itself: Q ← Q + α(r + γ·max Q′ − Q), acting ε-greedily.

A state is a row in each tiling, and its Q is their mean. With one tiling this is the plain table.
"""

import math
from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from rewardlab.agents.schedule import between
from rewardlab.agents.tabular.discretiser import Discretiser, cell, is_outside
from rewardlab.agents.tabular.table import QTable, has_room, row_of
from rewardlab.core.compiling import compiled
from rewardlab.core.streams import uniform
from rewardlab.envs.batch import Copies, Tally, move, restart
from rewardlab.envs.problem import RUNNING, TERMINATED, Dynamics

NOT_FINITE, OUT_OF_BOUNDS, _FULL = -1, -2, -3


class Hyperparameters(NamedTuple):
    alpha: float
    alpha_end: float
    epsilon: float
    epsilon_end: float
    gamma: float
    per_step: float
    """1 / the run's steps."""
    stream: int
    options: np.ndarray
    """[actions, action width]: each action's flags in a mask. No columns, unless the problem is masked."""
    dimensions: Sized
    tilings: Sized
    actions: Sized
    """Only the lengths of these three count. A tuple's is known at compile time, so loops unroll."""


class QAgent(NamedTuple):
    table: QTable
    grid: Discretiser
    params: Hyperparameters
    actions: np.ndarray
    """[actions, action width]"""
    rows: np.ndarray
    """[tilings]: the table's rows for the current state. Likewise `next_rows`."""
    next_rows: np.ndarray


@compiled
def _value(table: QTable, params: Hyperparameters, rows: np.ndarray, action: int) -> float:
    """The sum over the tilings."""
    total = table.values[np.uint64(rows[0]), action]
    for tiling in range(1, len(params.tilings)):
        total += table.values[rows[tiling], action]
    return total


@compiled
def _locate(q: QAgent, observation: np.ndarray, rows: np.ndarray) -> None:
    for tiling in range(len(q.params.tilings)):
        rows[tiling] = row_of(q.table, cell(q.grid, tiling, observation, len(q.params.dimensions)))


@compiled
def _allowed(params: Hyperparameters, mask: np.ndarray, action: int) -> bool:
    allowed = True
    for dimension in range(params.options.shape[1]):
        allowed &= mask[params.options[action, dimension]]
    return allowed


@compiled
def _choose(table: QTable, params: Hyperparameters, rows: np.ndarray, mask: np.ndarray, step: int) -> int:
    """The best allowed action, or with probability ε any. Ties break at random."""
    epsilon = between(params.epsilon, params.epsilon_end, step * params.per_step)
    explore = uniform(params.stream, 2 * step) < epsilon
    best, choice, ties = -math.inf, 0, 0
    for action in range(len(params.actions)):
        if _allowed(params, mask, action):
            value = 0.0 if explore else _value(table, params, rows, action)
            ties = 1 if value > best else ties + (value == best)
            choice = action if value > best else choice
            best = value if value > best else best
    if ties > 1:
        skip = int(uniform(params.stream, 2 * step + 1) * ties)
        for action in range(len(params.actions)):
            if _allowed(params, mask, action) and (explore or _value(table, params, rows, action) == best):
                if skip == 0:
                    return action
                skip -= 1
    return choice


@compiled
def _update(
    q: QAgent, observation: np.ndarray, mask: np.ndarray, action: int, reward: float, ended: int, step: int
) -> bool:
    """Learn from one step, and move `rows` on to the next state. False if the step was not finite."""
    table, _, params, _, rows, next_rows = q
    probe = reward
    for dimension in range(len(params.dimensions)):
        probe += observation[dimension]
    if not math.isfinite(probe):
        return False
    _locate(q, observation, next_rows)
    future = -math.inf
    for option in range(len(params.actions)):
        if _allowed(params, mask, option):
            value = _value(table, params, next_rows, option)
            future = value if value > future else future
    future = 0.0 if ended == TERMINATED or future == -math.inf else params.gamma * future
    error = reward + (future - _value(table, params, rows, action)) * (1 / len(params.tilings))
    change = between(params.alpha, params.alpha_end, step * params.per_step) * error
    for tiling in range(len(params.tilings)):
        table.values[rows[tiling], action] += change
        rows[tiling] = next_rows[tiling]
    return True


@compiled
def _decide(q: QAgent, observation: np.ndarray, mask: np.ndarray, step: int) -> int:
    """The action for the state at `rows`, or why there can be none."""
    table, grid, params, _, rows, _ = q
    if not has_room(table, 2 * len(params.tilings)):
        return _FULL
    if is_outside(grid.least, grid.most, observation, len(params.dimensions)):
        return OUT_OF_BOUNDS
    return _choose(table, params, rows, mask, step)


@compiled
def _begin(q: QAgent, observation: np.ndarray, mask: np.ndarray, step: int) -> int:
    _locate(q, observation, q.rows)
    return _decide(q, observation, mask, step)


@compiled
def _go_on(
    q: QAgent, observation: np.ndarray, mask: np.ndarray, action: int, reward: float, ended: int, step: int
) -> int:
    """Update, and decide on the next step. From a Python environment, each call into machine code is dear."""
    if not _update(q, observation, mask, action, reward, ended, step):
        return NOT_FINITE
    return _decide(q, observation, mask, step + 1) if ended == RUNNING else 0


@compiled
def learn(dynamics: Dynamics, copies: Copies, tally: Tally, q: QAgent, start: int, stop: int) -> int:
    """Take steps `start` to `stop`, or until the table is full. Returns the next step, or a fault."""
    observation, mask, actions = copies.observations[0], copies.masks[0], q.actions
    action = _begin(q, observation, mask, start)
    for step in range(start, stop):
        if action < 0:
            return step if action == _FULL else action
        reward, _, ended = move(dynamics, copies, tally, 0, actions[action])
        action = _go_on(q, observation, mask, action, reward, ended, step)
        if action == NOT_FINITE:
            return NOT_FINITE
        if ended != RUNNING:
            restart(dynamics, copies, 0)
            action = _begin(q, observation, mask, step + 1)
    return stop


@compiled
def act(q: QAgent, observations: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    """Choose for each observation. A state's ties always break the same way."""
    for i in range(len(observations)):
        _locate(q, observations[i], q.rows)
        out[i] = _choose(q.table, q.params, q.rows, masks[i], q.table.keys[q.rows[0]] >> 2)
