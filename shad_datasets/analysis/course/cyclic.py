"""Split a metric into its cycle and the shape of its level."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from ...detectors.triage import cycles
from ...detectors.triage.healthy import cycle_profile
from ...detectors.triage.robust import moving_mean
from ...detectors.windows import spread
from .blocks import (
    SAMPLE_ROWS,
    block_bounds,
    block_levels,
    block_means,
    fit_shape,
    in_rows,
    misfit_of,
    noise_of,
    placed,
)
from .shapes import Fit, rough_shape, shape_beside

LEAST_PERIOD, _FEW_CYCLES = 12, 6
_HARMONICS, _ROUNDS = (1, 2, 3), 3
_LEAST_SWING = 0.25  # of the largest; rows that swing less say little of the cycle
_MOSTLY_NOISE = 0.6  # of the variance
_EDGE = 8.0  # times the median gap between a cycle and its smoothed form
_MOST_LEFT = 0.3  # of a cycle's swing
_CYCLE_EXPLAINS = 0.6  # the most that a cycle may leave of the misfit


class Parts(NamedTuple):
    """A metric as a shape in its level, and a cycle."""

    fit: Fit
    level: np.ndarray  # its values less their cycle
    cycle: np.ndarray  # that of healthy rows
    period: cycles.Period | None

    def rest(self) -> np.ndarray:
        return self.level - self.fit.size * self.fit.shape.heights(len(self.level))

    def misfit(self) -> float:
        return misfit_of(self.rest())


def period_of(values: np.ndarray, interval: float | None) -> cycles.Period | None:
    gaps = values - np.median(values)
    standard = (gaps / (noise_of(gaps) or 1)).clip(-1e3, 1e3).astype(np.float32)[:, None]
    # The search is slow, and a cycle that is smaller than the noise hides nothing.
    if np.var(np.diff(standard[:, 0])) > _MOSTLY_NOISE * 2 * np.var(standard):
        return None
    period = cycles.find_period(standard, interval)
    return period if period and cycles.follows(standard, period)[0] else None


def has_every_phase(rows: np.ndarray, period: cycles.Period) -> bool:
    return bool(np.bincount(cycles.phases(len(rows), period, 0)[rows], minlength=int(period.rows)).all())


def cycle_of(values: np.ndarray, period: cycles.Period, known: np.ndarray | slice = slice(None)) -> np.ndarray:
    """For each row, what the `known` rows show at its phase, smoothed so that it does not take in their noise."""
    places, size = cycles.phases(len(values), period, 0), int(period.rows)
    profile = cycle_profile(values[known, None], places[known], np.array([True]), size)
    reach = size // 64
    smooth = moving_mean(np.pad(profile, ((reach, reach), (0, 0)), "wrap"), 2 * reach + 1)[reach : reach + size]
    # An edge, such as the start of office hours, is no noise.
    blurred = np.abs(profile - smooth) > _EDGE * np.median(np.abs(profile - smooth))
    return np.asarray(np.where(blurred, profile, smooth)[places, 0])


def _solve(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Least squares with a constant, on a sample of the rows less any spike."""
    rows = spread(np.arange(len(values)), SAMPLE_ROWS)
    terms, values = np.column_stack([terms[rows], np.ones(len(rows))]), values[rows]
    misses = np.abs(values - terms @ np.linalg.lstsq(terms, values)[0])
    kept = misses <= np.quantile(misses, 0.95)
    return np.asarray(np.linalg.lstsq(terms[kept], values[kept])[0][:-1])


def _waves(rows: int, period: cycles.Period) -> np.ndarray:
    angles = np.outer(np.arange(rows), _HARMONICS) * (2 * np.pi / period.rows)
    return np.hstack([np.cos(angles), np.sin(angles)])


def _fit_with_period(values: np.ndarray, period: cycles.Period) -> Parts | None:
    """A shape and a cycle each hide the other, so they are fitted in turn.

    The cycle is a few waves at first, which cannot take in the shape's corners. Its swing may change with the shape,
    as when traffic halves.
    """
    waves, swing, cycle = _waves(len(values), period), np.ones(len(values)), np.zeros(len(values))
    means = block_means(median_filter(values, 5))
    shape = in_rows(rough_shape(means, block_means(waves)), values)
    for turn in range(_ROUNDS):
        if turn:
            shape = placed(shape_beside(means, block_means(waves * swing[:, None])), values - swing * cycle).shape
        heights = shape.heights(len(values))
        *weights, size = _solve(np.column_stack([waves * swing[:, None], heights]), values)
        cycle = waves @ weights
        healthy, more, size = _solve(np.column_stack([cycle, cycle * heights, heights]), values)
        cycle, swing = healthy * cycle, 1 + more / (healthy or 1) * heights
    shows = swing > _LEAST_SWING * swing.max()
    if not has_every_phase(shows, period):
        return None
    left = values - size * heights - swing * cycle
    details = cycle_of((left - np.median(left)) / np.where(shows, swing, 1), period, shows)
    cycle += details - details.mean()
    parts = Parts(fit_shape(values - swing * cycle), values - swing * cycle, cycle, period)
    # Any smooth curve has a cycle taken out of it, but then much is left.
    return parts if np.std(block_levels(parts.rest())) < _MOST_LEFT * np.std(swing * cycle) else None


def _periods(values: np.ndarray, plain: Parts, interval: float | None) -> Iterator[cycles.Period]:
    """Those that are worth a try."""
    if interval and LEAST_PERIOD <= cycles.DAY / interval <= len(values) / 2:
        yield cycles.Period(cycles.DAY / interval, by_clock=True)
    # Changes over a few blocks keep the cycle, and lose a leak.
    lag = 2 * block_bounds(len(values))[1]
    period = period_of(plain.rest(), interval) or period_of(values[lag:] - values[:-lag], interval)
    if period and len(values) > 2.5 * period.rows:
        # The shape throws the period off, the more so the fewer the cycles.
        for _ in range(_ROUNDS if len(values) < _FEW_CYCLES * period.rows else 1):
            shape, size, _support = shape_beside(block_means(values), block_means(_waves(len(values), period)))
            period = period_of(values - size * in_rows(shape, values).heights(len(values)), interval) or period
        yield period


def split(values: np.ndarray, interval: float | None) -> Parts:
    """The best shape, beside the metric's cycle if it has one."""
    plain = Parts(fit_shape(values), values, np.zeros(len(values)), None)
    tried = [_fit_with_period(values, period) for period in dict.fromkeys(_periods(values, plain, interval))]
    best = min(filter(None, tried), key=Parts.misfit, default=plain)
    return best if best.misfit() < _CYCLE_EXPLAINS * plain.misfit() else plain
