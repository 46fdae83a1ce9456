"""A `CompiledEnv` as plain Python, with its lists and tuples as they were written."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from rewardlab.envs.draws import Random
from rewardlab.envs.problem import Outcome


class _AlsoArray:
    """Compiled code has a sequence as an array, and so may index it by two numbers, or call its methods."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple | np.ndarray):
            return np.array(self)[index]
        return super().__getitem__(index)  # type: ignore[misc]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.array(self), name)


class _Tuple(_AlsoArray, tuple):
    pass


class _List(_AlsoArray, list):
    pass


def as_written(value: Any) -> Any:
    """A copy of a constant."""
    if isinstance(value, list | tuple):
        return (_List if isinstance(value, list) else _Tuple)(map(as_written, value))
    return value


class OwnInPython:
    """Dynamics with the states of the compiled ones."""

    def __init__(self, kind: Any, constants: SimpleNamespace) -> None:
        self.kind, self.constants = kind, constants

    def reset(self, state: np.ndarray, key: int, observation: np.ndarray) -> None:
        state[:] = 0.0
        state[-2] = key >> 10
        self.kind.reset(self.constants, state[:-2], Random(state[-2:]))
        self.kind.observe(self.constants, state[:-2], observation)

    def step(self, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
        reward, ended = self.kind.step(self.constants, state[:-2], action, Random(state[-2:]))
        self.kind.observe(self.constants, state[:-2], observation)
        return float(reward), float(reward), int(ended)

    def mask(self, state: np.ndarray, allowed: np.ndarray) -> None:
        allowed[:] = True
        self.kind.mask(self.constants, state[:-2], allowed)
