"""Adam over stacked seeds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rewardlab.core.compiling import compiled, compiled_loosely
from rewardlab.nn.kernel import ZERO

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
NEGLIGIBLE = np.float32(1e-30)
"""Smaller moments are set to 0, since arithmetic on subnormal numbers is slow."""


class Adam:
    """Descends [seeds, parameters] arrays in place. `max_norm` clips each seed's gradient on its own."""

    def __init__(self, parameters: Mapping[str, Any], max_norm: float | None = None) -> None:
        self.names, self.parameters, self.max_norm = list(parameters), list(parameters.values()), max_norm
        self.means = [0 * abs(parameter) for parameter in self.parameters]
        self.squares = [0 * abs(parameter) for parameter in self.parameters]
        self.counts = np.zeros(len(self.parameters[0]), np.int64)

    def step(self, gradients: Sequence[Any], lr: float, seeds: slice) -> None:
        """`seeds` is one of a network's `parts`, and there is a gradient for each parameter."""
        s, scale = seeds.start, 1.0
        self.counts[s] = count = int(self.counts[s]) + 1
        if self.max_norm:
            norm = math.sqrt(sum(_sum_of_squares(gradient[0]) for gradient in gradients))
            scale = min(1.0, self.max_norm / (norm + 1e-6))
        for k, gradient in enumerate(gradients):
            _descend(
                self.parameters[k][s], gradient[0], self.means[k][s], self.squares[k][s], scale, lr, count
            )

    def _rows(self) -> dict[str, Any]:
        kinds = {"weights": self.parameters, "means": self.means, "squares": self.squares}
        return {
            f"adam.{kind}.{name}": rows
            for kind, arrays in kinds.items()
            for name, rows in zip(self.names, arrays, strict=True)
        }

    def state(self) -> dict[str, np.ndarray]:
        """With the parameters."""
        return self._rows() | {"adam.counts": self.counts}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for name, array in self.state().items():
            array[...] = state[name]

    def are_finite(self) -> np.ndarray:
        """For each seed, whether all its parameters are."""
        return np.all([np.isfinite(parameter).all(1) for parameter in self.parameters], 0)


@compiled_loosely
def _sum_of_squares(gradient: np.ndarray) -> float:
    total = 0.0
    for k in range(len(gradient)):
        total += float(gradient[k]) * gradient[k]
    return total


@compiled
def _descend(
    weights: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    scale: float,
    lr: float,
    count: int,
) -> None:
    single, correction = np.float32, math.sqrt(1 - BETA2 ** float(count))
    step_size, epsilon = single(lr * correction / (1 - BETA1 ** float(count))), single(EPSILON * correction)
    for k in range(len(weights)):
        grad = gradient[k] * single(scale)
        mean = single(BETA1) * means[k] + single(1 - BETA1) * grad
        square = single(BETA2) * squares[k] + single(1 - BETA2) * grad * grad
        means[k] = ZERO if abs(mean) < NEGLIGIBLE else mean
        squares[k] = ZERO if square < NEGLIGIBLE else square
        weights[k] -= step_size * mean / (np.sqrt(square) + epsilon)
