"""The knapsacks as environments. Each method loads the code that it needs, so that start-up stays light."""

from collections.abc import Callable, Mapping
from dataclasses import astuple, replace
from typing import TYPE_CHECKING, Any, ClassVar

from rewardlab.core.errors import InputError
from rewardlab.envs.base import Evaluation, is_paid
from rewardlab.knapsack.settings import KnapsackSettings, RandomKnapsackSettings, mode_of

if TYPE_CHECKING:
    from rewardlab.knapsack.problem import KnapsackProblem

_PICKING_PPO = {"hidden": [24, 24], "batch_steps": 500, "copies": 10, "minibatch": 250, "epochs": 2}
_PICKING_PPO |= {"lr": 0.01, "gamma": 1, "gae_lambda": 1}
PICKING_PRESETS = {f"ppo.{key}": value for key, value in _PICKING_PPO.items()}
PICKING_PRESETS |= {"ppo_explore.novelty": 0, "ppo_explore.entropy": 0.05}
"""The network runs once for each item, and nearly every state is feasible and new."""
_INSTANCE_KEYS = ("file", "items", "capacity", "max_count")


def _view() -> Any:
    from rewardlab.knapsack.tables.view import KnapsackView

    return KnapsackView()


class Knapsack(KnapsackSettings):
    """One knapsack instance, packed anew in each episode. Options left at None follow from the instance.

    Args:
        instance: `study` or `small`, of the 2020 RLlib study, unless `file` or `items` is given.
        file: A CSV table, or `n capacity` text; see docs/instance-files.md.
        items: [value, weight] pairs, or mappings that may also have a name and a count.
        capacity: In place of the instance's own.
        max_count: How often each item may be taken, in place of the instance's own limits.
        action_mode: `single` moves one count by one, `all` moves every count, and `pick` adds an item.
        reward: The state's `value` at each step, or the `improvement` of the best value so far.
        shaping: Under `pick`, whether the fractional bound on what still fits is added as a potential.
        episode_steps: The longest that an episode may be.
        burst: What the reward `value` pays for an infeasible state.
        state_range: The bounds of each item's count.
        bonus: Its `rules` pay for values above thresholds.

    Example:
        >>> rl.Knapsack(items=[(60, 10), (100, 20), (120, 30)], capacity=50).reference()
        {'optimum': 220.0, 'best_ratio_first': 160.0}
    """

    presets: ClassVar[Mapping[str, Any]] = PICKING_PRESETS
    view = staticmethod(_view)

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

    def returns_its_score(self) -> bool:
        return self.chosen_reward == "improvement"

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
        options = {key: config.get(key) for key in ("instance", *_INSTANCE_KEYS)}
        if metric.startswith("value_") or metric == "gap_percent":
            return options
        picks = cls.uses_presets(config)
        options["reward"] = config["reward"] or ("improvement" if picks else "value")
        if options["reward"] == "value":
            options |= {key: config[key] for key in ("episode_steps", "burst")} | {"action_mode": picks}
        return options | ({key: config[key] for key in ("bonus", "shaping")} if is_paid(metric) else {})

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

    @classmethod
    def uses_presets(cls, config: Mapping[str, Any]) -> bool:
        """Where actions pick items."""
        return mode_of(config.get("action_mode"), bool(config.get("file") or config.get("items"))) == "pick"

    @classmethod
    def sweeps_own_axes(cls, config: Mapping[str, Any]) -> bool:
        return not any(map(config.get, _INSTANCE_KEYS))

    @classmethod
    def replayed(cls, saved: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        return saved | dict.fromkeys(_INSTANCE_KEYS if changes.keys() & {"file", "items"} else ()) | changes

    def metrics(self, evaluation: Evaluation) -> dict[str, Any]:
        from rewardlab.knapsack.scores import packing_metrics

        return packing_metrics(self, evaluation)

    def reference(self) -> dict[str, float]:
        from rewardlab.knapsack.scores import references

        return references(self.chosen_instance)

    def auditor(self, cheap: bool = False) -> Callable[[float], Any] | None:
        from rewardlab.knapsack.exact.audit import auditor

        if self.bonus.has_terms and not cheap:
            raise InputError(
                "The knapsack's audit covers bonus.rules, and not bonus.terms or bonus.env_weight."
            )
        return None if self.bonus.has_terms else auditor(self, cheap)

    @classmethod
    def audit_columns(cls, audit: Mapping[str, Any], metrics: Mapping[str, float]) -> dict[str, float]:
        regret = round(audit["best_return"] - metrics["return_with_bonus"], 8) + 0.0
        return {key: audit[key] for key in ("best_return", "best_path_value")} | {"regret": regret}


class RandomKnapsack(RandomKnapsackSettings):
    """A new 0-1 instance in each episode, packed item by item. Values and weights are uniform in 0–1.

    Args:
        size: The number of items.
        capacity: The most that a packing may weigh.
        shaping: Whether the fractional bound on what still fits is added as a potential.
        multistart: Whether evaluation also tries each first item.

    Example:
        >>> rl.RandomKnapsack(size=20).chosen_capacity
        5.0
    """

    presets: ClassVar[Mapping[str, Any]] = PICKING_PRESETS
    view = staticmethod(_view)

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

    @classmethod
    def replayed(cls, saved: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        """Its policy can pack the user's own items too."""
        own_items = changes.keys() & {"file", "items"}
        return (Knapsack(action_mode="pick").to_config() if own_items else saved) | changes

    def metrics(self, evaluation: Evaluation) -> dict[str, Any]:
        from rewardlab.knapsack.scores import gap_metrics

        return gap_metrics(evaluation, self.multistart)
