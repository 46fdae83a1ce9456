"""Q-learning itself: Q ← Q + α(r + γ·max Q′ − Q), acting ε-greedily.

A state is a row in each tiling, and its Q is their mean. With one tiling this is the plain table.
"""

import math
from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from rewardlab.agents.schedule import between
from rewardlab.agents.tabular.grid import Grid, cell, is_outside
from rewardlab.agents.tabular.table import Table, has_room, row_of
from rewardlab.envs.batch import Copies, Tally, move, restart
from rewardlab.envs.compiling import compiled
from rewardlab.envs.problem import RUNNING, TERMINATED, Dynamics
from rewardlab.envs.streams import uniform

NOT_FINITE, OUT_OF_BOUNDS = -1, -2


class Rule(NamedTuple):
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


@compiled
def _value(table: Table, rule: Rule, rows: np.ndarray, action: int) -> float:
    """The sum over the tilings."""
    total = table.values[np.uint64(rows[0]), action]
    for tiling in range(1, len(rule.tilings)):
        total += table.values[rows[tiling], action]
    return total


@compiled
def _locate(table: Table, grid: Grid, rule: Rule, observation: np.ndarray, rows: np.ndarray) -> None:
    for tiling in range(len(rule.tilings)):
        rows[tiling] = row_of(table, cell(grid, tiling, observation, len(rule.dimensions)))


@compiled
def _allowed(rule: Rule, mask: np.ndarray, action: int) -> bool:
    allowed = True
    for dimension in range(rule.options.shape[1]):
        allowed &= mask[rule.options[action, dimension]]
    return allowed


@compiled
def _choose(table: Table, rule: Rule, rows: np.ndarray, mask: np.ndarray, step: int) -> int:
    """The best allowed action, or with probability ε any. Ties break at random."""
    explore = uniform(rule.stream, 2 * step) < between(rule.epsilon, rule.epsilon_end, step * rule.per_step)
    best, choice, ties = -math.inf, 0, 0
    for action in range(len(rule.actions)):
        if _allowed(rule, mask, action):
            value = 0.0 if explore else _value(table, rule, rows, action)
            ties = 1 if value > best else ties + (value == best)
            choice = action if value > best else choice
            best = value if value > best else best
    if ties > 1:
        skip = int(uniform(rule.stream, 2 * step + 1) * ties)
        for action in range(len(rule.actions)):
            if _allowed(rule, mask, action) and (explore or _value(table, rule, rows, action) == best):
                if skip == 0:
                    return action
                skip -= 1
    return choice


@compiled
def _update(
    table: Table,
    grid: Grid,
    rule: Rule,
    rows: np.ndarray,
    reached: np.ndarray,
    observation: np.ndarray,
    mask: np.ndarray,
    action: int,
    reward: float,
    terminated: bool,
    step: int,
) -> bool:
    """Learn from one step, and move `rows` on to the state reached. False if the step was not finite."""
    probe = reward
    for dimension in range(len(rule.dimensions)):
        probe += observation[dimension]
    if not math.isfinite(probe):
        return False
    _locate(table, grid, rule, observation, reached)
    future = -math.inf
    for option in range(len(rule.actions)):
        if _allowed(rule, mask, option):
            value = _value(table, rule, reached, option)
            future = value if value > future else future
    future = 0.0 if terminated or future == -math.inf else rule.gamma * future
    error = reward + (future - _value(table, rule, rows, action)) * (1 / len(rule.tilings))
    change = between(rule.alpha, rule.alpha_end, step * rule.per_step) * error
    for tiling in range(len(rule.tilings)):
        table.values[rows[tiling], action] += change
        rows[tiling] = reached[tiling]
    return True


@compiled
def learn(
    dynamics: Dynamics,
    copies: Copies,
    tally: Tally,
    table: Table,
    grid: Grid,
    rule: Rule,
    actions: np.ndarray,
    rows: np.ndarray,
    reached: np.ndarray,
    start: int,
    stop: int,
) -> int:
    """Take steps `start` to `stop`, or until the table is full. Returns the next step, or a fault."""
    observation, mask = copies.observations[0], copies.masks[0]
    _locate(table, grid, rule, observation, rows)
    for step in range(start, stop):
        if not has_room(table, 2 * len(rule.tilings)):
            return step
        if is_outside(grid, observation, len(rule.dimensions)):
            return OUT_OF_BOUNDS
        action = _choose(table, rule, rows, mask, step)
        reward, _, ended = move(dynamics, copies, tally, 0, actions[action])
        if not _update(
            table, grid, rule, rows, reached, observation, mask, action, reward, ended == TERMINATED, step
        ):
            return NOT_FINITE
        if ended != RUNNING:
            restart(dynamics, copies, 0)
            _locate(table, grid, rule, observation, rows)
    return stop


@compiled
def act(
    table: Table,
    grid: Grid,
    rule: Rule,
    rows: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
    out: np.ndarray,
) -> None:
    """Choose for each observation. A state's ties always break the same way."""
    for i in range(len(observations)):
        _locate(table, grid, rule, observations[i], rows)
        out[i] = _choose(table, rule, rows, masks[i], table.keys[rows[0]] >> 2)
