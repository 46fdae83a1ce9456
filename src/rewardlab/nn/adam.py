"""Adam over stacked seeds."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """torch's fused Adam as a function: making a `torch.optim.Adam` imports the compiler, for 1.5 s."""

    def __init__(self, parameters: Mapping[str, Tensor], max_norm: float | None) -> None:
        self.names, self.parameters, self.max_norm = list(parameters), list(parameters.values()), max_norm
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.counts = [parameter.new_zeros(()) for parameter in self.parameters]

    def step(self, losses: Tensor, lr: float) -> None:
        """Descend each seed's mean of [seeds, samples]. No seed's loss depends on another's weights."""
        gradients = list(torch.autograd.grad(losses.sum() / losses.shape[1], self.parameters))
        with torch.no_grad():
            if self.max_norm:
                norms = torch.cat(gradients, 1).norm(dim=1, keepdim=True)
                scale = (self.max_norm / (norms + 1e-6)).clamp(max=1)
                gradients = [gradient.mul_(scale) for gradient in gradients]
            adam(
                *(self.parameters, gradients, self.means, self.squares, [], self.counts),
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=lr,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )

    def tensors(self) -> dict[str, Tensor]:
        tensors = {}
        for k, name in enumerate(self.names):
            tensors[f"adam.weights.{name}"] = self.parameters[k]
            tensors[f"adam.means.{name}"] = self.means[k]
            tensors[f"adam.squares.{name}"] = self.squares[k]
            tensors[f"adam.counts.{name}"] = self.counts[k]
        return tensors
