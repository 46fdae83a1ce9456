"""From a `CompiledEnv` to its problem: its methods as compiled dynamics, tried before training."""

import math
import traceback
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from numba import types

from rewardlab.core.errors import InputError
from rewardlab.core.user_code import NotCompilable, compilable, named_tuple, result_type
from rewardlab.envs.batch import Batch, Transitions
from rewardlab.envs.comparing import compare_on_random_steps
from rewardlab.envs.draws import Random
from rewardlab.envs.own_in_python import OwnInPython, as_written
from rewardlab.envs.problem import (
    RUNNING,
    TERMINATED,
    TRUNCATED,
    Choices,
    Dimension,
    Dynamics,
    Outcome,
    Problem,
    Ranges,
)
from rewardlab.envs.random_steps import random_steps

_ENDINGS = "Return the reward, and then True or False for whether it terminated, or rl.TRUNCATED."


@dataclass(frozen=True, kw_only=True)
class OwnProblem(Problem):
    """A state is the environment's, then the key and the counter of its random stream."""

    env: Any
    numbers: dict[str, Any]
    """The constants that are passed to compiled code, so that a sweep over them compiles once."""
    literals: dict[str, str | None]
    """Those that are compiled in."""
    sequences: dict[str, Any]
    """Those of `numbers` that were written as lists or tuples, as Python is to see them."""

    def open(self, copies: int, evaluation: bool = False, render: bool = False) -> Dynamics:
        numbers = self.numbers | self.sequences if numba.config.DISABLE_JIT else self.numbers
        return _dynamics_class(self)(**numbers)

    def in_python(self) -> Dynamics:
        return OwnInPython(type(self.env), self.constants(None))

    def constants(self, dynamics: Dynamics | None) -> SimpleNamespace:
        return SimpleNamespace(**self.numbers | self.sequences | self.literals)

    def picture(self, dynamics: Dynamics, state: np.ndarray) -> np.ndarray | None:
        return self.env.render(state[:-2].copy())

    def has_pictures(self) -> bool:
        return bool(self.env.defines("render"))

    def constants_class(self) -> Any:
        """Of what the environment's methods get as `self`."""
        return named_tuple("Constants", (*self.numbers, *self.literals), tuple(self.sequences))

    def method(self, name: str) -> Any:
        try:
            return compilable(getattr(type(self.env), name))
        except NotCompilable as cause:
            raise _refusal(self, name, cause) from None


def _dynamics_class(problem: OwnProblem) -> Any:
    own_reset, own_step, observe, own_mask = map(problem.method, ("reset", "step", "observe", "mask"))
    constants, literals = problem.constants_class(), tuple(problem.literals.values())
    size = problem.state_size - 2
    no_ending = f"{type(problem.env).__name__}.step returns an ending that there is not. {_ENDINGS}"

    def reset(self: Any, state: np.ndarray, key: int, observation: np.ndarray) -> None:
        for k in range(len(state)):
            state[k] = 0.0
        state[size] = key >> 10  # as many bits as a float holds
        env = constants(*(self[:] + literals))
        own_reset(env, state[:size], Random(state[size:]))
        observe(env, state[:size], observation)

    def step(self: Any, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
        env = constants(*(self[:] + literals))
        reward, ended = own_step(env, state[:size], action, Random(state[size:]))
        if ended != RUNNING and ended != TERMINATED and ended != TRUNCATED:
            raise InputError(no_ending)
        observe(env, state[:size], observation)
        return 1.0 * reward, 1.0 * reward, int(ended)

    def mask(self: Any, state: np.ndarray, allowed: np.ndarray) -> None:
        for k in range(len(allowed)):
            allowed[k] = True
        own_mask(constants(*(self[:] + literals)), state[:size], allowed)

    fields, sequences = tuple(problem.numbers), tuple(problem.sequences)
    return named_tuple("Dynamics", fields, sequences, reset=reset, step=step, mask=mask)


def own_problem(env: Any, constants: dict[str, Any]) -> OwnProblem:
    """Raises an `InputError` unless it compiles, and its first steps are sound."""
    name, observations, actions = type(env).__name__, env.observations(), env.actions()
    if not (isinstance(observations, list | tuple) and {type(each) for each in observations} == {Dimension}):
        raise InputError(f"{name}.observations must return a list of rl.Dimension, one for each number.")
    if not isinstance(actions, Choices | Ranges):
        raise InputError(f"{name}.actions must return rl.Ranges or rl.Choices.")
    if env.state_size() < len(observations) and not env.defines("observe"):
        raise InputError(f"{name} has more observations than its state_size, and so needs an observe.")
    if env.defines("mask") and isinstance(actions, Ranges):
        raise InputError(f"{name} has a mask, which needs actions that are rl.Choices.")
    numbers = {key: number for key, value in constants.items() if (number := _numeric(value)) is not None}
    problem = OwnProblem(
        env=env,
        numbers=numbers,
        sequences={
            key: as_written(constants[key]) for key in numbers if isinstance(constants[key], list | tuple)
        },
        literals={key: value for key, value in constants.items() if type(value) in (str, type(None))},
        observations=tuple(observations),
        actions=actions,
        state_size=env.state_size() + 2,
        episode_steps=env.episode_steps,
        eval_episode_steps=env.eval_episode_steps,
        masked=env.defines("mask"),
    )
    _try(problem)
    compare_on_random_steps(problem)
    return problem


def _numeric(value: Any) -> Any:
    """A number as it is, and a table of numbers as an array that cannot be written to. Otherwise None."""
    if isinstance(value, int | float | np.number | np.bool_):
        return value
    try:
        array = np.array(value) if isinstance(value, list | tuple | np.ndarray) else np.array(None)
    except ValueError:  # its rows differ in length
        return None
    array.flags.writeable = False
    return array if array.dtype.kind in "biuf" else None


def _try(problem: OwnProblem) -> None:
    try:
        batch = Batch(problem, [0], 1)
        _check_observation(problem, batch.observations)
        for step in random_steps(batch):
            _check_step(problem, step, batch.observations)
    except InputError:
        raise
    except Exception as error:  # Numba's, or the user's
        if numba.config.DISABLE_JIT:
            frames = "".join(traceback.format_exception(error, limit=-3))
            raise InputError(f"{type(problem.env).__name__} fails.\n{frames}") from error
        _refuse_uncompilable(problem)
        raise InputError(
            f"{type(problem.env).__name__} raises {type(error).__name__}: {error!s:.300}. Its state has "
            f"{problem.state_size - 2} numbers, its observation {len(problem.observations)} and its action "
            f"{problem.actions.width}. With NUMBA_DISABLE_JIT=1 it runs as Python, which shows the line."
        ) from None


def _check_step(problem: OwnProblem, step: Transitions, observations: np.ndarray) -> None:
    if not math.isfinite(reward := step.rewards.item()):
        raise InputError(f"{type(problem.env).__name__}.step gives the reward {reward}, which is not finite.")
    _check_observation(problem, observations)


def _check_observation(problem: OwnProblem, observations: np.ndarray) -> None:
    for dimension, value in zip(problem.observations, observations.ravel().tolist(), strict=True):
        is_no_category = dimension.kind == "category" and not (
            value % 1 == 0 and 0 <= value <= dimension.high
        )
        if is_no_category or not math.isfinite(value):
            wanted = f"a whole number from 0 to {dimension.high:g}" if is_no_category else "finite"
            raise InputError(
                f"{type(problem.env).__name__} observes {dimension.name}={value:g}, which must be {wanted}."
            )


def _refuse_uncompilable(problem: OwnProblem) -> None:
    """Compile one method at a time, for a message about the user's code and not about ours around it."""
    env, array = problem.constants_class()(**problem.numbers, **problem.literals), np.zeros(2)
    arguments = {
        "reset": (array, Random(array)),
        "step": (array, array, Random(array)),
        "observe": (array, array),
        "mask": (array, np.zeros(2, bool)),
    }
    for name, own in arguments.items():
        try:
            result = result_type(problem.method(name), env, *own)
        except NotCompilable as cause:
            raise _refusal(problem, name, cause) from None
        if name == "step" and not _is_two_numbers(result):
            raise InputError(f"{type(problem.env).__name__}.step returns {result}. {_ENDINGS}") from None


def _is_two_numbers(kind: Any) -> bool:
    parts = kind.types if isinstance(kind, types.BaseTuple) else ()
    return len(parts) == 2 and all(isinstance(part, types.Number | types.Boolean) for part in parts)


def _refusal(problem: OwnProblem, method: str, cause: NotCompilable) -> InputError:
    return InputError(
        f"Numba cannot compile {type(problem.env).__name__}.{method}: {cause}.\n"
        "The methods are reset(self, state, random), step(self, state, action, random), observe(self, state, "
        "observation) and mask(self, state, allowed). They may use math, most of NumPy and plain functions, "
        "but no other methods. Keep what changes in `state`, and draw from `random`. `self` has the "
        f"constants {', '.join((*problem.numbers, *problem.literals))}."
    )
