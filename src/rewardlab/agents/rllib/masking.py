"""RLlib's PPO module for a masked problem."""

from typing import Any

import gymnasium
import numpy as np
from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule
from ray.rllib.core import Columns

from rewardlab.nn.distributions import FORBIDDEN


class MaskedModule(DefaultPPOTorchRLModule):
    """The networks see the inputs without the mask at their end, which goes onto the logits."""

    def __init__(self, *, observation_space: Any, action_space: Any, **kwargs: Any) -> None:
        options = np.sum(getattr(action_space, "nvec", getattr(action_space, "n", 0)))
        self.inputs = observation_space.shape[0] - int(options)
        inputs = gymnasium.spaces.Box(-np.inf, np.inf, (self.inputs,))
        super().__init__(observation_space=inputs, action_space=action_space, **kwargs)
        self.observation_space = observation_space

    def _features(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {Columns.OBS: batch[Columns.OBS][:, : self.inputs]}

    def _masked(self, outputs: dict[str, Any], batch: dict[str, Any]) -> dict[str, Any]:
        penalty = FORBIDDEN * (1 - batch[Columns.OBS][:, self.inputs :])
        return outputs | {Columns.ACTION_DIST_INPUTS: outputs[Columns.ACTION_DIST_INPUTS] + penalty}

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return self._masked(super()._forward(self._features(batch)), batch)

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return self._masked(super()._forward_train(self._features(batch)), batch)

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        return super().compute_values(self._features(batch), embeddings)
