"""What a knapsack step earns."""

from typing import NamedTuple

import numpy as np

from rewardlab.core.compiling import inlined
from rewardlab.envs.problem import INFEASIBLE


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
    """The reward for reaching `value` after `best`, and the part of it that is bonus."""
    if rewards.improvement:
        if value <= best:
            return 0.0, 0.0
        bonus = _bonus(rewards, value) - _bonus(rewards, best)
        return value - best + bonus, bonus
    if value == INFEASIBLE:
        value = rewards.burst
    bonus = _bonus(rewards, value)
    return value + bonus, bonus
