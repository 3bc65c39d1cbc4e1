"""The evidence for an incident: which metrics to quote, and what each did."""

from dataclasses import dataclass

import numpy as np

from ..detectors.triage.findings import Findings
from ..detectors.triage.hierarchy import Path

SIGNS_SHOWN = 8
LASTING_ROWS = 3

_WORDS = {
    "higher": "is higher, {during} against a usual {usual}",
    "lower": "is lower, {during} against a usual {usual}",
    "erratic": "is erratic, reaching {during} against a usual {usual}",
    "faster": "rises faster, by {during} a row against a usual {usual}",
    "slower": "rises more slowly, by {during} a row against a usual {usual}",
    "uneven": "rises unevenly, once by {during} in a row against a usual {usual}",
    "frozen": "stands still at {during}",
    "blank": "is blank in {blank_rows} rows",
    "vanished": "is in the reference, but not here",
    "absent": "is absent for {blank_rows} rows",
}
_OF_COUNTERS = {"higher": "faster", "lower": "slower", "erratic": "uneven", "frozen": "slower"}


@dataclass(frozen=True)
class Sign:
    """What one metric did in the rows of an incident.

    Attributes:
        metric: Its name.
        change: `higher`, `lower`, `erratic`, `frozen`, `blank` or `vanished`. A counter is `faster`, `slower` or
            `uneven`, and its figures are rises per row. Where rows are missing, "every metric" is `absent`.
        usual: The healthy level for those rows.
        during: The median of those rows, their furthest value if erratic or uneven, or None if they have none.
        description: The catalog's words on one of SHAD's metrics.
        blank_rows: How many of the rows are blank or absent, if that is the change.

    Example:
        >>> frame = pd.DataFrame(np.random.default_rng(0).normal(50, 1, (300, 2)), columns=["web", "db"])
        >>> frame.loc[100:119, "db"] += 400
        >>> incident = diagnose(frame, hierarchy={"web": "web1", "db": "db1"}).incidents[0]
        >>> sign = incident.evidence[0]
        >>> sign.metric, sign.change, round(sign.usual), round(sign.during)
        ('db', 'higher', 50, 450)
    """

    metric: str
    change: str
    usual: float
    during: float | None
    description: str | None = None
    blank_rows: int = 0

    def __str__(self) -> str:
        digits = 4
        while (
            digits < 17
            and self.during != self.usual
            and f"{self.during or 0:.{digits - 1}g}" == f"{self.usual:.{digits - 1}g}"
        ):
            digits += 1  # until the two can be told apart, as beside a large offset
        figures = {"during": f"{self.during or 0:.{digits}g}", "usual": f"{self.usual:.{digits}g}"}
        words = _WORDS[self.change].format(blank_rows=self.blank_rows, **figures)
        return f"{self.metric} {words}" + (f". {self.description}" if self.description else "")


def _median(values: np.ndarray) -> float:
    """Halved first, as the sum of two huge values would overflow."""
    return float(2 * np.median(values / 2))


def read_sign(findings: Findings, rows: slice, column: int, name: str) -> Sign:
    """What the metric in this column did."""
    own, units = findings.readings[rows, column], findings.units
    usual = findings.usual[rows, column] * units.deviation[column] + units.centre[column]
    read = ~np.isnan(own)
    blank_rows = int(np.sum(~read))
    if findings.blanks[rows, column].sum() >= min(LASTING_ROWS, len(own)) or not read.any():
        return Sign(name, "blank", _median(usual), None, blank_rows=blank_rows)

    gaps = (findings.standard[rows, column] - findings.usual[rows, column])[read]
    own, usual, frozen = own[read], usual[read], findings.frozen[rows, column][read]
    during, level, shift = _median(own), _median(usual), np.median(gaps)
    # A median that has barely moved would hide a spike, which is then the thing to quote.
    plain = np.median(findings.beyond[rows, column]) > 1
    moved = (plain or abs(shift) > findings.noise[column]) and np.sign(shift) == np.sign(during / 2 - level / 2)
    if frozen.mean() > 0.5 and not (moved and plain) and during in own[frozen]:
        change = "frozen"
    elif moved:
        change = "higher" if during > level else "lower"
    else:
        furthest = np.abs(gaps).argmax()
        change, during, level = "erratic", float(own[furthest]), float(usual[furthest])
    if findings.counters[column]:
        change = "faster" if change == "frozen" and during > level else _OF_COUNTERS[change]
    return Sign(name, change, level, during)


def strengths(findings: Findings, rows: slice) -> np.ndarray:
    """How much each metric has to do with these rows. One that stayed near its usual level has nothing."""
    gaps = np.abs(findings.standard[rows] - findings.usual[rows])
    stirred = (gaps.max(axis=0) > 1.5 * findings.noise) | (np.median(gaps, axis=0) > findings.noise)
    plain = np.log1p(findings.beyond[rows]) * (findings.beyond[rows] > 1)
    odd = (findings.blanks[rows] | findings.frozen[rows] | (plain > 0)).any(axis=0)
    strength = (findings.cells[rows] + 4 * plain).mean(axis=0)
    return strength * (stirred | odd) if (stirred | odd).any() else strength


def witnesses(findings: Findings, rows: slice, strength: np.ndarray, components: list[Path]) -> list[int]:
    """The loudest metric of each component, which may be quiet, then the loudest of all. One blank speaks for many."""
    blank = np.asarray(findings.blanks[rows].any(axis=0))
    spoken_for, leaders = np.zeros(len(strength), dtype=bool), []
    loudness = strength + blank * strength.max() + 1e-6 * findings.cells[rows].mean(axis=0)
    for path in components if findings.hierarchy else ():
        members = findings.hierarchy.members[path]  # type: ignore[union-attr]
        leaders.append(members[loudness[members].argmax()])
        spoken_for[members] = blank[members]
    strength = strength * ~spoken_for
    order = np.argsort(-strength, kind="stable")[:SIGNS_SHOWN]
    loudest = [int(column) for column in order if strength[column] > max(0.02 * strength.max(), 0.5)]
    return list(dict.fromkeys([*leaders, *loudest]))[:SIGNS_SHOWN] or [int(strength.argmax())]
