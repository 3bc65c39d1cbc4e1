"""Daily, weekly and other cycles: their period, where a series stands in one, and what neighbouring cycles show."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from ..windows import spread
from .robust import block_starts, quantiles

_SHORTEST = 12  # rows; the forecast sees anything shorter
_LEAST_PROMINENCE = 0.12
DAY = 86400  # seconds
_CALENDAR = (DAY // 24, DAY, 7 * DAY)
_NEIGHBOURS = 6
_MOST_CELLS = 2**20


class Clock(NamedTuple):
    """The seconds between rows and, if it is known, the time of the first row in seconds from any fixed moment."""

    interval: float | None = None
    start: float | None = None


class Period(NamedTuple):
    """A cycle's length in rows. One that is an hour, a day or a week is `by_clock`: the time tells its phase."""

    rows: float
    by_clock: bool = False
    weekly: bool = False


PeriodFinder = Callable[[np.ndarray, float | None], Period | None]


def _tamed(standard: np.ndarray) -> np.ndarray:
    """Held within what each metric reaches in several stretches, so that one spike cannot drown a cycle."""
    # Each metric's rows lie together, which makes the reductions quick.
    starts, metrics = block_starts(len(standard)), np.ascontiguousarray(standard.T)
    low = quantiles(np.minimum.reduceat(metrics, starts, axis=1).T, 0.15)[0]
    high = quantiles(np.maximum.reduceat(metrics, starts, axis=1).T, 0.88)[0]
    return standard.clip(low, high)


def _lagged_products(values: np.ndarray) -> np.ndarray:
    """`(metric, lag)`: the sum of each value times the one a lag later, for lags up to just over half of the rows."""
    length = scipy.fft.next_fast_len(int(1.6 * len(values)), real=True)
    spectrum = scipy.fft.rfft(np.ascontiguousarray(values.T), length)
    return scipy.fft.irfft(spectrum.real**2 + spectrum.imag**2, length)[:, : int(0.55 * len(values))]


def _rough_period(tamed: np.ndarray) -> int | None:
    """The most prominent peak of the metrics' autocorrelation, with their trends taken out."""
    third = len(tamed) // 3
    sums = np.cumsum(np.pad(tamed, ((third // 2 + 1, third), (0, 0)), "symmetric"), axis=0, dtype=np.float64)
    values = tamed - ((sums[third:] - sums[:-third]) / third)[: len(tamed)].astype(np.float32)
    correlations = _lagged_products(values)
    correlations /= correlations[:, :1] + 1e-12
    lags = np.arange(_SHORTEST, correlations.shape[1] - 1)
    prominences = correlations[:, lags] - np.cumsum(correlations, axis=1)[:, lags - 1] / lags
    # A metric counts by how cyclic it is, so that many that are not cannot hide the few that are.
    weights = prominences.max(axis=1).clip(min=1e-6) ** 2
    correlation, prominence = (weights @ own / weights.sum() for own in (correlations, prominences))
    is_peak = (correlation[lags] > correlation[lags - 1]) & (correlation[lags] >= correlation[lags + 1])
    peaks, prominence = lags[is_peak], prominence[is_peak]
    if prominence.max(initial=0) < _LEAST_PROMINENCE:
        return None
    # Every multiple of a period has a peak too, so take the shortest that divides the best and is nearly as good.
    best = peaks[prominence.argmax()]
    divides = np.abs(np.rint(best / peaks) * peaks - best) <= max(1, 0.01 * best)
    return int(peaks[divides & (prominence > 0.8 * prominence.max())][0])


def _change(values: np.ndarray, lag: float) -> np.ndarray:
    """How far each metric moves in `lag` rows, as a root mean square."""
    rows = spread(np.arange(len(values) - round(lag)), 2**13)
    return np.sqrt(np.square(values[rows + round(lag)] - values[rows]).mean(axis=0))


def _refined(cyclic: np.ndarray, period: float) -> float:
    """The lag nearby at which the metrics differ least from themselves. Its multiples tell it ever more exactly."""
    products, energy = _lagged_products(cyclic).sum(axis=0), np.cumsum(np.square(cyclic).sum(axis=1), dtype=np.float64)
    multiple, reach = 1, max(2, int(period / 6))
    while (lag := round(multiple * period)) + 1 < len(products):
        lags = np.arange(lag - reach, min(lag + reach + 1, len(products)))
        # The sum of (a - b)² is that of a², plus that of b², less twice that of ab.
        squares = energy[-1 - lags] + energy[-1] - energy[lags - 1] - 2 * products[lags]
        period, multiple = lags[np.argmin(squares / (len(cyclic) - lags))] / multiple, 2 * multiple
    return float(period)


def find_period(standard: np.ndarray, interval: float | None) -> Period | None:
    """The metrics' common cycle, if the rows hold two of it. `interval` is the seconds between rows, if known."""
    # In order of size, so that the order of the columns cannot matter.
    sizes = np.abs(spread(standard, 2**10)).clip(max=3).mean(axis=0)
    tamed = _tamed(standard[:, spread(np.argsort(sizes), max(8, _MOST_CELLS // len(standard)))])
    if (rough := _rough_period(tamed)) is None:
        return None
    cyclic = follows(tamed, Period(rough))
    tamed = tamed[:, cyclic] if cyclic.any() else tamed
    rows = _refined(tamed, rough)

    calendar = [seconds / interval for seconds in _CALENDAR] if interval else []
    exact = [own for own in calendar if abs(own / rows - 1) < 0.03]
    exact = [own for own in exact if _change(tamed, own).sum() < 1.1 * _change(tamed, rows).sum()]
    rows = exact[0] if exact else rows
    if len(tamed) >= 13.5 * rows and (_change(tamed, 7 * rows) < 0.6 * _change(tamed, rows)).mean() >= 0.2:
        return Period(7 * rows, bool(exact), weekly=True)
    return Period(rows, bool(exact))


def find_daily_period(standard: np.ndarray, interval: float | None) -> Period | None:
    """The same, but a metric with a beat of its own, such as a sawtooth, cannot outvote as many that keep to a day."""
    period = find_period(standard, interval)
    if not (period and interval and _SHORTEST <= DAY / interval <= len(standard) / 2):
        return period
    day, tamed = Period(DAY / interval), _tamed(standard)
    if period.by_clock and period.rows >= day.rows:
        return period
    closer = _change(tamed, day.rows) < _change(tamed, period.rows)
    daily, others = follows(standard, day) & closer, follows(standard, period) & ~closer
    return (find_period(standard[:, daily], interval) or period) if daily.sum() >= max(others.sum(), 1) else period


def follows(standard: np.ndarray, period: Period) -> np.ndarray:
    """Which metrics are clearly more like themselves a whole cycle later than part of a cycle later."""
    tamed = _tamed(standard)
    within = (_change(tamed, period.rows / 2) + _change(tamed, period.rows / 3)) / 2
    return _change(tamed, period.rows) < 0.75 * within


def phases(rows: int, period: Period, shift: float) -> np.ndarray:
    """Each row's place in the cycle, from 0 to just under its whole number of rows."""
    places = (np.arange(rows) + shift) % period.rows
    return np.minimum((places + 1e-6).astype(int), int(period.rows) - 1)


def align(standard: np.ndarray, profile: np.ndarray, period: Period) -> np.ndarray:
    """The phases at which a series is most like the profile of one cycle.

    Each run of eight cycles is placed by itself, so that an error in the period does not add up.
    """
    size, found = len(profile), []
    shapes = profile - profile.mean(axis=0)
    spectrum, energy = scipy.fft.rfft(shapes, axis=0), scipy.fft.rfft(np.square(shapes).sum(axis=1))
    for part in np.array_split(standard, max(1, len(standard) // (8 * size))):
        places, folded = phases(len(part), period, 0), np.zeros(profile.shape, np.float32)
        tame = part.clip(profile.min(axis=0), profile.max(axis=0)) - profile.mean(axis=0)
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(places) <= 0) + 1, len(part)]):
            folded[places[start:stop]] += tame[start:stop]
        # The squared error at every shift at once, but for a constant: the profile's energy less twice the product.
        product = (scipy.fft.rfft(folded, axis=0).conj() * spectrum).sum(axis=1)
        errors = scipy.fft.irfft(
            scipy.fft.rfft(np.bincount(places, minlength=size)).conj() * energy - 2 * product, size
        )
        # A series that has lost its shape fits anywhere. Take it to start as the reference did.
        shapeless = len(part) >= size and np.ptp(errors) < 0.2 * len(part) * np.square(shapes).sum() / size
        found.append(phases(len(part), period, 0 if shapeless else float(errors.argmin())))
    return np.concatenate(found)


def _middle(candidates: list[np.ndarray]) -> np.ndarray:
    """The median of a few arrays, cell by cell, by sorting them with pairwise swaps."""
    count = len(candidates)
    for sweep in range(count):
        for low in range(sweep % 2, count - 1, 2):
            pair = candidates[low], candidates[low + 1]
            candidates[low : low + 2] = np.minimum(*pair), np.maximum(*pair)
    return (candidates[(count - 1) // 2] + candidates[count // 2]) / 2


def neighbours(standard: np.ndarray, period: Period) -> np.ndarray:
    """For each row, the median of the same moment in the nearest six other cycles, of which there must be two."""
    rows, expected = len(standard), standard.copy()
    whole = int(rows / period.rows)
    # Work on as many cycles at once as fit in the processor's cache.
    step = max(1, 2**15 // standard.shape[1])
    for first in range(0, rows, step):
        here = np.arange(first, min(first + step, rows))
        earlier = (here / period.rows).astype(int)
        count, later = min(_NEIGHBOURS, whole - 1), ((rows - 1 - here) / period.rows).astype(int)
        start = np.minimum(-np.minimum(count // 2, earlier), later - count)
        moves = [start + number + (start + number >= 0) for number in range(count)]
        sources = [(here + np.rint(move * period.rows).astype(int)).clip(0, rows - 1) for move in moves]
        expected[here] = _middle([standard[source] for source in sources])
    return expected
