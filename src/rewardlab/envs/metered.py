"""Any problem under a design: the same steps, with the design's reward and the true score."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from rewardlab.core.compiling import compiled, loop_for
from rewardlab.designs.meter import ENV_STEPS, Design, Meter
from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED, Choices, Dynamics, Outcome, Problem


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
        self.limit = (evaluation and bare.eval_episode_steps) or bare.episode_steps
        self.taps = bare.taps(self.inner)
        """Where there are some, they show the meters the environment's own steps."""
        envs = [tap.unwrapped for tap in self.taps] or [self.inner] * copies
        self.meters = [Meter(design, env, keeps_info=evaluation) for env in envs]
        for tap, meter in zip(self.taps, self.meters, strict=False):
            tap.meter = meter
        self.is_one_choice = isinstance(bare.actions, Choices) and bare.actions.width == 1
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

    def open(self, copies: int, evaluation: bool = False, render: bool = False) -> MeteredDynamics:
        return MeteredDynamics(self.bare, self.design, copies, evaluation, render)

    def close(self, dynamics: Any) -> None:
        self.bare.close(dynamics.inner)

    def pause(self, dynamics: Any) -> None:
        self.bare.pause(dynamics.inner)

    def worth_exploring(self, observations: np.ndarray) -> np.ndarray:
        return self.bare.worth_exploring(observations)

    def describe(self, state: np.ndarray, action: np.ndarray) -> str | None:
        return self.bare.describe(state[1:], action)

    def picture(self, dynamics: Any, state: np.ndarray) -> np.ndarray | None:
        return self.bare.picture(dynamics.inner, state[1:])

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


def metered(bare: Problem, design: Design, evaluation: bool = False) -> Problem:
    """The bare problem itself where there is nothing to meter. In evaluation, `info` is recorded."""
    if not (design.is_metered or bare.is_wrapped or (evaluation and bare.has_info)):
        return bare
    same: dict[str, Any] = {field.name: getattr(bare, field.name) for field in fields(Problem)}
    own: dict[str, Any] = {
        "state_size": bare.state_size + 1,
        "blank_record": (0.0,) * len(design.sums) + bare.blank_record,
    }
    own |= {"compiled": False, "sums": design.sums}
    return MeteredProblem(**same | own, bare=bare, design=design)
