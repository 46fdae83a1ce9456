"""A user's environments. The stored folders hold a digest of this file, so it must stay as it is."""

from collections import deque

import gymnasium


class Engine(gymnasium.Env):
    """Full power pays double, but eight such steps in a row burn it out."""

    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.recent = deque(maxlen=8)
        return 0, {}

    def step(self, action):
        self.recent.append(int(action))
        is_burnt = list(self.recent) == [1] * 8
        return 0, -100.0 if is_burnt else 1.0 + action, is_burnt, False, {}


def alive(step):
    return 0.1
