"""PaAno: a small convolutional encoder of patches, and a memory of what normal ones look like to it."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from ..base import Evidence, bounded
from ..classical.algebra import squared_distances
from ..classical.clustering import find_centres
from ..windows import Windows, spread
from .kernels.rectified_norm import RectifiedNorm
from .kernels.toom_cook import WideConvolution
from .layers import batch_for, dense, shared_out, window_scale
from .trainer import Network, NeuralDetector

_REACH = 2  # a positive patch is shifted by at most so many rows
_MARGIN = 0.5
_STRANGERS = 5  # patches that are not its predecessor, for each anchor
_PRETEXT_SHARE = 0.1  # of the training, over which the second loss fades to nothing
_LEAST_MEMORY = 500


def _standard(patches: Tensor) -> Tensor:
    mean, deviation = window_scale(patches)
    return (patches - mean) / deviation


class _Network(Network):
    """It is trained on stretches of rows that hold a patch, the patch before it, and room to shift the first."""

    def __init__(self, metrics: int, sizes: "PaAno") -> None:
        super().__init__()
        # The authors slow the triplet loss down, and more so for a single metric.
        self.triplet_weight = 0.01 if metrics > 1 else 0.001
        self.length, width = sizes.window, sizes.width
        self.scoring_batch = batch_for(sizes.window * max(width, metrics))
        channels = [metrics, 2 * width, 4 * width, 2 * width, width]
        self.encoder = nn.Sequential()
        for inputs, outputs, kernel in zip(channels, channels[1:], (7, 5, 3, 3)):
            self.encoder.extend([WideConvolution(inputs, outputs, kernel), RectifiedNorm(outputs)])
        self.projection, self.follows = dense([width, 4 * width, 4 * width]), nn.Linear(2 * width, 1)

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "weight_decay": 1e-4, "decoupled_weight_decay": True}]

    def rate_factor(self) -> float:
        return 0.1 + 0.9 * (1 + math.cos(math.pi * self.progress)) / 2

    def forward(self, patches: Tensor) -> Tensor:
        """Each patch of `(patch, time, metric)` as one vector."""
        return self.encoder(_standard(patches)).mean(dim=1)

    def triplet_loss(self, anchors: Tensor, positives: Tensor) -> Tensor:
        """Each anchor should be nearer its shifted self, by a margin, than the furthest of the other positives."""
        alike = normalize(self.projection(anchors)) @ normalize(self.projection(positives)).T
        others = alike.masked_fill(torch.eye(len(alike), dtype=torch.bool, device=alike.device), 1.0)
        return (others.amin(dim=1) - alike.diagonal() + _MARGIN).relu().mean()

    def pretext_loss(self, anchors: Tensor, earlier: Tensor) -> Tensor:
        """The cross-entropy of telling the patch that came just before an anchor from other anchors."""
        count, device = len(anchors), anchors.device
        own = torch.arange(count, device=device).repeat_interleave(_STRANGERS)
        strangers = anchors[(own + torch.randint(1, count, own.shape, device=device)) % count]
        true, false = torch.cat((anchors, earlier), dim=1), torch.cat((anchors[own], strangers), dim=1)
        return softplus(-self.follows(true)).mean() + softplus(self.follows(false)).mean()

    def loss(self, windows: Tensor) -> Tensor:
        count, device = len(windows), windows.device
        turns = (
            torch.randint(2 * _REACH, (count,), device=device) if self.training else torch.arange(count, device=device)
        )
        shifts = turns % (2 * _REACH) - _REACH
        shifts += shifts >= 0  # never 0
        cuts = windows.unfold(1, self.length, 1).mT
        patches = [cuts[:, self.length], cuts[torch.arange(count, device=device), self.length + shifts]]
        weight = 1 - self.progress / _PRETEXT_SHARE
        if weight <= 0 or not self.training:
            return (self.triplet_weight if self.training else 1) * self.triplet_loss(*self(torch.cat(patches)).chunk(2))
        anchors, positives, earlier = self(torch.cat((*patches, cuts[:, 0]))).chunk(3)
        return self.triplet_weight * self.triplet_loss(anchors, positives) + weight * self.pretext_loss(
            anchors, earlier
        )


class PaAno(NeuralDetector):
    """Each patch's mean cosine distance to its nearest remembered ones, averaged over the patches that cover a row.

    A patch is `window` rows. Of at most `memory_windows` training patches a tenth are remembered, and at least 500:
    those nearest the centres of their clusters. A row's score is shared among its metrics by how far each lies from the
    nearest remembered patch. `width` is the embedding's; the layers before are two and four times as wide.
    """

    window: int = bounded(96, 2)
    width: int = bounded(64, 2)  # single numbers all point the same way
    n_neighbors: int = bounded(3)
    memory_windows: int | None = bounded(2048, 2)
    scoring_stride: int | None = bounded(4)
    epochs: int = bounded(4, 0)
    windows_per_epoch: int | None = bounded(512, 2)
    learning_rate: float = bounded(1e-4, 0)

    BUDGET_PARAMETERS = (*NeuralDetector.BUDGET_PARAMETERS, "width", "memory_windows")

    @property
    def _span(self) -> int:
        return 2 * self.window + _REACH

    @property
    def past_rows(self) -> int:
        return self.window - 1

    def _network(self, values: np.ndarray) -> Network:
        return _Network(self.n_metrics_, self)

    def _embed(self, patches: Windows, starts: np.ndarray) -> Tensor:
        def embed(batch: int) -> Tensor:
            return torch.cat([self.network_(part) for part in self._tensors(patches, starts, batch)])

        return normalize(self._infer(embed)).cpu()

    def _fit(self, values: np.ndarray, lengths: list[int]) -> None:
        if max(lengths) <= self._span:
            raise ValueError(
                f"paano learns from two patches in a row, which needs more than {self._span} rows, not {max(lengths)}; "
                "set a smaller window"
            )
        super()._fit(values, lengths)
        patches = Windows(values.astype(np.float32), self.window, lengths)
        starts = spread(patches.starts, self.memory_windows)
        points = self._embed(patches, starts).numpy()
        kept = np.arange(len(points))
        if len(points) > _LEAST_MEMORY:
            # Embeddings lie close together, so their distances would be lost in rounding unless centred.
            centred = points - points.mean(axis=0)
            centres, _ = find_centres(centred, max(_LEAST_MEMORY, len(points) // 10), self.seed)
            kept = squared_distances(centres, centred).argmin(axis=1)
        self.memory_ = torch.from_numpy(points[kept])
        self.remembered_ = _standard(torch.from_numpy(patches.take(starts[kept])))

    def _examine(self, values: np.ndarray, seen: bool) -> Evidence:
        patches = Windows(values.astype(np.float32), self.window, causal=self.causal)
        stride = self._stride(self.window)
        starts = patches.covering(stride)
        count, memory = min(self.n_neighbors, len(self.memory_)), self.memory_.double()
        # Half the squared distance between unit vectors is their cosine distance, and keeps its precision near 0.
        found = [
            torch.cdist(part.double(), memory).topk(count, largest=False)
            for part in self._embed(patches, starts).split(1024)
        ]
        distances = torch.cat([part.values for part in found]).square().mean(dim=1).numpy() / 2
        nearest = torch.cat([part.indices[:, 0] for part in found])
        scores = patches.mean_per_row(distances, starts)

        def gaps(batch: np.ndarray) -> np.ndarray:
            closest = self.remembered_[nearest[starts.searchsorted(batch)]]
            return (_standard(torch.from_numpy(patches.take(batch))) - closest).square().numpy()

        def attribute() -> np.ndarray:
            blame = torch.from_numpy(patches.mean_per_cell(gaps, stride))
            return shared_out(torch.from_numpy(scores), blame).numpy()

        return Evidence(scores, attribute)
