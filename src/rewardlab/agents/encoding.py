"""From flat observations to a network's inputs."""

from collections.abc import Sequence

import numpy as np

from rewardlab.envs.problem import Dimension, is_bound

LIMIT = 10.0
"""Normalised inputs are clipped to this many standard deviations."""


class Encoder:
    """Categories become one-hot. Numbers may be normalised by each seed's own running moments."""

    def __init__(self, dimensions: Sequence[Dimension], seeds: int, normalise: bool) -> None:
        self.numbers = [k for k, dimension in enumerate(dimensions) if dimension.kind != "category"]
        self.categories = [(k, d.inputs) for k, d in enumerate(dimensions) if d.kind == "category"]
        self.size = sum(dimension.inputs for dimension in dimensions)
        self.moments: dict[str, np.ndarray] = {}
        if normalise:
            # Until there is data, the bounds stand in for it.
            low, high = np.array([d.usual or (d.low, d.high) for d in dimensions], float)[self.numbers].T
            known = is_bound(low) & is_bound(high) & (high > low)
            low, high = np.where(known, low, -1), np.where(known, high, 1)
            start = {"mean": (low + high) / 2, "variance": (high - low) ** 2 / 4, "count": np.ones(1)}
            self.moments = {f"encoder.{k}": np.tile(v[:, None], (seeds, 1, 1)) for k, v in start.items()}

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """From [seeds, samples, observations] to float32 [seeds, inputs, samples]."""
        numbers = self._numbers(observations)
        if self.moments:
            mean, variance, _ = self.moments.values()
            numbers = ((numbers - mean) * variance**-0.5).clip(-LIMIT, LIMIT)
        if not self.categories:
            return np.ascontiguousarray(numbers, np.float32)
        one_hot = [observations[:, None, :, k] == np.arange(size)[:, None] for k, size in self.categories]
        return np.concatenate([numbers, *one_hot], axis=1, dtype=np.float32)

    def update(self, observations: np.ndarray) -> None:
        """Take [seeds, samples, observations] into the moments."""
        if self.moments:
            mean, variance, count = self.moments.values()
            numbers = np.ascontiguousarray(self._numbers(observations), np.float64)
            count += numbers.shape[2]
            share, gap = numbers.shape[2] / count, numbers.mean(2, keepdims=True) - mean
            variance[...] = (1 - share) * (variance + share * gap**2) + share * numbers.var(2, keepdims=True)
            mean += share * gap

    def _numbers(self, observations: np.ndarray) -> np.ndarray:
        return (observations[..., self.numbers] if self.categories else observations).transpose(0, 2, 1)
