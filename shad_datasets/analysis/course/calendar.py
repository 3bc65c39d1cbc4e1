"""Steps and leaks beside a cycle of any shape, such as office hours, in which each phase has a level of its own.

So free a cycle fits much, and a shape counts here only if the two together leave next to nothing.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from ...detectors.triage import weekends
from ...detectors.triage.cycles import Clock, Period, phases
from .blocks import block_bounds, block_means, in_rows, misfit_of, noise_of
from .cyclic import period_of
from .habits import day_of
from .shapes import Fit, Shape, energies_by_gram, shape_by_energies

_MOST_PHASES = 288
# How far under its least value a metric's 0 may lie, in its range.
_FEET = np.append(np.geomspace(0.02, 1, 8), 1e3)
_WORTH_A_LOOK = 3.0  # the size of a rough shape, over the mean gap that it leaves
_LEAST_SWING = 2.0  # deviations of the noise
_MOST_LEFT = 0.05  # of a shape's size, in the level of a block
_BENT_GAIN = 1.1  # by which a logarithmic scale must fit better than the last, which is as good as straight
_EDGE_ROWS = 4


class Calendar:
    """The rows of a series, grouped by their phase and by whether they fall on a weekend."""

    def __init__(self, rows: int, period: Period, clock: Clock) -> None:
        hours = phases(rows, period, 0) * min(_MOST_PHASES, int(period.rows)) // int(period.rows)
        lengths = np.diff(block_bounds(rows))
        self.groups = 2 * hours + weekends.weekend_rows(rows, clock)
        self.sizes, self.blocks = np.bincount(self.groups).clip(min=1), np.repeat(np.arange(len(lengths)), lengths)
        cells = np.bincount(self.groups * len(lengths) + self.blocks, minlength=len(self.sizes) * len(lengths))
        shared = cells.reshape(-1, len(lengths))
        # With this, least squares over all rows needs only sums over blocks.
        self.gram = np.diag(lengths) - shared.T / self.sizes @ shared
        self.energies = energies_by_gram(self.gram)

    def means(self, values: np.ndarray) -> np.ndarray:
        """For each row, that of its group."""
        return np.asarray((np.bincount(self.groups, values) / self.sizes)[self.groups])

    def rough_fit(self, values: np.ndarray) -> tuple[Fit, np.ndarray, float]:
        """The best shape in blocks, the values less the cycle that goes with it, and the mean gap from both."""
        fit = shape_by_energies(np.bincount(self.blocks, values - self.means(values)), self.energies)
        moved = fit.size * fit.shape.heights(len(self.gram))[self.blocks]
        level = values - self.means(values - moved)
        return fit, level, misfit_of(level - moved)

    def best_of(self, shapes: Iterable[Shape], values: np.ndarray) -> tuple[Fit, float]:
        """The best of these shapes in rows, and the deviation that it leaves."""
        gaps, fits = values - self.means(values), []
        for shape in shapes:
            heights = shape.heights(len(values))
            heights = heights - self.means(heights)
            size = float(heights @ gaps / (heights @ heights + 1e-9))
            fits.append((Fit(shape, size, 0.0), float(np.std(gaps - size * heights))))
        return min(fits, key=lambda one: one[1])

    def fit(self, values: np.ndarray) -> Fit:
        """The best shape in rows."""
        (rough, _, _), level, _ = self.rough_fit(values)
        # In blocks, a step that falls within one can look like a climb.
        middle = max((rough.start + rough.top) // 2, 1)
        shapes = [in_rows(own, level) for own in (rough, Shape(middle, middle, rough.stop))]
        start, top, stop = self.best_of(shapes, values)[0].shape
        # The cycle has taken in the error of the rough start, so that is placed again by the whole fit.
        reach = _EDGE_ROWS if start == top else len(values) / len(self.gram)
        first, last = (1, stop - 1) if start == top else (0, top - 1)
        starts = np.linspace(start - reach, start + reach, 9).astype(int).clip(first, max(first, last))
        return self.best_of((Shape(row, row if start == top else top, stop) for row in starts.tolist()), values)[0]


class Scaled(NamedTuple):
    """A shape that shifts a cycle, or that scales it as when traffic halves."""

    shape: Shape
    deviations: float  # its size, in those of the noise
    mended: np.ndarray
    usual: np.ndarray


def period_beside_shape(values: np.ndarray, clock: Clock) -> Period | None:
    """A day if the rows hold two, or else the period of the changes over a few blocks, which lose a leak."""
    if (day := day_of(clock)) and len(values) >= 2 * day.rows:
        return day
    lag = block_bounds(len(values))[1]
    return period_of(values[lag:] - values[:-lag], clock.interval)


def _jumps(values: np.ndarray, row: int, size: float) -> bool:
    before, after = values[max(row - _EDGE_ROWS, 0) : row], values[row : row + _EDGE_ROWS]
    return bool((np.median(after) - np.median(before)) / size > 0.5)


def fit_to_calendar(values: np.ndarray, period: Period, clock: Clock) -> Scaled | None:
    """The shape that explains a cyclic metric, if one does. On a logarithmic scale, a scaling is a shift too."""
    calendar, steady = Calendar(len(values), period, clock), median_filter(values, 5)
    rough, _, misfit = calendar.rough_fit(steady)
    if not np.ptp(steady) or abs(rough.size) <= _WORTH_A_LOOK * misfit:
        return None
    feet = steady.min() - _FEET * np.ptp(steady)

    def best_foot(misfit_on: Callable[[np.ndarray], float]) -> float:
        # In the metric's own unit, so that the scales can be compared.
        misfits = [misfit_on(logs) * np.exp(logs.mean()) for logs in (np.log(steady - foot) for foot in feet)]
        return float(feet[np.argmin([*misfits[:-1], misfits[-1] / _BENT_GAIN])])

    shape, _, _ = calendar.fit(np.log(steady - best_foot(lambda logs: calendar.rough_fit(logs)[2])))
    foot = best_foot(lambda logs: calendar.best_of([shape], logs)[1])
    shape, size, _ = calendar.fit(np.log(steady - foot))
    logs, heights = np.log((values - foot).clip(min=(steady.min() - foot) / 2)), shape.heights(len(values))
    cycle = calendar.means(np.log(steady - foot) - size * heights)
    rest = logs - size * heights - cycle
    noise = max(noise_of(rest), 1e-9 * abs(size))
    left = np.std(block_means(rest.clip(-3 * noise, 3 * noise)))
    # A scale that bends a leak would misplace its start, so a leak must leave noise alone.
    most = noise if shape.start == shape.top else 1.5 * noise / np.sqrt(block_bounds(len(values))[1])
    # A fault may have no noise at all.
    swings = np.std(cycle) > _LEAST_SWING * max(noise, misfit_of(rest[heights <= heights.min()]))
    # A flat line has no cycle to be scaled.
    if not (swings and np.ptp(values[heights <= heights.min()]) and left < min(_MOST_LEFT * abs(size), most)):
        return None
    # Of two cycles that differ, either might be at fault. It is the one in which the metric jumps.
    if shape.start == shape.top and not _jumps(logs, shape.start, size):
        return None
    if shape.stop < len(values) and not _jumps(logs, shape.stop, -size):
        return None
    mended = np.where(heights > 0, (values - foot) * np.exp(-size * heights) + foot, values)
    return Scaled(shape, abs(size) / noise, mended, np.exp(cycle) + foot)
