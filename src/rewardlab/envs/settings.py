"""The settings of the control tasks and of any Gymnasium environment."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from rewardlab.envs.base import Env
from rewardlab.settings import Count, source_digest

if TYPE_CHECKING:
    from rewardlab.envs.problem import Problem


class Pendulum(Env):
    name: str = "pendulum"
    version: Literal["v0", "v1"] = "v1"
    """v0 advances the angle with the speed before it is clipped."""
    episode_steps: Count = 200

    def problem(self) -> "Problem":
        from rewardlab.envs.control import pendulum

        return pendulum(int(self.version[1]), self.episode_steps)

    def default_steps(self) -> int:
        return 1_000_000


class CartPole(Env):
    name: str = "cartpole"
    episode_steps: Count = 500

    def problem(self) -> "Problem":
        from rewardlab.envs.control import cartpole

        return cartpole(self.episode_steps)

    def default_steps(self) -> int:
        return 100_000


class Gym(Env):
    name: str = "gym"
    id: str
    """A Gymnasium id, or `module:Id` to import the module that registers it."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    eval_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Replace some `kwargs` in evaluation, to score several training rewards on one true reward."""
    episode_steps: Count | None = None
    """By default the environment's own limit, or 1,000 if it has none."""

    def problem(self) -> "Problem":
        from rewardlab.envs.from_gymnasium import gym_problem

        return gym_problem(self.id, self.kwargs, self.eval_kwargs, self.episode_steps)

    def fingerprint(self) -> str:
        from rewardlab.envs.from_gymnasium import creator_of

        return source_digest(creator_of(self.id))

    def labels(self) -> dict[str, str]:
        return {"env": self.name, "env_id": self.id}
