"""The objects of an environment that outlive a reset: its layers, and what their constant attributes hold."""

from collections import deque
from collections.abc import Container
from types import FunctionType, ModuleType
from typing import Any

import gymnasium

from rewardlab.envs.gym.randomness import layers
from rewardlab.envs.gym.tap import Tap
from rewardlab.mdp.enumeration.constants import reachable
from rewardlab.mdp.enumeration.objects import is_inert, is_record, joined


def layers_of(env: gymnasium.Env) -> dict[str, Any]:
    """By name, from the inside out. The environment itself has an empty one."""
    named: dict[str, Any] = {}
    for _, layer in reversed(list(layers(env))):
        name = type(layer).__name__ if named else ""
        if type(layer) is not Tap:
            named[name + "_" * sum(own.rstrip("_") == name for own in named)] = layer
    return named


def holders_of(roots: dict[str, Any], changing: Container[str]) -> dict[str, Any]:
    """By the first way that leads to each."""
    holders, waiting = dict(roots), deque(roots.items())
    met = set(map(id, roots.values()))
    while waiting:
        name, holder = waiting.popleft()
        if isinstance(holder, gymnasium.Env | gymnasium.Space):
            _ = holder.np_random  # it is made at its first use
        for attribute, value in vars(holder).items():
            if (path := joined(name, attribute)) in changing:
                continue
            for place, other in enumerate(_records_in(value)):
                if id(other) not in met:
                    met.add(id(other))
                    waiting.append((path if other is value else f"{path}[{place}]", other))
                    holders[waiting[-1][0]] = other
    return holders


def _records_in(value: Any) -> list[Any]:
    """Those that keep all in their `__dict__`, and that it leads to through containers alone."""
    records = []

    def stops(part: Any) -> bool:
        kind = type(part)
        if is_record(kind) and kind.__dictoffset__ and not is_inert(part):
            if type(object.__getstate__(part)) is not tuple:
                records.append(part)
            return True
        return issubclass(kind, type | FunctionType | ModuleType)

    reachable([value], stops)
    return records[::-1]
