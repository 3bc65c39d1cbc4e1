"""Losses on a network's last linear layer, which is far wider than the one before when there are many metrics.

The layer's output is made a few windows at a time, turned into its own gradient while it is in the cache, and dropped.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .layers import batch_for

# From a layer's outputs and their targets to the summed loss. It overwrites the outputs with their gradient.
CellLoss = Callable[[Tensor, Tensor], Tensor]


def half_squared_error(outputs: Tensor, targets: Tensor) -> Tensor:
    misses = outputs.sub_(targets).flatten()
    return misses @ misses / 2


class _LinearLoss(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, targets: Tensor, loss: CellLoss, learns: bool) -> Tensor:
        total, by_inputs, by_weight = inputs.new_zeros(()), torch.empty_like(inputs), weight.new_zeros(weight.T.shape)
        size = batch_for(8 * inputs.shape[1] * len(weight))
        for part, target, by_part in zip(inputs.split(size), targets.split(size), by_inputs.split(size)):
            outputs = part @ weight.T
            total += loss(outputs, target)
            if learns:
                torch.matmul(outputs, weight, out=by_part)
                by_weight.addmm_(part.flatten(0, 1).T, outputs.flatten(0, 1))
        context.save_for_backward(by_inputs, by_weight)
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        by_inputs, by_weight = context.saved_tensors
        return by_inputs * gradients[0], by_weight.T * gradients[0], None, None, None


def linear_loss(layer: nn.Linear, inputs: Tensor, targets: Tensor, loss: CellLoss) -> Tensor:
    """`loss(layer(inputs), targets)`, as a mean over the targets' cells. Both are `(window, time, value)`."""
    weight = torch.cat((layer.weight, layer.bias[:, None]), dim=1)
    with_ones = pad(inputs, (0, 1), value=1.0).contiguous()
    return _LinearLoss.apply(with_ones, weight, targets, loss, torch.is_grad_enabled()) / targets.numel()
