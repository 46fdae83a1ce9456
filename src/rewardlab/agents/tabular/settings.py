"""The settings of Q-learning. The defaults are the Pendulum study's."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from rewardlab.agents.actions import ActionChoice
from rewardlab.agents.base import Agent
from rewardlab.core.errors import InputError
from rewardlab.core.settings import Share

Interval = tuple[float, float]
Splits = Annotated[int, Field(ge=1, le=10**6)]


class QLearningSettings(Agent):
    honours_masks: ClassVar[bool] = True
    can_sample: ClassVar[bool] = False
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
    actions: ActionChoice = 5

    @model_validator(mode="after")
    def _check(self) -> Self:
        if isinstance(self.initial, tuple) and self.initial[0] > self.initial[1]:
            raise InputError(f"agent.initial={list(self.initial)}: the lower number comes first.")
        return self
