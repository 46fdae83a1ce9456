"""Gymnasium environments behind the `Dynamics` protocol."""

from array import array
from dataclasses import dataclass
from typing import Any

import numpy as np

from rewardlab.envs.gym import spaces
from rewardlab.envs.gym.making import Recipe
from rewardlab.envs.gym.masks import Convention, read_mask
from rewardlab.envs.gym.randomness import Draws, Streams, fixed_python_entropy
from rewardlab.envs.gym.tap import Tap
from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED, Outcome


@dataclass(frozen=True)
class Habits:
    """What trial episodes showed of an environment."""

    draws: Draws
    masks: Convention | None
    cutoff: int | None
    """The steps after which an episode is stopped, if nothing sets a limit."""


class Copy:
    """One environment and its running episode, whose seed and actions are all that a checkpoint keeps."""

    def __init__(self, recipe: Recipe, habits: Habits, is_scored: bool = False, **kwargs: Any) -> None:
        self.habits, self.is_scored, self.options = habits, is_scored, recipe.reset_options
        self.streams = Streams(habits.draws)
        self.streams.seed(0)  # what the constructor draws is the same in every copy
        try:
            with fixed_python_entropy():
                self.tap = Tap(recipe.make(**kwargs), habits.cutoff)
                self.env = recipe.wrapped(self.tap)
        finally:
            self.streams.release()
        self.action_space, self.actions = self.env.action_space, spaces.flat_actions(self.env.action_space)
        self.unflatten = spaces.unflattener(self.action_space)
        self.flatten = spaces.flattener(self.env.observation_space)
        self.seed, self.played, self.steps = 0, array("d"), 0
        self.mask = np.zeros(0, bool)

    def reset(self, seed: int | None, observation: np.ndarray) -> None:
        """Without a seed, the generators go on as they are."""
        self.played, self.steps = array("d"), 0
        if seed is not None:
            self.seed = seed
            self.streams.seed(seed, self.env)
        seen, info = self.reset_env(seed)
        self._observe(seen, info, RUNNING, observation)

    def reset_env(self, seed: int | None) -> Any:
        """Only the environment's own `reset`, which need not take `options` unless there are some."""
        return self.env.reset(seed=seed, **({"options": dict(self.options)} if self.options else {}))

    def step(self, action: np.ndarray, observation: np.ndarray) -> Outcome:
        self.played.frombytes(action.tobytes())
        self.steps += 1
        self.streams.take_turn()
        seen, reward, terminated, truncated, info = self.env.step(self.unflatten(action))
        if self.is_scored:  # a wrapper may end training episodes early, but the score is of whole ones
            terminated, truncated = self.tap.terminated, self.tap.truncated
        ended = TERMINATED if terminated else TRUNCATED if truncated else RUNNING
        self._observe(seen, info, ended, observation)
        reward = spaces.number(reward)
        return reward, reward, ended

    def _observe(self, seen: Any, info: Any, ended: int, observation: np.ndarray) -> None:
        observation[:] = self.flatten(seen, ended == RUNNING)
        if (convention := self.habits.masks) and ended != TERMINATED:
            if ended == TRUNCATED and convention == "info['action_mask']" and "action_mask" not in info:
                self.mask = np.ones_like(self.mask)
                return
            self.mask = read_mask(convention, self.actions, self.env, seen, info, ended == RUNNING)

    def render(self) -> Any:
        self.streams.release()  # what drawing a picture draws must not change the episode
        return self.env.render()

    def close(self) -> None:
        self.streams.release()
        self.env.close()


class GymDynamics:
    """A state is the index of a copy."""

    def __init__(self, copies: list[Copy]) -> None:
        self.copies = copies
        self.episodes_cut = 0

    def reset(self, state: np.ndarray, key: int, observation: np.ndarray) -> None:
        # Many environments pass the seed on to generators that take 32 bits.
        self.copies[int(state.item(0))].reset(key % 2**32, observation)

    def step(self, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
        copy = self.copies[int(state.item(0))]
        outcome = copy.step(action, observation)
        self.episodes_cut += copy.tap.cut
        return outcome

    def mask(self, state: np.ndarray, allowed: np.ndarray) -> None:
        allowed[:] = self.copies[int(state.item(0))].mask
