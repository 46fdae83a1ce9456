"""A problem as RLlib's networks see it."""

from typing import Any

import gymnasium
import numpy as np

from rewardlab.agents.encoding import Encoder
from rewardlab.envs import spaces
from rewardlab.envs.problem import Problem, Ranges
from rewardlab.envs.to_gymnasium import ProblemEnv


def network_spaces(problem: Problem, encoder: Encoder) -> tuple[gymnasium.Space, gymnasium.Space]:
    """Of inputs and of actions. Real actions are in units where the bounds are ±1, and not yet clipped."""
    inputs = gymnasium.spaces.Box(-np.inf, np.inf, (encoder.size,))
    if isinstance(problem.actions, Ranges):
        return inputs, gymnasium.spaces.Box(-np.inf, np.inf, (problem.actions.width,))
    return inputs, spaces.action_space(problem.actions)


def env_actions(problem: Problem, actions: np.ndarray) -> np.ndarray:
    return problem.actions.from_unit(actions) if isinstance(problem.actions, Ranges) else actions


class EncodedEnv(gymnasium.Wrapper):
    """Encodes observations and maps actions. Its `reset` never abandons an episode.

    The env runner is reset before each iteration and simply finds each episode where it stood. So the
    runner holds nothing between iterations, and the batch's arrays are an exact checkpoint.
    """

    def __init__(self, problem: Problem, encoder: Encoder, seed: int) -> None:
        env = ProblemEnv(problem)
        env.reset(seed=seed)
        super().__init__(env)
        self.problem, self.encoder, self.batch = problem, encoder, env.batch
        self.observation_space, self.action_space = network_spaces(problem, encoder)
        self.seen: list[np.ndarray] = []
        """The observations since the last iteration, for the encoder's moments."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict]:
        return self._encode(self.batch.observations[0, 0].astype(np.float32)), {}

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, dict]:
        observation, reward, terminated, truncated, _ = self.env.step(env_actions(self.problem, action))
        return self._encode(observation), reward, terminated, truncated, {}

    def _encode(self, observation: np.ndarray) -> np.ndarray:
        self.seen.append(observation)
        return self.encoder(observation[None, None])[0, :, 0]
