"""PPO's losses, each with its gradient at the output of its network. Arrays end with the samples."""

from collections.abc import Callable

import numpy as np

from rewardlab.agents.base import Arrays
from rewardlab.agents.ppo.minibatches import Samples
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.nn.distributions import Distribution

Loss = tuple[np.ndarray, Callable[[], Arrays]]
"""Each sample's gradient, and a function that gives each sample's diagnostics, among them the loss."""


def policy_loss(
    agent: PPOSettings,
    distribution: Distribution,
    dist_params: np.ndarray,
    old: Samples,
    kl_coef: np.ndarray,
    ent_coef: float,
) -> Loss:
    """−min(r·A, clip(r, 1 ± ε)·A) + β·KL(old‖new) − c·entropy. `kl_coef` is [seeds, 1]."""
    ratio = np.exp(distribution.log_prob(dist_params, old.actions) - old.log_probs)
    # The minimum is r·A, capped at A + ε·|A|. Below the cap, its gradient is r·A times that of log π.
    gain, cap = ratio * old.advantages, old.advantages + agent.clip * np.abs(old.advantages)
    grad = np.where(gain > cap, 0, -gain)[:, None] * distribution.log_prob_grad(dist_params, old.actions)
    if agent.kl_coeff:
        grad += kl_coef[:, None] * distribution.kl_grad(old.dist_params, dist_params)
    if ent_coef:
        grad -= ent_coef * distribution.entropy_grad(dist_params)

    def diagnostics() -> Arrays:
        return {
            "kl": distribution.kl(old.dist_params, dist_params),
            "clip_fraction": np.abs(ratio - 1) > agent.clip,
            "entropy": distribution.entropy(dist_params),
            "policy_loss": -np.minimum(gain, cap),
        }

    return grad, diagnostics


def value_loss(agent: PPOSettings, values: np.ndarray, old: Samples) -> Loss:
    """max((V − R)², (clip(V, V_old ± c) − R)²). Where the second is larger, V has no gradient."""
    error = values - old.returns
    grad = 2 * agent.vf_coeff * error
    if (limit := agent.vf_clip_param) is not None:
        clipped_error = np.clip(values, old.values - limit, old.values + limit) - old.returns
        is_worse = np.abs(clipped_error) > np.abs(error)
        error, grad = np.where(is_worse, clipped_error, error), np.where(is_worse, 0, grad)
    return grad, lambda: {"value_loss": error * error}
