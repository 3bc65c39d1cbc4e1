"""Anomaly Transformer: attention that is compared with a Gaussian around each row."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from ..base import bounded
from .kernels.added_norm import added_norm
from .kernels.discrepancy import association_gaps
from .kernels.short_attention import attend_within, is_short
from .layers import Embedding, batch_for, check_heads, dense
from .trainer import Network, NeuralDetector


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project, self.reach = nn.Linear(width, 3 * width), nn.Linear(width, heads)
        self.merge = nn.Linear(width, width)
        self.feed_forward = dense([width] * 3, lambda _: [nn.GELU()])
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def _attend(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """What each row gathers, and the attention as `(window, key, head, query)`."""
        if is_short(rows):
            return attend_within(self.project(rows), self.heads)
        parts = self.project(rows).unflatten(2, (3, self.heads, -1)).unbind(2)
        query, key, value = (part.transpose(1, 2).contiguous() for part in parts)
        series = (query @ key.mT).div_(query.shape[3] ** 0.5).softmax(dim=3)
        return (series @ value).transpose(1, 2).flatten(2), series.movedim(3, 1)

    def forward(self, rows: Tensor, discrepancies: list[Tensor] | None) -> Tensor:
        """The new rows. `discrepancies` gains each one's mean gap between a head's attention and its prior."""
        gathered, series = self._attend(rows)
        if discrepancies is not None:
            deviation = 3 ** ((5 * self.reach(rows).mT).sigmoid() + 1e-5) - 1
            discrepancies.append(association_gaps(series, deviation).mean(dim=1))
        rows = added_norm(self.first_norm, rows, self.merge(gathered))
        return added_norm(self.second_norm, rows, self.feed_forward(rows))


class AssociationNetwork(Network):
    separable = True

    def __init__(self, metrics: int, length: int, sizes: "AnomalyTransformer") -> None:
        super().__init__()
        check_heads(sizes.width, sizes.heads)
        self.scoring_batch = batch_for(2 * length * max(sizes.width, sizes.heads * length))
        self.weight, self.temperature = sizes.discrepancy_weight, sizes.temperature
        self.embedding = Embedding(metrics, sizes.width, length)
        self.embedding.convolution.weight.data *= sizes.embedding_scale
        self.layers = nn.ModuleList(_Layer(sizes.width, sizes.heads) for _ in range(sizes.layers))
        self.head = nn.Sequential(nn.LayerNorm(sizes.width), nn.Linear(sizes.width, metrics))

    def _rebuild(self, windows: Tensor, discrepancies: list[Tensor] | None = None) -> Tensor:
        rows = self.embedding(windows)
        for layer in self.layers:
            rows = layer(rows, discrepancies)
        return self.head(rows)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The reconstruction, and each row's discrepancy as the mean over layers."""
        discrepancies: list[Tensor] = []
        return self._rebuild(windows, discrepancies), torch.stack(discrepancies).mean(dim=0)

    def loss(self, windows: Tensor) -> Tensor:
        if not self.training:
            return mse_loss(self._rebuild(windows), windows)
        rebuilt, discrepancy = self(windows)
        # Each phase of the minimax has the error in it.
        return 2 * mse_loss(rebuilt, windows) + self.weight * discrepancy.mean()

    def errors(self, windows: Tensor) -> Tensor:
        rebuilt, discrepancy = self(windows)
        return (-self.temperature * discrepancy).softmax(dim=1)[..., None] * (rebuilt - windows) ** 2


class AnomalyTransformer(NeuralDetector):
    """Each cell's squared error, weighted towards the rows whose attention stays near themselves.

    `temperature` sharpens those weights. It is 1 in the paper, and 50 times `layers` in the authors' code.
    `embedding_scale` shrinks the embedding's first weights to about torch's default; the authors' is 1.
    """

    window: int = bounded(50, 2)
    width: int = bounded(512)
    heads: int = bounded(8)
    layers: int = bounded(3)
    discrepancy_weight: float = bounded(3.0, 0)
    temperature: float = bounded(1.0, 0)
    embedding_scale: float = bounded(0.4, 0)
    learning_rate: float = bounded(2e-4, 0)
    epochs: int = bounded(10, 0)
    windows_per_epoch: int | None = bounded(512, 2)
    batch_size: int = bounded(8, 2)

    BUDGET_PARAMETERS = (*NeuralDetector.BUDGET_PARAMETERS, "width", "layers")
    _least_share = 1 / 64

    def _network(self, values: np.ndarray) -> Network:
        return AssociationNetwork(self.n_metrics_, self.window, self)
