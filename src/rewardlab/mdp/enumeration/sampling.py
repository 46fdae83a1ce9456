"""A quick test of whether there are far too many states, by the birthday problem."""

import math
from random import Random
from typing import Any

from rewardlab.envs.problem import RUNNING
from rewardlab.mdp.enumeration.stepper import Stepper

_LONGEST, _PILOTS = 40, 20


def is_vast(stepper: Stepper, most: int) -> bool:
    """Among at most N states, the ends of √(28 N) random walks all differ once in a million times."""
    generator, longest = Random(0), min(_LONGEST, stepper.lessons.limit - 1)
    lengths = sorted(_walk(stepper, longest, generator)[0] for _ in range(_PILOTS))
    length = lengths[_PILOTS * 3 // 4]  # short walks repeat each other even among countless states
    wanted, ends = math.ceil(math.sqrt(28 * most)), set[Any]()
    for _ in range(10 * wanted):
        steps, end = _walk(stepper, length, generator)
        if steps == length:
            if end in ends:
                return False
            ends.add(end)
            if len(ends) == wanted:
                return True
    return False


def _walk(stepper: Stepper, length: int, generator: Random) -> tuple[int, Any]:
    """How many steps it took without ending its episode, and where that left it."""
    state, look = stepper.any_start(stepper.blank, generator)
    for step in range(length):
        action = generator.choice(stepper.simulator.allowed(look))
        state, look, _, ended = stepper.any_outcome(state, action, generator)
        if ended != RUNNING:
            return step, None
    return length, (state, look)
