"""The settings of the knapsack environments, and the defaults that follow from an instance."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from rewardlab.core.errors import InputError
from rewardlab.core.settings import Count, Positive, Settings
from rewardlab.envs.base import Env
from rewardlab.knapsack.instance import MAX_ITEMS, STUDY_INSTANCES, Instance, fractional_prefix
from rewardlab.knapsack.readers.reader import instance_from_items, read_instance

MAX_EPISODE_STEPS = 10_000


def mode_of(action_mode: str | None, is_own: bool) -> str:
    return action_mode or ("pick" if is_own else "single")


class StateRange(Settings):
    """The bounds to which each item's count in a `Knapsack` is clamped after each action.

    Args:
        name: The label in results.
        low: At most 0. A packing with a negative count is infeasible.
        high: At least 1.

    Example:
        >>> rl.Knapsack(state_range=rl.StateRange(name="wide", high=5)).labels()["state_range"]
        'wide'
    """

    section: ClassVar[str] = "state_range."
    name: str = "custom"
    low: Annotated[int, Field(le=0, ge=-(10**6))] = 0
    high: Annotated[int, Field(ge=1, le=10**6)]

    def replace(self, **changes: Any) -> Self:
        """Changed bounds no longer go by the old name."""
        return super().replace(**{"name": "custom", **changes})


class KnapsackSettings(Env):
    """The fields of `Knapsack`, and what follows from them."""

    paths: ClassVar[tuple[str, ...]] = ("file",)
    takes_rules: ClassVar[bool] = True
    score_metric: ClassVar[str] = "value_mode"
    name: str = "knapsack"
    instance: Literal["study", "small"] = "study"
    file: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] | None = None
    items: tuple[Any, ...] | None = None
    capacity: Positive | None = None
    max_count: Count | Literal["unbounded"] | None = None
    action_mode: Literal["single", "all", "pick"] | None = None
    reward: Literal["value", "improvement"] | None = None
    shaping: bool | None = None
    episode_steps: Annotated[int, Field(ge=1, le=MAX_EPISODE_STEPS)] | None = None
    burst: float = -100
    state_range: StateRange | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.file and self.items is not None:
            raise InputError("env.file and env.items are both set. Give one of them.")
        if self.shaping and self.episode_steps:
            raise InputError(
                "env.shaping=true needs episodes that end when nothing fits. Unset env.episode_steps."
            )
        if self.bonus.rules:
            lowest, reach = min(rule.above for rule in self.bonus.rules), self._value_ceiling()
            if lowest >= reach:
                raise InputError(
                    f"bonus={self.bonus.name} can have no effect: it starts above {lowest:g}, and no packing "
                    f"is worth more than {reach:g}. Use bonus=0, bonus=small for the small instance, or your "
                    "own bonus.rules."
                )
        if not self.episode_steps and self.most_picks() > MAX_EPISODE_STEPS:
            raise InputError(
                f"A packing can hold {self.most_picks():,} items, and an episode has at most "
                f"{MAX_EPISODE_STEPS:,} steps. Lower env.max_count or env.capacity."
            )
        return self

    def _value_ceiling(self) -> float:
        """The value of the best packing that may cut an item."""
        instance = self.chosen_instance
        order = np.argsort(np.divide(instance.weights, np.maximum(instance.values, 1e-300)))
        value, room, ratio, *_ = fractional_prefix(
            instance.values, instance.weights, order, instance.most(), instance.capacity
        )
        return value + room * ratio

    @property
    def is_own(self) -> bool:
        """Whether the items are the user's."""
        return self.file is not None or self.items is not None

    @cached_property
    def chosen_instance(self) -> Instance:
        if self.file:
            return read_instance(self.file, self.capacity, self.max_count)
        if self.items is not None:
            return instance_from_items(self.items, self.capacity, self.max_count)
        study = STUDY_INSTANCES[self.instance]
        if self.capacity is None and self.max_count is None:
            return study
        items = list(zip(study.values, study.weights, strict=True))
        return instance_from_items(items, self.capacity or study.capacity, self.max_count or "unbounded")

    @property
    def chosen_mode(self) -> str:
        return mode_of(self.action_mode, self.is_own)

    @property
    def chosen_reward(self) -> str:
        return self.reward or ("improvement" if self.chosen_mode == "pick" else "value")

    @property
    def chosen_shaping(self) -> bool:
        suits = self.chosen_reward == "improvement" and self.episode_steps is None
        return suits if self.shaping is None else self.shaping

    @property
    def chosen_range(self) -> StateRange | None:
        """None leaves each count between 0 and the most that fits."""
        if self.state_range or self.is_own or self.chosen_mode == "pick":
            return self.state_range
        return (
            StateRange(name="a", low=-10, high=10)
            if self.instance == "small"
            else StateRange(name="c", high=3)
        )

    def count_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Each item's lowest and highest count: the tighter of the state range and the item's limit."""
        instance, limits = self.chosen_instance, self.chosen_range
        allowed = instance.allowed()
        if limits is None:
            return np.zeros(len(allowed)), instance.most()
        return np.full(len(allowed), float(limits.low)), np.minimum(allowed, limits.high)

    def most_picks(self) -> int:
        """The most items in any packing that fits."""
        instance, room, picks = self.chosen_instance, self.chosen_instance.weight_limit, 0
        for weight, most in sorted(zip(instance.weights, self.count_bounds()[1].tolist(), strict=True)):
            taken = int(min(most, room // weight) if weight else most)
            room, picks = room - taken * weight, picks + taken
        return picks

    def chosen_episode_steps(self) -> int:
        return self.episode_steps or (max(10, self.most_picks()) if self.is_own else 10)


class RandomKnapsackSettings(Env):
    """The fields of `RandomKnapsack`."""

    name: str = "knapsack_random"
    size: Annotated[int, Field(ge=2, le=MAX_ITEMS)] = 50
    capacity: Annotated[float, Field(ge=1)] | None = None
    """By default a quarter of the size, and at most 25."""
    shaping: bool = True
    multistart: bool = False
    """Also score the best of one rollout from each first item."""

    @property
    def chosen_capacity(self) -> float:
        return self.capacity or min(max(self.size / 4, 1), 25)
