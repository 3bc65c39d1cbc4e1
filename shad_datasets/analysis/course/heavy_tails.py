"""Steps and leaks in a metric such as a latency, whose noise is as large as its level."""

import numpy as np
from scipy.ndimage import median_filter

from ...detectors.triage.robust import quantiles
from .blocks import block_bounds, block_levels, block_means, block_rows, find_edge, in_rows
from .shapes import TURN, Fit, Shape, shape_beside

_HEAVY = 5.5  # median steps, which 1 row in 50 passes; for normal noise that is 3.5
_NOISIER = 1.6  # times, which is worth a closer look
_MOST_EXCESS = 2.0  # of the variance of block means over what noise alone gives


def has_heavy_tail(values: np.ndarray) -> bool:
    gaps = np.abs(np.diff(values))
    return bool(np.quantile(gaps, 0.98) > _HEAVY * np.median(gaps) > 0)


def noise_follows_level(values: np.ndarray) -> np.ndarray:
    """For each column, whether it is far noisier where its level is high, as after a latency has tripled."""
    levels = median_filter(block_levels(values) / 2, (5, 1))
    high = levels > 0.75 * levels.min(axis=0) + 0.25 * levels.max(axis=0)
    rows = block_rows(len(values)).clip(min=1)
    # Scaled down, so that neither a step nor a sum can overflow.
    steps = np.sort(np.abs(values[rows] / 2 - values[rows - 1] / 2), axis=1)[:, rows.shape[1] // 2] / len(high)
    loud, calm = ((steps * own).sum(axis=0) / own.sum(axis=0).clip(min=1) for own in (high, ~high))
    # The noise of a few rows is often far from the rest's by luck.
    fewest = np.minimum(high.sum(axis=0), (~high).sum(axis=0)).clip(min=1) * rows.shape[1]
    return np.asarray((loud / np.maximum(_NOISIER, 1 + 7 / np.sqrt(fewest)) > calm) & (calm > 0))


def fit_to_heavy_tail(values: np.ndarray) -> Fit | None:
    """The same on a logarithmic scale, where the noise of a latency does not grow with its level.

    So much noise would hide a random walk, which then explains anything. It is enough that the shape leaves only noise.
    """
    foot, low = quantiles(values[:, None], 0.005, 0.05)[:, 0]

    def squeeze(own: np.ndarray) -> np.ndarray:
        return np.asarray(np.arcsinh((own - foot) / ((low - foot) or 1)))

    squeezed, bounds = squeeze(values), block_bounds(len(values))
    rough = shape_beside(block_means(squeezed), np.empty((len(bounds) - 1, 0)))
    start, top, stop = in_rows(rough.shape, squeezed)
    # That scale bends a leak, and a mean blurs a step, so their corners are placed again.
    middle = find_edge(squeezed, max((start + top) // 2, 1), max(top - start, 2 * bounds[1]))
    starts = bounds[(bounds >= start - 3 * bounds[1]) & (bounds < (start + 2 * top) / 3)] if start < top else []
    shapes = [Shape(middle, middle, stop), *(Shape(int(row), end, stop) for row in starts for end in {top, stop})]
    fits = []
    for shape in shapes:
        heights = shape.heights(len(values))
        if (high := heights > 0.5).any() and not heights.all():
            base = np.median(values[heights == 0])
            size = np.median((values[high] - base) / heights[high])
            misfit = np.var(squeezed - squeeze(base + size * heights))
            if shape.start < shape.top:
                misfit *= 1 + TURN / len(values)
            fits.append((misfit, Fit(shape, float(size), 0.0), base))
    if not fits:
        return None
    _, fit, base = min(fits)
    left = squeezed - squeeze(base + fit.size * fit.shape.heights(len(values)))
    before, after = (np.var(block_means(own)) * bounds[1] for own in (squeezed, left))
    return fit if after < _MOST_EXCESS * np.var(left) and before > 2 * after else None
