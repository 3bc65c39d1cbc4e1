"""A first weekend. With none to learn from, the calendar says when a daily cycle may be quieter."""

import numpy as np

from .cycles import Clock
from .robust import median

_HOUR, _DAY, _WEEK = 3600, 86400, 7 * 86400
_FIRST_SATURDAY = 2 * _DAY  # the clock counts from a Thursday
_ZONES = sorted(range(-12, 13), key=abs)  # hours by which the users' weekend may differ from the clock's
_LEAST_SECONDS = 6 * _HOUR
_LEAST_SHAPE, _MOST_SHAPE = 0.15, 0.9  # the share of a weekday's swing that a quiet weekend keeps
_UNDER_NIGHT, _AT_NIGHT = 0.3, 0.05  # of that swing; how far it may sink below a weekday's night


def weekend_rows(rows: int, clock: Clock, zone: int = 0) -> np.ndarray:
    """Which rows fall on a Saturday or Sunday, so many hours east of the clock. Without dates, none does."""
    if clock.start is None or not clock.interval:
        return np.zeros(rows, dtype=bool)
    return (clock.start + zone * _HOUR + np.arange(rows) * clock.interval - _FIRST_SATURDAY) % _WEEK < 2 * _DAY


def has_weekend(rows: int, clock: Clock) -> bool:
    return bool(weekend_rows(rows, clock).sum() * (clock.interval or 0) >= _LEAST_SECONDS)


def _flattened(values: np.ndarray, expected: np.ndarray, profile: np.ndarray) -> tuple[float, float] | None:
    """The slope and intercept that turn a weekday's level into these values. None unless they are a quieter cycle."""
    order = np.argsort(expected)
    low, high = order[: len(order) // 2], order[len(order) // 2 :]
    rise, night, swing = np.median(expected[high]) - np.median(expected[low]), profile.min(), np.ptp(profile)
    if rise <= 0.05 * swing:
        return None
    slope = (np.median(values[high]) - np.median(values[low])) / rise
    intercept = np.median(values - slope * expected)
    # With no shape left it must rest at the night's level, as an office does. An outage falls further.
    lowest = night - swing * (_UNDER_NIGHT if slope > _LEAST_SHAPE else _AT_NIGHT)
    quieter = -_LEAST_SHAPE < slope < _MOST_SHAPE and slope * night + intercept > lowest
    return (float(slope), float(intercept)) if quieter else None


def lull(standard: np.ndarray, expected: np.ndarray, profile: np.ndarray, clock: Clock) -> np.ndarray:
    """How far each cell lies under a weekday's `expected` level for no other reason than the weekend.

    A quiet weekend keeps the shape of the day, or rests at the night's level. An outage falls further.
    """
    dips = np.zeros_like(standard)
    weekend = weekend_rows(len(standard), clock)
    zones = np.array([weekend_rows(len(standard), clock, zone) for zone in _ZONES])
    for column in np.flatnonzero(median((standard - expected)[weekend]) < 0):
        own, usual, most = standard[:, column], expected[:, column], 0.0
        for rows in zones[[_ZONES.index(zone) for zone in (0, -8, 8)]]:
            if rows.sum() > 1 and (line := _flattened(own[rows], usual[rows], profile[:, column])):
                dip = (line[0] * usual + line[1] - usual).clip(max=0)
                gains = zones @ (np.abs(own - usual) - np.abs(own - usual - dip))
                if gains.max() > most:
                    dips[:, column], most = dip * zones[gains.argmax()], gains.max()
    return dips


def flat_lull(gaps: np.ndarray, clock: Clock) -> np.ndarray | None:
    """The same for one metric with no daily shape, from its `gaps` from a weekday's level.

    Only its edges tell such a weekend from an outage: they lie at one zone's midnight. A single edge could be at some
    zone's by chance, so it must be at the clock's own.
    """
    depth = np.median(gaps[weekend_rows(len(gaps), clock)])
    zones = np.array([weekend_rows(len(gaps), clock, zone) for zone in _ZONES])
    gain = np.abs(gaps) - np.abs(gaps - depth)
    weekend = zones[np.argmax(zones @ gain)]
    edges, reach = np.flatnonzero(np.diff(weekend)) + 1, max(2, round(_HOUR / 4 / (clock.interval or _HOUR)))
    sides = [rows for edge in edges for rows in (slice(max(edge - reach, 0), edge), slice(edge, edge + reach))]
    sharp = all(np.median((gain[rows] > 0) == weekend[rows]) == 1 for rows in sides)
    placed = len(edges) > 1 or (len(edges) == 1 and np.array_equal(weekend, zones[0]))
    return depth * weekend if depth < 0 and sharp and placed else None
