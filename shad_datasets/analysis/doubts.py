"""Say where a series with no reference reads either way."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import binary_opening

from ..detectors.triage.findings import Findings
from .alone import Course
from .course.cyclic import DAY
from .course.habits import SMOOTH, is_one_peak
from .incidents import Incident
from .signs import LASTING_ROWS, strengths
from .timeline import Timeline

_LISTED = 5
_LEAST_SWELL = 4 * 3600  # seconds


def listing(columns: list[int], names: tuple[str, ...]) -> str:
    listed = sorted({names[column] for column in columns})
    return ", ".join(listed[:_LISTED]) + (" and more" if len(listed) > _LISTED else "")


def _has_outage(findings: Findings, rows: slice) -> bool:
    return bool(binary_opening(findings.blanks[rows], np.ones((LASTING_ROWS, 1))).any())


def daily_swell(findings: Findings, rows: slice, course: Course, timeline: Timeline) -> list[int]:
    """The columns of an incident, if they only rise smoothly for hours in a series too short to show a daily cycle."""
    interval, strength = timeline.interval or 0, strengths(findings, rows)
    if not (len(findings.scores) * interval < 2 * DAY and (rows.stop - rows.start) * interval >= _LEAST_SWELL):
        return []
    columns = np.flatnonzero(strength > 0.1 * strength.max())
    own = findings.standard[max(rows.start - 2, 0) : rows.stop + 2, columns]
    heights = (own - findings.usual[rows.start, columns]).max(axis=0)
    smooth = np.abs(np.diff(own, axis=0)).max(axis=0) < SMOOTH * heights
    plain = _has_outage(findings, rows) or findings.frozen[rows].any() or set(columns) & set(course.beyond)
    return columns.tolist() if smooth.all() and not plain else []


def is_daily_peak(findings: Findings, rows: slice, course: Course, timeline: Timeline) -> bool:
    """Whether an incident is just one whole peak, of metrics whose peaks are all much alike."""
    strength, (first, last) = strengths(findings, rows), timeline.positions[[rows.start, rows.stop - 1]]
    for column in np.flatnonzero(strength > 0.1 * strength.max()):
        heights = course.peaks.get(int(column))
        mended = course.beyond.get(int(column), np.zeros(1)).any()
        if heights is None or mended or not is_one_peak(heights, first, last + 1):
            return False
    return not (_has_outage(findings, rows) or findings.frozen[rows].any())


def open_questions(course: Course, swelling: list[int], incidents: list[Incident], names: tuple[str, ...]) -> list[str]:
    """What is as likely healthy as not, and so is no incident."""
    named = {sign.metric for one in incidents if one.first_row == 0 for sign in one.evidence}
    early = [column for column in course.early if names[column] not in named]
    ongoing = {sign.metric for one in incidents if one.ongoing for sign in one.evidence}
    elsewhere = [column for column in course.elsewhere if names[column] not in ongoing]
    questions = {
        "at another level in the first rows than in all the rest, and either may be the healthy one": early,
        "moving one way from the first row on, as growth, a slow cycle and a leak all do": course.drifting,
        "ending far from where it was in the first half, which may be its own wandering or a fault": elsewhere,
        "doubled or halved for long, with too much noise to tell a step from a slow swing": course.scaled,
        "lower on a weekend that the series does not hold whole, which may be its habit or a fault": course.at_midnight,
        "higher for some hours, as smoothly as in a daily cycle, which takes two days to show": swelling,
    }
    return [f"{question}: {listing(columns, names)}" for question, columns in questions.items() if columns]


def with_doubts(incidents: list[Incident], course: Course | None, timeline: Timeline) -> list[Incident]:
    """Mark those that would be the healthy rows if the other side of their change were the fault."""
    onsets = np.searchsorted(timeline.positions, course.steps if course else [])
    marked, opening = [], None
    for one in incidents:
        sign = one.evidence[0].metric, one.evidence[0].change
        if one.first_row == 0 and one.last_row + 1 >= LASTING_ROWS and not one.ongoing and sign[1] != "blank":
            opening, doubtful = sign, True
        else:
            # A metric that ends as it began may have been at fault in between.
            doubtful = one.ongoing and (sign == opening or any(abs(row - one.first_row) <= 1 for row in onsets))
        marked.append(replace(one, certain=not doubtful))
    return marked


def other_reading(incident: Incident) -> str:
    """For an incident that is not certain."""
    if incident.first_row == 0:
        return f"if these rows are the healthy ones, a fault began in row {incident.last_row + 1}. A reference tells."
    return "if the rows before these were the fault, this is the recovery. A reference tells."
