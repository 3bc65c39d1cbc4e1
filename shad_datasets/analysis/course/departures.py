"""Find where a metric leaves the level at which it began, and stays away.

Statistics that a fault cannot move hold only while it covers under half of the rows. The order of time holds however
long it lasts: what came first is healthy, all the more if the metric returns to it.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from ...detectors.triage.cycles import Clock
from ...detectors.triage.jumps import excursions
from ...metrics.events import find_events
from .blocks import block_bounds, block_levels, block_means, loudest_noise, misfit_of, noise_of
from .calendar import fit_to_calendar, period_beside_shape
from .cyclic import Parts, cycle_of, has_every_phase, split
from .habits import habit_of, with_stand_ins
from .heavy_tails import (
    PLAIN_SCALING,
    fit_to_heavy_tail,
    has_edges,
    has_heavy_tail,
    may_be_scaled,
    sure_support,
    times_scaled,
)
from .shapes import Fit, Shape

PLAIN_SHIFT = 4.5  # deviations of a metric's noise; a smaller one is harmless
LONG = 1 / 14  # of the rows; what is briefer cannot pass for the usual level
# Shares of the rows. A shorter first stretch is more likely the fault than all the rest is; a leak's could be neither.
_LEAST_OPENING, _LEAST_LEAK_OPENING = 0.09, 0.05
_LEAST_OPENING_ROWS, _LEAST_ROWS = 5, 9
_LEAST_DEAD_ROWS, _MOST_REPEATS = 32, 0.2  # the share of its other rows in which a live metric repeats itself
_LEAST_SUPPORT = 28.0  # a random walk seldom gives as much
_CORNER = 1.2  # times the variance that a leak leaves, which a smooth curve must leave
_STEP_ROWS, _LEAP = 4, 3.5  # a step is made within so many rows, and is so many deviations of other such moves
_APART = 0.1  # of a metric's range
_MOST_EXCURSIONS = 2
_JUMP = 6.0  # deviations of the noise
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
    # Part of a ramp is no step.
    beside = (changes[max(row - 3 * _STEP_ROWS, 0) : max(row - _STEP_ROWS, 1)], changes[row : row + 2 * _STEP_ROWS])
    made -= max([0, *(np.median(own) * np.sign(fit.size) for own in beside if len(own))])
    return bool(made > max(_AWAY * abs(fit.size), _LEAP * min(noise_of(changes), 2 * noise_of(changes[:row]))))


def _brief_excursions(values: np.ndarray) -> np.ndarray:
    """How far each row is displaced between a jump and a jump back soon after. Either alone would pass for a step."""
    displaced, never = np.zeros(len(values)), np.zeros(len(values), dtype=bool)
    levels = median_filter(values, _LEAST_ROWS)  # two spikes have such jumps too
    found = list(excursions(levels, _JUMP * loudest_noise(values) or np.inf, never))
    if len(found) > _MOST_EXCURSIONS:  # so many are part of a cycle
        return displaced
    for rows, sizes in found:
        if rows.stop < len(values) and len(sizes) < LONG * len(values):
            displaced[rows] = sizes
    return displaced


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
    before = np.ptp(np.quantile(way[:start], [0.1, 0.9])) if start > _LEAST_ROWS else 0
    moves = np.ptp(levels) > 1 or before > _AWAY + PLAIN_SHIFT * noise_of(np.diff(way[:start]))
    rests = np.abs(levels[-2:]).max() <= min(_AWAY, PLAIN_SHIFT * noise_of(np.diff(late)))
    swings = start == top and levels[0] > _AWAY and moves and not rests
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
        # A cycle that only the other rows show is no part of what is usual.
        if misfit_of((values - cycle)[healthy]) > misfit_of(values[healthy]):
            cycle = 0 * cycle
        usual = cycle + np.median((values - cycle)[healthy])
    gaps, inside = (values - usual)[healthy], noise_of(rest[~healthy])
    mended = with_stand_ins(values, healthy, usual)
    noise = min(noise_of(gaps), inside or noise_of(gaps) / 3)
    if start == top and not period and jitter[0] / 2 < jitter[1] < 2 * jitter[0]:
        # Only the level has moved, so the metric's own wandering, and any other fault in it, can be kept.
        mended, bounds = rest, block_bounds(len(values))
        usual = np.interp(rows, (bounds[:-1] + bounds[1:]) / 2, block_levels(rest))
        noise = min(noise, noise_of(rest - usual))
    elif start == top and not period:
        # The healthy rows may swing, which is no part of the noise that a jump is judged by.
        noise = min(noise, max(jitter))
    times = times_scaled(parts.level, healthy) if start == top else 1.0
    scaled = times > PLAIN_SCALING
    if scaled and has_edges(parts.level, healthy):
        # Level and noise have moved together, so the metric has been scaled, and is judged by how many times.
        noise = min(noise, abs(fit.size) / PLAIN_SHIFT * PLAIN_SCALING / times)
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
    brief = _brief_excursions(values)
    if found := _plainest(values - brief, interval, metrics) or _apart(values - brief):
        found = found._replace(mended=found.mended + brief * (found.shape.heights(len(values)) == 0))
    return found


def _apart(values: np.ndarray) -> Departure | None:
    """A step to a range of values that the other rows never come near, however the metric moves within each."""
    levels = median_filter(values, _LEAST_OPENING_ROWS)
    ordered = np.sort(levels)
    gaps = np.diff(ordered)
    above = levels > ordered[gaps.argmax()]
    runs = find_events(above != above[0])
    if len(runs.starts) != 1 or gaps.max() <= max(_APART * np.ptp(levels), PLAIN_SHIFT * loudest_noise(values)):
        return None
    start, stop = int(runs.starts[0]), int(runs.stops[0])
    fit = Fit(Shape(start, start, stop), float(np.median(values[start:stop]) - np.median(values[above == above[0]])), 0)
    return _without(values, Parts(fit, values, 0 * values, None)) if _lasts(fit.shape, len(values)) else None


def _plainest(values: np.ndarray, interval: float | None, metrics: int) -> Departure | None:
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
        step = parts._replace(fit=scaled)
        if scaled.support > sure_support(metrics) and _lasts(scaled.shape, len(values)):
            return _without(values, step)
        if not plain and _lasts(scaled.shape, 0):
            # It is too slight or too brief for a fault, but enough for a question.
            return _without(values, step)._replace(noise=np.inf)
    elif scaled and heavy:
        parts, plain = parts._replace(fit=scaled), True
    if not (plain and parts.fit.size and _lasts(parts.fit.shape, len(values))):
        return None
    return _without(values, parts) if _stays_away(parts.level, parts.fit) else None
