"""Bring every metric to one scale, whatever its unit, offset and size."""

from typing import NamedTuple

import numpy as np

from ..windows import spread
from .robust import ENOUGH_ROWS, median

ROUNDING = 1e-14  # of a metric's size
_FARTHEST = 1e6  # deviations; beyond it, sums of squares leave the range of float32
_CHANGED = 20.0  # the deviations that any change of a constant metric stands for


class Units(NamedTuple):
    """Each metric's median and deviation. That of a constant metric is 0."""

    centre: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, robust: bool = False) -> "Units":
        """From rows with no blanks. With `robust`, the deviation is the median of the gaps that are not 0."""
        centre = median(values)
        with np.errstate(over="ignore"):
            gaps = np.abs(values - centre).clip(max=np.finfo(float).max)
        largest = gaps.max(axis=0)
        moves = largest > ROUNDING * np.abs(centre)
        if robust:
            sample = np.sort(spread(gaps, 2**12), axis=0)
            still = (sample <= ROUNDING * np.abs(centre)).sum(axis=0)
            middle = sample[(still + len(sample) - 1) // 2, np.arange(len(centre))]
            return cls(centre, moves * np.where(still < len(sample), middle, largest))
        gaps /= np.where(largest > 0, largest, 1)  # so that values near 1e300 can be squared
        return cls(centre, moves * largest * np.sqrt(np.einsum("ij,ij->j", gaps, gaps) / len(gaps)))

    def widened(self, rows: int, true_zero: bool) -> "Units":
        """Allow for a few rows understating how much a metric moves.

        Where 0 is known to mean none, a metric's size is a guide. Otherwise the deviation grows as Student's t does.
        """
        if true_zero:
            share = 0.15 / rows if rows < ENOUGH_ROWS else 0.01 * (self.deviation == 0)
            deviation = np.hypot(self.deviation, share * self.centre)
            return self._replace(deviation=np.where(deviation > 0, deviation, 1.0))
        if rows < ENOUGH_ROWS:
            return self._replace(deviation=self.deviation * (1 + 30 / max(rows - 1, 1) ** 2))
        return self

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Gaps from the centre in deviations, as float32."""
        constant = self.deviation == 0
        with np.errstate(over="ignore"):
            gaps = values - self.centre
            changed = np.abs(gaps[:, constant]) > ROUNDING * np.abs(self.centre[constant])
            gaps[:, constant] = _CHANGED * changed * np.sign(gaps[:, constant])
            gaps /= np.where(constant, 1, self.deviation)
        return gaps.clip(-_FARTHEST, _FARTHEST, out=gaps).astype(np.float32)

    def restore(self, standard: np.ndarray) -> np.ndarray:
        """Back in the metrics' own units."""
        return standard * self.deviation + self.centre
