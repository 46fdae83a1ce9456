"""The settings of DQN. The defaults are the `dqn` preset."""

from typing import Annotated, ClassVar

from pydantic import Field

from rewardlab.agents.actions import ActionChoice
from rewardlab.agents.replay.settings import ReplaySettings
from rewardlab.core.settings import Share


class DQNSettings(ReplaySettings):
    honours_masks: ClassVar[bool] = True
    can_sample: ClassVar[bool] = False
    name: str = "dqn"
    epsilon: Share = 1
    epsilon_end: Share = 0.1
    exploring_share: Annotated[float, Field(gt=0, le=1)] = 0.2
    """The share of the run over which ε moves in a straight line to `epsilon_end`."""
    double: bool = True
    """Whether the learned network, and not the target network, chooses the next action in a target."""
    actions: ActionChoice = 5
