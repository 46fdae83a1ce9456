"""The knapsack as a `gymnasium.Env`."""

from typing import Any

import numpy as np

from rewardlab.envs.to_gymnasium import ProblemEnv
from rewardlab.knapsack.env import Knapsack


class KnapsackEnv(ProblemEnv):
    """The keyword arguments are those of `Knapsack`. It has no pictures, whatever `render_mode` asks."""

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        super().__init__(Knapsack(**settings).problem())

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        step = super().step(action)
        return *step[:4], {"feasible": bool(self.batch.problem.worth_exploring(step[0]))}
