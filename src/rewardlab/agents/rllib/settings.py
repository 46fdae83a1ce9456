"""The settings of RLlib's PPO. Those under `config` have RLlib's names and meanings."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rewardlab.agents.base import Agent
from rewardlab.core.errors import InputError
from rewardlab.core.settings import Count, NotNegative, Positive, Settings, Share

Activation = Literal["tanh", "relu", "elu", "silu", "linear"]
Schedule = tuple[tuple[int, NotNegative], ...]
"""Pairs of a step and a value, between which RLlib interpolates."""

CLUSTER_OPTIONS = ("num_env_runners", "num_workers", "num_learners", "num_gpus", "num_gpus_per_learner")


class ModelOptions(Settings):
    """Fields of RLlib's `DefaultModelConfig`."""

    section: ClassVar[str] = "agent.config.model."

    fcnet_hiddens: tuple[Count, ...] = Field(default=(64, 64), min_length=1)
    fcnet_activation: Activation = "tanh"
    fcnet_use_layernorm: bool = False
    head_fcnet_hiddens: tuple[Count, ...] = ()
    head_fcnet_activation: Activation = "relu"
    vf_share_layers: bool = False
    free_log_std: bool = False
    log_std_clip_param: Positive = 20


class PPOOptions(Settings):
    """Attributes of RLlib's `PPOConfig`. They are listed because RLlib would accept a misspelt one."""

    section: ClassVar[str] = "agent.config."

    train_batch_size_per_learner: Count = 2000
    num_envs_per_env_runner: Count = 20
    minibatch_size: Count = 500
    num_epochs: Count = 8
    shuffle_batch_per_epoch: bool = True
    lr: Positive | Schedule = 3e-3
    gamma: Share = 0.99
    lambda_: Share = 0.95
    clip_param: Positive = 0.2
    entropy_coeff: NotNegative | Schedule = 0
    use_kl_loss: bool = True
    kl_coeff: NotNegative = 0.2
    kl_target: Positive = 0.02
    use_critic: bool = True
    vf_loss_coeff: NotNegative = 1
    vf_clip_param: Positive | None = None
    """A cap on the squared error, above which the critic learns nothing. None is no cap."""
    grad_clip: Positive | None = None
    grad_clip_by: Literal["global_norm", "norm", "value"] = "global_norm"
    model: ModelOptions = ModelOptions()

    @model_validator(mode="before")
    @classmethod
    def _refuse_cluster_options(cls, values: Any) -> Any:
        for key in CLUSTER_OPTIONS:
            if isinstance(values, Mapping) and key in values:
                raise InputError(
                    f"agent.config.{key} is not an option here: each seed samples and learns in one process, "
                    "without a Ray cluster. Seeds and jobs already run on all cores."
                )
        return values

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in ("minibatch_size", "num_envs_per_env_runner"):
            if getattr(self, key) > self.train_batch_size_per_learner:
                raise InputError(
                    f"agent.config.{key}={getattr(self, key)} must be at most "
                    f"agent.config.train_batch_size_per_learner={self.train_batch_size_per_learner}."
                )
        for key in ("lr", "entropy_coeff"):
            if isinstance(schedule := getattr(self, key), tuple):
                steps = [step for step, _ in schedule]
                if len(steps) < 2 or steps[0] != 0 or steps != sorted(set(steps)):
                    raise InputError(
                        f"agent.config.{key} must be a number, or two or more [step,value] pairs whose steps "
                        "rise from 0, as in [[0,0.001],[100000,0]]."
                    )
        return self


class RLlibPPOSettings(Agent):
    honours_masks: ClassVar[bool] = True
    name: str = "rllib_ppo"
    config: PPOOptions = PPOOptions()
    normalise_observations: bool = True
    scale_rewards: bool = True
    """Divide rewards by the typical size of a discounted return, so that the critic's targets are near 1."""

    def discount(self) -> float:
        return self.config.gamma

    def copies_open(self) -> int:
        return self.config.num_envs_per_env_runner
