"""Fully connected networks, run without the bookkeeping that outweighs a small network's arithmetic."""

import copy
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces

from hardrl.envs.dynamics import Array
from hardrl.tasks.flat import Flattener
from hardrl.types import Space

_WIDE, _SPARSE = 512, 32  # inputs, and inputs for each one that is not zero


class Mlp:
    """The linear layers among `modules`, with `activation` between them.

    It shares the memory of their weights and gradients, so it is made after `FlatAdam` has moved these.
    """

    def __init__(
        self, modules: Iterable[torch.nn.Module], activation: Callable[[torch.Tensor], torch.Tensor]
    ) -> None:
        self._layers: list[tuple[torch.Tensor, torch.Tensor]] = [
            (_transposed(one.weight), one.bias) for one in modules if isinstance(one, torch.nn.Linear)
        ]
        self._activation = activation

    def __call__(self, inputs: Array) -> torch.Tensor:
        """The outputs for float32 `inputs` [B, width]."""
        (weight, bias), *later = self._layers
        if (columns := _used_columns(inputs)) is not None:
            inputs = inputs.take(columns, 1)
            weight = weight.t().index_select(1, torch.from_numpy(columns)).t()  # in the order of its memory
        outputs = torch.addmm(bias, torch.from_numpy(inputs), weight)
        for weight, bias in later:
            outputs = torch.addmm(bias, self._activation(outputs), weight)
        return outputs

    def detached(self) -> Self:
        """The same network, whose outputs have no gradient. That is quicker than `torch.no_grad`."""
        twin = copy.copy(self)
        twin._layers = [(weight.detach(), bias.detach()) for weight, bias in self._layers]
        return twin


def _transposed(weight: torch.Tensor) -> torch.Tensor:
    """A leaf on the memory of `weight` and of its gradient, so that autograd has no transpose to undo."""
    leaf = weight.detach().t().requires_grad_()
    leaf.grad = None if weight.grad is None else weight.grad.t()
    return leaf


def _used_columns(inputs: Array) -> Array | None:
    """The columns that are not all zero, if leaving out the others pays, as it does on wide one-hot rows."""
    if (width := inputs.shape[1]) < _WIDE or _SPARSE * np.count_nonzero(inputs[:1]) > width:
        return None
    columns = np.flatnonzero(inputs.any(axis=0))
    return columns if 4 * len(columns) < width else None


class Encoder:
    """Observations as the float32 rows [B, width] that Stable-Baselines3 gives to its first layer."""

    def __init__(self, space: Space) -> None:
        self.width = spaces.flatdim(space)
        parts = space.items() if isinstance(space, spaces.Dict) else [(None, space)]
        self._parts = [
            (key, np.asarray if isinstance(part, spaces.Box) else Flattener(part), spaces.flatdim(part))
            for key, part in parts
        ]

    def __call__(self, observations: Any) -> Array:
        columns = [
            flatten(observations if key is None else observations[key]).reshape(-1, width)
            for key, flatten, width in self._parts
        ]
        rows = columns[0] if len(columns) == 1 else np.concatenate(columns, axis=1)
        return rows.astype(np.float32, copy=False)
