"""SAC as an agent. Its methods load the code that they need, so that start-up stays light."""

from collections.abc import Mapping, Sequence

import numpy as np

from rewardlab.agents.base import Learner, Policy
from rewardlab.agents.sac.settings import SACSettings
from rewardlab.core.errors import InputError
from rewardlab.envs.problem import Problem, Ranges, is_bound


class SAC(SACSettings):
    """Soft actor-critic with twin critics and a learned temperature, for real actions within bounds."""

    def check(self, problem: Problem) -> None:
        if not isinstance(space := problem.actions, Ranges):
            raise InputError(
                f"agent={self.name} needs real actions, and this environment's are discrete. "
                "Use agent=dqn or agent=ppo."
            )
        if not is_bound([*space.low, *space.high]).all():
            raise InputError(
                f"agent={self.name} needs finite bounds on every action. Give the action space some, or use "
                "agent=ppo."
            )

    def bytes_per_seed(self, problem: Problem, steps: int) -> int:
        return self.replay_bytes(problem, steps, networks=3, outputs=problem.actions.width)

    def learner(self, problem: Problem, seeds: Sequence[int], steps: int) -> Learner:
        from rewardlab.agents.sac.learner import SACLearner

        return SACLearner(self, problem, seeds, steps)

    def policy(self, problem: Problem, arrays: Mapping[str, np.ndarray]) -> Policy:
        from rewardlab.agents.sac.actor import Actor

        return Actor(self, problem, seeds=[0]).as_policy(arrays)
