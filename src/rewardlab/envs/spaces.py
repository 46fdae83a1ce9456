"""Gymnasium's spaces as the flat observations and actions that agents use."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from rewardlab.envs.problem import Choices, Dimension, Ranges, is_bound
from rewardlab.errors import InputError


def dimensions(space: spaces.Space, name: str = "") -> Iterator[Dimension]:
    """A dimension is named by its path: `2`, `goal.0`."""

    def child(part: object) -> str:
        return f"{name}.{part}" if name else str(part)

    if isinstance(space, spaces.Discrete):
        yield Dimension(name or "0", 0, int(space.n) - 1, "category")
    elif isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        yield from (Dimension(child(k), 0, size - 1, "category") for k, size in enumerate(_sizes(space)))
    elif isinstance(space, spaces.Box):
        for k, (low, high) in enumerate(zip(space.low.flat, space.high.flat, strict=True)):
            whole = space.dtype is not None and space.dtype.kind != "f" and is_bound(low) and is_bound(high)
            yield Dimension(child(k), float(low), float(high), "integer" if whole else "real")
    elif isinstance(space, spaces.Tuple | spaces.Dict):
        for part, inner in _parts(space):
            yield from dimensions(inner, child(part))
    else:
        raise InputError(
            f"env.id: the observation space {space} is not supported. Use Box, Discrete, MultiDiscrete or "
            "MultiBinary, alone or in a Tuple or Dict."
        )


def flatten(space: spaces.Space, observation: Any) -> Any:
    """The numbers of `dimensions(space)`."""
    if isinstance(space, spaces.Discrete):
        return observation - space.start
    if isinstance(space, spaces.MultiDiscrete):
        return np.ravel(observation - space.start)
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return np.hstack([flatten(inner, observation[part]) for part, inner in _parts(space)])
    return np.ravel(observation)


def flat_actions(space: spaces.Space) -> Choices | Ranges:
    if isinstance(space, spaces.Discrete):
        return Choices((int(space.n),))
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return Choices(_sizes(space))
    if isinstance(space, spaces.Box):
        return Ranges(tuple(map(float, space.low.flat)), tuple(map(float, space.high.flat)))
    raise InputError(
        f"env.id: the action space {space} is not supported. Use Box, Discrete, MultiDiscrete or MultiBinary."
    )


def unflatten_action(space: Any, action: np.ndarray) -> Any:
    if isinstance(space, spaces.Discrete):
        return int(action[0]) + int(space.start)
    whole = space.dtype.kind != "f"
    shaped = (np.rint(action) if whole else action).astype(space.dtype).reshape(space.shape)
    return shaped + space.start if isinstance(space, spaces.MultiDiscrete) else shaped


def action_space(actions: Choices | Ranges) -> spaces.Space:
    if isinstance(actions, Ranges):
        return spaces.Box(np.array(actions.low, np.float32), np.array(actions.high, np.float32))
    return (
        spaces.Discrete(actions.sizes[0]) if actions.width == 1 else spaces.MultiDiscrete(list(actions.sizes))
    )


def _sizes(space: spaces.MultiDiscrete | spaces.MultiBinary) -> tuple[int, ...]:
    sizes = space.nvec if isinstance(space, spaces.MultiDiscrete) else np.full(space.shape, 2)
    return tuple(map(int, sizes.flat))


def _parts(space: spaces.Tuple | spaces.Dict) -> Any:
    return space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
