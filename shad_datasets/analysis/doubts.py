"""Say where a series with no reference reads either way."""

from dataclasses import replace

import numpy as np

from .alone import Course
from .incidents import Incident
from .signs import LASTING_ROWS
from .timeline import Timeline

_LISTED = 5


def listing(columns: list[int], names: tuple[str, ...]) -> str:
    listed = sorted({names[column] for column in columns})
    return ", ".join(listed[:_LISTED]) + (" and more" if len(listed) > _LISTED else "")


def open_questions(course: Course, names: tuple[str, ...]) -> list[str]:
    """What is as likely healthy as not, and so is no incident."""
    questions = {
        "moving one way from start to end, as growth, a slow cycle and a leak all do": course.drifting,
        "lower on a weekend that the series does not hold whole, which may be its habit or a fault": course.at_midnight,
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
