"""DeepAnT: a convolutional forecaster."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from torch import Tensor, nn

from ..base import bounded
from .kernels.pooled_convolution import convolve_and_pool
from .layers import batch_for, dense
from .trainer import Network, NeuralDetector


class _Network(Network):
    separable = True
    shares_rows = True

    def __init__(self, metrics: int, past: int, channels: tuple[int, ...]) -> None:
        super().__init__()
        self.past, self.scoring_batch = past, batch_for(past * max(metrics // 2, *channels))
        self.convolutions = nn.ModuleList(nn.Conv1d(*sizes, 3) for sizes in pairwise((metrics, *channels)))
        length = math.ceil(past / 2 ** len(channels))
        self.head = dense([length * channels[-1], channels[-1], metrics], lambda _: [nn.ReLU(), nn.Dropout(0.25)])
        # The same weights, in the order in which the features lie.
        first: Any = self.head[0]
        first.weight = nn.Parameter(first.weight.unflatten(1, (-1, length)).mT.flatten(1))

    def forward(self, windows: Tensor) -> Tensor:
        """The last row less its forecast from the rows before."""
        features, length = windows, self.past
        convolution: Any
        for convolution in self.convolutions:
            features = convolve_and_pool(convolution, features, length)
            length = features.shape[1]
        return windows[:, -1:] - self.head(features.flatten(1))[:, None]

    def errors(self, windows: Tensor) -> Tensor:
        return self(windows) ** 2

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
