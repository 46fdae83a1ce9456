"""The actions that agents choose from: Q-learning's and DQN's finite table, and the bounds of real ones."""

import itertools
import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from rewardlab.core.errors import InputError
from rewardlab.envs.problem import Choices, Problem, Ranges, is_bound

MAX_ACTIONS = 20_000
WIDE_BOUNDS = 20
"""Bounds that are so far apart are often stand-ins for none."""
ActionChoice = Annotated[int, Field(ge=2)] | tuple[float, ...] | tuple[tuple[float, ...], ...]
"""For real actions: this many evenly spaced levels in each dimension, or a list of the actions."""


def action_table(
    space: Choices | Ranges, wanted: int | Sequence[float] | Sequence[Sequence[float]]
) -> np.ndarray:
    """[actions, action width]. For real actions, `wanted` is a count of levels or the actions themselves."""
    if isinstance(space, Choices):
        return _combinations(space.sizes)
    if isinstance(wanted, int):
        if not is_bound([*space.low, *space.high]).all():
            raise InputError("The actions have no finite bounds. List them, as in agent.actions=[-1,0,1].")
        return space.from_unit(_combinations((wanted,) * space.width) * 2 / (wanted - 1) - 1)
    rows = [np.atleast_1d(action) for action in wanted]
    if not rows or any(
        row.shape != (space.width,) or (row < space.low).any() or (row > space.high).any() for row in rows
    ):
        raise InputError(
            f"agent.actions must list actions of {space.width} number(s) each, "
            f"from {list(space.low)} to {list(space.high)}."
        )
    return np.array(rows, float)


def mask_columns(problem: Problem, table: np.ndarray) -> np.ndarray:
    """[actions, action width]: each action's flags in a mask. No columns, unless the problem is masked."""
    is_masked = problem.masked and isinstance(problem.actions, Choices)
    columns = table + problem.actions.starts if is_masked else table[:, :0]  # type: ignore[union-attr]
    return np.ascontiguousarray(columns, np.int64)


def idle_with_table(space: Choices | Ranges) -> dict[str, str]:
    """The options that have no effect on an agent that acts greedily from a table of actions."""
    idle = {"greedy": "action values are always scored greedily"}
    return idle | (
        {"agent.actions": "the actions are discrete already"} if isinstance(space, Choices) else {}
    )


def wide_bounds_hints(space: Choices | Ranges, agent: str, actions: ActionChoice | None = None) -> list[str]:
    """For an agent that spreads its actions over the bounds. `actions` is its option, if it has a table."""
    if isinstance(space, Choices) or isinstance(actions, tuple):
        return []
    wide = dict.fromkeys(
        f"from {low:g} to {high:g}"
        for low, high in zip(space.low, space.high, strict=True)
        if is_bound([low, high]).all() and high - low >= WIDE_BOUNDS
    )
    if not wide:
        return []
    other_way = ", or list the actions, as in agent.actions=[-1,0,1]" if actions else ""
    return [
        f"The action bounds are {' and '.join(list(wide)[:3])}, and agent={agent} spreads its actions over "
        "that whole range. If useful actions are far smaller, it will learn badly: narrow the bounds of the "
        f"action space to them{other_way}."
    ]


def _combinations(sizes: Sequence[int]) -> np.ndarray:
    if math.prod(sizes) > MAX_ACTIONS:
        raise InputError(
            f"agent.actions: the table would have {math.prod(sizes):,} actions, and at most "
            f"{MAX_ACTIONS:,} are allowed. Give fewer levels or a list, or use agent=ppo."
        )
    return np.array(list(itertools.product(*map(range, sizes))), float)
