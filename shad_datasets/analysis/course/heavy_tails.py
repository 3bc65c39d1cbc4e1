"""Steps and leaks in a metric such as a latency, whose noise is as large as its level."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import ndtri

from ...detectors.triage.robust import median, quantiles
from .blocks import beyond_chance, block_bounds, block_means, block_rows, in_rows, noise_of, row_noise
from .shapes import Fit, Shape, shape_beside

_HEAVY = 5.5  # median steps, which 1 row in 50 passes; for normal noise that is 3.5
_NOISIER = 1.6  # times, which is worth a closer look
_SKEWED = 1.7  # times as far up as down
_WORTH_A_LOOK, _BY_CHANCE = 3.0, 24.0  # a z-score, and the square of one that some stretch of noise seldom has
PLAIN_SCALING = 1.9  # times; a metric whose noise is as large as its level may double within that noise
_MOSTLY_NOISE = 0.8
_IN_DOUBT = 6.0  # by so much less than sure a shape is still worth a question
_MIDDLE = (0.1, 0.35, 0.6, 0.85)
_MOST_DEGREE = 5
_TERM, _OVER_CURVE = 4.0, 12.0  # what a curve's further term costs, and what a step must gain, as in `Fit.support`
_CORNER = 10.0  # what each after the first must gain
_MOST_EXCESS = 2.0  # of the variance of block means over what noise alone gives


def has_heavy_tail(values: np.ndarray) -> bool:
    gaps = np.abs(np.diff(values))
    return bool(np.quantile(gaps, 0.98) > _HEAVY * np.median(gaps) > 0)


def _noise_follows_level(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """For each column, whether it is far noisier where its level is high, as after a latency has tripled."""
    levels = median_filter(levels / 2, (5, 1))
    high = levels > 0.75 * levels.min(axis=0) + 0.25 * levels.max(axis=0)
    rows = block_rows(len(values)).clip(min=1)
    # Scaled down, so that neither a step nor a sum can overflow.
    steps = np.sort(np.abs(values[rows] / 2 - values[rows - 1] / 2), axis=1)[:, rows.shape[1] // 2] / len(high)
    loud, calm = ((steps * own).sum(axis=0) / own.sum(axis=0).clip(min=1) for own in (high, ~high))
    fewest = np.minimum(high.sum(axis=0), (~high).sum(axis=0)).clip(min=1) * rows.shape[1]
    return np.asarray((loud / beyond_chance(fewest, _NOISIER) > calm) & (calm > 0))


def is_skewed(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """For each column, whether its noise has a long upper tail. The `levels` are those of its blocks."""
    gaps = values[block_rows(len(values))] / 4 - median_filter(levels / 4, (5, 1))[:, None]
    low, middle, high = quantiles(gaps.reshape(-1, values.shape[1]), 0.05, 0.5, 0.95)
    return np.asarray((middle > low) & ((high - middle) / _SKEWED > middle - low))


def _shifts_in_rank(values: np.ndarray) -> np.ndarray:
    """For each column, whether some stretch has far too many rows on one side of its median."""
    own = values[block_rows(len(values))] / 2
    sides = np.sign(own - median(own.reshape(-1, values.shape[1]))).sum(axis=1)
    sums, count = np.cumsum([0 * sides[0], *(sides - sides.mean(axis=0))], axis=0), len(sides)
    widths = range(max(count // 12, 1), count, 2)
    sizes = [
        np.abs(sums[width:] - sums[:-width]).max(axis=0) / np.sqrt(width * (1 - width / count)) for width in widths
    ]
    return np.asarray(np.max(sizes, axis=0) > _WORTH_A_LOOK * np.sqrt(own.shape[1]))


def may_be_scaled(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Which columns may have doubled or halved within their noise. The `levels` are those of their blocks."""
    skewed = is_skewed(values, levels)
    if skewed.any():
        skewed[skewed.copy()] = _shifts_in_rank(values[:, skewed])
    return np.asarray(skewed | _noise_follows_level(values, levels))


def sure_support(metrics: int) -> float:
    """That of a shape which noise seldom gives, in any of so many metrics."""
    return float(_BY_CHANCE + 2 * np.log(metrics))


def times_scaled(values: np.ndarray, some: np.ndarray) -> float:
    """How many times as large the higher are as the lower, of `some` rows and the rest. A metric's 0 is not known.

    So their noise tells, or else their height over the foot from which a long tail is even on a logarithmic scale.
    """
    lower, higher = sorted((values[some], values[~some]), key=np.median)
    calm, loud = (np.diff(np.quantile(own, _MIDDLE)) for own in (lower, higher))
    if not (calm.all() and loud.all()):
        return 1.0
    times = np.exp(np.log(loud / calm).mean())
    down, up = np.diff(np.quantile(most := max(lower, higher, key=len), [0.1, 0.5, 0.9]))
    if up > _SKEWED * down and row_noise(most) > _MOSTLY_NOISE * noise_of(most):
        foot = min(np.median(most) - up * down / (up - down), lower.min())
        times = max(times, (np.median(higher) - foot) / (np.median(lower) - foot))
    return float(times)


def _best_edge(squeezed: np.ndarray, row: int, first: int, stop: int) -> int:
    """The likeliest row of a step near this one, where the rows from `first` to `stop` have no other."""
    if not first < row < stop:
        return row
    before, after = squeezed[first:row].mean(), squeezed[row:stop].mean()
    return first + 1 + int(np.cumsum((squeezed[first:stop] - (before + after) / 2) * (after - before))[:-1].argmin())


def has_edges(values: np.ndarray, some: np.ndarray) -> bool:
    """Whether a level for `some` rows and one for the rest is clearly likelier than any smooth curve."""
    ranks = ndtri((values.argsort(kind="stable").argsort() + 0.5) / len(values))  # a heavy tail has no say in them
    steps = np.var(ranks - np.where(some, ranks[some].mean(), ranks[~some].mean()))
    terms = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, len(values)), _MOST_DEGREE))[0]
    curves = np.var(ranks) - np.cumsum(np.square(ranks @ terms[:, 1:])) / len(values)
    support = len(values) * np.log(curves / steps) + _TERM * np.arange(_MOST_DEGREE)
    return bool(support.min() > _OVER_CURVE)


def fit_to_heavy_tail(values: np.ndarray, metrics: int) -> Fit | None:
    """A step or leak in one of so many metrics, on a logarithmic scale where noise does not grow with the level.

    So much noise would hide a random walk, which then explains anything. It is enough that the shape leaves only noise.
    """
    foot, low = quantiles(values[:, None], 0.005, 0.05)[:, 0]

    def squeeze(own: np.ndarray) -> np.ndarray:
        return np.asarray(np.arcsinh((own - foot) / ((low - foot) or 1)))

    squeezed, bounds = squeeze(values), block_bounds(len(values))
    rough = shape_beside(block_means(squeezed), np.empty((len(bounds) - 1, 0)))
    start, top, stop = in_rows(rough.shape, squeezed)
    # That scale bends a leak, and a mean blurs a step, so their corners are placed again.
    middle = max((start + top) // 2, 1)
    for _ in range(2):
        middle = _best_edge(squeezed, middle, 0, stop)
        stop = _best_edge(squeezed, stop, middle, len(values))
    top = min(top, stop)
    starts = bounds[(bounds >= start - 3 * bounds[1]) & (bounds < (start + 2 * top) / 3)] if start < top else []
    shapes = [Shape(middle, middle, stop), *(Shape(int(row), end, stop) for row in starts for end in {top, stop})]
    # A few rows at either end may look like the other level by chance.
    shapes += [Shape(row, row, len(values)) for row in (middle, stop)]
    fits = []
    for shape in shapes:
        heights = shape.heights(len(values))
        if (high := heights > 0.5).any() and not heights.all():
            base = np.median(values[heights == 0])
            size = np.median((values[high] - base) / heights[high])
            misfit = np.var(squeezed - squeeze(base + size * heights))
            corners = (shape.start < shape.top) + (shape.stop < len(values))
            misfit *= 1 + _CORNER * corners / len(values)
            fits.append((misfit, Fit(shape, float(size), 0.0), base))
    if not fits:
        return None
    _, fit, base = min(fits)
    left = squeezed - squeeze(base + fit.size * fit.shape.heights(len(values)))
    after = np.var(block_means(left)) * bounds[1]
    if not after < _MOST_EXCESS * np.var(left):
        return None
    support = len(values) * (np.var(squeezed) - np.var(left)) / max(after, np.var(left))
    doubt = _IN_DOUBT if fit.shape.start == fit.shape.top else 0
    return fit._replace(support=float(support)) if support > sure_support(metrics) - doubt else None
