"""A problem as RLlib's networks see it."""

from typing import Any

import gymnasium
import numpy as np

from rewardlab.envs.batch import Batch
from rewardlab.envs.gym import spaces
from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED, Problem, Ranges
from rewardlab.nn.normalisers import Encoder


def network_spaces(problem: Problem, encoder: Encoder) -> tuple[gymnasium.Space, gymnasium.Space]:
    """Of inputs, which end with the mask, and of actions.

    Real actions are in units where the bounds are ±1, and not yet clipped.
    """
    inputs = gymnasium.spaces.Box(-np.inf, np.inf, (encoder.size + problem.mask_size,))
    if isinstance(problem.actions, Ranges):
        return inputs, gymnasium.spaces.Box(-np.inf, np.inf, (problem.actions.width,))
    return inputs, spaces.action_space(problem.actions)


def env_actions(problem: Problem, actions: np.ndarray) -> np.ndarray:
    return problem.actions.from_unit(actions) if isinstance(problem.actions, Ranges) else actions


def encoded(encoder: Encoder, observations: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
    """[samples, inputs]"""
    inputs = encoder(observations[None])[0].T
    return inputs if masks is None else np.hstack([inputs, masks], dtype=np.float32)


class EncodedEnv(gymnasium.Env):
    """Encodes observations and maps actions. Its `reset` never abandons an episode.

    The env runner is reset before each iteration and simply finds each episode where it stood. So the
    runner holds nothing between iterations, and the batch's arrays are an exact checkpoint.
    """

    def __init__(self, problem: Problem, encoder: Encoder, seed: int) -> None:
        self.problem, self.encoder, self.batch = problem, encoder, Batch(problem, [seed], copies=1)
        problem.pause(self.batch.dynamics)
        self.observation_space, self.action_space = network_spaces(problem, encoder)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict]:
        return self._show(self.batch.observations[0])

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, dict]:
        step = self.batch.step(env_actions(self.problem, np.asarray(action)))
        self.problem.pause(self.batch.dynamics)
        ended = step.ended.item()
        observations = self.batch.observations if ended == RUNNING else step.final_observations
        inputs, info = self._show(observations[0])
        return inputs, step.rewards.item(), ended == TERMINATED, ended == TRUNCATED, info

    def _show(self, observations: np.ndarray) -> tuple[np.ndarray, dict]:
        masks = None if self.batch.masks is None else self.batch.masks[0]
        return encoded(self.encoder, observations, masks)[0], {"observation": observations[0].copy()}

    def close(self) -> None:
        self.batch.close()
