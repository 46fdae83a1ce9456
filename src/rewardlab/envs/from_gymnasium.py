"""The adapter through which any Gymnasium environment enters."""

import importlib
from array import array
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import (
    EnvSpec,
    find_highest_version,
    get_env_id,
    load_env_creator,
    parse_env_id,
)

from rewardlab.envs import spaces
from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED, Outcome, Problem
from rewardlab.errors import InputError

UNLIMITED_EPISODE_STEPS = 1_000
"""The limit for environments that have none, where a poor greedy policy would never finish."""


class PythonDynamics:
    """Gymnasium environments behind the `Dynamics` protocol. A state is the index of one.

    Each episode's seed and actions are kept, so that a checkpoint can replay it without pickling
    the environment.
    """

    def __init__(self, envs: list[gymnasium.Env]) -> None:
        self.envs = envs
        self.observation_space, self.action_space = envs[0].observation_space, envs[0].action_space
        self.seeds = [0] * len(envs)
        self.actions = [array("d") for _ in envs]

    def reset(self, state: np.ndarray, key: int, observation: np.ndarray) -> None:
        i = int(state[0])
        # Many environments pass the seed on to generators that take 32 bits.
        self.seeds[i], self.actions[i] = key % 2**32, array("d")
        observation[:] = spaces.flatten(self.observation_space, self.envs[i].reset(seed=self.seeds[i])[0])

    def step(self, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
        i = int(state[0])
        self.actions[i].frombytes(action.tobytes())
        seen, reward, terminated, truncated, _ = self.envs[i].step(
            spaces.unflatten_action(self.action_space, action)
        )
        observation[:] = spaces.flatten(self.observation_space, seen)
        return float(reward), 0.0, 0.0, TERMINATED if terminated else TRUNCATED if truncated else RUNNING


@dataclass(frozen=True, kw_only=True)
class GymProblem(Problem):
    spec: EnvSpec
    """Travels to the workers, so an environment registered in a notebook works there too."""
    kwargs: Mapping[str, Any]
    eval_kwargs: Mapping[str, Any]
    renders: bool
    compiled: bool = False

    def open(self, copies: int, evaluation: bool = False, render: bool = False) -> PythonDynamics:
        kwargs = {**self.kwargs, **(self.eval_kwargs if evaluation else {})}
        if render and self.renders:
            kwargs["render_mode"] = "rgb_array"
        return PythonDynamics([_make(self.spec, kwargs) for _ in range(copies)])

    def close(self, dynamics: Any) -> None:
        for env in dynamics.envs:
            env.close()

    def save(self, dynamics: Any) -> dict[str, np.ndarray]:
        played = {f"replay.{i}": np.array(actions) for i, actions in enumerate(dynamics.actions)}
        return played | {"replay.seeds": np.array(dynamics.seeds)}

    def load(self, dynamics: Any, saved: Mapping[str, np.ndarray], observations: np.ndarray) -> None:
        for i, seed in enumerate(saved["replay.seeds"].tolist()):
            state = np.array([i])
            dynamics.reset(state, seed, observations[i])
            for action in saved[f"replay.{i}"].reshape(-1, self.actions.width):
                if dynamics.step(state, action, observations[i])[-1] != RUNNING:
                    dynamics.reset(state, seed, observations[i])  # it does not follow its seed
                    break

    def picture(self, dynamics: Any, state: np.ndarray) -> np.ndarray | None:
        return dynamics.envs[int(state[0])].render() if self.renders else None


def _make(spec: EnvSpec, kwargs: Mapping[str, Any]) -> gymnasium.Env:
    # The batch keeps the time limit, for compiled and Python environments alike.
    return gymnasium.make(spec, max_episode_steps=-1, disable_env_checker=True, **kwargs)


def _spec(env_id: str) -> EnvSpec:
    """As `gymnasium.make` finds it: after importing the module, and without a version the latest."""
    module, _, name = env_id.rpartition(":")
    try:
        if module:
            importlib.import_module(module)
        namespace, bare, version = parse_env_id(name)
        return gymnasium.spec(
            get_env_id(namespace, bare, find_highest_version(namespace, bare) if version is None else version)
        )
    except Exception as error:  # the user's module may raise anything
        raise InputError(f"env.id={env_id}: {error}") from None


def creator_of(env_id: str) -> Any:
    """The class or function that makes the environment."""
    entry_point = _spec(env_id).entry_point
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def gym_problem(
    env_id: str, kwargs: Mapping[str, Any], eval_kwargs: Mapping[str, Any], episode_steps: int | None
) -> GymProblem:
    spec = _spec(env_id)
    training = _probe(spec, kwargs, "env.kwargs")
    if eval_kwargs:
        scoring = _probe(spec, {**kwargs, **eval_kwargs}, "env.eval_kwargs", step=True)
        if (scoring.observation_space, scoring.action_space) != (
            training.observation_space,
            training.action_space,
        ):
            raise InputError(
                "env.eval_kwargs must leave the observation and action spaces as they are in training."
            )
    return GymProblem(
        observations=tuple(spaces.dimensions(training.observation_space)),
        actions=spaces.flat_actions(training.action_space),
        state_size=1,
        episode_steps=episode_steps or spec.max_episode_steps or UNLIMITED_EPISODE_STEPS,
        spec=spec,
        kwargs=kwargs,
        eval_kwargs=eval_kwargs,
        renders="rgb_array" in training.metadata.get("render_modes", ()),
    )


def _probe(spec: EnvSpec, kwargs: Mapping[str, Any], key: str, step: bool = False) -> gymnasium.Env:
    """Make the environment once, for its spaces and to refuse bad arguments before any training.

    One for evaluation takes a step too, since it would otherwise first run after all the training.
    """
    try:
        env = _make(spec, kwargs)
        if step:
            env.reset(seed=0)
            env.step(env.action_space.sample())
    except Exception as error:
        raise InputError(f"env.id={spec.id} fails with {key}={dict(kwargs)}: {error}") from None
    env.close()
    return env
