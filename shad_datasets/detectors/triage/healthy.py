"""What healthy rows look like, and how far beyond that a value lies.

Nothing here is learnt from the series that is judged. So a larger or longer fault is never found less, and one that
covers the whole series is found as well as one that covers a row.
"""

from typing import NamedTuple

import numpy as np
import scipy

from ..windows import spread
from . import cycles, weekends
from .cycles import DAY, Clock, Period, PeriodFinder
from .robust import ENOUGH_ROWS, blocks, median, middles, moving_mean, spikiness, spiky, typical_peak
from .views import LEVEL_ROWS

_MARGIN = 1.5  # times the gap that a metric reaches again and again
_LEAP = 2.0  # times the largest step of the reference, in so far as that is far beyond its noise
_FEW_ROWS = 100  # with so few, the margin is doubled
_SHORT_MARGIN = 6.0  # deviations, where there are too few rows to tell more
# Two healthy systems may differ by so many deviations of a metric's noise, and of its swing over a cycle.
_HARMLESS_NOISE, _HARMLESS_SWING = 2.5, 0.25
_MOST_CYCLES = 15
_SURE_DEVIATIONS = 4.0  # by which the noise must follow the level
_QUIET_CYCLES = 3  # that it takes to tell an hour's own noise
_QUIET_SHARE = 0.8  # of the usual noise; an hour with less is quiet
_LEAST_SHARE = 0.5  # of its margin, which a quiet hour keeps
_SMOOTH = 3.0  # times its median step, by which the level of such a metric moves
_MOST_UNSEEN = 8.0
_UNDERSTATED = 1.5  # the medians of stretches miss the ends of a move
_TAIL_ROWS = 2**13


def _fold(values: np.ndarray, places: np.ndarray, size: int) -> np.ndarray:
    """`(cycle, phase, metric)`. A phase that came up less often than the rest repeats its rows."""
    order, counts = np.argsort(places, kind="stable"), np.bincount(places, minlength=size)
    turns = np.arange(counts.max())[:, None] % np.maximum(counts, 1)
    return values[order[np.minimum(np.cumsum(counts) - counts + turns, len(order) - 1)]]


def cycle_profile(values: np.ndarray, places: np.ndarray, periodic: np.ndarray, size: int) -> np.ndarray:
    """`(phase, metric)`: the median at each phase, or that of all rows for a metric that follows no cycle."""
    profile = np.tile(median(values), (size, 1))
    if periodic.any():
        folded, counts = _fold(values[:, periodic], places, size), np.bincount(places, minlength=size).clip(min=1)
        # No cycle may vote twice, or a fault in it would tie with two healthy ones.
        for count in np.unique(counts):
            profile[np.ix_(counts == count, periodic)] = np.median(
                spread(folded[:count, counts == count], _MOST_CYCLES), axis=0
            )
    return profile


def _at(table: np.ndarray, places: np.ndarray | None) -> np.ndarray:
    return table if len(table) == 1 else table[places]


def growth(values: np.ndarray) -> np.ndarray:
    """Twice the change from first to last, for each metric whose level moves one way through eight stretches."""
    levels = np.array([median(part) for part in np.array_split(values, 8)])
    steady = np.abs(np.sign(np.diff(levels, axis=0)).sum(axis=0)) == len(levels) - 1
    return 2 * steady * (levels[-1] - levels[0])


class Band(NamedTuple):
    """`(phase, metric)`: the least and the most that healthy rows showed, and how far outside that is a fault."""

    low: np.ndarray
    high: np.ndarray
    margin: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, places: np.ndarray, periodic: np.ndarray, profile: np.ndarray) -> "Band":
        size = len(profile)
        low, high = np.tile(values.min(axis=0), (size, 1)), np.tile(values.max(axis=0), (size, 1))
        if periodic.any():
            # A day's peak may come three quarters of an hour early or late.
            folded, jitter = _fold(values[:, periodic], places, size), 2 * max(2, size // 32) + 1
            low[:, periodic] = scipy.ndimage.minimum_filter1d(folded.min(axis=0), jitter, axis=0, mode="wrap")
            high[:, periodic] = scipy.ndimage.maximum_filter1d(folded.max(axis=0), jitter, axis=0, mode="wrap")
        gaps = np.abs(values - _at(profile, places))
        peak = typical_peak(gaps)
        peak = np.where(peak > 0, peak, gaps.max(axis=0))
        # A spiky metric will overshoot its record by more. So will one that has few rows, or differs widely in them.
        margin = _MARGIN * (1 + _FEW_ROWS / len(values)) * peak * spikiness(gaps, peak) ** 2 + (high - low) / 4
        # One that has leapt once will leap again.
        leap = np.abs(np.diff(gaps, axis=0)).max(axis=0, initial=0)
        return cls(low, high, margin + _LEAP * (leap - 2 * peak).clip(min=0) + 1e-3)

    def widened(self, growth: np.ndarray, margin: np.ndarray) -> "Band":
        low, high = self.low + growth.clip(max=0), self.high + growth.clip(min=0)
        return Band(low, high, (self.margin + margin).astype(np.float32))

    def at_any_phase(self) -> "Band":
        return Band(self.low.min(axis=0)[None], self.high.max(axis=0)[None], self.margin.max(axis=0)[None])

    def beyond(self, values: np.ndarray, places: np.ndarray | None) -> np.ndarray:
        """How far each value lies outside the band, in margins. It is negative inside."""
        outside = values - _at(self.high, places)
        np.maximum(outside, _at(self.low, places) - values, out=outside)
        outside /= _at(self.margin, places)
        return outside


class Healthy:
    """The healthy level and range of each metric, at each phase of their cycle if they have one.

    Args:
        parts: Healthy series in standard units, with no blanks.
        clocks: One for each.
        slack: For each metric, a further margin in standard units.
        find_period: How to look for a cycle, if at all.
    """

    def __init__(
        self, parts: list[np.ndarray], clocks: list[Clock], slack: np.ndarray, find_period: PeriodFinder | None
    ) -> None:
        longest = max(range(len(parts)), key=lambda index: len(parts[index]))
        first, values = parts[longest], np.concatenate(parts)
        self.short, self.clock = len(first) < ENOUGH_ROWS, clocks[longest]
        self.period: Period | None = None
        self.periodic, self.spiky = np.zeros((2, values.shape[1]), dtype=bool)
        self.unseen = np.zeros(values.shape[1])
        self.saw_weekend = any(weekends.has_weekend(len(part), clock) for part, clock in zip(parts, clocks))
        if find_period and not self.short and (period := find_period(first, self.clock.interval)):
            self.period, self.periodic = period, cycles.follows(first, period)

        size, places = 1, np.zeros(len(values), dtype=int)
        if self.period and self.periodic.any():
            size = int(self.period.rows)
            own = cycles.phases(len(first), self.period, 0)
            self.profile = cycle_profile(first, own, self.periodic, size)
            placed = [own if part is first else self.places(part, clock) for part, clock in zip(parts, clocks)]
            parts = [part for part, found in zip(parts, placed) if found is not None]
            values, places = np.concatenate(parts), np.concatenate([found for found in placed if found is not None])
        if size == 1 or len(parts) > 1:
            self.profile = cycle_profile(values, places, self.periodic, size)

        # The median of a few cycles lies close to each of them, which understates the noise.
        few_cycles = 1 + self.periodic * size / len(values)
        gaps = values - _at(self.profile, places)
        self.noise = 1.5 * few_cycles * median(np.abs(gaps))
        self.gaps = spread(gaps, _TAIL_ROWS).copy()
        self._gap_places = spread(places, _TAIL_ROWS)
        self.single = Band.of(values, places, self.periodic, self.profile)
        self.lasting: Band | None = None
        if self.short:
            self.single = self.single._replace(margin=_SHORT_MARGIN + slack[None])
            return
        levels = np.concatenate([moving_mean(part, LEVEL_ROWS) for part in parts])
        around = np.pad(self.profile, ((LEVEL_ROWS, LEVEL_ROWS), (0, 0)), "wrap")
        lasting = Band.of(levels, places, self.periodic, moving_mean(around, LEVEL_ROWS)[LEVEL_ROWS:-LEVEL_ROWS])
        # What grew or shrank all through the reference may go on doing so.
        grown, offset = growth(first), _HARMLESS_SWING * self.periodic + slack
        self.single = self.single.widened(grown, offset + self.periodic * self.noise)
        self.lasting = lasting.widened(grown, offset + _HARMLESS_NOISE * self.noise)
        # A heavy tail widens both of those so far that they would miss a latency that stays ten times as high.
        self.spiky = spiky(values) & ~self.periodic
        if self.spiky.any():
            steady = np.concatenate([middles(part[:, self.spiky]) for part in parts])
            band = Band.of(steady, places, self.periodic[self.spiky], self.profile[:1, self.spiky])
            self.middle = band.widened(grown[self.spiky], (offset + _HARMLESS_NOISE * self.noise)[self.spiky])

    def allow_for_the_rest_of_the_day(self, parts: list[np.ndarray], judged_seconds: float) -> None:
        """Widen the range of a metric that moved smoothly in a reference of some hours, as a daily cycle does."""
        seconds = sum(map(len, parts)) * (self.clock.interval or 0)
        if self.lasting is None or not 0 < seconds < DAY or seconds + judged_seconds < DAY / 4:
            return
        moved = np.ptp([median(block) for block in np.array_split(max(parts, key=len), 8)], axis=0)
        smooth = moved > _SMOOTH * median(np.abs(np.diff(max(parts, key=len), axis=0)))
        # At worst those hours lay around the top or the bottom of a wave.
        times = min(2 / (1 - np.cos(np.pi * seconds / DAY)) - 1, 2 * judged_seconds / seconds, _MOST_UNSEEN)
        self.unseen = _UNDERSTATED * times * moved * (smooth & ~self.periodic)
        self.single, self.lasting = (
            band._replace(low=band.low - self.unseen, high=band.high + self.unseen)
            for band in (self.single, self.lasting)
        )

    def mind_quiet_hours(self) -> None:
        """Judge a lasting shift by the noise of its own hours, where those are quiet, as nights are for traffic.

        Noise that follows the level shows that the metric scales, so that the day's swing excuses nothing at night.
        """
        size = len(self.profile)
        if self.lasting is None or size == 1 or len(self.gaps) < _QUIET_CYCLES * size:
            return
        gaps = np.abs(self.gaps[:, self.periodic])
        at_phase = _fold(gaps, self._gap_places, size).mean(axis=0)
        nearby = scipy.ndimage.uniform_filter1d(at_phase, size // 6 + 1, axis=0, mode="wrap")
        share = np.divide(nearby, gaps.mean(axis=0), out=np.ones_like(nearby), where=nearby > 0)
        levels = self.profile[self._gap_places][:, self.periodic]
        together = (gaps - gaps.mean(axis=0)) * (levels - levels.mean(axis=0))
        scales = np.abs(together.sum(axis=0)) > _SURE_DEVIATIONS * np.linalg.norm(together, axis=0)
        margin = self.lasting.margin[:, self.periodic]
        narrowed = share.clip(min=_LEAST_SHARE) * (margin - _HARMLESS_SWING)
        self.lasting.margin[:, self.periodic] = np.where(scales & (share < _QUIET_SHARE), narrowed, margin)

    def lull(self, standard: np.ndarray, places: np.ndarray | None, clock: Clock, alone: bool) -> np.ndarray | None:
        """What a quiet weekend takes from each cell, if the cycle is a day and no reference shows a weekend."""
        period, interval = self.period, self.clock.interval
        if places is None or not (period and interval and np.isclose(period.rows * interval, DAY)):
            return None
        if (self.saw_weekend and not alone) or not weekends.has_weekend(len(standard), clock):
            return None
        dips, cyclic = np.zeros_like(standard), self.profile[:, self.periodic]
        dips[:, self.periodic] = weekends.lull(standard[:, self.periodic], cyclic[places], cyclic, clock)
        return dips if dips.any() else None

    def places(self, standard: np.ndarray, clock: Clock) -> np.ndarray | None:
        """Each row's phase: by the clock or else by the series' shape. None if there is no cycle, or no telling."""
        period, own = self.period, self.clock
        if not (period and self.periodic.any()):
            return None
        if clock.interval and own.interval and not np.isclose(clock.interval, own.interval, rtol=0.02):
            return None
        if period.by_clock and own.interval and own.start is not None and clock.start is not None:
            return cycles.phases(len(standard), period, round((clock.start - own.start) / own.interval))
        if len(standard) + 1 < period.rows / (7 if period.weekly else 1):
            return None
        return cycles.align(standard[:, self.periodic], self.profile[:, self.periodic], period)

    def expected(self, places: np.ndarray | None) -> np.ndarray:
        """The healthy level, for each row or for all."""
        return np.median(self.profile, axis=0)[None] if places is None else self.profile[places]

    def beyond(self, standard: np.ndarray, levels: np.ndarray, places: np.ndarray | None) -> np.ndarray:
        """How far each cell lies outside what is healthy: 0 inside, and over 1 for a plain fault.

        A shift that lasts, as seen in the moving means `levels`, need not be as large as one of a single row.
        """
        single, lasting = self.single, self.lasting
        if places is None:
            single, lasting = single.at_any_phase(), lasting and lasting.at_any_phase()
        if self.short and len(standard) >= ENOUGH_ROWS:
            # A few rows cannot show how a metric wanders, but a typical stretch of a long series does.
            wander = median(np.array([np.ptp(block, axis=0) for block in blocks(standard)]))
            single = single._replace(margin=np.maximum(single.margin, 3 * wander))
        outside = single.beyond(standard, places)
        if lasting and len(standard) >= LEVEL_ROWS:
            if len(standard) < ENOUGH_ROWS:
                levels = moving_mean(standard, LEVEL_ROWS)  # those of a short series come unsmoothed
            # A row must be well on its way there itself, or the mean would pass a spike on to its neighbours.
            held = np.minimum(lasting.beyond(levels, places), 1.5 * lasting.beyond(standard, places))
            np.maximum(outside, held, out=outside)
        if self.spiky.any() and len(standard) >= LEVEL_ROWS:
            shifted = self.middle.beyond(middles(standard[:, self.spiky]), None)
            # Next to a shift, the median is that of the largest healthy values.
            outside[:, self.spiky] = np.maximum(
                outside[:, self.spiky], scipy.ndimage.minimum_filter1d(shifted, 5, axis=0)
            )
        return outside.clip(min=0, out=outside)
