"""What a knapsack step earns, and what is kept of it."""

from typing import NamedTuple

import numpy as np

from rewardlab.core.compiling import inlined
from rewardlab.knapsack.instance import INFEASIBLE


class Rewards(NamedTuple):
    improvement: bool
    """Earn the rise in the best value so far, and each bonus once; otherwise the value at every step."""
    burst: float
    """The value of an infeasible state."""
    thresholds: np.ndarray
    bonuses: np.ndarray


@inlined
def _bonus(rewards: Rewards, value: float) -> float:
    total = 0.0
    for k in range(len(rewards.thresholds)):
        if value > rewards.thresholds[k]:
            total += rewards.bonuses[k]
    return total


@inlined
def earn(rewards: Rewards, value: float, best: float) -> tuple[float, float]:
    """The reward for reaching `value` after `best`, and that reward without its bonus."""
    if rewards.improvement:
        if value <= best:
            return 0.0, 0.0
        return value - best + (_bonus(rewards, value) - _bonus(rewards, best)), value - best
    if value == INFEASIBLE:
        value = rewards.burst
    return value + _bonus(rewards, value), value


@inlined
def keep_best(record: np.ndarray, value: float, state: np.ndarray) -> None:
    """A record is the highest value met, then the state that had it."""
    if value > record[0]:
        record[0] = value
        for k in range(len(state)):
            record[k + 1] = state[k]
