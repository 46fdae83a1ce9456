"""DQN as an agent. Its methods load the code that they need, so that start-up stays light."""

from collections.abc import Mapping, Sequence

import numpy as np

from rewardlab.agents.actions import action_table, idle_with_table, wide_bounds_hints
from rewardlab.agents.base import Learner, Policy
from rewardlab.agents.dqn.settings import DQNSettings
from rewardlab.envs.problem import Problem


class DQN(DQNSettings):
    """Double DQN with n-step returns. It keeps to action masks, and chooses real actions among levels.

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
        epsilon, epsilon_end, exploring_share: The schedule of ε-greedy exploration.
        double: False gives plain DQN.
        actions: For real actions, how many levels each has, or a list of the actions.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.DQN(actions=[-2, 0, 2], n_steps=1))
        >>> job.agent.actions
        (-2.0, 0.0, 2.0)
    """

    def check(self, problem: Problem) -> None:
        action_table(problem.actions, self.actions)

    def hints(self, problem: Problem) -> list[str]:
        return wide_bounds_hints(problem.actions, self.name, self.actions)

    def idle_options(self, problem: Problem) -> dict[str, str]:
        return super().idle_options(problem) | idle_with_table(problem.actions)

    def bytes_per_seed(self, problem: Problem, steps: int) -> int:
        outputs = len(action_table(problem.actions, self.actions)) // problem.architecture.passes
        return self.replay_bytes(problem, steps, networks=1, outputs=outputs)

    def learner(self, problem: Problem, seeds: Sequence[int], steps: int) -> Learner:
        from rewardlab.agents.dqn.learner import DQNLearner

        return DQNLearner(self, problem, seeds, steps)

    def policy(self, problem: Problem, arrays: Mapping[str, np.ndarray]) -> Policy:
        from rewardlab.agents.dqn.learner import QModel

        return QModel(self, problem, seeds=[0]).as_policy(arrays)
