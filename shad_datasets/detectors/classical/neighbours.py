"""Methods that judge a row by its nearest neighbours."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from ..base import Detector, Evidence, bounded, one_of
from .algebra import mean_squared_gap

_TREE_METRICS = 10  # above this, a tree is slower than comparing all pairs
_BLOCK_CELLS = 2**17
_MIRRORED_ROWS = 2048  # up to this many, all pairs are held at once, and only half are computed


class Neighbours(NamedTuple):
    """`(row, neighbour)` arrays, nearest first."""

    distances: np.ndarray
    indices: np.ndarray


def _products(points: np.ndarray, rows: np.ndarray, symmetric: bool) -> Iterator[tuple[slice, np.ndarray]]:
    """`points @ rows.T`, a block of points at a time. The caller may overwrite each block."""
    size = max(128, _BLOCK_CELLS // len(rows))
    whole = np.empty((len(rows), len(rows))) if symmetric and len(rows) <= _MIRRORED_ROWS else None
    for first in range(0, len(points), size):
        block, later = slice(first, first + size), slice(first + size, None)
        if whole is None:
            yield block, points[block] @ rows.T
        else:
            np.matmul(points[block], rows[first:].T, out=whole[block, first:])
            whole[later, block] = whole[block, later].T
            yield block, whole[block]


class _NeighbourDetector(Detector):
    n_neighbors: int = bounded(50)

    past_rows = 0

    def _fit(self, values: np.ndarray, lengths: list[int]) -> None:
        if len(values) < 2:
            raise ValueError("neighbours need at least 2 rows to fit on")
        self.rows_ = values
        self.n_neighbors_ = self._capped("n_neighbors", len(values) - 1)
        self.tree_ = scipy.spatial.KDTree(values) if values.shape[1] <= _TREE_METRICS else None

    def _search(self, values: np.ndarray, seen: bool) -> Neighbours:
        # A row that was fitted on finds itself first.
        count = self.n_neighbors_ + seen
        found = (
            self._compare_all(values, count) if self.tree_ is None else self.tree_.query(values, range(1, count + 1))
        )
        return Neighbours(*(part[:, int(seen) :] for part in found))

    def _compare_all(self, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        centre = self.rows_.mean(axis=0)
        # One product gives every squared distance, as |a|^2 + |b|^2 - 2 a.b, when the norms join the rows as columns.
        rows = np.empty((len(self.rows_), len(centre) + 2))
        centred = np.subtract(self.rows_, centre, out=rows[:, :-2])
        rows[:, -2], rows[:, -1] = np.vecdot(centred, centred), 1
        own = values is self.rows_
        points = np.empty((len(values), rows.shape[1]))
        centred = centred if own else values - centre
        norms = rows[:, -2] if own else np.vecdot(centred, centred)
        np.multiply(centred, -2, out=points[:, :-2])
        points[:, -2], points[:, -1] = 1, norms
        # Each distance's lowest bits are replaced by its row's index, so that a plain partition, which is several
        # times faster than an argpartition, selects both. Non-negative floats order as their bit patterns do, and
        # clearing the sign bit mends the distances that rounding took below 0.
        mask = (1 << (len(rows) - 1).bit_length()) - 1
        kept_bits, indices = np.iinfo(np.int64).max & ~mask, np.arange(len(rows))
        nearest = np.empty((len(points), count), dtype=np.int64)
        for block, squares in _products(points, rows, symmetric=own):
            keys = squares.view(np.int64)
            keys &= kept_bits
            keys |= indices
            keys.partition(count - 1, axis=1)
            nearest[block] = keys[:, :count]
        nearest.sort(axis=1)
        squares = (nearest & ~mask).view(np.float64)
        squares[squares < 1e-13 * norms[:, None]] = 0  # duplicates, but for rounding
        return np.sqrt(squares), nearest & mask

    def _evidence(self, scores: np.ndarray, values: np.ndarray, indices: np.ndarray) -> Evidence:
        def attribute() -> np.ndarray:
            count, centre = indices.shape[1], self.rows_.mean(axis=0)
            layout = np.full(indices.size, 1 / count), indices.ravel(), np.arange(0, indices.size + 1, count)
            weights = scipy.sparse.csr_array(layout, shape=(len(values), len(self.rows_)))
            return mean_squared_gap(values - centre, self.rows_ - centre, weights)

        return Evidence(scores, attribute)


class KNN(_NeighbourDetector):
    """The mean distance to the nearest rows, or the distance to the furthest of them."""

    method: str = one_of("mean", "largest")

    def _examine(self, values: np.ndarray, seen: bool) -> Evidence:
        distances, indices = self._search(values, seen)
        return self._evidence(distances.mean(axis=1) if self.method == "mean" else distances[:, -1], values, indices)


class LOF(_NeighbourDetector):
    """How much sparser a row's neighbourhood is than its neighbours' own."""

    def _fit(self, values: np.ndarray, lengths: list[int]) -> None:
        super()._fit(values, lengths)
        self.neighbours_ = self._search(values, seen=True)
        self.density_ = self._density(self.neighbours_)

    def _density(self, found: Neighbours) -> np.ndarray:
        reach = np.maximum(found.distances, self.neighbours_.distances[:, -1][found.indices])
        return 1 / (reach.mean(axis=1) + 1e-10)

    def _examine(self, values: np.ndarray, seen: bool) -> Evidence:
        found = self.neighbours_ if values is self.rows_ else self._search(values, seen)
        return self._evidence(self.density_[found.indices].mean(axis=1) / self._density(found), values, found.indices)
