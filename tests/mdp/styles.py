"""One small random MDP, written in the ways that people keep state and draw."""

import itertools
import random
from collections import defaultdict, deque
from dataclasses import dataclass, field
from random import choices as imported_choices

import gymnasium
import numpy as np
from gymnasium import spaces
from scipy import stats

QUARTERS = 4
"""Each row has so many equally likely outcomes, some of them the same."""


@dataclass
class Rules:
    """Arrays are [states, actions, quarters]."""

    targets: np.ndarray
    rewards: np.ndarray
    scores: np.ndarray
    bonuses: np.ndarray
    """[states, actions, quarters, terms]"""
    ends: np.ndarray
    starts: np.ndarray

    @classmethod
    def random(cls, seed, states=4, actions=2):
        draw, shape = np.random.default_rng(seed), (states, actions, QUARTERS)
        same = draw.random((states, actions, 1)) < 0.4  # deterministic rows make ties likely

        def numbers(low, high, *more):
            values = draw.integers(low, high, (*shape, *more))
            return np.where(same.reshape(same.shape + (1,) * len(more)), values[:, :, :1], values)

        starts = draw.integers(states, size=QUARTERS)
        return cls(
            numbers(0, states), numbers(-1, 2), numbers(-1, 3), numbers(-1, 2, 2), numbers(0, 6) == 0, starts
        )

    def learners(self, paid, gamma, limit):
        """By trying every policy: the best score, and the worst and the best of the perfect learners'."""
        states, actions, _ = self.targets.shape
        moves = np.zeros((states, actions, states))
        for (state, action, _), target in np.ndenumerate(np.where(self.ends, -1, self.targets)):
            moves[state, action, target] += (target >= 0) / QUARTERS
        policies = list(itertools.product(range(actions), repeat=states))
        rows = [(np.arange(states), policy) for policy in policies]
        values = np.array(
            [np.linalg.solve(np.eye(states) - gamma * moves[row], paid.mean(2)[row]) for row in rows]
        )
        best = np.zeros((states, actions), bool)
        for row, own in zip(rows, values, strict=True):
            best[row] |= np.allclose(own, values.max(0), rtol=0, atol=1e-10)

        def total(allowed, pick):
            later = np.zeros(states)
            for _ in range(limit):
                later = pick(np.where(allowed, self.scores.mean(2) + moves @ later, np.nan), axis=1)
            return later[self.starts].mean()

        return total(np.ones_like(best), np.nanmax), total(best, np.nanmin), total(best, np.nanmax)


def _rejecting(env):
    while (quarter := env.np_random.integers(QUARTERS + 2)) >= QUARTERS:
        pass
    return quarter


def _shuffled(env):
    quarters = list(range(QUARTERS))
    random.shuffle(quarters)
    return quarters[1]


def _by_poisson(env):
    """Its parity is all but even."""
    return 2 * (env.own.poisson(20) % 2) + env.own.binomial(1, 0.5)


DRAWS = {
    "integers": lambda env: env.np_random.integers(QUARTERS),
    "comparisons": lambda env: sum(u > edge for u in [env.np_random.random()] for edge in (0.25, 0.5, 0.75)),
    "cumulative": lambda env: np.argmax(np.cumsum([0.25] * 4) > env.np_random.random()),
    "searchsorted": lambda env: np.searchsorted([0.25, 0.5, 0.75], env.np_random.uniform()),
    "vector": lambda env: (env.np_random.random(2) < 0.5) @ np.array([1, 2]),
    "own generator": lambda env: env.own.choice(QUARTERS, p=[0.25] * 4),
    "fresh generator": lambda env: np.random.default_rng().permutation(QUARTERS)[0],
    "numpy's module": lambda env: np.random.randint(0, QUARTERS),
    "scaled": lambda env: int(np.random.rand() * QUARTERS),
    "python's module": lambda env: random.randint(1, QUARTERS) - 1,
    "imported": lambda env: imported_choices(range(QUARTERS), [2] * 4)[0],
    "shuffle": _shuffled,
    "rejection": _rejecting,
    "poisson": _by_poisson,
    "scipy": lambda env: 2 * stats.bernoulli.rvs(0.5) + stats.bernoulli.rvs(0.5, random_state=env.np_random),
    "child": lambda env: np.random.default_rng(int(env.np_random.integers(2**31))).integers(QUARTERS),
    "space": lambda env: env.die.sample(),
}


class Base(gymnasium.Env):
    """It keeps its state in an attribute."""

    def __init__(self, rules, draw):
        self.rules, self.draw = rules, DRAWS[draw]
        states, actions, _ = rules.targets.shape
        self.observation_space, self.action_space = spaces.Discrete(states), spaces.Discrete(actions)
        self.own, self.die = np.random.default_rng(), spaces.Discrete(QUARTERS)

    def begin(self, state):
        self.put(state)

    def put(self, state):
        self.state = state

    def get(self):
        return self.state

    def note(self, action, reward):
        """Returns more for `info`."""
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.begin(int(self.rules.starts[self.draw(self)]))
        return self.get(), {}

    def step(self, action):
        at, rules = (self.get(), action, self.draw(self)), self.rules
        self.put(int(rules.targets[at]))
        info = {"points": rules.scores[at], "a": rules.bonuses[at][0], "b": rules.bonuses[at][1]}
        return (
            self.get(),
            rules.rewards[at],
            bool(rules.ends[at]),
            False,
            info | self.note(action, rules.rewards[at]),
        )


class InArray(Base):
    def begin(self, state):
        self.cells = np.zeros(self.observation_space.n)
        self.put(state)

    def put(self, state):
        self.cells[:] = 0
        self.cells[state] = 1

    def get(self):
        return int(self.cells.argmax())


@dataclass(slots=True)
class Player:
    place: list
    trail: list = field(default_factory=list)


class InObjects(Base):
    """Two names lead to one list."""

    def begin(self, state):
        self.world = {"players": [Player([state])], "moves": 0}
        self.same_place = self.world["players"][0].place

    def put(self, state):
        self.world["players"][0].place[0] = state
        self.world["players"][0].trail.append(state)
        self.world["moves"] += 1

    def get(self):
        return self.same_place[0]


class Board:
    def __init__(self):
        self.taken, self.visits = set(), defaultdict(int)

    def mark(self, state):
        self.taken.clear()
        self.taken.add(state)
        self.visits[state] += 1


class InHelper(Base):
    def __init__(self, rules, draw):
        super().__init__(rules, draw)
        self.board = Board()
        self.put = self.board.mark

    def get(self):
        return min(self.board.taken)


class WithRecords(Base):
    """None of them affects anything."""

    episodes = 0

    def begin(self, state):
        self.put(state)
        self.episodes += 1
        self.last_action, self.history, self.recent, self.total, self.record = None, [], deque(maxlen=3), 0, 0

    def note(self, action, reward):
        self.last_action = action
        self.history.append((self.state, action))
        self.recent.append(action)
        self.total += reward
        self.record = max(self.record, self.total)
        return {"total": float(self.total), "steps": len(self.history), "mean": round(self.total / 7, 2)}


STATES = [Base, InArray, InObjects, InHelper, WithRecords]
