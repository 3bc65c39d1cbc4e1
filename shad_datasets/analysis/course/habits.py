"""What a metric does at each hour of a weekday and of a weekend, whatever the shape of its day."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from ...detectors.triage import weekends
from ...detectors.triage.cycles import DAY, Clock, Period, phases
from ...detectors.triage.robust import ENOUGH_ROWS, moving_mean
from ...metrics.events import find_events
from .blocks import block_levels, misfit_of, noise_of, row_noise
from .cyclic import LEAST_PERIOD, cycle_of, has_every_phase, period_of

_SMOOTH = 0.2  # of a swell's height, in one row
_DAY_EXPLAINS = 0.6  # the most that a cycle may leave of the misfit
_LEAST_PEAK = 0.05  # of the rows
DAYS_DIFFER = 1.5  # times; by so much one healthy day's peak may pass another's


def day_of(clock: Clock) -> Period | None:
    """A day in rows, if it has enough of them to have a shape."""
    return Period(DAY / clock.interval) if clock.interval and DAY / clock.interval >= LEAST_PERIOD else None


def habit_of(values: np.ndarray, known: np.ndarray, clock: Clock) -> np.ndarray:
    """For each row, what the `known` rows show at such a time: their cycle if they hold one, and else their level."""
    weekend, flat = weekends.weekend_rows(len(values), clock), np.full(len(values), np.median(values[known]))
    runs = find_events(known)
    longest = values[runs.starts[runs.lengths.argmax()] : runs.stops[runs.lengths.argmax()]]
    habits = []
    for period in (day_of(clock), period_of(longest, clock.interval) if len(longest) >= ENOUGH_ROWS else None):
        if period and has_every_phase(known, period):
            weekday, quiet = (
                cycle_of(values, period, own if has_every_phase(own, period) else known)
                for own in (known & ~weekend, known & weekend)
            )
            habits.append(np.where(weekend, quiet, weekday))
    best = min(habits, key=lambda habit: misfit_of((values - habit)[known]), default=flat)
    return best if misfit_of((values - best)[known]) < _DAY_EXPLAINS * misfit_of(values[known]) else flat


def with_stand_ins(values: np.ndarray, known: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The `known` values, and in the other rows the `usual` ones with the known rows' noise."""
    # Drawn at random, as repeats in order would pass for a cycle.
    return np.where(known, values, usual + np.random.default_rng(0).choice((values - usual)[known], len(values)))


def daily_peaks(values: np.ndarray, clock: Clock, least: float) -> np.ndarray | None:
    """Each row's height over that of most days at its hour, in a metric that rests between peaks of `least` deviations.

    Without times a peak must be smooth, as two faults would make a cycle too.
    """
    gaps = values - np.median(values)
    if np.mean(gaps > (foot := least * noise_of(gaps[gaps <= 0]))) < _LEAST_PEAK:
        return None
    day = day_of(clock)
    if not (period := day or period_of(values, clock.interval)) or len(values) < 2 * period.rows:
        return None
    size, places = int(period.rows), phases(len(values), period, 0)
    # A day's peak may come three quarters of an hour early or late.
    near = maximum_filter1d(gaps, 2 * max(2, size // 32) + 1)
    order, counts = np.lexsort((near, places)), np.bincount(places)
    reached = near[order[np.cumsum(counts) - counts + (counts - 1) // 2]]
    smooth = np.abs(np.diff(reached)).max() < _SMOOTH * reached.max()
    if reached.max() <= foot or not (day or smooth):
        return None
    return np.where(gaps > foot, gaps / reached[places].clip(min=max(foot / DAYS_DIFFER, 1e-9)), 0)


def is_one_peak(heights: np.ndarray, start: int, stop: int) -> bool:
    """Whether these rows are one whole peak of those that `daily_peaks` found, and the peaks are all much alike."""
    own, around = heights[start:stop], np.append(heights[max(start - 5, 0) : start], heights[stop : stop + 5])
    alike = max(own.max(), np.quantile(heights, 0.98)) < DAYS_DIFFER and np.quantile(own, 0.1) > 1 / DAYS_DIFFER
    return bool(alike and np.count_nonzero(around) < 3)


def ends_elsewhere(values: np.ndarray, clock: Clock, least: float) -> bool:
    """Whether a metric's last rows lie far from all that its first half did at such an hour.

    No shape need fit it. Far is `least` deviations of its noise, and more than days differ by.
    """
    rows, day = len(values), day_of(clock)
    last = np.arange(rows - rows // 12, rows)
    first = block_levels(values[: rows // 2])
    low, high, room = first.min(), first.max(), np.ptp(first)
    if day and last[0] >= day.rows:
        back = np.arange(1, last[0] // day.rows + 1)
        earlier = last - np.rint(back[len(back) // 2 :, None] * day.rows).astype(int)
        steady = moving_mean(values[:, None], 5)[:, 0]
        low, high = steady[earlier].min(axis=0), steady[earlier].max(axis=0)
        room = (DAYS_DIFFER - 1) * np.ptp(block_levels(values[: max(rows // 2, int(day.rows))]))
    room = max(room, least * row_noise(values[: rows // 2]))
    if weekends.weekend_rows(rows, clock)[last].any():
        low = np.minimum(low, first.min())
    return bool(max(np.median(values[last] - high), np.median(low - values[last])) > room)
