"""Estimates of the number of states, from random walks."""

import math
from collections.abc import Container, Iterator
from itertools import islice
from random import Random
from typing import Any

from rewardlab.envs.problem import RUNNING
from rewardlab.mdp.enumeration.stepper import Stepper

_LONGEST, _PILOTS = 40, 20
_SAMPLED_STEPS = 2_000


def is_vast(stepper: Stepper, most: int) -> bool:
    """Among at most N states, the ends of √(28 N) random walks all differ once in a million times."""
    generator, longest = Random(0), min(_LONGEST, stepper.lessons.limit - 1)
    lengths = sorted(len(list(islice(_walk(stepper, generator), longest))) for _ in range(_PILOTS))
    length = lengths[_PILOTS * 3 // 4]  # short walks repeat each other even among countless states
    wanted, ends = math.ceil(math.sqrt(28 * most)), set[Any]()
    for _ in range(10 * wanted if length else 0):
        walk = list(islice(_walk(stepper, generator), length))
        if len(walk) == length:
            if walk[-1] in ends:
                return False
            ends.add(walk[-1])
            if len(ends) == wanted:
                return True
    return False


class Sample:
    """The states of some whole episodes. The share of them that a search has found tells how far it is."""

    def __init__(self, stepper: Stepper) -> None:
        generator, steps = Random(1), 0
        self.states = set[Any]()
        while steps < _SAMPLED_STEPS:
            walk = list(islice(_walk(stepper, generator), min(stepper.lessons.limit - 1, 5 * _SAMPLED_STEPS)))
            self.states.update(walk)
            steps += len(walk) + 1

    def share_in(self, found: Container[Any]) -> float:
        return (sum(state in found for state in self.states) + 1) / (len(self.states) + 1)


def _walk(stepper: Stepper, generator: Random) -> Iterator[Any]:
    """The state and the look after each random action, until the episode ends."""
    state, look = stepper.any_start(generator)
    while True:
        action = generator.choice(stepper.simulator.allowed(look))
        state, look, _, ended = stepper.any_outcome(state, action, generator)
        if ended != RUNNING:
            return
        yield state, look
