"""Incidents as they open and close, in rows that arrive one by one."""

import logging
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ..data.formats.lines import Reading
from ..data.series import Series
from ..detectors.triage.detector import traits_of
from ..detectors.triage.findings import Findings
from ..detectors.triage.live import LiveModel
from ..detectors.triage.live_step import STILL_OUT
from . import shad_faults
from .diagnosis import FORMAT_VERSION, check_sensitivity, metric_names, told
from .incidents import Incident, absence, describe
from .learning import learn
from .luck import is_luck, knows_tails
from .reference import with_metrics_of
from .scaling import LiveScalings
from .signs import LASTING_ROWS, strengths
from .spans import NEAR_ROWS, live_threshold
from .timeline import Timeline

log = logging.getLogger(__name__)

_MOST_KEPT = 512  # rows of one incident; of a longer one, an even sample is kept
_LONGEST_LEAP = 1000  # rows; a time that is further ahead is never believed on its own
_LUCKY_AMONG = 2000  # rows; a stream allows for luck as a file of so many does
_LOUD_ROWS = 2  # a single row that no metric finds plainly wrong is more often a blip than a fault


class Event(NamedTuple):
    kind: Literal["open", "close"]
    number: int  # of the incident, from 1
    incident: Incident

    def to_dict(self) -> dict[str, Any]:
        """As plain data, for JSON: the incident as `diagnose` gives it, behind what happened to it."""
        return {"format_version": FORMAT_VERSION, "event": self.kind, "incident": self.number} | asdict(self.incident)


class _Row(NamedTuple):
    number: int
    seconds: float | None  # from 1970
    found: np.ndarray
    score: float


def _dates(seconds: list[Any]) -> np.ndarray | None:
    return None if None in seconds else np.rint(np.multiply(seconds, 1e3)).astype("datetime64[ms]")


def _in_words(reading: Reading) -> str:
    return f"{np.datetime64(round((reading.time or 0) * 1e3), 'ms')}" if reading.dated else f"{reading.time:.15g}"


class _Open:
    """The rows of an incident so far, in bounded memory."""

    def __init__(self, first: _Row) -> None:
        self.kept: list[_Row] = []
        self.last, self.highest, self._count, self._stride = first, first.score, 0, 1
        self.blank_rows = np.zeros(len(first.found), dtype=int)
        self.number = 0  # until luck no longer explains it

    def add(self, row: _Row) -> None:
        if self._count % self._stride == 0:
            self.kept.append(row)
        if len(self.kept) > _MOST_KEPT:
            self.kept, self._stride = self.kept[::2], 2 * self._stride
        self.last, self.highest, self._count = row, max(self.highest, row.score), self._count + 1
        self.blank_rows += np.isnan(row.found["readings"])


class Watch:
    """Causal `triage` at work on one series, with the rules of `diagnose` for what makes an incident.

    Args:
        healthy: The reference.
        detector: A method to say when in place of `triage`, as `run` takes it. Outages still count.

    Attributes:
        incidents: How many have opened.
    """

    def __init__(
        self,
        healthy: list[Series],
        hierarchy: Mapping[str, str] | None = None,
        calls: Iterable[tuple[str, str]] | None = None,
        sensitivity: float = 1.0,
        detector: Any = None,
    ) -> None:
        check_sensitivity(sensitivity)
        self.reference = told(healthy[0], hierarchy, calls, None)
        healthy = [with_metrics_of(self.reference, one) for one in healthy]
        timelines = [Timeline.of(one) for one in healthy]
        recordings = [timeline.recording(one.values) for timeline, one in zip(timelines, healthy)]
        model = learn(recordings, traits_of(self.reference, hierarchy), None)
        self._live, self._paced, self._interval = LiveModel(model, recordings), timelines, model.healthy.clock.interval
        self._follower, self._sensitivity = self._live.follower(), sensitivity
        self._threshold, self._other = live_threshold(self._live.routine, len(model.weights), sensitivity), None
        if detector not in (None, "triage"):
            from .other_methods import enlist

            self._other = enlist(detector, healthy, sensitivity)
            self._threshold = self._other.threshold

        self._scalings = LiveScalings(model.healthy, model.traits.restless | model.traits.catalogued, sensitivity)

        self.incidents = self._rows = self._blank_run = self._loud_run = 0
        self._latest: Reading | None = None
        self._held: Reading | None = None  # its time is in doubt until the next row comes
        self._out = np.zeros(len(model.weights), dtype=bool)
        self._open: _Open | None = None
        self._waiting: deque[_Row] = deque(maxlen=NEAR_ROWS + 1)  # rows that may yet turn out to be in an incident

    @property
    def ongoing(self) -> bool:
        """Whether the last row was part of an incident."""
        return bool(self._open and self._open.number and not self._waiting)

    def _elapsed(self, earlier: Reading | None, reading: Reading) -> float:
        """The reference's rows from one reading to another, or 1 if their times do not tell."""
        if not earlier or earlier.time is None or reading.time is None or not (reading.dated and self._interval):
            return 1.0
        rows = (reading.time - earlier.time) / self._interval
        return float(round(rows)) if rows > 0.75 else rows

    def _check_order(self, reading: Reading) -> None:
        for earlier in (self._latest, self._held):
            if not earlier or earlier.time is None or reading.time is None:
                continue
            if reading.dated != earlier.dated:
                raise ValueError(f"its time, {_in_words(reading)}, is not written as the one before was")
            if reading.time == earlier.time:
                raise ValueError(f"the row of {_in_words(reading)} is repeated")
            if reading.time < earlier.time and earlier is not self._held:
                raise ValueError(f"the row of {_in_words(reading)} is late: it comes after {_in_words(earlier)}")

    def _gap_before(self, reading: Reading) -> Timeline | None:
        """The stretch since the last row, if it is long enough to be an incident."""
        elapsed = self._elapsed(self._latest, reading)
        if elapsed < 2 or not self._latest:
            return None
        timeline = Timeline(_dates([self._latest.time, reading.time]), self._interval, np.array([int(elapsed) - 1]))
        return timeline if timeline.long_gaps(self._paced).size else None

    def _absence(self, reading: Reading) -> list[Event]:
        if (timeline := self._gap_before(reading)) is None:
            return []
        events = self._close()
        gap = replace(absence(timeline, 0, self._threshold), first_row=self._rows - 1, last_row=self._rows)
        self.incidents += 1
        return [*events, Event("open", self.incidents, gap), Event("close", self.incidents, gap)]

    def _wrong_rows(self, row: _Row) -> int:
        """How many of the last rows are now known to be wrong. Blanks and weak evidence must last to count."""
        found, loud = row.found, row.score > self._threshold
        self._blank_run = self._blank_run + 1 if found["blanks"].any() else 0
        if self._blank_run >= LASTING_ROWS:
            return self._blank_run
        if self._other:
            return int(loud)
        beyond = found["beyond"] * self._sensitivity
        self._out = (beyond > 1) | (self._out & (beyond > STILL_OUT))
        # Pooled evidence outlasts a fault, so some metric must still be away from its usual level.
        loud = loud and bool((np.abs(found["standard"] - found["usual"]) > 2 * self._live.model.noise).any())
        self._loud_run = self._loud_run + 1 if loud else 0
        plain = self._out.any() or found["frozen"].any()
        return self._loud_run if self._loud_run >= _LOUD_ROWS else int(plain)

    def take(self, reading: Reading) -> list[Event]:
        """What the next row opens or closes. One that is late or repeated raises ValueError, and is not taken.

        The first dated row, and one after a long gap, wait for the next. Were a wrong time believed, the rows after it
        would all be late.
        """
        self._check_order(reading)
        events = self._settle(reading)
        if (reading.dated and not self._latest) or self._gap_before(reading) is not None:
            self._held = reading
            return events
        return events + self._judge(reading)

    def _settle(self, following: Reading | None) -> list[Event]:
        """Judge the held row if the `following` one bears its time out, and otherwise leave it out."""
        held, self._held = self._held, None
        if held is None:
            return []
        if following is None:
            believed = self._elapsed(self._latest, held) <= _LONGEST_LEAP
        else:
            step = self._elapsed(held, following)
            believed = step > 0 and (self._latest is not None or step <= _LONGEST_LEAP)
        if believed:
            return self._judge(held)
        log.warning("the row of %s was left out: its time is far from those around it", _in_words(held))
        return []

    def _judge(self, reading: Reading) -> list[Event]:
        elapsed = self._elapsed(self._latest, reading)
        events, seconds = self._absence(reading), reading.time if reading.dated else None
        if seconds is not None:
            self._follower.set_clock(seconds, elapsed)
        if events:
            # A counter's rise over a long gap is that of other hours.
            self._follower.forget_totals()
        (found,), (_, (alarm,)) = self._follower.take(np.array(reading.values, ndmin=2), elapsed)
        self._follower.limit_drift()
        self._scalings.take(found)
        row = _Row(self._rows, seconds, found, self._other.score(reading.values) if self._other else float(alarm))
        self._rows, self._latest = self._rows + 1, self._latest if reading.time is None else reading
        self._waiting.append(row)

        if wrong := self._wrong_rows(row):
            rows, opens = list(self._waiting), self._open is None
            rows = rows[-wrong:] if opens else rows
            self._open = self._open or _Open(rows[0])
            for one in rows:
                self._open.add(one)
            self._waiting.clear()
            if not (self._open.number or self._is_luck(self._open)):
                self.incidents = self._open.number = self.incidents + 1
                events.append(Event("open", self.incidents, self._described(self._open, ongoing=True)))
        elif len(self._waiting) > NEAR_ROWS:
            events += self._close()
        return events

    def finish(self) -> list[Event]:
        """What the end of the input opens or closes. An incident that lasts to the last row stays open."""
        return self._settle(None) + self._close()

    def _close(self) -> list[Event]:
        """Close the open incident, unless it lasts to the last row."""
        if self._open is None or self.ongoing:
            return []
        closed, self._open = self._open, None
        return [Event("close", closed.number, self._described(closed, ongoing=False))] if closed.number else []

    def _findings(self, kept: list[_Row]) -> Findings:
        return self._live.findings(np.array([row.found for row in kept]), np.zeros((2, len(kept))))

    def _is_luck(self, own: _Open) -> bool:
        """Whether the reference's tails explain these rows so far. What another method sees for long, they cannot."""
        findings, count = self._findings(own.kept), len(own.kept)
        if not knows_tails(findings) or self._scalings.ongoing or (self._other and count > LASTING_ROWS):
            return False
        return is_luck(findings, slice(0, count), np.zeros(count, dtype=bool), self._sensitivity, _LUCKY_AMONG)

    def _described(self, own: _Open, ongoing: bool) -> Incident:
        kept, names = own.kept if own.kept[-1] is own.last else [*own.kept, own.last], metric_names(self.reference)
        findings = self._findings(kept)
        timeline = Timeline(_dates([row.seconds for row in kept]), self._interval, np.zeros(len(kept) - 1))
        rows, score = slice(0, len(kept)), max(own.highest, self._threshold)
        incident = describe(findings, rows, strengths(findings, rows), score, names, timeline)
        blank_rows = dict(zip(names, own.blank_rows.tolist()))
        incident = replace(
            incident,
            first_row=kept[0].number,
            last_row=own.last.number,
            ongoing=ongoing,
            components={name: kept[row].number for name, row in incident.components.items()},
            evidence=[replace(one, blank_rows=one.blank_rows and blank_rows[one.metric]) for one in incident.evidence],
        )
        return shad_faults.with_descriptions(incident)
