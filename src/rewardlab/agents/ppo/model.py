"""How observations become an action distribution and a value."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from rewardlab.agents.base import Arrays, Policy, fill
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.problem import Problem
from rewardlab.nn.distributions import make_distribution
from rewardlab.nn.networks import Network
from rewardlab.nn.normalisers import Encoder

Generators = Sequence[np.random.Generator]
"""One for each seed."""


class ActorCritic:
    """Separate policy and value networks over the whole observation.

    Within PPO, an observation and the inputs made of it end with the step's mask, which no network sees.
    """

    def __init__(self, agent: PPOSettings, problem: Problem, seeds: Sequence[int]) -> None:
        self.device, self.architecture, self.precision = agent.device, problem.architecture, problem.precision
        self.mask_size = problem.mask_size
        self.deduplicate = any(dimension.kind != "real" for dimension in problem.observations)
        normalise = agent.normalising_share > 0 and not self.architecture.is_scaled
        self.encoder = Encoder(problem.observations, len(seeds), normalise)
        self.distribution = make_distribution(problem.actions, agent.action_levels)
        generators = [generator(seed, Purpose.WEIGHTS) for seed in seeds]
        policy_inputs, policy_outputs, value_inputs = self.architecture.sizes(
            self.encoder.size, self.distribution.outputs
        )
        self.policy_network = Network((policy_inputs, *agent.hidden, policy_outputs), generators, self.device)
        self.value_network = Network((value_inputs, *agent.hidden, 1), generators, self.device)
        self.parameters = {"policy": self.policy_network.weights, "value": self.value_network.weights}

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def inputs(self, observations: np.ndarray) -> Tensor:
        inputs = self.encoder(observations)
        if self.mask_size:
            masks = observations[..., -self.mask_size :].transpose(0, 2, 1)
            inputs = np.concatenate([inputs, masks], 1, dtype=np.float32)
        return self.tensor(inputs)

    def with_masks(self, observations: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        parts = [observations] if masks is None else [observations, masks]
        return np.concatenate(parts, -1, dtype=self.precision)

    def _split(self, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        size = self.encoder.size
        return (inputs[:, :size], inputs[:, size:]) if self.mask_size else (inputs, None)

    def dist_params(self, inputs: Tensor) -> Tensor:
        """The action distribution for [seeds, inputs, samples]."""
        features, masks = self._split(inputs)
        outputs = self.architecture.policy_outputs(self.policy_network, features)
        return self.distribution.params(outputs, masks)

    def value(self, inputs: Tensor) -> Tensor:
        """[seeds, samples]"""
        return self.value_network(self.architecture.value_inputs(self._split(inputs)[0])).squeeze(1)

    def env_actions(self, actions: Tensor) -> np.ndarray:
        """From [seeds, action width, samples] to the environment's [seeds, samples, action width]."""
        return self.distribution.for_env(actions.cpu().numpy().transpose(0, 2, 1))

    def policy_arrays(self, position: int) -> Arrays:
        """Views, on a CPU."""
        arrays, network = dict(self.encoder.moments), self.policy_network
        for depth, layer in enumerate(network.layers(network.weights.numpy(force=True))):
            arrays[f"policy.{depth}.weight"], arrays[f"policy.{depth}.bias"] = layer
        return {name: array[position] for name, array in arrays.items()}


def load_policy(agent: PPOSettings, problem: Problem, arrays: Mapping[str, np.ndarray]) -> Policy:
    model = ActorCritic(agent.replace(device="cpu"), problem, seeds=[0])
    fill(model.policy_arrays(0), arrays)
    distribution = model.distribution

    @torch.inference_mode()
    def policy(
        observations: np.ndarray, random: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> np.ndarray:
        observations = observations if masks is None else np.hstack([observations, masks])
        dist_params = model.dist_params(model.inputs(observations[None]))
        if random is None:
            return model.env_actions(distribution.mode(dist_params))[0]
        noise = distribution.noise(random, (1, distribution.width, len(observations)))
        return model.env_actions(distribution.sample(dist_params, model.tensor(noise)))[0]

    return policy
