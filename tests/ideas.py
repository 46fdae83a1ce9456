"""A small environment, and reward ideas and wrappers for it, good and bad."""

from functools import partial

import gymnasium
import numpy as np
from gymnasium import spaces

from examples.mountain_car.hints import Repeat
from rewardlab import Gym

twice = partial(Repeat, times=2)


def corridor(**settings):
    return Gym(id="tests.ideas:Corridor", **{"episode_steps": 20} | settings)


class Corridor(gymnasium.Env):
    """Walk right from 0 to 5, which pays 1. `hint` pays for each step to the right, even after one back."""

    observation_space, action_space = spaces.Box(0, 5, (1,), np.int64), spaces.Discrete(2)

    def __init__(self, hint=0.0):
        self.hint, self.place = hint, np.zeros(1, np.int64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place[0] = 0
        return self.place, {}

    def step(self, action):
        self.place[0] = max(self.place[0] + (1 if action else -1), 0)  # the same array every time
        arrived = self.place[0] == 5
        info = {"fuel": 2, "at": {"place": self.place[0]}, "word": "x"} | ({"won": True} if arrived else {})
        return self.place, float(arrived) + self.hint * action, arrived, False, info


def closer(step):
    return float(step.next_observation[0] > step.observation[0])


def nearness(observation):
    return observation[0] / 5


def upright(step):
    return -abs(step.next_observation[2])


def speed(observation):
    return abs(observation[-1])


def two_arguments(observation, action):
    return 0


def raising(step):
    return step.nothing


def forgetful(step):
    pass


def infinite(step):
    return np.inf


class Generous(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 10 * reward + 3


class Doubled(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = spaces.Box(0, 10, (1,), np.int64)

    def observation(self, observation):
        return 2 * observation
