"""The other two seams of PPO, a reward transform and an auxiliary loss, and the plainest transform."""

from collections.abc import Mapping

import numpy as np
from torch import Tensor

from rewardlab.agents.base import Arrays
from rewardlab.agents.ppo.rollout import Rollout
from rewardlab.envs.problem import RUNNING


class Extension:
    arrays: Arrays
    """What a checkpoint holds of it, changed in place."""

    def state(self) -> Arrays:
        return self.arrays

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for name, array in self.arrays.items():
            array[...] = state[name]

    def rewards(self, rollout: Rollout, rewards: np.ndarray, progress: float) -> np.ndarray:
        """Called once an iteration, with what the extensions before it made of the rewards."""
        return rewards

    def loss(self) -> Tensor | None:
        """[seeds], added to each minibatch's loss."""
        return None


class RewardScale(Extension):
    """Divides each seed's rewards by the root mean square of its discounted returns so far."""

    def __init__(self, seeds: int, copies: int, gamma: float) -> None:
        self.gamma = gamma
        self.arrays = {"running": np.zeros((seeds, copies)), "squares": np.zeros(seeds), "count": np.zeros(1)}

    def scale(self) -> np.ndarray:
        squares = self.arrays["squares"]
        return np.where(squares > 0, np.sqrt(squares / self.arrays["count"]), 1)

    def rewards(self, rollout: Rollout, rewards: np.ndarray, progress: float) -> np.ndarray:
        running, squares, count = self.arrays.values()
        returns, kept = np.empty_like(rewards), self.gamma * (rollout.ended == RUNNING)
        for step in range(rewards.shape[1]):
            returns[:, step] = running + rewards[:, step]
            running[...] = returns[:, step] * kept[:, step]
        squares += np.square(returns).sum((1, 2))
        count += rewards[0].size
        return rewards / self.scale()[:, None, None]
