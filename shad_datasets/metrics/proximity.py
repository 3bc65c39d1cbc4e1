"""PATE, the proximity-aware area under a precision-recall curve (Ghorbani, Reinders and Tax, 2024).

A *step* is a threshold's number, counted from the highest. A row that is predicted at one step is predicted at all
later ones, so each sum is found once, as what it gains at each step, and not again for every threshold.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .buffers import steps_of
from .checks import labels_and_scores, whole_number
from .ranked import Ranked
from .volume import REFERENCE_THRESHOLDS, Thresholds

_BUFFERS = (0, 100)
_ROUNDING = 1e-12  # a smaller fall in recall is a tie


def pate(
    labels: ArrayLike,
    scores: ArrayLike,
    early: int | Sequence[int] = 100,
    late: int | Sequence[int] = 100,
    *,
    thresholds: Thresholds = REFERENCE_THRESHOLDS,
) -> float:
    """PATE: the area under a precision-recall curve that credits near misses and prompt detection.

    An alarm in a buffer before or after an event is partly right, the more so the nearer it is; one before counts
    only if the event itself is detected. Rows missed late in a detected event cost less than those at its start.
    The result is the mean area over every pair of an early and a late buffer. The defaults are those of the authors'
    `pate` package. Its curve starts at a precision of 1, so constant scores get more than 0.5.

    Args:
        labels: 0 or 1 for each row.
        scores: A number for each row, higher for the more anomalous.
        early: The rows in the buffer before each event. A number `n` stands for the two sizes `[0, n]`.
        late: The same for the buffer after each event.
        thresholds: How many to spread over the scores at which the curve bends, or `all` for every distinct score.

    Returns:
        A number from 0 to 1; higher is better.

    Raises:
        ValueError: The input is malformed or, as `NotScorableError`, the labels are all of one class.

    Example:
        >>> round(pate([0, 0, 1, 1, 0, 0], [0.1, 0.2, 0.3, 0.9, 0.8, 0.1], early=2, late=2), 4)
        0.8375
    """
    ranked = Ranked(*labels_and_scores(labels, scores))
    return pate_of(ranked, _buffer_sizes(early, "early"), _buffer_sizes(late, "late"), thresholds)


def pate_of(
    ranked: Ranked,
    early: Sequence[int] = _BUFFERS,
    late: Sequence[int] = _BUFFERS,
    thresholds: Thresholds = REFERENCE_THRESHOLDS,
) -> float:
    """`pate` of checked input, given every size of buffer."""
    levels = _levels(ranked, thresholds)
    predicted, hits = ranked.reaching(levels[::-1])
    starts, stops = ranked.events
    event_steps = steps_of(ranked.scores[ranked.labels], levels)
    relief, detected_at = _relief(event_steps, stops - starts, len(levels))
    missed = len(event_steps) - hits
    missed = np.where(missed > 0, missed - relief, 0.0)

    gaps = np.concatenate((starts, [len(ranked.scores)])) - np.concatenate(([0], stops))
    areas = []
    for late_size in late:
        # Where two buffers meet, the one after an event keeps the rows.
        after = np.minimum(gaps[1:], late_size)
        room = gaps[:-1] - np.concatenate(([0], after[:-1]))
        late_hits = hits + _credit(ranked, levels, after) if late_size else hits
        for early_size in early:
            before = np.minimum(room, early_size)
            found = late_hits + _credit(ranked, levels, before, detected_at) if early_size else late_hits
            # Until something is found, a whole event or more is missed, so the divisor is never 0.
            areas.append(_area(found / (found + missed), found / predicted))
    return min(1.0, sum(areas) / len(areas))


def _buffer_sizes(given: int | Sequence[int], name: str) -> list[int]:
    sizes = list(np.asarray(given, dtype=object)) if np.ndim(given) == 1 else [0, given]
    if not sizes:
        raise ValueError(f"{name} must hold at least one size of buffer")
    return [whole_number(size, name, 0) for size in sizes]


def _levels(ranked: Ranked, thresholds: Thresholds) -> np.ndarray:
    """The thresholds, ascending."""
    ordered, positives = ranked.ordered, ranked.positives
    if isinstance(thresholds, str) and thresholds == "all":
        return np.unique(ordered)
    count = whole_number(thresholds, 'thresholds, if not "all",', 2)
    # The unweighted curve bends at the scores of labelled rows, and at the next score above each.
    above = ordered.take(ordered.searchsorted(positives, "right"), mode="clip")
    bends = np.concatenate((ordered[:1], positives, above, ordered[-1:]))
    bends.sort()
    bends = bends[np.concatenate(([True], bends[1:] != bends[:-1]))]
    # numpy.percentile, to the last bit, which decides whether a score reaches a threshold. On sorted values that
    # function would take longer than all the rest.
    positions = (len(bends) - 1) * (np.linspace(100, 0, count)[::-1] / 100)
    below = positions.astype(np.intp)
    nearest = below + (positions - below >= 0.5)
    half_gaps = bends.take(below + 1, mode="clip") / 2 - bends[below] / 2  # a whole gap could overflow
    return bends[nearest] + half_gaps * (2 * (positions - nearest))


def _enumerate(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths laid end to end, each item's run and its place in that run."""
    runs = np.arange(len(lengths)).repeat(lengths)
    return runs, np.arange(len(runs)) - (lengths.cumsum() - lengths)[runs]


def _credit(
    ranked: Ranked, levels: np.ndarray, widths: np.ndarray, detected_at: np.ndarray | None = None
) -> np.ndarray:
    """At each step, the weight of the alarms in buffers after the events or, given `detected_at`, before them.

    A weight falls in a line, from 1 at the event's middle to 0 on the buffer's farthest row.
    """
    starts, stops = ranked.events
    event, place = _enumerate(widths)
    if detected_at is None:
        steps = steps_of(ranked.scores[stops[event] + place], levels)
    else:
        steps = np.maximum(steps_of(ranked.scores[(starts - 1)[event] - place], levels), detected_at[event])
    weights = ((widths - 1)[event] - place) / (widths + (stops - starts - 1) / 2)[event]
    return np.bincount(steps, weights, len(levels)).cumsum()


def _relief(steps: np.ndarray, lengths: np.ndarray, n_steps: int) -> tuple[np.ndarray, np.ndarray]:
    """At each step, how much less than 1 the missed rows weigh, in all. Also the step that detects each event.

    `steps` holds the labelled rows' steps. Let an event's rows be 0 to L - 1, and its first run of alarms be r rows
    long. A missed row p > r is relieved of (its summed distance to rows 0 to r) / (the last row's to all rows),
    which is (r + 1)(p - r/2) / (L(L - 1)/2). So an event needs only r, and the count and sum of its missed rows.
    """
    event, place = _enumerate(lengths)
    stops = lengths.cumsum()
    starts = stops - lengths
    # Each event's rows in the order that they are predicted. An event's state counts after the last row of a step.
    keys = event * n_steps + steps
    order = keys.argsort()
    keys, rows = keys[order], place[order]
    states = np.concatenate((keys[1:] != keys[:-1], [True])).nonzero()[0]
    # Lowering each event below all earlier ones restarts the running minimum there.
    first = np.minimum.accumulate(rows - stops[event])[states]
    # All of an event's rows sum to the same in either order, so this running sum restarts by itself.
    excess = (rows - place).cumsum()[states]

    event, step, found = event[states], steps[order[states]], place[states] + 1
    start, stop, length = starts[event], stops[event], lengths[event]
    first += stop
    run = np.minimum(_run_stops(steps, start + first, step, int(lengths.max())), stop) - start - first
    all_rows = length * (length - 1) // 2
    missed_sum = all_rows - found * (found - 1) // 2 - excess
    # Missed rows up to r get no relief: those before the first alarm or, if there are none, row r itself.
    leading = np.minimum(first, run + 1)
    unrelieved = np.where(first > 0, leading * (leading - 1 - run), run * (run < length))
    relief = (2 * missed_sum - (length - found) * run - unrelieved) / np.maximum(2 * all_rows, 1) * (run + 1)
    # An event's last state, with nothing missed, has no relief, so the differences need no restart either.
    gains = relief - np.concatenate(([0.0], relief[:-1]))
    return np.bincount(step, gains, n_steps).cumsum(), steps[order[starts]]


def _run_stops(steps: np.ndarray, rows: np.ndarray, step: np.ndarray, longest: int) -> np.ndarray:
    """The first row after each of `rows` that its `step` does not predict, or one at least `longest` rows on."""
    never = int(steps.max()) + 1
    # latest[k][i] is the latest step among the 2**k rows from row i. A run is then measured in jumps of halving size.
    latest = [np.concatenate((steps, [never])).astype(np.min_scalar_type(never))]
    for power in range((longest - 1).bit_length() - 1):
        wider, size = latest[-1].copy(), 2**power
        np.maximum(wider[:-size], latest[-1][size:], out=wider[:-size])
        latest.append(wider)
    stops = rows + 1
    for power in reversed(range(len(latest))):
        stops += (latest[power][stops] <= step) * 2**power
    return stops


def _area(recall: np.ndarray, precision: np.ndarray) -> float:
    """Trapezoids from a precision of 1, without the points at which recall has fallen."""
    kept = recall >= np.maximum.accumulate(recall) - _ROUNDING
    recall, precision = recall[kept], precision[kept]
    return float(recall[0] * (1 + precision[0]) + (recall[1:] - recall[:-1]) @ (precision[1:] + precision[:-1])) / 2
