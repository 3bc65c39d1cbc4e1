"""Tell a fault from the luck of the draw.

A latency with a heavy tail will break its record, and a count of errors that rests at 0 will sometimes be 1. So each
metric's tail is estimated from healthy rows, and rows that it would throw up in many a healthy file are no incident.
"""

import numpy as np
from scipy.special import bdtrc, gammaincc

from ..detectors.triage.findings import Findings
from ..metrics.events import find_events
from .signs import strengths

_RARE = 0.003  # times that a healthy file would show the like
_LEAST_SAY = 0.2  # of the strongest metric's
_LEAST_TAIL_ROWS, _LEAST_HEALTHY_ROWS = 10, 8
_NORMAL_HEAVINESS = 0.2
_LEAST_BLIPS = 3
_MOST_ROWS = 100  # luck does not last longer


def _blip_size(findings: Findings, column: int, gaps: np.ndarray) -> float | None:
    """The step in which a metric leaves its rest: one event for a count, else the least of several blips."""
    readings = findings.readings[:, column]
    if findings.units.centre[column] == 0 and (gaps >= 0).all() and not np.nansum(readings % 1):
        return 0.5  # halved, as the gaps are
    starts = find_events(gaps > 0).starts
    return float(gaps[starts].min()) if len(starts) >= _LEAST_BLIPS else None


def _resting_tail(healthy: np.ndarray, gaps: np.ndarray, step: float | None) -> np.ndarray:
    """The share of healthy rows that reach each gap, if each further step is rarer by the same factor."""
    blips = healthy[healthy > 0]
    if step is None and not len(blips):
        return np.zeros(len(gaps))
    step = min(step or np.inf, blips.min(initial=np.inf))
    steps = np.sum(blips / step)
    onward = (steps - len(blips) + 0.3) / (steps + 1)
    return (len(blips) + 1) / len(healthy) * onward ** (gaps / step - 1).clip(min=0)


def _power_tail(healthy: np.ndarray, gaps: np.ndarray, count: int) -> np.ndarray:
    """The same by a generalised Pareto law, fitted to the `count` largest healthy gaps."""
    ordered = np.sort(healthy)
    foot = ordered[-count - 1]
    heaviness = np.mean(np.log(ordered[-count:] / foot)) + 1e-6
    # That is Hill's estimate of the shape. It overstates a light tail, which falls off exponentially or faster.
    shape = np.clip(2 * (heaviness - _NORMAL_HEAVINESS), 1e-3 * heaviness, heaviness)
    rarer = (1 + shape / heaviness * (gaps / foot - 1).clip(min=0)) ** (-1 / shape)
    seen = 1 - np.searchsorted(ordered, gaps) / len(ordered)
    return np.where(gaps > foot, count / len(ordered) * rarer, seen)


def _chance(findings: Findings, rows: slice, column: int, calm: np.ndarray, sensitivity: float) -> float:
    """That one metric does as much in so many healthy rows. Of the series' own rows, the `calm` ones are healthy."""
    readings, deviation = findings.readings[:, column], findings.units.deviation[column]
    # Gaps are in the metric's own unit, and halved so that huge ones cannot overflow.
    gaps = np.nan_to_num(readings / 2 - findings.units.centre[column] / 2)
    learnt = findings.healthy_gaps[:, column] * (deviation / 2)
    rests = np.mean(np.concatenate([learnt, gaps[calm]]) == 0) > 0.5
    if not rests:
        if findings.short:  # a few rows show how often a metric leaves its rest, but no other tail
            return 0.0
        gaps = np.where(np.isnan(readings), 0, gaps - findings.usual[:, column] * (deviation / 2))
    chances = []
    for side in (1, -1):
        own = np.sort(side * gaps[rows])[::-1]
        own, healthy = own[own > 0] * sensitivity, side * np.concatenate([learnt, gaps[calm]])
        count = max(_LEAST_TAIL_ROWS, int(np.sqrt(len(healthy))))
        if np.sum(healthy > 0) > count and not rests:
            shares = _power_tail(healthy, own, count)
        elif len(own) and _more_often(side * gaps, side * learnt):
            return 0.0
        else:
            shares = _resting_tail(healthy, own, _blip_size(findings, column, side * gaps))
        # The largest gap may be the rarest thing, or the number of lesser ones.
        # Rows that cluster have as many times the chance, since the span was cut to fit them.
        counts = np.arange(1, len(own) + 1)
        chances.append(np.min(counts * bdtrc(counts - 1, rows.stop - rows.start, shares.clip(max=1)), initial=1))
    return float(min(chances))


def _more_often(gaps: np.ndarray, learnt: np.ndarray) -> bool:
    """Whether a metric leaves its rest far more often than in the reference, though each blip could be luck."""
    here, there = int(np.sum(gaps > 0)), int(np.sum(learnt > 0))
    return bool(bdtrc(here - 1, here + there, len(gaps) / (len(gaps) + len(learnt))) < _RARE / 10)


def knows_tails(findings: Findings) -> bool:
    """Whether there are enough healthy rows to say what luck is."""
    return not findings.short or len(findings.healthy_gaps) >= _LEAST_HEALTHY_ROWS


def is_luck(findings: Findings, rows: slice, calm: np.ndarray, sensitivity: float, among: int) -> bool:
    """Whether healthy metrics would do as much somewhere `among` so many rows."""
    length = rows.stop - rows.start
    if length > _MOST_ROWS or findings.blanks[rows].any() or findings.frozen[rows].any():
        return False
    strength = strengths(findings, rows)
    columns, surprise = np.flatnonzero(strength >= _LEAST_SAY * strength.max()), 0.0
    for column in columns:
        # Any of the metrics might have been the one.
        with np.errstate(over="ignore", divide="ignore"):
            surprise -= np.log(min(1, len(strength) * _chance(findings, rows, int(column), calm, sensitivity)))
        # Fisher's way to join chances, for each place at which the span might have lain.
        if gammaincc(len(columns), surprise) * among / length < _RARE:
            return False
    return True


def beyond_luck(findings: Findings, spans: list[slice], sensitivity: float) -> list[slice]:
    """The spans that luck does not explain.

    One that it does explain is healthy, and tells more of the tail. The others never do, so no fault excuses another.
    """
    while knows_tails(findings):
        calm = np.ones(len(findings.scores), dtype=bool)
        for rows in spans:
            calm[rows] = False
        if not calm.any() and not len(findings.healthy_gaps):
            break
        kept = [rows for rows in spans if not is_luck(findings, rows, calm, sensitivity, len(calm))]
        if len(kept) == len(spans):
            break
        spans = kept
    return spans
