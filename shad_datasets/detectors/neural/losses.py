"""The squared error of a last linear layer, which is far wider than the one before when there are many metrics.

The layer's output is made a few windows at a time, turned into its own gradient while it is in the cache, and dropped.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .layers import batch_for


class _LinearLoss(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, targets: Tensor, learns: bool) -> Tensor:
        total, by_inputs, by_weight = inputs.new_zeros(()), torch.empty_like(inputs), weight.new_zeros(weight.T.shape)
        size = batch_for(8 * inputs.shape[1] * len(weight))
        for part, target, by_part in zip(inputs.split(size), targets.split(size), by_inputs.split(size)):
            misses = (part @ weight.T).sub_(target)
            total += misses.flatten() @ misses.flatten()
            if learns:
                torch.matmul(misses, weight, out=by_part)
                by_weight.addmm_(part.flatten(0, 1).T, misses.flatten(0, 1))
        context.save_for_backward(by_inputs, by_weight)
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        by_inputs, by_weight = context.saved_tensors
        return by_inputs * (2 * gradients[0]), by_weight.T * (2 * gradients[0]), None, None


def linear_error(layer: nn.Linear, inputs: Tensor, targets: Tensor) -> Tensor:
    """`mse_loss(layer(inputs), targets)`. Both are `(window, time, value)`."""
    weight = torch.cat((layer.weight, layer.bias[:, None]), dim=1)
    with_ones = pad(inputs, (0, 1), value=1.0).contiguous()
    return _LinearLoss.apply(with_ones, weight, targets, torch.is_grad_enabled()) / targets.numel()
