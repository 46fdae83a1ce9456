"""Hungry Thirsty (Singh, Lewis and Barto, 2009), as Booth et al. (AAAI 2023) gave it to their experts.

The agent wants to eat as often as it can, but cannot while it is thirsty, and the water is far from the food.
"""

import gymnasium
import numpy as np
from gymnasium import spaces

MOVES = [(0, -1), (0, 1), (-1, 0), (1, 0)]  # up, down, left, right
EAT, DRINK = 4, 5
SITUATIONS = {(True, True): "hungry_thirsty", (True, False): "hungry", (False, True): "thirsty"}
SITUATIONS[False, False] = "neither"
GAPS = {4: (0, 2), 6: (0, 4)}
"""For each size, the rows in which the wall between the left and the right half is open."""


class HungryThirsty(gymnasium.Env):
    """It pays 1 for each step taken while fed. `info` tells the situation in which the step was taken."""

    def __init__(self, size: int = 4, layout: str = "hard") -> None:
        self.size, last = size, size - 1
        self.food, self.water = {"hard": ((0, 0), (0, last)), "easy": ((last, 0), (last, last))}[layout]
        self.observation_space = spaces.MultiDiscrete([size, size, 2, 2])
        self.action_space = spaces.Discrete(6)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = divmod(int(self.np_random.integers(self.size**2)), self.size)
        self.hungry = self.thirsty = False
        return self._observation(), {}

    def step(self, action):
        reward, now = float(not self.hungry), (self.hungry, self.thirsty)
        info = {name: float(situation == now) for situation, name in SITUATIONS.items()}
        self.hungry = not (action == EAT and self.place == self.food and not self.thirsty)
        if action == DRINK and self.place == self.water:
            self.thirsty = False
        elif not self.thirsty:
            self.thirsty = bool(self.np_random.random() < 0.1)
        if action < EAT:
            self.place = self._moved(*MOVES[action])
        return self._observation(), reward, False, False, info

    def _moved(self, right: int, down: int) -> tuple[int, int]:
        (x, y), half = self.place, self.size // 2
        to_x, to_y = x + right, y + down
        is_outside = not (0 <= to_x < self.size and 0 <= to_y < self.size)
        meets_floor = {y, to_y} == {half - 1, half} and x < self.size - 1
        meets_wall = {x, to_x} == {half - 1, half} and y not in GAPS[self.size]
        return self.place if is_outside or meets_floor or meets_wall else (to_x, to_y)

    def _observation(self) -> np.ndarray:
        return np.array([*self.place, self.hungry, self.thirsty])
