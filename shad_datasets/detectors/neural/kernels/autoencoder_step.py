"""The autoencoder's training loss and its gradient, in one pass on a CPU.

Its layers are so small that torch would spend two thirds of a step between them. Arrays are `(feature, window)`, so
that what a batch norm averages is one run of memory. `sizes` are the widths, from the input's to the output's.
"""

from typing import Any

import numpy as np
import torch
from numba.extending import register_jitable
from torch import Tensor

from .compiled import ONE, ZERO, Array, array, compiled, compiled_sum, single
from .products import multiply, transposed

# Those of torch's batch norm.
_EPSILON, _MOMENTUM = single(1e-5), single(0.1)


@register_jitable
def layer_of(weights: Any, sizes: Array, index: int) -> tuple[Any, Any]:
    """One layer's part of all the weights: its matrix, and the rows of its bias and its norm's gain and shift.

    The last layer has no norm.
    """
    start = ((sizes[:index] + 3) * sizes[1 : index + 1]).sum()
    inputs, outputs = sizes[index], sizes[index + 1]
    middle = start + inputs * outputs
    return weights[start:middle].reshape(outputs, inputs), weights[middle : middle + 3 * outputs].reshape(-1, outputs)


@compiled_sum
def _activate(values: Array, vectors: Array, kept: Array, scale: single, running: Array, precisions: Array) -> Array:
    """Batch norm, ReLU and dropout. `values`, which lack their bias, are left standardised."""
    count, outputs = values.shape[1], np.empty_like(values)
    for feature in range(len(values)):
        mean = variance = ZERO
        for window in range(count):
            mean += values[feature, window]
        mean /= single(count)
        for window in range(count):
            variance += (values[feature, window] - mean) ** 2
        running[0, feature] += _MOMENTUM * (mean + vectors[0, feature] - running[0, feature])
        running[1, feature] += _MOMENTUM * (variance / single(count - 1) - running[1, feature])
        precisions[feature] = precision = ONE / np.sqrt(variance / single(count) + _EPSILON)
        gain, shift = vectors[1, feature], vectors[2, feature]
        for window in range(count):
            values[feature, window] = standard = (values[feature, window] - mean) * precision
            outputs[feature, window] = max(standard * gain + shift, ZERO) * (scale if kept[feature, window] else ZERO)
    return outputs


@compiled_sum
def _activate_back(
    gradient: Array, standard: Array, outputs: Array, factors: Array, scale: single, by_vectors: Array
) -> None:
    """`gradient` goes from that of the outputs to that of the values. The bias has none, as the norm takes it away."""
    count = standard.shape[1]
    for feature in range(len(standard)):
        plain = weighted = ZERO
        for window in range(count):
            gradient[feature, window] *= scale if outputs[feature, window] > ZERO else ZERO
            plain += gradient[feature, window]
            weighted += gradient[feature, window] * standard[feature, window]
        by_vectors[1, feature], by_vectors[2, feature] = weighted, plain
        mean, slope, factor = plain / single(count), weighted / single(count), factors[feature]
        for window in range(count):
            gradient[feature, window] = factor * (gradient[feature, window] - mean - slope * standard[feature, window])


@compiled_sum
def _squared_error(outputs: Array, bias: Array, wanted: Array, by_bias: Array) -> float:
    """The mean. `outputs`, which lack their bias, are overwritten with its gradient."""
    error, factor = 0.0, single(2 / outputs.size)
    for feature in range(len(outputs)):
        plain = squares = ZERO
        for window in range(outputs.shape[1]):
            miss = outputs[feature, window] + bias[feature] - wanted[feature, window]
            outputs[feature, window], plain, squares = factor * miss, plain + miss, squares + miss * miss
        error, by_bias[feature] = error + float(squares), factor * plain
    return error / outputs.size


@compiled
def _product(left: Array, right: Array) -> Array:
    out = np.empty((len(left), right.shape[1]), np.float32)
    multiply(left, right, out, False)
    return out


@compiled
def _step(rows: Array, weights: Array, running: Array, kept: Array, sizes: Array, scale: single) -> tuple[float, Array]:
    by_weights, precisions, last = np.zeros_like(weights), np.empty_like(running[0]), len(sizes) - 2
    inputs, values, ends = [transposed(rows)], [], np.cumsum(sizes[1:])
    for index in range(last + 1):
        matrix, vectors = layer_of(weights, sizes, index)
        values.append(_product(matrix, inputs[index]))
        if index < last:
            own = slice(ends[index] - len(matrix), ends[index])
            inputs.append(_activate(values[index], vectors, kept[own], scale, running[:, own], precisions[own]))
    gradient = values[last]
    error = _squared_error(gradient, vectors[0], inputs[0], layer_of(by_weights, sizes, last)[1][0])
    for index in range(last, -1, -1):
        (matrix, vectors), (by_matrix, by_vectors) = layer_of(weights, sizes, index), layer_of(by_weights, sizes, index)
        if index < last:
            factors = vectors[1] * precisions[ends[index] - len(matrix) : ends[index]]
            _activate_back(gradient, values[index], inputs[index + 1], factors, scale, by_vectors)
        multiply(gradient, transposed(inputs[index]) if index else rows, by_matrix, False)
        if index:
            gradient = _product(matrix.T, gradient)
    return error, by_weights


class TrainingLoss(torch.autograd.Function):
    """From the rows, the weights, the norms' running means and variances, and what dropout keeps of each feature."""

    @staticmethod
    def forward(context: Any, sizes: Array, scale: float, *tensors: Tensor) -> Tensor:
        error, context.gradient = _step(*map(array, tensors), sizes, single(scale))
        return tensors[0].new_tensor(error)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, torch.from_numpy(context.gradient * gradients[0].item()), None, None
