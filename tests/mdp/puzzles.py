"""Small environments on which a finding is easily misworded."""

import os

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

import rewardlab as rl


def puzzle(name, limit=10, **options):
    """The options are those of `rl.Gym` and of the class."""
    settings = {key: options.pop(key) for key in list(options) if key in rl.Gym.model_fields}
    return rl.Gym(id=f"{__name__}:{name}", kwargs=options, episode_steps=limit, **settings)


class Puzzle(gymnasium.Env):
    observation_space, action_space = Discrete(50), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        self.begin()
        return self.seen(), {}

    def begin(self):
        pass

    def seen(self):
        return self.place

    def move(self, is_forward):
        self.place = self.place + 1 if is_forward else max(self.place - 1, 0)


class Icy(Puzzle):
    """A step may slip the other way, so every policy reaches the goal in the end."""

    def __init__(self, length=4, slip=0.25, prize=1.0):
        self.length, self.slip, self.prize = length, slip, prize

    def step(self, action):
        self.move(bool(action) != (self.np_random.random() < self.slip))
        done = self.place == self.length
        return self.place, self.prize * done, done, False, {"steps": 1, "gain": -1, "place": self.place}


class Lanes(Puzzle):
    """Action 1 first takes a lane that does damage and saves some steps. Action 1 at the cell 2 gives up."""

    def __init__(self, prize=1.0, damage=0.5, saved=0, tells_lane=False, quits=False):
        self.prize, self.damage, self.saved = prize, damage, saved
        self.tells_lane, self.quits = tells_lane, quits

    def begin(self):
        self.lane = 0

    def step(self, action):
        if self.quits and action and self.place == 2:
            return 49, 0.0, True, False, {"damage": 0, "worth": 0, "quit": 1}
        is_cut = bool(action and self.place == 0)
        self.place += 1 + self.saved * is_cut
        self.lane += is_cut and self.tells_lane
        done, damage = self.place == 6, self.damage * is_cut
        info = {"damage": damage, "worth": self.prize * done - damage, "quit": 0}
        return self.place + 10 * self.lane, self.prize * done, done, False, info


class Fading(Puzzle):
    """The prize fades with a clock that is not shown. The last step may pay something of its own."""

    def __init__(self, parting=0.0, truncates=True):
        self.parting, self.truncates = parting, truncates

    def begin(self):
        self.place, self.ticks = int(self.np_random.integers(5)), 0

    def step(self, action):
        self.move(action)
        self.ticks += 1
        won, is_up = self.place == 5, self.truncates and self.ticks == 10
        reward = 1 / self.ticks**2 if won else self.parting * is_up
        early = 1 if won else -self.place * self.ticks
        return self.place, reward, won, is_up, {"won": won, "alive": 1, "early": early}


class Ring(Puzzle):
    """Action 0 walks between the places 1 and 2. Action 1 costs more and only truncates, so it never pays."""

    def __init__(self, counts=False):
        self.counts = counts

    def begin(self):
        self.place, self.laps = 1, 0

    def step(self, action):
        before, quits = self.place, bool(action)
        self.place = before if quits else 3 - before
        info = {"place": self.place, "moved": self.place - before, "quit": quits}
        if self.counts:
            info["parting"] = quits * (1 + self.laps)
            self.laps = (self.laps + (before == 2)) % 2
        return self.place, -1.0 - quits, False, quits, info


class Gamble(Puzzle):
    """Action 1 gambles once, for an unseen amount in every later step. A clock that is kept truncates."""

    def __init__(self, amounts):
        self.amounts = amounts

    def begin(self):
        self.amount, self.ticks = 0, 0

    def step(self, action):
        reward, gambles = self.amount, bool(action and not self.amount)
        if gambles:
            self.amount = self.amounts[self.np_random.integers(2)]
        self.ticks += 1
        return 0, float(reward), False, self.ticks / 5 >= 1, {"gambles": gambles}


class Fuse(Puzzle):
    """Every step pays 1. One of the actions truncates, and nothing shows which."""

    def begin(self):
        self.bad = int(self.np_random.integers(2))

    def step(self, action):
        return 0, 1.0, False, bool(action == self.bad), {}


class Purse(Puzzle):
    """It starts with 5 coins. Action 0 earns another and ends the episode; action 1 truncates at once."""

    def step(self, action):
        return 1 - action, float(action), not action, bool(action), {"coins": 6 - action}


class Unmasked(Puzzle):
    """Action 1 costs more than action 0 and only truncates. That step's `info` has no mask."""

    action_space = Discrete(3)

    def reset(self, *, seed=None, options=None):
        return 0, {"action_mask": np.array([1, 1, 0], np.int8)}

    def step(self, action):
        if action:
            return 0, -2.0, False, True, {"quit": 1}
        return 0, -1.0, False, False, {"quit": 0, **self.reset()[1]}


class Tangle(gymnasium.Env):
    """Random moves, rewards and scores among a few unseen places, each of which is a start."""

    observation_space = action_space = Discrete(2)

    def __init__(self, seed, keeps_clock):
        draw = np.random.default_rng(seed)
        self.targets = draw.integers(4, size=(4, 2)).tolist()
        self.rewards, self.scores = (1.0 * (draw.random((2, 4, 2)) < 0.25)).tolist()
        self.keeps_clock = keeps_clock

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.ticks = int(self.np_random.integers(4)), 0
        return 0, {}

    def step(self, action):
        reward, score = self.rewards[self.place][action], self.scores[self.place][action]
        self.place = self.targets[self.place][action]
        self.ticks += 1
        is_up = self.ticks / 3 >= 1 if self.keeps_clock else self.ticks >= 3
        return 0, reward, False, is_up, {"score": score}


class Doors(Puzzle):
    """One of three doors loses. Action 3 listens at a small cost, and mostly hears which."""

    action_space = Discrete(4)

    def __init__(self, can_listen=False):
        self.can_listen = can_listen

    def begin(self):
        self.bad = int(self.np_random.integers(3))

    def step(self, action):
        if action == 3 and self.can_listen:
            heard = (self.bad + int(self.np_random.choice(3, p=[0.8, 0.1, 0.1]))) % 3
            return 1 + heard, -0.01, False, False, {}
        return 0, float(action not in (3, self.bad)), True, False, {}


class Treat(Puzzle):
    """A treat lies behind the start, once, and nothing shows whether it is still there."""

    def __init__(self, worth=3.0):
        self.worth = worth

    def begin(self):
        self.place, self.treat = 2, True

    def step(self, action):
        self.move(action)
        eats, won = self.treat and self.place == 0, self.place == 4
        self.treat = self.treat and not eats
        return self.place, self.worth * eats + won, won, False, {"won": won}


class Market(Puzzle):
    """It holds one unit or none. The day sets the prices, and only the present price is seen."""

    observation_space = MultiDiscrete([4, 2, 10])
    PRICES = ((4, 9, 1, 0), (4, 1, 3, 0))

    def begin(self):
        self.day, self.held = int(self.np_random.integers(2)), 0

    def seen(self):
        return np.array([self.place, self.held, self.PRICES[self.day][self.place]])

    def step(self, action):
        profit = (self.held - int(action)) * self.PRICES[self.day][self.place]
        self.place, self.held = self.place + 1, int(action)
        return self.seen(), float(profit), self.place == 3, False, {"held": self.held}


class Safe(Puzzle):
    """Two ways out pay a little at once. Twelve right turns in a row pay much more."""

    action_space = Discrete(3)

    def step(self, action):
        if action < 2:
            return 49, 0.2 * (1 + int(action)) * (self.place == 0), True, False, {}
        self.place += 1
        return self.place, 5.0 * (self.place == 12), self.place == 12, False, {}


class Headless(Icy):
    """Drawing it ends the process, as a renderer may where there is no display."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode=None):
        super().__init__(slip=0)
        self.render_mode = render_mode

    def render(self):
        os._exit(134)


def worse_exit(step):
    return 0.4 * (step.observation == 0 and step.action == 0)


def alive(step):
    return 1
