"""The settings of the knapsack environments, and the defaults that follow from an instance."""

from collections.abc import Mapping
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from rewardlab.core.errors import InputError
from rewardlab.core.settings import Count, Positive, Settings
from rewardlab.envs.base import Env
from rewardlab.knapsack.instance import MAX_ITEMS, STUDY_INSTANCES, Instance
from rewardlab.knapsack.readers.reader import instance_from_items, read_instance

if TYPE_CHECKING:
    from rewardlab.knapsack.problem import KnapsackProblem

MAX_EPISODE_STEPS = 10_000


def mode_of(action_mode: str | None, is_own: bool) -> str:
    return action_mode or ("pick" if is_own else "single")


class BonusRule(Settings):
    section: ClassVar[str] = "bonus.rules: "
    above: float
    add: float


class _Preset(Settings):
    def replace(self, **changes: Any) -> Self:
        """Changed values no longer go by the old name."""
        return super().replace(**{"name": "custom", **changes})


class Bonus(_Preset):
    """A step earns every rule whose threshold its value strictly exceeds."""

    section: ClassVar[str] = "bonus."
    rules: tuple[BonusRule, ...] = ()
    name: str = Field(default_factory=lambda fields: "custom" if fields.get("rules") else "0")


class StateRange(_Preset):
    """The counts are clamped to these bounds after each action."""

    section: ClassVar[str] = "state_range."
    name: str = "custom"
    low: Annotated[int, Field(le=0, ge=-(10**6))] = 0
    high: Annotated[int, Field(ge=1, le=10**6)]


class Knapsack(Env):
    """One instance: the study's, a file, or inline items. Options left at None follow from it."""

    paths: ClassVar[tuple[str, ...]] = ("file",)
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
    bonus: Bonus = Field(default_factory=Bonus)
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
        items = zip(instance.values, instance.weights, instance.most().tolist(), strict=True)
        room, total = instance.capacity, 0.0
        for value, weight, most in sorted(items, key=lambda item: item[1] / item[0] if item[0] else np.inf):
            taken = min(most, room / weight) if weight else most
            room, total = room - taken * weight, total + taken * value
        return total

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

    def problem(self) -> "KnapsackProblem":
        from rewardlab.knapsack.problem import knapsack_problem

        return knapsack_problem(self)

    def labels(self) -> dict[str, str]:
        return {
            "env": self.name,
            **({"file": self.file.name} if self.file else {}),
            "action_mode": self.chosen_mode,
            "reward": self.chosen_reward,
            "state_range": self.chosen_range.name if self.chosen_range else "fitting",
            "bonus": self.bonus.name,
        }

    def default_steps(self) -> int:
        if self.chosen_mode == "pick":
            # A pick costs time in proportion to the items, and some dozens of episodes must finish.
            affordable = min(4_000_000 // len(self.chosen_instance.names), 60_000)
            return -(-max(affordable, 30 * self.most_picks()) // 1_000) * 1_000
        if self.instance == "small" and not self.is_own:
            return 120_000
        return 400_000 if self.chosen_mode == "all" else 200_000

    def default_episodes(self) -> int:
        # A pick scores every item, so large instances get fewer episodes.
        work = len(self.chosen_instance.names) * self.most_picks()
        return 1_000 if work <= 1_000 else 100 if work <= 100_000 else 10

    def scored_greedily(self) -> bool:
        return False

    def sources(self) -> dict[str, Any]:
        return {"the environment's data or code": astuple(replace(self.chosen_instance, notes=()))}

    @classmethod
    def scored_on(cls, config: Mapping[str, Any], metric: str) -> dict[str, Any]:
        """A packing is worth the same under any design, and a return is not."""
        options = {key: config.get(key) for key in ("instance", "file", "items", "capacity", "max_count")}
        if metric.startswith("value_") or metric == "gap_percent":
            return options
        picks = mode_of(config["action_mode"], bool(config["file"] or config["items"])) == "pick"
        options["reward"] = config["reward"] or ("improvement" if picks else "value")
        if options["reward"] == "value":
            options |= {key: config[key] for key in ("episode_steps", "burst")} | {"action_mode": picks}
        return options | ({key: config[key] for key in ("bonus", "shaping")} if "bonus" in metric else {})

    @classmethod
    def how_to_score_alike(cls, option: str) -> str:
        if option in ("reward", "episode_steps", "burst", "action_mode", "bonus", "shaping"):
            return "Score the packings, with hydra.sweeper.objective=value_mode."
        return super().how_to_score_alike(option)

    def idle_options(self) -> dict[str, str]:
        reasons = {
            "instance": self.is_own and "the items are your own",
            "shaping": self.chosen_mode != "pick" and "it needs env.action_mode=pick",
            "burst": (self.chosen_mode == "pick" or self.chosen_reward != "value")
            and "it needs env.reward=value and env.action_mode=single or all",
        }
        return {f"env.{key}": str(reason) for key, reason in reasons.items() if reason}

    def notes(self) -> list[str]:
        return list(self.chosen_instance.notes) if self.is_own else []


class RandomKnapsack(Env):
    """A new 0-1 instance each episode, packed item by item. Values and weights are uniform in 0–1."""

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

    def problem(self) -> "KnapsackProblem":
        from rewardlab.knapsack.problem import random_problem

        return random_problem(self)

    def labels(self) -> dict[str, str]:
        return {"env": self.name, "size": str(self.size)}

    @classmethod
    def scored_on(cls, config: Mapping[str, Any], metric: str) -> dict[str, Any]:
        return {key: config[key] for key in ("size", "capacity")}

    def default_steps(self) -> int:
        return 500_000

    def default_episodes(self) -> int:
        return 1_000
