"""The knapsack as a bare Python environment, so that the peers pay nothing for our adapter."""

import gymnasium
import numpy as np

from benchmarks.work import BONUSES, BURST, CAPACITY, EPISODE_STEPS, MOST, VALUES, WEIGHTS


class Knapsack(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, MOST, (len(VALUES),))
    action_space = gymnasium.spaces.Discrete(2 * len(VALUES) + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.counts, self.steps = [0] * len(VALUES), 0
        return np.array(self.counts, np.float32), {}

    def step(self, action):
        item, up = divmod(int(action), 2)
        if item < len(VALUES):
            self.counts[item] = min(max(self.counts[item] + 2 * up - 1, 0), MOST)
        fits = sum(map(int.__mul__, self.counts, WEIGHTS)) <= CAPACITY
        value = sum(map(int.__mul__, self.counts, VALUES)) if fits else BURST
        self.steps += 1
        reward = value + sum(add for above, add in BONUSES if value > above)
        return np.array(self.counts, np.float32), float(reward), self.steps == EPISODE_STEPS, False, {}


def make(name: str) -> gymnasium.Env:
    return Knapsack() if name == "knapsack" else gymnasium.make(name, disable_env_checker=True)
