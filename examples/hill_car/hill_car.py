"""The task of Gymnasium's MountainCarContinuous, compiled, and two reward ideas for it."""

import math

import numpy as np

import rewardlab as rl

LEFT, RIGHT, GOAL, TOP_SPEED = -1.2, 0.6, 0.45, 0.07


def height(position):
    """From 0 in the valley to 1 on the hill."""
    return (np.sin(3 * position) + 1) / 2


def within(value, low, high):
    return min(max(value, low), high)


class HillCar(rl.CompiledEnv):
    """A car too weak to drive up the hill, unless it swings. The state is its position and its speed."""

    name: str = "hill_car"
    episode_steps: int = 999
    power: float = 0.0015
    wind: float = 0.0
    """The standard deviation of a random push in each step. Gymnasium's has none."""

    def observations(self):
        return [rl.Dimension("position", LEFT, RIGHT), rl.Dimension("speed", -TOP_SPEED, TOP_SPEED)]

    def actions(self):
        return rl.Ranges(low=(-1,), high=(1,))

    def reset(self, state, random):
        state[0] = random.uniform(-0.6, -0.4)

    def step(self, state, action, random):
        position, speed = state
        push = self.power * within(action[0], -1, 1) - 0.0025 * math.cos(3 * position)
        if self.wind:
            push += random.normal(0, self.wind)
        speed = within(speed + push, -TOP_SPEED, TOP_SPEED)
        position = within(position + speed, LEFT, RIGHT)
        if position == LEFT:
            speed = max(speed, 0.0)
        state[0], state[1] = position, speed
        arrived = position >= GOAL and speed >= 0
        return 100 * arrived - 0.1 * action[0] ** 2, arrived

    def render(self, state):
        x, y = np.meshgrid(np.linspace(LEFT, RIGHT, 240), np.linspace(1.2, -0.1, 160))
        picture = np.full((*x.shape, 3), 255, np.uint8)
        picture[y < height(x)] = 120, 170, 100
        picture[np.hypot(x - state[0], y - height(state[0]) - 0.04) < 0.04] = 200, 40, 40
        return picture


def energy(observation):
    """Height and speed together: what the car must gain to leave the valley."""
    position, speed = observation
    return height(position) + 300 * speed**2


def fast(step):
    return 100 * abs(step.next_observation[1])
