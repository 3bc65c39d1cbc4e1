"""A counter says little by its value, so it is judged by how fast it rises."""

import numpy as np

from ...metrics.events import find_events
from .robust import blocks

_LEAST_RISES = 12
_LEAST_RARE_RISES = 3
_LEAST_TEETH, _SAME_FLOOR = 3, 0.25  # of a fall


def find_counters(parts: list[np.ndarray]) -> np.ndarray:
    """Which metrics rise all through these series, and fall only now and then, by far more than they rise in a row."""
    with np.errstate(over="ignore"):
        steps = np.concatenate([np.diff(part, axis=0) for part in parts])
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    counters = (rises >= _LEAST_RISES) & (falls <= rises / 20)
    for column in np.flatnonzero(counters):
        own = steps[:, column]
        throughout = np.mean([(block > 0).any() for block in blocks(own)]) > 0.5
        counters[column] = throughout and (own[own < 0] < -3 * np.median(own[own > 0])).all()
    return counters


def find_rare_counters(parts: list[np.ndarray]) -> np.ndarray:
    """Which metrics count rare events, such as errors: they never fall, and rise now and then, mostly by one step."""
    with np.errstate(over="ignore"):
        steps = np.concatenate([np.diff(part, axis=0) for part in parts])
    counters = np.asarray(~(steps < 0).any(axis=0) & (steps > 0).any(axis=0))
    for column in np.flatnonzero(counters):
        own = steps[:, column]
        firsts = own[find_events(own > 0).starts]
        counters[column] = np.sum(firsts / 1.01 <= firsts.min()) >= max(_LEAST_RARE_RISES, len(firsts) / 2)
    return counters


def find_sawteeth(parts: list[np.ndarray], complete: bool) -> np.ndarray:
    """Which metrics rise and fall as counters do, but are gauges, such as memory that is freed again and again.

    A counter always restarts from the same floor. Such a gauge falls by about as much each time, and a fault moves
    its floor.
    Where the next fall is still to come, as when the rows are not `complete`, a floor far above 0 has to tell.
    """
    gauges = np.zeros(parts[0].shape[1], dtype=bool)
    rises = sum(np.sum(part[1:1024] >= part[:-1][:1023], axis=0) for part in parts)
    falls = sum(np.sum(part[1:1024] < part[:-1][:1023], axis=0) for part in parts)
    for column in np.flatnonzero(rises > 9 * falls):
        own = np.concatenate([np.append(part[:, column], np.nan) for part in parts]) / 4
        rows = np.flatnonzero(own[1:] < own[:-1])
        if len(rows) >= _LEAST_TEETH:
            floors, drops = own[rows + 1], own[rows] - own[rows + 1]
            room = _SAME_FLOOR * np.median(drops)
            outgrows = not complete or np.nanmax(own) > np.median(own[rows]) + 2 * room
            moves = np.ptp(floors) > 2 * room or (floors.min() > room and outgrows)
            alike = np.mean(np.abs(drops - np.median(drops)) < room) > 0.6 or np.ptp(floors[:_LEAST_TEETH]) < room
            gauges[column] = moves and alike
    return gauges


def as_rates(values: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """The values, with each counter's rise per row in its place.

    A rise over blank rows is shared among them. The first row has no rate and nor has a restart, so they are blank.
    A second fall in a row is no restart, and stays as a negative rate.
    """
    if not counters.any():
        return values
    rates = values.copy()
    for column in np.flatnonzero(counters):
        rows = np.flatnonzero(~np.isnan(values[:, column]))
        with np.errstate(over="ignore"):
            steps = np.nan_to_num(np.diff(values[rows, column])) / np.diff(rows)
        fell = steps < 0
        restart = fell & ~np.concatenate([[False], fell])[:-1]
        rates[:, column] = np.nan
        rates[rows[1:], column] = np.where(restart, np.nan, steps)
    return rates
