"""`triage` as a detector: its parameters, and the way from series to its model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...data.series import Series
from ..base import Detector, Evidence, one_of
from ..following import Follower
from ..inputs import as_series_list, parts_of
from .cycles import Clock
from .model import Model, Recording
from .robust import ENOUGH_ROWS
from .shad_traits import shad_traits
from .traits import Traits

PARTS = (
    *("blanks", "frozen", "counters", "forecast", "backcast", "cycle", "level", "relations", "far"),
    *("time", "hierarchy", "peers", "graph", "alert"),
)
_OUTAGE_HEIGHT = 1.25  # thresholds, at which a plain fault holds the causal score
SHORT_REFERENCE = f"with under {ENOUGH_ROWS} rows to learn from, only levels and blanks were compared"


def traits_of(series: Series, hierarchy: Mapping[str, str] | None) -> Traits:
    """What is known of a series before its rows are seen."""
    return _placed(series, hierarchy)._replace(calls=tuple(series.calls or ()))


def _placed(series: Series, hierarchy: Mapping[str, str] | None) -> Traits:
    """Components come from `hierarchy`, else from SHAD's catalog, else from the series or its metrics' names."""
    width, known = series.values.shape[1], shad_traits(series.names)
    if hierarchy is not None:
        given = Traits.of(series.names, width, hierarchy)
        return known._replace(hierarchy=given.hierarchy) if known else given
    if known:
        return known
    if series.components and any(series.components):
        names = series.names or tuple(map(str, range(width)))
        return Traits.of(names, width, dict(zip(names, series.components)))
    return Traits.of(series.names, width, None)


def check_hierarchy(hierarchy: Any) -> None:
    places = {} if hierarchy is None else hierarchy
    if not isinstance(places, Mapping) or not all(isinstance(place, str) for place in places.values()):
        raise ValueError("a hierarchy maps each metric to its component, as in {'reads': 'web1/disk0'}")


class Triage(Detector):
    """For any telemetry, with one set of defaults.

    Args:
        causal: Use only a row and earlier ones for its score, and learn slow drift on the way. A plain fault then holds
            the score above `threshold_` for as long as it lasts. Otherwise it looks ahead, to the end of the series.
        hierarchy: Each metric's component, as in `{"reads": "web1/disk0"}`. By default the series tells.
        without: One or more of `PARTS` to leave out.

    Example:
        >>> scores = get_detector("triage").fit([healthy]).score(today)
    """

    scaling: str = one_of("none", "metric", "row")
    hierarchy: dict[str, str] | None = None
    without: str | tuple[str, ...] = ()

    handles_missing = True

    def check_parameters(self) -> None:
        super().check_parameters()
        if unknown := [part for part in self._left_out if part not in PARTS]:
            raise ValueError(f"triage has no part {unknown[0]!r}; it has {', '.join(PARTS)}")
        check_hierarchy(self.hierarchy)

    @property
    def _left_out(self) -> tuple[str, ...]:
        return (self.without,) if isinstance(self.without, str) else tuple(self.without)

    @property
    def uses_graph(self) -> bool:
        return not {"graph", "hierarchy"} & set(self._left_out)

    @property
    def uses_alert(self) -> bool:
        """Which rows the alert is about cannot be told before the last, so a causal one does without."""
        return not (self.causal or {"alert", "hierarchy"} & set(self._left_out))

    def _learn(self, data: Any) -> np.ndarray:
        self.check_parameters()
        series = as_series_list(data)
        self.traits_, self.interval_ = traits_of(series[0], self.hierarchy), series[0].interval
        self.seconds_per_row_ = series[0].seconds_per_row()
        if not self.uses_graph:
            self.traits_ = self.traits_._replace(calls=())
        values = super()._learn(series)
        if self.causal:
            self.live_.floor = max(_OUTAGE_HEIGHT * self._threshold_from_training(), 1.0)
        return values

    def _fit(self, values: np.ndarray, lengths: list[int]) -> None:
        reference = [Recording(part, Clock(self.interval_)) for part in parts_of(values, lengths)]
        left_out = (*self._left_out, "backcast") if self.causal else self._left_out
        self.model_ = Model(reference, self.traits_, without=left_out, alone=self._fitted_alone)
        if self.causal:
            from .live import LiveModel  # it needs numba, which is slow to import

            self.live_ = LiveModel(self.model_, reference)
        elif self.model_.short:
            self.notes_.append(SHORT_REFERENCE)

    def _follower(self, seen: bool) -> Follower:
        return replace(self.live_.follower(seen), interval=self.seconds_per_row_)

    def _examine(self, values: np.ndarray, seen: bool) -> Evidence:
        findings = self.model_.examine(Recording(values))
        if self.uses_graph and self._series_calls:
            findings = replace(findings, traits=findings.traits._replace(calls=tuple(self._series_calls)))
        if self.uses_alert and self.names_ and self._series_alert in self.names_:
            findings = replace(findings, alert=self.names_.index(self._series_alert))
        return Evidence(findings.scores, findings.attributions)
