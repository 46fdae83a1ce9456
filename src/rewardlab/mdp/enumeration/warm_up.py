"""A few steps with real values in all attributes. They show most of those that change, and which count."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any, NamedTuple

from rewardlab.envs.problem import RUNNING
from rewardlab.mdp.enumeration.left_out import length_name
from rewardlab.mdp.enumeration.objects import NUMBERS, attributes_of, is_record
from rewardlab.mdp.enumeration.sandbox import Sandbox

_EPISODES, _STEPS, _DEPTH = 4, 3, 3


class Count(NamedTuple):
    first: float
    change: float


def counters(sandbox: Sandbox, values: list[Any]) -> dict[str, Count]:
    """The attributes that seem to count steps, from these values of the slots on. It is only a guess."""
    simulator, generator = sandbox.simulator, Random(0)
    firsts, changes = dict[str, float](), defaultdict[str, list[float]](list)

    def run(function: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
        nonlocal values
        sandbox.orders.forget()
        result, values = sandbox.chance.any_result(
            partial(sandbox.run_unchecked, values, function), generator
        )
        return result, dict(_numbers(dict(zip(sandbox.names, values, strict=True)), "", _DEPTH))

    try:
        for _ in range(_EPISODES):
            look, counts = run(sandbox.reset)
            firsts = counts
            for _ in range(min(_STEPS, sandbox.subject.limit)):
                action, earlier = generator.choice(simulator.allowed(look)), counts
                (look, _, ended), counts = run(partial(simulator.step, action))
                if ended != RUNNING:
                    break
                for name in earlier:
                    changes[name].append(counts.get(name, math.nan) - earlier[name])
    finally:
        sandbox.check_constants()
    return {
        name: Count(firsts[name], own[0])
        for name, own in changes.items()
        if name in firsts and own[0] and all(math.isclose(change, own[0]) for change in own)
    }


def _numbers(values: dict[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, float]]:
    for name, value in values.items():
        if type(value) in NUMBERS - {bool}:
            yield f"{prefix}{name}", value if type(value) is int else float(value)
        elif type(value) is list:
            yield length_name(f"{prefix}{name}"), len(value)
        elif depth and (type(value) is dict or is_record(type(value))):
            parts = value if type(value) is dict else attributes_of(value)
            yield from _numbers(
                {key: own for key, own in parts.items() if type(key) is str}, f"{prefix}{name}.", depth - 1
            )
