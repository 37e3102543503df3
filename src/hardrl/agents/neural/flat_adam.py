"""Adam on one vector that holds all of a network's weights."""

import math
from collections.abc import Iterable

import torch
from torch.optim.adam import adam


class FlatAdam:
    """PyTorch's Adam without `torch.optim.Adam`, whose bookkeeping outweighs the update of a small network.

    The parameters and their gradients become views of two vectors. benchmarks/neural.py measures the gain.
    """

    def __init__(self, parameters: Iterable[torch.nn.Parameter], lr: float, eps: float = 1e-8) -> None:
        parts = list(parameters)
        self._weights = torch.cat([part.detach().flatten() for part in parts])
        self._gradient = torch.zeros_like(self._weights)
        sizes = [part.numel() for part in parts]
        for part, weights, gradient in zip(
            parts, self._weights.split(sizes), self._gradient.split(sizes), strict=True
        ):
            part.data, part.grad = weights.view_as(part), gradient.view_as(part)
        self.param_groups = [{"lr": lr}]  # where Stable-Baselines3 sets the rate
        self._mean, self._square = torch.zeros_like(self._weights), torch.zeros_like(self._weights)
        self._eps, self._steps = eps, torch.zeros(())

    def descend(self, loss: torch.Tensor, max_norm: float = math.inf) -> None:
        """One step on the gradient of `loss`, cut to `max_norm` as `clip_grad_norm_` cuts it."""
        gradient = self._gradient.zero_()
        loss.backward()
        if (shrink := max_norm / (math.sqrt(gradient.dot(gradient)) + 1e-6)) < 1:
            gradient.mul_(shrink)
        adam(
            [self._weights], [gradient], [self._mean], [self._square], [], [self._steps], fused=True,
            lr=self.param_groups[0]["lr"], beta1=0.9, beta2=0.999, eps=self._eps, weight_decay=0.0,
            amsgrad=False, maximize=False,
        )  # fmt: skip
