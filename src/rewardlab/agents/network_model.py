"""What the agents with networks share: how observations reach a network, and how a saved one acts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from rewardlab.agents.base import Arrays, Policy, fill
from rewardlab.envs.problem import Problem
from rewardlab.nn.networks import ALL, Network
from rewardlab.nn.normalisers import Encoder


class NetworkModel(ABC):
    """Here an observation, and the inputs made of it, end with the step's mask, which no network sees."""

    policy_network: Network

    def __init__(self, problem: Problem, seeds: int, normalise: bool) -> None:
        self.architecture, self.precision = problem.architecture, problem.precision
        self.mask_size = problem.mask_size
        self.encoder = Encoder(problem.observations, seeds, normalise and not self.architecture.is_scaled)

    def with_masks(self, observations: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        parts = [observations] if masks is None else [observations, masks]
        return np.concatenate(parts, -1, dtype=self.precision)

    def inputs(self, observations: np.ndarray, seeds: slice = ALL) -> np.ndarray:
        """From [seeds, samples, observations] to [seeds, inputs, samples]."""
        inputs = self.encoder(observations, seeds)
        if not self.mask_size:
            return inputs
        masks = observations[..., -self.mask_size :].transpose(0, 2, 1)
        return np.concatenate([inputs, masks], 1, dtype=np.float32)

    def features(self, inputs: np.ndarray) -> np.ndarray:
        return inputs[:, : self.encoder.size]

    def masks(self, inputs: np.ndarray) -> np.ndarray | None:
        return inputs[:, self.encoder.size :] if self.mask_size else None

    def outputs(self, network: Network, inputs: np.ndarray, seeds: slice = ALL) -> np.ndarray:
        """[seeds, outputs, samples], of a network that runs `architecture.passes` times on a sample."""
        count, _, samples = inputs.shape
        features = self.features(inputs).reshape(count, -1, self.architecture.passes * samples)
        return network(features, seeds).reshape(count, -1, samples)

    @abstractmethod
    def act(self, inputs: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """The environment's [1, samples, action width] for one seed's inputs; None acts greedily."""

    def policy_arrays(self, position: int) -> Arrays:
        """Views, on a CPU."""
        arrays = self.encoder.moments | self.policy_network.named_layers("policy")
        return {name: array[position] for name, array in arrays.items()}

    def as_policy(self, arrays: Mapping[str, np.ndarray]) -> Policy:
        """Become the saved seed."""
        fill(self.policy_arrays(0), arrays)

        def policy(
            observations: np.ndarray, random: np.random.Generator | None, masks: np.ndarray | None = None
        ) -> np.ndarray:
            observations = observations if masks is None else np.hstack([observations, masks])
            with np.errstate(all="ignore"):  # scoring reports what is not finite
                return self.act(self.inputs(observations[None]), random)[0]

        return policy
