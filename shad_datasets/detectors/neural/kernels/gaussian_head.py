"""A last layer that gives each cell a mean and a spread, and the cell's negative log likelihood under those.

It is far wider than the layer before. So on a CPU its output is made a block of rows at a time, turned into its own
gradient while it is in the cache, and dropped.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from .compiled import (
    HALF,
    ONE,
    ZERO,
    Array,
    array,
    compiled,
    compiled_sum,
    exp,
    is_narrow,
    log,
    log1p,
    single,
    summed_logs,
)
from .products import copy, multiply

_BLOCK = 96  # rows


@compiled_sum
def _surprise(mean: Array, spread: Array, cells: Array, least: single, out: Array, each: bool) -> float:
    """The sum over these cells, with `each` one's in `out` if asked. `mean` and `spread` become its gradient.

    There are several short loops, as a CPU overlaps the steps of those better than of one long one.
    """
    for i in range(len(cells)):
        out[i] = exp(-abs(spread[i]))
    for i in range(len(cells)):
        above_least = max(spread[i], ZERO) + log1p(out[i])
        spread[i] = (ONE if spread[i] > ZERO else out[i]) / (ONE + out[i])
        out[i] = above_least + least
    total = ZERO
    for i in range(len(cells)):
        precision = ONE / out[i]
        standard = (mean[i] - cells[i]) * precision
        mean[i], spread[i] = standard * precision, spread[i] * (ONE - standard * standard) * precision
        total += HALF * standard * standard
    summed = float(total) + summed_logs(out[: len(cells)]) - len(cells) * np.log(np.float64(least))
    if each:
        for i in range(len(cells)):
            out[i] = HALF * (mean[i] * out[i]) ** 2 + log(out[i] * (ONE / least))
    return summed


@compiled
def _by_blocks(
    hidden: Array,
    weight: Array,
    transposed: Array,
    rows: Array,
    least: single,
    out: Array,
    by_hidden: Array,
    by_transposed: Array,
) -> float:
    """The summed surprise. The weights have the means' part and then the spreads', with the bias after the last input.

    `out` gets each cell's surprise, unless it is empty. There are no gradients if `by_hidden` is empty.
    """
    total, outputs = 0.0, np.empty((2, _BLOCK, rows.shape[1]), np.float32)
    with_ones, scratch = np.ones((_BLOCK, hidden.shape[1] + 1), np.float32), np.empty_like(outputs[0])
    for first in range(0, len(rows), _BLOCK):
        block, count = slice(first, first + _BLOCK), min(_BLOCK, len(rows) - first)
        copy(hidden[block], with_ones)
        for part in range(2):
            multiply(with_ones, transposed[part], outputs[part], False)
        own = out[block] if out.size else scratch
        total += _surprise(
            outputs[0].ravel(), outputs[1].ravel(), rows[block].ravel(), least, own.ravel(), out.size > 0
        )
        if not by_hidden.size:
            continue
        for part in range(2):
            multiply(outputs[part, :count], weight[part], by_hidden[block], part > 0)
            multiply(with_ones[:count].T, outputs[part, :count], by_transposed[part], True)
    return total


def _compiled(
    hidden: Tensor, weight: Tensor, bias: Tensor, windows: Tensor, least: float, out: Tensor, by_hidden: Tensor
) -> tuple[float, Tensor]:
    """The summed surprise, and the gradient of the weight with the bias as its last column."""
    transposed = torch.column_stack((weight, bias)).unflatten(0, (2, -1)).mT.contiguous()
    hidden, windows, out, by_hidden = (part.flatten(0, -2) for part in (hidden, windows, out, by_hidden))
    by_transposed = torch.zeros_like(transposed)
    inputs = map(array, (hidden, weight.unflatten(0, (2, -1)), transposed, windows))
    total = _by_blocks(*inputs, single(least), *map(array, (out, by_hidden, by_transposed)))
    return total, by_transposed.mT.flatten(0, 1)


class _MeanSurprise(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, hidden: Tensor, weight: Tensor, bias: Tensor, windows: Tensor, least: float, learns: bool
    ) -> Tensor:
        by_hidden = hidden.new_empty(len(hidden) if learns else 0, *hidden.shape[1:])
        total, by_layer = _compiled(hidden, weight, bias, windows, least, windows[:0], by_hidden)
        context.gradients, context.size = (by_hidden, by_layer[:, :-1], by_layer[:, -1]), windows.numel()
        return hidden.new_tensor(total / context.size)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return *(part * (gradients[0] / context.size) for part in context.gradients), None, None, None


class GaussianHead(nn.Linear):
    """Gives each row's means, and then its spreads. A deviation is `softplus(spread) + least`."""

    def __init__(self, hidden: int, metrics: int, least: float) -> None:
        super().__init__(hidden, 2 * metrics)
        self.least = least

    def surprise(self, hidden: Tensor, windows: Tensor) -> Tensor:
        """Each cell's negative log likelihood above its least."""
        if is_narrow(hidden, self.in_features) and not torch.is_grad_enabled():
            cells = windows.new_empty(windows.shape)
            _compiled(hidden, self.weight, self.bias, windows, self.least, cells, hidden[:0])
            return cells
        mean, spread = self(hidden).chunk(2, dim=2)
        deviation = softplus(spread) + self.least
        return (deviation / self.least).log() + ((mean - windows) / deviation).square() / 2

    def mean_surprise(self, hidden: Tensor, windows: Tensor) -> Tensor:
        if not is_narrow(hidden, self.in_features):
            return self.surprise(hidden, windows).mean()
        return _MeanSurprise.apply(hidden, self.weight, self.bias, windows, self.least, torch.is_grad_enabled())
