"""What `triage` learns from healthy rows, and how its parts add up on a series."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..inputs import fill_missing
from . import cycles, jumps, pooling
from .blanks import BlankHabits
from .counters import as_rates, find_counters, find_rare_counters
from .cycles import Clock
from .findings import Findings
from .frozen import find_frozen, longest_ordinary
from .healthy import Healthy
from .norms import Norms
from .repair import repaired
from .robust import ENOUGH_ROWS, median, moving_mean, moving_median, quantiles
from .surprise import RULES, Rule, evidence, prominence, surprise
from .traits import Traits
from .units import Units
from .views import LEVEL_ROWS, MOST_RELATED, Forecast, Relations, company

BLANK_EVIDENCE, _BLANK_BLAME = 100.0, 1000.0
_FROZEN_EVIDENCE = 2.0
_MOST_ALARM = 10.0
_SHORT_RULE = Rule(1, 2.5, 30)  # for a reference too short to forecast from
CLUSTERS_DIFFER = 0.6  # the share of its size by which a catalogued metric may differ between healthy systems
_SLOW_ROWS = 1001
_WANDERS = 8.0  # a metric does if a jump is under so many deviations
_MOST_FIT_CELLS, _MOST_VIEW_CELLS = 2**23, 2**20


class Recording(NamedTuple):
    """A series' values on an even grid of time. Rows that were not recorded are blank, and flagged as `absent`.

    Cells that were blank, and have been given likely values, are flagged as `guessed`.
    """

    values: np.ndarray
    clock: Clock = Clock()
    absent: np.ndarray | None = None
    guessed: np.ndarray | None = None

    def unread(self) -> np.ndarray:
        """The cells that had no value."""
        return np.isnan(self.values) if self.guessed is None else np.isnan(self.values) | self.guessed

    def blank(self) -> np.ndarray:
        """The blank cells of the rows that were recorded."""
        return self.unread() if self.absent is None else self.unread() & ~self.absent[:, None]

    def bridged(self, readings: np.ndarray) -> np.ndarray:
        """The readings with a straight line across the absent rows, so that their return is no jump."""
        if self.absent is None or self.absent.all():
            return readings
        present, rows = np.flatnonzero(~self.absent), np.flatnonzero(self.absent)
        place = np.interp(rows, present, np.arange(len(present)))
        before, after, way = present[place.astype(int)], present[np.ceil(place).astype(int)], (place % 1)[:, None]
        readings, line = readings.copy(), readings[before] + (readings[after] * way - readings[before] * way)
        readings[rows] = line if self.guessed is None else np.where(self.guessed[rows], readings[rows], line)
        return readings

    def last(self, rows: int) -> "Recording":
        skipped, (interval, start) = max(0, len(self.values) - rows), self.clock
        clock = Clock(interval, None if start is None or interval is None else start + skipped * interval)
        absent, guessed = (None if flags is None else flags[skipped:] for flags in (self.absent, self.guessed))
        return Recording(self.values[skipped:], clock, absent, guessed)


def _within(recordings: list[Recording], cells: int, least_rows: int) -> list[Recording]:
    """Evenly chosen recordings, and the last rows of each, of about so many cells in all."""
    rows = max(least_rows, cells // recordings[0].values.shape[1])
    step = -(-sum(len(one.values) for one in recordings) // rows)
    return [one.last(rows) for one in recordings[::step]]


class Model:
    """Learn from healthy recordings.

    Args:
        reference: The recordings. With `alone` it is the one that will be judged, and may hold faults.
        traits: What is known of the metrics.
        without: The parts to leave out.
        judged: The recording that will be judged, if it is known. It helps to tell which metrics are counters.
        gauges: The metrics that are known to be no counters.
        routine: With `alone`, the cells that are known to be healthy.
        find_period: How to look for a cycle.
    """

    def __init__(
        self,
        reference: list[Recording],
        traits: Traits,
        *,
        without: Collection[str] = (),
        alone: bool = False,
        judged: Recording | None = None,
        gauges: np.ndarray | None = None,
        routine: np.ndarray | None = None,
        find_period: cycles.PeriodFinder = cycles.find_period,
    ) -> None:
        self.traits, self.without, self.alone = traits, set(without), alone
        blank = np.concatenate([one.blank() for one in reference])
        self.habits = BlankHabits.of(blank, traits.often_blank | ("blanks" in without), alone)

        reference = _within(reference, _MOST_FIT_CELLS, 16 * ENOUGH_ROWS)
        self.counters = np.zeros(blank.shape[1], dtype=bool)
        if "counters" not in without and not traits.catalogued:
            known = [one.values for one in reference]
            self.counters = find_counters(known) | find_rare_counters([*known, judged.values] if judged else known)
        if gauges is not None:
            self.counters &= ~gauges
        parts = [as_rates(one.values, self.counters) for one in reference]
        readings = parts
        self.short = max(map(len, parts)) < ENOUGH_ROWS
        self.stillness = np.full(blank.shape[1], np.inf)
        if "frozen" not in without and not self.short:
            self.stillness = np.where(traits.restless, np.inf, longest_ordinary(np.concatenate(parts), alone))

        parts = [fill_missing(one.bridged(part)) for one, part in zip(reference, parts)]
        finder = None if "cycle" in without else find_period
        unrepaired = parts
        if alone and not self.short:
            routine = None if routine is None else routine[-len(parts[0]) :]
            parts = [repaired(parts[0], reference[0].clock.interval, finder, routine)]
            # A fault must not set the scale by which its cause is sought.
            readings = [np.where(np.isnan(readings[0]), np.nan, parts[0])]
        self.norms = Norms.of(readings, traits.hierarchy) if traits.hierarchy else None
        self.units = Units.of(np.concatenate(parts)).widened(sum(map(len, parts)), traits.catalogued)
        parts = [self.units.apply(part) for part in parts]
        self.slack = np.zeros(blank.shape[1])
        if traits.catalogued:
            self.slack = CLUSTERS_DIFFER * np.abs(self.units.centre) / self.units.deviation
        self.healthy = Healthy(parts, [one.clock for one in reference], self.slack, finder)
        if judged and not alone:
            self.healthy.allow_for_the_rest_of_the_day(parts, len(judged.values) * (judged.clock.interval or 0))
        self.weights = np.ones(blank.shape[1], dtype=np.float32)
        # For each metric, the gap from its usual level that means nothing.
        self.noise = np.full(blank.shape[1], 1.1) if self.short else 2.5 * self.healthy.noise + 0.1
        self.forecasts: dict[str, Forecast] = {}
        self.relations: Relations | None = None
        self.sizes: dict[str, np.ndarray] = {}
        if not self.short:
            self.steps = jumps.largest_ordinary(parts, alone=False)
            if alone or self.healthy.unseen.any():
                # With no cycle to hold it against, a jump is still in the repaired rows.
                unsure = jumps.largest_ordinary([self.units.apply(unrepaired[0])], alone=True)
                self.steps = np.where(~self.healthy.periodic if alone else self.healthy.unseen > 0, unsure, self.steps)
            self._fit_views([one.values for one in _within(list(map(Recording, parts)), _MOST_VIEW_CELLS, 2**13)])

    def _fit_views(self, parts: list[np.ndarray]) -> None:
        steps = {name: step for name, step in (("forecast", 1), ("backcast", -1)) if name not in self.without}
        self.forecasts = {name: Forecast([part[::step] for part in parts]) for name, step in steps.items()}
        self.weights = company(np.concatenate(parts))
        levels = [self._levels(part) for part in parts]
        if len(self.weights) <= MOST_RELATED and "relations" not in self.without:
            self.relations = Relations(np.concatenate(levels))
        views = [dict(self._views(*pair)) for pair in zip(parts, levels)]
        self.sizes = {name: np.concatenate([own[name] for own in views]).std(axis=0) for name in views[0]}

    def _levels(self, standard: np.ndarray) -> np.ndarray:
        # A short series would have its healthy and its faulty rows averaged together.
        return moving_mean(standard, LEVEL_ROWS if len(standard) >= ENOUGH_ROWS else 1)

    def _off_cycle(self, standard: np.ndarray) -> np.ndarray:
        """The gap from neighbouring cycles less its own slow level, or with no cycle, the gap from the slow level."""
        period = self.healthy.period
        if period and len(standard) >= 3 * period.rows:
            gaps = standard - cycles.neighbours(standard, period)
            return gaps - moving_median(gaps, int(period.rows))
        return standard - moving_median(standard, _SLOW_ROWS)

    def _views(self, standard: np.ndarray, levels: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        for name, forecast in self.forecasts.items():
            step = 1 if name == "forecast" else -1
            yield name, forecast(standard[::step])[::step]
        if "cycle" not in self.without:
            yield "cycle", self._off_cycle(standard)
        if "level" not in self.without:
            yield "level", levels
        if self.relations:
            yield "relations", self.relations(levels)

    def standard(self, readings: np.ndarray) -> np.ndarray:
        """In standard units, with each blank held at the last value before it."""
        if np.isnan(readings[0]).any() and (unknown := np.isnan(readings).all(axis=0)).any():
            readings = np.vstack([np.where(unknown, self.units.centre, readings[0]), readings[1:]])
        return self.units.apply(fill_missing(readings))

    def _usual(self, levels: np.ndarray, expected: np.ndarray, faulty: np.ndarray) -> np.ndarray:
        """The reference's level, moved by an offset that three quarters of the rows share and that is no fault."""
        usual, gaps = np.broadcast_to(expected, levels.shape).copy(), np.where(faulty, 0, levels - expected)
        if len(levels) >= ENOUGH_ROWS:
            usual += np.clip(0, *quantiles(gaps, 0.25, 0.75))
        return usual

    def _add_excursions(self, standard: np.ndarray, beyond: np.ndarray, usual: np.ndarray, pace: float) -> None:
        """Count the rows between two jumps as beyond what is healthy, unless they are so already."""
        limits = self.steps * max(pace, 1) + self.slack
        jumpy = np.abs(np.diff(standard, axis=0)).max(axis=0, initial=0) > limits
        for column in np.flatnonzero(jumpy):
            own = standard[:, column]
            for rows, displaced in jumps.excursions(own, limits[column], beyond[:, column] > 0.3):
                if np.median(beyond[rows, column]) > 1:
                    continue
                beyond[rows, column] = np.abs(displaced).max() / limits[column]
                # The rows on either side tell the usual level of a metric that wanders, but not of one that is noise.
                if limits[column] < _WANDERS * self.healthy.noise[column] or self.healthy.unseen[column]:
                    usual[rows, column] = np.linspace(
                        own[rows.start - 1], own[rows.stop - 1] - displaced[-1], len(displaced)
                    )

    def examine(self, recording: Recording) -> Findings:
        """All that there is to see in a recording of the same metrics."""
        readings = as_rates(recording.values, self.counters)
        pace = 1.0  # the reference's rows that one of these stands for
        if recording.clock.interval and self.healthy.clock.interval:
            pace = recording.clock.interval / self.healthy.clock.interval
        if self.counters.any():
            readings[:, self.counters] /= pace
        standard = self.standard(recording.bridged(readings))
        places = self.healthy.places(standard, recording.clock)
        lull = self.healthy.lull(standard, places, recording.clock, self.alone)
        if lull is not None:
            standard -= lull
        levels, unread = self._levels(standard), recording.unread() | ~self.habits.reported
        beyond = self.healthy.beyond(standard, levels, places)
        expected = self.healthy.expected(places)
        usual = self._usual(levels, expected, beyond > 1)
        if not self.short:
            self._add_excursions(standard, beyond, usual, pace)
        beyond[unread | np.isnan(readings)] = 0

        cells, faults = np.zeros((2, *standard.shape), dtype=np.float32)
        shifted = np.zeros(len(standard))
        if "far" not in self.without:
            rule, gaps = (_SHORT_RULE, standard - usual) if self.short else (RULES["far"], beyond)
            cells += evidence(np.square(gaps / np.float32(rule.reach)), rule)
            faults += cells
        # A fault that covers most of a series is what the series takes for usual, and its healthy rows would stand out.
        overrun = median(beyond) > 1
        spared = beyond[:, overrun] < 0.3
        for name, view in () if self.short else self._views(standard, levels):
            own = surprise(view, self.sizes[name], RULES[name])
            own[:, overrun] *= ~spared
            if name == "relations" and overrun.any():
                own[spared.mean(axis=1) > 0.5] = 0
            if name == "level":
                # The same for a slighter one: a row that is nearer to the reference than to the rest is not at fault.
                own *= np.abs(levels - expected) > 0.5 * np.abs(levels - median(levels))
            if name in ("level", "relations"):
                own[unread] = 0
                shifted += own @ self.weights
            cells += own
            faults += prominence(view, self.sizes[name]) if name in self.forecasts else own
        cells *= self.weights

        frozen = find_frozen(readings, self.stillness)
        blanks = self.habits.unexpected(recording.blank())
        cells[frozen] += _FROZEN_EVIDENCE
        faults[frozen] += _FROZEN_EVIDENCE
        cells[unread] = 0
        # Among many metrics, one that is not plainly at fault cannot raise an incident by itself.
        joint = (cells if self.short else cells.clip(max=max(_MOST_ALARM, 4 * _MOST_ALARM / cells.shape[1]))).sum(
            axis=1
        )
        cells[unread], faults[unread] = BLANK_EVIDENCE * blanks[unread], _BLANK_BLAME * blanks[unread]

        scores = totals = cells.sum(axis=1, dtype=np.float64)
        alarms = (joint + BLANK_EVIDENCE * blanks.sum(axis=1)).astype(np.float64)
        if "time" not in self.without:
            alarms = pooling.nearby(alarms)
            scores = pooling.nearby(totals) + pooling.background(totals, shifted, cells.shape[1])
        beyond[:, self.traits.restless] = 0
        if lull is not None:
            standard, levels, usual = standard + lull, levels + lull, usual + lull
        return self.findings(
            causal=False,
            first_weekend=lull is not None,
            scores=scores,
            alarms=alarms,
            cells=cells,
            faults=faults,
            beyond=beyond,
            blanks=blanks > 0,
            frozen=frozen,
            readings=readings,
            standard=standard,
            levels=levels,
            usual=usual,
        )

    def findings(self, causal: bool, first_weekend: bool = False, **arrays: Any) -> Findings:
        """What was seen in some rows, with what the reference says of all rows."""
        return Findings(
            **arrays,
            counters=self.counters,
            noise=self.noise,
            healthy_gaps=self.healthy.gaps[:0] if self.alone else self.healthy.gaps,
            units=self.units,
            hierarchy=None if "hierarchy" in self.without else self.traits.hierarchy,
            peers="peers" not in self.without,
            period=self.healthy.period and self.healthy.period.rows,
            short=self.short,
            first_weekend=first_weekend,
            traits=self.traits,
            norms=self.norms,
            causal=causal,
        )
