"""A latency that doubles or halves for long beside a reference. Its tail makes every one of its rows look ordinary."""

from collections import deque
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import median_filter

from ..detectors.triage.findings import Findings
from ..detectors.triage.healthy import Healthy
from ..detectors.triage.surprise import RULES, evidence
from ..detectors.windows import spread
from .course.blocks import block_levels
from .course.heavy_tails import (
    PLAIN_SCALING,
    fit_to_heavy_tail,
    has_edges,
    is_skewed,
    may_be_scaled,
    sure_support,
    times_scaled,
)

_LEAST_ROWS = 24
_LONGEST_SWING, _CLEARLY = 96, 0.75  # rows, and a share of a gap
_OPENING_ROWS = 256  # of the reference, at least
_RECENT_ROWS, _CHECK_ROWS = 256, 32  # a stream seeks one in so many of its last rows, once in so many


class Scalings:
    """The reference's rows are put before those that are judged, so that a scaling is a step away from them."""

    def __init__(self, healthy: Healthy, restless: np.ndarray, sensitivity: float) -> None:
        gaps, self._metrics, self._sensitivity = healthy.gaps, len(restless), sensitivity
        skewed = np.zeros_like(restless) if healthy.short else is_skewed(gaps, block_levels(gaps))
        self.columns = np.flatnonzero(skewed & ~healthy.periodic & ~restless)
        self._gaps, self.usual = gaps[:, self.columns], healthy.profile[0]

    def find(self, standard: np.ndarray) -> Iterator[tuple[int, slice, float]]:
        """Each scaled metric's column, its rows, and its size in margins. `standard` has just the `columns`."""
        if not len(self.columns) or len(standard) < _LEAST_ROWS:
            return
        opening = spread(self._gaps, max(len(standard) // 3, _OPENING_ROWS))
        values = np.vstack([opening, standard - self.usual[self.columns]]).astype(float)
        for place in np.flatnonzero(may_be_scaled(values, block_levels(values))).tolist():
            own = values[:, place]
            fit = fit_to_heavy_tail(own, self._metrics)
            if not fit or fit.support < sure_support(self._metrics):
                continue
            # What is found within the reference is its own wandering.
            start, stop = (max(row - len(opening), 0) for row in (fit.shape.start, fit.shape.stop))
            if stop - start < _LEAST_ROWS or fit.shape.top < len(opening) - _LEAST_ROWS:
                continue
            some = fit.shape.heights(len(own)) > 0.5
            margins = np.log(times_scaled(own, some)) / np.log(PLAIN_SCALING)
            if margins * self._sensitivity > 1 and has_edges(own, some) and self._is_new(place, own[some]):
                yield int(self.columns[place]), slice(start, stop), float(margins)

    def _is_new(self, place: int, gaps: np.ndarray) -> bool:
        """Whether their level is clearly beyond any that the reference holds for as long."""
        seen = self._gaps[:, place]
        levels = median_filter(seen, max(min(len(gaps), _LONGEST_SWING, len(seen) // 4), 1))
        return not levels.min() <= _CLEARLY * np.median(gaps) <= levels.max()

    def add_to(self, findings: Findings) -> None:
        """Make each a plain fault, unless its metric has one in most of those rows."""
        for column, rows, margins in self.find(findings.standard[:, self.columns]):
            read = ~np.isnan(findings.readings[rows, column])
            if read.mean() > 0.5 and np.mean(findings.beyond[rows, column] > 1) < 0.9:
                findings.beyond[rows, column] = np.maximum(findings.beyond[rows, column], margins * read)
                findings.usual[rows, column] = self.usual[column]
                for cells in (findings.cells, findings.faults):
                    cells[rows, column] += evidence(np.square(margins * read, dtype=np.float32), RULES["far"])


class LiveScalings(Scalings):
    """The same for rows that arrive one by one.

    Attributes:
        ongoing: For each metric that is scaled now, its size in margins and its gap from the usual level.
    """

    def __init__(self, healthy: Healthy, restless: np.ndarray, sensitivity: float) -> None:
        super().__init__(healthy, restless, sensitivity)
        self.ongoing: dict[int, tuple[float, float]] = {}
        self._recent: deque[np.ndarray] = deque(maxlen=_RECENT_ROWS)
        self._rows = 0

    def take(self, found: np.ndarray) -> None:
        """Mark what was `found` in the next row as a plain fault in each such metric."""
        self._recent.append(found["standard"][self.columns])
        self._rows += 1
        if self._rows % _CHECK_ROWS == 0:
            self._check(np.array(self._recent))
        for column, (margins, _) in self.ongoing.items():
            if not np.isnan(found["readings"][column]):
                found["beyond"][column] = max(found["beyond"][column], margins)
                found["usual"][column] = self.usual[column]

    def _check(self, recent: np.ndarray) -> None:
        gaps = dict(zip(self.columns.tolist(), (recent - self.usual[self.columns]).T))
        # One lasts until its metric is most of the way back.
        self.ongoing = {
            column: (margins, gap)
            for column, (margins, gap) in self.ongoing.items()
            if np.median(gaps[column][-2 * _CHECK_ROWS :]) * np.sign(gap) > abs(gap) / 3
        }
        for column, rows, margins in self.find(recent):
            if rows.stop == len(recent):
                self.ongoing[column] = margins, float(np.median(gaps[column][rows]))
