"""PPO's loss."""

import torch
from torch import Tensor

from rewardlab.agents.ppo.minibatches import Minibatch, take
from rewardlab.agents.ppo.model import Model
from rewardlab.agents.ppo.settings import PPO


def ppo_loss(
    agent: PPO, model: Model, minibatch: Minibatch, beta: Tensor, entropy: float
) -> tuple[Tensor, Tensor | None]:
    """Each seed's loss, and each sample's KL(old‖new) if that is penalised. `beta` is [seeds, 1]."""
    head, (inputs, columns, old) = model.head, minibatch
    distinct = model.shape(inputs)
    shape = take(distinct, columns)
    ratio = (head.log_prob(shape, old.actions) - old.log_probs).exp()
    gain = torch.minimum(ratio * old.advantages, ratio.clamp(1 - agent.clip, 1 + agent.clip) * old.advantages)

    values = take(model.value(inputs), columns)
    error = (values - old.returns).square()
    if agent.vf_clip_param is not None:
        held = old.values + (values - old.values).clamp(-agent.vf_clip_param, agent.vf_clip_param)
        error = torch.maximum(error, (held - old.returns).square())

    loss, kl = agent.vf_coeff * error - gain, None
    if agent.kl_coeff:
        kl = head.kl(old.shapes, shape)
        loss = loss + beta * kl
    if entropy:
        loss = loss - entropy * take(head.entropy(distinct), columns)
    return loss.mean(1), kl
