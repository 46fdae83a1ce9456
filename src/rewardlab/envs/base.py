"""What every environment provides. Generic code knows an environment by this, and by its `Problem`."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from rewardlab.core.digests import named_digests
from rewardlab.core.errors import InputError
from rewardlab.core.settings import Component
from rewardlab.designs.bonus import Bonus

if TYPE_CHECKING:
    from rewardlab.envs.problem import Problem


def is_paid(metric: str) -> bool:
    """Whether a result is of the reward that agents train on, and so differs between designs."""
    return metric == "return_with_bonus" or metric.startswith("term.")


@dataclass
class Evaluation:
    """One seed's policy, and the episodes that scored it."""

    problem: "Problem"
    policy: Callable[..., np.ndarray]
    seed: int
    steps: int
    """Of training; 0 for an estimate."""
    records: np.ndarray
    """[episodes, record size]: what the dynamics kept of each episode."""
    training_records: np.ndarray
    """The same of each copy in training, over all its episodes."""


class Env(Component):
    """The description of an environment: frozen, checked options, and the `problem` that they make.

    Subclass it for a problem with its own `metrics`, `reference` values or `auditor`. Otherwise `Gym` and
    `CompiledEnv` are less work. Only `problem` imports Numba or Gymnasium.

    Args:
        name: The label in results.
        bonus: What is added to the reward in training: a `Bonus`, or a function of a `Step`.

    Example:
        >>> class ShortPole(rl.Env):
        ...     name: str = "short_pole"
        ...     length: int = 50
        ...
        ...     def problem(self):
        ...         return rl.CartPole(episode_steps=self.length).problem()
        >>> ShortPole(length=20).problem().episode_steps
        20
    """

    section: ClassVar[str] = "env."
    paths: ClassVar[tuple[str, ...]] = ()
    """The options that name a file whose content is among the `sources`, and which may therefore move."""
    presets: ClassVar[Mapping[str, Any]] = {}
    """Other values for agents' presets, such as {"ppo.lr": 0.01}, where `uses_presets` says so."""
    takes_rules: ClassVar[bool] = False
    """Whether its own dynamics pay `bonus.rules`."""
    score_metric: ClassVar[str] = "return_mean"
    """The result that is its score, unless a job names another."""

    bonus: Bonus = Field(default_factory=Bonus)

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        if self.bonus.rules and not self.takes_rules:
            raise InputError(f"bonus.rules have no effect on env={self.name}. Give the bonus terms.")
        return self

    def digests(self) -> dict[str, str]:
        digests = super().digests()
        for name, term in self.bonus.terms.items():
            if code := term.code(name):
                digests |= named_digests(f"the code of the term {name}", code)
        return digests

    def without_terms(self) -> Self:
        """All that its `problem` depends on. Terms are added to any problem alike."""
        return self.model_copy(update={"bonus": self.bonus.without_terms()})

    def returns_its_score(self) -> bool:
        """Whether an episode's own reward sums to its score."""
        return self.score_metric == "return_mean"

    def is_scored_as_trained(self) -> bool:
        """Whether training episodes are of the environment that scores a policy."""
        return not getattr(self, "eval_episode_steps", None)

    @abstractmethod
    def problem(self) -> "Problem": ...

    def trial(self) -> Callable[[], "Problem"] | None:
        """`problem` as a function for a worker, if it plays episodes of code that may crash."""
        return None

    def labels(self) -> dict[str, str]:
        """The columns that name this environment in results."""
        return {"env": self.name}

    @classmethod
    def scored_on(cls, config: Mapping[str, Any], metric: str) -> dict[str, Any]:
        """The saved options on which a result depends. Cells that differ in one are not ranked."""
        left_out = ("name", "eval_episode_steps", *(() if is_paid(metric) else ("bonus", "wrappers")))
        options = {key: value for key, value in config.items() if key not in left_out}
        return options | {"episode_steps": config.get("eval_episode_steps") or config.get("episode_steps")}

    @classmethod
    def how_to_score_alike(cls, option: str) -> str:
        """A sentence for an option of `scored_on` that differs."""
        if option == "episode_steps" and "eval_episode_steps" in cls.model_fields:
            return "Set env.eval_episode_steps to the length on which all are to be scored."
        return "Give each value a sweep of its own."

    @classmethod
    def uses_presets(cls, config: Mapping[str, Any]) -> bool:
        return True

    @classmethod
    def sweeps_own_axes(cls, config: Mapping[str, Any]) -> bool:
        """Whether the `env_axes` of its YAML file still suit it."""
        return True

    @classmethod
    def replayed(cls, saved: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        """The config on which `task=play` tries a policy, given the user's changes."""
        return saved | changes

    def metrics(self, evaluation: Evaluation) -> dict[str, Any]:
        """Its own results of a seed. Numbers become columns, and anything else the record's `details`."""
        return {}

    def reference(self) -> dict[str, float]:
        """Columns that hold for every seed. Tables count the seeds that reach one named `optimum`."""
        return {}

    def auditor(self, cheap: bool = False) -> Callable[[float], Any] | None:
        """From γ to a dataclass, with `row()` and `lines()`, of what a perfect learner does.

        None if there is no audit, or no `cheap` one. Raises an `InputError` if it would be too large.
        """
        return None

    @classmethod
    def has_own_audit(cls) -> bool:
        """As against that of any finite Gymnasium environment."""
        return cls.auditor is not Env.auditor

    @classmethod
    def audit_columns(cls, audit: Mapping[str, Any], metrics: Mapping[str, float]) -> dict[str, Any]:
        """What a cheap audit adds to a seed's results."""
        return {}

    @classmethod
    def view(cls) -> Any:
        """A `View`, if reports have more to say of it than of any environment."""
        return None

    def default_steps(self) -> int:
        return 200_000

    def default_episodes(self) -> int:
        """How many episodes score a policy."""
        return 200

    def scored_greedily(self) -> bool:
        """Whether a policy is scored on its likeliest actions, and not on sampled ones."""
        return True

    def idle_options(self) -> dict[str, str]:
        """The config keys that have no effect, given the others, each with the reason."""
        return {}

    def notes(self) -> list[str]:
        """Sentences for the user, shown before training."""
        return []
