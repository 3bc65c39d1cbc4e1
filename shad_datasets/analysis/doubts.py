"""Say where a series with no reference, or a short one, reads either way.

What lasts for hours may be a metric's habit at those hours, and only another such day can show that it is not. With no
such witness, a change that comes as gently as a day's traffic does is a question, and any other is not certain.
"""

from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_opening, median_filter

from ..detectors.triage.cycles import DAY, Clock
from ..detectors.triage.findings import Findings
from ..detectors.triage.healthy import Healthy
from ..detectors.triage.robust import ENOUGH_ROWS, moving_mean
from ..detectors.triage.weekends import weekend_rows
from ..detectors.windows import spread
from .alone import Course
from .course.blocks import loudest_noise, misfit_of
from .course.habits import is_one_peak
from .course.heavy_tails import has_edges
from .course.settling import only_restarts
from .incidents import Incident
from .signs import LASTING_ROWS, strengths
from .timeline import Timeline

_LISTED = 5
_LEAST_HOURS, _MOST_HOURS = 4, 18  # of a day's habit
_LEAST_WITNESSED = 0.25  # of an incident's rows
_WORKING_DAYS = 5  # a longer series shows what its weekend may be
_MOSTLY = 0.7  # of the lower rows, if a weekend is why they are
_MOST_EDGE = 0.2  # of a gentle change, by which its level may leave its mean over an hour
_LEAST_EDGE, _SPIKE = 2.0, 6.0  # deviations of the noise nearby
_FEW_ROWS = 5


class Reading(IntEnum):
    """What rows that stand out are, from the least to the most alarming."""

    HABIT = auto()
    QUESTION = auto()
    UNCERTAIN = auto()
    FAULT = auto()


def listing(columns: list[int], names: tuple[str, ...]) -> str:
    listed = sorted({names[column] for column in columns})
    return ", ".join(listed[:_LISTED]) + (" and more" if len(listed) > _LISTED else "")


def leading_columns(findings: Findings, rows: slice) -> list[int]:
    strength = strengths(findings, rows)
    return [int(column) for column in np.flatnonzero(strength >= 0.1 * strength.max())]


class _Manner(NamedTuple):
    """How a metric moves in and beside some rows."""

    jumps: bool
    spikes: bool
    outgrows: bool  # it moves further in them than in all the calm rows
    runs_away: bool  # it is still on its way in the series' last row

    @classmethod
    def of(cls, values: np.ndarray, rows: slice, calm: np.ndarray, hour: int) -> "_Manner":
        first = max(rows.start - 2 * hour, 0)
        own = values[first : rows.stop + 2 * hour].astype(float)
        level = median_filter(own, _FEW_ROWS, mode="nearest")
        edge = np.abs(level - moving_mean(level[:, None], hour | 1)[:, 0]).max()
        noise = loudest_noise(own)
        inside, outside = level[rows.start - first : rows.stop - first], spread(values[calm], 2**11)
        height, lately = np.ptp(inside), inside[-1] - inside[3 * (len(inside) - 1) // 4]
        return cls(
            jumps=bool(edge >= max(_MOST_EDGE * np.ptp(level), _LEAST_EDGE * noise)),
            spikes=bool(np.abs(own - level).max() > _SPIKE * max(noise, np.median(np.abs(np.diff(own))))),
            outgrows=bool(calm.any() and height > np.ptp(median_filter(outside, _FEW_ROWS))),
            runs_away=bool(rows.stop == len(values) and lately * np.sign(inside[-1] - inside[0]) > height / 8),
        )


def _may_be_habit(own: slice, calm: np.ndarray, higher: bool, day: float, clock: Clock) -> bool:
    """Whether a day or a weekend could hold these rows, with no `calm` ones at such hours of such a day to deny it."""
    if not calm.any():
        return True
    rows = np.arange(own.start, own.stop)
    # The users' weekend may begin or end half a day from the clock's.
    east, west = (weekend_rows(len(calm), clock, zone) for zone in (12, -12))
    may_rest, rests = east | west, east & west
    lags = np.rint(np.arange(-7, 8) * day).astype(int)[:, None]
    others = (rows + lags).clip(0, len(calm) - 1)
    # A quiet day cannot show that a busy one is too high, nor a busy day that a quiet one is too low.
    alike = (~may_rest[others] | rests[rows]) if higher else (rests[others] | ~may_rest[rows])
    witnessed = (alike & calm[others] & (others == rows + lags)).any(axis=0)
    weekly = len(calm) < _WORKING_DAYS * day and np.mean(may_rest[calm if higher else own]) > _MOSTLY
    fits_a_day = len(rows) <= _MOST_HOURS * day / 24 or day == len(calm)
    return bool(witnessed.mean() < _LEAST_WITNESSED and (fits_a_day or weekly))


def _read_metric(
    findings: Findings, rows: slice, column: int, calm: np.ndarray, course: Course, timeline: Timeline
) -> Reading:
    first, last = timeline.positions[[rows.start, rows.stop - 1]]
    own, clock = slice(first, last + 1), course.clock
    departed = course.beyond.get(column, np.zeros(0))[own].any()
    if column in course.peaks and not departed and is_one_peak(course.peaks[column], first, last + 1):
        return Reading.HABIT
    # With no times and no cycle, the series may be a single day.
    day = DAY / clock.interval if clock.interval else course.cycle_rows or len(calm)
    values, seen = findings.standard[:, column], calm[timeline.positions]
    manner = _Manner.of(values, rows, seen, max(round(day / 24), _FEW_ROWS))
    brief, ongoing = last + 1 - first < _LEAST_HOURS * day / 24, own.stop == len(calm)
    steps = manner.jumps or any(first <= row <= last for row in course.jumps.get(column, ()))
    if column in course.unsettled and ongoing and steps and not manner.spikes and only_restarts(values):
        return Reading.QUESTION
    if manner.spikes or (brief and (steps or (manner.outgrows and not ongoing))):
        return Reading.FAULT
    leaks = manner.runs_away and (departed or manner.outgrows)
    gaps = (values - findings.usual[:, column])[seen]
    cyclic = seen.any() and misfit_of(gaps) < misfit_of(values[seen]) / 2
    if column in course.unsettled and not (steps or leaks or departed or cyclic):
        return Reading.QUESTION
    higher = values[rows].mean() > values.mean()
    if not _may_be_habit(own, calm, bool(higher), day, clock) or (steps and ongoing and not clock.interval):
        return Reading.FAULT
    # A leak goes on, where a morning's rise levels off within hours. Without times there is no counting them.
    return Reading.UNCERTAIN if steps or leaks or (departed and not clock.interval) else Reading.QUESTION


def read_spans(findings: Findings, spans: list[slice], course: Course, timeline: Timeline) -> list[Reading]:
    """What each stretch of rows that stand out is. The most alarming of its metrics decides."""
    if findings.traits.catalogued:  # its load is steady, so it has no habits
        return [Reading.FAULT] * len(spans)
    calm, readings = np.ones(len(course.mended), dtype=bool), []
    for rows in spans:
        calm[timeline.positions[rows]] = False
    for rows in spans:
        outage = binary_opening(findings.blanks[rows], np.ones((LASTING_ROWS, 1))).any()
        reading = Reading.FAULT if outage or findings.frozen[rows].any() else Reading.HABIT
        for column in leading_columns(findings, rows):
            if reading is not Reading.FAULT:
                reading = max(reading, _read_metric(findings, rows, column, calm, course, timeline))
        readings.append(reading)
    return readings


def _is_gentle(findings: Findings, rows: slice, hour: int) -> bool:
    """Whether the metrics come to these rows as smoothly as a day's traffic does. From the first row, none can tell."""
    if not rows.start or findings.blanks[rows].any() or findings.frozen[rows].any():
        return False
    calm = np.ones(len(findings.scores), dtype=bool)
    calm[rows] = False
    for values in findings.standard[:, leading_columns(findings, rows)].T:
        manner = _Manner.of(values, rows, calm, hour)
        if manner.jumps or manner.spikes or has_edges(values, calm):
            return False
    return True


def read_beside_reference(
    findings: Findings, spans: list[slice], reference: list[Timeline], timeline: Timeline
) -> list[Reading]:
    """The same with a reference. One of under a day cannot deny that a gentle change is the day's cycle."""
    seconds = sum(len(one.positions) * (one.interval or DAY) for one in reference)
    if findings.traits.catalogued or len(findings.scores) < ENOUGH_ROWS or seconds >= DAY or not timeline.interval:
        return [Reading.FAULT] * len(spans)
    hour = max(round(DAY / 24 / timeline.interval), _FEW_ROWS)
    return [Reading.UNCERTAIN if _is_gentle(findings, rows, hour) else Reading.FAULT for rows in spans]


def untried(healthy: Healthy, levels: np.ndarray) -> tuple[int, ...]:
    """The columns that got room for the hours which their reference lacks, and whose `levels` need it."""
    columns = np.flatnonzero(healthy.unseen)
    gaps, seen = levels[:, columns] - healthy.profile[0, columns], healthy.gaps[:, columns]
    return tuple(columns[(gaps.min(axis=0) < seen.min(axis=0)) | (gaps.max(axis=0) > seen.max(axis=0))].tolist())


def open_questions(
    findings: Findings, course: Course | None, gentle: list[int], incidents: list[Incident], names: tuple[str, ...]
) -> list[str]:
    """What is as likely healthy as not, and so is no incident. The `gentle` columns had rows that read so."""

    def unnamed(columns: Iterable[int], among: list[Incident]) -> list[int]:
        named = {sign.metric for one in among for sign in one.evidence}
        return [column for column in columns if names[column] not in named]

    ongoing = [one for one in incidents if one.ongoing]
    if course is None:
        untried = listing(unnamed(findings.untried, ongoing), names)
        return [f"beyond a reference of only some hours, as a cycle and a leak both go: {untried}"] if untried else []
    early = unnamed(course.early, [one for one in incidents if one.first_row == 0])
    moving = [*gentle, *unnamed(course.unsettled, ongoing)]
    if not incidents:  # luck may explain a brief step in a heavy tail
        moving += [column for column, beyond in course.beyond.items() if beyond.any()]
    questions = {
        "at another level in the first rows than in all the rest, and either may be the healthy one": early,
        "moving in a way that these rows do not show to recur, as part of a cycle, growth and a leak all do": moving,
        "lower on a weekend that the series does not hold whole, which may be its habit or a fault": course.at_midnight,
    }
    return [f"{question}: {listing(columns, names)}" for question, columns in questions.items() if columns]


def with_doubts(incidents: list[Incident], course: Course | None, timeline: Timeline) -> list[Incident]:
    """Mark those that would be the healthy rows if the other side of their change were the fault."""
    onsets = np.searchsorted(timeline.positions, course.steps if course else [])
    marked, doubted = [], set()
    for one in incidents:
        sign = one.evidence[0].metric, one.evidence[0].change
        if one.first_row == 0 and one.last_row + 1 >= LASTING_ROWS and not one.ongoing and sign[1] != "blank":
            doubtful = True
        else:
            # A metric that ends by doing again what may be healthy may be healthy now.
            doubtful = one.ongoing and (sign in doubted or any(abs(row - one.first_row) <= 1 for row in onsets))
        marked.append(replace(one, certain=one.certain and not doubtful))
        if not marked[-1].certain:
            doubted.add(sign)
    return marked


def other_reading(incident: Incident) -> str:
    """For an incident that is not certain."""
    if incident.first_row == 0 and not incident.ongoing:
        return f"if these rows are the healthy ones, a fault began in row {incident.last_row + 1}. A reference tells."
    recovery = ", or its recovery from a fault in the rows before" if incident.ongoing and incident.first_row else ""
    return f"this may be what the metric does at such hours{recovery}. A week's reference tells."
