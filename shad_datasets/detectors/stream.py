"""Score rows as they arrive."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ..data.aliases import OneSeries
from .arrivals import Arrivals
from .evidence import Evidence
from .inputs import fill_missing
from .smoothing import CausalSmoother

if TYPE_CHECKING:
    from .base import Detector

NewRows: TypeAlias = OneSeries | Mapping[str, object] | Sequence[Mapping[str, object]]
"""One row or many: an array, a dict by metric, a list of such dicts, a DataFrame or a Series."""


class Stream:
    """A causal detector at work on one series. `detector.stream()` makes it.

    Each of `score`, `predict`, `attribute` and `examine` takes the next rows in, so give a row to just one of them. It
    gets what the detector's own method would give it on all the rows so far. A stream does not grow, and can be
    pickled and resumed.

    Rows are an array, a dict by metric, a list of dicts or a DataFrame, with one row or many. A named metric that is
    left out is blank. Rows that are late, repeated, infinite or of the wrong width raise ValueError, and then none of
    those given is taken.

    Attributes:
        detector: The fitted detector, with its `threshold_`.
        rows: How many it has taken.

    Example:
        >>> healthy = pd.DataFrame(np.random.default_rng(0).normal(50, 2, (200, 2)), columns=["cpu", "latency"])
        >>> stream = get_detector("zscore", causal=True).fit(healthy).stream()
        >>> stream.score({"cpu": 97.0, "latency": 50.0}) > stream.detector.threshold_
        array([ True])
        >>> stream.predict([{"cpu": 50.0, "latency": 51.0}, {"cpu": 50.0, "latency": 412.0}])
        array([0, 1])
        >>> stream.attribute({"cpu": 50.0, "latency": 412.0}).argmax(axis=1)
        array([1])
        >>> stream.examine(healthy[:3]).scores.shape, stream.rows
        ((3,), 7)
    """

    def __init__(self, detector: Detector, seen: bool = False) -> None:
        self.detector, self.rows = detector, 0
        self.follower = detector._follower(seen)
        self._arrivals = Arrivals(detector.names_, detector.n_metrics_)
        self._last_row = detector.last_row_
        self._last_date: np.ndarray | None = None
        self._smoother = CausalSmoother() if detector.smooth else None

    def score(self, rows: NewRows) -> np.ndarray:
        """Take rows in, and say how anomalous they are.

        Args:
            rows: The next rows, oldest first.

        Returns:
            One value for each row, higher for the more anomalous.
        """
        return self.examine(rows).scores

    def predict(self, rows: NewRows) -> np.ndarray:
        """Take rows in, and raise alarms.

        Args:
            rows: The next rows, oldest first.

        Returns:
            1 for each row whose score is above the detector's `threshold_`, and 0 for the rest.
        """
        threshold = self.detector.threshold_
        return (self.score(rows) > threshold).astype(int)

    def attribute(self, rows: NewRows) -> np.ndarray:
        """Take rows in, and say which metrics are to blame.

        Args:
            rows: The next rows, oldest first.

        Returns:
            `(row, metric)`, higher for the more to blame. Metrics are in the order of the detector's `names_`, but a
            DataFrame that has them all keeps its own.
        """
        attribute = self.examine(rows).attribute
        if attribute is None:
            raise NotImplementedError(f"{self.detector!r} gives no attributions")
        return attribute()

    def examine(self, rows: NewRows) -> Evidence:
        """Take rows in, for scores and attributions from one pass.

        Args:
            rows: The next rows, oldest first.

        Returns:
            `.scores` and `.attribute()`.
        """
        arrived = self._arrivals.read(rows)
        if not len(arrived.values):
            return Evidence.summed(arrived.values)
        evidence = self._advance_by_clock(arrived.values, arrived.dates)
        self._arrivals.accept(arrived)
        complete = arrived.ordered and len(arrived.names or ()) == self.detector.n_metrics_
        return evidence.in_order(self._arrivals.names, arrived.names if complete else None)

    def _advance_by_clock(self, values: np.ndarray, dates: np.ndarray | None) -> Evidence:
        """The same as `advance`, but a follower that keeps time is told of any rows that never came."""
        interval = getattr(self.follower, "interval", None)
        earlier, self._last_date = self._last_date, None if dates is None else dates[-1:].copy()
        if dates is None or not interval:
            return self.advance(values)
        seconds = np.diff(dates, prepend=dates[:1] if earlier is None else earlier) / np.timedelta64(1, "s")
        # A step back, after a time that was wrong, undoes its leap.
        skipped = np.where((seconds >= 0) & (seconds < interval), 0, np.rint(seconds / interval) - 1)
        starts, parts = np.union1d([0], np.flatnonzero(skipped)), []
        for start, part in zip(starts, np.split(values, starts[1:])):
            if skipped[start]:
                self.follower.skip(skipped[start], part[0])  # type: ignore[attr-defined]
            parts.append(self.advance(part))
        return Evidence.joined(parts) if len(parts) > 1 else parts[0]

    def advance(self, values: np.ndarray) -> Evidence:
        """Take in checked rows, whose metrics are in the detector's order."""
        # A copy, as attributions are worked out later, when the caller may have reused its array.
        values = np.array(values, np.float64, order="C")
        if not self.detector.handles_missing and np.isnan(values).any():
            values = fill_missing(np.vstack([self._last_row, values]))[1:]
        last_row = values[-1].copy()
        scores, attribute = self.follower(self.detector._scaled(values))
        self._last_row, self.rows = last_row, self.rows + len(values)
        scores = np.asarray(scores, dtype=np.float64)
        return Evidence(self._smoother(scores) if self._smoother else scores, attribute)
