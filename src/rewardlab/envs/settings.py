"""The settings of the control tasks and of any Gymnasium environment."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rewardlab.core.digests import named_digests
from rewardlab.core.errors import InputError
from rewardlab.core.settings import Count, Names
from rewardlab.designs.code import id_of, name_of, wrapper_of
from rewardlab.envs.base import Env

if TYPE_CHECKING:
    from rewardlab.envs.problem import Problem

LATEST_VERSION = "the environment's version"
"""The digest of what an id without a version stands for, which an upgrade of Gymnasium may change."""


def _wrapper_digests(entries: tuple[Any, ...]) -> dict[str, str]:
    digests: dict[str, str] = {}
    wrappers: list[Any] = [wrapper_of(entry) for entry in entries]
    for wrapper in wrappers:
        digests |= named_digests(f"the code of the wrapper {name_of(wrapper)}", wrapper.func)
    return digests


class _Control(Env):
    """A compiled task. With `wrappers`, its twin in Gymnasium runs in its place."""

    twin: ClassVar[str]
    episode_steps: Count
    eval_episode_steps: Count | None = None
    """In place of `episode_steps` in evaluation."""
    wrappers: tuple[Any, ...] = ()

    def digests(self) -> dict[str, str]:
        return super().digests() | _wrapper_digests(self.wrappers)

    def trial(self) -> Callable[[], "Problem"] | None:
        shared = self.model_dump(include={"episode_steps", "eval_episode_steps", "wrappers"})
        return Gym(id=self.twin, **shared).trial() if self.wrappers else None


class Pendulum(_Control):
    """Swing a pendulum up and hold it there, with a torque from −2 to 2. It is Gymnasium's, compiled.

    Args:
        name: The label in results.
        bonus: What is added to the reward in training.
        episode_steps: The time limit.
        eval_episode_steps: The time limit in evaluation, if it is another.
        wrappers: As for `Gym`. With any, Gymnasium's own version runs, in Python.
        version: Whose equations: "v1" or "v0".

    Example:
        >>> problem = rl.Pendulum(episode_steps=100).problem()
        >>> [dimension.name for dimension in problem.observations], problem.actions
        (['cos', 'sin', 'speed'], Ranges(low=(-2.0,), high=(2.0,)))
    """

    twin: ClassVar[str] = "Pendulum-v1"
    name: str = "pendulum"
    version: Literal["v0", "v1"] = "v1"
    """v0 advances the angle with the speed before it is clipped."""
    episode_steps: Count = 200

    def problem(self) -> "Problem":
        from rewardlab.envs.control import pendulum

        if trial := self.trial():
            return trial()
        return pendulum(int(self.version[1]), self.episode_steps, self.eval_episode_steps)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.wrappers and self.version == "v0":
            raise InputError("env.wrappers need Gymnasium's Pendulum, which is env.version=v1.")
        return self

    def default_steps(self) -> int:
        return 1_000_000


class CartPole(_Control):
    """Balance a pole by pushing its cart left or right. It is Gymnasium's CartPole-v1, compiled.

    Args:
        name: The label in results.
        bonus: What is added to the reward in training.
        episode_steps: The time limit.
        eval_episode_steps: The time limit in evaluation, if it is another.
        wrappers: As for `Gym`. With any, Gymnasium's own version runs, in Python.

    Example:
        >>> problem = rl.CartPole().problem()
        >>> problem.actions, problem.episode_steps
        (Choices(sizes=(2,)), 500)
    """

    twin: ClassVar[str] = "CartPole-v1"
    name: str = "cartpole"
    episode_steps: Count = 500

    def problem(self) -> "Problem":
        from rewardlab.envs.control import cartpole

        return trial() if (trial := self.trial()) else cartpole(self.episode_steps, self.eval_episode_steps)

    def default_steps(self) -> int:
        return 100_000


class Gym(Env):
    """Any Gymnasium environment. A few episodes of random actions check it before training.

    Args:
        name: The label in results.
        bonus: What is added to the reward in training.
        id: Such as "Acrobot-v1", or "my_module:MyEnv" for a class that is not registered.
        kwargs: For its constructor.
        eval_kwargs: Those that differ in evaluation.
        reset_options: The `options` of each `reset`.
        episode_steps: The time limit.
        eval_episode_steps: The time limit in evaluation, if it is another.
        wrappers: Gymnasium wrappers around it, innermost first.
        masks: Whether agents keep to its action masks.
        train_on_table: Whether to train on its enumerated table, where it has few enough states.
        max_states: The most states to enumerate.
        keep_state: Attributes that enumeration must count as state.
        ignore_state: Attributes that it must not.

    Example:
        >>> problem = rl.Gym(id="FrozenLake-v1", kwargs={"map_name": "8x8"}).problem()
        >>> problem.observations[0].inputs, problem.actions
        (64, Choices(sizes=(4,)))
    """

    name: str = "gym"
    id: str
    """A Gymnasium id; `module:Id`, to import the module that registers it; or `module:Class`."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    eval_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Replace some `kwargs` in evaluation, to score several training rewards on one true reward."""
    reset_options: dict[str, Any] = Field(default_factory=dict)
    episode_steps: Count | None = None
    """By default the registered limit, or else one well above the length of trial episodes."""
    eval_episode_steps: Count | None = None
    wrappers: tuple[Any, ...] = ()
    """Innermost first: `module:Class`, a mapping from that to its arguments, or a function of an env."""
    masks: bool = True
    """Keep to the environment's action masks, if it has any."""
    train_on_table: bool = True
    """Where its states are few enough to enumerate, agents train on their table, in compiled code."""
    max_states: Annotated[int, Field(ge=0, le=10**7)] = 200_000
    """The most that an audit enumerates. With 0, training enumerates nothing either."""
    keep_state: Names = ()
    """Attributes that count as state, though they seem to have no effect."""
    ignore_state: Names = ()
    """Attributes that do not count as state, though they seem to have an effect."""

    @classmethod
    def _advice(cls, name: str, value: Any) -> str:
        if name == "id":
            return f"Name the environment, as in id={id_of(value)!r}, and put its arguments in kwargs."
        if name == "score":
            return "The score is set beside env, and not inside it."
        return (
            ""
            if name in cls.model_fields
            else f"For an argument of its constructor, write env.kwargs.{name}."
        )

    def problem(self) -> "Problem":
        return self.trial()()

    def trial(self) -> Callable[[], "Problem"]:
        from rewardlab.envs.gym.making import recipe_of
        from rewardlab.envs.gym.problem import gym_problem

        training, evaluation = (
            recipe_of(self.id, self.kwargs, self.reset_options, self.episode_steps, self.wrappers),
            None,
        )
        if self.eval_kwargs or self.eval_episode_steps:
            steps = self.eval_episode_steps or self.episode_steps
            evaluation = recipe_of(
                self.id, self.kwargs | self.eval_kwargs, self.reset_options, steps, self.wrappers
            )
        return partial(gym_problem, training, evaluation, self.masks)

    def is_scored_as_trained(self) -> bool:
        return not self.eval_kwargs and super().is_scored_as_trained()

    def digests(self) -> dict[str, str]:
        return super().digests() | _wrapper_digests(self.wrappers)

    def sources(self) -> dict[str, Any]:
        from gymnasium.envs.registration import load_env_creator

        from rewardlab.envs.gym.making import creator_of, find_spec

        spec = find_spec(self.id)
        wrappers = [(load_env_creator(each.entry_point), each.kwargs) for each in spec.additional_wrappers]
        sources = {
            "the environment's data or code": creator_of(spec),
            "the environment's registered kwargs": spec.kwargs,
            "the environment's registered limit, max_episode_steps,": spec.max_episode_steps,
            "a registered wrapper": wrappers,
        }
        if not self.id.endswith(spec.id):
            sources[LATEST_VERSION] = spec.version
        return sources

    @classmethod
    def scored_on(cls, config: Mapping[str, Any], metric: str) -> dict[str, Any]:
        options: dict[str, Any] = {"masks": True, "reset_options": {}} | super().scored_on(config, metric)
        for key in ("train_on_table", "max_states", "keep_state", "ignore_state"):
            options.pop(key, None)
        kwargs = options.pop("kwargs") | options.pop("eval_kwargs")
        return options | {f"kwargs.{name}": value for name, value in kwargs.items()}

    @classmethod
    def how_to_score_alike(cls, option: str) -> str:
        if option.startswith("kwargs."):
            return (
                f"Set env.eval_{option} to the value on which all are to be scored or, if it changes only "
                "the reward, name a score= that it leaves alone."
            )
        if option == "masks":
            return "Give all the same env.masks. Release 0.1.0 ignored masks, as env.masks=false does."
        return super().how_to_score_alike(option)

    @classmethod
    def audit_columns(cls, audit: Mapping[str, Any], metrics: Mapping[str, float]) -> dict[str, Any]:
        """The shortfalls sum to what the policy's exact score lacks of the best. A loss is positive."""
        sign = -1 if audit.get("direction") == "minimize" else 1
        best, plain = audit["best_score"], audit["plain_score"]
        learnable = worst = audit["learner_score_low" if sign > 0 else "learner_score_high"]
        gaps = {"discount": best - plain, "reward": plain - worst}
        if audit.get("observed_learner_score") is not None:
            learnable = audit["observed_learner_score"]
            gaps["hidden"] = worst - learnable
        # An audit of release 0.2.0 cannot tell what hidden state costs from what the learner loses.
        is_split = "observed_learner_score" in audit or not audit.get("lookalikes")
        if "exact_score" in metrics and is_split:
            gaps["learner"] = learnable - metrics["exact_score"]
        kept = ("finding", "best_score", "plain_score", "learner_score_low", "learner_score_high")
        columns = {name: audit[name] for name in kept} | {
            f"shortfall.{cause}": 0.0 if abs(gap) <= 1e-12 * max(abs(best), abs(worst)) else sign * gap
            for cause, gap in gaps.items()
        }
        remark = audit.get("hidden_state") or audit.get("lookalikes")
        return columns | ({"hidden_state": remark} if remark else {})

    def labels(self) -> dict[str, str]:
        return {"env": self.name, "env_id": self.id}
