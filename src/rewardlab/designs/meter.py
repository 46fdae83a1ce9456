"""Turning an environment's own steps into a design's reward, and into the score."""

import math
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import fields
from itertools import chain, islice
from typing import Any

import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.designs.design import Design, Step

RETURN, ENV_STEPS, ENV_REWARD = range(3)
"""The first places in `Design.sums`. The terms' follow."""
MAX_INFO_KEYS = 100
_NUMBERS = (float, int, np.floating, np.integer, np.bool_)
_USUAL_NUMBERS = frozenset((float, int, bool, np.float64, np.float32, np.int64, np.bool_))
"""Finding a type here is several times faster than `isinstance`."""


def numbers_in(info: Mapping[str, Any]) -> dict[str, Any]:
    """Those in nested dictionaries have dotted keys."""
    if _USUAL_NUMBERS.issuperset(map(type, info.values())):
        return dict(info)
    numbers = {}
    for key, value in info.items():
        if isinstance(value, _NUMBERS):
            numbers[key] = float(value)
        elif isinstance(value, dict):
            numbers |= {f"{key}.{name}": number for name, number in numbers_in(value).items()}
        elif isinstance(value, np.ndarray) and value.size == 1 and value.dtype.kind in "biuf":
            numbers[key] = float(value.item())
    return numbers


def _number(what: str, function: Callable[[Any], Any], argument: Any) -> float:
    try:
        value = function(argument)
    except Exception as error:  # the user's code may raise anything
        message = f"{what} raises {type(error).__name__}: {error}"
        if isinstance(error, AttributeError) and isinstance(error.obj, Step):
            message += f". A step has: {', '.join(field.name for field in fields(Step))}."
        raise InputError(message) from error
    if type(value) not in _USUAL_NUMBERS:
        value = numbers_in({"": value}).get("", value)
    if type(value) not in _USUAL_NUMBERS or not math.isfinite(value):
        raise InputError(not_finite(what, float(value) if type(value) in _USUAL_NUMBERS else value))
    return float(value)


def not_finite(what: str, value: Any) -> str:
    return f"{what} gives {value!r:.80}, and must give one finite number."


def number_at(info: Mapping[str, Any], key: str) -> Any:
    """As `numbers_in(info).get(key)`, without a look at the other values."""
    if key in info:
        return info[key]
    for end in range(len(key)):
        if key[end] == "." and isinstance(inner := info.get(key[:end]), dict):
            return number_at(inner, key[end + 1 :])
    return None


def _from_info(key: str) -> Callable[[Step], Any]:
    return lambda step: 0.0 if (value := number_at(step.info, key)) is None else value


class Meter:
    """Follows one copy. It `observe`s each of the environment's steps, and `settle`s each of the agent's.

    A potential is paid for the agent's step, and after any wrapper has changed the reward: only so does it
    telescope under the agent's discount, and leave the best policy as it is.
    """

    def __init__(self, design: Design, env: Any, keeps_info: bool) -> None:
        self.design, self.env, self.keeps_info = design, env, keeps_info
        self.functions: list[tuple[int, float, str, Callable[[Any], Any]]] = []
        self.potentials = self.functions.copy()
        for column, (name, term) in enumerate(design.bonus.terms.items(), ENV_REWARD + 1):
            entry = column, term.weight, f"The term {name}", term.code(name) or _from_info(term.info or "")
            (self.functions if term.potential is None else self.potentials).append(entry)
        kind, key = design.score_key or ("", "")
        self.last_key = key if kind == "last" else None
        self.score_of = _from_info(key) if key else design.score_function()
        self.begin(None)

    def begin(self, observation: Any) -> None:
        self.sums, self.levels = [0.0] * len(self.design.sums), [0.0] * len(self.potentials)
        self.bonus = self.score = self.last = 0.0
        """The first two since the agent's last step."""
        self.infos: list[dict[str, Any]] = []
        self.remember(observation)

    def remember(self, observation: Any) -> None:
        """As a copy where a step will show it, since an environment may write the next one over it."""
        if self.functions or self.score_of:
            observation = observation.copy() if type(observation) is np.ndarray else deepcopy(observation)
        self.observation = observation

    def observe(
        self, action: Any, observation: Any, reward: float, terminated: bool, truncated: bool, info: Any
    ) -> None:
        sums, info = self.sums, info or {}
        sums[RETURN] += reward
        sums[ENV_STEPS] += 1
        if self.functions or self.score_of:
            step = Step(self.observation, action, observation, reward, terminated, truncated, info, self.env)
            for column, weight, what, function in self.functions:
                paid = weight * _number(what, function, step)
                sums[column] += paid
                self.bonus += paid
        if not self.score_of:
            self.score += reward
        elif not self.last_key:
            self.score += _number("The score", self.score_of, step)
        elif self.last_key in numbers_in(info):
            self.last = _number("The score", self.score_of, step)
        if self.keeps_info and info:
            self.infos.append(numbers_in(info))
        self.remember(observation)

    def info(self) -> dict[str, float]:
        """`sum.KEY` and `last.KEY` of the episode so far."""
        found: dict[str, float] = {}
        for key in islice(dict.fromkeys(chain.from_iterable(self.infos)), MAX_INFO_KEYS):
            values = [numbers[key] for numbers in self.infos if key in numbers]
            found |= {f"sum.{key}": float(np.sum(values, dtype=float)), f"last.{key}": float(values[-1])}
        return found

    def measure_potentials(self) -> None:
        self.levels = [
            _number(what, potential, self.observation) for _, _, what, potential in self.potentials
        ]

    def settle(self, reward: float, terminated: bool, is_over: bool) -> tuple[float, float]:
        """The reward and the score of the agent's step, given the reward that came out of the wrappers."""
        own = self.design.bonus.env_weight * reward
        self.sums[ENV_REWARD] += own
        reward, score = own + self.bonus, self.score + (self.last if is_over else 0.0)
        self.bonus = self.score = 0.0
        if self.potentials:
            levels, self.levels = self.levels, [0.0] * len(self.levels)
            if not terminated:  # an agent bootstraps past a truncation, so there the potential stays
                self.measure_potentials()
            for (column, weight, _, _), level, next_level in zip(
                self.potentials, levels, self.levels, strict=True
            ):
                paid = weight * (self.design.gamma * next_level - level)
                self.sums[column] += paid
                reward += paid
        return reward, score

    def state(self) -> list[float]:
        return [self.bonus, self.score, self.last, *self.sums, *self.levels]

    def restore(self, numbers: list[float]) -> None:
        self.bonus, self.score, self.last, *rest = numbers
        self.sums, self.levels = rest[: len(self.sums)], rest[len(self.sums) :]
