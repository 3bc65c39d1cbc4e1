"""DeepAnT: a convolutional forecaster."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d, pad

from ..base import bounded
from ..windows import check_length
from .layers import batch_for, dense
from .trainer import Network, NeuralDetector


def _taps(convolution: nn.Conv1d, rows: Tensor) -> tuple[Tensor, ...]:
    """What each row of `(..., time, channel)` adds to the output of the next row, of itself, and of the row before."""
    return (rows @ convolution.weight.permute(2, 0, 1).flatten(0, 1).T).chunk(3, dim=-1)


def _pool(images: Tensor) -> Tensor:
    return max_pool2d(images, (1, 2), ceil_mode=True).relu_()


class _Network(Network):
    separable = True
    first: Any

    def __init__(self, metrics: int, past: int, channels: tuple[int, ...]) -> None:
        super().__init__()
        self.past, self.scoring_batch = past, batch_for(past * max(metrics // 2, *channels))
        first, *rest = (nn.Conv1d(inputs, outputs, 3) for inputs, outputs in zip((metrics, *channels), channels))
        self.first, self.rest = first, nn.ModuleList(rest)
        length = math.ceil(past / 2 ** len(channels))
        self.head = dense([length * channels[-1], channels[-1], metrics], lambda _: [nn.ReLU(), nn.Dropout(0.25)])

    def _forecast(self, convolved: Tensor) -> Tensor:
        """From the first convolution's output, as `(window, time, channel)`."""
        images = _pool(convolved[:, None].permute(0, 3, 1, 2))
        layer: Any
        for layer in self.rest:
            images = _pool(conv2d(images, layer.weight[:, :, None], layer.bias, padding=(0, 1)))
        return self.head(images.flatten(1))

    def forward(self, windows: Tensor) -> Tensor:
        """The last row less its forecast from the rows before."""
        # As images of one line, with the channels last: that is how rows lie, and what the fastest kernels take.
        images = windows[:, None, :-1].contiguous().permute(0, 3, 1, 2)
        convolved = conv2d(images, self.first.weight[:, :, None], self.first.bias, padding=(0, 1))
        return windows[:, -1:] - self._forecast(convolved[:, :, 0].mT)[:, None]

    def errors(self, windows: Tensor) -> Tensor:
        return self(windows) ** 2

    def errors_along(self, rows: Tensor) -> Tensor:
        """`errors` for every window of these rows. The first convolution, which is most of the work, is shared."""
        before, own, after = _taps(self.first, rows[:-1])
        before, own, after = pad(before, (0, 0, 1, -1)), own + self.first.bias, pad(after, (0, 0, -1, 1))
        convolved = (before + own + after).unfold(0, self.past, 1).mT.contiguous()
        # A window's ends do not see the rows outside it.
        convolved[:, 0], convolved[:, -1] = (own + after)[: len(convolved)], (before + own)[self.past - 1 :]
        return (rows[self.past :] - self._forecast(convolved)) ** 2

    def loss(self, windows: Tensor) -> Tensor:
        return self(windows).abs().mean()


class CNN(NeuralDetector):
    """The squared error of forecasting a window's last row from the others. It trains on the absolute error."""

    window: int = bounded(51, 2)
    channels: tuple[int, ...] = (32, 32, 40)
    learning_rate: float = bounded(8e-4, 0)
    windows_per_epoch: int | None = bounded(2048, 2)

    BUDGET_PARAMETERS = (*NeuralDetector.BUDGET_PARAMETERS, "channels")

    @property
    def _context(self) -> int:
        return self.window - 1

    def _network(self, values: np.ndarray) -> Network:
        return _Network(self.n_metrics_, self._context, tuple(self.channels))

    def _cell_errors(self, values: np.ndarray) -> np.ndarray:
        if self._context == 1:  # its one row is both ends
            return super()._cell_errors(values)
        check_length(len(values), self.window)
        rows = torch.from_numpy(np.pad(values.astype(np.float32), ((self._context, 0), (0, 0)), self._padding))
        network: Any = self.network_

        def errors(batch: int) -> Tensor:
            parts = (rows[first : first + batch + self._context] for first in range(0, len(values), batch))
            return torch.cat([network.errors_along(part.to(self.device_)) for part in parts])

        return self._infer(errors).cpu().numpy()
