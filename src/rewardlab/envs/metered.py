"""Any problem under a design: the same steps, with the design's reward and the true score."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from rewardlab.core.compiling import compiled, loop_for
from rewardlab.core.errors import TermsNeedPython
from rewardlab.core.user_code import NotCompilable
from rewardlab.designs.design import Design
from rewardlab.designs.meter import ENV_STEPS, Meter
from rewardlab.envs.batch import Batch
from rewardlab.envs.compiled_meter import Layout, compiled_meter, is_one_choice, refuse_uncompilable
from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED, Dynamics, Outcome, Problem
from rewardlab.envs.random_steps import random_steps


@compiled
def _reset(dynamics: Dynamics, state: np.ndarray, key: int, observation: np.ndarray) -> None:
    dynamics.reset(state, key, observation)


@compiled
def _step(dynamics: Dynamics, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
    return dynamics.step(state, action, observation)


class MeteredDynamics:
    """A state is the index of a copy, then the bare dynamics' state."""

    def __init__(self, bare: Problem, design: Design, copies: int, evaluation: bool, render: bool) -> None:
        self.bare, self.inner = bare, bare.open(copies, evaluation, render)
        self._reset, self._step = self.inner.reset, self.inner.step
        if isinstance(self.inner, tuple):
            self._reset, self._step = (
                partial(loop_for(each, self.inner), self.inner) for each in (_reset, _step)
            )
        self.limit = bare.limit(evaluation)
        self.taps = bare.taps(self.inner)
        """Where there are some, they show the meters the environment's own steps."""
        envs = [tap.unwrapped for tap in self.taps] or [bare.constants(self.inner)] * copies
        self.meters = [Meter(design, env, keeps_info=evaluation) for env in envs]
        for tap, meter in zip(self.taps, self.meters, strict=False):
            tap.meter = meter
        self.is_one_choice = is_one_choice(bare)
        self.is_over, self.width = False, len(design.sums)
        self.info, self.episodes = Counter[str](), 0

    def reset(self, state: np.ndarray, key: int, observation: np.ndarray) -> None:
        state[1], meter = state[0], self.meters[int(state[0])]
        self._reset(state[1:], key, observation)
        if not self.taps:
            meter.begin(observation.copy())
        meter.measure_potentials()

    def step(self, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
        meter = self.meters[int(state[0])]
        reward, own_reward, ended = self._step(state[1:], action, observation)
        if not self.taps:
            # A term may read `truncated`, and the batch applies the time limit only after this step.
            if ended == RUNNING and meter.sums[ENV_STEPS] + 1 >= self.limit:
                ended = self.bare.ending
            taken = int(action[0]) if self.is_one_choice else action.copy()
            meter.observe(taken, observation.copy(), own_reward, ended == TERMINATED, ended == TRUNCATED, {})
        self.is_over = ended != RUNNING
        if self.is_over:
            self.info.update(meter.info())
            self.episodes += 1
        return *meter.settle(reward, ended == TERMINATED, self.is_over), ended

    def mask(self, state: np.ndarray, allowed: np.ndarray) -> None:
        self.inner.mask(state[1:], allowed)  # type: ignore[attr-defined]

    def record(self, state: np.ndarray, record: np.ndarray) -> None:
        if self.is_over:
            record[: self.width] += self.meters[int(state[0])].sums
        if self.bare.blank_record:
            self.inner.record(state[1:], record[self.width :])  # type: ignore[attr-defined]


@dataclass(frozen=True, kw_only=True)
class MeteredProblem(Problem):
    """A record is the design's sums over the finished episodes, then the bare problem's record."""

    bare: Problem
    design: Design

    def open(self, copies: int, evaluation: bool = False, render: bool = False) -> Dynamics:
        return MeteredDynamics(self.bare, self.design, copies, evaluation, render)

    def bare_state(self, state: np.ndarray) -> np.ndarray:
        return state[1:]

    def close(self, dynamics: Any) -> None:
        self.bare.close(dynamics.inner)

    def pause(self, dynamics: Any) -> None:
        self.bare.pause(dynamics.inner)

    def worth_exploring(self, observations: np.ndarray) -> np.ndarray:
        return self.bare.worth_exploring(observations)

    def describe(self, state: np.ndarray, action: np.ndarray) -> str | None:
        return self.bare.describe(self.bare_state(state), action)

    def picture(self, dynamics: Any, state: np.ndarray) -> np.ndarray | None:
        return self.bare.picture(dynamics.inner, self.bare_state(state))

    def episode_metrics(self, dynamics: Any) -> dict[str, float]:
        """An episode without a number of `info` counts as 0."""
        means = {
            key: total / dynamics.episodes for key, total in dynamics.info.items() if math.isfinite(total)
        }
        return self.bare.episode_metrics(dynamics.inner) | means

    def save(self, dynamics: Any) -> dict[str, np.ndarray]:
        return self.bare.save(dynamics.inner) | {
            "meters": np.array([each.state() for each in dynamics.meters])
        }

    def load(self, dynamics: Any, saved: Mapping[str, np.ndarray], observations: np.ndarray) -> None:
        self.bare.load(dynamics.inner, saved, observations)
        for meter, numbers, observation in zip(dynamics.meters, saved["meters"], observations, strict=True):
            meter.restore(numbers.tolist())
            if not dynamics.taps:
                meter.remember(observation.copy())


@dataclass(frozen=True, kw_only=True)
class CompiledMeteredProblem(MeteredProblem):
    """Its meters are part of the states."""

    def open(self, copies: int, evaluation: bool = False, render: bool = False) -> Dynamics:
        inner = self.bare.open(copies, evaluation, render)
        loop_for(_step, inner)  # which gives its class a name of its own
        return compiled_meter(self.bare, inner, self.design, self.limit(evaluation))

    def bare_state(self, state: np.ndarray) -> np.ndarray:
        return state[: self.bare.state_size]

    def episode_metrics(self, dynamics: Any) -> dict[str, float]:
        return self.bare.episode_metrics(dynamics.inner)

    def save(self, dynamics: Any) -> dict[str, np.ndarray]:
        return self.bare.save(dynamics.inner)

    def load(self, dynamics: Any, saved: Mapping[str, np.ndarray], observations: np.ndarray) -> None:
        self.bare.load(dynamics.inner, saved, observations)


def metered(bare: Problem, design: Design, evaluation: bool = False) -> Problem:
    """The bare problem itself where there is nothing to meter. In evaluation, `info` is recorded."""
    if not (design.is_metered or bare.is_wrapped or (evaluation and bare.has_info)):
        return bare
    is_compiled = bare.compiled and bare.compiles_terms and not why_in_python(bare, design)
    return with_meter(bare, design, is_compiled)


def metered_in_python(bare: Problem, design: Design) -> Problem:
    """For a few episodes that are shown as they are played, and so cannot start again."""
    return metered(replace(bare, compiles_terms=False) if bare.compiled else bare, design)


def with_meter(bare: Problem, design: Design, is_compiled: bool) -> MeteredProblem:
    same: dict[str, Any] = {field.name: getattr(bare, field.name) for field in fields(Problem)}
    own: dict[str, Any] = {
        "state_size": Layout.of(bare, design).size if is_compiled else bare.state_size + 1,
        "blank_record": (0.0,) * len(design.sums) + bare.blank_record,
        "compiled": is_compiled,
        "sums": design.sums,
    }
    return (CompiledMeteredProblem if is_compiled else MeteredProblem)(**same | own, bare=bare, design=design)


_obstacles: dict[tuple[type, type], str | None] = {}


def why_in_python(bare: Problem, design: Design) -> str | None:
    """None if a compiled problem's design can be compiled too. Weights play no part in that."""
    try:
        dynamics: Any = with_meter(bare, design, is_compiled=True).open(1)
    except Exception as error:  # the user's code may reach anything
        return _cause(bare, design, error)
    if (key := (type(dynamics), type(dynamics.inner))) not in _obstacles:
        terms = {name: term.replace(weight=1) for name, term in design.bonus.terms.items()}
        unweighted = replace(design, bonus=design.bonus.replace(terms=terms, env_weight=1), gamma=0.5)
        _obstacles[key] = _obstacle(bare, unweighted)
    return _obstacles[key]


def _obstacle(bare: Problem, design: Design) -> str | None:
    """Numba takes some code that means something else to it, such as a sum of NumPy's booleans."""
    try:
        in_numba, in_python = (
            [(step.rewards.item(), step.scores.item()) for step in random_steps(Batch(problem, [0], 1))]
            for problem in (with_meter(bare, design, is_compiled) for is_compiled in (True, False))
        )
    except TermsNeedPython as error:
        return str(error)
    except Exception as error:  # Numba's, or the user's
        return _cause(bare, design, error)
    if np.allclose(in_numba, in_python, rtol=1e-9, atol=1e-12, equal_nan=True):
        return None
    return "The design gives other numbers when it is compiled"


def _cause(bare: Problem, design: Design, error: Exception) -> str:
    try:
        refuse_uncompilable(bare, design)
    except NotCompilable as refusal:
        return str(refusal)
    return f"Compiling and trying the design raises {type(error).__name__}"
