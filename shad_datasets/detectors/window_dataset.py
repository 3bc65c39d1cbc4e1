"""The package's windowing as a torch `Dataset`, for users' own models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.aliases import ManySeries
from ..metrics.checks import as_numbers, whole_number
from . import windows
from .inputs import aligned, as_series_list, fill_missing, parts_of

try:
    import torch
    from torch.utils.data import BatchSampler, DataLoader, Dataset, RandomSampler
except ModuleNotFoundError as error:
    raise ImportError("Windows needs the torch extra: in the checkout, run pip install '.[torch]'") from error


class Windows(Dataset):
    """The windows of one or more series, as float32 tensors of shape `(window, metric)`.

    No window crosses from one series into the next, and a series shorter than the window has none. Only the rows are
    stored, so memory does not grow with the window. Blanks are filled as for any detector; nothing is scaled.
    A slice or a list of positions gives a batch. Any `DataLoader` takes it; `loader` gives the fastest.

    Args:
        series: What `fit` takes: an array, a DataFrame or a Series, a list of them, or a `datasets` split.
        window: The rows in a window.
        stride: The rows from one window's start to the next. Each series' last window is always included.

    Example:
        >>> import torch
        >>> from shad_datasets import Windows
        >>> windows = Windows(np.zeros((100, 3)), window=20, stride=5)
        >>> model = torch.nn.Linear(3, 3)
        >>> errors = [(model(batch) - batch).square().sum(dim=2) for batch in windows.loader(64)]
        >>> windows.to_rows(torch.cat(errors)).shape
        (100,)
    """

    def __init__(self, series: ManySeries, window: int, stride: int = 1) -> None:
        self.window, self.stride = whole_number(window, "window", 1), whole_number(stride, "stride", 1)
        series = as_series_list(series)
        names, metrics = series[0].names, series[0].values.shape[1]
        self._lengths = [len(one) for one in series]
        windows.check_length(max(self._lengths), self.window)
        with np.errstate(over="ignore"):
            parts = [fill_missing(aligned(one, names, metrics)) for one in series]
            self._values = np.concatenate(parts, dtype=np.float32)
        if not np.isfinite(self._values).all():
            raise ValueError("the series holds values too large for float32; scale it first")
        firsts = np.cumsum(self._lengths) - self._lengths
        self._starts = np.concatenate(
            [
                first + windows.Windows(part, self.window).covering(self.stride)
                for first, part in zip(firsts, parts_of(self._values, self._lengths))
                if len(part) >= self.window
            ]
        )

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int | slice | Sequence[int]) -> torch.Tensor:
        # A strided view would be pickled for a loader's workers as every window in full, so none is kept.
        starts = self._starts[index if isinstance(index, slice) else np.asarray(index)]
        return torch.from_numpy(self._values.take(starts[..., None] + np.arange(self.window), axis=0))

    def __getitems__(self, indices: Sequence[int]) -> list[torch.Tensor]:
        return list(self[indices].unbind())

    def loader(self, batch_size: int = 256, shuffle: bool = False, **options: object) -> DataLoader:
        """A `DataLoader` of `(batch, window, metric)` tensors, each cut in one step and not stacked from its windows.

        Args:
            batch_size: The windows in a batch; the last may have fewer.
            shuffle: Whether each pass has a new order, drawn from torch's generator. `to_rows` needs them in order.
            **options: For the `DataLoader`, such as `pin_memory`, `generator` or `drop_last`.

        Returns:
            The loader, which can be passed over any number of times.
        """
        given: dict[str, Any] = options
        order = RandomSampler(self, generator=given.get("generator")) if shuffle else range(len(self))
        batches = BatchSampler(order, whole_number(batch_size, "batch_size", 1), given.pop("drop_last", False))
        return DataLoader(self, batch_size=None, sampler=batches, **given)

    def to_rows(self, scores: ArrayLike, last: int | None = None) -> np.ndarray:
        """Give each row the mean score of the windows that cover it, as the built-in methods do.

        Args:
            scores: An array or a tensor for all the windows, in order: `(len(self),)` for a score per window,
                `(len(self), window)` for one per row of each, or `(len(self), window, metric)` for one per cell.
            last: For a forecaster, how many rows at the end of each window the scores are about. It then stands for
                `window` in those shapes. A series' first rows, which nothing forecasts, repeat the first score.

        Returns:
            A score for each row of the series, laid end to end; from scores per cell, `(row, metric)` attributions.

        Raises:
            ValueError: The scores have another shape, or some rows would have no score.
        """
        span = self.window if last is None else whole_number(last, "last", 1, self.window)
        windows.check_length(min(self._lengths), self.window)
        if self.stride > span:
            raise ValueError(f"a stride of {self.stride} leaves rows without a score; score with one of at most {span}")
        scores = as_numbers(scores, "scores")
        if scores.shape[:2] not in ((len(self),), (len(self), span)) or scores.ndim > 3:
            raise ValueError(
                f"scores must have shape ({len(self)},), ({len(self)}, {span}) or ({len(self)}, {span}, metric), "
                f"not {scores.shape}; for forecasts of a window's last rows, pass last"
            )
        cells: np.ndarray = scores.reshape(scores.shape + (1,) * (3 - scores.ndim))
        cells = np.broadcast_to(cells, (len(self), span, cells.shape[2]))
        counts = np.diff(self._starts.searchsorted(np.cumsum(self._lengths)), prepend=0)
        rows = np.concatenate(list(map(self._of_series, parts_of(cells, list(counts)), self._lengths)))
        return rows if scores.ndim == 3 else rows[:, 0]

    def _of_series(self, cells: np.ndarray, length: int) -> np.ndarray:
        own = windows.Windows(np.empty((length, cells.shape[2])), self.window)
        starts = own.covering(self.stride)
        rows = own.mean_per_cell(lambda batch: cells[starts.searchsorted(batch)], self.stride)
        context = self.window - cells.shape[1]
        rows[:context] = rows[context]
        return rows
