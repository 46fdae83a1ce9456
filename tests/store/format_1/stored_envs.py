"""A user's environments. The stored folders hold a digest of this file, so it must stay as it is."""

import gymnasium
import numpy as np


class Doors(gymnasium.Env):
    """Ten rooms with three doors. The third pays most, and is locked."""

    observation_space = gymnasium.spaces.Box(0, 10, (1,))
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, prize=1.0, password=None):
        self.prize = prize

    def action_masks(self):
        return np.array([True, True, False])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.room = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.room += 1
        reward = [0.0, self.prize, 5.0][action]
        return np.full(1, self.room, np.float32), reward, self.room == 10, False, {}


gymnasium.register("StoredDoors-v0", Doors)
