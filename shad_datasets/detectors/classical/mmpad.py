"""MMPAD: a matrix profile over many metrics, with each window's k-th neighbour in place of its nearest."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..base import Detector, Evidence, bounded
from ..inputs import Scale
from ..windows import Windows, check_length
from .algebra import row_blocks

_FLAT = 1e-6  # the deviation below which a window correlates with nothing
_RESTART = 8  # window lengths, after which running sums are computed afresh, so that rounding cannot build up


def usual_window(first_metric: np.ndarray) -> int:
    """TSB-AD's period, which is the autocorrelation's highest peak or else 125, but at least 64."""
    values = first_metric[:20_000] - first_metric[:20_000].mean()
    correlation = np.fft.irfft(np.abs(np.fft.rfft(values, 2 * len(values))) ** 2)[: min(401, len(values))]
    lags = np.arange(4, len(correlation) - 1)
    peaks = lags[(correlation[lags] > correlation[lags - 1]) & (correlation[lags] > correlation[lags + 1])]
    period = int(peaks[correlation[peaks].argmax()]) if len(peaks) else 0
    return max(64, period if 6 <= period <= 303 else 125)


class _Correlations:
    """Between all windows of one series, metric by metric."""

    def __init__(self, values: np.ndarray, width: int) -> None:
        self.width, self.windows = width, sliding_window_view(values, width, axis=0)  # (window, metric, time)
        self.mean = self.windows.mean(axis=2)
        deviation = np.concatenate(
            [self.windows[rows].std(axis=2) for rows in row_blocks(len(self.mean), self.windows[0].size)]
        )
        self.inverse_norm = np.where(deviation > _FLAT, 1 / (np.maximum(deviation, _FLAT) * math.sqrt(width)), 0)
        # From windows (i, j) to the next two, a covariance gains step[i] * level[j] + step[j] * level[i].
        self.step = (values[width:] - values[:-width]) / 2
        self.level = values[width:] - self.mean[1:] + values[:-width] - self.mean[:-1]

    def _covariances(self, index: int) -> np.ndarray:
        return np.einsum("jmt,mt->jm", self.windows, self.windows[index] - self.mean[index, :, None])

    def rows(self) -> Iterator[np.ndarray]:
        """For each window in turn, its correlation with every window, as `(window, metric)`."""
        count, first = len(self.mean), self._covariances(0)
        # Each row is the one before it moved along by one, so the rows are overlapping views of one array.
        diagonals, spare = np.empty((2 * count, self.mean.shape[1])), np.empty_like(self.step)
        for index in range(count):
            row = diagonals[count - index : 2 * count - index]
            if index % (_RESTART * self.width):
                row[0] = first[index]
                row[1:] += np.multiply(self.level, self.step[index - 1], out=spare)
                row[1:] += np.multiply(self.step, self.level[index - 1], out=spare)
            else:
                row[:] = self._covariances(index)
            correlation = (row * self.inverse_norm).astype(np.float32)
            correlation *= self.inverse_norm[index].astype(np.float32)
            yield correlation

    def standard(self, indices: np.ndarray) -> np.ndarray:
        """These windows as `(window, time, metric)`, each metric centred and of length 1."""
        return ((self.windows[indices] - self.mean[indices, :, None]) * self.inverse_norm[indices, :, None]).mT


def _kth_neighbours(alike: np.ndarray, own: np.ndarray, count: int, reach: int) -> tuple[np.ndarray, ...]:
    """For each row of similarities, the `count`-th best and its place, or the last that there is. It spoils `alike`.

    Each neighbour rules out those within `reach` of it, and so does the row's `own` place. The third result says
    which rows have all `count`.
    """
    rows, zone = np.arange(len(alike)), np.arange(-reach, max(1, reach))
    best, places = np.ones(len(alike)), own
    for _ in range(count):
        alike[rows[:, None], (places[:, None] + zone).clip(0, alike.shape[1] - 1)] = -np.inf
        candidates = alike.argmax(axis=1)
        found = alike[rows, candidates] > -np.inf
        best, places = np.where(found, alike[rows, candidates], best), np.where(found, candidates, places)
    return best, places, found


class MMPAD(Detector):
    """One less the similarity of each window to its `n_neighbors`-th neighbour, over the windows that cover a row.

    Two windows are as similar as the metric that stands at `share` of the way from their least correlated to their
    most, so a small share lets a single metric count. Without a `window`, it is the first metric's period. Neighbours
    come from the series that is scored, so nothing is learned from training, and the cost is quadratic in the rows.
    """

    window: int | None = bounded(None, 2)
    n_neighbors: int = bounded(15)
    share: float = bounded(0.7, 0, 1)

    _never_causal = "seeks each window's neighbours in the whole series"

    def _fit(self, values: np.ndarray, lengths: list[int]) -> None:
        """There is nothing to learn."""

    def _place(self, metrics: int) -> int:
        return max(1, math.ceil(self.share * metrics)) - 1

    def _note(self, note: str) -> None:
        if note not in self.notes_:
            self.notes_.append(note)

    def _ranked_metrics(self, moving: np.ndarray) -> np.ndarray | slice:
        """All, unless so many are flat that `share` falls among them, and no window could be like any other."""
        if moving.any() and self._place(len(moving)) < np.count_nonzero(~moving):
            self._note("flat metrics were left out, since they would have decided every score")
            return moving
        return slice(None)

    def _examine(self, values: np.ndarray, seen: bool) -> Evidence:
        # A window of more than a third of the rows would leave some with no neighbour.
        width = self.window or max(2, min(usual_window(values[:, 0]), len(values) // 3))
        check_length(len(values), width)
        values = Scale.of(values).apply(values)
        windows, correlations = Windows(values, width), _Correlations(values, width)
        count, ranked = len(windows.starts), self._ranked_metrics(correlations.inverse_norm.max(axis=0) > 0)
        rows, found = correlations.rows(), []
        for block in row_blocks(count, count):
            own = windows.starts[block]
            alike = np.empty((len(own), count), dtype=np.float32)
            for target, row in zip(alike, rows):
                ordered = row[:, ranked]
                ordered.sort(axis=1)
                target[:] = ordered[:, self._place(ordered.shape[1])]
            found.append(_kth_neighbours(alike, own, self.n_neighbors, width // 2))
        best, neighbours, enough = (np.concatenate(part) for part in zip(*found))
        if (neighbours == windows.starts).any():
            raise ValueError(
                f"in {len(values)} rows, some windows of {width} have no neighbour; set a window of at most half that"
            )
        if not enough.all():
            self._note(f"too few rows for {self.n_neighbors} neighbours; some windows took their last")

        def gaps(starts: np.ndarray) -> np.ndarray:
            return (correlations.standard(starts) - correlations.standard(neighbours[starts])) ** 2

        scores = windows.mean_per_row(1 - best.clip(-1, 1))
        return Evidence(scores, lambda: windows.mean_per_cell(gaps, stride=max(1, width // 10)))
