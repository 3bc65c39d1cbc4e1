"""USAD: two autoencoders that share an encoder and train against each other."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor, nn

from ..base import bounded
from .kernels.usad_ends import as_columns, mixed_errors, read, rebuild, rebuilding_error, squash
from .layers import UnitRange, dense
from .trainer import Network, NeuralDetector


class _Network(Network):
    # As in the authors' code. It damps the contest for the decoders; without it, training is unstable.
    carries_gradients = True
    encoder: Any
    first: Any

    def __init__(self, values: np.ndarray, sizes: "USAD") -> None:
        super().__init__()
        self.alpha, self.unit = sizes.alpha, UnitRange(values)
        size = sizes.window * values.shape[1]
        widths = [size, sizes.hidden or max(1, size // 2), sizes.hidden or max(1, size // 4), sizes.latent]
        self.encoder = dense(widths).append(nn.ReLU())
        # The same weights, laid out so that `read` need not transpose them.
        self.encoder[0].weight = nn.Parameter(self.encoder[0].weight.T.contiguous().T)
        self.first, self.second = dense(widths[::-1]), dense(widths[::-1])
        for decoder in (self.first, self.second):
            decoder[-1].bias = nn.Parameter(self.unit.at_mean.repeat(sizes.window))

    def forward(self, rows: Tensor, decoder: nn.Module) -> Tensor:
        """Flattened windows, on the unit scale, through the encoder and this decoder."""
        return squash(decoder(self.encoder(rows)))

    def _columns(self, windows: Tensor) -> Tensor:
        return as_columns(windows, self.unit, self.encoder[0].out_features)

    def _code(self, product: Tensor) -> Tensor:
        """From the encoder's first matrix product."""
        return self.encoder[1:](product + self.encoder[0].bias)

    def _encode(self, cells: Tensor) -> Tensor:
        return self._code(read(cells, self.encoder[0].weight.T))

    def _error(self, decoder: Any, code: Tensor, cells: Tensor) -> Tensor:
        return rebuilding_error(decoder[:-1](code), decoder[-1], cells)

    def _contest(self, code: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The first decoder's error, and the second autoencoder's on the first's output."""
        error, product = rebuild(self.first[:-1](code), self.first[-1], cells, self.encoder[0].weight.T)
        return error, self._error(self.second, self._code(product), cells)

    def objectives(self, windows: Tensor, epoch: int) -> Iterator[tuple[Tensor, list[nn.Parameter] | None]]:
        cells, plain = self._columns(windows), 1 / epoch
        # The first autoencoder tries to pass for real, and the second to expose it, the more so as epochs go by.
        error, exposed = self._contest(self._encode(cells), cells)
        yield plain * error + (1 - plain) * exposed, [*self.encoder.parameters(), *self.first.parameters()]
        code = self._encode(cells)
        error, exposed = self._error(self.second, code, cells), self._contest(code, cells)[1]
        yield plain * error - (1 - plain) * exposed, [*self.encoder.parameters(), *self.second.parameters()]

    def loss(self, windows: Tensor) -> Tensor:
        cells = self._columns(windows)
        return self._error(self.first, self._encode(cells), cells)

    def errors(self, windows: Tensor) -> Tensor:
        rows = self.unit(windows).flatten(1).contiguous()
        first = self(rows, self.first)
        return mixed_errors(first, self(first, self.second), rows, self.alpha).view_as(windows)


class USAD(NeuralDetector):
    """`alpha` times the first autoencoder's squared error, and the rest times the second's on the first's output.

    `hidden` is TSB-AD's width. With `None` the widths are the authors': a half and a quarter of a window's values.
    """

    hidden: int | None = bounded(16)
    latent: int = bounded(5)
    alpha: float = bounded(0.5, 0, 1)
    epochs: int = bounded(10, 0)
    windows_per_epoch: int | None = bounded(4096, 2)

    BUDGET_PARAMETERS = (*NeuralDetector.BUDGET_PARAMETERS, "hidden", "latent")

    def _network(self, values: np.ndarray) -> Network:
        return _Network(values, self)
