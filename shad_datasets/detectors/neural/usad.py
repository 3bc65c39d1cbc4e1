"""USAD: two autoencoders that share an encoder and train against each other."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from ..base import bounded
from .compiled import ONE, ZERO, Array, array, compiled, compiled_sum, on_cpu, sigmoid, single
from .layers import UnitRange, dense
from .trainer import Network, NeuralDetector

_WIDEST = 64  # beyond it matrix products take the time, and torch shares those among cores
_BLOCK_COLUMNS = 256


@compiled_sum
def _squared_distance(cells: Array, row: Array) -> single:
    total = ZERO
    for i in range(len(cells)):
        total += (cells[i] - row[i]) ** 2
    return total


@compiled
def _block(rebuilt: Array, count: int, first: int, last: int) -> Array:
    """The part of a flat array that holds these columns of `count` windows."""
    return rebuilt[count * first : count * last].reshape(count, last - first)


@compiled
def _rebuild_forward(
    hidden: Array, weight: Array, bias: Array, rows: Array, reader: Array, rebuilt: Array
) -> tuple[float, Array]:
    error, read = 0.0, np.zeros((len(rows), reader.shape[1]), np.float32)
    for first in range(0, len(bias), _BLOCK_COLUMNS):
        last = min(first + _BLOCK_COLUMNS, len(bias))
        block, own_bias = _block(rebuilt, len(rows), first, last), bias[first:last]
        np.dot(hidden, weight[first:last].T, block)
        for window in range(len(block)):
            cells = block[window]
            for i in range(len(cells)):
                cells[i] = sigmoid(cells[i] + own_bias[i])
            error += _squared_distance(cells, rows[window, first:last])
        if read.size:
            read += block @ reader[first:last]
    return error, read


@compiled
def _rebuild_backward(
    hidden: Array,
    weight: Array,
    bias: Array,
    rows: Array,
    reader: Array,
    rebuilt: Array,
    by_error: single,
    by_read: Array,
) -> tuple[Array, ...]:
    by_hidden, by_weight = np.zeros_like(hidden), np.empty_like(weight)
    by_bias, by_reader = np.zeros_like(bias), np.empty_like(reader)
    for first in range(0, len(bias), _BLOCK_COLUMNS):
        last = min(first + _BLOCK_COLUMNS, len(bias))
        block, by_own_bias = _block(rebuilt, len(rows), first, last), by_bias[first:last]
        by_block = by_read @ reader[first:last].T if by_read.size else np.zeros_like(block)
        for window in range(len(block)):
            cells, by_cells, row = block[window], by_block[window], rows[window, first:last]
            for i in range(len(cells)):
                by_cells[i] = (by_cells[i] + by_error * (cells[i] - row[i])) * cells[i] * (ONE - cells[i])
                by_own_bias[i] += by_cells[i]
        by_hidden += by_block @ weight[first:last]
        np.dot(by_block.T, hidden, by_weight[first:last])
        if by_read.size:
            np.dot(block.T, by_read, by_reader[first:last])
    return by_hidden, by_weight, by_bias, by_reader


class _CompiledRebuild(torch.autograd.Function):
    """`_rebuild` on a CPU, by blocks of columns that stay in the cache."""

    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        rebuilt = np.empty(inputs[3].numel(), np.float32)
        context.arrays = [*map(array, inputs), rebuilt]
        error, read = _rebuild_forward(*context.arrays)
        return inputs[0].new_tensor(error / rebuilt.size), torch.from_numpy(read)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        by_error, by_read = single(2 * gradients[0].item() / context.arrays[-1].size), array(gradients[1])
        *by_decoder, by_reader = map(torch.from_numpy, _rebuild_backward(*context.arrays, by_error, by_read))
        return *by_decoder, None, by_reader


def _rebuild(hidden: Tensor, weight: Tensor, bias: Tensor, rows: Tensor, reader: Tensor) -> tuple[Tensor, Tensor]:
    """From a decoder's last hidden layer: the mean squared error of its output, and that output times `reader`."""
    if on_cpu(hidden) and hidden.shape[1] <= _WIDEST:
        return _CompiledRebuild.apply(hidden, weight, bias, rows, reader)
    rebuilt = torch.addmm(bias, hidden, weight.T).sigmoid_()
    return mse_loss(rebuilt, rows), rebuilt @ reader


class _Network(Network):
    # As in the authors' code. It damps the contest for the decoders; without it, training is unstable.
    carries_gradients = True

    def __init__(self, values: np.ndarray, sizes: "USAD") -> None:
        super().__init__()
        self.alpha, self.unit = sizes.alpha, UnitRange(values)
        size = sizes.window * values.shape[1]
        widths = [size, sizes.hidden or max(1, size // 2), sizes.hidden or max(1, size // 4), sizes.latent]
        self.encoder = dense(widths).append(nn.ReLU())
        self.first, self.second = dense(widths[::-1]), dense(widths[::-1])
        for decoder in (self.first, self.second):
            decoder[-1].bias = nn.Parameter(self.unit.at_mean.repeat(sizes.window))

    def forward(self, rows: Tensor, decoder: nn.Module) -> Tensor:
        """Flattened windows, on the unit scale, through the encoder and this decoder."""
        return decoder(self.encoder(rows)).sigmoid_()

    def _error(self, decoder: Any, code: Tensor, rows: Tensor) -> Tensor:
        return _rebuild(
            decoder[:-1](code), decoder[-1].weight, decoder[-1].bias, rows, rows.new_empty(rows.shape[1], 0)
        )[0]

    def _contest(self, code: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The first decoder's error, and the second autoencoder's on the first's output."""
        last: Any = self.first[-1]
        entry: Any = self.encoder[0]
        error, read = _rebuild(self.first[:-1](code), last.weight, last.bias, rows, entry.weight.T)
        return error, self._error(self.second, self.encoder[1:](read + entry.bias), rows)

    def objectives(self, windows: Tensor, epoch: int) -> Iterator[tuple[Tensor, list[nn.Parameter] | None]]:
        rows, plain = self.unit(windows).flatten(1), 1 / epoch
        # The first autoencoder tries to pass for real, and the second to expose it, the more so as epochs go by.
        error, exposed = self._contest(self.encoder(rows), rows)
        yield plain * error + (1 - plain) * exposed, [*self.encoder.parameters(), *self.first.parameters()]
        code = self.encoder(rows)
        error, exposed = self._error(self.second, code, rows), self._contest(code, rows)[1]
        yield plain * error - (1 - plain) * exposed, [*self.encoder.parameters(), *self.second.parameters()]

    def loss(self, windows: Tensor) -> Tensor:
        rows = self.unit(windows).flatten(1)
        return self._error(self.first, self.encoder(rows), rows)

    def errors(self, windows: Tensor) -> Tensor:
        rows = self.unit(windows).flatten(1)
        first = self(rows, self.first)
        return ((self(first, self.second) - rows) ** 2).lerp((first - rows) ** 2, self.alpha).view_as(windows)


class USAD(NeuralDetector):
    """`alpha` times the first autoencoder's squared error, and the rest times the second's on the first's output.

    `hidden` is TSB-AD's width. With `None` the widths are the authors': a half and a quarter of a window's values.
    """

    hidden: int | None = bounded(16)
    latent: int = bounded(5)
    alpha: float = bounded(0.5, 0, 1)
    epochs: int = bounded(10, 0)
    windows_per_epoch: int | None = bounded(4096, 2)

    BUDGET_PARAMETERS = (*NeuralDetector.BUDGET_PARAMETERS, "hidden", "latent")

    def _network(self, values: np.ndarray) -> Network:
        return _Network(values, self)
