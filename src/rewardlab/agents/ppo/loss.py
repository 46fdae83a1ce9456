"""PPO's losses, each with its gradient at the output of its network. Arrays end with the samples."""

from collections.abc import Callable

import numpy as np

from rewardlab.agents.base import Arrays
from rewardlab.agents.ppo.minibatches import Minibatch
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.nn.distributions import Distribution
from rewardlab.nn.indexing import take, take_grad

Loss = tuple[np.ndarray, Callable[[], Arrays]]
"""The gradient of the minibatch's mean, and a function for each sample's diagnostics, such as its loss."""


def policy_loss(
    agent: PPOSettings,
    distribution: Distribution,
    dist_params: np.ndarray,
    minibatch: Minibatch,
    kl_coef: np.ndarray,
    ent_coef: float,
) -> Loss:
    """−min(r·A, clip(r, 1 ± ε)·A) + β·KL(old‖new) − c·entropy. `kl_coef` is [seeds, 1]."""
    _, index, shares, old = minibatch
    ratio = np.exp(distribution.log_prob(dist_params, old.actions, index) - old.log_probs)
    # The minimum is r·A, capped at A + ε·|A|. Below the cap, its gradient is r·A times that of log π.
    gain, cap = ratio * old.advantages, old.advantages + agent.clip * np.abs(old.advantages)
    weights = gain / -gain.shape[1]
    weights[gain > cap] = 0
    grad = distribution.log_prob_grad(dist_params, old.actions, weights, index)
    if agent.kl_coeff:
        grad += kl_coef[:, None] * shares * distribution.kl_grad(old.dist_params, dist_params)
    if ent_coef:
        grad -= ent_coef * shares * distribution.entropy_grad(dist_params)

    def diagnostics() -> Arrays:
        return {
            "kl": take(distribution.kl(old.dist_params, dist_params), index),
            "clip_fraction": np.abs(ratio - 1) > agent.clip,
            "entropy": take(distribution.entropy(dist_params), index),
            "policy_loss": -np.minimum(gain, cap),
        }

    return grad, diagnostics


def value_loss(agent: PPOSettings, values: np.ndarray, minibatch: Minibatch) -> Loss:
    """max((V − R)², (clip(V, V_old ± c) − R)²). Where the second is larger, V has no gradient."""
    _, index, _, old = minibatch
    columns, values = values.shape[1], take(values, index)
    error = values - old.returns
    grad = 2 * agent.vf_coeff / error.shape[1] * error
    if (limit := agent.vf_clip_param) is not None:
        clipped_error = np.minimum(np.maximum(values, old.values - limit), old.values + limit) - old.returns
        is_worse = np.abs(clipped_error) > np.abs(error)
        np.copyto(error, clipped_error, where=is_worse)
        grad[is_worse] = 0
    return take_grad(grad, index, columns), lambda: {"value_loss": error * error}
