"""The policy seam: how observations become an action distribution and a value."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from rewardlab.agents.base import Arrays, Policy
from rewardlab.agents.ppo.settings import PPO
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.problem import Problem
from rewardlab.nn.distributions import make_head
from rewardlab.nn.networks import Network
from rewardlab.nn.normalisers import Encoder


class Model:
    """Separate policy and value networks over the whole observation.

    Within PPO, an observation and the inputs made of it end with the step's mask, which no network sees.
    """

    def __init__(self, agent: PPO, problem: Problem, seeds: Sequence[int]) -> None:
        self.device, self.items, self.precision = agent.device, problem.items, problem.precision
        self.mask_size = problem.mask_size
        self.encoder = Encoder(
            problem.observations, len(seeds), agent.normalising_share > 0 and not self.items
        )
        self.head = make_head(problem.actions, agent.action_levels)
        generators = [generator(seed, Purpose.WEIGHTS) for seed in seeds]
        policy_inputs, policy_outputs, value_inputs = self._sizes()
        self.policy_network = Network((policy_inputs, *agent.hidden, policy_outputs), generators, self.device)
        self.value_network = Network((value_inputs, *agent.hidden, 1), generators, self.device)
        self.parameters = {"policy": self.policy_network.weights, "value": self.value_network.weights}

    def _sizes(self) -> tuple[int, int, int]:
        return self.encoder.size, self.head.outputs, self.encoder.size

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

    def shape(self, inputs: Tensor) -> Tensor:
        """The action distribution for [seeds, inputs, samples]."""
        features, masks = self._split(inputs)
        return self.head.read(self._outputs(features), masks)

    def value(self, inputs: Tensor) -> Tensor:
        """[seeds, samples]"""
        return self.value_network(self._summary(self._split(inputs)[0])).squeeze(1)

    def _outputs(self, features: Tensor) -> Tensor:
        return self.policy_network(features)

    def _summary(self, features: Tensor) -> Tensor:
        return features

    def env_actions(self, actions: Tensor) -> np.ndarray:
        """From [seeds, action width, samples] to the environment's [seeds, samples, action width]."""
        return self.head.for_env(actions.cpu().numpy().transpose(0, 2, 1))

    def policy_arrays(self, position: int) -> Arrays:
        """Views, on a CPU."""
        arrays = dict(self.encoder.moments)
        for depth, layer in enumerate(
            self.policy_network.layers(self.policy_network.weights.numpy(force=True))
        ):
            arrays[f"policy.{depth}.weight"], arrays[f"policy.{depth}.bias"] = layer
        return {name: array[position] for name, array in arrays.items()}


class ItemModel(Model):
    """Scores each item from its own features with shared weights, so one policy serves any size."""

    def _sizes(self) -> tuple[int, int, int]:
        features = self.encoder.size // self.items
        return features, 1, 2 * features

    def _outputs(self, features: Tensor) -> Tensor:
        seeds, _, samples = features.shape
        scores = self.policy_network(features.reshape(seeds, -1, self.items * samples))
        return scores.view(seeds, self.items, samples)

    def _summary(self, features: Tensor) -> Tensor:
        table = features.unflatten(1, (-1, self.items))
        totals = table.sum(2)
        allowed = totals[:, :1].clamp(min=1)
        return torch.cat([allowed.log() / 4, totals[:, 1:] / allowed, table.amax(2)], 1)


def make_model(agent: PPO, problem: Problem, seeds: Sequence[int]) -> Model:
    return (ItemModel if problem.items else Model)(agent, problem, seeds)


def load_policy(agent: PPO, problem: Problem, arrays: Mapping[str, np.ndarray]) -> Policy:
    model = make_model(agent.replace(device="cpu"), problem, seeds=[0])
    for name, view in model.policy_arrays(0).items():
        if arrays[name].shape != view.shape:
            raise ValueError(f"its {name} has the shape {arrays[name].shape}, not {view.shape}")
        view[...] = arrays[name]
    head = model.head

    @torch.inference_mode()
    def policy(
        observations: np.ndarray, random: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> np.ndarray:
        shape = model.shape(
            model.inputs((observations if masks is None else np.hstack([observations, masks]))[None])
        )
        if random is None:
            return model.env_actions(head.mode(shape))[0]
        noise = head.noise(random, (1, head.width, len(observations)))
        return model.env_actions(head.sample(shape, model.tensor(noise)))[0]

    return policy
