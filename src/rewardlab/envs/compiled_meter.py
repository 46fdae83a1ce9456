"""A meter as compiled dynamics. Tests hold its arithmetic to `designs/meter.py`, bit for bit."""

import math
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numba import types

from rewardlab.core.errors import InputError, TermsNeedPython
from rewardlab.core.user_code import NotCompilable, compilable, like_python, named_tuple, result_type
from rewardlab.designs.design import Design
from rewardlab.designs.meter import ENV_REWARD, ENV_STEPS, RETURN, not_finite
from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED, Choices, Dynamics, Outcome, Problem

Named = dict[str, Callable[[Any], Any]]
"""Functions, each under the words for it in a message."""
_NUMBERS = (types.Float, types.Integer, types.Boolean)


class CompiledStep(NamedTuple):
    """A `Step` without its `info`."""

    observation: np.ndarray
    action: Any
    next_observation: np.ndarray
    reward: float
    terminated: bool
    truncated: bool
    env: Dynamics


class Layout(NamedTuple):
    """Where each part of a state begins. The bare problem's comes first."""

    sums: int
    levels: int
    values: int
    """What the functions last gave."""
    observation: int
    next_observation: int
    action: int
    is_over: int
    size: int

    @classmethod
    def of(cls, bare: Problem, design: Design) -> "Layout":
        width, terms = len(bare.observations), len(design.bonus.terms)
        meter = len(design.sums), len(design.potentials), terms + 1
        return cls(*accumulate((bare.state_size, *meter, width, width, bare.actions.width, 1)))


def is_one_choice(problem: Problem) -> bool:
    """Whether a step shows its action as a whole number, and not as an array."""
    return isinstance(problem.actions, Choices) and problem.actions.width == 1


def _functions(design: Design) -> tuple[Named, Named]:
    """Those of a step, with the score last, and those of an observation."""
    if design.info_keys():
        raise NotCompilable("The design reads info, which compiled code lacks")
    terms = design.bonus.terms
    of_step, of_observation = (
        {f"The term {name}": terms[name].code(name) for name in names}
        for names in (design.paid, design.potentials)
    )
    if score := design.score_function():
        of_step["The score"] = score
    return of_step, of_observation  # type: ignore[return-value]


def refuse_uncompilable(bare: Problem, design: Design) -> None:
    """Raises `NotCompilable` for the first function that is. It is slow, so it serves only to explain."""
    seen, action = np.zeros(len(bare.observations)), 0 if is_one_choice(bare) else np.zeros(1)
    step = CompiledStep(seen, action, seen, 0.0, False, False, bare.open(1))
    for functions, argument in zip(_functions(design), (step, seen), strict=True):
        for what, function in functions.items():
            try:
                if not isinstance(kind := result_type(compilable(function), argument), _NUMBERS):
                    raise NotCompilable(f"it gives {kind}, and not one number")
            except NotCompilable as cause:
                raise NotCompilable(f"{what} cannot be compiled: {cause}") from None


def _measuring(functions: Named) -> Any:
    """`measure(argument, values)` writes each function's value."""
    measure = _measure_nothing
    for position, (what, function) in enumerate(functions.items()):
        measure = _measuring_also(measure, position, what, compilable(function))
    return measure


@like_python
def _measure_nothing(argument: Any, values: np.ndarray) -> None:
    pass


def _measuring_also(earlier: Any, position: int, what: str, function: Any) -> Any:
    nan, above, below = (not_finite(what, value) for value in (math.nan, math.inf, -math.inf))
    raises = f"{what} raises an error when it is compiled, such as for an overflow or a negative power"

    def measure(argument: Any, values: np.ndarray) -> None:
        earlier(argument, values)
        has_raised = False
        try:
            values[position] = function(argument)
        except Exception:  # Numba cannot raise from in here
            has_raised = True
        if has_raised:
            raise TermsNeedPython(raises)
        if math.isfinite(values[position]):
            return
        if values[position] > 0:
            raise InputError(above)
        if values[position] < 0:
            raise InputError(below)
        raise InputError(nan)

    return like_python(measure)


@like_python
def _as_choice(action: np.ndarray) -> int:
    return int(action[0])


@like_python
def _as_array(action: np.ndarray) -> np.ndarray:
    return action


@like_python
def _write(source: np.ndarray, target: np.ndarray) -> None:
    for k in range(len(target)):
        target[k] = source[k]


@like_python
def _add_product(total: float, weight: float, value: float, sums: np.ndarray, column: int) -> float:
    """Pay a weighted value. Out here, no product is fused with a sum."""
    paid = weight * value
    sums[column] += paid
    return total + paid


@like_python
def _shaping(gamma: float, level: float, next_level: float) -> float:
    return gamma * next_level - level


def _columns(design: Design, names: Iterable[str]) -> np.ndarray:
    return np.array([design.sums.index(f"term.{name}") for name in names], np.int64)


def _dynamics_class(bare: Problem, design: Design) -> Any:
    """The same for all weights and discounts, so that a sweep over them compiles once."""
    at, shown = Layout.of(bare, design), _as_choice if is_one_choice(bare) else _as_array
    measure_step, measure_potentials = map(_measuring, _functions(design))
    paid, potentials = _columns(design, design.paid), _columns(design, design.potentials)
    has_score, has_record, ending = bool(design.score), bool(bare.blank_record), bare.ending

    def reset(self: Any, state: np.ndarray, key: int, observation: np.ndarray) -> None:
        self.inner.reset(state[: at.sums], key, observation)
        for k in range(at.sums, at.size):
            state[k] = 0.0
        seen = state[at.observation : at.next_observation]
        _write(observation, seen)
        measure_potentials(seen, state[at.levels : at.values])

    def step(self: Any, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
        reward, score, ended = self.inner.step(state[: at.sums], action, observation)
        sums, values = state[at.sums : at.levels], state[at.values : at.observation]
        sums[RETURN] += score
        sums[ENV_STEPS] += 1
        if ended == RUNNING and sums[ENV_STEPS] >= self.limit:
            ended = ending
        state[at.is_over] = ended != RUNNING

        seen, reached = state[at.observation : at.next_observation], state[at.next_observation : at.action]
        taken = state[at.action : at.is_over]
        _write(observation, reached)
        _write(action, taken)
        terminated, truncated = ended == TERMINATED, ended == TRUNCATED
        measure_step(
            CompiledStep(seen, shown(taken), reached, float(score), terminated, truncated, self.inner), values
        )
        _write(reached, seen)
        bonus = 0.0
        for k in range(len(paid)):
            bonus = _add_product(bonus, self.weights[paid[k]], values[k], sums, paid[k])
        reward = _add_product(bonus, self.weights[ENV_REWARD], reward, sums, ENV_REWARD)
        score = values[len(paid)] if has_score else score

        if not terminated:
            measure_potentials(seen, values)
        for k in range(len(potentials)):
            next_level = 0.0 if terminated else values[k]
            gain = _shaping(self.gamma, state[at.levels + k], next_level)
            reward = _add_product(reward, self.weights[potentials[k]], gain, sums, potentials[k])
            state[at.levels + k] = next_level
        return reward, score, ended

    def mask(self: Any, state: np.ndarray, allowed: np.ndarray) -> None:
        self.inner.mask(state[: at.sums], allowed)

    def record(self: Any, state: np.ndarray, record: np.ndarray) -> None:
        width = at.levels - at.sums
        if state[at.is_over]:
            for k in range(width):
                record[k] += state[at.sums + k]
        if has_record:
            self.inner.record(state[: at.sums], record[width:])

    fields = "inner", "weights", "gamma", "limit"
    return named_tuple("Metered", fields, reset=reset, step=step, mask=mask, record=record)


def compiled_meter(bare: Problem, inner: Dynamics, design: Design, limit: int) -> Dynamics:
    """`inner` is the bare problem's dynamics, and `limit` the steps of its longest episode."""
    weights = [0, 0, design.bonus.env_weight, *(term.weight for term in design.bonus.terms.values())]
    return _dynamics_class(bare, design)(inner, np.array(weights, float), float(design.gamma), limit)
