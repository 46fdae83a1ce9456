"""Any problem as a `gymnasium.Env`, for outside libraries."""

from typing import Any

import gymnasium
import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.envs.batch import Batch
from rewardlab.envs.gym import spaces
from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED, Problem


class ProblemEnv(gymnasium.Env):
    """One copy of a problem. Observations are flat float32 vectors."""

    def __init__(self, problem: Problem, render_mode: str | None = None, renders: bool = False) -> None:
        self.metadata = {"render_modes": ["rgb_array"] if renders else [], "render_fps": 25}
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode={render_mode} is not allowed: only rgb_array is, given a render.")
        self.render_mode = render_mode
        self.batch = Batch(problem, seeds=[0], copies=1)
        self.observation_space, self.action_space = spaces.flat_spaces(problem)
        self._fresh = False
        if (masks := self.batch.masks) is not None:
            self.action_masks = masks[0, 0].copy

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        if seed is not None or not self._fresh:
            self.batch.copies.keys[0], self.batch.copies.started[0] = self.np_random.integers(2**63), 0
            self.batch.restart()
        self._fresh = False
        return self.batch.observations[0, 0].astype(np.float32), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        if isinstance(self.action_space, gymnasium.spaces.Discrete) and not 0 <= action < self.action_space.n:
            raise ValueError(f"The action {action} is not in {self.action_space}.")
        step = self.batch.step(np.asarray(action))
        ended = int(step.ended[0, 0])
        self._fresh = ended != RUNNING  # the batch has begun the next episode already
        seen = (step.final_observations if self._fresh else self.batch.observations)[0, 0].astype(np.float32)
        return seen, float(step.rewards[0, 0]), ended == TERMINATED, ended == TRUNCATED, {}

    def render(self) -> Any:
        batch = self.batch
        return batch.problem.picture(batch.dynamics, batch.copies.states[0]) if self.render_mode else None
