"""Make a series fit to be its own reference, so that a fault in it does not set its own scale."""

import numpy as np

from ...metrics.events import find_events
from ..inputs import fill_missing
from . import cycles, jumps
from .frozen import died
from .healthy import cycle_profile
from .robust import median, middles, quantiles, spikiness, spiky, typical_peak
from .units import Units

_WILD = 2.5  # times the gap that a metric reaches again and again
_LEAP = 2.2
_LEAST_SHIFT = 4.0  # median gaps
_LEAST_BLIPS, _BLIP_ROWS = 3, 2
_LEAST_ROUTINE = 4
_LEAST_ROWS, _WILD_IN_FEW = 16, 8.0


def _is_routine(starts: np.ndarray) -> bool:
    """Whether these runs come at even steps, as those of a scheduled job do."""
    steps = np.diff(starts)
    return len(steps) >= _LEAST_ROUTINE and bool(np.mean(np.abs(steps - np.median(steps)) <= 2) > 0.6)


def _or_blips(sizes: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """A metric that mostly rests, such as a count of errors, has the size of its blips to go by, if it has several."""
    sizes = sizes.copy()
    for column in np.flatnonzero((sizes == 0) & gaps.any(axis=0)):
        own = gaps[:, column]
        runs = find_events(own > 0)
        if len(runs.starts) >= _LEAST_BLIPS:
            sizes[column] = np.median(own[runs.starts])
    return sizes


def _wild(gaps: np.ndarray) -> np.ndarray:
    """The cells whose gap is far beyond what their metric reaches again and again."""
    peak = _or_blips(typical_peak(gaps), gaps)
    wild, leap = gaps > _WILD * peak, _LEAP * spikiness(gaps, peak)
    for column in np.flatnonzero(wild.any(axis=0)):
        own, runs = gaps[:, column], find_events(wild[:, column])
        heights = np.array([own[start:stop].max() for start, stop in zip(*runs)])
        ordinary = own[~wild[:, column]].max(initial=0)
        if _is_routine(runs.starts):
            ordinary = max(ordinary, np.median(heights))
        # A heavy tail thins out by degrees. A blip belongs to it, unless there is a leap from the next smaller one.
        blips = runs.lengths <= _BLIP_ROWS
        for height in np.sort(heights[blips]):
            if height <= leap[column] * ordinary:
                ordinary = max(ordinary, height)
        routine = (heights <= 1.5 * ordinary) & _is_routine(runs.starts)
        kept = (blips & (heights <= ordinary)) | routine
        for start, stop in zip(runs.starts[kept], runs.stops[kept]):
            wild[start:stop, column] = False
    return wild


def _shifted(standard: np.ndarray) -> np.ndarray:
    """The cells in which a metric with a heavy tail stays at another level, though no one value need stand out."""
    shifted = np.zeros(standard.shape, dtype=bool)
    columns = np.flatnonzero(spiky(standard))
    for column, steady in zip(columns, middles(standard[:, columns]).T):
        gaps = np.abs(steady)
        limit = max(_WILD * typical_peak(gaps[:, None])[0], _LEAST_SHIFT)
        for start, stop in zip(*find_events(gaps > limit / 3)):
            shifted[start:stop, column] = gaps[start:stop].max() > limit
    return shifted & ~shifted.all(axis=0)


def _with_other_rows(values: np.ndarray, wild: np.ndarray) -> np.ndarray:
    """Each wild cell replaced by one of its metric's other values."""
    values = values.copy()
    for column in np.flatnonzero(wild.any(axis=0)):
        own, bad = values[:, column], wild[:, column]
        own[bad] = np.resize(own[~bad], bad.sum())
    return values


def _without_excursions(values: np.ndarray, units: Units, period: cycles.Period | None) -> np.ndarray:
    """With too few cycles to vote, a fault within a metric's range shows by a jump that the other cycle lacks."""
    if period is None:
        return values
    standard, lag = units.apply(values), round(period.rows)
    limits, never = jumps.largest_ordinary([standard], alone=True), np.zeros(len(values), dtype=bool)
    jumped = np.abs(np.diff(standard, axis=0)) > 0.6 * limits
    for column in np.flatnonzero(jumped.any(axis=0)):
        moments = np.flatnonzero(jumped[:, column]) + 1
        for rows, displaced in jumps.excursions(standard[:, column], limits[column], never):
            if np.abs(np.abs(moments - rows.start) - lag).min() > 3:
                values[rows, column] -= displaced * units.deviation[column]
    return values


def repaired(
    values: np.ndarray,
    interval: float | None,
    find_period: cycles.PeriodFinder | None,
    routine: np.ndarray | None = None,
) -> np.ndarray:
    """The values, which have no blanks, with healthy ones in place of those that are plainly not.

    A value is judged against the same moment of the other cycles where there are three, and else against all rows.
    The `routine` cells are known to be healthy.
    """
    values = _with_other_rows(values, died(values))
    units = Units.of(values, robust=True)
    standard = units.apply(values)
    odd = _wild(np.abs(standard)) | _shifted(standard)
    mended = _with_other_rows(values, odd if routine is None else odd & ~routine)
    calm = units.apply(mended)
    period = find_period(calm, interval) if find_period else None
    if not period or len(values) < 3 * period.rows:
        return _without_excursions(mended, units, period)
    places = cycles.phases(len(values), period, 0)
    expected = cycle_profile(standard, places, np.ones(values.shape[1], dtype=bool), int(period.rows))[places]
    gaps = np.abs(standard - expected)
    # A metric follows the cycle if that explains what it reaches again and again, as with a job that runs every night.
    periodic = (typical_peak(gaps) < 0.6 * typical_peak(np.abs(standard))) | (
        median(gaps) < 0.5 * median(np.abs(standard))
    )
    # The median of a few cycles lies close to each of them, which understates the gaps.
    wild = _wild(gaps) & (gaps > (1 + 2 * period.rows / len(values)) * _WILD * typical_peak(gaps))
    return np.where(periodic, np.where(wild, units.restore(expected), values), mended)


def without_outliers(values: np.ndarray) -> np.ndarray:
    """The same for a series too short for blocks or cycles. Blanks stay, and so does all of one under 16 rows."""
    if len(values) < _LEAST_ROWS:
        return values
    filled = fill_missing(values)
    gaps = np.abs(Units.of(filled, robust=True).apply(filled))
    # Three rows in five must agree, so that a series of two halves is left as it is.
    wild = gaps > _WILD_IN_FEW * _or_blips(quantiles(gaps, 0.6)[0], gaps)
    return np.where(wild & ~np.isnan(values), _with_other_rows(filled, wild), values)
