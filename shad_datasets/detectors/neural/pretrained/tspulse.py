"""TSPulse: a small mixer, pre-trained to fill in hidden patches from a series and from its spectrum."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from tsfm_public.models.tspulse import TSPulseForReconstruction

from ...base import bounded, one_of
from ..layers import batch_for
from ..trainer import Network
from ..weights import PretrainedDetector

_OUTPUTS = {"time": "reconstruction_outputs", "frequency": "reconstructed_ts_from_fft"}


class _Filler(Network):
    separable = True
    shown: Tensor

    def __init__(self, model: Any, metrics: int, sizes: "TSPulse") -> None:
        super().__init__()
        self.model, self.output, self.judged = model, _OUTPUTS[sizes.head], sizes.window
        length, patch = model.config.context_length, model.config.patch_length
        hidden = torch.arange(length - sizes.window, length, patch)[:, None] // patch
        self.register_buffer("shown", torch.arange(length) // patch != hidden)
        self.piece = batch_for(8 * model.config.num_patches * model.config.d_model)
        self.scoring_batch = max(1, self.piece // (metrics * len(hidden)))

    def _fill(self, series: Tensor, shown: Tensor) -> Tensor:
        """The hidden values of `(series, time)`, as the model rebuilds them."""
        output = self.model(series[..., None], past_observed_mask=shown[..., None], return_loss=False)
        return output[self.output][..., 0][~shown]

    def errors(self, windows: Tensor) -> Tensor:
        # One pass for each metric and judged patch, in which that patch is hidden.
        series = windows.mT.flatten(0, 1).repeat_interleave(len(self.shown), dim=0)
        shown = self.shown.repeat(len(series) // len(self.shown), 1)
        filled = torch.cat([self._fill(*part) for part in zip(series.split(self.piece), shown.split(self.piece))])
        return (filled.view(len(windows), -1, self.judged).mT - windows[:, -self.judged :]) ** 2


class TSPulse(PretrainedDetector):
    """The mean squared error, over the `window` rows centred on a row, of filling in each patch when it is hidden.

    The model reads `context` rows, which end with those judged, and each metric on its own. `head` says whether its
    reconstruction in `time` or in `frequency` is used.
    """

    checkpoint: str = "ibm-granite/granite-timeseries-tspulse-r1"
    window: int = bounded(96)
    context: int = bounded(512, 2)
    head: str = one_of(*_OUTPUTS)
    shot: str = one_of("zero", "few", "full")
    overlap: bool = False

    _averages = True

    @property
    def _span(self) -> int:
        return self.context

    @property
    def _context(self) -> int:
        return self.context - self.window

    def _network(self, values: np.ndarray) -> Network:
        model = self._load(TSPulseForReconstruction, settings={"mask_type": "user"})
        length, patch = model.config.context_length, model.config.patch_length
        if self.context != length:
            raise ValueError(f"{self.checkpoint} reads {length} rows, not {self.context}; set context={length}")
        if self.window % patch or self.window > length:
            raise ValueError(f"window ({self.window}) must be a multiple of {patch}, and at most {length}")
        return _Filler(model, self.n_metrics_, self)
