"""Action distributions.

`outputs` is the policy network's [seeds, outputs, samples], `dist_params` are what `params` makes of it, and
`actions` is [seeds, action width, samples]. A method that ends in `_grad` gives a gradient at `outputs`.
Samples may share a column of `dist_params`: `index`, of [seeds, samples], then says whose is which.
"""

import math

import numpy as np

from rewardlab.envs.problem import Choices, Ranges
from rewardlab.nn import softmax
from rewardlab.nn.indexing import Index, take, take_grad

FORBIDDEN = -1e9
"""Added to the logit of an action that must not be chosen. Infinity would make the entropy NaN."""
HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Categorical:
    """A choice in each dimension. Its parameters are log-probabilities [seeds, width, options, samples]."""

    def __init__(self, sizes: tuple[int, ...], levels_of: Ranges | None = None) -> None:
        self.width, self.options, self.levels_of = len(sizes), max(sizes), levels_of
        self.outputs = self.width * self.options
        self.used = np.flatnonzero(np.arange(self.options) < np.array(sizes)[:, None])

    def params(self, outputs: np.ndarray, masks: np.ndarray | None = None) -> np.ndarray:
        """`masks` is [seeds, options of all dimensions, samples], with 1 where an option is allowed."""
        if len(self.used) < self.outputs:
            padded = np.zeros_like(outputs)
            padded[:, self.used] = 1 if masks is None else masks
            masks = padded
        if masks is not None:
            outputs = outputs + FORBIDDEN * (1 - masks)
        logits = outputs.reshape(len(outputs), self.width, self.options, -1).copy()
        softmax.subtract_largest(logits, _scratch(logits))
        logits -= np.log(np.add.reduce(np.exp(logits), 2, keepdims=True))
        return logits

    def noise(self, random: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        return 1 - random.random(size, np.float32)

    def sample(self, dist_params: np.ndarray, noise: np.ndarray) -> np.ndarray:
        actions = np.zeros(noise.shape, np.int64)
        softmax.invert_cumulative(np.exp(dist_params), noise, actions)
        return actions

    def mode(self, dist_params: np.ndarray) -> np.ndarray:
        return dist_params.argmax(2)

    def log_prob(self, dist_params: np.ndarray, actions: np.ndarray, index: Index = None) -> np.ndarray:
        log_probs = np.zeros((len(actions), actions.shape[2]), dist_params.dtype)
        softmax.add_chosen(dist_params, actions, index, log_probs)
        return log_probs

    def log_prob_grad(
        self, dist_params: np.ndarray, actions: np.ndarray, weights: np.ndarray, index: Index = None
    ) -> np.ndarray:
        """Of the samples' weighted sum."""
        grad = np.zeros(dist_params.shape, dist_params.dtype)
        softmax.log_prob_grad(np.exp(dist_params), actions, index, weights, grad, _scratch(grad))
        return self._flat(grad)

    def entropy(self, dist_params: np.ndarray) -> np.ndarray:
        return -(np.exp(dist_params) * dist_params).sum((1, 2))

    def entropy_grad(self, dist_params: np.ndarray) -> np.ndarray:
        probabilities = np.exp(dist_params)
        terms = probabilities * dist_params
        softmax.entropy_grad(probabilities, terms, _scratch(terms))
        return self._flat(terms)

    def kl(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return (np.exp(old) * (old - new)).sum((1, 2))

    def kl_grad(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return self._flat(np.exp(new) - np.exp(old))

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        """From and to [..., action width]."""
        return self.levels_of.from_unit(actions * 2 / (self.options - 1) - 1) if self.levels_of else actions

    def _flat(self, grad: np.ndarray) -> np.ndarray:
        return grad.reshape(len(grad), self.outputs, -1)


def _scratch(array: np.ndarray) -> np.ndarray:
    return np.empty(array.shape[-1], array.dtype)


class Gaussian:
    """Its parameters are means, then log standard deviations, in units where the bounds are ±1."""

    def __init__(self, space: Ranges) -> None:
        self.space, self.width, self.outputs = space, space.width, 2 * space.width

    def params(self, outputs: np.ndarray, masks: np.ndarray | None = None) -> np.ndarray:
        return outputs

    def halves(self, dist_params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return dist_params[:, : self.width], dist_params[:, self.width :]

    def noise(self, random: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        return random.standard_normal(size, np.float32)

    def sample(self, dist_params: np.ndarray, noise: np.ndarray) -> np.ndarray:
        mean, log_std = self.halves(dist_params)
        return mean + np.exp(log_std) * noise

    def mode(self, dist_params: np.ndarray) -> np.ndarray:
        return dist_params[:, : self.width]

    def log_prob(self, dist_params: np.ndarray, actions: np.ndarray, index: Index = None) -> np.ndarray:
        mean, log_std = self.halves(take(dist_params, index))
        distance = (actions - mean) / np.exp(log_std)
        return -(0.5 * distance * distance + log_std + HALF_LOG_2PI).sum(1)

    def log_prob_grad(
        self, dist_params: np.ndarray, actions: np.ndarray, weights: np.ndarray, index: Index = None
    ) -> np.ndarray:
        """Of the samples' weighted sum."""
        mean, log_std = self.halves(take(dist_params, index))
        std = np.exp(log_std)
        distance = (actions - mean) / std
        grad = weights[:, None] * np.concatenate([distance / std, distance * distance - 1], 1)
        return take_grad(grad, index, dist_params.shape[2])

    def entropy(self, dist_params: np.ndarray) -> np.ndarray:
        """Spread beyond the bounds is clipped away, so it earns nothing: a bonus would only inflate it."""
        return (np.minimum(self.halves(dist_params)[1], 0) + HALF_LOG_2PI + 0.5).sum(1)

    def entropy_grad(self, dist_params: np.ndarray) -> np.ndarray:
        mean, log_std = self.halves(dist_params)
        return np.concatenate([np.zeros_like(mean), log_std <= 0], 1)

    def kl(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        narrowing, distance = self._gaps(old, new)
        return (0.5 * (np.exp(2 * narrowing) + distance * distance - 1) - narrowing).sum(1)

    def kl_grad(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        narrowing, distance = self._gaps(old, new)
        std = np.exp(self.halves(new)[1])
        return np.concatenate([-distance / std, 1 - np.exp(2 * narrowing) - distance * distance], 1)

    def _gaps(self, old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (old_mean, old_log_std), (mean, log_std) = self.halves(old), self.halves(new)
        return old_log_std - log_std, (old_mean - mean) / np.exp(log_std)

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        """The environment gets the clipped action; the loss keeps the unclipped one."""
        return self.space.from_unit(np.nan_to_num(actions))


Distribution = Categorical | Gaussian


def make_distribution(space: Choices | Ranges, levels: int | None) -> Distribution:
    if isinstance(space, Choices):
        return Categorical(space.sizes)
    return Categorical((levels,) * space.width, levels_of=space) if levels else Gaussian(space)
