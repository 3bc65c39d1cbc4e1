"""FITS: a window restored from every few rows, by one linear layer on its lowest frequencies."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..base import bounded
from .layers import batch_for
from .trainer import Network, NeuralDetector


def _by_metric(windows: Tensor) -> Tensor:
    """A copy, as `(metric, window, time)`. It is made a few windows at a time, which stay in the cache."""
    series, size = windows.new_empty(windows.permute(2, 0, 1).shape), batch_for(32 * windows[0].numel())
    for target, part in zip(series.split(size, dim=1), windows.split(size)):
        target.copy_(part.permute(2, 0, 1))
    return series


class _ProductError(torch.autograd.Function):
    """The summed squares of `rows @ mapping - series`, with a gradient for `mapping`. It overwrites `series`."""

    @staticmethod
    def forward(context: Any, rows: Tensor, mapping: Tensor, series: Tensor) -> Tensor:
        misses = series.baddbmm_(rows, mapping, beta=-1)
        context.save_for_backward(rows, misses)
        return misses.flatten() @ misses.flatten()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor, None]:
        rows, misses = context.saved_tensors
        return None, (rows.mT @ misses).mul_(2 * gradients[0]), None


class _Network(Network):
    analysis: Tensor
    synthesis: Tensor

    def __init__(self, metrics: int, window: int, step: int, frequencies: int) -> None:
        super().__init__()
        self.step = step
        sampled = len(range(0, window, step))
        inputs = min(frequencies, sampled // 2 + 1)
        outputs = min(inputs * step, window // 2 + 1)
        # Both Fourier transforms are small fixed matrices, so they fold into the layer's weights.
        self.register_buffer("analysis", torch.fft.rfft(torch.eye(sampled))[:, :inputs])
        basis = torch.eye(outputs)
        self.register_buffer(
            "synthesis", step * torch.fft.irfft(torch.stack((basis + 0j, basis * 1j), dim=1), window).flatten(0, 1)
        )
        # Complex numbers as pairs of reals, one layer for each metric.
        real = torch.empty(metrics, inputs + 1, outputs).uniform_(-(inputs**-0.5), inputs**-0.5)
        start = torch.stack((real, torch.zeros_like(real)), dim=3)
        self.weight, self.bias = nn.Parameter(start[:, 1:].clone()), nn.Parameter(start[:, :1].flatten(2).clone())

    def _factors(self, series: Tensor) -> tuple[Tensor, Tensor]:
        """Two matrices for each metric of `(metric, window, time)`, whose product restores it."""
        rows = series[:, :, :: self.step].contiguous()
        mean = rows.mean(dim=2, keepdim=True)
        rows = rows - mean
        deviation = (rows.square().sum(dim=2, keepdim=True) / max(1, rows.shape[2] - 1) + 1e-5).sqrt()
        mapping = torch.view_as_real(self.analysis @ torch.view_as_complex(self.weight)).flatten(2) @ self.synthesis
        # Scaling by the deviation and back cancels but for the bias, so that and the mean join the same product.
        mapping = torch.cat((mapping, self.bias @ self.synthesis, torch.ones_like(mapping[:, :1])), dim=1)
        return torch.cat((rows, deviation, mean), dim=2), mapping

    def forward(self, windows: Tensor) -> Tensor:
        return torch.bmm(*self._factors(windows.permute(2, 0, 1))).permute(1, 2, 0)

    def loss(self, windows: Tensor) -> Tensor:
        series = _by_metric(windows)
        return _ProductError.apply(*self._factors(series), series) / series.numel()


class FITS(NeuralDetector):
    """The squared error of each cell, restored from every `step`-th row of its window."""

    step: int = bounded(4)
    frequencies: int = bounded(12)
    learning_rate: float = bounded(5e-3, 0)

    BUDGET_PARAMETERS = (*NeuralDetector.BUDGET_PARAMETERS, "frequencies")

    def _network(self, values: np.ndarray) -> Network:
        return _Network(self.n_metrics_, self.window, self.step, self.frequencies)
