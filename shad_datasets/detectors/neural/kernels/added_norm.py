"""The end of each half of a Transformer's layer: dropout, the sum with its input, and a layer norm, in one pass."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..layers import Dropout
from .compiled import ONE, ZERO, Array, array, compiled_sum, single, with_few_threads


@compiled_sum
def _forward(
    rows: Array,
    branch: Array,
    kept: Array,
    factor: single,
    gain: Array,
    shift: Array,
    epsilon: single,
    standard: Array,
    out: Array,
) -> Array:
    """Gives each row's inverse deviation. `kept` is empty if nothing is dropped."""
    width, precisions = len(gain), np.empty(len(rows), np.float32)
    for row in range(len(rows)):
        mean = variance = ZERO
        if kept.size:
            for i in range(width):
                standard[row, i] = rows[row, i] + branch[row, i] * (factor if kept[row, i] else ZERO)
                mean += standard[row, i]
        else:
            for i in range(width):
                standard[row, i] = rows[row, i] + branch[row, i]
                mean += standard[row, i]
        mean /= single(width)
        for i in range(width):
            variance += (standard[row, i] - mean) ** 2
        precisions[row] = precision = ONE / np.sqrt(variance / single(width) + epsilon)
        for i in range(width):
            standard[row, i] = own = (standard[row, i] - mean) * precision
            out[row, i] = own * gain[i] + shift[i]
    return precisions


@compiled_sum
def _backward(
    kept: Array,
    factor: single,
    gain: Array,
    standard: Array,
    precisions: Array,
    by_out: Array,
    by_rows: Array,
    by_branch: Array,
) -> tuple[Array, Array]:
    """The gradients of the gain and the shift. `by_branch` is filled in only if something is dropped."""
    width, by_gain, by_shift = len(gain), np.zeros_like(gain), np.zeros_like(gain)
    for row in range(len(standard)):
        mean = slope = ZERO
        for i in range(width):
            by_gain[i] += by_out[row, i] * standard[row, i]
            by_shift[i] += by_out[row, i]
            mean += by_out[row, i] * gain[i]
            slope += by_out[row, i] * gain[i] * standard[row, i]
        mean, slope, precision = mean / single(width), slope / single(width), precisions[row]
        for i in range(width):
            by_rows[row, i] = precision * (by_out[row, i] * gain[i] - mean - slope * standard[row, i])
        if kept.size:
            for i in range(width):
                by_branch[row, i] = by_rows[row, i] * (factor if kept[row, i] else ZERO)
    return by_gain, by_shift


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        rows: Tensor,
        branch: Tensor,
        gain: Tensor,
        shift: Tensor,
        epsilon: float,
        kept: Tensor,
        factor: float,
    ) -> Tensor:
        standard, out = rows.new_empty(rows.shape), rows.new_empty(rows.shape)
        shared = array(kept), single(factor), array(gain)
        precisions = _forward(
            array(rows), array(branch), *shared, array(shift), single(epsilon), array(standard), array(out)
        )
        context.arguments, context.drops = (*shared, array(standard), precisions), bool(kept.numel())
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        by_rows = gradients[0].new_empty(gradients[0].shape)
        by_branch = torch.empty_like(by_rows) if context.drops else by_rows
        by_norm = _backward(*context.arguments, *map(array, (gradients[0], by_rows, by_branch)))
        return by_rows, by_branch, *map(torch.from_numpy, by_norm), None, None, None


def added_norm(norm: nn.LayerNorm, rows: Tensor, branch: Tensor, dropout: Dropout | None = None) -> Tensor:
    """`norm(rows + dropout(branch))`."""
    if not with_few_threads(rows):
        return norm(rows + (dropout(branch) if dropout else branch))
    flat = rows.flatten(0, -2)
    kept, factor = flat.new_empty(0, 0, dtype=torch.uint8), 1.0
    if dropout and dropout.drops:
        kept, factor = dropout.kept(*flat.shape), dropout.scale
    return _Step.apply(flat, branch.flatten(0, -2), norm.weight, norm.bias, norm.eps, kept, factor).view_as(rows)
