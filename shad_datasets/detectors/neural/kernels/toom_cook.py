"""A wide convolution on a CPU, in under half of the multiplications (Toom-Cook; see Lavin and Gray, 2016).

A short stretch of rows and the taps are both read as polynomials, and evaluated at eight points. There the convolution
is one matrix product for each point, and those eight give `9 - taps` rows of output.
Rows are `(window, time, channel)`.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..layers import batch_for, convolve_rows
from .compiled import Array, array, compiled, room, with_few_threads
from .products import multiply

_FINITE_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # the eighth is infinity; more would cost precision
_POINTS = len(_FINITE_POINTS) + 1
_NARROWEST = 64  # with fewer channels, going to the points and back costs more than it saves


def _evaluation(terms: int) -> Array:
    """`(point, term)`. At infinity a polynomial is its last term."""
    return np.vstack((np.vander(_FINITE_POINTS, terms, increasing=True), np.eye(terms)[-1]))


@cache
def _matrices(taps: int) -> tuple[Array, ...]:
    """What takes the inputs, the taps and the outputs' gradient to the points. Each one's transpose leads back."""
    matrices = np.linalg.inv(_evaluation(_POINTS)).T, _evaluation(taps), _evaluation(_POINTS + 1 - taps)
    return tuple(np.ascontiguousarray(matrix, np.float32) for matrix in matrices)


@compiled
def _transform(matrix: Array, rows: Array, points: Array, step: int, before: int, back: bool) -> None:
    """Fill `points`, which is `(point, window, stretch, channel)`, or go `back` to the rows.

    A stretch begins every `step` rows, the first one `before` the window does. Rows beyond the window's ends are 0.
    Stretches that overlap are added to the rows, and others overwrite them.
    """
    for window in range(len(rows)):
        for stretch in range(points.shape[2]):
            start = stretch * step - before
            first, last = max(0, -start), min(matrix.shape[1], rows.shape[1] - start)
            own = rows[window, start + first : start + last]
            if back:
                multiply(matrix[:, first:last].T, points[:, window, stretch], own, step < matrix.shape[1])
            else:
                multiply(matrix[:, first:last], own, points[:, window, stretch], False)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        (count, length, _), taps = inputs.shape, weight.shape[2]
        of_inputs, of_taps, of_outputs = _matrices(taps)
        step = of_outputs.shape[1]
        stretches = -(-length // step)
        weight = torch.einsum("pt,oit->pio", torch.from_numpy(of_taps), weight).contiguous()
        context.batch = batch_for(2 * _POINTS * stretches * max(weight.shape[1:]))

        def at_points(matrix: Array, rows: Tensor, before: int) -> Tensor:
            points = rows.new_empty(_POINTS, len(rows), stretches, rows.shape[2])
            _transform(matrix, array(rows), array(points), step, before, False)
            return points.flatten(1, 2)

        def add_back(matrix: Array, points: Tensor, rows: Tensor, before: int) -> None:
            _transform(matrix, array(rows), array(points.unflatten(1, (-1, stretches))), step, before, True)

        outputs = room(count, length, weight.shape[2])
        for part, out in zip(inputs.split(context.batch), outputs.split(context.batch)):
            add_back(of_outputs, at_points(of_inputs, part, taps // 2) @ weight, out, 0)
        context.save_for_backward(inputs, weight)
        context.taps, context.at_points, context.add_back = taps, at_points, add_back
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor]:
        (inputs, weight), before = context.saved_tensors, context.taps // 2
        of_inputs, of_taps, of_outputs = _matrices(context.taps)
        by_inputs, by_weight = room(*inputs.shape), torch.zeros_like(weight)
        for part, by_out, by_part in zip(*(whole.split(context.batch) for whole in (inputs, gradients[0], by_inputs))):
            by_points = context.at_points(of_outputs, by_out, 0)
            by_weight.baddbmm_(context.at_points(of_inputs, part, before).mT, by_points)
            if context.needs_input_grad[0]:
                context.add_back(of_inputs, by_points @ weight.mT, by_part.zero_(), before)
        by_taps = torch.einsum("pt,pio->oit", torch.from_numpy(of_taps), by_weight)
        return by_inputs if context.needs_input_grad[0] else None, by_taps


class WideConvolution(nn.Conv1d):
    """It keeps the length, and has no bias."""

    def __init__(self, inputs: int, outputs: int, taps: int) -> None:
        super().__init__(inputs, outputs, taps, padding=taps // 2, bias=False)

    def forward(self, rows: Tensor) -> Tensor:
        if with_few_threads(rows) and min(self.weight.shape[:2]) >= _NARROWEST:
            return _Convolution.apply(rows, self.weight)
        return convolve_rows(self, rows)
