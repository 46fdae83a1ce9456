"""Bringing observations and rewards to a scale that suits a network."""

from collections.abc import Sequence

import numpy as np

from rewardlab.envs.problem import Dimension

LIMIT = 10.0
"""Normalised inputs are clipped to this many standard deviations."""
CLIPPED = 0.01
"""The share of clipped samples above which a dimension has left its range."""


class Encoder:
    """Categories become one-hot. Numbers may be normalised by each seed's own running moments."""

    def __init__(self, dimensions: Sequence[Dimension], seeds: int, normalise: bool) -> None:
        self.numbers = [k for k, dimension in enumerate(dimensions) if dimension.kind != "category"]
        self.categories = [(k, d.inputs) for k, d in enumerate(dimensions) if d.kind == "category"]
        self.size = sum(dimension.inputs for dimension in dimensions)
        self.moments: dict[str, np.ndarray] = {}
        if normalise:
            # The data alone sets the scale, never the bounds. Until there is some, every input is 0.
            start = {"mean": np.zeros(len(self.numbers)), "variance": np.full(len(self.numbers), np.inf)}
            start["count"] = np.zeros(1)
            self.moments = {f"encoder.{k}": np.tile(v[:, None], (seeds, 1, 1)) for k, v in start.items()}

    def __call__(self, observations: np.ndarray, seeds: slice = slice(None)) -> np.ndarray:
        """From [seeds, samples, observations and any further columns] to float32 [seeds, inputs, samples]."""
        numbers = self._numbers(observations)
        if self.moments:
            mean, variance, _ = self.moments.values()
            numbers = np.subtract(numbers, mean[seeds], order="C")
            numbers /= np.sqrt(variance[seeds])
            np.minimum(np.maximum(numbers, -LIMIT, out=numbers), LIMIT, out=numbers)
        if not self.categories:
            return np.ascontiguousarray(numbers, np.float32)
        one_hot = [observations[:, None, :, k] == np.arange(size)[:, None] for k, size in self.categories]
        return np.concatenate([numbers, *one_hot], axis=1, dtype=np.float32)

    @property
    def is_blank(self) -> bool:
        """Whether the moments still wait for their first data."""
        return bool(self.moments) and not self.moments["encoder.count"].any()

    def update(self, observations: np.ndarray, settled: bool = False) -> None:
        """Take [seeds, samples, observations] into the moments.

        Settled moments move only in dimensions that have left their range, where clipping would blind a seed.
        """
        if not self.moments:
            return
        mean, variance, count = self.moments.values()
        numbers = np.ascontiguousarray(self._numbers(observations), np.float64)
        share = numbers.shape[2] / (count + numbers.shape[2])
        if self.is_blank:
            variance[...] = 0
        elif settled:
            clipped = (np.square(numbers - mean) > LIMIT**2 * variance).mean(2, keepdims=True)
            share = share * (clipped > CLIPPED)
        count += 0 if settled else numbers.shape[2]
        gap = numbers.mean(2, keepdims=True) - mean
        variance[...] = (1 - share) * (variance + share * gap**2) + share * numbers.var(2, keepdims=True)
        mean += share * gap
        # A constant is left at 0, and not blown up by the rounding error of its mean.
        np.maximum(variance, np.square(1e-12 * mean) + 1e-300, out=variance)

    def _numbers(self, observations: np.ndarray) -> np.ndarray:
        columns = self.numbers if self.categories else slice(len(self.numbers))
        return observations[..., columns].transpose(0, 2, 1)


class RewardScaler:
    """Divides each seed's rewards by the root mean square of its discounted returns so far."""

    def __init__(self, seeds: int, copies: int, gamma: float) -> None:
        self.gamma = gamma
        self.arrays = {"running": np.zeros((seeds, copies)), "squares": np.zeros(seeds), "count": np.zeros(1)}

    def scale(self) -> np.ndarray:
        squares = self.arrays["squares"]
        return np.where(squares > 0, np.sqrt(squares / max(self.arrays["count"][0], 1)), 1)

    def __call__(self, rewards: np.ndarray, dones: np.ndarray) -> np.ndarray:
        """All three are [seeds, steps, copies]."""
        running, squares, count = self.arrays.values()
        returns, discounts = np.empty_like(rewards), self.gamma * ~dones
        for step in range(rewards.shape[1]):
            returns[:, step] = running + rewards[:, step]
            running[...] = returns[:, step] * discounts[:, step]
        squares += np.square(returns).sum((1, 2))
        count += rewards[0].size
        return rewards / self.scale()[:, None, None]
