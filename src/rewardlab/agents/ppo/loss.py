"""PPO's loss. On small networks each torch operation counts, so both clips take their cheapest form."""

import torch
from torch import Tensor

from rewardlab.agents.ppo.minibatches import Minibatch, take
from rewardlab.agents.ppo.model import ActorCritic
from rewardlab.agents.ppo.settings import PPOSettings


def ppo_loss(
    agent: PPOSettings, model: ActorCritic, minibatch: Minibatch, kl_coef: Tensor, ent_coef: float
) -> tuple[Tensor, Tensor | None]:
    """Each sample's loss, and its KL(old‖new) if penalised: [seeds, samples]. `kl_coef` is [seeds, 1]."""
    distribution, (inputs, inverse_index, old) = model.distribution, minibatch
    unique_values, unique_params = model.value(inputs), model.dist_params(inputs)
    values, dist_params = take(unique_values, inverse_index), take(unique_params, inverse_index)

    # min(r·A, clip(r, 1 ± ε)·A) is r·A, capped at A + ε·|A|.
    ratio = (distribution.log_prob(dist_params, old.actions) - old.log_probs).exp()
    pg_loss = -(ratio * old.advantages).clamp(max=old.advantages.add(old.advantages.abs(), alpha=agent.clip))

    # max((V − R)², (clip(V, V_old ± c) − R)²). Where the second is larger, V is clipped and has no gradient.
    if agent.vf_clip_param is not None:
        with torch.no_grad():
            v_clipped = values.clamp(old.values - agent.vf_clip_param, old.values + agent.vf_clip_param)
            is_worse = (v_clipped - old.returns).abs_() > (values - old.returns).abs_()
        values = torch.where(is_worse, v_clipped, values)
    v_loss = torch.nn.functional.mse_loss(values, old.returns, reduction="none")

    loss, kl = pg_loss.add(v_loss, alpha=agent.vf_coeff), None
    if agent.kl_coeff:
        kl = distribution.kl(old.dist_params, dist_params)
        loss = loss + kl_coef * kl
    if ent_coef:
        loss = loss.sub(take(distribution.entropy(unique_params), inverse_index), alpha=ent_coef)
    return loss, kl
