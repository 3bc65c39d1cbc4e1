"""A batch norm and a ReLU on `(row, channel)`, in half as many passes over the rows as torch makes on a CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .compiled import ZERO, Array, array, compiled, on_cpu


@compiled
def _means(values: Array, others: Array, scale: Array, shift: Array) -> Array:
    """Each channel's mean of `values` and of their products with `others`. Where the ReLU is shut they count as 0."""
    totals = np.zeros((2, values.shape[1]))
    for row in range(len(values)):
        for c in range(values.shape[1]):
            value = values[row, c] if others[row, c] * scale[c] + shift[c] > ZERO else ZERO
            totals[0, c] += value
            totals[1, c] += np.float64(value) * others[row, c]
    return totals / len(values)


@compiled
def _rectify(values: Array, scale: Array, shift: Array, out: Array) -> None:
    for row in range(len(values)):
        for c in range(values.shape[1]):
            out[row, c] = np.maximum(values[row, c] * scale[c] + shift[c], ZERO)


@compiled
def _through(
    gradient: Array, values: Array, scale: Array, shift: Array, slope: Array, offset: Array, out: Array
) -> None:
    for row in range(len(values)):
        for c in range(values.shape[1]):
            passed = gradient[row, c] if values[row, c] * scale[c] + shift[c] > ZERO else ZERO
            out[row, c] = scale[c] * passed - slope[c] * values[row, c] - offset[c]


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, norm: Any, rows: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
        values = array(rows)
        mean, precision = moments(
            norm, len(values), lambda: _means(values, values, np.zeros_like(array(gain)), np.ones_like(array(gain)))
        )
        scale = array(gain) * precision
        affine, out = (np.float32(scale), np.float32(array(bias) - mean * scale)), np.empty_like(values)
        _rectify(values, *affine, out)
        context.arrays = values, mean, precision, affine
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (values, mean, precision, affine), gradient = context.arrays, array(gradients[0])
        by_bias, with_values = _means(gradient, values, *affine)
        by_gain, out = (with_values - mean * by_bias) * precision, np.empty_like(values)
        slope = affine[0] * precision * by_gain
        _through(gradient, values, *affine, np.float32(slope), np.float32(affine[0] * by_bias - mean * slope), out)
        return (
            None,
            torch.from_numpy(out),
            *(gradients[0].new_tensor(part * len(values)) for part in (by_gain, by_bias)),
        )


def moments(norm: Any, count: int, measure: Callable[[], Array]) -> tuple[Array, Array]:
    """The mean and the inverse deviation that a batch norm uses.

    In training it tracks those of this batch, whose means and mean squares over `count` values `measure` gives.
    """
    mean, variance = array(norm.running_mean), array(norm.running_var)
    if norm.training:
        mean, square = measure()
        variance = np.maximum(square - mean**2, 0)
        norm.running_mean.lerp_(norm.running_mean.new_tensor(mean), norm.momentum)
        norm.running_var.lerp_(norm.running_var.new_tensor(variance * count / (count - 1)), norm.momentum)
    return mean, (variance.astype(float) + norm.eps) ** -0.5


def compiles(norm: nn.Module, values: Tensor) -> bool:
    """A compiled gradient is that of a norm in training."""
    return on_cpu(values) and (norm.training or not torch.is_grad_enabled())


class RectifiedNorm(nn.BatchNorm1d):
    """Over the last axis, with a ReLU behind it."""

    def forward(self, values: Tensor) -> Tensor:
        rows = values.flatten(0, -2)
        if compiles(self, values):
            return _Step.apply(self, rows, self.weight, self.bias).view_as(values)
        return super().forward(rows).relu().view_as(values)
