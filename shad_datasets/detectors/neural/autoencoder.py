"""An autoencoder on single rows."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, linear
from torch.nn.utils import parameters_to_vector

from ..base import bounded
from .kernels.autoencoder_step import TrainingLoss, layer_of
from .kernels.compiled import on_cpu
from .layers import Dropout, dense
from .trainer import Network, NeuralDetector

_MOST_COMPILED = 2**18  # weights; beyond that matrix products take the time, and torch shares those among cores


class _Network(Network):
    """Each linear layer but the last has a batch norm, a ReLU and dropout.

    All weights are one parameter, as an optimiser spends more on each parameter than on such small ones' values.
    """

    running: Tensor

    def __init__(self, size: int, hidden: tuple[int, ...], dropout: float) -> None:
        super().__init__()
        self.inner = [*hidden, *hidden[-2::-1]]
        self.sizes, self.dropout = np.array([size, *self.inner, size]), Dropout(dropout)
        layers = dense(self.sizes.tolist(), lambda width: [nn.BatchNorm1d(width)])
        self.weights = nn.Parameter(parameters_to_vector(layers.parameters()))
        self.register_buffer("running", torch.tensor([[0.0], [1.0]]).repeat(1, sum(self.inner)))  # means, variances

    def forward(self, windows: Tensor) -> Tensor:
        rows = windows.flatten(1)
        for index, (mean, variance) in enumerate(self.running.split(self.inner, dim=1)):
            matrix, (bias, gain, shift) = layer_of(self.weights, self.sizes, index)
            rows = self.dropout(
                batch_norm(linear(rows, matrix, bias), mean, variance, gain, shift, self.training).relu()
            )
        matrix, (bias,) = layer_of(self.weights, self.sizes, len(self.inner))
        return linear(rows, matrix, bias).view_as(windows)

    def loss(self, windows: Tensor) -> Tensor:
        if not (self.training and self.inner and on_cpu(windows) and len(self.weights) <= _MOST_COMPILED):
            return super().loss(windows)
        kept = torch.cat([self.dropout.kept(len(windows), width) for width in self.inner], dim=1)
        return TrainingLoss.apply(
            self.sizes, self.dropout.scale, windows.flatten(1), self.weights, self.running, kept.T
        )


class AutoEncoder(NeuralDetector):
    """The squared error of each row, rebuilt through narrowing layers."""

    window: int = bounded(1)
    hidden: tuple[int, ...] = (128, 64)
    dropout: float = bounded(0.2, 0, 0.99)
    epochs: int = bounded(50, 0)
    windows_per_epoch: int | None = bounded(16384, 2)
    batch_size: int = bounded(128, 2)

    BUDGET_PARAMETERS = (*NeuralDetector.BUDGET_PARAMETERS, "hidden")

    def _network(self, values: np.ndarray) -> Network:
        return _Network(self.window * self.n_metrics_, tuple(self.hidden), self.dropout)
