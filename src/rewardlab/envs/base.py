"""The settings that every environment has."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from rewardlab.settings import Component

if TYPE_CHECKING:
    from rewardlab.envs.problem import Problem


class Env(Component):
    """The description of an environment. Only `problem` imports Numba or Gymnasium."""

    section: ClassVar[str] = "env."

    @abstractmethod
    def problem(self) -> "Problem": ...

    def labels(self) -> dict[str, str]:
        """The columns that name this environment in results."""
        return {"env": self.name}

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
