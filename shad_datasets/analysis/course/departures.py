"""Find where a metric leaves the level at which it began, and stays away.

Statistics that a fault cannot move hold only while it covers under half of the rows. The order of time holds however
long it lasts: what came first is healthy, all the more if the metric returns to it.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from ...detectors.triage.cycles import Clock
from ...metrics.events import find_events
from .blocks import block_bounds, block_levels, block_means, noise_of
from .calendar import fit_to_calendar, period_beside_shape
from .cyclic import Parts, cycle_of, has_every_phase, split
from .habits import habit_of, with_stand_ins
from .heavy_tails import fit_to_heavy_tail, has_edges, has_heavy_tail, may_be_scaled, times_scaled
from .shapes import Fit, Shape

PLAIN_SHIFT = 4.5  # deviations of a metric's noise; a smaller one is harmless
_PLAIN_SCALING = 1.9  # times; a metric whose noise is as large as its level may double without such a shift
LONG = 1 / 14  # of the rows; what is briefer cannot pass for the usual level
# Shares of the rows. A shorter first stretch is more likely the fault than all the rest is; a leak's could be neither.
_LEAST_OPENING, _LEAST_LEAK_OPENING = 0.09, 0.05
_LEAST_OPENING_ROWS, _LEAST_ROWS = 5, 9
_LEAST_DEAD_ROWS, _MOST_REPEATS = 32, 0.2  # the share of its other rows in which a live metric repeats itself
_LEAST_SUPPORT = 28.0  # a random walk seldom gives as much
_CORNER = 1.2  # times the variance that a leak leaves, which a smooth curve must leave
_STEP_ROWS, _LEAP = 4, 3.5  # a step is made within so many rows, and is so many deviations of other such moves
_MOST_OF_IT = 0.8  # of a step; a jump back by so much ends it
_AWAY = 0.3  # of its size; a departure lasts while its metric is this far out


class Departure(NamedTuple):
    """One metric's step or leak."""

    shape: Shape  # in rows
    size: float
    noise: float
    mended: np.ndarray  # the metric as it would have been without it
    usual: np.ndarray  # the same with no noise
    scaled: bool = False  # whether its noise has doubled or halved with its level

    @property
    def is_restart(self) -> bool:
        """Whether it only undoes a steady climb, as when memory is freed."""
        levels = block_levels(self.mended)
        line = np.linspace(-0.5, 0.5, len(levels))
        climb = np.polyfit(line, levels, 1)[0]
        return bool(-climb / self.size > 0.7 and np.std(levels - climb * line) < 0.05 * abs(climb))

    @property
    def is_early(self) -> bool:
        """Whether too few rows come before it, and none after, to say that they are the healthy ones."""
        (start, top, stop), rows = self.shape, len(self.mended)
        return stop == rows and start < rows * (_LEAST_OPENING if start == top else _LEAST_LEAK_OPENING)


def _lasts(shape: Shape, rows: int) -> bool:
    """Whether some rows come before it, and it is too long to be left to `triage`."""
    return shape.start >= _LEAST_OPENING_ROWS and shape.stop - shape.start >= max(_LEAST_ROWS, LONG * rows)


def _has_corner(parts: Parts) -> bool:
    """Whether a leak fits clearly better than a smooth curve, such as a morning's rise in traffic."""
    level, rest = (block_means(median_filter(own, 3)) for own in (parts.level, parts.rest()))
    places = np.linspace(-1, 1, len(level))
    curve = np.polyval(np.polyfit(places, level, 3), places)
    return bool(np.var(level - curve) > _CORNER * np.var(rest))


def _is_abrupt(values: np.ndarray, fit: Fit) -> bool:
    """Whether a step is made within a few rows, in which its metric otherwise moves far less."""
    levels, row = median_filter(values, 3), fit.shape.start
    changes = levels[_STEP_ROWS:] - levels[:-_STEP_ROWS]
    made = np.max(changes[max(row - _STEP_ROWS, 0) : row] * np.sign(fit.size), initial=0)
    return bool(made > max(_AWAY * abs(fit.size), _LEAP * min(noise_of(changes), 2 * noise_of(changes[:row]))))


def _until_return(values: np.ndarray, fit: Fit) -> Fit:
    """A step that ends where its metric jumps back. In a level that bends, it may fit better without that end."""
    (start, top, stop), levels = fit.shape, median_filter(values, _LEAST_ROWS)
    changes = (levels[_STEP_ROWS:] - levels[:-_STEP_ROWS]) * np.sign(fit.size)
    made, later = changes[max(start - _STEP_ROWS, 0) : start].max(initial=0), changes[start : stop - _LEAST_ROWS]
    if start < top or len(later) < _LEAST_ROWS:
        return fit
    back = np.flatnonzero(-later > max(_MOST_OF_IT * made, _LEAP * noise_of(np.diff(values[start:stop]))))
    return fit._replace(shape=Shape(start, top, start + int(back[0]) + _STEP_ROWS)) if len(back) else fit


def _stays_away(values: np.ndarray, fit: Fit) -> bool:
    """A jump that fades is no step. One that ends with a jump back is, wherever the metric wanders in between."""
    (start, top, stop), reach = fit.shape, max(block_bounds(len(values))[1], _LEAST_OPENING_ROWS)
    way = (values - np.median(values[max(0, start - 2 * reach) : start])) / fit.size
    if stop < len(values) and np.median(way[stop - reach : stop]) - np.median(way[stop : stop + reach]) < 0.5:
        return False
    if stop < len(values) and start == top and np.median(way[start : start + reach]) > 0.5:
        return True
    late = way[(start + top) // 2 : stop]
    stretches = np.array_split(late, np.clip(len(late) // 8, 1, 8 if start == top else 2))
    levels = np.array([np.median(part) for part in stretches])
    # A metric that swings widely by itself may pass its old level, but does not come to rest there.
    swings = start == top and levels[0] > _AWAY and np.ptp(levels) > 1 and np.abs(levels[-2:]).max() > _AWAY
    return bool(swings or levels.min() > _AWAY)


def _without(values: np.ndarray, parts: Parts) -> Departure:
    """Put healthy values in place of those that the shape covers."""
    fit, _, cycle, period = parts
    (start, top, stop), rows = fit.shape, np.arange(len(values))
    healthy, rest = (rows < start) | (rows >= stop), parts.rest()
    jitter = [noise_of(np.diff(rest[own])) for own in (healthy, ~healthy)]
    if period and has_every_phase(healthy, period):
        usual = cycle_of(values, period, healthy)
    else:
        usual = cycle + np.median((values - cycle)[healthy])
    gaps, inside = (values - usual)[healthy], noise_of(rest[~healthy])
    mended = with_stand_ins(values, healthy, usual)
    noise = min(noise_of(gaps), inside or noise_of(gaps) / 3)
    if start == top and not period and jitter[0] / 2 < jitter[1] < 2 * jitter[0]:
        # Only the level has moved, so the metric's own wandering, and any other fault in it, can be kept.
        mended, bounds = rest, block_bounds(len(values))
        usual = np.interp(rows, (bounds[:-1] + bounds[1:]) / 2, block_levels(rest))
        noise = min(noise, noise_of(rest - usual))
    times = times_scaled(parts.level, healthy) if start == top else 1.0
    scaled = times > _PLAIN_SCALING
    if scaled and has_edges(parts.level, healthy):
        # Level and noise have moved together, so the metric has been scaled, and is judged by how many times.
        noise = min(noise, abs(fit.size) / PLAIN_SHIFT * _PLAIN_SCALING / times)
    return Departure(fit.shape, fit.size, noise, mended, usual, scaled)


def find_death(values: np.ndarray, clock: Clock) -> Departure | None:
    """Where a metric that moved in nearly every row stands still for long, if it does. No shape is needed for that."""
    runs = find_events(values[1:] == values[:-1])
    if runs.lengths.max(initial=0) < max(LONG * len(values), _LEAST_DEAD_ROWS):
        return None
    start, stop = int(runs.starts[runs.lengths.argmax()]), int(runs.stops[runs.lengths.argmax()]) + 1
    others = runs.lengths.sum() - runs.lengths.max()
    if start < _LEAST_ROWS or others > _MOST_REPEATS * (len(values) - (stop - start)):
        return None
    # One that often rests for a while, as at night, may rest for longer.
    if stop - start < len(values) / 2 and np.sort(runs.lengths)[:-1].max(initial=0) > (stop - start) / 8:
        return None
    live = np.ones(len(values), dtype=bool)
    live[start:stop] = False
    usual = habit_of(values, live, clock)
    return Departure(Shape(start, start, stop), 1.0, 0.0, with_stand_ins(values, live, usual), usual)


def find_in_calendar(values: np.ndarray, clock: Clock) -> Departure | None:
    """The step or leak that is all that a metric does besides its cycle and its weekends, if there is one."""
    if not ((period := period_beside_shape(values, clock)) and (found := fit_to_calendar(values, period, clock))):
        return None
    if not _lasts(found.shape, len(values)):
        return None
    size = float(np.average(values - found.mended) / np.average(found.shape.heights(len(values))))
    return Departure(found.shape, size, abs(size) / found.deviations, found.mended, found.usual)


def find_departure(values: np.ndarray, interval: float | None, metrics: int) -> Departure | None:
    """The plainest step or leak in one of so many metrics, if it has one. Its values have no blanks."""
    parts = split(values, interval)
    (start, top, _), _, support = parts.fit
    # Any of the metrics might have been the one to look so by chance.
    plain = support > _LEAST_SUPPORT + 2 * np.log(metrics) and (
        _has_corner(parts) if start < top else _is_abrupt(values, parts.fit)
    )
    heavy, column = has_heavy_tail(values), values[:, None]
    scales = not parts.period and (heavy or (not plain and may_be_scaled(column, block_levels(column))[0]))
    scaled = fit_to_heavy_tail(values, metrics) if scales else None
    if scaled and scaled.shape.start == scaled.shape.top:
        return _without(values, parts._replace(fit=scaled)) if _lasts(scaled.shape, len(values)) else None
    if scaled and heavy:
        parts, plain = parts._replace(fit=scaled), True
    parts = parts._replace(fit=_until_return(parts.level, parts.fit))
    if not (plain and parts.fit.size and _lasts(parts.fit.shape, len(values))):
        return None
    return _without(values, parts) if _stays_away(parts.level, parts.fit) else None
