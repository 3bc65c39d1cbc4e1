"""Whether a series has shown what a metric's healthy range is.

It has if the level keeps coming back: it is steady, wanders with a short memory, or repeats a cycle. A level that is
still on its way, as in part of a cycle, in growth and in a leak, could be any of those.
"""

from functools import cache

import numpy as np
from scipy.ndimage import median_filter

from ...detectors.triage.cycles import Clock, Period
from ...detectors.triage.robust import moving_mean
from .blocks import block_bounds, block_levels, noise_of, row_noise
from .calendar import period_beside_shape
from .cyclic import cycle_of, period_of
from .habits import ends_elsewhere
from .shapes import BENDS, bend_covariance, blind_to_level

_MEMORIES = (1 / 48, 1 / 20, 1 / 8)  # of the series; for so long a level that wanders stays like itself
_WANDERS = np.logspace(-0.5, 2, 5)  # its variance, over that of a block's noise
_LEAST_SUPPORT = 8.0  # twice the logarithm of the ratio of the likelihoods
_PART = 0.2  # of a slow level's range
_RESTART = 8.0  # deviations of the noise
_STRAIGHT = 0.03  # of a climb, by which a level leaves its line
_STEADY = 0.9  # the correlation of a level's rank with time


@cache
def _covariances(count: int) -> tuple[np.ndarray, np.ndarray]:
    """`(bend, wander, ...)`: the precisions of blocks' levels, and their costs. The first bend is none."""
    lags = np.abs(np.subtract.outer(np.arange(count), np.arange(count))) / count
    wanders = np.array([0 * lags, *(size * np.exp(-lags / memory) for size in _WANDERS for memory in _MEMORIES)])
    return blind_to_level(np.multiply.outer([0, *BENDS], bend_covariance(count))[:, None] + wanders)


def _bends(levels: np.ndarray) -> bool:
    """Whether a smooth curve makes these levels far likelier than noise and wandering alone do."""
    (precisions, costs), levels = _covariances(len(levels)), levels - levels[0]
    costs = costs + (len(levels) - 1) * np.log(precisions @ levels @ levels + 1e-200)
    return bool(costs[0].min() - costs.min() > _LEAST_SUPPORT)


def _climbs(values: np.ndarray, period: Period, least: float) -> bool:
    """Whether the mean over a cycle moves one way, at a pace that comes to `least` deviations over all rows."""
    lag = round(period.rows)
    trend = moving_mean(values[:, None], lag)[lag // 2 : -lag // 2, 0]
    levels = np.array([np.median(part) for part in np.array_split(trend, 8)])
    steady = abs(np.corrcoef(levels.argsort(kind="stable").argsort(), np.arange(8))[0, 1]) > _STEADY
    noise = noise_of(values[lag:] - values[:-lag]) / np.sqrt(2)
    return bool(steady and np.ptp(levels) * len(values) / len(trend) > least * noise)


def only_cycle(values: np.ndarray, clock: Clock, least: float) -> tuple[Period, np.ndarray] | None:
    """The period, and the rows that keep to it, if a level does nothing else even by half of `least` deviations."""
    if not (period := period_beside_shape(values, clock)) or len(values) < 2 * period.rows:
        return None
    cycle = cycle_of(values, period)
    noise, moved = row_noise(values - cycle), np.ptp(median_filter(block_levels(values - cycle), 3))
    # It must take up much of the time, as two like faults would make a cycle too.
    swing = np.ptp(np.quantile(cycle, [0.2, 0.8]))
    if not moved <= least * noise / 2 < swing:
        return None
    # Of two cycles, each differs from their median where one has a spike. The other keeps to the rows beside it.
    nearby = median_filter(values, 4 * block_bounds(len(values))[1] + 1)
    return period, np.minimum(np.abs(values - cycle), np.abs(values - nearby)) < swing / 2


def only_restarts(values: np.ndarray) -> bool:
    """Whether a level climbs at one pace but for like jumps back, as memory does when it is freed."""
    moves = np.diff(median_filter(values, 3))
    way = np.sign(np.median(np.diff(block_levels(values))))
    back = way * moves < -max(_RESTART * row_noise(values), _PART * np.ptp(values))
    if not back.any() or np.ptp(moves[back]) > _PART * np.abs(moves[back]).max():
        return False
    levels = block_levels(values - np.cumsum([0, *(moves * back)]))
    climb = np.polyfit(line := np.linspace(0, 1, len(levels)), levels, 1)[0]
    return bool(np.std(levels - climb * line) < _STRAIGHT * abs(climb))


def swell_rows(values: np.ndarray) -> np.ndarray:
    """The rows that keep to a slow level, if that both rises and falls. A fault in them would show by its edges."""
    slow = median_filter(values, len(values) // 6 | 1)
    rise, fall = np.max(slow - np.minimum.accumulate(slow)), np.max(np.maximum.accumulate(slow) - slow)
    swells = min(rise, fall) > _PART * np.ptp(slow)
    return np.asarray(swells & (np.abs(values - slow) < _PART * np.ptp(slow)))


def is_unsettled(values: np.ndarray, clock: Clock, least: float) -> bool:
    """Whether a level moves by `least` deviations of its noise in a way that the series does not show to recur."""
    if ends_elsewhere(values, clock, least):
        return True
    levels, line = block_levels(values), np.linspace(0, 1, len(values))
    noise = min(map(row_noise, (values, *np.array_split(values, 3))))
    if np.ptp(median_filter(levels, 3)) <= least * noise:
        return False
    period = period_of(values - np.polyfit(line, values, 1)[0] * line, clock.interval)
    if period and len(values) >= 2 * period.rows:
        return _climbs(values, period, least)
    return _bends(levels) or only_restarts(values)
