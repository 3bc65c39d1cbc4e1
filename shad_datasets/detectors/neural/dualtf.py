"""DualTF: one Anomaly Transformer on a window's rows, and another on the spectra of the windows nested in it."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from ..base import bounded
from .anomaly_transformer import AnomalyTransformer, AssociationNetwork
from .layers import InnerWindows
from .trainer import Network


class _Network(Network):
    separable = True
    ranges: Tensor

    def __init__(self, metrics: int, sizes: "DualTF") -> None:
        super().__init__()
        self.inner = InnerWindows(sizes.window, sizes.inner_window, sizes.inner_stride)
        self.time = AssociationNetwork(metrics, sizes.window, sizes)
        self.frequency = AssociationNetwork(metrics, len(self.inner.rows) * (sizes.inner_window // 2), sizes)
        self.scoring_batch = self.frequency.scoring_batch
        self.register_buffer("ranges", torch.ones(2))

    def _spectra(self, windows: Tensor) -> Tensor:
        """The inner windows' spectra, end to end as one sequence."""
        length = self.inner.rows.shape[1]
        return self.inner.amplitudes(windows)[:, :, : length // 2].flatten(1, 2) / length

    def forward(self, windows: Tensor) -> Tensor:
        """Both domains' errors. A row's spectral error is that of the inner windows that cover it."""
        spectral = self.frequency.errors(self._spectra(windows)).unflatten(1, (len(self.inner.rows), -1)).sum(dim=2)
        return torch.stack((self.time.errors(windows), self.inner.mean_per_row(spectral)), dim=3)

    def loss(self, windows: Tensor) -> Tensor:
        return self.time.loss(windows) + self.frequency.loss(self._spectra(windows))

    def calibrate(self, batches: Iterable[Tensor]) -> None:
        scores = torch.cat([self(windows).sum(dim=2).flatten(0, 1) for windows in batches])
        self.ranges = scores.amax(dim=0) - scores.amin(dim=0) + 1e-9

    def errors(self, windows: Tensor) -> Tensor:
        return self(windows) @ self.ranges.reciprocal()


class DualTF(AnomalyTransformer):
    """The sum of the two domains' scores, each scaled by its range on held-out rows."""

    window: int = bounded(100, 2)
    inner_window: int = bounded(50, 2)
    inner_stride: int = bounded(1)
    discrepancy_weight: float = bounded(5.0, 0)
    epochs: int = bounded(1, 0)
    windows_per_epoch: int | None = bounded(128, 2)

    def _network(self, values: np.ndarray) -> Network:
        return _Network(self.n_metrics_, self)
