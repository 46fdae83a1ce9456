"""PPO as an agent. Its methods load the code that they need, so that start-up stays light."""

from collections.abc import Mapping, Sequence

import numpy as np

from rewardlab.agents.actions import wide_bounds_hints
from rewardlab.agents.base import Learner, Policy
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.core.errors import InputError
from rewardlab.core.extras import require
from rewardlab.envs.problem import Choices, Problem


class PPO(PPOSettings):
    """Proximal policy optimisation, for discrete or real actions, with many seeds trained side by side.

    Args:
        hidden: The widths of the hidden layers.
        batch_steps, copies, minibatch, epochs: How an iteration's steps are collected and learned from.
        lr, lr_end, max_grad_norm: Adam's step size, and the clip on the gradient.
        gamma, gae_lambda: The discount, and λ of the advantage estimate.
        clip, entropy, entropy_end, kl_coeff, kl_target, vf_coeff, vf_clip_param: The terms of the loss.
        normalising_share, scale_rewards: How observations and rewards are scaled.
        action_levels, state_dependent_std: The distribution of real actions.
        novelty, imitation, exploring_share: Exploration, for problems with few good states.
        stack, device: How many seeds train together, and where.

    Example:
        >>> job = rl.Job(env=rl.CartPole(), agent=rl.PPO(hidden=(32, 32), lr=1e-3))
        >>> job.agent.epochs
        4
    """

    def check(self, problem: Problem) -> None:
        if self.device == "cuda":
            require("torch", "device=cuda")
            import torch

            if not torch.cuda.is_available():
                raise InputError("device=cuda needs an NVIDIA GPU and a CUDA build of torch. Use device=cpu.")

    def idle_options(self, problem: Problem) -> dict[str, str]:
        reasons = {
            "action_levels": isinstance(problem.actions, Choices) and "the actions are discrete already",
            "state_dependent_std": (isinstance(problem.actions, Choices) or self.action_levels)
            and "the actions are not drawn from a Gaussian",
            "kl_target": not self.kl_coeff and "agent.kl_coeff is 0",
            "exploring_share": not (self.novelty or self.imitation)
            and "agent.novelty and agent.imitation are 0",
            "normalising_share": problem.architecture.is_scaled and "the observations are scaled already",
        }
        return {f"agent.{key}": str(reason) for key, reason in reasons.items() if reason}

    def hints(self, problem: Problem) -> list[str]:
        return wide_bounds_hints(problem.actions, self.name)

    def bytes_per_seed(self, problem: Problem, steps: int) -> int:
        inputs = sum(dimension.inputs for dimension in problem.observations)
        rows = problem.architecture.passes
        sizes = (inputs // rows, *self.hidden)
        weights = 2 * sum(a * b for a, b in zip(sizes, self.hidden, strict=False))
        activations = (self.batch_steps + 4 * self.minibatch * rows) * sum(self.hidden)
        remembered = 2**19 * (32 + 4 * problem.actions.width) if self.imitation else 0
        return 4 * (5 * weights + activations + 5 * self.batch_steps * inputs) + remembered

    def learner(self, problem: Problem, seeds: Sequence[int], steps: int) -> Learner:
        from rewardlab.agents.ppo.learner import PPOLearner

        return PPOLearner(self, problem, seeds, steps)

    def policy(self, problem: Problem, arrays: Mapping[str, np.ndarray]) -> Policy:
        from rewardlab.agents.ppo.model import Actor

        return Actor(self, problem, [np.random.default_rng(0)]).as_policy(arrays)
