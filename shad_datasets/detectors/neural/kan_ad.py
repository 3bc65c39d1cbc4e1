"""KAN-AD: a few hundred weights forecast each metric's next change from cosines of its last ones."""

import numpy as np
import torch
from torch import Tensor, nn

from ..base import bounded
from ..inputs import Scale, parts_of
from .kernels.narrow_convolution import convolve_and_activate
from .layers import batch_for
from .overlap import distinct_rows
from .trainer import Network, NeuralDetector


class _Network(Network):
    shares_rows = True
    waves: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, changes: Scale, sizes: "KANAD") -> None:
        super().__init__()
        channels, self.order = 2 * sizes.order + 1, sizes.order
        self.scoring_batch = batch_for(channels * sizes.window * len(changes.mean))
        self.register_buffer("mean", torch.tensor(changes.mean, dtype=torch.float32))
        self.register_buffer("deviation", torch.tensor(changes.deviation, dtype=torch.float32))
        turns = torch.arange(1, sizes.order + 1)[:, None] * torch.arange(sizes.window) / sizes.window
        self.register_buffer("waves", (2 * torch.pi * turns).cos())
        self.first, self.second = (nn.Conv1d(channels, channels, 3, padding=1, bias=False) for _ in range(2))
        self.norms = nn.ModuleList(nn.BatchNorm1d(size) for size in (channels, channels, 1))
        self.merge, self.head = nn.Conv1d(channels, 1, 1, bias=False), nn.Linear(sizes.window, 1)

    def basis(self, changes: Tensor, step: int) -> Tensor:
        """The channels that the convolutions read, for a window at every `step` of `(metric, time)`.

        They are `(window and metric, channel, time)`, and end with the changes themselves.
        """
        cosines = [(order * changes).cos() for order in range(1, self.order + 1)]
        own = torch.stack((*cosines, changes), dim=1).unfold(2, self.waves.shape[1], step).permute(2, 0, 1, 3)
        return torch.cat((self.waves.expand(*own.shape[:2], -1, -1), own), dim=2).flatten(0, 1)

    def forecast(self, basis: Tensor) -> Tensor:
        """Each series' next change."""
        features = convolve_and_activate(self.first, self.norms[0], basis)
        features = convolve_and_activate(self.second, self.norms[1], features, basis)
        return self.head(convolve_and_activate(self.merge, self.norms[2], features, basis[:, -1:])).flatten()

    def forward(self, windows: Tensor) -> Tensor:
        """The last row's change less its forecast."""
        rows, step = distinct_rows(windows)
        changes = (rows.diff(dim=0) - self.mean) / self.deviation
        last = changes[windows.shape[1] - 2 :: step, None]
        return last - self.forecast(self.basis(changes[:-1].T.contiguous(), step)).view_as(last)

    def errors(self, windows: Tensor) -> Tensor:
        return self(windows).abs()

    def loss(self, windows: Tensor) -> Tensor:
        return self(windows).square().mean()


class KANAD(NeuralDetector):
    """The absolute error of forecasting each cell's change, in deviations of that metric's changes.

    A forecast reads the `window` changes before, through cosines of up to `order` turns. All metrics share the weights.
    """

    window: int = bounded(96, 2)
    order: int = bounded(2)
    learning_rate: float = bounded(1e-2, 0)
    decay: float = bounded(0.95, 0, 1)

    BUDGET_PARAMETERS = (*NeuralDetector.BUDGET_PARAMETERS, "order")

    @property
    def _span(self) -> int:
        return self.window + 2

    @property
    def _context(self) -> int:
        return self.window + 1

    def _fit(self, values: np.ndarray, lengths: list[int]) -> None:
        if max(lengths) < self._span:
            raise ValueError(
                f"kan_ad needs {self._span} rows for a window of {self.window} changes and the next, "
                f"not {max(lengths)}; set a smaller window"
            )
        self.changes_ = Scale.of(np.concatenate([np.diff(part, axis=0) for part in parts_of(values, lengths)]))
        super()._fit(values, lengths)

    def _network(self, values: np.ndarray) -> Network:
        return _Network(self.changes_, self)
