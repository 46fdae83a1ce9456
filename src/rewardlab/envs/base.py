"""The settings that every environment has."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from rewardlab.core.settings import Component

if TYPE_CHECKING:
    from rewardlab.envs.problem import Problem


class Env(Component):
    """The description of an environment. Only `problem` imports Numba or Gymnasium."""

    section: ClassVar[str] = "env."
    paths: ClassVar[tuple[str, ...]] = ()
    """The options that name a file whose content is among the `sources`, and which may therefore move."""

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
        options = {key: value for key, value in config.items() if key not in ("name", "eval_episode_steps")}
        return options | {"episode_steps": config.get("eval_episode_steps") or config.get("episode_steps")}

    @classmethod
    def how_to_score_alike(cls, option: str) -> str:
        """A sentence for an option of `scored_on` that differs."""
        if option == "episode_steps" and "eval_episode_steps" in cls.model_fields:
            return "Set env.eval_episode_steps to the length on which all are to be scored."
        return "Give each value a sweep of its own."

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
