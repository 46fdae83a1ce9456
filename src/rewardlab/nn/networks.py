"""Stacked networks. Activations are [seeds, units, samples], so sums over units run along whole rows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from rewardlab.nn import kernel

ALL = slice(None)
Generators = Sequence[np.random.Generator]
"""One for each seed."""

_NO_WEIGHTS, _NO_INPUTS = np.empty(0, np.float32), np.empty((0, 0), np.float32)


class Network:
    """A tanh or ReLU network for each generator, with all of a seed's parameters in one row of `weights`.

    Weights are Gaussian, with each unit's incoming vector scaled to norm 1 (0.01 in the last layer).
    The last `constant` outputs do not depend on the input: only their biases are learned.
    """

    def __init__(
        self, sizes: Sequence[int], generators: Generators, relu: bool = False, constant: int = 0
    ) -> None:
        self.sizes, self.relu, self._sizes = tuple(sizes), relu, np.array(sizes)
        size = sum((a + 1) * b for a, b in pairwise(sizes))
        self.weights: Any = np.zeros((len(generators), size), np.float32)
        for depth, (matrix, _) in enumerate(self.layers(self.weights), start=2):
            matrix[...] = [random.standard_normal(matrix.shape[1:], np.float32) for random in generators]
            matrix *= (0.01 if depth == len(sizes) else 1) / np.linalg.norm(matrix, axis=2, keepdims=True)
        self.frozen = slice(size - sizes[-1] - constant * sizes[-2], size - sizes[-1])
        self.weights[:, self.frozen] = 0
        self._room, self._workspace = 0, kernel.Workspace.for_samples(sizes, 0)

    def layers(self, rows: Any) -> list[tuple[Any, Any]]:
        """Views of each layer's [seeds, outputs, inputs] matrix and [seeds, outputs, 1] bias."""
        views, start = [], 0
        for inputs, outputs in pairwise(self.sizes):
            middle, end = start + inputs * outputs, start + (inputs + 1) * outputs
            views.append((rows[:, start:middle].reshape(-1, outputs, inputs), rows[:, middle:end, None]))
            start = end
        return views

    def named_layers(self, name: str) -> dict[str, np.ndarray]:
        """The same views, as a saved policy names them."""
        arrays = {}
        for depth, layer in enumerate(self.layers(self.to_numpy(self.weights))):
            arrays[f"{name}.{depth}.weight"], arrays[f"{name}.{depth}.bias"] = layer
        return arrays

    def to_numpy(self, rows: Any) -> np.ndarray:
        return rows

    def parts(self) -> list[slice]:
        """The seeds that take a gradient step together."""
        return [slice(s, s + 1) for s in range(len(self.weights))]

    def __call__(self, x: np.ndarray, seeds: slice = ALL) -> np.ndarray:
        count, inputs, samples = x.shape
        x, weights = np.ascontiguousarray(x, np.float32), self.weights[seeds]
        if (count, inputs) != (len(weights), self.sizes[0]):
            raise ValueError(f"the network takes {self.sizes[0]} inputs of {len(weights)} seeds: {x.shape}")
        if samples > self._room:
            self._room, self._workspace = samples, kernel.Workspace.for_samples(self.sizes, samples)
        outputs = np.empty((count, self.sizes[-1], samples), np.float32)
        kernel.forward(self._sizes, self.relu, weights, x, self._workspace.layers, outputs)
        self._last: Any = weights, x
        return outputs

    def gradient(self, grad: np.ndarray) -> Any:
        """The gradient at the weights, given that at the output of the last call, on one of `parts`."""
        gradient = np.empty(self._last[0].shape, np.float32)
        self._backward(grad, gradient[0], _NO_INPUTS)
        gradient[:, self.frozen] = 0
        return gradient

    def input_gradient(self, grad: np.ndarray) -> np.ndarray:
        """Likewise the gradient at the input. A call allows only one of the two."""
        gradient = np.empty(self._last[1].shape, np.float32)
        self._backward(grad, _NO_WEIGHTS, gradient[0])
        return gradient

    def _backward(self, grad: np.ndarray, weight_grad: np.ndarray, input_grad: np.ndarray) -> None:
        (weights, x), self._last = self._last, None
        if len(x) != 1:
            raise ValueError("the activations of only one seed are kept")
        grad = np.ascontiguousarray(grad, np.float32).reshape(self.sizes[-1], x.shape[2])
        kernel.backward(self._sizes, self.relu, weights[0], *self._workspace, grad, weight_grad, input_grad)


class TargetNetwork(Network):
    """A copy that trails a network."""

    def __init__(self, network: Network) -> None:
        vars(self).update(vars(network), weights=network.weights.copy(), _room=0)
        self.leader = network

    def follow(self, tau: float, seeds: slice) -> None:
        """Move one of `parts` this share of the way."""
        kernel.move_towards(self.weights[seeds.start], self.leader.weights[seeds.start], tau)
