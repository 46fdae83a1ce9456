"""Pendulum and CartPole, compiled. The equations and constants are Gymnasium's."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rewardlab.core.compiling import clamp, compiled_strictly, inlined
from rewardlab.core.streams import uniform
from rewardlab.envs.problem import RUNNING, TERMINATED, Choices, CompiledProblem, Dimension, Outcome, Ranges

MAX_SPEED, MAX_TORQUE = 8.0, 2.0
TRACK_END, FALLEN = 2.4, 12 * 2 * math.pi / 360


@inlined
def _small_turn(x: float) -> tuple[float, float]:
    """The cosine and sine of an angle within ±0.45, by their series, to about 1e-14.

    Each step waits for these, and the library's versions take three times as long.
    """
    x2 = x * x
    x4 = x2 * x2
    cosine = (1 - x2 * (1 / 2)) + x4 * (1 / 24 - x2 * (1 / 720))
    cosine += x4 * x4 * (1 / 40320 - x2 * (1 / 3628800) + x4 * (1 / 479001600))
    sine = (1 - x2 * (1 / 6)) + x4 * (1 / 120 - x2 * (1 / 5040))
    sine += x4 * x4 * (1 / 362880 - x2 * (1 / 39916800))
    return cosine, x * sine


@inlined
def _place(
    state: np.ndarray, angle: float, speed: float, cosine: float, sine: float, observation: np.ndarray
) -> None:
    state[0], state[1], state[2], state[3] = angle, speed, cosine, sine
    observation[0], observation[1], observation[2] = cosine, sine, speed


@compiled_strictly
def _cost(angle: float, speed: float, torque: float) -> float:
    """No product is fused with a sum, or the last bit would depend on the loop that this is compiled into."""
    return angle * angle + 0.1 * (speed * speed) + 0.001 * (torque * torque)


class PendulumDynamics(NamedTuple):
    """The state is the angle from upright (within ±π), its speed, and the angle's cosine and sine."""

    version: int

    def reset(self, state: np.ndarray, key: int, observation: np.ndarray) -> None:
        angle, speed = math.pi * (2 * uniform(key, 0) - 1), 2 * uniform(key, 1) - 1
        _place(state, angle, speed, math.cos(angle), math.sin(angle), observation)

    def step(self, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
        angle, speed, cosine, sine = state[0], state[1], state[2], state[3]
        torque = clamp(action[0], -MAX_TORQUE, MAX_TORQUE)
        cost = _cost(angle, speed, torque)
        free_speed = (speed + 0.75 * sine) + 0.15 * torque  # gravity 10, mass and length 1, a tick of 0.05
        speed = clamp(free_speed, -MAX_SPEED, MAX_SPEED)
        turn = (free_speed if self.version == 0 else speed) * 0.05
        angle += turn
        if abs(angle) > math.pi:
            angle -= math.copysign(2 * math.pi, angle)
        along, across = _small_turn(turn)
        cosine, sine = cosine * along - sine * across, sine * along + cosine * across
        _place(state, angle, speed, cosine, sine, observation)
        return -cost, -cost, RUNNING


class CartPoleDynamics(NamedTuple):
    """The state, also the observation, is the cart's position and speed, then the pole's."""

    force: float = 10.0

    def reset(self, state: np.ndarray, key: int, observation: np.ndarray) -> None:
        for k in range(4):
            state[k] = observation[k] = 0.1 * uniform(key, k) - 0.05

    def step(self, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
        gravity, pole_mass, total_mass, half_length, tick = 9.8, 0.1, 1.1, 0.5, 0.02
        position, speed, angle, spin = state[0], state[1], state[2], state[3]
        cosine, sine = math.cos(angle), math.sin(angle)
        force = self.force if action[0] == 1 else -self.force
        push = (force + pole_mass * half_length * spin**2 * sine) / total_mass
        turn = (gravity * sine - cosine * push) / (half_length * (4 / 3 - pole_mass * cosine**2 / total_mass))
        acceleration = push - pole_mass * half_length * turn * cosine / total_mass
        state[0] = observation[0] = position + tick * speed
        state[1] = observation[1] = speed + tick * acceleration
        state[2] = observation[2] = angle + tick * spin
        state[3] = observation[3] = spin + tick * turn
        failed = abs(state[0]) > TRACK_END or abs(state[2]) > FALLEN
        return 1.0, 1.0, TERMINATED if failed else RUNNING


@dataclass(frozen=True, kw_only=True)
class ControlProblem(CompiledProblem):
    gymnasium_id: str
    """Its twin in Gymnasium, which draws the pictures."""
    precision: type[np.floating] = np.float32

    @cached_property
    def _painter(self) -> Any:
        import gymnasium

        painter = gymnasium.make(self.gymnasium_id, render_mode="rgb_array").unwrapped
        painter.reset(seed=0)
        return painter

    def picture(self, dynamics: object, state: np.ndarray) -> np.ndarray | None:
        self._painter.state = state[: len(self._painter.state)]
        return self._painter.render()


def pendulum(version: int, episode_steps: int, eval_episode_steps: int | None) -> ControlProblem:
    speed = Dimension("speed", -MAX_SPEED, MAX_SPEED)
    return ControlProblem(
        dynamics=PendulumDynamics(version),
        observations=(Dimension("cos", -1, 1), Dimension("sin", -1, 1), speed),
        actions=Ranges((-MAX_TORQUE,), (MAX_TORQUE,)),
        state_size=4,
        episode_steps=episode_steps,
        eval_episode_steps=eval_episode_steps,
        gymnasium_id="Pendulum-v1",
    )


def cartpole(episode_steps: int, eval_episode_steps: int | None) -> ControlProblem:
    return ControlProblem(
        dynamics=CartPoleDynamics(),
        observations=(
            Dimension("position", -2 * TRACK_END, 2 * TRACK_END, usual=(-TRACK_END, TRACK_END)),
            Dimension("speed", -np.inf, np.inf, usual=(-3, 3)),
            Dimension("angle", -2 * FALLEN, 2 * FALLEN, usual=(-FALLEN, FALLEN)),
            Dimension("spin", -np.inf, np.inf, usual=(-3.5, 3.5)),
        ),
        actions=Choices((2,)),
        state_size=4,
        episode_steps=episode_steps,
        eval_episode_steps=eval_episode_steps,
        gymnasium_id="CartPole-v1",
    )
