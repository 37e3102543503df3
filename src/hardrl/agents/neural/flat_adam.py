"""Adam on one vector that holds all of a network's weights."""

import math
from collections.abc import Iterable, Iterator

import torch


class FlatAdam:
    """The update of `torch.optim.Adam`, which on a small network spends most of its time on bookkeeping.

    The parameters and their gradients become views of `weights` and `weights.grad`. benchmarks/neural.py
    measures the gain.
    """

    def __init__(self, parameters: Iterable[torch.nn.Parameter], lr: float, eps: float = 1e-8) -> None:
        parts = list(parameters)
        self.weights = torch.cat([part.detach().flatten() for part in parts])
        self.weights.grad = self._gradient = torch.zeros_like(self.weights)
        sizes = [part.numel() for part in parts]
        for part, weights, gradient in zip(
            parts, self.weights.split(sizes), self._gradient.split(sizes), strict=True
        ):
            part.data, part.grad = weights.view_as(part), gradient.view_as(part)
        self.param_groups = [{"lr": lr}]  # where Stable-Baselines3 sets the rate
        self._mean, self._square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self._eps, self._steps = eps, 0

    def parameters(self) -> Iterator[torch.Tensor]:
        yield self.weights

    def zero_grad(self) -> None:
        self._gradient.zero_()

    def step(self) -> None:
        """w ← w − α·m̂ / (√v̂ + ε), with m̂ = m / (1 − 0.9^t) and v̂ = v / (1 − 0.999^t)."""
        self._steps += 1
        gradient, rate = self._gradient, self.param_groups[0]["lr"]
        self._mean.lerp_(gradient, 0.1)
        self._square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
        root = math.sqrt(1 - 0.999**self._steps)
        scale = self._square.sqrt().add_(self._eps * root)
        self.weights.addcdiv_(self._mean, scale, value=-rate * root / (1 - 0.9**self._steps))
