"""Followers, which judge rows as they come and remember what later rows need.

A causal detector's `score` gives a new follower the whole series, and a stream gives one the same rows in pieces. So
the two agree if a follower does not mind where the rows are cut. It must also pickle, and must not grow.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .evidence import Evidence

Follower = Callable[[np.ndarray], Evidence]


def likely_past(first: np.ndarray, healthy: np.ndarray, rows: int) -> np.ndarray:
    """What led up to the healthy row that is most like a series' `first`, moved so that it leads up to that."""
    if len(healthy) <= rows:
        return np.tile(first, (rows, 1))
    nearest = rows + np.abs(healthy[rows:] - first).sum(axis=1).argmin()
    return np.asarray(healthy[nearest - rows : nearest] + (first - healthy[nearest]))


@dataclass(eq=False)
class Trailing:
    """Judges new rows together with the `kept` rows before them.

    So many `copies` of the first row stand in for its past. To a method that knows how metrics move, such a flat line
    is an anomaly, so that one gives `healthy` rows, from which a likely past is taken.
    """

    examine: Follower
    kept: int
    copies: int
    healthy: np.ndarray | None = None
    past: np.ndarray | None = None

    def __call__(self, values: np.ndarray) -> Evidence:
        if not self.kept:
            return self.examine(values)
        if self.past is None:
            self.past = likely_past(values[0], values[:0] if self.healthy is None else self.healthy, self.copies)
            self.healthy = None
        rows = np.concatenate([self.past, values])
        evidence = self.examine(rows).last(len(values))
        self.past = rows[-self.kept :].copy()
        return evidence


@dataclass(frozen=True)
class RowByRow:
    """For a method that judges a stretch as a whole: each row is judged as the last of a stretch of its own."""

    examine: Follower
    width: int

    def __call__(self, values: np.ndarray) -> Evidence:
        cells = np.zeros(values.shape)
        for stop in range(self.width, len(values) + 1):
            attribute = self.examine(values[stop - self.width : stop]).attribute
            assert attribute is not None, "the method's score is the sum of its attributions"
            cells[stop - 1] = attribute()[-1]
        return Evidence.summed(cells)
