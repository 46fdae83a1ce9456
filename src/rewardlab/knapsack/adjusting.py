"""The study's knapsack: each step moves the items' counts up or down by one."""

from typing import NamedTuple

import numpy as np

from rewardlab.core.compiling import clamp, compiled, inlined
from rewardlab.envs.problem import RUNNING, Outcome
from rewardlab.knapsack.instance import INFEASIBLE
from rewardlab.knapsack.rewards import Rewards, earn, keep_best


class Adjusting(NamedTuple):
    """The state is each item's count, then the best value so far.

    The observation is the counts, then that best value if the reward depends on it.
    """

    values: np.ndarray
    weights: np.ndarray
    weight_limit: float
    low: np.ndarray
    high: np.ndarray
    single: bool
    """Action a moves item a // 2 down (a even) or up, and the last does nothing. Otherwise the action
    has a number for each item, which is rounded to −1, 0 or +1."""
    rewards: Rewards

    def reset(self, state: np.ndarray, key: int, observation: np.ndarray) -> None:
        for k in range(len(state)):
            state[k] = 0.0
        for k in range(len(observation)):
            observation[k] = 0.0

    def step(self, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
        items = len(self.values)
        if self.single:
            item, up = divmod(int(action[0]), 2)
            if item < items:
                state[item] = moved(self, item, state[item], 1.0 if up else -1.0)
        else:
            for item in range(items):
                change = 1.0 if action[item] > 0.5 else -1.0 if action[item] < -0.5 else 0.0
                state[item] = moved(self, item, state[item], change)
        value = value_of(self, state)
        reward, score = earn(self.rewards, value, state[items])
        state[items] = max(state[items], value)
        for k in range(len(observation)):
            observation[k] = state[k]
        return reward, score, RUNNING

    def record(self, state: np.ndarray, record: np.ndarray) -> None:
        if state[-1] > record[0]:
            keep_best(record, value_of(self, state), state)


@inlined
def moved(knapsack: Adjusting, item: int, count: float, change: float) -> float:
    return clamp(count + change, knapsack.low[item], knapsack.high[item])


@inlined
def value_of(knapsack: Adjusting, counts: np.ndarray) -> float:
    value = weight = 0.0
    for item in range(len(knapsack.values)):
        if counts[item] < 0:
            return INFEASIBLE
        value += counts[item] * knapsack.values[item]
        weight += counts[item] * knapsack.weights[item]
    return value if weight <= knapsack.weight_limit else INFEASIBLE


@compiled
def value_all(knapsack: Adjusting, counts: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(counts)):
        values[row] = value_of(knapsack, counts[row])
