"""How PPO is extended: by a transform of its rewards, or an auxiliary loss."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rewardlab.agents.base import Arrays, fill
from rewardlab.agents.ppo.rollout import Rollout
from rewardlab.envs.problem import RUNNING
from rewardlab.nn.normalisers import RewardScaler


class Extension:
    arrays: Arrays
    """What a checkpoint holds of it, changed in place."""

    def state(self) -> Arrays:
        return self.arrays

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        fill(self.arrays, state)

    def rewards(self, rollout: Rollout, rewards: np.ndarray, progress: float) -> np.ndarray:
        """Called once an iteration, with what the extensions before it made of the rewards."""
        return rewards

    def policy_gradient(self, seeds: slice) -> Any:
        """An auxiliary loss's gradient at these seeds' policy network, added to each minibatch's."""
        return None


class RewardScale(Extension):
    def __init__(self, seeds: int, copies: int, gamma: float) -> None:
        self.scaler = RewardScaler(seeds, copies, gamma)
        self.arrays = self.scaler.arrays

    def rewards(self, rollout: Rollout, rewards: np.ndarray, progress: float) -> np.ndarray:
        return self.scaler(rewards, rollout.ended != RUNNING)
