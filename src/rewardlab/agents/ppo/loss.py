"""PPO's loss. On small networks each torch operation counts, so both clips take their cheapest form."""

import torch
from torch import Tensor

from rewardlab.agents.ppo.minibatches import Minibatch, take
from rewardlab.agents.ppo.model import Model
from rewardlab.agents.ppo.settings import PPO


def ppo_loss(
    agent: PPO, model: Model, minibatch: Minibatch, beta: Tensor, entropy: float
) -> tuple[Tensor, Tensor | None]:
    """Each sample's loss, and its KL(old‖new) if penalised: [seeds, samples]. `beta` is [seeds, 1]."""
    head, (inputs, columns, old) = model.head, minibatch
    distinct_values, distinct_shapes = model.value(inputs), model.shape(inputs)
    values, shapes = take(distinct_values, columns), take(distinct_shapes, columns)

    # min(r·A, clip(r, 1 ± ε)·A) is r·A, capped at A + ε·|A|.
    ratio = (head.log_prob(shapes, old.actions) - old.log_probs).exp()
    gain = (ratio * old.advantages).clamp(max=old.advantages.add(old.advantages.abs(), alpha=agent.clip))

    # max((V − R)², (clip(V, V_old ± c) − R)²). Where the second is larger, V is clipped and has no gradient.
    if agent.vf_clip_param is not None:
        with torch.no_grad():
            held = values.clamp(old.values - agent.vf_clip_param, old.values + agent.vf_clip_param)
            worse = (held - old.returns).abs_() > (values - old.returns).abs_()
        values = torch.where(worse, held, values)
    error = torch.nn.functional.mse_loss(values, old.returns, reduction="none")

    loss, kl = (-gain).add(error, alpha=agent.vf_coeff), None
    if agent.kl_coeff:
        kl = head.kl(old.shapes, shapes)
        loss = loss + beta * kl
    if entropy:
        loss = loss.sub(take(head.entropy(distinct_shapes), columns), alpha=entropy)
    return loss, kl
