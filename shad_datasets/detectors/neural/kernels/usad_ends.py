"""USAD's first and last layers, which meet every cell of a window and so are nearly all of its work.

`cells` is `(cell, window)`, so that a block of cells is one run of memory. On a CPU each block goes through all of its
steps while it is in the cache. A `reader` is the first layer's weight, as `(cell, hidden)`.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from ..layers import UnitRange
from .compiled import ONE, ZERO, Array, array, compiled, compiled_sum, is_narrow, on_cpu, room, sigmoid, single
from .products import multiply, transpose

_BLOCK = 48  # cells


@compiled
def _scale_and_transpose(windows: Array, factor: Array, shift: Array, cells: Array) -> None:
    scaled = np.empty((len(windows), len(factor)), np.float32)
    for t in range(windows.shape[1]):
        for window in range(len(windows)):
            for metric in range(len(factor)):
                scaled[window, metric] = windows[window, t, metric] * factor[metric] + shift[metric]
        transpose(scaled, cells[t])


@compiled
def _read(cells: Array, reader: Array) -> Array:
    product = np.zeros((cells.shape[1], reader.shape[1]), np.float32)
    for first in range(0, len(cells), _BLOCK):
        multiply(cells[first : first + _BLOCK].T, reader[first : first + _BLOCK], product, True)
    return product


@compiled_sum
def _forward(
    transposed: Array, weight: Array, bias: Array, cells: Array, scratch: Array, out: Array, slopes: bool
) -> single:
    """Rebuild a block from the transposed hidden layer, and give its squared error.

    `out` gets the rebuilt cells or, with `slopes`, the gradient of half that error at the sigmoid's input.
    """
    for cell in range(len(cells)):
        for window in range(cells.shape[1]):
            scratch[cell, window] = bias[cell]
    multiply(weight, transposed, scratch[: len(cells)], True)
    error, inputs, wanted, outputs = ZERO, scratch.ravel(), cells.ravel(), out.ravel()
    for i in range(len(wanted)):
        rebuilt = sigmoid(inputs[i])
        miss = rebuilt - wanted[i]
        outputs[i] = miss * rebuilt * (ONE - rebuilt) if slopes else rebuilt
        error += miss * miss
    return error


@compiled_sum
def _backward(
    hidden: Array, weight: Array, by_block: Array, by_hidden: Array, by_weight: Array, by_bias: Array
) -> None:
    """From the gradient at the input of a block's sigmoid."""
    multiply(by_block.T, weight, by_hidden, True)
    multiply(by_block, hidden, by_weight, False)
    for cell in range(len(by_block)):
        total = ZERO
        for window in range(len(hidden)):
            total += by_block[cell, window]
        by_bias[cell] = total


@compiled
def _error_and_gradient(
    hidden: Array, weight: Array, bias: Array, cells: Array, by_hidden: Array, by_weight: Array, by_bias: Array
) -> float:
    """The squared error, with the gradients of half of it unless those are empty. No rebuilt cell is kept."""
    error, transposed = 0.0, hidden.T.copy()
    scratch, by_block = np.empty_like(cells[:_BLOCK]), np.empty_like(cells[:_BLOCK])
    for first in range(0, len(cells), _BLOCK):
        block = slice(first, first + _BLOCK)
        error += _forward(transposed, weight[block], bias[block], cells[block], scratch, by_block, True)
        if by_hidden.size:
            _backward(
                hidden, weight[block], by_block[: len(cells) - first], by_hidden, by_weight[block], by_bias[block]
            )
    return error


@compiled
def _rebuild_forward(
    hidden: Array, weight: Array, bias: Array, cells: Array, reader: Array, rebuilt: Array
) -> tuple[float, Array]:
    error, transposed, product = 0.0, hidden.T.copy(), np.zeros((len(hidden), reader.shape[1]), np.float32)
    scratch = np.empty_like(cells[:_BLOCK])
    for first in range(0, len(cells), _BLOCK):
        block = slice(first, first + _BLOCK)
        error += _forward(transposed, weight[block], bias[block], cells[block], scratch, rebuilt[block], False)
        multiply(rebuilt[block].T, reader[block], product, True)
    return error, product


@compiled
def _rebuild_backward(
    hidden: Array,
    weight: Array,
    bias: Array,
    cells: Array,
    reader: Array,
    rebuilt: Array,
    by_error: single,
    by_product: Array,
) -> tuple[Array, ...]:
    by_hidden, by_weight = np.zeros_like(hidden), np.empty_like(weight)
    by_bias, by_reader = np.empty_like(bias), np.empty_like(reader)
    transposed, scratch = by_product.T.copy(), np.empty_like(cells[:_BLOCK])
    for first in range(0, len(cells), _BLOCK):
        block = slice(first, first + _BLOCK)
        by_block = scratch[: len(cells) - first]
        multiply(rebuilt[block], by_product, by_reader[block], False)
        multiply(reader[block], transposed, by_block, False)
        flat, own, wanted = by_block.ravel(), rebuilt[block].ravel(), cells[block].ravel()
        for i in range(len(flat)):
            flat[i] = (flat[i] + by_error * (own[i] - wanted[i])) * own[i] * (ONE - own[i])
        _backward(hidden, weight[block], by_block, by_hidden, by_weight[block], by_bias[block])
    return by_hidden, by_weight, by_bias, by_reader


@compiled
def _sigmoid(values: Array) -> None:
    for i in range(len(values)):
        values[i] = sigmoid(values[i])


@compiled
def _mix_errors(first: Array, second: Array, wanted: Array, alpha: single) -> None:
    for i in range(len(wanted)):
        second[i] = alpha * (first[i] - wanted[i]) ** 2 + (ONE - alpha) * (second[i] - wanted[i]) ** 2


class _Read(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, cells: Tensor, reader: Tensor) -> Tensor:
        context.cells = array(cells)
        return torch.from_numpy(_read(context.cells, array(reader)))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        by_reader = gradients[0].new_empty(len(context.cells), gradients[0].shape[1])
        multiply(context.cells, array(gradients[0]), array(by_reader), False)
        return None, by_reader


class _Error(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, learns: bool, *inputs: Tensor) -> Tensor:
        arrays, context.size = [*map(array, inputs)], inputs[3].numel()
        context.gradients = [np.zeros_like(part if learns else part[:0]) for part in arrays[:3]]
        return inputs[0].new_tensor(_error_and_gradient(*arrays, *context.gradients) / context.size)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        factor = 2 * gradients[0].item() / context.size
        return None, *(torch.from_numpy(part) * factor for part in context.gradients), None


class _Rebuild(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        rebuilt = np.empty(inputs[3].shape, np.float32)
        context.arrays = [*map(array, inputs), rebuilt]
        error, product = _rebuild_forward(*context.arrays)
        return inputs[0].new_tensor(error / rebuilt.size), torch.from_numpy(product)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        by_error, by_product = single(2 * gradients[0].item() / context.arrays[-1].size), array(gradients[1])
        *by_decoder, by_reader = map(torch.from_numpy, _rebuild_backward(*context.arrays, by_error, by_product))
        return *by_decoder, None, by_reader


def as_columns(windows: Tensor, unit: UnitRange, width: int) -> Tensor:
    """The `cells` of these windows, on the unit scale, for a hidden layer of this width."""
    if not is_narrow(windows, width):
        return unit(windows).flatten(1).T
    cells = room(*windows.shape[1:], len(windows))
    _scale_and_transpose(*map(array, (windows, unit.factor, unit.shift, cells)))
    return cells.flatten(0, 1)


def read(cells: Tensor, reader: Tensor) -> Tensor:
    """The first layer's product, as `(window, hidden)`."""
    return _Read.apply(cells, reader) if is_narrow(cells, reader.shape[1]) else cells.T @ reader


def rebuilding_error(hidden: Tensor, last: nn.Linear, cells: Tensor) -> Tensor:
    """The mean squared error of a decoder's output, from its last hidden layer."""
    if is_narrow(cells, last.in_features):
        return _Error.apply(torch.is_grad_enabled(), hidden, last.weight, last.bias, cells)
    return mse_loss(last(hidden).sigmoid_(), cells.T)


def rebuild(hidden: Tensor, last: nn.Linear, cells: Tensor, reader: Tensor) -> tuple[Tensor, Tensor]:
    """That error, and the first layer's product with the decoder's output."""
    if is_narrow(cells, last.in_features):
        return _Rebuild.apply(hidden, last.weight, last.bias, cells, reader)
    rebuilt = last(hidden).sigmoid_()
    return mse_loss(rebuilt, cells.T), rebuilt @ reader


def squash(values: Tensor) -> Tensor:
    """`values.sigmoid_()`."""
    if torch.is_grad_enabled() or not on_cpu(values):
        return values.sigmoid_()
    _sigmoid(values.view(-1).numpy())
    return values


def mixed_errors(first: Tensor, second: Tensor, rows: Tensor, alpha: float) -> Tensor:
    """`alpha` times the first's squared errors, and the rest times the second's. It may overwrite `second`."""
    if torch.is_grad_enabled() or not on_cpu(rows):
        return ((second - rows) ** 2).lerp((first - rows) ** 2, alpha)
    _mix_errors(*(part.view(-1).numpy() for part in (first, second, rows)), single(alpha))
    return second
