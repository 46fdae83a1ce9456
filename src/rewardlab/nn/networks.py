"""Stacked networks. Activations are [seeds, units, samples], so sums over units run along whole rows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rewardlab.core.compiling import compiled_loosely


class Network:
    """A tanh network for each generator, with all of a seed's parameters in one row of `weights`.

    Weights are Gaussian, with each unit's incoming vector scaled to norm 1 (0.01 in the last layer).
    """

    def __init__(self, sizes: Sequence[int], generators: Sequence[np.random.Generator], device: str) -> None:
        self.sizes = tuple(sizes)
        weights = np.zeros((len(generators), sum((a + 1) * b for a, b in pairwise(sizes))), np.float32)
        for depth, (matrix, _) in enumerate(self.layers(weights), start=2):
            matrix[...] = [random.standard_normal(matrix.shape[1:], np.float32) for random in generators]
            matrix *= (0.01 if depth == len(sizes) else 1) / np.linalg.norm(matrix, axis=2, keepdims=True)
        self.weights = torch.tensor(weights, device=device, requires_grad=True)
        self._views = self.layers(self.weights.detach().numpy()) if device == "cpu" else []

    def layers(self, rows: Any) -> list[tuple[Any, Any]]:
        """Views of each layer's [seeds, outputs, inputs] matrix and [seeds, outputs, 1] bias."""
        views, start = [], 0
        for inputs, outputs in pairwise(self.sizes):
            middle, end = start + inputs * outputs, start + (inputs + 1) * outputs
            views.append((rows[:, start:middle].reshape(-1, outputs, inputs), rows[:, middle:end, None]))
            start = end
        return views

    def __call__(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return self.plainly(x)
        if torch.is_grad_enabled():
            return _OnNumPy.apply(self.weights, x, self)
        return torch.from_numpy(self.activations(x.numpy())[-1])

    def plainly(self, x: Tensor) -> Tensor:
        for depth, (matrix, bias) in enumerate(self.layers(self.weights)):
            x = torch.baddbmm(bias, matrix, x.tanh() if depth else x)
        return x

    def activations(self, x: np.ndarray) -> list[np.ndarray]:
        """The input, and the output of each layer."""
        kept = [x]
        for depth, (matrix, bias) in enumerate(self._views, start=1):
            kept.append(y := matrix @ kept[-1])
            _add_bias(y, bias)
            if depth < len(self._views):
                np.tanh(y, out=y)
        return kept

    def gradient(self, activations: list[np.ndarray], grad: np.ndarray) -> np.ndarray:
        """From the loss's gradient at the output to its gradient at `weights`."""
        gradient = np.empty(self.weights.shape, np.float32)
        parts = self.layers(gradient)
        grad.sum(2, keepdims=True, out=parts[-1][1])
        for depth in reversed(range(len(parts))):
            np.matmul(grad, activations[depth].mT, out=parts[depth][0])
            if depth:
                matrix = self._views[depth][0].mT
                # matmul leaves BLAS for an inner size of 1.
                grad = matrix @ grad if grad.shape[1] > 1 else np.einsum("sij,sjk->sik", matrix, grad)
                _through_tanh(grad, activations[depth], parts[depth - 1][1])
        return gradient


class _OnNumPy(torch.autograd.Function):
    """`Network.plainly` as one step of autograd, for CPUs.

    On AMD processors NumPy's BLAS is twice as fast as the one in torch, and its tanh ten times.
    """

    @staticmethod
    def forward(ctx: Any, weights: Tensor, x: Tensor, network: Network) -> Tensor:
        ctx.network, ctx.activations = network, network.activations(x.numpy())
        return torch.from_numpy(ctx.activations[-1])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return torch.from_numpy(ctx.network.gradient(ctx.activations, grad.contiguous().numpy())), None, None


@compiled_loosely
def _add_bias(y: np.ndarray, bias: np.ndarray) -> None:
    for s in range(y.shape[0]):
        for unit in range(y.shape[1]):
            row, shift = y[s, unit], bias[s, unit, 0]
            for k in range(len(row)):
                row[k] += shift


@compiled_loosely
def _through_tanh(grad: np.ndarray, y: np.ndarray, bias_grad: np.ndarray) -> None:
    for s in range(y.shape[0]):
        for unit in range(y.shape[1]):
            row, output, total = grad[s, unit], y[s, unit], np.float32(0)
            for k in range(len(row)):
                row[k] *= np.float32(1) - output[k] * output[k]
                total += row[k]
            bias_grad[s, unit, 0] = total
