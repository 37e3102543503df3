"""AlphaZero's policy and value network."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch.nn import functional

from hardrl.agents.neural.flat_adam import FlatAdam
from hardrl.envs.dynamics import Array


class PolicyValueNetwork:
    """A ReLU network that gives A logits and a value. Untrained, it is uniform and 0 everywhere."""

    def __init__(self, inputs: int, hidden: Sequence[int], num_actions: int, learning_rate: float) -> None:
        self._layers = [torch.nn.Linear(*widths) for widths in pairwise([inputs, *hidden, num_actions + 1])]
        for part in self._layers[-1].parameters():
            torch.nn.init.zeros_(part)
        self._optimizer = FlatAdam(
            (part for layer in self._layers for part in layer.parameters()), learning_rate
        )
        # Views of the same memory: on a search's small batches, NumPy has a fraction of PyTorch's overhead.
        self._arrays = [
            (layer.weight.detach().numpy().T, layer.bias.detach().numpy()) for layer in self._layers
        ]

    def evaluate(self, inputs: Array) -> tuple[Array, Array]:
        """The priors p, float32 [B, A], and the values v, float64 [B]."""
        *hidden, (last_weights, last_bias) = self._arrays
        for weights, bias in hidden:
            inputs = np.maximum(inputs @ weights + bias, 0)
        outputs = inputs @ last_weights + last_bias
        logits = outputs[:, :-1]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True), outputs[:, -1].astype(np.float64)

    def fit(self, inputs: Array, policies: Array, returns: Array) -> None:
        """One step on the loss (z − v)² − π·log p, for the search policies π [B, A] and the returns z [B]."""
        *hidden, last = self._layers
        features = torch.from_numpy(inputs)
        for layer in hidden:
            features = layer(features).relu()
        outputs = last(features)
        value_loss = functional.mse_loss(outputs[:, -1], torch.from_numpy(returns))
        policy_loss = functional.cross_entropy(outputs[:, :-1], torch.from_numpy(policies))
        self._optimizer.descend(value_loss + policy_loss)
