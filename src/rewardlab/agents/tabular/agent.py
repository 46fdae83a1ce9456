"""Q-learning as an agent. Its methods load the code that they need, so that start-up stays light."""

from collections.abc import Mapping, Sequence

import numpy as np

from rewardlab.agents.actions import action_table, idle_with_table, wide_bounds_hints
from rewardlab.agents.base import Learner, Policy
from rewardlab.agents.tabular.settings import QLearningSettings
from rewardlab.envs.problem import Problem


class QLearning(QLearningSettings):
    """Tabular Q-learning, on a grid or on tile coding. It keeps to action masks.

    Args:
        name: The label in results.
        alpha, alpha_end: The learning rate at the start and at the end.
        epsilon, epsilon_end: Likewise the chance of a random action.
        gamma: The discount.
        initial: A new state's values.
        split_num, bounds, tilings: How real observations are cut into cells.
        actions: For real actions, how many levels each has, or a list of the actions.

    Example:
        >>> agent = rl.QLearning(split_num=[8, 8, 16], tilings=4, actions=3)
        >>> agent.check(rl.Pendulum().problem())
        >>> agent.split_num
        (8, 8, 16)
    """

    def check(self, problem: Problem) -> None:
        from rewardlab.agents.tabular.discretiser import make_discretiser, refuse_unfit_bounds

        grid = make_discretiser(problem.observations, self.split_num, self.bounds, self.tilings)
        refuse_unfit_bounds(grid, problem.observations)
        action_table(problem.actions, self.actions)

    def hints(self, problem: Problem) -> list[str]:
        return wide_bounds_hints(problem.actions, self.name, self.actions)

    def idle_options(self, problem: Problem) -> dict[str, str]:
        idle = idle_with_table(problem.actions)
        if not self.bounds and all(dimension.kind != "real" for dimension in problem.observations):
            idle["agent.split_num"] = idle["agent.tilings"] = "the observations are discrete already"
        return idle

    def group_size(self, problem: Problem | None) -> int:
        """In machine code, seeds that take turns hide each other's waits."""
        return 4 if problem and problem.compiled else 1

    def learner(self, problem: Problem, seeds: Sequence[int], steps: int) -> Learner:
        from rewardlab.agents.tabular.learner import QLearner

        return QLearner(self, problem, seeds, steps)

    def policy(self, problem: Problem, arrays: Mapping[str, np.ndarray]) -> Policy:
        from rewardlab.agents.tabular.learner import QPolicy

        return QPolicy(self, problem, arrays)
