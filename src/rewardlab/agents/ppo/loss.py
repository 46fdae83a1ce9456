"""PPO's losses, each with its gradient at the output of its network. Arrays end with the samples."""

from collections.abc import Callable

import numpy as np

from rewardlab.agents.base import Arrays
from rewardlab.agents.ppo.minibatches import Minibatch
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.core.compiling import compiled_strictly
from rewardlab.nn.distributions import Distribution
from rewardlab.nn.indexing import take, take_grad

Loss = tuple[np.ndarray, Callable[[], Arrays]]
"""The gradient of the minibatch's mean, and a function for each sample's diagnostics, such as its loss."""


@compiled_strictly
def _clip(
    ratio: np.ndarray, advantages: np.ndarray, clip: float, objective: np.ndarray, weights: np.ndarray
) -> None:
    """The minimum is r·A, capped at A + ε·|A|. Below the cap, its gradient is r·A times that of log π.

    `weights` are those of log π in the gradient of the mean loss.
    """
    samples = ratio.shape[1]
    for s in range(len(ratio)):
        for k in range(samples):
            gain, cap = ratio[s, k] * advantages[s, k], advantages[s, k] + clip * abs(advantages[s, k])
            objective[s, k] = cap if gain > cap else gain
            weights[s, k] = 0 if gain > cap else gain / np.float32(-samples)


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
    objective, weights = np.empty_like(ratio), np.empty_like(ratio)
    _clip(ratio, old.advantages, ratio.dtype.type(agent.clip), objective, weights)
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
            "policy_loss": -objective,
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
