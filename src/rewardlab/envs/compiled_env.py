"""The base of an environment of the user's that runs as machine code."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import model_validator

from rewardlab.core.settings import Count
from rewardlab.envs.base import Env
from rewardlab.envs.problem import Choices, Dimension, Problem, Ranges

if TYPE_CHECKING:
    import gymnasium

    from rewardlab.envs.draws import Random


class CompiledEnv(Env):
    """An environment whose `reset`, `step`, `observe` and `mask` are compiled by Numba.

    Its fields are its options. In those four methods `self` holds them, its class variables and its
    properties, as constants. All that changes is in `state`, an array of floats.

    Args:
        name: The label in results; by default the class's name in lower case.
        bonus: What is added to the reward in training.
        episode_steps: The time limit.
        eval_episode_steps: The time limit in evaluation, if it is another.

    Example:
        >>> class Drift(rl.CompiledEnv):
        ...     noise: float = 0.1
        ...
        ...     def observations(self):
        ...         return [rl.Dimension("place", -2, 2)]
        ...
        ...     def actions(self):
        ...         return rl.Ranges((-1,), (1,))
        ...
        ...     def reset(self, state, random):
        ...         state[0] = random.uniform(-1, 1)
        ...
        ...     def step(self, state, action, random):
        ...         state[0] += 0.1 * action[0] + random.normal(0, self.noise)
        ...         return 1.0, abs(state[0]) > 1
        >>> rl.Job(env=Drift(noise=0.2), agent=rl.SAC()).env.name
        'drift'
    """

    episode_steps: Count = 1_000
    """An episode is truncated after so many."""
    eval_episode_steps: Count | None = None
    """In place of `episode_steps` in evaluation."""

    @model_validator(mode="before")
    @classmethod
    def _name_after_class(cls, values: Any) -> Any:
        return {"name": cls.__name__.lower(), **values} if cls.model_fields["name"].is_required() else values

    @abstractmethod
    def observations(self) -> Sequence[Dimension]:
        """One for each number of an observation."""

    @abstractmethod
    def actions(self) -> Choices | Ranges: ...

    def state_size(self) -> int:
        return len(self.observations())

    @abstractmethod
    def reset(self, state: np.ndarray, random: "Random") -> None:
        """Write an episode's first state over zeros."""

    @abstractmethod
    def step(self, state: np.ndarray, action: np.ndarray, random: "Random") -> tuple[float, int]:
        """Change the state. Returns the reward, and RUNNING (False), TERMINATED (True) or TRUNCATED."""

    def observe(self, state: np.ndarray, observation: np.ndarray) -> None:
        """Write what an agent sees. By default that is the state's first numbers."""
        for k in range(len(observation)):
            observation[k] = state[k]

    def mask(self, state: np.ndarray, allowed: np.ndarray) -> None:
        """Set to False the options that may not be chosen next."""

    def render(self, state: np.ndarray) -> np.ndarray | None:
        """An RGB image. This is plain Python."""
        return None

    def defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(CompiledEnv, method)

    def _constants(self) -> dict[str, Any]:
        added = {*type(self).model_fields, *dir(type(self))} - {*dir(CompiledEnv), "bonus"}
        values = {name: getattr(self, name) for name in sorted(added) if not name.startswith("_")}
        return {name: value for name, value in values.items() if not callable(value)}

    def problem(self) -> Problem:
        from rewardlab.envs.own_problem import own_problem

        return own_problem(self, self._constants())

    def trial(self) -> Callable[[], Problem]:
        return self.problem

    def to_gymnasium(self, render_mode: str | None = None) -> "gymnasium.Env":
        """The same compiled code, with its time limit and its own reward, for other libraries."""
        from rewardlab.envs.to_gymnasium import ProblemEnv

        return ProblemEnv(self.problem(), render_mode, renders=self.defines("render"))
