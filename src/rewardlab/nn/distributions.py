"""Action distributions.

`outputs` is the policy network's [seeds, outputs, samples], `dist_params` are what `params` makes of it, and
`actions` is [seeds, action width, samples].
"""

import math

import numpy as np
import torch
from torch import Tensor

from rewardlab.envs.problem import Choices, Ranges

FORBIDDEN = -1e9
"""Added to the logit of an action that must not be chosen. Infinity would make the entropy NaN."""


class Categorical:
    """A choice in each dimension. Its parameters are log-probabilities [seeds, width, options, samples]."""

    def __init__(self, sizes: tuple[int, ...], levels_of: Ranges | None = None) -> None:
        self.width, self.options, self.levels_of = len(sizes), max(sizes), levels_of
        self.outputs = self.width * self.options
        unused = torch.arange(self.options) >= torch.tensor(sizes)[:, None]
        self.padding = FORBIDDEN * unused[..., None] if unused.any() else None
        self.used = (~unused).flatten().nonzero()[:, 0]

    def params(self, outputs: Tensor, masks: Tensor | None = None) -> Tensor:
        """`masks` is [seeds, options of all dimensions, samples], with 1 where an option is allowed."""
        if masks is not None:
            penalty = FORBIDDEN * (1 - masks)
            if self.padding is None:
                outputs = outputs + penalty
            else:
                outputs = outputs.index_add(1, self.used.to(masks.device), penalty)
        logits = outputs.unflatten(1, (self.width, self.options))
        return (logits if self.padding is None else logits + self.padding.to(logits.device)).log_softmax(2)

    def noise(self, random: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        return 1 - random.random(size, np.float32)

    def sample(self, dist_params: Tensor, noise: Tensor) -> Tensor:
        cumulative = dist_params.exp().cumsum(2)
        return (cumulative < noise.unsqueeze(2) * cumulative[:, :, -1:]).sum(2)

    def mode(self, dist_params: Tensor) -> Tensor:
        return dist_params.max(2).indices

    def log_prob(self, dist_params: Tensor, actions: Tensor) -> Tensor:
        return dist_params.gather(2, actions.unsqueeze(2)).sum((1, 2))

    def entropy(self, dist_params: Tensor) -> Tensor:
        return -(dist_params.softmax(2) * dist_params).sum((1, 2))

    def kl(self, old: Tensor, new: Tensor) -> Tensor:
        return (old.softmax(2) * (old - new)).sum((1, 2))

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        """From and to [..., action width]."""
        return self.levels_of.from_unit(actions * 2 / (self.options - 1) - 1) if self.levels_of else actions


class Gaussian:
    """Its parameters are means, then log standard deviations, in units where the bounds are ±1."""

    def __init__(self, space: Ranges) -> None:
        self.space, self.width, self.outputs = space, space.width, 2 * space.width

    def params(self, outputs: Tensor, masks: Tensor | None = None) -> Tensor:
        return outputs

    def noise(self, random: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        return random.standard_normal(size, np.float32)

    def sample(self, dist_params: Tensor, noise: Tensor) -> Tensor:
        mean, log_std = dist_params.chunk(2, 1)
        return mean + log_std.exp() * noise

    def mode(self, dist_params: Tensor) -> Tensor:
        return dist_params[:, : self.width]

    def log_prob(self, dist_params: Tensor, actions: Tensor) -> Tensor:
        mean, log_std = dist_params.chunk(2, 1)
        distance = (actions - mean) / log_std.exp()
        return -(0.5 * distance * distance + log_std).sum(1) - 0.5 * math.log(2 * math.pi) * self.width

    def entropy(self, dist_params: Tensor) -> Tensor:
        """Spread beyond the bounds is clipped away, so it earns nothing: a bonus would only inflate it."""
        log_std = dist_params[:, self.width :].clamp(max=0)
        return log_std.sum(1) + 0.5 * math.log(2 * math.pi * math.e) * self.width

    def kl(self, old: Tensor, new: Tensor) -> Tensor:
        (old_mean, old_log_std), (mean, log_std) = old.chunk(2, 1), new.chunk(2, 1)
        narrowing, distance = old_log_std - log_std, (old_mean - mean) / log_std.exp()
        return (0.5 * ((2 * narrowing).exp() + distance * distance - 1) - narrowing).sum(1)

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        """The environment gets the clipped action; the loss keeps the unclipped one."""
        return self.space.from_unit(np.nan_to_num(actions))


def make_distribution(space: Choices | Ranges, levels: int | None) -> Categorical | Gaussian:
    if isinstance(space, Choices):
        return Categorical(space.sizes)
    return Categorical((levels,) * space.width, levels_of=space) if levels else Gaussian(space)
