"""What the methods that only rank causes share."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...data.series import Series
from ..base import Detector, Evidence, one_of
from ..inputs import as_series_list

ONLY_RANKS = "it ranks causes once for a whole series, and gives every row the same score"


def places(merits: np.ndarray) -> np.ndarray:
    """The same order as numbers from 0 to 1. NaN is last, and infinite merits tie."""
    ranks = np.unique(np.where(np.isnan(merits), -np.inf, merits), return_inverse=True)[1]
    return ranks / max(ranks.max(), 1)


class CauseFinder(Detector):
    """It is given a fault's rows, and ranks the metrics for all of them together. A method supplies `_merits`."""

    scaling: str = one_of("none", "metric", "row")

    _never_causal = "ranks causes from all rows of a fault"

    def _merits(self, fault: Series) -> np.ndarray:
        """One value for each metric, higher for the more to blame, and NaN for one that is ruled out."""
        raise NotImplementedError

    def _learn(self, data: Any) -> np.ndarray:
        series = as_series_list(data)
        self.components_, self.calls_ = series[0].components, series[0].calls
        values = super()._learn(series)
        self.notes_.append(ONLY_RANKS)
        return values

    def _series(self, values: np.ndarray) -> Series:
        """These rows with all that is known of the system. A metric of no known component stands for itself."""
        names = self.names_ or tuple(map(str, range(self.n_metrics_)))
        components = tuple(component or name for component, name in zip(self.components_ or names, names))
        return Series("", values, names, components=components, calls=self._series_calls or self.calls_)

    def _examine(self, values: np.ndarray, seen: bool) -> Evidence:
        alert = self._series_alert if self._series_alert in (self.names_ or ()) else None
        fault = replace(self._series(values), alert=alert)
        return Evidence(np.zeros(len(values)), lambda: np.tile(places(self._merits(fault)), (len(values), 1)))
