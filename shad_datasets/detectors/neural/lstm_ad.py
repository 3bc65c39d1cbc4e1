"""LSTM-AD: a stacked recurrent forecaster, whose errors are judged by a Gaussian."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from ..base import bounded
from ..classical.algebra import whitening
from .kernels.recurrent import states_of
from .layers import batch_for
from .losses import linear_error
from .trainer import Network, NeuralDetector


class _Network(Network):
    separable = True
    shares_rows = True
    bias: Tensor
    whitening: Tensor

    def __init__(self, metrics: int, hidden: int, layers: int, context: int) -> None:
        super().__init__()
        self.context, self.scoring_batch = context, batch_for(context * max(metrics, 4 * hidden))
        self.lstm = nn.LSTM(metrics, hidden, layers, batch_first=True)
        self.head = nn.Linear(hidden, metrics)
        self.register_buffer("bias", torch.zeros(metrics))
        self.register_buffer("whitening", torch.eye(metrics))

    def _states(self, windows: Tensor) -> Tensor:
        """Those from which each row after the context is forecast. One pass gives them all."""
        return states_of(self.lstm, windows[:, :-1])[:, self.context - 1 :]

    def forward(self, windows: Tensor) -> Tensor:
        return windows[:, self.context :] - self.head(self._states(windows).contiguous())

    def loss(self, windows: Tensor) -> Tensor:
        return linear_error(self.head, self._states(windows), windows[:, self.context :])

    def calibrate(self, batches: Iterable[Tensor]) -> None:
        misses = torch.cat([self(windows) for windows in batches]).flatten(0, 1)
        self.bias.copy_(misses.mean(dim=0))
        self.whitening.copy_(torch.from_numpy(whitening((misses - self.bias).cpu().numpy(), ridge=0.01)))

    def errors(self, windows: Tensor) -> Tensor:
        return ((self(windows) - self.bias) @ self.whitening) ** 2


class LSTMAD(NeuralDetector):
    """The Mahalanobis distance of each one-step forecast error, under the errors on held-out rows."""

    window: int = bounded(150, 2)
    hidden: int = bounded(20)
    layers: int = bounded(2)
    learning_rate: float = bounded(3e-3, 0)

    BUDGET_PARAMETERS = (*NeuralDetector.BUDGET_PARAMETERS, "hidden", "layers")

    @property
    def _context(self) -> int:
        return max(1, self.window // 5)

    def _network(self, values: np.ndarray) -> Network:
        return _Network(self.n_metrics_, self.hidden, self.layers, self._context)
