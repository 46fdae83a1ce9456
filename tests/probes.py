"""Tiny environments with known answers, and ways to train without a folder."""

import os
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from rewardlab import Gym, Job
from rewardlab.running.training import Training


class Constant(gymnasium.Env):
    """One state and one reward. Each step ends the episode, by termination or by truncation."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, reward=1.0, terminates=False, real=False):
        self.reward, self.terminates = reward, terminates
        if real:
            self.action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.reward, self.terminates, not self.terminates, {}


class Late(Constant):
    """Three states in a ring. The step that closes it earns 1, and may terminate."""

    observation_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.place = (self.place + 1) % 3
        return self.place, float(self.place == 0), self.terminates and self.place == 0, False, {}


class Gate(Constant):
    """Four steps that earn nothing. Action 0 is allowed only at the start."""

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.steps += 1
        return 0, 0.0, self.steps == 4, False, {}

    def action_masks(self):
        return np.array([self.steps == 0, True])


# Each space, with the observations of the two cues.
CUES = {
    "discrete": (spaces.Discrete(3, start=-1), [-1, 1]),
    "offset": (spaces.Discrete(3, start=10), [10, 12]),
    "multi": (spaces.MultiDiscrete([2, 3], start=[5, -1]), [np.array([5, 1]), np.array([5, -1])]),
    "tuple": (spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (1,))]), [(0, [0.5]), (1, [0.5])]),
    "dict": (
        spaces.Dict(a=spaces.MultiBinary(2), b=spaces.Discrete(2)),
        [{"a": [0, 1], "b": 1}, {"a": [0, 0], "b": 1}],
    ),
    "matrix": (spaces.Box(0, 1, (2, 2)), [np.eye(2), 1 - np.eye(2)]),
    "tiny": (spaces.Box(0, 1e-8, (1,)), [[1e-9], [9e-9]]),
}
# Each space, with the right answers to the two cues.
ANSWERS = {
    "discrete": (spaces.Discrete(3, start=-1), [-1, 1]),
    "offset": (spaces.Discrete(3, start=10), [12, 10]),
    "multi": (spaces.MultiDiscrete([2, 3], start=[1, -1]), [[1, 1], [2, -1]]),
    "box": (spaces.Box(300, 500, (1,)), [[350], [450]]),
}
MORE_ANSWERS = {
    "boxes": (spaces.Box(-1, 1, (2,)), [[0, 1], [1, 0]]),
    "unbounded": (spaces.Box(-np.inf, np.inf, (1,)), [[0], [1]]),
}


class Cue(gymnasium.Env):
    """One step: the right answer to a random cue earns 1. An action outside its space raises."""

    def __init__(self, cue="discrete", answer="discrete"):
        self.observation_space, self.cues = CUES[cue]
        self.action_space, self.answers = (ANSWERS | MORE_ANSWERS)[answer]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = self.np_random.integers(2)
        return self.cues[self.cue], {}

    def step(self, action):
        assert self.action_space.contains(action), action
        miss = np.abs(np.subtract(action, self.answers[self.cue])).sum()
        reward = 1 - miss / 100 if isinstance(self.action_space, spaces.Box) else float(miss == 0)
        return self.cues[self.cue], reward, True, False, {}


class Faulty(Constant):
    """Goes wrong as asked. With `once`, a path, only if that file is not there yet."""

    def __init__(self, fault="none", once=None, real=False):
        super().__init__(real=real)
        self.fault, self.once = fault, once

    def step(self, action):
        if self.fault == "raise" or (isinstance(self.fault, float) and self.fault > 0.5):
            raise RuntimeError("the probe broke")
        if self.fault == "die" and not (self.once and Path(self.once).exists()):
            if self.once:
                Path(self.once).touch()
            os._exit(9)
        self.reward = {"undefined": np.nan, "infinite": np.inf}.get(self.fault, 1.0)
        return super().step(action)


for kind in (Constant, Late, Gate, Cue, Faulty):
    gymnasium.register(f"Probe{kind.__name__}-v0", kind)


def probe(name, **kwargs):
    return Gym(id=f"tests.probes:Probe{name}-v0", kwargs=kwargs)


def trained(agent, env, steps, seeds=(0,), **settings):
    job = Job(env=env, agent=agent, steps=steps, **settings)
    job.check(problem := job.env.problem())
    training = Training(job, problem, list(seeds), None)
    training.advance(steps, seconds=1e9)
    return training


def outcome(agent, env, steps, **settings):
    """The first seed's result."""
    return trained(agent, env, steps, **settings).outcomes("finished")[0][0]
