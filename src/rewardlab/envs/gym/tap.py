"""The wrapper just outside the environment itself, and so inside any `env.wrappers`."""

from typing import Any

import gymnasium

from rewardlab.designs.meter import Meter
from rewardlab.envs.gym import spaces


class Tap(gymnasium.Wrapper):
    """Shows a meter the environment's own steps, and stops an episode at the cutoff."""

    def __init__(self, env: gymnasium.Env, cutoff: int | None) -> None:
        super().__init__(env)
        self.cutoff, self.steps = cutoff, 0
        self.meter: Meter | None = None
        self.terminated = self.truncated = self.cut = False

    def reset(self, **kwargs: Any) -> Any:
        result, self.steps = self.env.reset(**kwargs), 0
        self.terminated = self.truncated = self.cut = False
        if self.meter:
            self.meter.begin(result[0])
        return result

    def step(self, action: Any) -> Any:
        observation, reward, self.terminated, truncated, info = self.env.step(action)
        self.steps += 1
        self.cut = self.steps == self.cutoff and not (self.terminated or truncated)
        self.truncated = truncated or self.cut
        if self.meter:
            own_reward = reward if type(reward) is float else spaces.number(reward)
            self.meter.observe(action, observation, own_reward, self.terminated, self.truncated, info)
        return observation, reward, self.terminated, self.truncated, info
