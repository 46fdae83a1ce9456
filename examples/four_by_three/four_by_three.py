"""The 4×3 world of Russell and Norvig's Artificial Intelligence: A Modern Approach."""

import gymnasium
from gymnasium import spaces

MOVES = [(0, 1), (1, 0), (0, -1), (-1, 0)]  # up, right, down, left
CELLS = [(x, y) for x in range(1, 5) for y in range(1, 4) if (x, y) != (2, 2)]
EXITS = {(4, 3): 1.0, (4, 2): -1.0}


class FourByThree(gymnasium.Env):
    """A move goes as meant four times in five, and otherwise to one side. Only the exits pay."""

    def __init__(self) -> None:
        self.observation_space, self.action_space = spaces.Discrete(len(CELLS)), spaces.Discrete(len(MOVES))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = (1, 1)
        return CELLS.index(self.cell), {}

    def step(self, action):
        right, up = MOVES[(action + self.np_random.choice([0, 1, -1], p=[0.8, 0.1, 0.1])) % 4]
        if (cell := (self.cell[0] + right, self.cell[1] + up)) in CELLS:
            self.cell = cell
        return CELLS.index(self.cell), EXITS.get(self.cell, 0.0), self.cell in EXITS, False, {"step": 1}
