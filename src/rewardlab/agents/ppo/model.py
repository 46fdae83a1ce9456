"""How observations become an action distribution and a value."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from rewardlab.agents.network_model import NetworkModel
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.problem import Problem
from rewardlab.nn.adam import Adam
from rewardlab.nn.distributions import Gaussian, make_distribution
from rewardlab.nn.networks import ALL, Generators, Network


def _backend(device: str) -> tuple[Callable[..., Network], type[Adam]]:
    if device == "cpu":
        return Network, Adam
    from rewardlab.nn.on_torch import TorchAdam, TorchNetwork

    return partial(TorchNetwork, device=device), TorchAdam


class Actor(NetworkModel):
    """The policy network and its distribution: all that acting takes."""

    def __init__(
        self,
        agent: PPOSettings,
        problem: Problem,
        generators: Generators,
        network: Callable[..., Network] = Network,
    ) -> None:
        super().__init__(problem, len(generators), normalise=agent.normalising_share > 0)
        self.distribution = make_distribution(problem.actions, agent.action_levels)
        inputs, outputs, _ = self.architecture.sizes(self.encoder.size, self.distribution.outputs)
        has_one_std = isinstance(self.distribution, Gaussian) and not agent.state_dependent_std
        constant = has_one_std * problem.actions.width
        self.policy_network = network((inputs, *agent.hidden, outputs), generators, constant=constant)

    def dist_params(self, inputs: np.ndarray, seeds: slice = ALL) -> np.ndarray:
        """The action distribution for [seeds, inputs, samples]."""
        return self.distribution.params(self.outputs(self.policy_network, inputs, seeds), self.masks(inputs))

    def env_actions(self, actions: np.ndarray) -> np.ndarray:
        """From [seeds, action width, samples] to the environment's [seeds, samples, action width]."""
        return self.distribution.for_env(actions.transpose(0, 2, 1))

    def act(self, inputs: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        distribution, dist_params = self.distribution, self.dist_params(inputs)
        if random is None:
            return self.env_actions(distribution.mode(dist_params))
        noise = distribution.noise(random, (1, distribution.width, inputs.shape[2]))
        return self.env_actions(distribution.sample(dist_params, noise))


class ActorCritic(Actor):
    """With a separate value network, and the optimiser of both."""

    def __init__(self, agent: PPOSettings, problem: Problem, seeds: Sequence[int]) -> None:
        network, adam = _backend(agent.device)
        generators = [generator(seed, Purpose.WEIGHTS) for seed in seeds]
        super().__init__(agent, problem, generators, network)
        self.deduplicate = any(dimension.kind != "real" for dimension in problem.observations)
        _, _, inputs = self.architecture.sizes(self.encoder.size, self.distribution.outputs)
        self.value_network = network((inputs, *agent.hidden, 1), generators)
        parameters = {"policy": self.policy_network.weights, "value": self.value_network.weights}
        self.adam = adam(parameters, agent.max_grad_norm)

    def value(self, inputs: np.ndarray, seeds: slice = ALL) -> np.ndarray:
        """[seeds, samples]"""
        return self.value_network(self.architecture.value_inputs(self.features(inputs)), seeds)[:, 0]
