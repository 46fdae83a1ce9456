"""Reward ideas for MountainCar. An observation is the car's position and velocity."""

import math

import gymnasium


def mechanical_energy(observation):
    """Height and speed together: what the car must gain to leave the valley. About 0 to 1."""
    position, velocity = observation
    return (math.sin(3 * position) + 1) / 2 + 600 * velocity**2


def energy(step):
    """Pays for gaining energy, and charges for losing it."""
    return 100 * (mechanical_energy(step.next_observation) - mechanical_energy(step.observation))


def speed(step):
    """Pays for being fast. It looks harmless, but a car that arrives is paid no more."""
    return 100 * abs(step.next_observation[1])


class Repeat(gymnasium.Wrapper):
    """Holds each action for some steps."""

    def __init__(self, env, times=4):
        super().__init__(env)
        self.times = times

    def step(self, action):
        total = 0.0
        for _ in range(self.times):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += reward
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info
