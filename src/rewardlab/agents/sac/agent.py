"""SAC as an agent. Its methods load the code that they need, so that start-up stays light."""

from collections.abc import Mapping, Sequence

import numpy as np

from rewardlab.agents.actions import wide_bounds_hints
from rewardlab.agents.base import Learner, Policy
from rewardlab.agents.sac.settings import SACSettings
from rewardlab.core.errors import InputError
from rewardlab.envs.problem import Problem, Ranges, is_bound


class SAC(SACSettings):
    """Soft actor-critic with twin critics and a learned temperature, for real actions within bounds.

    Args:
        name: The label in results.
        hidden: The widths of the hidden layers.
        batch_steps, copies: The steps of an iteration, and the episodes that share them.
        gradient_steps, minibatch: The updates of an iteration, and the samples of each.
        buffer_size, learning_starts: The most steps that are kept, and those before the first update.
        n_steps, gamma: How many rewards a target sums, and their discount.
        lr, lr_end: Adam's learning rate at the start and at the end.
        tau: The rate at which target networks follow.
        normalise_observations, scale_rewards: Whether to scale each by its running moments.
        stack: The most seeds trained together.
        temperature, target_entropy: The first weight of the entropy, and the entropy that it adapts to hold.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.SAC(hidden=[32, 32]), steps=10_000)
        >>> job.agent.hidden
        (32, 32)
    """

    def check(self, problem: Problem) -> None:
        if not isinstance(space := problem.actions, Ranges):
            raise InputError(
                f"agent={self.name} needs real actions, and this environment's are discrete. "
                "Use agent=dqn or agent=ppo."
            )
        if not is_bound([*space.low, *space.high]).all():
            raise InputError(
                f"agent={self.name} needs finite bounds on every action. Give the action space some, no "
                "wider than the useful actions, or use agent=ppo."
            )

    def hints(self, problem: Problem) -> list[str]:
        return wide_bounds_hints(problem.actions, self.name)

    def bytes_per_seed(self, problem: Problem, steps: int) -> int:
        return self.replay_bytes(problem, steps, networks=3, outputs=problem.actions.width)

    def learner(self, problem: Problem, seeds: Sequence[int], steps: int) -> Learner:
        from rewardlab.agents.sac.learner import SACLearner

        return SACLearner(self, problem, seeds, steps)

    def policy(self, problem: Problem, arrays: Mapping[str, np.ndarray]) -> Policy:
        from rewardlab.agents.sac.actor import Actor

        return Actor(self, problem, seeds=[0]).as_policy(arrays)
