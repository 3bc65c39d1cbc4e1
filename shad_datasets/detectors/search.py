"""Choose a method's parameters without labels, by how well each choice finds anomalies that we put in ourselves."""

import time
from collections.abc import Callable
from typing import Self

import numpy as np

from ..data.aliases import ManySeries, OneSeries
from ..data.anomalies import inject
from ..data.series import Series
from ..metrics import auc_pr
from .adapters import adapt
from .base import Detector, Evidence
from .inputs import as_series, as_series_list, fill_missing
from .parameters import ParameterValues
from .registry import OwnDetector, candidates
from .stream import Stream

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 4096


def _shown(params: ParameterValues) -> str:
    return ", ".join(f"{name}={value}" for name, value in params.items())


class Search(Detector):
    """The detector that `build` makes from the best combination of `grid`, refitted on all the training rows.

    Candidates are fitted without the last 20% of the rows, and judged by their mean AUC-PR on copies of those rows,
    one with each of the `anomaly_types`. Fitted on a test series alone, they are judged on copies of that series.
    One that raises `ValueError` there, as for a window longer than those rows or a NaN score, is left out with a note.

    Attributes:
        build: Makes a new, unfitted detector, yours too, from one combination, given as a dict. A run pickles it.
        grid: Each parameter's values.
        anomaly_types: Those to put in. The default leaves out `global` and `contextual`, which last one row: they
            favour the shortest window, and real incidents mostly last longer.
        seed: Seeds the anomalies and, unless the grid has a `seed`, the candidates.
        smooth: Smooth the scores of every candidate.
        causal: Make every candidate causal.
        scaling: Not used, since each candidate scales as it was built to.
        chosen_: Once it is fitted, the best combination.
        best_: The fitted detector of that combination.

    Example:
        >>> search = Search(build=lambda params: get_detector("hbos", **params), grid={"n_bins": [3, 20]})
        >>> search.fit(np.sin(np.arange(600) / 5)).chosen_
        {'n_bins': 20}
    """

    build: Callable[[ParameterValues], OwnDetector]
    grid: dict[str, list[object]]
    anomaly_types: tuple[str, ...] = ("shapelet", "seasonal", "trend", "mix")

    @property
    def detector(self) -> Detector:
        """The first candidate, unfitted, to tell what kind of detector is searched."""
        return self._candidate(candidates(self.grid)[0])

    @property
    def handles_missing(self) -> bool:  # type: ignore[override]
        return bool(self.detector.handles_missing)

    def _candidate(self, params: ParameterValues) -> Detector:
        made = adapt(self.build(dict(params)))
        if "seed" not in params:
            made.seed = self.seed
        made.causal |= self.causal
        made.smooth |= self.smooth
        return made

    def _choose(self, train: list[Series] | None, held_out: Series) -> Detector:
        if not self.anomaly_types:
            raise ValueError("anomaly_types is empty; a search needs at least one")
        rng, values = np.random.default_rng(self.seed), fill_missing(held_out.values[-_MOST_HELD_OUT:])
        trials = [inject(values, kind, rng) for kind in self.anomaly_types]

        def merit(params: ParameterValues) -> float:
            detector = self._candidate(params)
            score = detector.fit(train).score if train else detector.fit_score
            found = [auc_pr(cells.any(axis=1), score(Series("", own, held_out.names))) for own, cells in trials]
            return float(np.mean(found))

        judged, self.notes_ = [], []
        for params in candidates(self.grid):
            try:
                judged.append((merit(params), params))
            except ValueError as error:
                self.notes_.append(f"the search left out {_shown(params)}: {error}")
        if not judged:
            raise ValueError(f"no candidate could be judged; {self.notes_[0]}")
        _, self.chosen_ = max(judged, key=lambda pair: pair[0])
        return self._candidate(self.chosen_)

    def _finish(self, choosing_seconds: float) -> None:
        self._start_afresh()
        self.notes_ = [f"the search chose {_shown(self.chosen_)}", *self.notes_, *self.best_.notes_]
        self.fit_seconds_ = choosing_seconds + self.best_.fit_seconds_

    def fit(self, series: "ManySeries") -> Self:
        started, train = time.perf_counter(), as_series_list(series)
        held = max(1, round(_HELD_OUT_SHARE * sum(map(len, train))))
        # Of many series, the last is held out whole.
        rest = train[:-1] + ([train[-1].rows(None, -held)] if len(train[-1]) > held else [])
        self.best_ = self._choose(rest, train[-1].rows(-held, None))
        choosing = time.perf_counter() - started
        self.best_.fit(train)
        self._finish(choosing)
        return self

    def fit_examine(self, series: "OneSeries") -> Evidence:
        started = time.perf_counter()
        self.best_ = self._choose(None, as_series(series))
        choosing = time.perf_counter() - started
        evidence = self.best_.fit_examine(series)
        self._finish(choosing)
        self._own_scores = evidence.scores.copy()
        return evidence

    def examine(self, series: "OneSeries", seen: bool = False) -> Evidence:
        return self.best_.examine(series, seen) if hasattr(self, "best_") else super().examine(series)

    def training_scores(self) -> np.ndarray:
        self._check_fitted()
        return self.best_.training_scores()

    def stream(self) -> Stream:
        self._check_fitted()
        stream = self.best_.stream()
        stream.detector.threshold_ = self.threshold_
        return stream
