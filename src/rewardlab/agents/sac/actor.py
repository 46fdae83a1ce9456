"""SAC's policy: a Gaussian squashed by tanh. Its actions are in units where the bounds are ±1."""

import math
from collections.abc import Sequence

import numpy as np

from rewardlab.agents.network_model import NetworkModel
from rewardlab.agents.sac.settings import SACSettings
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.problem import Problem, Ranges
from rewardlab.nn.distributions import HALF_LOG_2PI
from rewardlab.nn.networks import Network

LOWEST_LOG_STD, HIGHEST_LOG_STD = -10, 2


class Draw:
    """a = tanh(μ + σ·noise), for outputs of means and then log σ. Arrays are [seeds, ..., samples]."""

    def __init__(self, outputs: np.ndarray, noise: np.ndarray) -> None:
        width = noise.shape[1]
        self.noise, self.free_log_std = noise, outputs[:, width:]
        self.log_std = np.minimum(np.maximum(self.free_log_std, LOWEST_LOG_STD), HIGHEST_LOG_STD)
        self.offset = np.exp(self.log_std) * noise
        self.unsquashed = outputs[:, :width] + self.offset
        self.actions = np.tanh(self.unsquashed)

    def log_probs(self) -> np.ndarray:
        # log(1 − tanh²u) = log 4 − 2·|u| − 2·log(1 + exp(−2·|u|)), which holds where tanh rounds to 1.
        twice = 2 * np.abs(self.unsquashed)
        squashing = twice + 2 * np.log(1 + np.exp(-twice))
        gaussian = 0.5 * self.noise * self.noise + self.log_std
        return (squashing - gaussian - (HALF_LOG_2PI + math.log(4))).sum(1)

    def grad(self, action_grad: np.ndarray, temperature: float) -> np.ndarray:
        """Each sample's gradient at the outputs, of α·log π plus a term with that gradient at the actions."""
        mean_grad = action_grad * (1 - self.actions * self.actions) + 2 * temperature * self.actions
        log_std_grad = (mean_grad * self.offset - temperature) * (self.log_std == self.free_log_std)
        return np.concatenate([mean_grad, log_std_grad], 1)


class Actor(NetworkModel):
    def __init__(self, agent: SACSettings, problem: Problem, seeds: Sequence[int]) -> None:
        super().__init__(problem, len(seeds), agent.normalise_observations)
        if not isinstance(problem.actions, Ranges):
            raise ValueError("its actions are real numbers")
        self.space = problem.actions
        generators = [generator(seed, Purpose.WEIGHTS) for seed in seeds]
        sizes = (self.encoder.size, *agent.hidden, 2 * self.space.width)
        self.policy_network = Network(sizes, generators, relu=True)

    def env_actions(self, actions: np.ndarray) -> np.ndarray:
        """From [seeds, action width, samples] to the environment's [seeds, samples, action width]."""
        return self.space.from_unit(np.where(np.isnan(actions), 0, actions).transpose(0, 2, 1))

    def act(self, inputs: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        size = 1, self.space.width, inputs.shape[2]
        noise = np.zeros(size, np.float32) if random is None else random.standard_normal(size, np.float32)
        return self.env_actions(Draw(self.policy_network(inputs), noise).actions)
