"""Anomaly Transformer's gap between each row's attention and a Gaussian around that row, with its gradient."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..layers import opposed, symmetric_kl
from .compiled import ZERO, Array, array, compiled, exp, log, single, with_few_threads

_GUARD = single(1e-4)  # the authors'
_FAR_TAIL = single(-30)  # the prior is cut off there, as denormal numbers would slow every later product


@compiled
def _gaps(series: Array, sharpness: Array, squares: Array, by_series: Array) -> tuple[Array, Array]:
    """The gaps, and their slopes by the sharpness. `series` is `(window, key, head and query)`."""
    gaps, by_sharpness, prior = np.zeros_like(sharpness), np.zeros_like(sharpness), np.empty_like(squares)
    keys, size = squares.shape
    for n in range(len(series)):
        total, by_total, moved = np.zeros_like(gaps[0]), np.zeros_like(gaps[0]), np.zeros_like(gaps[0])
        for key in range(keys):
            for i in range(size):
                prior[key, i] = exp(max(sharpness[n, i] * squares[key, i], _FAR_TAIL))
                total[i] += prior[key, i]
        for key in range(keys):
            for i in range(size):
                prior[key, i] /= total[i]
                by_series[n, key, i] = log((series[n, key, i] + _GUARD) / (prior[key, i] + _GUARD))
            for i in range(size):
                own, expected, ratio = series[n, key, i], prior[key, i], by_series[n, key, i]
                gaps[n, i] += (own - expected) * ratio
                by_series[n, key, i] = ratio + (own - expected) / (own + _GUARD)
                by_exponent = -expected * (ratio + (own - expected) / (expected + _GUARD))
                square = squares[key, i] if sharpness[n, i] * squares[key, i] >= _FAR_TAIL else ZERO
                by_sharpness[n, i] += by_exponent * square
                by_total[i] += by_exponent
                moved[i] += expected * square
        for i in range(size):
            by_sharpness[n, i] -= by_total[i] * moved[i]
    return gaps, by_sharpness


class _Gaps(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, series: Tensor, sharpness: Tensor, squares: Tensor) -> Tensor:
        by_series = series.new_empty(series.shape)
        gaps, by_sharpness = map(torch.from_numpy, _gaps(*map(array, (series, sharpness, squares, by_series))))
        context.slopes = by_series, by_sharpness
        return gaps

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        by_series, by_sharpness = context.slopes
        return by_series * -gradients[0][:, None], by_sharpness * gradients[0], None


def association_gaps(series: Tensor, deviation: Tensor) -> Tensor:
    """The symmetric KL divergence, as `(window, head, query)`, which is also the shape of the prior's `deviation`.

    `series` is `(window, key, head, query)`. Both phases of the minimax are in the one gradient: the prior chases the
    attention, and the attention flees the prior.
    """
    steps = torch.arange(series.shape[1], dtype=series.dtype, device=series.device)
    squares, sharpness = ((steps[:, None] - steps) ** 2)[:, None].expand(series.shape[1:]), -0.5 / deviation**2
    if with_few_threads(series):
        return _Gaps.apply(series.flatten(2), sharpness.flatten(1), squares.flatten(1)).view_as(deviation)
    prior = (squares * sharpness[:, None]).clamp(min=float(_FAR_TAIL)).softmax(dim=1)
    return symmetric_kl(opposed(series).movedim(1, -1), prior.movedim(1, -1))
