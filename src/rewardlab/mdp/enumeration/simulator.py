"""One copy of an environment, read in the terms of a table."""

import io
import itertools
import logging
import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rewardlab.designs.design import Design, Step
from rewardlab.designs.meter import ENV_REWARD, ENV_STEPS, Meter, number_at, numbers_in
from rewardlab.envs.gym.dynamics import Copy, Habits
from rewardlab.envs.gym.making import Recipe
from rewardlab.envs.gym.spaces import dimensions
from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED, Choices
from rewardlab.mdp.enumeration.opaque import is_opaque
from rewardlab.mdp.table import NoTable

MOST_ACTIONS = 10_000
Look = tuple[bytes, bytes, tuple[float, ...]]
"""An observation, its mask and its potentials."""
Reading = tuple[Look, tuple[float, ...], int]
"""Of a step: what follows, the table's columns, and how it ended."""


@dataclass(frozen=True)
class Subject:
    """What is enumerated."""

    recipe: Recipe
    habits: Habits
    design: Design
    is_scored: bool = False
    """Whether only the environment itself can end an episode, and no wrapper."""

    @property
    def limit(self) -> int:
        return self.recipe.limit or self.habits.cutoff or 0

    @property
    def shows_time_limit(self) -> bool:
        """Whether any of the user's code sees the steps at which the time limit strikes."""
        functions = any(term.function for term in self.design.bonus.terms.values())
        wrappers = self.recipe.wrappers or self.recipe.spec.additional_wrappers
        return bool(functions or wrappers or self.design.score_function())

    def without_time_limit(self) -> "Subject":
        return replace(
            self, recipe=replace(self.recipe, episode_steps=-1), habits=replace(self.habits, cutoff=None)
        )


class _Meter(Meter):
    def begin(self, observation: Any) -> None:
        super().begin(observation)
        self.shown: Any = None
        """The score so far, if it is the last value of a number in `info`."""


class Simulator:
    def __init__(self, subject: Subject, **kwargs: Any) -> None:
        self.copy = copy = Copy(subject.recipe, subject.habits, subject.is_scored, **kwargs)
        if not isinstance(copy.actions, Choices) or math.prod(copy.actions.sizes) > MOST_ACTIONS:
            copy.close()
            raise NoTable(f"its action space, {copy.action_space}, has over {MOST_ACTIONS:,} actions")
        self.actions = np.array(list(itertools.product(*map(range, copy.actions.sizes))), float)
        self._options, self._rows = self.actions.astype(int) + copy.actions.starts, list(self.actions)
        self._observation = np.zeros(len(list(dimensions(copy.env.observation_space))))
        self._allowed = {b"": list(range(len(self.actions)))}
        design, terms = subject.design, subject.design.bonus.terms
        self.has_wrappers = bool(subject.recipe.wrappers)
        self.is_metered = bool(terms or design.score or self.has_wrappers)
        unweighted = {name: terms[name].replace(weight=1) for name in (*design.paid, *design.potentials)}
        kind, self.key = design.score_key or ("", "")
        bonus = design.bonus.replace(env_weight=1, terms=unweighted)
        self.meter = _Meter(
            Design(bonus, 1, self._gain if kind == "last" else design.score), copy.env.unwrapped, False
        )
        copy.tap.meter = self.meter if self.is_metered else None
        self._width = ENV_REWARD + 1 + len(design.paid)
        self.owed: tuple[float, ...] | None = None
        """Columns for the first step, such as those of steps that a wrapper took in `reset`."""
        self.gain: Callable[[Any, Any], Any] = operator.sub
        """A last value is the sum of its changes, so each step is scored with its own."""
        self.wrappers_end_episodes = False

    def _gain(self, step: Step) -> Any:
        if not is_opaque(value := number_at(step.info, self.key)):
            if "" not in (number := numbers_in({"": value})):
                return 0.0
            value = float(number[""])
        earlier, self.meter.shown = self.meter.shown, value
        return self.gain(value, 0.0 if earlier is None else earlier)

    def allowed(self, look: Look) -> list[int]:
        if (mask := look[1]) not in self._allowed:
            self._allowed[mask] = np.flatnonzero(np.frombuffer(mask, bool)[self._options].all(1)).tolist()
        return self._allowed[mask]

    def reset(self, seed: int | None) -> Look:
        self.meter.shown = self.owed = None
        self.copy.reset(seed, self._observation)
        if self.meter.sums[ENV_STEPS]:
            self.owed = self._columns(0.0, RUNNING)
        self.meter.measure_potentials()
        return self._look(RUNNING)

    def forget_step(self) -> None:
        """One that was broken off."""
        meter, tap = self.meter, self.copy.tap
        meter.sums, meter.bonus, meter.score = [0.0] * len(meter.sums), 0.0, 0.0
        tap.terminated = tap.truncated = False

    def owe_score(self, score: float) -> None:
        """After a reset, to be added to the first step."""
        if score:
            own, *others = self.owed or (0.0,) * (1 + self._width)
            self.owed = own + score, *others

    def step(self, action: int) -> Reading:
        sums = self.meter.sums
        reward, _, ended = self.copy.step(self._rows[action], self._observation)
        if not self.is_metered:
            return self._look(ended), (reward, reward, 1.0, reward), ended
        if self.meter.sums is not sums or not sums[ENV_STEPS]:  # a reset makes new ones
            raise NoTable(
                "a wrapper takes a step without a step of the environment, or resets that in mid-episode. So "
                "the time limit puts no bound on the agent's steps"
            )
        columns, tap = self._columns(reward, ended), self.copy.tap
        if self.owed is not None:
            columns, self.owed = tuple(a + b for a, b in zip(columns, self.owed, strict=True)), None
        if self.has_wrappers:
            own = TERMINATED if tap.terminated else TRUNCATED if tap.truncated else RUNNING
            self.wrappers_end_episodes |= own != ended
        return self._look(ended), columns, ended

    def _columns(self, reward: float, ended: int) -> tuple[float, ...]:
        meter = self.meter
        _, score = meter.settle(reward, ended == TERMINATED, False)
        sums, meter.sums = meter.sums, [0.0] * len(meter.sums)
        return score, *sums[: self._width]

    def _look(self, ended: int) -> Look:
        mask = b"" if ended == TERMINATED else self.copy.mask.tobytes()
        return self._observation.tobytes(), mask, tuple(self.meter.levels)

    def close(self) -> None:
        self.copy.close()


@contextmanager
def quietly() -> Iterator[None]:
    """Thousands of steps that no learner takes should print and log nothing."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with redirect_stdout(_Nowhere()), redirect_stderr(_Nowhere()):
            yield
    finally:
        logging.disable(level)


class _Nowhere(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)
