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
from rewardlab.core.compiling import compiled, inlined
from rewardlab.core.streams import uniform
from rewardlab.envs.batch import Copies, Tally, move, restart
from rewardlab.envs.problem import RUNNING, TERMINATED, Dynamics

NOT_FINITE, OUT_OF_BOUNDS = -1, -2


class Hyperparameters(NamedTuple):
    alpha: float
    alpha_end: float
    epsilon: float
    epsilon_end: float
    gamma: float
    per_step: float
    """1 / the run's steps."""
    options: np.ndarray
    """[actions, action width]: each action's flags in a mask. No columns, unless the problem is masked."""
    dimensions: Sized
    tilings: Sized
    actions: Sized
    flags: Sized
    """Only the lengths of these four count. A tuple's is known at compile time, so loops unroll."""


class QAgent(NamedTuple):
    table: QTable
    grid: Discretiser
    params: Hyperparameters
    actions: np.ndarray
    """[actions, action width]"""
    streams: np.ndarray
    """[seeds]: of their exploration."""
    chosen: np.ndarray
    """[seeds]: the next action, or why there can be none."""
    rows: np.ndarray
    """[seeds, tilings]: the table's rows for the current state. Likewise `next_rows`."""
    next_rows: np.ndarray


@inlined
def _value(table: QTable, params: Hyperparameters, rows: np.ndarray, action: int) -> float:
    """The sum over the tilings."""
    total = table.values[rows[0], action]
    for tiling in range(1, len(params.tilings)):
        total += table.values[rows[tiling], action]
    return total


@inlined
def _locate(q: QAgent, s: int, observation: np.ndarray, rows: np.ndarray) -> None:
    for tiling in range(len(q.params.tilings)):
        rows[tiling] = row_of(q.table, s, cell(q.grid, tiling, observation, len(q.params.dimensions)))


@inlined
def _allowed(params: Hyperparameters, mask: np.ndarray, action: int) -> bool:
    allowed = True
    for dimension in range(len(params.flags)):
        allowed &= mask[params.options[action, dimension]]
    return allowed


@inlined
def _best(table: QTable, params: Hyperparameters, rows: np.ndarray, mask: np.ndarray) -> float:
    """The highest `_value` of an allowed action."""
    best = -math.inf
    for action in range(len(params.actions)):
        value = _value(table, params, rows, action) if _allowed(params, mask, action) else -math.inf
        best = value if value > best else best
    return best


@inlined
def _choose(q: QAgent, s: int, mask: np.ndarray, step: int) -> int:
    """The best allowed action, or with probability ε any. Ties break at random."""
    table, params, rows = q.table, q.params, q.rows[s]
    epsilon = between(params.epsilon, params.epsilon_end, step * params.per_step)
    explore = uniform(q.streams[s], 2 * step) < epsilon
    best, choice, ties = _best(table, params, rows, mask), 0, 0
    # Sums in place of branches, which the processor could not predict.
    for action in range(len(params.actions)):
        is_tied = _allowed(params, mask, action) & (explore | (_value(table, params, rows, action) == best))
        ties, choice = ties + is_tied, choice + is_tied * action
    if ties > 1:
        skip, choice = int(uniform(q.streams[s], 2 * step + 1) * ties), 0
        for action in range(len(params.actions)):
            skip -= _allowed(params, mask, action) & (explore | (_value(table, params, rows, action) == best))
            choice += skip >= 0
    return choice


@inlined
def _update(
    q: QAgent, s: int, observation: np.ndarray, mask: np.ndarray, reward: float, ended: int, step: int
) -> bool:
    """Learn from one step, and move `rows` on to the next state. False if the step was not finite."""
    table, params, action, rows, next_rows = q.table, q.params, q.chosen[s], q.rows[s], q.next_rows[s]
    probe = reward
    for dimension in range(len(params.dimensions)):
        probe += observation[dimension]
    if not math.isfinite(probe):
        return False
    _locate(q, s, observation, next_rows)
    future = _best(table, params, next_rows, mask)
    future = 0.0 if ended == TERMINATED or future == -math.inf else params.gamma * future
    error = reward + (future - _value(table, params, rows, action)) * (1 / len(params.tilings))
    change = between(params.alpha, params.alpha_end, step * params.per_step) * error
    for tiling in range(len(params.tilings)):
        table.values[rows[tiling], action] += change
        rows[tiling] = next_rows[tiling]
    return True


@inlined
def _decide(q: QAgent, s: int, observation: np.ndarray, mask: np.ndarray, step: int) -> bool:
    """Choose the action for the state at `rows`. False if the step cannot be taken as things are."""
    if is_outside(q.grid.least, q.grid.most, observation, len(q.params.dimensions)):
        q.chosen[s] = OUT_OF_BOUNDS
        return False
    q.chosen[s] = _choose(q, s, mask, step)
    return has_room(q.table, s, 2 * len(q.params.tilings))


@compiled
def _begin(q: QAgent, s: int, observation: np.ndarray, mask: np.ndarray, step: int) -> bool:
    _locate(q, s, observation, q.rows[s])
    return _decide(q, s, observation, mask, step)


@compiled
def _go_on(
    q: QAgent, s: int, observation: np.ndarray, mask: np.ndarray, reward: float, ended: int, step: int
) -> bool:
    """Update, and decide on the next step. From a Python environment, each call into machine code is dear."""
    if not _update(q, s, observation, mask, reward, ended, step):
        q.chosen[s] = NOT_FINITE
        return False
    return ended != RUNNING or _decide(q, s, observation, mask, step + 1)


@compiled
def learn(dynamics: Dynamics, copies: Copies, tally: Tally, q: QAgent, start: int, stop: int) -> int:
    """Take steps `start` to `stop`, or until a table is full or a seed has a fault. Returns the next step.

    The seeds take turns. Each step waits for the seed's last one, and the others' steps fill the wait.
    """
    observations, masks, chosen, is_ready = copies.observations, copies.masks, q.chosen, True
    for s in range(len(chosen)):
        if chosen[s] >= 0:
            is_ready &= _begin(q, s, observations[s], masks[s], start)
    for step in range(start, stop):
        if not is_ready:
            return step
        for s in range(len(chosen)):
            if chosen[s] >= 0:
                reward, _, ended = move(dynamics, copies, tally, s, q.actions[chosen[s]])
                is_ready &= _go_on(q, s, observations[s], masks[s], float(reward), int(ended), step)
                if ended != RUNNING and chosen[s] >= 0:
                    restart(dynamics, copies, s)
                    is_ready &= _begin(q, s, observations[s], masks[s], step + 1)
    return stop


@compiled
def act(q: QAgent, observations: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    """Choose for each observation, as the first seed. A state's ties always break the same way."""
    for i in range(len(observations)):
        _locate(q, 0, observations[i], q.rows[0])
        out[i] = _choose(q, 0, masks[i], q.table.keys[0, q.rows[0, 0]] >> 2)
