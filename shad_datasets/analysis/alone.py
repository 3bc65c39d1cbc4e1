"""Judge a series that has no reference.

Steps and leaks are found first, by the order of time. `triage` then learns from the series as it would have been
without them, and judges that, so that a long fault is never the usual level and hides no other.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from ..detectors.inputs import fill_missing
from ..detectors.triage import weekends
from ..detectors.triage.counters import as_rates, find_counters, find_rare_counters
from ..detectors.triage.cycles import Clock, Period
from ..detectors.triage.findings import Findings
from ..detectors.triage.frozen import find_frozen
from ..detectors.triage.model import CLUSTERS_DIFFER, Model, Recording
from ..detectors.triage.robust import median, moving_mean
from ..detectors.triage.surprise import RULES, evidence
from ..detectors.triage.traits import Traits
from ..detectors.triage.units import ROUNDING
from ..detectors.triage.views import LEVEL_ROWS
from ..detectors.windows import spread
from .course.blocks import block_levels, noise_of
from .course.cyclic import DAY, cycle_of, has_every_phase
from .course.departures import PLAIN_SHIFT, drifts, find_departure

_MOST_DEPARTURES = 4  # of one metric
_FARTHEST = 1e9  # times the first rows' noise; beyond it, rounding would drown that noise
_FIRST_ROWS, _SCREENED_ROWS = 16, 2**11
_MOST_MARGINS = 1e3


@dataclass
class Course:
    """What the order of time says of a series.

    Attributes:
        mended: The values with healthy ones in place of each step and leak. There a counter has its rates.
        steps: The rows in its first half at which a metric steps to another level for good.
        early: The columns that do so within the first few rows.
        drifting: Those that move one way from start to end.
        at_midnight: Those that change where the only edge of a weekend is.
    """

    mended: np.ndarray
    counters: np.ndarray
    readings: np.ndarray
    beyond: dict[int, np.ndarray] = field(default_factory=dict)  # by column, as in `Findings`
    usual: dict[int, np.ndarray] = field(default_factory=dict)  # the same, in the metric's own unit
    lulls: dict[int, np.ndarray] = field(default_factory=dict)  # and what quiet weekends take from it
    steps: list[int] = field(default_factory=list)
    early: list[int] = field(default_factory=list)
    drifting: list[int] = field(default_factory=list)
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
    return counters


def _moving(readings: np.ndarray, sensitivity: float) -> np.ndarray:
    """The columns whose level moves enough to be worth a closer look, or that may have frozen."""
    levels = block_levels(readings) / 4
    lasting = np.vstack([levels[:1], median_filter(levels, (5, 1))])
    steps = np.abs(_steps(readings))
    # A fault may be far noisier than the rows before or after it.
    quarter = len(steps) // 4
    ends = np.min([median(own) for own in (steps[: quarter // 6 + 12], steps[:quarter], steps[-quarter:])], axis=0)
    noise = np.where(ends < 0.55 * median(steps), ends / 2, median(steps))
    moves = 2 * np.ptp(lasting, axis=0) / PLAIN_SHIFT * sensitivity > noise
    return np.flatnonzero(moves | ((np.mean(steps == 0, axis=0) > 0.5) & (steps[0] > 0)))


def _weekend_lull(own: np.ndarray, clock: Clock) -> tuple[np.ndarray, bool] | None:
    """What quiet weekends take from each row of a metric, and whether that is sure. Weekdays say what is usual."""
    weekend = weekends.weekend_rows(len(own), clock)
    if not (clock.interval and weekends.has_weekend(len(own), clock)) or np.sum(~weekend) < _FIRST_ROWS:
        return None
    day, expected = Period(DAY / clock.interval), np.full(len(own), np.median(own[~weekend]))
    noise, dips = noise_of(np.diff(own[~weekend])), None
    if cyclic := day.rows > 2 and has_every_phase(~weekend, day) and noise_of(own[~weekend]) > 2 * noise:
        # The users' weekend may begin or end half a day from the clock's.
        midweek = ~(weekends.weekend_rows(len(own), clock, -12) | weekends.weekend_rows(len(own), clock, 12))
        expected = cycle_of(own, day, midweek if has_every_phase(midweek, day) else ~weekend)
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


def _follow(course: Course, column: int, own: np.ndarray, clock: Clock, traits: Traits, sensitivity: float) -> None:
    """Add one metric's steps and leaks to the course. Its values have no blanks."""
    rows, metrics = course.readings.shape
    centre = median(own[:_FIRST_ROWS, None])[0]
    gaps = own / 2 - centre / 2
    # A counter's rates carry the rounding of its total.
    magnitude = np.nanmax(np.abs(course.mended[:, column])) if course.counters[column] else abs(centre)
    gaps[np.abs(gaps) <= ROUNDING * magnitude] = 0
    if not gaps.any():
        return
    scale = median(np.abs(gaps[gaps != 0][:_FIRST_ROWS, None]))[0]
    with np.errstate(over="ignore"):
        own = (gaps / scale).clip(-_FARTHEST, _FARTHEST)
    slack = CLUSTERS_DIFFER * abs(centre / 2 / scale) if traits.catalogued else 0.0
    beyond, usual, changed, dips = np.zeros(rows), own, np.zeros(rows, dtype=bool), np.zeros(rows)
    if lull := _weekend_lull(own, clock):
        dips, sure = lull
        own, changed, course.lulls[column] = own - dips, dips != 0, 2 * scale * dips
        if not sure:
            course.at_midnight.append(column)
    # Most metrics have none, and a sample of a long one's rows shows that.
    stride = max(1, rows // _SCREENED_ROWS)
    sample, pace = own[::stride], clock.interval and clock.interval * stride
    suspect = stride == 1 or find_departure(sample, pace, metrics) is not None
    for _ in range(_MOST_DEPARTURES if suspect else 0):
        if not (found := find_departure(own, clock.interval, metrics)):
            break
        size, margin = abs(found.size), PLAIN_SHIFT * found.noise + slack
        margins = min(size / margin, _MOST_MARGINS) if margin else _MOST_MARGINS
        if margins * sensitivity <= 1:
            break
        start, top, stop = found.shape
        if found.is_restart or (found.is_early and start < top):
            course.drifting.append(column)
            break
        if found.is_early:
            course.early.append(column)
            break
        if start == top < rows / 2 and stop == rows:
            course.steps.append(start)
        changed[start:stop], beyond[start:stop] = True, np.maximum(beyond[start:stop], margins)
        own, usual = found.mended, np.where(beyond > 0, found.usual, usual)
    if changed.any():
        with np.errstate(over="ignore"):
            mended, course.usual[column] = (np.nan_to_num(2 * scale * one + centre) for one in (own, usual))
        rates = fill_missing(course.readings[:, [column]])[:, 0]
        course.mended[:, column] = np.where(
            np.isnan(course.mended[:, column]), np.nan, np.where(changed, mended, rates)
        )
        course.beyond[column] = beyond
    elif not traits.catalogued and column not in course.early and drifts(sample, pace):
        course.drifting.append(column)


def follow_course(recording: Recording, traits: Traits, sensitivity: float) -> Course:
    """Find every metric's steps and leaks."""
    counters = _counters(recording.values) & (not traits.catalogued)
    course = Course(recording.values.copy(), counters, as_rates(recording.values, counters))
    filled = fill_missing(recording.bridged(course.readings))
    for column in _moving(filled, sensitivity):
        # Blanks that are filled in are no level.
        if not traits.restless[column] and np.isnan(recording.values[:, column]).mean() < 0.5:
            _follow(course, int(column), filled[:, column], recording.clock, traits, sensitivity)
    return course


def examine_course(recording: Recording, course: Course, traits: Traits) -> Findings:
    """What `triage` sees in the mended series, with the steps and leaks put back as plain faults."""
    mended = recording._replace(values=course.mended)
    model = Model([mended], traits, alone=True)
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
