"""Gymnasium's spaces as the flat observations and actions that agents use."""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from rewardlab.core.errors import InputError
from rewardlab.envs.problem import Choices, Dimension, Problem, Ranges, is_bound

Flatten = Callable[[Any, bool], Any]
"""From an observation to its numbers. The flag asks for a check that each category is in its space."""
_MOST_REMEMBERED = 1_000
_WHOLE = (int, np.integer)
_SCALARS = (float, np.floating, *_WHOLE)
_NUMERIC = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def _leaves(space: spaces.Space, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for part, inner in parts:
            yield from _leaves(inner, (*path, part))
    else:
        yield path, space


def _numeric(space: spaces.Space) -> list[tuple[tuple[Any, ...], Any]]:
    """The parts that agents see. Only text may be left out, and only beside numbers."""
    leaves = [(path, leaf) for path, leaf in _leaves(space) if not _is_text(leaf)]
    if not leaves or not all(isinstance(leaf, _NUMERIC) for _, leaf in leaves):
        raise InputError(
            f"The environment's observation space {space} is not supported. Use Box, Discrete, MultiDiscrete "
            "or MultiBinary, alone or in a Tuple or Dict."
        )
    return leaves


def _is_text(space: spaces.Space) -> bool:
    return space.dtype is not None and space.dtype.kind == "U"


def _name(*path: Any) -> str:
    return ".".join(map(str, path)) or "0"


def left_out(space: spaces.Space) -> list[str]:
    return [f"text `{_name(*path)}`" for path, leaf in _leaves(space) if _is_text(leaf)]


def dimensions(space: spaces.Space) -> Iterator[Dimension]:
    """A dimension is named by its path: `2`, `goal.0`."""
    for path, leaf in _numeric(space):
        if isinstance(leaf, spaces.Discrete):
            yield Dimension(_name(*path), 0, int(leaf.n) - 1, "category")
        elif isinstance(leaf, spaces.Box):
            bounds = zip(leaf.low.ravel().tolist(), leaf.high.ravel().tolist(), strict=True)
            for k, (low, high) in enumerate(bounds):
                whole = leaf.low.dtype.kind != "f" and is_bound(low) and is_bound(high)
                yield Dimension(_name(*path, k), float(low), float(high), "integer" if whole else "real")
        else:
            for k, size in enumerate(_sizes(leaf)):
                yield Dimension(_name(*path, k), 0, size - 1, "category")


def precision(space: spaces.Space) -> type[np.floating]:
    """The narrower type, if it holds every observation."""
    boxes = (leaf for _, leaf in _numeric(space) if isinstance(leaf, spaces.Box))
    return np.float32 if all(np.can_cast(box.low.dtype, np.float32) for box in boxes) else np.float64


def flattener(space: spaces.Space) -> Flatten:
    """Gives the numbers of `dimensions(space)`."""
    parts = [(path, _leaf_flattener(leaf, path)) for path, leaf in _numeric(space)]
    if not parts[0][0]:
        return parts[0][1]

    def part(observation: Any, path: tuple[Any, ...]) -> Any:
        try:
            for key in path:
                observation = observation[key]
        except (LookupError, TypeError):
            raise InputError(
                f"The environment's observation lacks the part `{_name(*path)}` of its space."
            ) from None
        return observation

    return lambda observation, check: np.hstack([own(part(observation, path), check) for path, own in parts])


def _leaf_flattener(space: Any, path: tuple[Any, ...]) -> Flatten:
    size, start = int(np.prod(space.shape)), np.ravel(getattr(space, "start", 0))
    sizes = np.array(() if isinstance(space, spaces.Box) else _sizes(space))
    is_shifted, checked = start.any(), set[Any]()

    def numbers(observation: Any, check: bool) -> Any:
        flat = np.asarray(observation).ravel()
        if len(flat) != size or flat.dtype.kind not in "biuf":
            what = f"observation's `{_name(*path)}`" if path else "observation"
            raise InputError(
                f"The environment's {what} is {observation!r:.200}, but its space {space} has "
                f"{size} number(s). Make observation_space describe what reset and step return."
            )
        if not len(sizes):
            return flat
        flat = flat - start if is_shifted else flat
        if check and (key := (flat.dtype, flat.tobytes())) not in checked:
            refuse_outside(observation, flat)
            if len(checked) < _MOST_REMEMBERED:
                checked.add(key)
        return flat

    def refuse_outside(observation: Any, flat: np.ndarray) -> None:
        if (wrong := (flat < 0) | (flat >= sizes) | (flat % 1 != 0)).any():
            k = int(wrong.argmax())
            name = _name(*path) if isinstance(space, spaces.Discrete) else _name(*path, k)
            raise InputError(
                f"The environment's observation has {np.ravel(observation)[k]} in dimension {name}, which "
                f"is not in its space {space}. Agents cannot tell such values apart: widen observation_space."
            )

    shape, dtype = (size,), space.dtype

    def vector(observation: Any, check: bool) -> Any:
        if type(observation) is np.ndarray and observation.shape == shape and observation.dtype is dtype:
            return observation
        return numbers(observation, check)

    if not isinstance(space, spaces.Discrete):
        return vector if isinstance(space, spaces.Box) else numbers
    first, count = int(space.start), int(space.n)

    def category(observation: Any, check: bool) -> Any:
        if isinstance(observation, _WHOLE) and 0 <= observation - first < count:
            return observation - first
        return numbers(observation, check)

    return category


def number(reward: Any) -> float:
    """A reward may come as an array of one."""
    if isinstance(reward, _SCALARS):
        return float(reward)
    if np.size(reward) != 1 or reward is None or isinstance(reward, dict | str):
        raise InputError(
            f"The environment's reward is {reward!r:.200}, and must be one number. If it has several "
            "objectives, return their weighted sum, in the environment or its registration."
        )
    return float(reward.item() if hasattr(reward, "item") else np.ravel(reward)[0])


def flat_actions(space: spaces.Space) -> Choices | Ranges:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return Choices(_sizes(space))
    if isinstance(space, spaces.Box):
        return Ranges(tuple(map(float, space.low.flat)), tuple(map(float, space.high.flat)))
    raise InputError(
        f"The environment's action space {space} is not supported. Use Box, Discrete, MultiDiscrete or "
        "MultiBinary, if need be through a gymnasium.ActionWrapper."
    )


def unflattener(space: Any) -> Callable[[np.ndarray], Any]:
    """From an agent's numbers to an action in the space."""
    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        return lambda action: int(action.item(0)) + start
    dtype, shape = space.dtype, space.shape
    if dtype.kind == "f":
        return lambda action: action.astype(dtype).reshape(shape)
    starts = space.start if isinstance(space, spaces.MultiDiscrete) else dtype.type(0)
    return lambda action: np.rint(action).astype(dtype).reshape(shape) + starts


def action_space(actions: Choices | Ranges) -> spaces.Space:
    if isinstance(actions, Ranges):
        return spaces.Box(np.array(actions.low, np.float32), np.array(actions.high, np.float32))
    return spaces.Discrete(actions.sizes[0]) if actions.width == 1 else spaces.MultiDiscrete([*actions.sizes])


def flat_spaces(problem: Problem) -> tuple[spaces.Space, spaces.Space]:
    """Of observations, as float32 vectors, and of actions."""
    low, high = np.array([(each.low, each.high) for each in problem.observations], np.float32).T
    return spaces.Box(low, high), action_space(problem.actions)


def unbatched(space: spaces.Space, observation: Any) -> list[Any] | None:
    """Each of many observations, given as a list or batched as by a vector environment. None for one."""
    path, leaf = _numeric(space)[0]
    if path and isinstance(observation, list) and all(isinstance(one, dict | tuple) for one in observation):
        return observation
    try:
        shape = np.shape(reduce(getitem, path, observation))
        if shape == (0,) and not path:
            return []
        if not shape or shape[1:] != leaf.shape:
            return None
        return [_row(observation, k) for k in range(shape[0])] if path else list(observation)
    except (LookupError, TypeError, ValueError):  # nor is it one observation, as flattening it will show
        return None


def _row(batch: Any, k: int) -> Any:
    if isinstance(batch, dict):
        return {key: _row(part, k) for key, part in batch.items()}
    is_of_parts = isinstance(batch, tuple) and not isinstance(batch[0], str)
    return tuple(_row(part, k) for part in batch) if is_of_parts else batch[k]


def _sizes(space: Any) -> tuple[int, ...]:
    if isinstance(space, spaces.Discrete):
        return (int(space.n),)
    sizes = space.nvec if isinstance(space, spaces.MultiDiscrete) else np.full(space.shape, 2)
    return tuple(map(int, sizes.flat))
