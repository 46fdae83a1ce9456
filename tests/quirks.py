"""Environments as people really write them. They are not registered: `env.id=tests.quirks:Name` runs one."""

import random
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import WrapperSpec

from rewardlab import Gym

MODULE_GENERATOR = np.random.default_rng(7)


def quirk(name, **kwargs):
    return Gym(id=f"tests.quirks:{name}", kwargs=kwargs)


class Bandit(gymnasium.Env):
    """One step. Action 1 earns 1, and action 0 earns `hint`."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, hint=0.0, **_):
        self.hint = hint

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.options = 0, options or {}
        return 0, {}

    def step(self, action):
        return 0, self.options.get("prize", 1.0) if action else self.hint, True, False, {}


class Signal(gymnasium.Env):
    """Repeat the bit in the second number, which is shown as shift + scale × bit. 20 steps, 10 by chance."""

    action_space = spaces.Discrete(2)

    def __init__(self, low=0, high=1, dtype="float32", shift=0, scale=1):
        self.observation_space = spaces.Box(float(low), float(high), (2,), np.dtype(dtype))
        self.shift, self.scale = shift, scale

    def look(self):
        self.bit = int(self.np_random.integers(2))
        return np.array([self.shift, self.shift + self.scale * self.bit], self.observation_space.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.look(), {}

    def step(self, action):
        reward, self.steps = float(action == self.bit), self.steps + 1
        return self.look(), reward, False, self.steps == 20, {}


class Long(Bandit):
    """Pays 100 as it ends itself, or with no length goes on for ever."""

    def __init__(self, length=None):
        self.length = length

    def step(self, action):
        self.steps += 1
        return 0, 100.0 * (self.steps == self.length), self.steps == self.length, False, {}


class Noisy(Bandit):
    """Seven steps, each paying a draw from somewhere else than `np_random`."""

    shared_generator = random.Random(3)

    def __init__(self, source):
        if source == "seeds_itself":
            np.random.seed(42)
            random.seed(42)
        self.source, self.drawn = source, self.np_random.random() + np.random.random()
        self.parts = {"nested": [np.random.default_rng(42)], "unseeded": [np.random.RandomState()]}

    def draw(self):
        if self.source == "torch":
            import torch

            return torch.rand(1).item()
        return {
            "globals": lambda: np.random.normal() + random.random(),
            "seeds_itself": lambda: np.random.normal() + random.random(),
            "constructor": lambda: self.drawn + self.np_random.random(),
            "space": lambda: self.action_space.sample() / self.steps**0.5,
            "nested": self.parts["nested"][0].random,
            "unseeded": self.parts["unseeded"][0].rand,
            "fresh": lambda: np.random.default_rng().random(),
            "module": MODULE_GENERATOR.random,
            "class": self.shared_generator.random,
        }[self.source]()

    def step(self, action):
        self.steps += 1
        return 0, action + self.draw(), self.steps == 7, False, {}


class FixedSeries(Bandit):
    """Seeds the global generators in `reset`, so that every episode pays the same five numbers."""

    def reset(self, *, seed=None, options=None):
        np.random.seed(1)
        random.seed(1)
        return super().reset(seed=seed)

    def step(self, action):
        self.steps += 1
        return 0, np.random.random() + random.random(), self.steps == 5, False, {}


class Locked(gymnasium.Env):
    """Three steps with three doors. Door 0 pays nothing, and one of the others, at random, is locked."""

    def __init__(self, convention, lenient=False):
        self.convention, self.lenient, self.action_space = convention, lenient, spaces.Discrete(3)
        self.observation_space = spaces.Discrete(4)
        if convention == "method":
            self.action_masks = lambda: [door != self.locked for door in range(3)]
        if convention == "observation":
            self.observation_space = spaces.Dict(step=spaces.Discrete(4), action_mask=spaces.MultiBinary(3))

    def look(self):
        self.locked = int(self.np_random.integers(1, 3))
        mask = (np.arange(3) != self.locked).astype(np.int8)
        seen = {"step": self.steps, "action_mask": mask} if self.convention == "observation" else self.steps
        return seen, {"action_mask": mask} if self.convention == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.look()

    def step(self, action):
        assert self.lenient or action != self.locked, "a locked door was tried"
        reward, self.steps = 5.0 if action == self.locked else float(action > 0), self.steps + 1
        seen, info = self.look()
        return seen, reward, self.steps == 3, False, info


class TwoLocks(Bandit):
    """An action has two parts, and the last option of each is locked. The parts' sum is paid."""

    action_space = spaces.MultiDiscrete([2, 4])

    def action_masks(self):
        return np.array([1, 0], np.int8), np.array([1, 1, 1, 0], np.int8)

    def step(self, action):
        assert action[0] < 1 and action[1] < 3, "a locked option was tried"
        return 0, float(sum(action)), True, False, {}


class Broken(Bandit):
    """Breaks Gymnasium's interface in the way that it is told to."""

    def __init__(self, fault):
        self.fault = fault
        if fault == "shape":
            self.observation_space = spaces.Box(0, 1, (3,))
        if fault == "no_seed":
            self.reset = lambda: (0, {})
        if fault in ("short_mask", "dead_end"):
            self.action_masks = lambda: [True] if fault == "short_mask" else [False, False]

    def reset(self, *, seed=None, options=None):
        return 0 if self.fault == "bare_reset" else super().reset(seed=seed)

    def step(self, action):
        self.steps += 1
        if self.fault == "four_values":
            return 0, 0.0, True, {}
        reward = np.ones(2) if self.fault == "vector" else 0.0
        info = {"action_mask": [1, 1]} if self.fault == "late_mask" else {}
        seen = {"past_size": 3, "rare": 3 * (self.steps == 300)}.get(self.fault, 0)
        return seen, reward, False, self.steps == 400, info


class ArrayReward(Bandit):
    action_space = spaces.Box(-1, 1, (1,))

    def step(self, action):
        return 0, -abs(action - 0.5), True, False, {}


class Talking(Bandit):
    observation_space = spaces.Dict(place=spaces.Discrete(1), mission=spaces.Text(20))

    def reset(self, *, seed=None, options=None):
        return {"place": 0, "mission": "go"}, super().reset(seed=seed)[1]

    def step(self, action):
        return {"place": 0, "mission": "go"}, *super().step(action)[1:]


class Exclusive(Bandit):
    """Only one can be open in a process. With `scoring_fails`, it breaks after its 1,000th episode."""

    is_open, episodes = False, 0

    def __init__(self, scoring_fails=False):
        if Exclusive.is_open:
            raise RuntimeError("in use")
        Exclusive.is_open, self.hint, self.scoring_fails = True, 0.0, scoring_fails

    def step(self, action):
        self.episodes += 1
        if self.scoring_fails and self.episodes > 1000:
            raise RuntimeError("worn out")
        return super().step(action)

    def close(self):
        Exclusive.is_open = False


class Pictured(Bandit):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, channels, dtype, render_mode=None):
        super().__init__()
        self.picture, self.render_mode = (
            np.full((8, 8, channels), 1 if dtype == "f4" else 255, dtype),
            render_mode,
        )

    def render(self):
        return self.picture


class Undrawable(Pictured):
    def __init__(self, render_mode=None):
        super().__init__(3, "u1", render_mode)

    def render(self):
        return 1 / 0


class Priced(Bandit):
    """Needs its argument, and pays nothing unless that has kept its types."""

    def __init__(self, prices):
        self.prices = prices

    def step(self, action):
        key = next(iter(self.prices))
        return 0, self.prices[key] * (key in (1, (1, 2))) * action, True, False, {}


class Filed(Bandit):
    """Reads one file, and adds to another."""

    def __init__(self, prize, log):
        self.hint, self.log = float(Path(prize).read_text()), Path(log)

    def step(self, action):
        with self.log.open("a") as log:
            log.write(".")
        return super().step(action)


class Guarded(Bandit):
    """Pays only if every argument holds the secret, and quotes it when asked to fail."""

    def __init__(self, fail=False, **arguments):
        self.hint, self.fail, self.arguments = 0.0, fail, arguments

    def step(self, action):
        if self.fail:
            raise RuntimeError(f"rejected {self.arguments}")
        return 0, float(all("opensesame" in str(value) for value in self.arguments.values())), True, False, {}


gymnasium.register(
    "Repeating-v0",
    "gymnasium.envs.classic_control.pendulum:PendulumEnv",
    max_episode_steps=200,
    additional_wrappers=(
        WrapperSpec("Clock", "gymnasium.wrappers:TimeAwareObservation", {}),
        WrapperSpec("Repeat", "gymnasium.wrappers:MaxAndSkipObservation", {"skip": 4}),
    ),
)
