"""The settings of PPO. The defaults are the `ppo` preset."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rewardlab.agents.base import Agent, refuse_uneven
from rewardlab.core.errors import InputError
from rewardlab.core.settings import Count, NotNegative, Positive, Share
from rewardlab.envs.problem import Problem


class PPOSettings(Agent):
    honours_masks: ClassVar[bool] = True
    name: str = "ppo"
    hidden: tuple[Count, ...] = (64, 64)
    """The widths of the policy network's tanh layers, and of the separate value network's."""
    batch_steps: Count = 2000
    """Steps of each seed in an iteration."""
    copies: Count = 50
    """Episodes that each seed plays side by side."""
    minibatch: Count = 500
    epochs: Count = 4
    lr: Positive = 3e-3
    lr_end: NotNegative | None = 0
    """If set, the learning rate moves in a straight line to this value. Likewise `entropy_end`."""
    gamma: Share = 0.99
    gae_lambda: Share = 0.98
    clip: Positive = 0.2
    entropy: NotNegative = 0.01
    entropy_end: NotNegative | None = 0
    kl_coeff: NotNegative = 0
    """β at the start. It adapts to keep each iteration's KL near `kl_target`."""
    kl_target: Positive = 0.01
    vf_coeff: NotNegative = 1
    vf_clip_param: Positive | None = None
    """How far an iteration may move a value, as in Ray 1.0."""
    max_grad_norm: Positive | None = None
    normalising_share: Share = 0.25
    """For this share of the run, the moments that normalise observations follow the data; 0 is no
    normalising. Moments that never settle follow a drifting policy, and so push it further."""
    scale_rewards: bool = True
    action_levels: Annotated[int, Field(ge=2, le=1000)] | None = None
    """Choose real actions among this many evenly spaced levels, and not from a Gaussian."""
    state_dependent_std: bool = False
    """Whether the network gives a Gaussian's spread, as in Ray 1.0. It may then vanish in some states."""
    novelty: NotNegative = 0
    """The weight of a fading bonus for states seldom met."""
    imitation: NotNegative = 0
    """The weight of imitating the best episode that the steps taken so far can be spliced into."""
    exploring_share: Annotated[float, Field(gt=0, lt=1)] = 0.7
    """The share of the run after which novelty has faded and imitation begins."""
    stack: Count | None = None
    """The most seeds trained together; by default 8 on a CPU and 512 on a GPU."""
    device: Literal["cpu", "cuda"] = "cpu"

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_uneven(self.batch_steps, self.copies)
        if self.minibatch > self.batch_steps:
            raise InputError(
                f"agent.minibatch={self.minibatch} must be at most agent.batch_steps={self.batch_steps}."
            )
        return self

    def group_size(self, problem: Problem | None) -> int:
        return self.stack or (8 if self.device == "cpu" else 512)

    def copies_open(self) -> int:
        return self.copies + bool(self.imitation)
