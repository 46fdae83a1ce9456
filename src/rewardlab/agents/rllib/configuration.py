"""From our settings to RLlib's, and the scope in which RLlib is called."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec

from rewardlab.agents.rllib.masking import MaskedModule
from rewardlab.agents.rllib.settings import PPOOptions


def ppo_config(options: PPOOptions, masked: bool = False) -> PPOConfig:
    values = options.model_dump(mode="json")
    # As a dict: a `DefaultModelConfig` would bring its own default of shared layers.
    config = PPOConfig().rl_module(model_config=values.pop("model"))
    if masked:
        config.rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
    config.update_from_dict(values | {"vf_clip_param": options.vf_clip_param or math.inf})
    config.env_runners(num_env_runners=0)
    return config.environment(normalize_actions=False, clip_actions=False)  # `env_actions` does both


@contextmanager
def contained(random: np.random.Generator) -> Iterator[None]:
    """Silence RLlib, and seed the global generators that it draws from. All is put back afterwards."""
    numpy_state, silenced = np.random.get_state(), logging.root.manager.disable
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(random.integers(2**63)))
        np.random.seed(random.integers(2**32, size=4))
        logging.disable()
        try:
            yield
        finally:
            logging.disable(silenced)
            np.random.set_state(numpy_state)
