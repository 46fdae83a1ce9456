"""The settings of Q-learning. The defaults are the Pendulum study's."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from rewardlab.agents.base import Agent, Learner, Policy
from rewardlab.core.errors import InputError
from rewardlab.core.settings import Share

if TYPE_CHECKING:
    from rewardlab.envs.problem import Problem

Interval = tuple[float, float]
Splits = Annotated[int, Field(ge=1, le=10**6)]


class QLearning(Agent):
    honours_masks: ClassVar[bool] = True
    name: str = "q_learning"
    alpha: Share = 0.5
    alpha_end: Share | None = None
    """If set, α moves in a straight line to this value over the run. Likewise `epsilon_end`."""
    epsilon: Share = 0.1
    epsilon_end: Share | None = None
    gamma: Share = 0.99
    initial: float | Interval = (-1, 1)
    """A state's values start at this number, or uniform between these two."""
    split_num: Splits | tuple[Splits, ...] = 8
    """Into how many parts each real dimension is cut (one more level than that), for all or for each."""
    bounds: dict[str, Interval] | tuple[Interval | None, ...] | None = None
    """[low, high] in place of the observation space's, by dimension name or as a list."""
    tilings: Annotated[int, Field(ge=1, le=256)] = 1
    """Shifted grids whose values are averaged."""
    actions: Annotated[int, Field(ge=2)] | tuple[float, ...] | tuple[tuple[float, ...], ...] = 5
    """For real actions: this many evenly spaced levels in each dimension, or a list of the actions."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if isinstance(self.initial, tuple) and self.initial[0] > self.initial[1]:
            raise InputError(f"agent.initial={list(self.initial)}: the lower number comes first.")
        return self

    def check(self, problem: "Problem") -> None:
        from rewardlab.agents.tabular.actions import action_table
        from rewardlab.agents.tabular.discretiser import make_discretiser, refuse_blind

        grid = make_discretiser(problem.observations, self.split_num, self.bounds, self.tilings)
        refuse_blind(grid, problem.observations)
        action_table(problem.actions, self.actions)

    def idle_options(self, problem: "Problem") -> dict[str, str]:
        from rewardlab.envs.problem import Choices

        idle = {"greedy": "a table is always scored greedily"}
        if isinstance(problem.actions, Choices):
            idle["agent.actions"] = "the actions are discrete already"
        if not self.bounds and all(dimension.kind != "real" for dimension in problem.observations):
            idle["agent.split_num"] = idle["agent.tilings"] = "the observations are discrete already"
        return idle

    def learner(self, problem: "Problem", seeds: Sequence[int], steps: int) -> Learner:
        from rewardlab.agents.tabular.learner import QLearner

        (seed,) = seeds
        return QLearner(self, problem, seed, steps)

    def policy(self, problem: "Problem", arrays: Mapping[str, np.ndarray]) -> Policy:
        from rewardlab.agents.tabular.learner import QPolicy

        return QPolicy(self, problem, arrays)
