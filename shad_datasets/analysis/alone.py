"""Judge a series that has no reference.

Steps and leaks are found first, by the order of time. `triage` then learns from the series as it would have been
without them, and judges that, so that a long fault is never the usual level and hides no other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from ..detectors.inputs import fill_missing
from ..detectors.triage import weekends
from ..detectors.triage.counters import as_rates, find_counters, find_rare_counters, find_sawteeth
from ..detectors.triage.cycles import DAY, Clock, Period
from ..detectors.triage.findings import Findings
from ..detectors.triage.frozen import find_frozen
from ..detectors.triage.model import CLUSTERS_DIFFER, Recording
from ..detectors.triage.robust import median, moving_mean
from ..detectors.triage.surprise import RULES, evidence
from ..detectors.triage.traits import Traits
from ..detectors.triage.units import ROUNDING
from ..detectors.triage.views import LEVEL_ROWS
from ..detectors.windows import spread
from ..metrics.events import find_events
from .course.blocks import beyond_chance, block_levels, misfit_of, noise_of, row_noise
from .course.calendar import Calendar
from .course.cyclic import cycle_of, has_every_phase
from .course.departures import LONG, PLAIN_SHIFT, Departure, find_death, find_departure, find_in_calendar
from .course.habits import DAYS_DIFFER, daily_peaks, day_of, habit_of, is_one_peak, with_stand_ins
from .course.heavy_tails import may_be_scaled
from .course.settling import is_unsettled, only_cycle, only_restarts, swell_rows
from .learning import learn

_MOST_DEPARTURES = 4  # of one metric
_FARTHEST = 1e9  # times the first rows' noise; beyond it, rounding would drown that noise
_FIRST_ROWS, _SCREENED_ROWS = 16, 2**11
_CALMER = 1.8  # times
_MOST_MARGINS = 1e3


@dataclass
class Course:
    """What the order of time says of a series.

    Attributes:
        mended: The values with healthy ones in place of each step and leak. There a counter has its rates.
        guessed: The cells of long runs of blanks, which have likely values there too.
        peaks: For each metric with a daily peak, how high it is in each row, over the height of most days.
        routine: For each metric that only repeats a cycle, or that swells slowly, the rows that keep to that.
        cycle_rows: The length of the longest such cycle, or 0.
        jumps: For each metric, the rows at which it steps to another level.
        steps: Those of all metrics that lie in the first half, and are for good.
        early: The columns that do so within the first few rows.
        unsettled: Those whose level moves in a way that the series does not show to recur.
        at_midnight: Those that change where the only edge of a weekend is.
    """

    mended: np.ndarray
    counters: np.ndarray
    readings: np.ndarray
    guessed: np.ndarray
    clock: Clock
    beyond: dict[int, np.ndarray] = field(default_factory=dict)  # by column, as in `Findings`
    usual: dict[int, np.ndarray] = field(default_factory=dict)  # the same, in the metric's own unit
    lulls: dict[int, np.ndarray] = field(default_factory=dict)  # and what quiet weekends take from it
    peaks: dict[int, np.ndarray] = field(default_factory=dict)
    routine: dict[int, np.ndarray] = field(default_factory=dict)
    cycle_rows: float = 0.0
    jumps: dict[int, list[int]] = field(default_factory=dict)
    steps: list[int] = field(default_factory=list)
    early: list[int] = field(default_factory=list)
    unsettled: list[int] = field(default_factory=list)
    at_midnight: list[int] = field(default_factory=list)


def _steps(values: np.ndarray) -> np.ndarray:
    """A sample of the changes from row to row. They are halved, so that none can overflow."""
    rows = spread(np.arange(len(values) - 1), 2**10)
    return np.asarray(values[rows + 1] / 2 - values[rows] / 2)


def _counters(values: np.ndarray) -> np.ndarray:
    """Counters, with those that rise at first and then stall for most of the series."""
    counters = np.asarray(np.mean(_steps(values) < 0, axis=0) < 0.1)
    own = values[:, counters]
    rises_at_first = (own[1:] > own[:-1])[:_FIRST_ROWS].mean(axis=0) > 0.3
    stalls = rises_at_first & ~(own[1:] < own[:-1]).any(axis=0)
    counters[counters.copy()] = find_counters([own]) | find_rare_counters([own]) | stalls
    return counters & ~find_sawteeth([values], complete=True)


def _moving(readings: np.ndarray, sensitivity: float) -> np.ndarray:
    """The columns whose level moves enough to be worth a closer look, or that may have frozen."""
    levels = block_levels(readings)
    lasting = np.vstack([levels[:1], median_filter(levels, (5, 1))]) / 4
    steps = np.abs(_steps(readings))
    # A fault may be far noisier than the rows before or after it.
    quarter = len(steps) // 4
    noise = typical = median(steps)
    for part in (steps[: quarter // 6 + 12], steps[:quarter], steps[-quarter:]):
        calm = median(part)
        noise = np.minimum(noise, np.where(calm < typical / beyond_chance(len(part), _CALMER), calm / 2, typical))
    moves = 2 * np.ptp(lasting, axis=0) / PLAIN_SHIFT * sensitivity > noise
    moves |= may_be_scaled(readings, levels)
    return np.flatnonzero(moves | ((np.mean(steps == 0, axis=0) > 0.5) & (steps[0] > 0)))


def _weekend_lull(own: np.ndarray, clock: Clock) -> tuple[np.ndarray, bool] | None:
    """What quiet weekends take from each row of a metric, and whether that is sure. Weekdays say what is usual."""
    weekend = weekends.weekend_rows(len(own), clock)
    if not (clock.interval and weekends.has_weekend(len(own), clock)) or np.sum(~weekend) < _FIRST_ROWS:
        return None
    day, expected = Period(DAY / clock.interval), np.full(len(own), np.median(own[~weekend]))
    noise, dips = noise_of(np.diff(own[~weekend])), None
    # Over a week or more, means tell quickly that weekends are no quieter.
    if len(own) >= 7 * day.rows and own[weekend].mean() > own[~weekend].mean() - noise / 20:
        return None
    # The users' weekend may begin or end half a day from the clock's.
    midweek = ~(weekends.weekend_rows(len(own), clock, -12) | weekends.weekend_rows(len(own), clock, 12))
    weekdays = midweek if day.rows > 2 and has_every_phase(midweek, day) else ~weekend
    # Office hours are under half of a day, so only a mean shows them.
    swing = max(noise_of(own[~weekend]), misfit_of(own[midweek]) if weekdays is midweek else 0)
    if cyclic := day.rows > 2 and has_every_phase(~weekend, day) and swing > 2 * noise:
        expected = cycle_of(own, day, weekdays)
        dips = weekends.lull(own[:, None], expected[:, None], expected[:, None], clock)[:, 0]
    elif noise_of(own[weekend]) > 0:  # a flat line is an outage
        dips = weekends.flat_lull(own - expected, clock)
    if dips is None or -dips.min() <= noise:
        return None
    # All of every weekend must be quiet, and the days beside it must not be, or this is a fault that meets a weekend.
    near = maximum_filter1d(weekend, 2 * int(day.rows) + 1)
    gaps = (own - expected - dips)[near]
    parts = np.array_split(gaps, max(1, int(3 * len(gaps) / max(day.rows, 24))))
    if max(abs(np.median(part)) for part in parts) > max(-dips.min() / 4, 2 * noise):
        return None
    return dips, bool(cyclic or np.count_nonzero(np.diff(dips)) > 1)


def _lull_beside_fault(own: np.ndarray, clock: Clock) -> tuple[np.ndarray, bool] | None:
    """The same where a step or a leak may hide what weekdays are like."""
    if not weekends.has_weekend(len(own), clock):
        return None
    if lull := _weekend_lull(own, clock):
        return lull
    least = PLAIN_SHIFT * row_noise(own)
    for values, pace in (_sample(own, clock), (own, clock)):
        shape, size, _ = Calendar(len(values), day_of(pace) or Period(1), pace).fit(values)
        if abs(size) <= least:
            return None
    return _weekend_lull(own - size * shape.heights(len(own)), clock)


def _sample(own: np.ndarray, clock: Clock) -> tuple[np.ndarray, Clock]:
    """Most metrics have no step or leak, and a sample of a long one's rows shows that."""
    stride = max(1, len(own) // _SCREENED_ROWS)
    return own[::stride], clock._replace(interval=clock.interval and clock.interval * stride)


def _cyclic_fault(own: np.ndarray, clock: Clock) -> Departure | None:
    """The step or leak that explains a cyclic metric, unless a weekend in another time zone would."""
    sample, pace = _sample(own, clock)
    if (found := find_in_calendar(sample, pace)) and len(sample) < len(own):
        found = find_in_calendar(own, clock)
    if not found or found.is_early or (found.shape.start == found.shape.top and _weekend_lull(own, clock)):
        return None
    return found


def _departures(own: np.ndarray, clock: Clock, metrics: int) -> Iterator[Departure]:
    """A metric's steps and leaks, the plainest first. Each is sought in what the last one left."""
    sample, pace = _sample(own, clock)
    if len(sample) < len(own) and not find_departure(sample, pace.interval, metrics):
        return
    noise = 0.0
    for _ in range(_MOST_DEPARTURES):
        if not (found := find_departure(own, clock.interval, metrics)):
            return
        # Stand-ins do not wander as the metric does, so the rest would seem to be calmer than it is.
        noise = max(noise, found.noise)
        yield found._replace(noise=noise)
        own = found.mended


def _follow(course: Course, column: int, own: np.ndarray, clock: Clock, traits: Traits, sensitivity: float) -> None:
    """Add one metric's steps and leaks to the course. Its values have no blanks."""
    (rows, metrics), filled = course.readings.shape, own
    guessed = course.guessed[:, column]
    centre = median(own[~guessed][:_FIRST_ROWS, None])[0]
    gaps = own / 2 - centre / 2
    # A counter's rates carry the rounding of its total.
    magnitude = np.nanmax(np.abs(course.mended[:, column])) if course.counters[column] else abs(centre)
    gaps[np.abs(gaps) <= ROUNDING * magnitude] = 0
    if not gaps.any():
        guessed[:] = False
        if course.counters[column]:
            course.usual[column], course.beyond[column] = np.full(rows, centre), np.zeros(rows)
            course.mended[~np.isnan(course.mended[:, column]), column] = centre
        return
    scale = median(np.abs(gaps[gaps != 0][:_FIRST_ROWS, None]))[0]
    with np.errstate(over="ignore"):
        own = (gaps / scale).clip(-_FARTHEST, _FARTHEST)
    slack = CLUSTERS_DIFFER * abs(centre / 2 / scale) if traits.catalogued else 0.0
    if guessed.any():
        own = with_stand_ins(own, ~guessed, habit_of(own, ~guessed, clock))
    beyond, usual, changed = np.zeros(rows), own, guessed.copy()

    def take(found: Departure) -> bool:
        """Note a departure, and say whether it is a fault."""
        size, margin = abs(found.size), PLAIN_SHIFT * found.noise + slack
        margins = min(size / margin, _MOST_MARGINS) if margin else _MOST_MARGINS
        start, top, stop = found.shape
        if margins * sensitivity <= 1:
            if found.scaled:
                course.unsettled.append(column)
            return False
        if (peaks := daily_peaks(own, clock, PLAIN_SHIFT)) is not None and is_one_peak(peaks, start, stop):
            return False
        if (start == top and only_restarts(own)) or (found.is_early and start < top):
            course.unsettled.append(column)
            return False
        if found.is_early:
            course.early.append(column)
            return False
        if start == top:
            course.jumps.setdefault(column, []).append(start)
        if start == top < rows / 2 and stop == rows:
            course.steps.append(start)
        changed[start:stop], beyond[start:stop] = True, np.maximum(beyond[start:stop], margins)
        return True

    def repeats() -> bool:
        """Note whether nothing is left but a cycle."""
        if found := only_cycle(own, clock, PLAIN_SHIFT / sensitivity):
            period, course.routine[column] = found
            course.cycle_rows = max(course.cycle_rows, period.rows)
        return bool(found)

    if not guessed.any() and repeats():
        return
    if (death := find_death(own, clock)) and take(death):
        own, usual = death.mended, death.usual
    if (fault := _cyclic_fault(own, clock)) and take(fault):
        own, usual = fault.mended, fault.usual
    if lull := _lull_beside_fault(own, clock):
        dips, sure = lull
        own, usual, course.lulls[column] = own - dips, usual - dips, 2 * scale * dips
        changed |= dips != 0
        if not sure:
            course.at_midnight.append(column)
    if not (changed.any() and repeats()):
        for found in takewhile(take, _departures(own, clock, metrics)):
            own, usual = found.mended, np.where(beyond > 0, found.usual, usual)
    if (peaks := daily_peaks(own, clock, PLAIN_SHIFT)) is not None:
        course.peaks[column] = peaks
    if changed.any():
        with np.errstate(over="ignore"):
            mended, course.usual[column] = (np.nan_to_num(2 * scale * one + centre) for one in (own, usual))
        blank = np.isnan(course.mended[:, column]) & ~guessed
        course.mended[:, column] = np.where(blank, np.nan, np.where(changed, mended, filled))
        course.beyond[column] = beyond
    if traits.catalogued or column in course.routine:
        return
    unsettled = is_unsettled(*_sample(own, clock), PLAIN_SHIFT / sensitivity)
    if unsettled or beyond.any():
        course.routine[column] = swell_rows(own)
    if unsettled and column not in course.early:
        course.unsettled.append(column)


def _even(readings: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """Which counters rise at one rate, but for the rounding of their total."""
    even, rates = counters.copy(), readings[:, counters] / 2
    even[counters] = np.ptp(rates, axis=0) <= ROUNDING * len(rates) * np.abs(rates[0])
    return even


def _long_blanks(values: np.ndarray) -> np.ndarray:
    """The runs of blanks that are so long that, held at the last value, they would pass for the metric's calm."""
    blank, long = np.isnan(values), np.zeros(values.shape, dtype=bool)
    least, counts = max(LONG * len(values), _FIRST_ROWS), blank.sum(axis=0)
    for column in np.flatnonzero((counts >= least) & (counts <= len(values) - _FIRST_ROWS)):
        runs = find_events(blank[:, column])
        for start, stop in zip(runs.starts[runs.lengths >= least], runs.stops[runs.lengths >= least]):
            long[start:stop, column] = True
    return long


def follow_course(recording: Recording, traits: Traits, sensitivity: float) -> Course:
    """Find every metric's steps and leaks."""
    values = recording.values
    counters = _counters(values) & (not traits.catalogued)
    guessed = _long_blanks(values)
    if traits.catalogued:  # its blanks have rules of their own
        guessed &= False if recording.absent is None else recording.absent[:, None]
    course = Course(values.copy(), counters, as_rates(values, counters), guessed, recording.clock)
    filled = fill_missing(recording.bridged(course.readings))
    for column in np.union1d(
        _moving(filled, sensitivity), np.flatnonzero(guessed.any(axis=0) | _even(filled, counters))
    ):
        # Blanks that are filled in are no level.
        if not traits.restless[column] and np.isnan(values[~guessed[:, column], column]).mean() < 0.5:
            _follow(course, int(column), filled[:, column], recording.clock, traits, sensitivity)
        else:
            guessed[:, column] = False
    return course


def examine_course(recording: Recording, course: Course, traits: Traits) -> Findings:
    """What `triage` sees in the mended series, with the steps and leaks put back as plain faults."""
    mended = recording._replace(values=course.mended, guessed=course.guessed)
    routine = np.zeros(course.mended.shape, dtype=bool)
    for column, heights in course.peaks.items():
        routine[:, column] = (heights > 0) & (heights < DAYS_DIFFER)
    for column, rows in course.routine.items():
        routine[:, column] |= rows
    model = learn([mended], traits, mended, routine, np.isin(np.arange(len(course.counters)), list(course.beyond)))
    findings = model.examine(mended)
    if not course.beyond:
        return findings
    columns, counters = list(course.beyond), findings.counters.copy()
    counters[columns] = course.counters[columns]
    readings, usual = findings.readings.copy(), findings.units.restore(findings.usual)
    readings[:, columns] = course.readings[:, columns]
    beyond = np.transpose(list(course.beyond.values())) * ~np.isnan(readings[:, columns])
    usual[:, columns] = np.transpose(list(course.usual.values()))
    standard, usual = model.standard(recording.bridged(readings))[:, columns], findings.units.apply(usual)[:, columns]
    said = evidence(np.square(beyond, dtype=np.float32), RULES["far"])
    for cells, new in (
        (findings.standard, standard),
        (findings.levels, moving_mean(standard, LEVEL_ROWS)),
        (findings.usual, usual),
        (findings.beyond, beyond),
        (findings.cells, findings.cells[:, columns] + said),
        (findings.faults, findings.faults[:, columns] + said),
    ):
        cells[:, columns] = np.where(beyond > 0, new, cells[:, columns])
    findings.frozen[:, columns] = find_frozen(readings[:, columns], model.stillness[columns])
    for column, dips in course.lulls.items():
        dips = dips / (findings.units.deviation[column] or np.inf)
        findings.usual[:, column] += dips
        for cells in (findings.standard, findings.levels):
            cells[:, column] += dips * (course.beyond[column] == 0)
    first_weekend = findings.first_weekend or bool(course.lulls)
    return replace(findings, readings=readings, counters=counters, first_weekend=first_weekend)
