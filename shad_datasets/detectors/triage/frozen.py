"""Gauges that stand still, as when an exporter hangs and its last reading is served again."""

import numpy as np

from ...metrics.events import find_events

_LEAST_ROWS = 6
_LEAST_LIVE_ROWS, _MOST_LIVE_REPEATS = 32, 0.2
_HABIT = 5  # more runs than this
_CHANCE = 1e-8  # that a healthy metric repeats itself for as long


def repeats(values: np.ndarray) -> np.ndarray:
    """The cells that equal the one above. A blank equals nothing."""
    same = np.zeros(values.shape, dtype=bool)
    np.equal(values[1:], values[:-1], out=same[1:])
    return same


def died(values: np.ndarray, least_live_rows: int = _LEAST_LIVE_ROWS) -> np.ndarray:
    """The cells of a metric that moved in every row at first, and then stood still for over half of the series.

    Most rows are no guide to what is healthy there: a live metric may die, but a still one has no such noise.
    """
    same, dead = repeats(values), np.zeros(values.shape, dtype=bool)
    for column in np.flatnonzero(same.mean(axis=0) > 0.5):
        runs = find_events(same[:, column])
        start, stop = runs.starts[runs.lengths.argmax()], runs.stops[runs.lengths.argmax()]
        live = np.delete(same[:, column], slice(start, stop))
        if start > least_live_rows and stop - start > len(values) / 2 and live.mean() < _MOST_LIVE_REPEATS:
            dead[start - 1 : stop, column] = True
    return dead


def longest_ordinary(values: np.ndarray, alone: bool) -> np.ndarray:
    """For each metric, the most repeats in a row that are no fault. It is infinite for one that often stands still.

    A series judged `alone` may hold the fault, so its two longest runs are left out.
    """
    same = repeats(values)
    dead = np.asarray(died(values).any(axis=0)) & alone
    limits = np.full(values.shape[1], float(_LEAST_ROWS))
    for column in np.flatnonzero(same.any(axis=0)):
        lengths = np.sort(find_events(same[:, column]).lengths)
        kept = lengths[:-2] if alone else lengths
        share = (kept.sum() + 1) / (len(values) - lengths.sum() + kept.sum() + 1)
        if share > 0.5 or (lengths.sum() > 0.6 * len(values) and not dead[column]):
            limits[column] = np.inf
        else:
            limits[column] = max(_LEAST_ROWS, 4 * kept.max(initial=0), np.log(_CHANCE) / np.log(share))
    return limits


def find_frozen(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The cells of runs that are too long."""
    same, frozen = repeats(values), np.zeros(values.shape, dtype=bool)
    for column in np.flatnonzero(same.sum(axis=0) > limits):
        runs = find_events(same[:, column])
        # A metric that now stands still time and again has changed its habit, as when it comes to idle.
        habit = 4 * np.sort(runs.lengths)[:-_HABIT].max(initial=0)
        long = runs.lengths > max(limits[column], habit)
        for start, stop in zip(runs.starts[long], runs.stops[long]):
            frozen[start - 1 : stop, column] = True
    return frozen
