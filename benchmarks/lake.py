"""A slippery lake of any size, and a reward idea for it that can be exploited."""

import math

from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv, generate_random_map


def lake(states: int) -> FrozenLakeEnv:
    return FrozenLakeEnv(desc=generate_random_map(math.isqrt(states), 0.97, seed=0), success_rate=0.8)


def closer(step) -> float:
    side = step.env.unwrapped.ncol
    return float(sum(divmod(step.next_observation, side)) > sum(divmod(step.observation, side)))
