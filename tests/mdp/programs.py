"""Random small environments, as the source of a module. A seed always gives the same one.

Each is a short track. On the way it keeps a few things, of which some are mere records. The others decide
something once they reach a value that takes several steps and that few episodes meet.
"""

import copy
from collections import Counter
from dataclasses import dataclass
from functools import cache
from random import Random
from textwrap import indent
from types import SimpleNamespace

import numpy as np

from tests.mdp.programs_parts import CLOCKS, DRAWS, HOMES, KINDS, LASTING, STARTS

HEADER = """\
import copy
import itertools
import json
import math
import random
import re
from collections import Counter, defaultdict, deque
from dataclasses import asdict, dataclass

import gymnasium
import numpy as np


class Box:
    pass


@dataclass
class Wallet:
    coins: int = 0

    def earn(self, coins):
        self.coins += coins

    @property
    def is_rich(self):
        return self.coins >= 3

    def __len__(self):
        return self.coins
"""
EFFECTS = [
    "reward += 50",
    "reward += 20\nterminated = True",
    "reward -= 100\nterminated = True",
    "terminated = True",
    "profit -= 30",
    "lamp = 1",
    "self.place = 0",
    "self.is_armed = True",
]


@dataclass(frozen=True)
class Program:
    source: str
    """Defines the class `Program`."""
    limit: int
    score: str | None
    must_be_refused: bool
    """Whether its rewards depend on earlier episodes, so that no table is right."""


def program(seed):
    return _Writer(Random(seed)).program()


class _Writer:
    def __init__(self, random):
        self.random = random
        self.module, self.body, self.init, self.reset, self.step, self.methods = [], [], [], [], [], []
        self.info = {"profit": "profit"}
        self.names = random.sample(list(KINDS), random.choice([1, 2, 2, 3]))
        self.draws = random.random() < 0.35
        self.has_accidents = not self.draws and random.random() < 0.5
        """Whether the first thing changes only after a rare draw, so that no real episode goes deep."""
        is_certain = not (self.draws or self.has_accidents)
        self.actions = 3 if is_certain and random.random() < 0.25 else 2
        self.length = random.randint(3, 4)
        self.limit = random.randint(6, 8) if is_certain and self.actions == 2 else random.randint(5, 6)
        if len(self.names) == 1 and not KINDS[self.names[0]].is_history:
            self.limit += random.randint(0, 6)

    def chance(self, probability):
        return self.random.random() < probability

    def program(self):
        self.add_track()
        for number, name in enumerate(self.names):
            self.add_thing(name, matters=self.chance(0.4 if number else 0.9))
        must_be_refused = self.chance(0.08) and self.add_lasting()
        score = self.random.choice([None, None, "sum.profit", "last.total"])
        if score == "last.total" or self.chance(0.2):
            self.reset.append("self.total = 0.0")
            self.step.append("self.total += reward + profit")
            self.info["total"] = self.random.choice(["self.total", "float(self.total)"])
        truncated = self.add_clock() if self.chance(0.3) else "False"
        return Program(self.source(truncated), self.limit, score, must_be_refused)

    def add_track(self):
        self.reset.append(self.random.choice(STARTS) if self.chance(0.12) else "self.place = 0")
        self.reset.append("self.is_armed = False")
        self.step.append("action = item = int(action)")
        if self.draws:
            self.step.append(_if("action", _assigning(self.random.choice(DRAWS)) + "\nitem = value"))
        move = self.random.choice(["(self.place + action) % {0}", "min(self.place + item, {0} - 1)"])
        self.step += [
            f"self.place = {move.format(self.length)}",
            f"reward = {self.random.choice(['0.0', '-0.25', '0.5 * action', '1.0 - item'])}",
            f"profit = float(self.place == {self.length - 1})",
            "lamp, terminated = 0, False",
            _if("self.is_armed and self.place == 1", "reward += 30\nterminated = True"),
        ]

    def add_thing(self, name, matters):
        kind, random = KINDS[name], self.random
        is_bounded = not kind.writes or self.chance(0.8 if matters else 0.15)
        setup, reading = random.choice(kind.setups), random.choice(kind.readings)
        write = random.choice(kind.bounded_writes if is_bounded else kind.writes)
        written, read = self.add_home(name, setup, kind.is_mutable)
        guard = random.choice([None, None, None, "action", "self.place != 1"])
        if self.has_accidents and name == self.names[0]:
            guard = random.choice(["self.place", "self.place != 1"]) + " and self.np_random.random() < 0.02"
        self.step.append(_if(guard, write.replace("@", written)))
        if matters:
            value = self.value_of(name, reading.replace("@", read))
            self.step.append(_if(self.rare_test(f"({value})", setup, write, reading), random.choice(EFFECTS)))
        elif self.chance(0.7):
            shown = self.value_of(name, reading.replace("@", read)) if self.chance(0.5) else read
            self.step.append(f"shown_{name} = {shown}")
            self.info[name] = f"shown_{name}"

    def add_home(self, name, setup, is_mutable):
        """Returns the place to write to and the one to read from, which may be two names of one object."""
        home = self.random.choice(list(HOMES)) if self.chance(0.35) else "self.{name}"
        place = home.format(name=name)
        self.reset += [HOMES[home].format(name=name), setup.replace("@", place)]
        if is_mutable and self.chance(0.2):
            self.reset.append(f"self.same_{name} = {place}")
            return self.random.sample([place, f"self.same_{name}"], 2)
        if place.endswith(".value") and self.chance(0.4):
            self.reset.append(f"self.owner_of_{name} = {place.removesuffix('.value')}")
            return place, f"self.owner_of_{name}.value"
        return place, place

    def value_of(self, name, reading):
        """An expression for the reading, which is made in place, in a method, a property or a function."""
        way = self.random.choice(["in place", "in place", "method", "property", "function"])
        body = indent(_assigning(reading) + "\nreturn value", "    ")
        if way == "method":
            self.methods.append(f"def read_{name}(self):\n{body}")
            return f"self.read_{name}()"
        if way == "property":
            self.methods.append(f"@property\ndef {name}_now(self):\n{body}")
            return f"self.{name}_now"
        if way == "function":
            self.module.append(f"def read_{name}(env):\n{body.replace('self.', 'env.')}")
            return f"read_{name}(self)"
        if _is_expression(reading):
            return reading
        self.step.append(reading)
        return "value"

    def rare_test(self, tested, setup, write, reading):
        """A test of an expression for a value of the reading that comes late, and seldom."""
        setup, step = (
            compile(text.replace("@", "self.thing"), "<probe>", "exec")
            for text in (setup, f"{write}\n{_assigning(reading)}")
        )
        counts, earliest, values = Counter(), {}, {}
        for _ in range(6):
            variables = _header_variables() | {"self": SimpleNamespace()}
            exec(setup, variables)
            for time in range(self.limit - 1):
                variables["item"] = self.random.randrange(self.actions)
                exec(step, variables)
                value = variables["value"]
                value = value.item() if isinstance(value, np.generic) else copy.copy(value)
                text = repr(value)
                counts[text] += 1
                earliest[text], values[text] = min(time, earliest.get(text, time)), value
        target = max(counts, key=lambda text: (min(earliest[text], 3), -counts[text]))
        tests = [f"{tested} == {target}"] * 2 + [f"not {tested} != {target}", f"{tested} in [{target}]"]
        if all(type(value) in (int, float) for value in values.values()):
            tests.append(f"{target} <= {tested} < {target} + 1")
            if values[target] == max(values.values()):
                tests += [f"{tested} >= {target}"] * 2
        return self.random.choice(tests)

    def add_lasting(self):
        """Returns whether it matters."""
        lasting = self.random.choice(LASTING)
        for part in ("module", "body", "init", "reset", "step"):
            getattr(self, part).append(getattr(lasting, part))
        if self.chance(0.4):
            self.info["so_far"] = lasting.count
            return False
        test = self.random.choice(["== 100", ">= 30_000", "% 5000 == 4999"])
        self.step.append(_if(f"{lasting.count} {test}", "reward += 10"))
        return True

    def add_clock(self):
        """Returns whether the episode is truncated."""
        limit = self.limit - self.random.randint(0, 1)
        reset, step, truncated = (part.format(limit=limit) for part in self.random.choice(CLOCKS))
        self.reset.append(reset)
        self.step.append(step)
        if self.chance(0.2):
            self.step.append(_if(f"({truncated}) and self.place == 2", "reward += 5"))
        return truncated

    def source(self, truncated):
        info = ", ".join(f"{key!r}: {value}" for key, value in self.info.items())
        spaces = [
            f"self.observation_space = gymnasium.spaces.Discrete({2 * self.length})",
            f"self.action_space = gymnasium.spaces.Discrete({self.actions})",
        ]
        result = f"return self.place + {self.length} * lamp, reward, terminated, {truncated}, {{{info}}}"
        reset = ["super().reset(seed=seed)", *self.reset, "return self.place, {}"]
        members = [
            *self.body,
            _block("def __init__(self):", [*spaces, *self.init]),
            _block("def reset(self, *, seed=None, options=None):", reset),
            _block("def step(self, action):", [*self.step, result]),
            *self.methods,
        ]
        environment = _block("class Program(gymnasium.Env):", ["\n\n".join(filter(None, members))])
        return "\n\n\n".join(filter(None, [HEADER.rstrip(), *self.module, environment])) + "\n"


@cache
def _header_variables():
    variables = {"__name__": __name__}
    exec(HEADER, variables)
    return variables


def _is_expression(snippet):
    return "\n" not in snippet


def _assigning(snippet):
    return f"value = {snippet}" if _is_expression(snippet) else snippet


def _block(head, statements):
    return head + "\n" + indent("\n".join(filter(None, statements)), "    ")


def _if(test, statements):
    return _block(f"if {test}:", [statements]) if test else statements
