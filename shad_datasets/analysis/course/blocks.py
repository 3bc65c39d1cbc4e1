"""Shapes are fitted to blocks of rows, which is quick and passes over spikes, and are then placed to the row."""

import numpy as np
from scipy.ndimage import median_filter

from ...detectors.triage.robust import median, quantiles
from ...detectors.windows import spread
from .shapes import MOST_BLOCKS, Fit, Shape, best_shape

SAMPLE_ROWS = 2**10
_LEAST_BLOCK_ROWS, _NOISE_ROWS = 3, 24


def block_bounds(rows: int) -> np.ndarray:
    """The first row of each block, and the end."""
    return np.linspace(0, rows, min(MOST_BLOCKS, rows // _LEAST_BLOCK_ROWS) + 1).astype(int)


def block_rows(rows: int) -> np.ndarray:
    """`(block, row)`: up to 63 rows of each block, evenly spread."""
    bounds = block_bounds(rows)
    count = min(np.diff(bounds).min(), 63)
    return np.asarray(bounds[:-1, None] + np.diff(bounds)[:, None] * np.arange(count) // count)


def block_levels(values: np.ndarray) -> np.ndarray:
    """The median of each block, from a sample of its rows."""
    rows = block_rows(len(values))
    return np.sort(values[rows], axis=1)[:, rows.shape[1] // 2]


def block_means(values: np.ndarray) -> np.ndarray:
    bounds = block_bounds(len(values))
    return np.asarray((np.add.reduceat(values, bounds[:-1]).T / np.diff(bounds)).T)


def noise_of(gaps: np.ndarray) -> float:
    """A deviation that outliers do not move, and that is not 0 for a count that mostly rests."""
    half, most = quantiles(np.abs(gaps - median(gaps[:, None]))[:, None], 0.5, 0.9)[:, 0]
    return float(1.5 * half if half > 0 else 0.6 * most)


def row_noise(values: np.ndarray) -> float:
    """The same from the changes between rows, which a slow level has no part in."""
    return float(noise_of(np.diff(values)) / np.sqrt(2))


def loudest_noise(values: np.ndarray) -> float:
    """The same in the noisiest of up to eight stretches, as noise may grow with the level."""
    return max(map(row_noise, np.array_split(values, np.clip(len(values) // _NOISE_ROWS, 1, 8))))


def beyond_chance(rows: np.ndarray | int, least: float) -> np.ndarray:
    """How many times the noise of so many rows must differ from the rest's to be no luck, and at `least`."""
    return np.asarray(np.maximum(least, 1 + 7 / np.sqrt(rows)))


def misfit_of(rest: np.ndarray) -> float:
    return float(np.abs(rest - np.median(rest)).mean())


def find_edge(values: np.ndarray, row: int, reach: int) -> int:
    """The row near this one that best parts the level before from the level after."""
    row = min(row, len(values) - 1)
    first = max(row - reach, 0)
    near = values[first : row + reach]
    before, after = np.median(near[: max((row - first) // 2, 1)]), np.median(near[(row - first + len(near)) // 2 :])
    way = ((near - before) / ((after - before) or 1)).clip(0, 1)
    return first + 1 + int(np.cumsum(way - 0.5)[:-1].argmin())


def in_rows(shape: Shape, values: np.ndarray) -> Shape:
    bounds = block_bounds(len(values))
    start, top, stop = (int(row) for row in bounds[list(shape)])
    if stop < len(values):
        stop = find_edge(values, stop, 2 * bounds[1])
    if start == top:
        start = top = find_edge(values, start, 2 * bounds[1])
    elif start:
        rows = spread(np.arange(min(top, stop)), SAMPLE_ROWS)
        starts = np.unique(np.linspace(start - bounds[1], start + bounds[1], 9).astype(int).clip(1, rows[-1] - 1))
        climbs = (rows - starts[:, None]).clip(min=0).astype(float)
        climbs -= climbs.mean(axis=1, keepdims=True)
        steady = median_filter(values, 5)[rows]
        start = int(starts[np.argmax(np.abs(climbs @ steady) / np.linalg.norm(climbs, axis=1))])
    return Shape(start, min(top, stop), stop)


def placed(fit: Fit, values: np.ndarray) -> Fit:
    """From blocks to rows. In blocks, a step that is brief or falls within one can look like a climb."""
    fit = fit._replace(shape=in_rows(fit.shape, values))
    start, top, stop = fit.shape
    if start >= top or not start:
        return fit
    row = find_edge(values[:stop], (start + top) // 2, max(top - start, 2 * block_bounds(len(values))[1]))
    step = Fit(Shape(row, row, stop), float(np.median(values[row:stop]) - np.median(values[:row])), fit.support)
    return min(fit, step, key=lambda one: misfit_of(values - one.size * one.shape.heights(len(values))))


def fit_shape(values: np.ndarray) -> Fit:
    """The best shape, in rows."""
    return placed(best_shape(block_levels(values)), values)
