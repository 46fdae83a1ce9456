"""The networks and Adam in plain torch, with all seeds at once: for a GPU. Losses stay on the CPU."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rewardlab.nn.adam import BETA1, BETA2, EPSILON, Adam
from rewardlab.nn.networks import ALL, Network


class TorchNetwork(Network):
    def __init__(self, *arguments: Any, device: str, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.weights = torch.tensor(self.weights, device=device)

    def to_numpy(self, rows: Tensor) -> np.ndarray:
        return rows.numpy(force=True)

    def parts(self) -> list[slice]:
        return [ALL]

    def __call__(self, x: np.ndarray, seeds: slice = ALL) -> np.ndarray:
        weights = self.weights[seeds].detach().requires_grad_()
        inputs = layer = weights.new_tensor(x).requires_grad_()
        activation = torch.relu if self.relu else torch.tanh
        for depth, (matrix, bias) in enumerate(self.layers(weights)):
            layer = torch.baddbmm(bias, matrix, activation(layer) if depth else layer)
        self._last = weights, inputs, layer
        return self.to_numpy(layer)

    def gradient(self, grad: np.ndarray) -> Tensor:
        gradient = self._gradient_at(self._last[0], grad)
        gradient[:, self.frozen] = 0
        return gradient

    def input_gradient(self, grad: np.ndarray) -> np.ndarray:
        return self.to_numpy(self._gradient_at(self._last[1], grad))

    def _gradient_at(self, tensor: Tensor, grad: np.ndarray) -> Tensor:
        outputs = self._last[2]
        return torch.autograd.grad(outputs, tensor, outputs.new_tensor(grad).reshape(outputs.shape))[0]


class TorchAdam(Adam):
    def __init__(self, parameters: Mapping[str, Tensor], max_norm: float | None = None) -> None:
        super().__init__(parameters, max_norm)
        self.optimiser = torch.optim.Adam(self.parameters, betas=(BETA1, BETA2), eps=EPSILON)

    def step(self, gradients: Sequence[Tensor], lr: float, seeds: slice) -> None:
        if self.max_norm:
            norms = torch.cat(list(gradients), 1).norm(dim=1, keepdim=True)
            gradients = [gradient * (self.max_norm / (norms + 1e-6)).clamp(max=1) for gradient in gradients]
        for k, parameter in enumerate(self.parameters):
            parameter.grad, count = gradients[k], torch.tensor(float(self.counts[0]))
            moments = {"exp_avg": self.means[k], "exp_avg_sq": self.squares[k]}
            self.optimiser.state[parameter] = moments | {"step": count}
        self.optimiser.param_groups[0]["lr"] = lr
        self.optimiser.step()
        self.counts += 1

    def state(self) -> dict[str, np.ndarray]:
        arrays = {name: rows.numpy(force=True) for name, rows in self._rows().items()}
        return arrays | {"adam.counts": self.counts}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.counts[...] = state["adam.counts"]
        for name, rows in self._rows().items():
            rows.copy_(torch.tensor(state[name]))

    def are_finite(self) -> np.ndarray:
        return torch.cat(self.parameters, 1).isfinite().all(1).numpy(force=True)
