"""Q-learning itself: Q ← Q + α(r + γ·max Q′ − Q), acting ε-greedily.

A state is a row in each tiling, and its Q is their mean. With one tiling this is the plain table.
"""

import math
from typing import NamedTuple

import numpy as np

from rewardlab.agents.schedule import between
from rewardlab.agents.tabular.grid import Grid, cell
from rewardlab.agents.tabular.table import Table, has_room, row_of
from rewardlab.envs.batch import Copies, Tally, move, restart
from rewardlab.envs.compiling import compiled
from rewardlab.envs.problem import RUNNING, TERMINATED, Dynamics
from rewardlab.envs.streams import uniform

NOT_FINITE = -1


class Rule(NamedTuple):
    alpha: float
    alpha_end: float
    epsilon: float
    epsilon_end: float
    gamma: float
    per_step: float
    """1 / the run's steps."""
    stream: int
    masked: bool
    """Whether the observation starts with a 1 for each action that is allowed."""


@compiled
def _value(table: Table, rows: np.ndarray, action: int) -> float:
    """The sum over the tilings."""
    total = table.values[rows[0], action]
    for tiling in range(1, len(rows)):
        total += table.values[rows[tiling], action]
    return total


@compiled
def _locate(table: Table, grid: Grid, observation: np.ndarray, rows: np.ndarray) -> None:
    for tiling in range(len(rows)):
        rows[tiling] = row_of(table, cell(grid, tiling, observation))


@compiled
def _choose(table: Table, rule: Rule, rows: np.ndarray, observation: np.ndarray, step: int) -> int:
    """The best allowed action, or with probability ε any. Ties break at random."""
    explore = uniform(rule.stream, 2 * step) < between(rule.epsilon, rule.epsilon_end, step * rule.per_step)
    best, choice, ties = -math.inf, 0, 0
    for action in range(table.values.shape[1]):
        if not rule.masked or observation[action]:
            value = 0.0 if explore else _value(table, rows, action)
            ties = 1 if value > best else ties + (value == best)
            choice = action if value > best else choice
            best = max(best, value)
    if ties > 1:
        skip = int(uniform(rule.stream, 2 * step + 1) * ties)
        for action in range(table.values.shape[1]):
            if (not rule.masked or observation[action]) and (explore or _value(table, rows, action) == best):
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
    action: int,
    reward: float,
    terminated: bool,
    step: int,
) -> bool:
    """Learn from one step, and move `rows` on to the state reached. False if the step was not finite."""
    probe = reward
    for x in observation:
        probe += x
    if not math.isfinite(probe):
        return False
    _locate(table, grid, observation, reached)
    future = -math.inf
    for option in range(table.values.shape[1]):
        if not rule.masked or observation[option]:
            future = max(future, _value(table, reached, option))
    future = 0.0 if terminated else rule.gamma * future
    error = reward + (future - _value(table, rows, action)) * (1 / len(rows))
    change = between(rule.alpha, rule.alpha_end, step * rule.per_step) * error
    for tiling in range(len(rows)):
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
    """Take steps `start` to `stop`, or until the table is full. Returns the next step, or NOT_FINITE."""
    observation = copies.observations[0]
    _locate(table, grid, observation, rows)
    for step in range(start, stop):
        if not has_room(table, 2 * len(rows)):
            return step
        action = _choose(table, rule, rows, observation, step)
        reward, _, ended = move(dynamics, copies, tally, 0, actions[action])
        if not _update(
            table, grid, rule, rows, reached, observation, action, reward, ended == TERMINATED, step
        ):
            return NOT_FINITE
        if ended != RUNNING:
            restart(dynamics, copies, 0)
            _locate(table, grid, observation, rows)
    return stop


@compiled
def act(
    table: Table, grid: Grid, rule: Rule, rows: np.ndarray, observations: np.ndarray, out: np.ndarray
) -> None:
    """Choose for each observation. A state's ties always break the same way."""
    for i in range(len(observations)):
        _locate(table, grid, observations[i], rows)
        out[i] = _choose(table, rule, rows, observations[i], table.keys[rows[0]] >> 2)
