"""A narrow linear layer and its ReLU over very many rows, as one step on a CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .compiled import ZERO, Array, array, compiled, is_narrow
from .products import multiply

_BLOCK = 96  # rows


@compiled
def _forward(inputs: Array, transposed: Array, bias: Array, floor: np.float32, outputs: Array) -> None:
    for first in range(0, len(inputs), _BLOCK):
        block = outputs[first : first + _BLOCK]
        multiply(inputs[first : first + _BLOCK], transposed, block, False)
        for row in range(len(block)):
            for i in range(len(bias)):
                block[row, i] = np.maximum(block[row, i] + bias[i], floor)


@compiled
def _backward(inputs: Array, weight: Array, floor: np.float32, outputs: Array, by_outputs: Array) -> tuple[Array, ...]:
    by_inputs, by_weight = np.empty_like(inputs), np.zeros_like(weight)
    passed, by_biases = np.empty_like(outputs[:_BLOCK]), np.zeros_like(outputs[:_BLOCK])
    for first in range(0, len(inputs), _BLOCK):
        block = slice(first, first + _BLOCK)
        own, gradient, flat, total = (
            outputs[block].ravel(),
            by_outputs[block].ravel(),
            passed.ravel(),
            by_biases.ravel(),
        )
        for i in range(len(own)):
            flat[i] = ZERO if own[i] <= floor else gradient[i]
            total[i] += flat[i]
        multiply(passed[: len(inputs) - first], weight, by_inputs[block], False)
        multiply(passed[: len(inputs) - first].T, inputs[block], by_weight, True)
    return by_inputs, by_weight, by_biases


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor, floor: np.float32) -> Tensor:
        outputs = rows.new_empty(len(rows), len(weight))
        context.arrays = array(rows), array(weight), floor, array(outputs)
        _forward(context.arrays[0], array(weight.T), array(bias), floor, array(outputs))
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        by_inputs, by_weight, by_biases = map(torch.from_numpy, _backward(*context.arrays, array(gradients[0])))
        return by_inputs, by_weight, by_biases.sum(dim=0), None


class NarrowLinear(nn.Linear):
    """`nn.Linear`, with a ReLU behind it if it is `rectified`."""

    def __init__(self, inputs: int, outputs: int, rectified: bool) -> None:
        super().__init__(inputs, outputs)
        self.rectified = rectified

    def forward(self, values: Tensor) -> Tensor:
        if is_narrow(values, max(self.weight.shape)):
            floor = np.float32(0 if self.rectified else -np.inf)
            return _Layer.apply(values.flatten(0, -2), self.weight, self.bias, floor).unflatten(0, values.shape[:-1])
        outputs = super().forward(values)
        return outputs.relu() if self.rectified else outputs
