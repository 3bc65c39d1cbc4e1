"""A convolution over a handful of channels, with its batch norm and GELU, as one step on a CPU.

Torch's kernels are made for many channels, and each of them passes over all the values. Arrays are
`(series, channel, time)`.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from .compiled import HALF, ONE, ZERO, Array, array, compiled, compiled_sum, exp, quartic, single
from .rectified_norm import compiles, moments

# The normal distribution as a ratio of two polynomials, fitted for the least largest error up to the limit: 7e-8.
_LIMIT = single(5.3)
_ABOVE = tuple(map(single, (3.98941826e-1, 5.20708714e-2, 5.69943111e-3, 3.41627755e-4, 6.26489852e-6)))
_BELOW = tuple(map(single, (2.97181660e-1, 3.88300290e-2, 2.86350863e-3, 1.22535581e-4, 5.29833195e-7)))
_PEAK_DENSITY = single((2 * np.pi) ** -0.5)


@compiled
def _share_below(x: single) -> single:
    near = min(max(x, -_LIMIT), _LIMIT)
    square = near * near
    share = HALF + near * quartic(square, _ABOVE) / (ONE + square * quartic(square, _BELOW))
    return ZERO if x < -_LIMIT else share


@compiled
def _copy_inside(padded: Array, series: Array) -> None:
    for channel in range(len(series)):
        for t in range(series.shape[1]):
            padded[channel, t + 1] = series[channel, t]


@compiled
def _add_convolution(inputs: Array, weight: Array, outputs: Array) -> None:
    padded = np.zeros((inputs.shape[1], inputs.shape[2] + 2), np.float32)
    for n in range(len(inputs)):
        _copy_inside(padded, inputs[n])
        for out in range(weight.shape[0]):
            for c in range(weight.shape[1]):
                before, own, after = weight[out, c, 0], weight[out, c, 1], weight[out, c, 2]
                for t in range(inputs.shape[2]):
                    outputs[n, out, t] += before * padded[c, t] + own * padded[c, t + 1] + after * padded[c, t + 2]


@compiled_sum
def _weight_gradient(inputs: Array, by_outputs: Array) -> Array:
    padded = np.zeros((inputs.shape[1], inputs.shape[2] + 2), np.float32)
    by_weight = np.zeros((by_outputs.shape[1], inputs.shape[1], 3))
    for n in range(len(inputs)):
        _copy_inside(padded, inputs[n])
        for out in range(by_weight.shape[0]):
            for c in range(by_weight.shape[1]):
                before = own = after = ZERO
                for t in range(inputs.shape[2]):
                    before += by_outputs[n, out, t] * padded[c, t]
                    own += by_outputs[n, out, t] * padded[c, t + 1]
                    after += by_outputs[n, out, t] * padded[c, t + 2]
                by_weight[out, c, 0] += before
                by_weight[out, c, 1] += own
                by_weight[out, c, 2] += after
    return by_weight.astype(np.float32)


@compiled_sum
def _channel_means(values: Array, others: Array) -> Array:
    """For each channel, the mean of `values` and that of their products with `others`."""
    totals = np.zeros((2, values.shape[1]))
    for n in range(len(values)):
        for c in range(values.shape[1]):
            plain = products = ZERO
            for t in range(values.shape[2]):
                plain += values[n, c, t]
                products += values[n, c, t] * others[n, c, t]
            totals[0, c] += plain
            totals[1, c] += products
    return totals / (len(values) * values.shape[2])


@compiled
def _activate(values: Array, scale: Array, shift: Array, outputs: Array, slopes: Array) -> None:
    """The GELU, and its slopes unless those are empty."""
    for n in range(len(values)):
        for c in range(values.shape[1]):
            own_scale, own_shift = single(scale[c]), single(shift[c])
            if slopes.size:
                for t in range(values.shape[2]):
                    x = values[n, c, t] * own_scale + own_shift
                    share = _share_below(x)
                    outputs[n, c, t], slopes[n, c, t] = x * share, share + x * _PEAK_DENSITY * exp(-HALF * x * x)
            else:
                for t in range(values.shape[2]):
                    x = values[n, c, t] * own_scale + own_shift
                    outputs[n, c, t] = x * _share_below(x)


@compiled
def _through_norm(gradient: Array, values: Array, scale: Array, by_value: Array, shift: Array) -> None:
    for n in range(len(values)):
        for c in range(values.shape[1]):
            own_scale, own_by_value, own_shift = single(scale[c]), single(by_value[c]), single(shift[c])
            for t in range(values.shape[2]):
                gradient[n, c, t] = own_scale * gradient[n, c, t] - own_by_value * values[n, c, t] - own_shift


class _Stage(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, norm: Any, inputs: Tensor, added: Tensor | None, *parameters: Tensor) -> Tensor:
        series, weight, gain, bias = map(array, (inputs, *parameters))
        shape = len(series), len(weight), series.shape[2]
        values = np.zeros(shape, np.float32) if added is None else array(added).copy()
        _add_convolution(series, weight, values)
        mean, precision = moments(norm, values[:, 0].size, lambda: _channel_means(values, values))
        scale, outputs, slopes = (
            gain * precision,
            np.empty_like(values),
            np.empty_like(values[: None if norm.training else 0]),
        )
        _activate(values, scale, bias - mean * scale, outputs, slopes)
        context.arrays = series, weight, values, slopes, mean, precision, scale
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        series, weight, values, slopes, mean, precision, scale = context.arrays
        gradient = array(gradients[0]) * slopes
        by_bias, with_values = _channel_means(gradient, values)
        by_gain = (with_values - mean * by_bias) * precision
        by_value = scale * precision * by_gain
        _through_norm(gradient, values, scale, by_value, scale * by_bias - mean * by_value)
        by_series = None
        if context.needs_input_grad[1]:
            by_series = torch.from_numpy(np.zeros_like(series))
            _add_convolution(gradient, weight.swapaxes(0, 1)[..., ::-1].copy(), array(by_series))
        by_norm = (gradients[0].new_tensor(part * values[:, 0].size) for part in (by_gain, by_bias))
        return None, by_series, None, torch.from_numpy(_weight_gradient(series, gradient)), *by_norm


def convolve_and_activate(
    convolution: nn.Conv1d, norm: nn.Module, inputs: Tensor, added: Tensor | None = None
) -> Tensor:
    """`gelu(norm(convolution(inputs) + added))`, for one or three taps and no bias. `added` must need no gradient."""
    if not compiles(norm, inputs):
        return gelu(norm(convolution(inputs) if added is None else convolution(inputs) + added))
    weight = pad(convolution.weight, (1, 1)) if convolution.kernel_size == (1,) else convolution.weight
    return _Stage.apply(norm, inputs, added, weight, norm.weight, norm.bias)
