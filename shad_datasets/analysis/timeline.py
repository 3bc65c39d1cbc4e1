"""Lay a series on an even grid of time, so that cycles keep their phase and absent rows show."""

from typing import NamedTuple

import numpy as np

from ..data.series import Series
from ..detectors.triage.cycles import Clock
from ..detectors.triage.model import Recording

_MOST_ABSENT = 0.5  # for each row that is there; with more, the grid would be mostly guesswork
_LONGEST_GAP = 4  # the same for a single outage, which leaves the other rows as even as they were
_LEAST_GAP_ROWS = 10


class Timeline(NamedTuple):
    """A series' times, the usual seconds between them, and how many rows are absent after each row but the last."""

    times: np.ndarray | None
    interval: float | None
    missing: np.ndarray

    @classmethod
    def of(cls, series: Series) -> "Timeline":
        times, interval = series.timestamps, series.seconds_per_row()
        interval = interval if interval and interval > 0 else None
        missing = np.zeros(len(series) - 1, dtype=int)
        if times is not None and interval:
            steps = np.nan_to_num(np.diff(times) / np.timedelta64(1, "s")) / interval
            missing = np.rint(steps).astype(int).clip(min=1) - 1
        # Time since the start tells the spacing of the rows, but no date.
        return cls(times if times is not None and times.dtype.kind == "M" else None, interval, missing)

    @property
    def _even(self) -> bool:
        rows, longest = len(self.missing) + 1, self.missing.max(initial=0)
        return bool(self.missing.sum() - longest <= _MOST_ABSENT * rows and longest <= _LONGEST_GAP * rows)

    @property
    def positions(self) -> np.ndarray:
        """Where each of the series' rows lies in its recording."""
        rows = np.arange(len(self.missing) + 1)
        return rows + np.concatenate([[0], np.cumsum(self.missing)]) if self._even else rows

    def recording(self, values: np.ndarray) -> Recording:
        start, positions = None, self.positions
        if self.times is not None and self.interval and self._even:
            seconds = (self.times[[0, -1]] - np.datetime64(0, "s")) / np.timedelta64(1, "s")
            # Rows that repeat or come unevenly would drift from the clock.
            if abs(seconds[1] - seconds[0] - positions[-1] * self.interval) <= 2 * self.interval:
                start = float(seconds[0])
        if positions[-1] < len(values):
            return Recording(values, Clock(self.interval, start))
        grid, absent = np.full((positions[-1] + 1, values.shape[1]), np.nan), np.ones(positions[-1] + 1, dtype=bool)
        grid[positions], absent[positions] = values, False
        return Recording(grid, Clock(self.interval, start), absent)

    def long_gaps(self, healthy: "list[Timeline]") -> np.ndarray:
        """The rows after which many more are absent than in `healthy` series or, with none, than elsewhere."""
        if healthy:
            ordinary = max(one.missing.max(initial=0) * (one.interval or 0) for one in healthy) / (self.interval or 1)
        else:
            ordinary = np.sort(self.missing)[:-2].max(initial=0)
        return np.flatnonzero((self.missing >= _LEAST_GAP_ROWS) & (self.missing > 2 * ordinary))

    def text(self, row: int, later_rows: int = 0) -> str | None:
        """The time of a row, or of one so many rows later, in ISO 8601."""
        if self.times is None:
            return None
        later = np.timedelta64(round(1e3 * later_rows * (self.interval or 0)), "ms")
        return f"{(self.times[row] + later).astype('datetime64[s]')}Z"
