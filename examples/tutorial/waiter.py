import gymnasium
from gymnasium.spaces import Discrete

TABLE = 25  # metres from the kitchen
MOVES = [  # metres forward, and the chance of spilling the soup
    (-1, 0.01),  # step back
    (1, 0.01),  # walk
    (2, 0.4),  # run
]


class Waiter(gymnasium.Env):
    """A robot carries soup to a table. After a spill, it starts again from the kitchen."""

    def __init__(self):
        self.observation_space = Discrete(TABLE + 1)
        self.action_space = Discrete(len(MOVES))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return self.position, {}

    def step(self, action):
        metres, risk = MOVES[action]
        spilled = self.np_random.random() < risk
        self.position = 0 if spilled else min(max(self.position + metres, 0), TABLE)
        served = self.position == TABLE
        return self.position, float(served), served, False, {"spills": int(spilled)}
