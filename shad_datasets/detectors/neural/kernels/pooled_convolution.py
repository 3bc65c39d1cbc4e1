"""A convolution of three taps, the larger of each two rows, and a ReLU, as one step on a CPU.

Only about one output in four passes both the pooling and the ReLU, so the gradient is worked out for those alone.
Arrays are `(window, time, channel)`.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool1d, pad

from ..layers import convolve_rows
from ..overlap import distinct_rows
from .compiled import ZERO, Array, array, compiled, is_narrow
from .products import copy, multiply

_BLOCK = 204  # rows whose product is held at once


@compiled
def _pool(taps: Array, step: int, length: int, bias: Array, pooled: Array, second_won: Array) -> None:
    """`taps` is `(row, tap, channel)`: what a row adds to the next one's output, to its own, and to the one before."""
    outputs = np.empty((length + 1, len(bias)), np.float32)
    for window in range(len(pooled)):
        first = window * step
        for t in range(length):
            before, after = max(t - 1, 0), min(t + 1, length - 1)
            has_before, has_after = before < t, after > t
            for channel in range(len(bias)):
                early, late = taps[first + before, 0, channel], taps[first + after, 2, channel]
                beside = (early if has_before else ZERO) + (late if has_after else ZERO)
                outputs[t, channel] = taps[first + t, 1, channel] + beside + bias[channel]
        for t in range(pooled.shape[1]):
            second = min(2 * t + 1, length - 1)  # an odd row at the end is paired with itself
            for channel in range(len(bias)):
                one, other = outputs[2 * t, channel], outputs[second, channel]
                second_won[window, t, channel] = other > one
                pooled[window, t, channel] = np.maximum(np.maximum(one, other), ZERO)


@compiled
def _forward(rows: Array, step: int, length: int, weight: Array, bias: Array, pooled: Array, second_won: Array) -> None:
    """A window of `length` rows begins every `step` rows. `weight` is `(input, tap and output)`."""
    count = max(1, _BLOCK // step)
    taps = np.empty(((count - 1) * step + length, weight.shape[1]), np.float32)
    for first in range(0, len(pooled), count):
        own, windows = rows[first * step :][: len(taps)], slice(first, first + count)
        multiply(own, weight, taps[: len(own)], False)
        _pool(taps.reshape((len(taps), 3, len(bias))), step, length, bias, pooled[windows], second_won[windows])


@compiled
def _backward(
    inputs: Array, length: int, weight: Array, by_pooled: Array, second_won: Array, by_inputs: Array
) -> Array:
    """The gradient of `weight`, which is `(output, tap and input)`. `by_inputs` is filled in, unless it is empty."""
    width, run, by_weight = weight.shape[1] // 3, np.uintp(weight.shape[1]), np.zeros_like(weight)
    # One window between two rows of zeros, so that the three rows under each output are one run.
    rows, by_rows = np.zeros((length + 2, width), np.float32), np.zeros((length + 2, width), np.float32)
    flat, by_flat = rows.ravel(), by_rows.ravel()
    # Unsigned places spare the loops a check for negative ones.
    starts, factors = np.zeros(length + 4, np.uintp), np.zeros(length + 4, np.float32)
    for window in range(len(inputs)):
        copy(inputs[window], rows[1:-1])
        for channel in range(len(weight)):
            count = 0
            for t in range(by_pooled.shape[1]):
                starts[count] = (2 * t + second_won[window, t, channel]) * width
                factors[count] = by_pooled[window, t, channel]
                count += by_pooled[window, t, channel] != 0
            factors[count] = factors[count + 1] = factors[count + 2] = 0
            for k in range(0, count, 4):  # four at a time, for fewer passes over the total
                a, b, c, d = starts[k], starts[k + 1], starts[k + 2], starts[k + 3]
                by_a, by_b, by_c, by_d = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
                for i in range(run):
                    total = by_weight[channel, i] + by_a * flat[a + i] + by_b * flat[b + i]
                    by_weight[channel, i] = total + by_c * flat[c + i] + by_d * flat[d + i]
            for k in range(count if by_inputs.size else 0):
                start, factor = starts[k], factors[k]
                for i in range(run):
                    by_flat[start + i] += factor * weight[channel, i]
        if by_inputs.size:
            copy(by_rows[1:-1], by_inputs[window])
            by_flat[:] = 0
    return by_weight


class _Stage(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, length: int) -> Tensor:
        rows, step = distinct_rows(inputs)
        pooled = inputs.new_empty(len(inputs), (length + 1) // 2, len(weight))
        context.second_won, context.length = np.empty(pooled.shape, bool), length
        _forward(
            array(rows),
            step,
            length,
            *map(array, (weight.permute(1, 2, 0).flatten(1), bias, pooled)),
            context.second_won,
        )
        context.save_for_backward(inputs, weight, pooled)
        return pooled

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, pooled = context.saved_tensors
        by_pooled, wanted = pooled.sign().mul_(gradients[0]), context.needs_input_grad[0]
        by_inputs = inputs.new_zeros(len(inputs) if wanted else 0, *inputs.shape[1:])
        # Rows of a multiple of eight values all begin where a CPU reads fastest.
        aligned = pad(weight.mT, (0, -inputs.shape[2] % 8)).flatten(1)
        by_weight = _backward(
            array(inputs), context.length, array(aligned), array(by_pooled), context.second_won, array(by_inputs)
        )
        by_taps = torch.from_numpy(by_weight).unflatten(1, (3, -1))[..., : inputs.shape[2]]
        return by_inputs if wanted else None, by_taps.mT, by_pooled.sum(dim=(0, 1)), None


def convolve_and_pool(convolution: nn.Conv1d, inputs: Tensor, length: int) -> Tensor:
    """For the first `length` rows of each window, with zeros beyond their ends."""
    if is_narrow(inputs, convolution.out_channels):
        return _Stage.apply(inputs, convolution.weight, convolution.bias, length)
    return max_pool1d(convolve_rows(convolution, inputs[:, :length]).mT, 2, ceil_mode=True).relu().mT
