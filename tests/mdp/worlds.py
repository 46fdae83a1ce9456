"""Corridors with one quirk each. Action 1 moves right, and the last cell pays 1 and ends the episode."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

import rewardlab as rl


def world(name, limit=30, **options):
    """The options are those of `rl.Gym` and of the class."""
    settings = {key: options.pop(key) for key in list(options) if key in rl.Gym.model_fields}
    return rl.Gym(id=f"{__name__}:{name}", kwargs=options, episode_steps=limit, **settings)


class Corridor(gymnasium.Env):
    def __init__(self, length=4, prize=1.0, cost=0.0):
        self.length, self.prize, self.cost = length, prize, cost
        self.observation_space, self.action_space = spaces.Discrete(length), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        self.begin()
        return 0, {}

    def begin(self):
        pass

    def step(self, action):
        earlier, self.place = self.place, max(self.place + (1 if action else -1), 0)
        done = self.place == self.length - 1
        info = {"closer": self.place > earlier, "bump": self.place == earlier, "step": 1, "won": done}
        return self.after(action, self.prize * done - self.cost, done, info)

    def after(self, action, reward, done, info):
        return self.place, reward, done, False, info


class Counting(Corridor):
    """It truncates its own episodes, in one of several ways."""

    def __init__(self, way, limit=7):
        super().__init__(cost=-1)
        self.way, self.limit, self.log = way, limit, []

    def begin(self):
        self.t, self.left = 0, self.limit
        self.log.clear()

    def after(self, action, reward, done, info):
        self.t, self.left = self.t + 1, self.left - 1
        self.log.append(action)
        is_up = {
            "up": lambda: self.t >= self.limit,
            "equal": lambda: self.t == np.int64(self.limit),
            "down": lambda: not self.left,
            "converted": lambda: int(self.t) >= self.limit,
            "length": lambda: len(self.log) >= self.limit,
        }
        return self.place, reward, done, is_up[self.way](), info


class Patient(Corridor):
    """The thirtieth bump into the wall pays 50, which random play never finds."""

    def begin(self):
        self.bumps = 0

    def after(self, action, reward, done, info):
        self.bumps += info["bump"] and self.bumps < 31
        return self.place, reward + 50 * (info["bump"] and self.bumps == 30), done, False, info


class Hurried(Corridor):
    """The prize shrinks with the clock."""

    def begin(self):
        self.t = 0

    def after(self, action, reward, done, info):
        self.t += 1
        return self.place, reward * (1 - self.t / 20), done, self.t >= 20, info


class Totalling(Corridor):
    def begin(self):
        self.coins = -self.cost

    def after(self, action, reward, done, info):
        before = self.coins
        self.coins += 2 * info["closer"]
        return self.place, self.coins - before, done, False, info | {"coins": self.coins}


class FirstMove(Corridor):
    """It asks whether there was a last action, and never what it was."""

    def begin(self):
        self.last = None

    def after(self, action, reward, done, info):
        reward, self.last = reward + 5 * (self.last is None), action
        return self.place, reward, done, False, info


class Key(Corridor):
    """The prize needs a key, which a bump into the wall gives, and which the agent cannot see."""

    def begin(self):
        self.has_key = False

    def after(self, action, reward, done, info):
        self.has_key |= info["bump"]
        return self.place, reward * self.has_key, done, False, info


SHARED = {"key": False}


class KeyInGlobal(Corridor):
    def begin(self):
        SHARED["key"] = False

    def after(self, action, reward, done, info):
        SHARED["key"] |= info["bump"]
        return self.place, reward * SHARED["key"], done, False, info


def _key_ring():
    key = [False]
    return lambda: key.__setitem__(0, False), lambda found: key.__setitem__(0, key[0] or found) or key[0]


class KeyInClosure(Corridor):
    begin, has_key = map(staticmethod, _key_ring())

    def after(self, action, reward, done, info):
        return self.place, reward * self.has_key(info["bump"]), done, False, info


class Levels(Corridor):
    """Each win raises the prize of later episodes."""

    def after(self, action, reward, done, info):
        self.prize += done
        return self.place, reward, done, False, info


class Noisy(Corridor):
    def __init__(self, noise):
        super().__init__()
        self.noise = noise

    def after(self, action, reward, done, info):
        draws = {
            "normal": lambda: self.np_random.normal(),
            "uniform": lambda: self.np_random.uniform(),
            "wide": lambda: self.np_random.integers(10**9),
            "shuffle": lambda: self.np_random.permutation(12)[0],
            "rare entropy": lambda: os.urandom(4) == b"\xff" * 4,
            "time": lambda: time.perf_counter_ns() // 1000 % 2,
            "bits": lambda: np.random.Generator(np.random.PCG64()).integers(2),
        }
        return self.place, reward + draws[self.noise](), done, False, info


class Loaded(Corridor):
    """Its coin is fair unless its generator is a real one."""

    def after(self, action, reward, done, info):
        odds = 0.7 if "numpy" in object.__repr__(self.np_random) else 0.5
        return self.place, float(self.np_random.random() < odds), done, False, info


class TwoFaced(Corridor):
    """A bump into the wall costs something, but only if its generator is a real one."""

    def after(self, action, reward, done, info):
        is_real = "numpy" in object.__repr__(self.np_random)
        return self.place, reward - (is_real and info["bump"]), done, False, info


class Drifting(Corridor):
    """Its speed is a real number that no draw makes."""

    def __init__(self):
        super().__init__(length=500)

    def begin(self):
        self.speed = 0.0

    def after(self, action, reward, done, info):
        self.speed = 0.9 * self.speed + action
        return self.place, self.speed, done, False, info


class Lottery(Corridor):
    """It has 3,100 starts, and every episode ends at its first step."""

    def begin(self):
        self.ticket = int(self.np_random.integers(3100))

    def after(self, action, reward, done, info):
        return self.place, self.ticket % 2, True, False, info


class Queue(Corridor):
    """It grows by one unless it is served, which costs 3. Each one waiting costs `cost`."""

    def __init__(self, cost):
        super().__init__(length=10**6, cost=cost)

    def step(self, action):
        self.place += 1 - action
        return self.place, -self.cost * self.place - 3 * action, False, False, {}


class Priced(Corridor):
    """It has a price for each of five steps, and none beyond."""

    def begin(self):
        self.t = 0

    def after(self, action, reward, done, info):
        self.t += 1
        return self.place, reward * [1, 1, 1, 1, 7][self.t - 1], done, False, info


class Reading(Corridor):
    """Its odds are the sum of a file's and a variable's, which it reads at each step."""

    def after(self, action, reward, done, info):
        odds = float(Path("odds.txt").read_text()) + float(os.getenv("ODDS", "0"))
        return self.place, reward * (self.np_random.random() < odds), done, False, info


class Logging(Corridor):
    """It adds a byte to a file at each step."""

    def __init__(self, path):
        super().__init__()
        self.path = path

    def after(self, action, reward, done, info):
        with Path(self.path).open("ab") as file:
            file.write(b".")
        return self.place, reward, done, False, info


class Caching(Corridor):
    def __init__(self):
        super().__init__(length=40)
        self.cache = {}

    def after(self, action, reward, done, info):
        key = self.place, action
        if key not in self.cache:
            self.cache[key] = reward
        return self.place, self.cache[key], done, False, info


class Cliff(Corridor):
    """Stepping off the left end ends the episode at once."""

    def after(self, action, reward, done, info):
        return self.place, reward, done or info["bump"], False, info


class Shop(gymnasium.Env):
    """No corridor: it orders stock each day, without end. Its reward counts sales, and forgets their cost."""

    def __init__(self):
        self.action_space = spaces.Discrete(3)
        self.observation_space = spaces.Dict({"stock": spaces.Discrete(3), "day": spaces.Discrete(2)})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock = self.day = 0
        return {"stock": 0, "day": 0}, {}

    def step(self, action):
        sold = min(self.stock, int(self.np_random.choice(3, p=[0.1, 0.8, 0.1])))
        self.stock, self.day = int(action), 1 - self.day
        info = {"sold": sold, "ordered": int(action), "profit": 3 * sold - int(action)}
        return {"stock": self.stock, "day": self.day}, sold, False, False, info


class LeftOnly(gymnasium.ActionWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.action_space = spaces.Discrete(1)

    def action(self, action):
        return 0


class Blind(gymnasium.ObservationWrapper):
    def observation(self, observation):
        return 0


class EndsAtBump(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward + 2 * info["bump"], terminated or info["bump"], truncated, info


def nearness(observation):
    return 3 * observation


def closer(step):
    return step.next_observation > step.observation


def misspelt(step):
    return step.obs


def late(step):
    return step.truncated
