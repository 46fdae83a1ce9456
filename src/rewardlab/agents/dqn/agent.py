"""DQN as an agent. Its methods load the code that they need, so that start-up stays light."""

from collections.abc import Mapping, Sequence

import numpy as np

from rewardlab.agents.actions import action_table, idle_with_table
from rewardlab.agents.base import Learner, Policy
from rewardlab.agents.dqn.settings import DQNSettings
from rewardlab.envs.problem import Problem


class DQN(DQNSettings):
    """Double DQN with n-step returns. It keeps to action masks, and chooses real actions among levels."""

    def check(self, problem: Problem) -> None:
        action_table(problem.actions, self.actions)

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
