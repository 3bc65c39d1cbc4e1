"""Causal `triage`, one row after another.

What a row teaches depends on how the rows before it were judged, so this is a loop, which numba compiles. All that it
remembers is in a `Memory` of fixed size. A block of rows takes the same steps as those rows one by one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiling import compiler

VIEWS = ("forecast", "cycle", "level", "relations")
RECENT_ROWS, CYCLES = 16, 5
STILL_OUT = 0.3  # of the margin; a plain fault lasts while its metric is this far out

_FORECAST, _CYCLE, _LEVEL, _RELATIONS = range(len(VIEWS))
_LEVEL_ROWS = 9
_LEAST_SCALE, _LEAST_STEP = 0.1, 0.02  # deviations
_ROUNDING, _FARTHEST, _CHANGED = 1e-14, 1e6, 20.0  # as in `Units`
_BLANK_EVIDENCE, _BLANK_BLAME, _FROZEN_EVIDENCE = 100.0, 1000.0, 2.0
_MOST_ALARM = 10.0
_FAR_MOST, _JUST_PLAIN = 16.0, 1.1
_DRIFT_ROWS, _LEAST_WARY_ROWS = 300.0, 100
_PLACINGS = 288  # how often in a cycle the phase is looked for


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


_BY_VIEW = (float, len(VIEWS))
# What the reference says of one metric. `low` and `high` bound what a forecast is made from, and the `steady`
# ones the median of a spiky metric.
KNOWN = _record(
    **dict.fromkeys(("centre", "deviation", "weight", "low", "high"), float),
    **dict.fromkeys(("most_repeats", "most_blanks", "blank_weight"), float),
    **dict.fromkeys(("steady_low", "steady_high"), float),
    size=_BY_VIEW,
    counter=bool,
    reported=bool,
    restless=bool,
)
# The healthy level of one metric at one phase, with the range of single rows and that of a lasting level.
BAND = _record(
    **dict.fromkeys(("usual", "low", "high", "margin", "lasting_low", "lasting_high", "lasting_margin"), float)
)
# What the rows so far have taught of one metric: each view's middle and mean square, and its healthy drift.
LEARNT = _record(middle=_BY_VIEW, square=_BY_VIEW, drift=float)
# Its last rows. `total` is a counter's last value, `age` the rows since, and `wary` those for which no drift is learnt.
RECENT = _record(
    standard=(float, RECENT_ROWS),
    **dict.fromkeys(("reading", "total", "age"), float),
    **dict.fromkeys(("blanks", "repeats", "wary"), np.int64),
    fell=bool,
    out=bool,
)
# For the whole stream. `position` counts the reference's rows, and `shift` is added to it to get the phase.
COURSE = _record(
    **dict.fromkeys(("position", "nearby", "background", "calm_background", "alarm"), float),
    rows=np.int64,
    shift=np.int64,
    by_clock=bool,
    unsettled=np.int64,  # the rows until the last plain fault has left the levels
)
# What is found of one cell, under the names that `Findings` has.
FOUND = _record(
    readings=float,
    **dict.fromkeys(("standard", "levels", "usual", "beyond", "cells", "faults"), np.float32),
    blanks=bool,
    frozen=bool,
)


class Settings(NamedTuple):
    """The defaults were chosen on labelled data, as docs/live.md tells. The tuples follow `VIEWS`."""

    weights: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)
    reaches: tuple[float, ...] = (3.0, 4.5, 6.0, 6.0)  # the gap at which evidence begins, in typical sizes
    limits: tuple[float, ...] = (150.0, 16.0, 1.0, 1.0)  # the most that one metric can say
    middle_rows: tuple[float, ...] = (1000.0, 50.0, 1000.0, 1000.0)  # over which a view's middle is learnt
    size_rows: float = 1000.0
    trust: float = 1.0  # the share of the reference's size that the stream's own cannot go below
    loudest: float = 10.0  # the gap, in sizes, beyond which a size learns no more from a row
    company: float = 1.0  # the power of the weight that a metric has by moving with others
    far_weight: float = 0.5
    decay: float = 0.8
    background_weight: float = 1.0
    background_rows: float = 150.0


class Knowledge(NamedTuple):
    """What was learnt from the reference, and never changes."""

    metrics: np.ndarray  # of `KNOWN`
    bands: np.ndarray  # `(phase, metric)` of `BAND`, with one more phase that stands for any
    forecast: np.ndarray  # `Forecast.weights`
    relations: np.ndarray  # `Relations.weights`, or no rows
    axis: np.ndarray  # the mix of metrics that shows the cycle best
    shape: np.ndarray  # that mix through two cycles
    period: float


class Memory(NamedTuple):
    """All that changes."""

    course: np.ndarray  # one `COURSE`
    learnt: np.ndarray
    recent: np.ndarray
    cycles: np.ndarray  # `(phase, metric, cycle)`: the last cycles' values
    misfits: np.ndarray  # for each shift, how badly the recent rows fit the cycle's shape


_compiled: Any = compiler()


@_compiled
def _rate(value: float, recent: Any, elapsed: float) -> float:
    """A counter's rise for each row. Its first value has none, and nor has a restart."""
    recent.age += elapsed
    if math.isnan(value):
        return value
    rate = (value - recent.total) / recent.age
    restart = rate < 0 and not recent.fell
    recent.total, recent.age, recent.fell = value, 0.0, rate < 0
    return math.nan if restart else rate


@_compiled
def _read(value: float, known: Any, recent: Any, found: Any, elapsed: float, held: float) -> float:
    """The value in standard units, or `held` if there is none. It notes blanks and repeats."""
    reading = _rate(value, recent, elapsed) if known.counter else value
    recent.blanks = recent.blanks + 1 if math.isnan(value) else 0
    recent.repeats = recent.repeats + 1 if reading == recent.reading else 0
    recent.reading = found.readings = reading
    found.blanks = recent.blanks > known.most_blanks and known.blank_weight > 0
    found.frozen = recent.repeats > known.most_repeats
    if math.isnan(reading) or not known.reported:
        return held
    gap = reading - known.centre
    if known.deviation == 0:
        return math.copysign(_CHANGED, gap) if abs(gap) > _ROUNDING * abs(known.centre) else 0.0
    return min(max(gap / known.deviation, -_FARTHEST), _FARTHEST)


@_compiled
def _mean_before(standard: np.ndarray, row: int, span: int, low: float, high: float) -> float:
    """Of the `span` rows before this one, each held within the bounds."""
    total = 0.0
    for back in range(1, span + 1):
        total += min(max(standard[(row - back) & (RECENT_ROWS - 1)], low), high)
    return total / span


@_compiled
def _add_product(total: np.ndarray, vector: np.ndarray, matrix: np.ndarray) -> None:
    for line in range(len(matrix)):
        for column in range(len(total)):
            total[column] += vector[line] * matrix[line, column]


@_compiled
def _find_phase(course: Any, misfits: np.ndarray, shape: np.ndarray, period: float, mix: float) -> int:
    """With no clock to tell, the phase is that at which the recent rows fit the cycle's shape clearly best."""
    size = len(misfits)
    unshifted, stride = min(int(course.position % period + 1e-6), size - 1), max(1, size // _PLACINGS)
    if size > 1 and not course.by_clock and course.rows % stride == 0:
        kept, best = 1 - stride / (3 * size), 0
        for shift in range(size):
            misfits[shift] = kept * misfits[shift] + min((mix - shape[unshifted + shift]) ** 2, 1.0)
        for shift in range(size):
            best = shift if misfits[shift] < misfits[best] else best
        if 2 * misfits[best] + 1 < misfits[course.shift]:
            course.shift = best
    return int((unshifted + course.shift) % size)


@_compiled
def _beyond(band: Any, value: float, level: float) -> float:
    """As `Healthy.beyond`: 0 within what is healthy, and over 1 for a plain fault."""
    single = max(value - band.high, band.low - value) / band.margin
    lasting = max(level - band.lasting_high, band.lasting_low - level)
    on_its_way = 1.5 * max(value - band.lasting_high, band.lasting_low - value)
    return float(max(single, min(lasting, on_its_way) / band.lasting_margin, 0.0))


@_compiled
def _stays_off(known: Any, recent: Any, value: float, drift: float) -> bool:
    """A heavy tail widens the healthy range so far that a shift hides in it. But most rows still show that."""
    low, high = known.steady_low + drift, known.steady_high + drift
    if low <= value <= high and not recent.out:
        return False
    above = below = 0
    for back in range(RECENT_ROWS):
        above, below = above + (recent.standard[back] > high), below + (recent.standard[back] < low)
    return max(above, below) >= (0.3 if recent.out else 0.7) * RECENT_ROWS


@_compiled
def _median_of_five(values: np.ndarray) -> float:
    # The least and the greatest of the first four cannot be the median, which leaves three.
    one = max(min(values[0], values[1]), min(values[2], values[3]))
    other = min(max(values[0], values[1]), max(values[2], values[3]))
    return float(max(min(one, other), min(max(one, other), values[4])))


@_compiled
def _evidence(ratio: float, most: float) -> float:
    """As `surprise.evidence`: it rises with a gap over its scale, ever more slowly."""
    rising = math.log(1 + ratio * ratio) ** 2
    return rising / (1 + rising / most)


@_compiled
def _weigh(views: np.ndarray, known: Any, learnt: Any, found: Any, settings: Settings, upset: bool) -> float:
    """Set a cell's evidence from its views, and learn from them. The result is the part that shifted levels gave.

    While any metric is plainly at fault, the relations between all of them are `upset`.
    """
    evidence = blame = shifted = 0.0
    for view in range(len(views)):
        gap = views[view] - learnt.middle[view]
        size = math.sqrt(learnt.square[view] + (settings.trust * known.size[view]) ** 2)
        ratio = gap / (settings.reaches[view] * size + _LEAST_SCALE)
        own = settings.weights[view] * _evidence(ratio, settings.limits[view])
        step = size + _LEAST_STEP
        evidence += own
        blame += settings.weights[view] * (gap / step) ** 2 if view == _FORECAST else own
        shifted += own if view >= _LEVEL else 0.0
        # A gap teaches no more than an ordinary one would, and none during a plain fault: it never sets its own scale.
        if found.beyond <= 1 and not found.frozen and not (upset and view == _RELATIONS):
            learnt.middle[view] += min(max(gap, -step), step) / settings.middle_rows[view]
            taught = min(abs(gap), settings.loudest * step) ** 2
            learnt.square[view] += (taught - learnt.square[view]) / settings.size_rows
    far = settings.far_weight * _evidence(found.beyond, _FAR_MOST) if found.beyond > 0 else 0.0
    frozen = _FROZEN_EVIDENCE if found.frozen else 0.0
    found.cells, found.faults = known.weight * (evidence + far) + frozen, blame + far + frozen
    return float(known.weight * shifted)


@_compiled
def _follow_drift(level: float, usual: float, margin: float, learnt: Any, recent: Any, found: Any, cycle: int) -> None:
    """The healthy range follows a slow drift, but stays put from a plain fault until a whole cycle after its end."""
    recent.out = found.beyond > 1 or (recent.out and found.beyond > STILL_OUT)
    recent.wary = max(cycle, _LEAST_WARY_ROWS) if recent.out or found.frozen else max(recent.wary - 1, 0)
    if not recent.wary:
        learnt.drift += min(max(level - usual, -margin), margin) / _DRIFT_ROWS


@_compiled
def advance(
    values: np.ndarray,
    elapsed: float,
    knowledge: Knowledge,
    memory: Memory,
    settings: Settings,
    floor: float,
    found: np.ndarray,
    pooled: np.ndarray,
) -> None:
    """Judge these rows and learn from them.

    Args:
        elapsed: The reference's rows from each row to the next.
        floor: The least score of a row with a plain fault.
        found: Gets a `FOUND` for each cell.
        pooled: Gets the scores in its first line, and in its second what `Findings.alarms` holds.
    """
    metrics, course, phases = values.shape[1], memory.course[0], len(memory.cycles)
    standard, levels, forecasts, unrelated = np.empty(metrics), np.empty(metrics), np.empty(metrics), np.empty(metrics)
    past, views = np.ones(4 * metrics + 1), np.empty(len(VIEWS))
    most_alarm = max(_MOST_ALARM, 4 * _MOST_ALARM / metrics)
    for row in range(len(values)):
        course.position += elapsed
        now, mix = course.rows, 0.0
        for column in range(metrics):
            known, recent = knowledge.metrics[column], memory.recent[column]
            last = recent.standard
            value = _read(
                values[row, column], known, recent, found[row, column], elapsed, last[(now - 1) % RECENT_ROWS]
            )
            # Until a metric has a past, its first value stands in for one.
            if now == 0 or (now == 1 and known.counter):
                for back in range(RECENT_ROWS):
                    last[back] = value
            for place, span in enumerate((1, 2, 4, RECENT_ROWS)):
                past[place * metrics + column] = _mean_before(last, now, span, known.low, known.high)
            forecasts[column] = _mean_before(last, now, 4, -_FARTHEST, _FARTHEST)
            last[now % RECENT_ROWS] = standard[column] = value
            levels[column], unrelated[column] = _mean_before(last, now + 1, _LEVEL_ROWS, -_FARTHEST, _FARTHEST), 0.0
            mix += knowledge.axis[column] * (value - memory.learnt[column].drift)
        _add_product(forecasts, past[len(past) - len(knowledge.forecast) :], knowledge.forecast)
        _add_product(unrelated, levels, knowledge.relations)
        phase = _find_phase(course, memory.misfits, knowledge.shape, knowledge.period, mix)
        # Without a clock it takes a whole cycle to be sure of the phase.
        band_phase = phase if course.by_clock or now >= phases else phases
        turn = int(course.position / knowledge.period) % CYCLES

        total = shifted = joint = blanks = 0.0
        plain = False
        for column in range(metrics):
            known, learnt, recent = knowledge.metrics[column], memory.learnt[column], memory.recent[column]
            cell, band = found[row, column], knowledge.bands[band_phase, column]
            value, level = standard[column], levels[column]
            usual = knowledge.bands[phase, column].usual + learnt.drift
            cell.standard, cell.levels, cell.usual = value, level, usual
            if math.isnan(cell.readings) or not known.reported:
                weight = known.blank_weight if cell.blanks else 0.0
                cell.beyond, cell.cells, cell.faults = 0.0, _BLANK_EVIDENCE * weight, _BLANK_BLAME * weight
                blanks += cell.cells
                plain |= cell.blanks
                continue
            cell.beyond = _beyond(band, value - learnt.drift, level - learnt.drift)
            if now >= RECENT_ROWS and _stays_off(known, recent, value, learnt.drift):
                cell.beyond = max(cell.beyond, _JUST_PLAIN)
            _follow_drift(level, usual, band.lasting_margin, learnt, recent, cell, phases)
            earlier = memory.cycles[phase, column]
            views[_FORECAST], views[_LEVEL], views[_RELATIONS] = value - forecasts[column], level, unrelated[column]
            views[_CYCLE] = value - _median_of_five(earlier) if phases > 1 else value
            if not (recent.out or cell.frozen):
                earlier[turn] = value
            shifted += _weigh(views, known, learnt, cell, settings, course.unsettled > 0)
            total, joint = total + cell.cells, joint + min(cell.cells, most_alarm)
            plain |= cell.frozen or (recent.out and not known.restless and settings.far_weight > 0)
            if known.restless:
                cell.beyond = 0.0

        course.rows += 1
        course.unsettled = _LEVEL_ROWS if plain else max(course.unsettled - 1, 0)
        course.nearby += (1 - settings.decay) * (total + blanks - course.nearby)
        course.alarm += (1 - settings.decay) * (joint - course.alarm)
        # A plain fault has a plain end, so what it added to the slow average goes when it does.
        before = course.background if plain else course.calm_background
        course.background = before + (shifted + total / metrics**2 - before) / settings.background_rows
        if not course.unsettled:
            course.calm_background = course.background
        score = course.nearby + settings.background_weight * course.background
        pooled[0, row], pooled[1, row] = max(score, floor + 0.1 * score) if plain else score, course.alarm
