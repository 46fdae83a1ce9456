"""Acting with a trained RLlib module."""

from collections.abc import Mapping

import numpy as np
import torch
from ray.rllib.core import DEFAULT_MODULE_ID, Columns
from ray.rllib.core.rl_module import RLModule

from rewardlab.agents.base import Arrays, Policy, fill
from rewardlab.agents.rllib.configuration import contained, ppo_config
from rewardlab.agents.rllib.environment import encoded, env_actions, network_spaces
from rewardlab.agents.rllib.settings import RLlibPPOSettings
from rewardlab.envs.problem import Choices, Problem, Ranges
from rewardlab.nn.normalisers import Encoder


def acting_arrays(module: RLModule, encoder: Encoder) -> Arrays:
    """Views of the module's weights and the encoder's moments."""
    assert isinstance(module, torch.nn.Module)
    arrays = {f"module.{name}": weights.numpy() for name, weights in module.state_dict().items()}
    return arrays | encoder.moments


def load_policy(agent: RLlibPPOSettings, problem: Problem, arrays: Mapping[str, np.ndarray]) -> Policy:
    encoder = Encoder(problem.observations, 1, agent.normalise_observations)
    with contained(np.random.default_rng(0)):
        spaces = {DEFAULT_MODULE_ID: network_spaces(problem, encoder)}
        config = ppo_config(agent.config, problem.masked)
        module = config.get_rl_module_spec(spaces=spaces, inference_only=True).build()
    fill(acting_arrays(module, encoder), arrays)

    def policy(
        observations: np.ndarray, random: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> np.ndarray:
        inputs = torch.from_numpy(encoded(encoder, observations, masks))
        outputs = module.forward_inference({Columns.OBS: inputs})[Columns.ACTION_DIST_INPUTS]
        return env_actions(problem, _choose(problem.actions, outputs.numpy(force=True), random))

    return policy


def _choose(space: Choices | Ranges, outputs: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
    """RLlib's distributions, but drawn from our generator: theirs draw from torch's global one."""
    if isinstance(space, Ranges):
        mean, log_std = np.split(outputs, 2, axis=1)
        return mean if random is None else random.normal(mean, np.exp(log_std))
    scores = outputs if random is None else outputs + random.gumbel(size=outputs.shape)
    return np.stack([part.argmax(1) for part in np.split(scores, np.cumsum(space.sizes)[:-1], axis=1)], 1)
