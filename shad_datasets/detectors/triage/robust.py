"""Statistics of each metric that a fault cannot move, so long as it covers under half of the rows."""

from itertools import pairwise

import numpy as np
import scipy

from ..windows import spread

ENOUGH_ROWS = 64  # with fewer, a series cannot say what is usual for it
_SAMPLE_ROWS = 2**12
_BLOCKS, _LEAST_BLOCK_ROWS = 24, 8
_HEAVY = 1.4
_MIDDLE_ROWS = 31


def quantiles(values: np.ndarray, *shares: float) -> np.ndarray:
    """`(share, metric)`, from an even sample of the rows. Each is one of the values, so none can overflow."""
    ordered = np.sort(np.ascontiguousarray(spread(values, _SAMPLE_ROWS).T))
    return ordered[:, np.multiply(shares, ordered.shape[1] - 1).astype(int)].T


def median(values: np.ndarray) -> np.ndarray:
    return quantiles(values, 0.5)[0]


def block_starts(rows: int) -> np.ndarray:
    """The first row of each of `blocks`. The first ones take a row more, as far as there are rows left over."""
    numbers = np.arange(min(max(rows // _LEAST_BLOCK_ROWS, 1), _BLOCKS))
    return np.asarray(numbers * (rows // len(numbers)) + np.minimum(numbers, rows % len(numbers)))


def blocks(values: np.ndarray) -> list[np.ndarray]:
    """Stretches of equal length. A fault spoils those that it touches, and leaves the median of them all alone."""
    return [values[start:stop] for start, stop in pairwise([*block_starts(len(values)).tolist(), len(values)])]


def typical_peak(gaps: np.ndarray) -> np.ndarray:
    """The largest value of a typical block: what a metric reaches again and again."""
    return median(np.array([block.max(axis=0) for block in blocks(gaps)]))


def spikiness(gaps: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """From 1 to 4: how much further a metric's typical `peak` lies from its median gap than that of normal noise does.

    It is 2 for a metric that mostly rests, and so has no median gap.
    """
    normal = 1.31 * np.sqrt(2 * np.log(max(len(blocks(gaps)[0]), 2))) * median(gaps)
    return np.divide(peak, normal, out=np.full(len(peak), 2.0), where=normal > 0).clip(1, 4)


def spiky(values: np.ndarray) -> np.ndarray:
    """Which metrics have noise with a heavy tail, new in every row. Their means say little, but medians are steady."""
    parts = blocks(spread(values, _SAMPLE_ROWS))
    gaps = np.abs(np.concatenate([block - median(block) for block in parts]))
    noisy = median(np.abs(np.diff(values[: 8 * _SAMPLE_ROWS], axis=0))) > median(gaps)
    return (spikiness(gaps, typical_peak(gaps)) > _HEAVY) & (median(gaps) > 0) & noisy


def middles(values: np.ndarray) -> np.ndarray:
    """The median of the rows around each row. It keeps the edges of a shift, and nothing of a spike."""
    found = np.empty_like(values)
    for column in range(values.shape[1]):
        found[:, column] = scipy.ndimage.median_filter(values[:, column], _MIDDLE_ROWS, mode="reflect")
    return found


def typical_size(gaps: np.ndarray) -> np.ndarray:
    """The root mean square of a typical block."""
    squares = [np.einsum("ij,ij->j", block, block) / len(block) for block in blocks(gaps)]
    return np.sqrt(np.median(squares, axis=0))


def moving_mean(values: np.ndarray, width: int, causal: bool = False) -> np.ndarray:
    """Over `width` rows around each row or, if `causal`, up to it. The first and last rows stand in beyond the ends.

    Sums are doubled up from shifted copies. A running sum would keep the rounding error of a huge value.
    """
    before = width - 1 if causal else width // 2
    sums = np.pad(values, ((before, width - 1 - before), (0, 0)), mode="edge")
    total, covered, span = np.zeros_like(values), 0, 1
    while True:
        if width & span:
            total += sums[covered : covered + len(values)]
            covered += span
        if covered == width:
            total /= width
            return total
        sums, span = sums[:-span] + sums[span:], 2 * span


def moving_median(values: np.ndarray, width: int) -> np.ndarray:
    """The slow level: medians of about `width` rows, taken every quarter of that and joined by straight lines."""
    step, stride = max(width // 4, 1), max(width // 128, 1)
    knots = np.arange(0, len(values) + step, step)
    firsts = knots - width // 2
    lasts = knots + width // 2
    windows = [values[np.clip(first, 0, len(values) - 1) : last + 1 : stride] for first, last in zip(firsts, lasts)]
    medians = np.array([np.sort(window, axis=0)[len(window) // 2] for window in windows])
    way = np.arange(step) / step
    lines = medians[:-1, None] + np.diff(medians, axis=0)[:, None] * way[:, None].astype(values.dtype)
    return lines.reshape(-1, values.shape[1])[: len(values)]
