"""Incidents, each with its rows, components and evidence."""

from dataclasses import dataclass, field

import numpy as np

from ..detectors.triage.blame import SUREST, Suspect
from ..detectors.triage.findings import Findings
from ..detectors.triage.hierarchy import Hierarchy, Path
from .signs import LASTING_ROWS, SIGNS_SHOWN, Sign, read_sign, witnesses
from .timeline import Timeline

_SILENT = 0.5
_NAMED = 0.45  # the confidence from which a cause is given as the place of an incident
LIKELY = 0.8


@dataclass(frozen=True)
class Cause:
    """A component that may have caused an incident.

    Attributes:
        component: Its name.
        confidence: From 0 to 1: about how often a component with such signs is the cause.
        rank: From 1. Components that the rows cannot tell apart share their rank and their confidence.
        likely: Whether the confidence is at least 0.8.

    Example:
        >>> frame = pd.DataFrame(np.random.default_rng(0).normal(50, 1, (300, 2)), columns=["web", "db"])
        >>> frame.loc[100:119, "db"] += 400
        >>> incident = diagnose(frame, hierarchy={"web": "web1", "db": "db1"}).incidents[0]
        >>> incident.causes[0].component, incident.causes[0].rank
        ('db1', 1)
    """

    component: str
    confidence: float
    rank: int
    likely: bool


@dataclass(frozen=True)
class Incident:
    """A stretch of rows in which something is wrong.

    Attributes:
        first_row: Rows count from 0. Absent rows are given by the two on either side.
        last_row: It is included.
        start: The time of the first row in ISO 8601, if the series has times. For absent rows, that of the first one.
        end: The same for the last.
        score: Its highest score, to compare with the threshold.
        components: Where it is, each with the row in which it begins there.
        blank_metrics: How many metrics went blank unexpectedly.
        fault: One of SHAD's types, if the series has SHAD's metrics and the signs fit one.
        evidence: What up to eight metrics did, the most telling first.
        ongoing: Whether it lasts to the series' last row.
        causes: A shortlist of the components that may have caused it, the most probable first.
        degraded: For SHAD's metrics, whether the servers wait ten times as long as usual for each other.
        certain: False if the series reads either way: it has no reference and its first rows differ from all the rest,
            which are more, or the change comes at hours at which no other day shows the metric.

    Example:
        >>> frame = pd.DataFrame(np.random.default_rng(0).normal(50, 1, (300, 2)), columns=["web", "db"])
        >>> frame.loc[100:119, "db"] += 400
        >>> incident = diagnose(frame, hierarchy={"web": "web1", "db": "db1"}).incidents[0]
        >>> incident.first_row, incident.last_row, incident.ongoing, incident.components
        (100, 119, False, {'db1': 100})
    """

    first_row: int
    last_row: int
    start: str | None
    end: str | None
    score: float
    components: dict[str, int]
    blank_metrics: int
    fault: str | None
    evidence: list[Sign]
    ongoing: bool = False
    causes: list[Cause] = field(default_factory=list)
    degraded: bool = False
    certain: bool = True


def silent_components(findings: Findings, rows: slice) -> dict[Path, int]:
    """Those whose own metrics went blank, each with the first such row."""
    least = min(LASTING_ROWS, (rows.stop - rows.start) // 2 + 1)
    out = {component: np.flatnonzero(share[rows] >= _SILENT) for component, share in findings.silence.items()}
    return {component: int(rows.start + own[0]) for component, own in out.items() if len(own) >= least}


def _suspects(findings: Findings, rows: slice) -> list[Suspect]:
    silent = silent_components(findings, rows)
    outermost = [path for path in silent if path[:-1] not in silent]
    return findings.blame.shortlist(rows, outermost) if findings.blame else []


def _causes(suspects: list[Suspect]) -> list[Cause]:
    return [Cause("-".join(path), round(share, 3), rank, share >= LIKELY) for path, share, rank in suspects]


def causes_of_alert(findings: Findings) -> list[Cause]:
    """The shortlist for all rows, which count as far as the alert is on in them."""
    return _causes(_suspects(findings, slice(0, len(findings.scores))))


def _components(findings: Findings, rows: slice, strength: np.ndarray, suspects: list[Suspect]) -> dict[Path, int]:
    """The leading suspects, if they are probable or hold most of the evidence, each with its first row."""
    silent, leaders = silent_components(findings, rows), [one for one in suspects if one.rank == 1]
    members = findings.hierarchy.members if findings.hierarchy else {}
    named = [one.path for one in leaders if one.confidence >= _NAMED]
    if not named:
        named = [one.path for one in leaders if strength[members[one.path]].sum() > strength.sum() / 2][:1]
    return {path: silent.get(path, rows.start) for path in named}


def describe(
    findings: Findings, rows: slice, strength: np.ndarray, score: float, names: tuple[str, ...], timeline: Timeline
) -> Incident:
    """The incident in these rows. `strength` says how much each metric has to do with it."""
    suspects, last = _suspects(findings, rows), rows.stop - 1
    components = _components(findings, rows, strength, suspects)
    columns = witnesses(findings, rows, strength, list(components) or [one.path for one in suspects[:1]])
    return Incident(
        first_row=rows.start,
        last_row=last,
        start=timeline.text(rows.start),
        end=timeline.text(last),
        score=score,
        components={"-".join(path): row for path, row in components.items()},
        blank_metrics=int(findings.blanks[rows].any(axis=0).sum()),
        fault=None,
        evidence=[read_sign(findings, rows, column, names[column]) for column in columns],
        ongoing=rows.stop == len(findings.scores),
        causes=_causes(suspects),
    )


def absence(timeline: Timeline, row: int, score: float) -> Incident:
    """The incident of the rows that are absent after this one."""
    count = int(timeline.missing[row])
    sign = Sign("every metric", "absent", 0.0, None, blank_rows=count)
    return Incident(row, row + 1, timeline.text(row, 1), timeline.text(row + 1, -1), score, {}, 0, None, [sign])


def vanishing(
    usual: dict[str, float], hierarchy: Hierarchy | None, names: tuple[str, ...], timeline: Timeline, score: float
) -> Incident:
    """The incident of the reference's metrics that a series lacks. `names` and `hierarchy` are the reference's."""
    last, members = len(timeline.missing), hierarchy.members if hierarchy else {}
    gone = {path for path, columns in members.items() if all(names[column] in usual for column in columns)}
    outermost = [path for path in sorted(gone) if path[:-1] not in gone]
    components = {"-".join(path): 0 for path in outermost}
    signs = [Sign(name, "vanished", usual[name], None, blank_rows=last + 1) for name in sorted(usual)[:SIGNS_SHOWN]]
    times, causes = (timeline.text(0), timeline.text(last)), _causes([Suspect(path, SUREST, 1) for path in outermost])
    return Incident(0, last, *times, score, components, len(usual), None, signs, True, causes)
