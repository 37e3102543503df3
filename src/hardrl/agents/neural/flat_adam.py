"""Adam on one vector that holds all of a network's weights."""

import math
from collections.abc import Iterable

import numpy as np
import torch


class FlatAdam:
    """The update of `torch.optim.Adam`, which on a small network spends most of its time on bookkeeping.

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
        self._eps, self._steps = eps, 0

    def descend(self, loss: torch.Tensor, max_norm: float = math.inf) -> None:
        """w ← w − α·m̂ / (√v̂ + ε), with m̂ = m / (1 − 0.9^t) and v̂ = v / (1 − 0.999^t).

        The gradient of `loss` is first cut to `max_norm`, as `torch.nn.utils.clip_grad_norm_` cuts it.
        """
        gradient, rate = self._gradient.zero_(), self.param_groups[0]["lr"]
        loss.backward()
        if (shrink := max_norm / (math.sqrt(gradient.dot(gradient)) + 1e-6)) < 1:
            gradient.mul_(shrink)
        self._steps += 1
        self._mean.lerp_(gradient, 0.1)
        self._square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
        root = math.sqrt(1 - 0.999**self._steps)
        # PyTorch's root takes several times as long where many entries are 0.
        scale = torch.from_numpy(np.sqrt(self._square.numpy())).add_(self._eps * root)
        self._weights.addcdiv_(self._mean, scale, value=-rate * root / (1 - 0.9**self._steps))
