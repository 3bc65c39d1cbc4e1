"""When, where and what, for a series with no labels."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby
from numbers import Real
from typing import Any, Unpack

import numpy as np

from ..data.aliases import ManySeries, OneSeries, Place, TableOptions
from ..data.loading import load_one
from ..data.series import Series
from ..data.shad.catalog import NAMES
from ..data.shad.questions import Answers
from ..detectors.inputs import check_finite
from ..detectors.registry import OwnDetector
from ..detectors.triage.detector import SHORT_REFERENCE, check_hierarchy, traits_of
from ..detectors.triage.findings import Findings
from ..detectors.triage.robust import ENOUGH_ROWS
from ..errors import check_known
from . import shad_faults
from .alone import Course, examine_course, follow_course
from .doubts import (
    Reading,
    leading_columns,
    listing,
    open_questions,
    other_reading,
    read_beside_reference,
    read_spans,
    untried,
    with_doubts,
)
from .incidents import Cause, Incident, absence, causes_of_alert, describe, vanishing
from .learning import learn
from .reference import load_reference, own_reference, reported_metrics, with_metrics_of
from .scaling import Scalings
from .signs import strengths
from .spans import alarm_threshold, find_spans, spans_above
from .timeline import Timeline

FORMAT_VERSION = 1
_CAUSES_SHOWN = 5


def _causes_in_words(causes: list[Cause]) -> str:
    """Such as `Possible causes: db or cache (40% each), then web (15%)`."""
    ties = []
    for _, members in groupby(causes, lambda cause: cause.rank):
        tied = list(members)
        joint = " and " if tied[0].likely else " or "
        names = joint.join(cause.component for cause in tied[:_CAUSES_SHOWN])
        more = f"{joint}{len(tied) - _CAUSES_SHOWN} more" if len(tied) > _CAUSES_SHOWN else ""
        ties.append(f"{names}{more} ({tied[0].confidence:.0%}{' each' if len(tied) > 1 else ''})")
    return f"Likely cause: {', then '.join(ties)}" if causes[0].likely else f"Possible causes: {', then '.join(ties)}"


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What `diagnose` found.

    Attributes:
        incidents: In order of their first row.
        answers: The five of SHAD's paper, for a series with SHAD's metrics.
        threshold: The score that makes an incident.
        notes: What it assumed, or could not do.
        series: The series that was judged.
        scores: One for each row.
        conclusive: False if no incident was found, but it cannot say that nothing is wrong: the rows are too few, or
            there are `questions`.
        causes: The shortlist for the alert if there is one, and otherwise that of the strongest incident.
        questions: What is as likely healthy as not in these rows, such as a metric that only ever grows.

    Example:
        >>> cpu = np.random.default_rng(0).normal(20, 1, 300)
        >>> cpu[100:120] = 100
        >>> diagnosis = diagnose(pd.DataFrame({"cpu": cpu}))
        >>> len(diagnosis.incidents), diagnosis.conclusive
        (1, True)
        >>> diagnosis.to_dict()["incidents"][0]["first_row"]
        100
        >>> diagnosis.account(most=1, verdicts=False).splitlines()[0]
        '1 incident in 300 rows.'
    """

    incidents: list[Incident]
    answers: Answers | None
    threshold: float
    notes: list[str]
    series: Series = field(repr=False)
    scores: np.ndarray = field(repr=False)
    conclusive: bool = True
    causes: list[Cause] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """As plain data, for JSON.

        Returns:
            What `shad diagnose --json` prints: the attributes but for `series` and `scores`, with `format_version`.
        """
        about = {"format_version": FORMAT_VERSION, "rows": len(self.series), "simulated": self.series.simulated}
        return about | {
            "incidents": list(map(asdict, self.incidents)),
            "causes": list(map(asdict, self.causes)),
            "conclusive": self.conclusive,
            "questions": self.questions,
            "answers": self.answers,
            "threshold": self.threshold,
            "notes": self.notes,
        }

    def _headline(self, most: int) -> str:
        rows, count = len(self.series), len(self.incidents)
        if self.questions and not count:
            return f"No incident in {rows} rows, but it takes a reference of a week to say that nothing is wrong."
        if not self.conclusive:
            return f"{rows} rows are too few to judge: none stands out, but give {ENOUGH_ROWS} or a longer reference."
        if not count:
            return f"Nothing is wrong in {rows} rows."
        headline = f"{count} {'incident' if count == 1 else 'incidents'} in {rows} rows"
        return f"{headline}; these are the {most} strongest." if count > most else f"{headline}."

    def account(self, most: int, verdicts: bool) -> str:
        """The diagnosis in words.

        Args:
            most: How many incidents to describe, of the strongest.
            verdicts: Whether to give causes, kinds of fault and dates, or only what was seen.

        Returns:
            A headline, and a paragraph for each incident and question.
        """
        shown = sorted(sorted(self.incidents, key=lambda one: -one.score)[:most], key=lambda one: one.first_row)
        parts = [self._headline(most)]
        if verdicts and self.series.alert and self.causes:
            parts.append(f"The alert on {self.series.alert}\n  {_causes_in_words(self.causes)}")
        for one in shown:
            times = f" ({one.start} to {one.end})" if verdicts and one.start else ""
            strength = f"{one.score / self.threshold:.1f} times the threshold"
            lines = [f"Rows {one.first_row} to {one.last_row}{times}, {strength}{', ongoing' if one.ongoing else ''}"]
            if not one.certain:
                lines.append(f"  Uncertain: {other_reading(one)}")
            if one.components:
                lines.append(f"  Where: {', '.join(one.components)}")
            if verdicts and one.causes:
                lines.append(f"  {_causes_in_words(one.causes)}")
            if verdicts and self.answers:
                lines.append(f"  What: {shad_faults.fault_in_words(one)}")
            if one.blank_metrics > 1:
                lines.append(f"  {one.blank_metrics} metrics went blank")
            parts.append("\n".join([*lines, *(f"  - {sign}" for sign in one.evidence)]))
        return "\n\n".join([*parts, *(f"Cannot tell: {question}." for question in self.questions)])

    def __str__(self) -> str:
        return self.account(10, verdicts=True)


def metric_names(series: Series) -> tuple[str, ...]:
    return series.names or tuple(f"column {number}" for number in range(series.values.shape[1]))


def examine(
    series: Series, healthy: list[Series], hierarchy: Mapping[str, str] | None = None, sensitivity: float = 1.0
) -> tuple[Findings, Course | None]:
    """What `triage` sees in a series, beside healthy ones with the same metrics or, with none, by its own course."""
    timeline = Timeline.of(series)
    recording = timeline.recording(series.values)
    traits, course = traits_of(series, hierarchy), None
    if healthy:
        reference = [Timeline.of(one).recording(one.values) for one in healthy]
        model = learn(reference, traits, recording)
        findings = model.examine(recording)
        findings = replace(findings, untried=untried(model.healthy, findings.levels))
        if not traits.catalogued:
            Scalings(model.healthy, traits.restless, sensitivity).add_to(findings)
    elif len(series) < ENOUGH_ROWS:
        findings = learn([recording], traits, recording).examine(recording)
    else:
        course = follow_course(recording, traits, sensitivity)
        findings = examine_course(recording, course, traits)
    if series.names and series.alert in series.names:
        findings = replace(findings, alert=series.names.index(series.alert))
    return findings if recording.absent is None else findings.at(timeline.positions), course


def _judge(
    series: Series, healthy: list[Series], hierarchy: Mapping[str, str] | None, sensitivity: float, detector: Any
) -> Diagnosis:
    """The incidents in the values of a series whose reference has the same metrics."""
    notes, few, alone = [], max(map(len, [series, *healthy])) < ENOUGH_ROWS, not healthy
    if few and alone:
        healthy = [own_reference(series)]
        notes.append(
            f"the series is short and has no reference, so its first {len(healthy[0])} rows were taken as healthy"
        )
    findings, course = examine(series, healthy, hierarchy, sensitivity)
    names, timeline, attributions = metric_names(series), Timeline.of(series), None
    if findings.short:
        notes.append(SHORT_REFERENCE)
    threshold = own_threshold = alarm_threshold(findings, sensitivity)
    if detector in (None, "triage"):
        spans = find_spans(findings, threshold, sensitivity)
        # A metric that is plainly at fault puts its rows over the threshold by itself.
        plain = np.maximum(np.log2(1 + sensitivity * findings.beyond.max(axis=1)), findings.frozen.any(axis=1))
        scores = np.maximum(findings.alarms, threshold * np.where(plain >= 1, plain, 0))
    else:
        from .other_methods import ask

        # It too would take a long fault for the usual level.
        shown = replace(series, values=course.mended[timeline.positions]) if course else series
        scores, threshold, attributions = ask(detector, shown, healthy, sensitivity)
        spans = spans_above(scores, threshold, findings, sensitivity)

    if findings.first_weekend:
        notes.append("a quieter weekend was taken as healthy; give a reference with a weekend to check that")
    incidents, gentle = [], []
    if course:
        readings = read_spans(findings, spans, course, timeline)
    else:
        readings = read_beside_reference(findings, spans, list(map(Timeline.of, healthy)), timeline)
    for rows, reading in zip(spans, readings):
        if reading is Reading.QUESTION:
            gentle += leading_columns(findings, rows)
        if reading in (Reading.HABIT, Reading.QUESTION):
            continue
        strength = strengths(findings, rows)
        unseen = course and any(own[timeline.positions[rows]].any() for own in course.beyond.values())
        if attributions is not None and not (unseen or findings.blanks[rows].any()):
            blame = attributions[rows].mean(axis=0)
            strength = strength * (blame - blame.min() + 1e-9) / (np.ptp(blame) + 1e-9)
        incident = describe(findings, rows, strength, max(float(scores[rows].max()), threshold), names, timeline)
        incidents.append(replace(incident, certain=reading is Reading.FAULT))
    if names == NAMES:
        incidents = shad_faults.with_faults(incidents, findings, own_threshold)
    if alone:
        incidents = with_doubts(incidents, course, timeline)
    questions = open_questions(findings, course, gentle, incidents, names)
    causes = []
    if (alert := findings.alert) is not None:
        causes = causes_of_alert(findings)
        if not ((findings.beyond[:, alert] > 1) | findings.blanks[:, alert] | findings.frozen[:, alert]).any():
            notes.append(f"{names[alert]} is never plainly at fault, so these rows may not be those of its alert")
    conclusive = bool(incidents) or not (few or questions)
    return Diagnosis(incidents, None, threshold, notes, series, scores, conclusive, causes, questions)


def _with_values(series: Series) -> set[str]:
    return {name for name, blank in zip(metric_names(series), np.isnan(series.values).all(axis=0)) if not blank}


def _compare(
    series: Series, healthy: list[Series], hierarchy: Mapping[str, str] | None, sensitivity: float, detector: Any
) -> Diagnosis:
    """The same where metrics may have appeared or vanished since the reference."""

    names = series.names or ()
    named = bool(names and healthy and all(one.names for one in healthy))
    present, listed = set(names), {name for one in healthy for name in one.names or ()}
    if named and names != NAMES:
        # One that was blank all through the reference is as good as new. In SHAD some are blank for hours when healthy.
        listed = {name for one in healthy for name in _with_values(one)} | ((listed & present) - _with_values(series))
    if not named or present == listed:
        return _judge(series, [with_metrics_of(series, one) for one in healthy], hierarchy, sensitivity, detector)
    if not present & listed:
        raise ValueError(f"the series and its reference have no metric in common; one of the series' is {names[0]}")
    if unknown := set(hierarchy or ()) - present - listed:
        raise ValueError(f"the hierarchy names {min(unknown)}, which is none of the metrics")

    def places(part: Series) -> dict[str, str] | None:
        return None if hierarchy is None else {name: hierarchy[name] for name in part.names or () if name in hierarchy}

    def judge(part: Series, reference: list[Series]) -> Diagnosis:
        return _judge(part, [with_metrics_of(part, one) for one in reference], places(part), sensitivity, detector)

    gone = {name: level for name, level in reported_metrics(healthy).items() if name not in present}
    new = [column for column, name in enumerate(names) if name not in listed]
    diagnosis = judge(series.metrics(sorted(set(range(len(names))) - set(new))), healthy)
    incidents, notes = list(diagnosis.incidents), list(diagnosis.notes)
    if gone:
        whole = max(healthy, key=lambda one: len(one.names or ()))
        parts = traits_of(whole, places(whole)).hierarchy
        incidents.append(vanishing(gone, parts, whole.names or (), Timeline.of(series), diagnosis.threshold))
    if new:
        judged = len(series) >= ENOUGH_ROWS
        how = "judged by their own rows" if judged else "too short to judge"
        notes.append(f"new since the reference, and {how}: {listing(new, names)}")
        if judged:
            others = judge(series.metrics(new), [])
            scale = diagnosis.threshold / others.threshold
            incidents += [replace(one, score=one.score * scale) for one in others.incidents]
            scores = np.maximum(diagnosis.scores, others.scores * scale)
            questions = diagnosis.questions + others.questions
            diagnosis = replace(diagnosis, scores=scores, conclusive=not questions, questions=questions)
    return replace(diagnosis, incidents=incidents, notes=notes, series=series)


def _spelling(component: str) -> str:
    """Without case and separators, so that `Web1-disk0` equals `web1/disk0`."""
    return "".join(filter(str.isalnum, component.casefold()))


def told(series: Series, hierarchy: Mapping[str, str] | None, calls: Any, alert: str | None) -> Series:
    """The series with the user's graph and alert. Those that could have no effect are refused."""
    if calls is None and alert is None:
        return series
    own = hierarchy and {name: place for name, place in hierarchy.items() if name in (series.names or ())}
    if not (parts := traits_of(series, own).hierarchy) or not parts.owners:
        raise ValueError(
            "a call graph and an alert serve to rank components, and these metrics have none; give a hierarchy"
        )
    if alert is not None:
        check_known(alert, series.names or (), "metric")
        series = replace(series, alert=alert)
    if calls is None:
        return series
    pairs = list(calls) if isinstance(calls, Iterable) else [calls]
    if not all(
        isinstance(pair, tuple | list) and [isinstance(end, str) for end in pair] == [True, True] for pair in pairs
    ):
        raise ValueError("calls are pairs of components with the caller first, as in [('web1', 'db')]")
    known = ["/".join(path) for path in parts.owners]
    ends = {end for pair in pairs for end in pair}
    if pairs and not ends & set(known):
        raise ValueError(f"the call graph names none of the components, such as {known[0]}; spell them alike")
    # A near miss would pass for a component with no metrics, and leave the real one out of the graph.
    left_out = {_spelling(name): name for name in known if name not in ends}
    for end in sorted(ends - set(known)):
        if meant := left_out.get(_spelling(end)):
            raise ValueError(f"the call graph has {end!r} where the metrics have {meant!r}; spell them alike")
    return replace(series, calls=tuple(map(tuple, pairs)))


def _with_silent_components(series: Series, healthy: list[Series], hierarchy: Mapping[str, str] | None) -> Series:
    """With blank columns for each component of the call graph that the reference has and the series lacks.

    An export leaves out what reported nothing. If such a component were dropped, its callers would get its blame.
    """
    whole = max(healthy, key=lambda one: len(one.names or ()), default=None)
    if not (series.calls and series.names and whole and whole.names):
        return series
    own = hierarchy and {name: place for name, place in hierarchy.items() if name in whole.names}
    if not (parts := traits_of(whole, own).hierarchy):
        return series
    ends, present, reported = {end for call in series.calls for end in call}, set(series.names), _with_values(whole)
    lacking: dict[str, str] = {}
    for path in parts.owners:
        names = [whole.names[column] for column in parts.own(path)]
        if "/".join(path) in ends and present.isdisjoint(names):
            lacking |= {name: "/".join(path) for name in names if name in reported}
    if not lacking:
        return series
    return replace(
        series,
        values=np.pad(series.values, ((0, 0), (0, len(lacking))), constant_values=np.nan),
        names=(*series.names, *lacking),
        components=series.components and (*series.components, *lacking.values()),
        dimension_labels=None,
        other_labels={},
    )


def check_sensitivity(sensitivity: Any) -> None:
    if not (isinstance(sensitivity, Real) and 0 < float(sensitivity) < math.inf):
        raise ValueError(f"the sensitivity must be a number above 0, such as 0.5 or 2, not {sensitivity!r}")


def diagnose(
    data: Place | OneSeries,
    reference: Place | ManySeries | None = None,
    *,
    hierarchy: Mapping[str, str] | None = None,
    calls: Iterable[tuple[str, str]] | None = None,
    alert: str | None = None,
    sensitivity: float = 1.0,
    detector: str | OwnDetector | None = None,
    **reading: Unpack[TableOptions],
) -> Diagnosis:
    """Find the incidents in a series. Any labels in it are ignored.

    Args:
        data: A file, a DataFrame, an array or a Series.
        reference: Healthy data of three rows or more, or a list of such. It defines what is healthy. Without one, what
            the series does first, and what it returns to, is healthy.
        hierarchy: Each metric's component, as in `{"reads": "web1/disk0"}`. By default the series tells.
        calls: The call graph, as in `[("web1", "db")]` with the caller first. It lets a callee account for its
            callers' symptoms. By default the series tells.
        alert: The metric that raised an alert. The result's `causes` then say what is behind it.
        sensitivity: 2 halves what it takes to raise an incident, and 0.5 doubles it.
        detector: A method to say when in place of `triage`, as `run` takes it, such as `"knn"`.
        reading: Options for `load_source`, such as `time_column`.

    Returns:
        The incidents, with the scores behind them. Print it for an account in words.

    Example:
        >>> frame = pd.DataFrame(np.random.default_rng(0).normal(50, 1, (300, 2)), columns=["cpu", "latency"])
        >>> frame.loc[200:, "latency"] += 400
        >>> print(diagnose(frame))
        1 incident in 300 rows.
        <BLANKLINE>
        Rows 200 to 299, ... times the threshold, ongoing
          - latency is higher, 4... against a usual ...
        >>> diagnose(frame[100:200], reference=frame[:100]).incidents
        []
    """
    check_sensitivity(sensitivity)
    check_hierarchy(hierarchy)
    series = told(load_one(data, **reading), hierarchy, calls, alert)
    check_finite(series.values)
    healthy = [] if reference is None else load_reference(reference, reading.get("time_column"))
    if np.isnan(series.values).all() and not healthy:
        raise ValueError("every cell is blank, so there is nothing to judge; give a healthy reference to compare with")
    series = _with_silent_components(series, healthy, hierarchy)
    diagnosis = _compare(series, healthy, hierarchy, sensitivity, detector)

    timeline, incidents, notes = Timeline.of(series), list(diagnosis.incidents), list(diagnosis.notes)
    if max(map(len, [series, *healthy])) >= ENOUGH_ROWS:
        paced = [Timeline.of(one) for one in healthy if one.timestamps is not None and len(one) >= ENOUGH_ROWS]
        incidents += [absence(timeline, int(row), diagnosis.threshold) for row in timeline.long_gaps(paced)]
    if (times := timeline.times) is not None and (repeats := np.count_nonzero(times[1:] <= times[:-1])):
        notes.append(f"{repeats} timestamps repeat or step back; the rows were taken in their order")
    incidents = sorted(map(shad_faults.with_descriptions, incidents), key=lambda one: one.first_row)
    answers = shad_faults.five_answers(incidents) if series.names == NAMES else None
    conclusive = diagnosis.conclusive or bool(incidents)
    explained = [one for one in incidents if one.causes]
    strongest = max(explained, key=lambda one: one.score * (one.last_row - one.first_row + 1), default=None)
    causes = diagnosis.causes or (strongest.causes if strongest else [])
    return replace(diagnosis, incidents=incidents, answers=answers, notes=notes, conclusive=conclusive, causes=causes)
