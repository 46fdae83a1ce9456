"""A Gymnasium environment as a problem."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.envs.gym import spaces
from rewardlab.envs.gym.dynamics import Copy, GymDynamics, Habits
from rewardlab.envs.gym.making import Recipe
from rewardlab.envs.gym.trial import try_out
from rewardlab.envs.problem import RUNNING, Problem


@dataclass(frozen=True, kw_only=True)
class GymProblem(Problem):
    training: tuple[Recipe, Habits]
    evaluation: tuple[Recipe, Habits]
    renders: bool
    compiled: bool = False
    has_info: bool = True
    ending: int = RUNNING

    def open(self, copies: int, evaluation: bool = False, render: bool = False) -> GymDynamics:
        kwargs = {"render_mode": "rgb_array"} if render and self.renders else {}
        recipe, habits = self.evaluation if evaluation else self.training
        with ExitStack() as on_error:
            opened = []
            for _ in range(copies):
                opened.append(Copy(recipe, habits, evaluation, **kwargs))
                on_error.callback(opened[-1].close)
            on_error.pop_all()
        return GymDynamics(opened)

    def close(self, dynamics: Any) -> None:
        while dynamics.copies:
            dynamics.copies.pop().close()

    def pause(self, dynamics: Any) -> None:
        for copy in dynamics.copies:
            copy.streams.release()

    def taps(self, dynamics: Any) -> list[Any]:
        return [copy.tap for copy in dynamics.copies]

    def save(self, dynamics: Any) -> dict[str, np.ndarray]:
        played = {f"replay.{i}": np.array(copy.played) for i, copy in enumerate(dynamics.copies)}
        return played | {"replay.seeds": np.array([copy.seed for copy in dynamics.copies])}

    def load(self, dynamics: Any, saved: Mapping[str, np.ndarray], observations: np.ndarray) -> None:
        for i, (copy, seed) in enumerate(zip(dynamics.copies, saved["replay.seeds"].tolist(), strict=True)):
            copy.reset(seed, observations[i])
            for action in saved[f"replay.{i}"].reshape(-1, self.actions.width):
                if copy.step(action, observations[i])[-1] != RUNNING:
                    copy.reset(seed, observations[i])  # it does not follow its seed
                    break

    def episode_metrics(self, dynamics: Any) -> dict[str, float]:
        cutoff = self.evaluation[1].cutoff
        return (
            {"episodes_cut": dynamics.episodes_cut, "cut_at": cutoff}
            if cutoff and dynamics.episodes_cut
            else {}
        )

    def picture(self, dynamics: Any, state: np.ndarray) -> np.ndarray | None:
        return dynamics.copies[int(state[0])].render() if self.renders else None

    def has_pictures(self) -> bool:
        return self.renders


def gym_problem(training: Recipe, evaluation: Recipe | None, masks: bool) -> GymProblem:
    """`evaluation` is None where policies are scored on the environment that they train on."""
    found = try_out(training, masks)
    scored = try_out(evaluation, masks, for_scoring=True) if evaluation else found
    if scored.spaces != found.spaces or bool(scored.habits.masks) != bool(found.habits.masks):
        raise InputError(
            "env.eval_kwargs must leave the observation and action spaces, and whether there are masks, as "
            "they are in training."
        )
    return GymProblem(
        observations=found.observations,
        actions=found.actions,
        state_size=1,
        episode_steps=training.limit or found.habits.cutoff or 0,
        masked=bool(found.habits.masks),
        precision=spaces.precision(found.spaces[0]),
        exclusive=found.exclusive,
        eval_copies=1 if found.exclusive else 16,
        is_wrapped=bool(training.wrappers),
        gym_spaces=found.spaces,
        notes=found.notes,
        training=(training, found.habits),
        evaluation=(evaluation or training, scored.habits),
        renders=found.renders,
    )
