"""The settings of an agent that learns from a replay buffer."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from rewardlab.agents.base import Agent, refuse_uneven
from rewardlab.core.settings import Count, NotNegative, Positive, Share
from rewardlab.envs.problem import Problem

SAMPLED_AT_ONCE = 4096
"""About how many samples are drawn and encoded together."""


class ReplaySettings(Agent):
    hidden: tuple[Count, ...] = (64, 64)
    """The widths of each network's ReLU layers."""
    batch_steps: Count = 128
    """Steps of each seed in an iteration."""
    copies: Count = 4
    """Episodes that each seed plays side by side."""
    gradient_steps: Count = 16
    """Minibatches learned from in an iteration."""
    minibatch: Count = 128
    buffer_size: Count = 1_000_000
    """How many of its latest steps each seed keeps."""
    learning_starts: Annotated[int, Field(ge=0)] = 1000
    """Steps of uniformly random actions before the first update; at most a fifth of the run."""
    n_steps: Annotated[int, Field(ge=1, le=1000)] = 3
    """How many rewards a target sums before it bootstraps."""
    lr: Positive = 3e-3
    lr_end: NotNegative | None = 0
    """If set, the learning rate moves in a straight line to this value."""
    gamma: Share = 0.99
    tau: Annotated[float, Field(gt=0, le=1)] = 0.05
    """How far the target networks move towards the learned ones with each gradient step."""
    normalise_observations: bool = True
    scale_rewards: bool = True
    stack: Count = 8
    """The most seeds trained together. Fewer are, if their buffers would not fit in memory."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_uneven(self.batch_steps, self.copies)
        return self

    def group_size(self, problem: Problem | None) -> int:
        return self.stack

    def copies_open(self) -> int:
        return self.copies

    def idle_options(self, problem: Problem) -> dict[str, str]:
        is_scaled = problem.architecture.is_scaled
        return {"agent.normalise_observations": "the observations are scaled already"} if is_scaled else {}

    def replay_bytes(self, problem: Problem, steps: int, networks: int, outputs: int) -> int:
        """About how much memory a seed takes, with so many networks that learn."""
        row = 2 * (len(problem.observations) + problem.mask_size) + problem.actions.width + 2
        buffer = min(self.buffer_size, steps) * row * np.dtype(problem.precision).itemsize
        inputs, passes = sum(each.inputs for each in problem.observations), problem.architecture.passes
        sizes = (inputs // passes, *self.hidden, outputs)
        weights = networks * int(np.dot(sizes[:-1], sizes[1:]))
        activations = 2 * networks * self.minibatch * passes * sum(sizes)
        samples = 8 * (max(self.minibatch, SAMPLED_AT_ONCE) + self.batch_steps) * inputs
        return buffer + 4 * (5 * weights + activations + samples)
