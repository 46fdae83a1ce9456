"""The truth about a random program, by brute force. Nothing here comes from the enumerator.

A state is the pickle of all the object's attributes, and every draw is scripted.
"""

import io
import pickle
from itertools import pairwise
from typing import NamedTuple
from unittest import mock

import numpy as np

from tests.mdp.programs_parts import CUTS

NEGLIGIBLE = 1e-14
"""A loop that draws again is followed until it is less likely than this."""


class Graph(NamedTuple):
    """After the first three, each array has an entry for every outcome of every step."""

    limit: int
    start: np.ndarray
    observations: np.ndarray
    state: np.ndarray
    action: np.ndarray
    probability: np.ndarray
    next_state: np.ndarray
    terminated: np.ndarray
    ended: np.ndarray
    score: np.ndarray
    reward: np.ndarray


class Script:
    """Stands for NumPy's generator and for the module `random`."""

    def outcomes(self, function, *arguments):
        """What the function returns for each way that its draws can fall, with the probability."""
        self.waiting = [()]
        while self.waiting:
            self.planned, self.made, self.probability = self.waiting.pop(), (), 1.0
            result = function(*arguments)
            yield self.probability, result

    def choice(self, options, p=None):
        options = range(options) if isinstance(options, int) else options
        if len(self.made) < len(self.planned):
            pick = self.planned[len(self.made)]
        else:
            pick = 0
            if self.probability > NEGLIGIBLE:
                self.waiting += [(*self.made, other) for other in range(1, len(options))]
        self.made += (pick,)
        self.probability *= p[pick] if p else 1 / len(options)
        return options[pick]

    def random(self):
        ranges = list(pairwise([0, *CUTS, 1]))
        low, high = self.choice(ranges, [high - low for low, high in ranges])
        return (low + high) / 2

    uniform = random

    def integers(self, *bounds):
        return self.choice(range(*bounds))

    def randint(self, low, high):
        return self.integers(low, high + 1)


class _Pickler(pickle.Pickler):
    """Keeps a view tied to its base, which `pickle` and `deepcopy` do not."""

    def reducer_override(self, value):
        if not isinstance(value, np.ndarray):
            return NotImplemented
        if value.base is None:
            return np.array, (value.tolist(), value.dtype.str)
        offset = value.ctypes.data - value.base.ctypes.data
        return np.ndarray, (value.shape, value.dtype.str, value.base, offset, value.strides)


class Oracle:
    def __init__(self, module, program):
        self.module, self.program, self.script = module, program, Script()
        self.env = module.Program()
        self.actions = int(self.env.action_space.n)
        del self.env.action_space, self.env.observation_space  # which no program reads
        self.numbers = {}
        """By attributes, observation and the score's last value."""

    def graph(self):
        with mock.patch.object(self.module, "random", self.script):
            starts = list(self.script.outcomes(self._reset, self._saved()))
            outcomes, done = [], 0
            for _ in range(self.program.limit):
                layer, done = list(self.numbers.items())[done:], len(self.numbers)
                for state, number in layer:
                    outcomes += self._outcomes(state, number)
        probabilities, states = zip(*starts, strict=True)
        start = np.bincount(states, probabilities, len(self.numbers))
        observations = np.array([observation for _, observation, _ in self.numbers])
        return Graph(self.program.limit, start, observations, *map(np.array, zip(*outcomes, strict=True)))

    def _outcomes(self, state, number):
        attributes, _, last = state
        for action in range(self.actions if attributes else 0):
            for probability, result in self.script.outcomes(self._step, attributes, last, action):
                yield number, action, probability, *result

    def _reset(self, attributes):
        self._restore(attributes)
        observation, _ = self.env.reset()
        return self._number(self._saved(), observation, 0.0)

    def _step(self, attributes, last, action):
        self._restore(attributes)
        observation, reward, terminated, truncated, info = self.env.step(action)
        score = info["profit"] if self.program.score == "sum.profit" else reward
        if self.program.score == "last.total":
            score, last = info["total"] - last, info["total"]
        ended = terminated or truncated
        reached = self._number(None if ended else self._saved(), observation, last)
        return reached, terminated, ended, score, reward

    def _number(self, *state):
        return self.numbers.setdefault(state, len(self.numbers))

    def _saved(self):
        vars(self.env).pop("_np_random", None)
        file = io.BytesIO()
        _Pickler(file).dump(vars(self.env))
        return file.getvalue()

    def _restore(self, attributes):
        self.env.__dict__ = pickle.loads(attributes)
        self.env._np_random = self.script


def figures(graph):
    """Expected sums over an episode: at best, at worst, and under policies that may take any action."""
    states, actions = len(graph.start), graph.action.max() + 1
    goes_on = ~graph.ended.astype(bool)
    rows = graph.state * actions + graph.action

    def total(gains, combine):
        values = np.zeros(states)
        for _ in range(graph.limit):
            returns = graph.probability * (gains + goes_on * values[graph.next_state])
            values = combine(np.bincount(rows, returns, states * actions).reshape(states, actions))
        return float(graph.start @ values)

    random = np.random.default_rng(0)
    policies = random.dirichlet([2] * actions, (2, 8))[:, graph.observations]
    ways = {"best": lambda values: values.max(1), "worst": lambda values: values.min(1)}
    for number, policy in enumerate(policies):
        ways[f"policy {number}'s"] = lambda values, policy=policy: (policy * values).sum(1)
    gains = {
        "score": graph.score,
        "return": graph.reward,
        "length": 1.0,
        "terminations": graph.terminated,
        "checksum of observations": random.random(8)[graph.observations[graph.next_state]],
    }
    return {f"{way} {name}": total(gains[name], ways[way]) for name in gains for way in ways}
