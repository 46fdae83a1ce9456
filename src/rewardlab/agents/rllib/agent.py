"""RLlib's PPO as an agent. Its methods load the code that they need, so that start-up stays light."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from rewardlab.agents.actions import wide_bounds_hints
from rewardlab.agents.base import Learner, Policy
from rewardlab.agents.rllib.settings import RLlibPPOSettings
from rewardlab.core.extras import require
from rewardlab.envs.problem import Choices, Problem


class RLlibPPO(RLlibPPOSettings):
    """RLlib's PPO, one seed to a process and with no Ray cluster. It keeps to action masks.

    Training it, and acting with its policies, needs the `rllib` extra.

    Args:
        name: The label in results.
        config: Attributes of RLlib's `PPOConfig`, with those of its `DefaultModelConfig` under "model".
        normalise_observations, scale_rewards: Whether to scale each by its running moments.

    Example:
        >>> agent = rl.RLlibPPO(config={"lr": 1e-3, "model": {"fcnet_hiddens": [32]}})
        >>> agent.config.lr, agent.config.model.fcnet_hiddens
        (0.001, (32,))
    """

    def check(self, problem: Problem) -> None:
        require("rllib", f"agent={self.name}")

    def idle_options(self, problem: Problem) -> dict[str, str]:
        config = self.config
        no_kl = not config.use_kl_loss and "agent.config.use_kl_loss is false"
        no_critic = not config.use_critic and "agent.config.use_critic is false"
        discrete = isinstance(problem.actions, Choices) and "the actions are discrete"
        reasons = {
            "kl_coeff": no_kl,
            "kl_target": no_kl,
            "vf_loss_coeff": no_critic,
            "vf_clip_param": no_critic,
            "grad_clip_by": not config.grad_clip and "agent.config.grad_clip is not set",
            "model.free_log_std": discrete,
            "model.log_std_clip_param": discrete,
            "model.head_fcnet_activation": not config.model.head_fcnet_hiddens
            and "agent.config.model.head_fcnet_hiddens is empty",
        }
        return {f"agent.config.{key}": str(reason) for key, reason in reasons.items() if reason}

    def hints(self, problem: Problem) -> list[str]:
        return wide_bounds_hints(problem.actions, self.name)

    def bytes_per_seed(self, problem: Problem, steps: int) -> int:
        inputs = sum(dimension.inputs for dimension in problem.observations)
        sizes = (inputs, *self.config.model.fcnet_hiddens, *self.config.model.head_fcnet_hiddens)
        weights = 2 * sum(a * b for a, b in pairwise(sizes))
        python_objects = 2000
        per_step = python_objects + 4 * (4 * inputs + 2 * sum(sizes))
        return 4 * 5 * weights + self.config.train_batch_size_per_learner * per_step

    def learner(self, problem: Problem, seeds: Sequence[int], steps: int) -> Learner:
        self.check(problem)
        from rewardlab.agents.rllib.learner import RLlibLearner

        return RLlibLearner(self, problem, seeds[0])

    def policy(self, problem: Problem, arrays: Mapping[str, np.ndarray]) -> Policy:
        require("rllib", f"A policy of agent={self.name}")
        from rewardlab.agents.rllib.policy import load_policy

        return load_policy(self, problem, arrays)
