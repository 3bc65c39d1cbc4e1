"""The contract that every detector keeps."""

import copy
import time
import warnings
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .. import __version__
from ..data.aliases import ManySeries, OneSeries
from ..data.series import Series
from ..metrics.thresholds import find_threshold, score_quantiles
from .evidence import Evidence
from .following import Follower, Trailing
from .inputs import SCALINGS, Scale, aligned, as_series, as_series_list, check_finite, fill_missing, scale_rows
from .look_ahead import check_causal
from .parameters import Parameters, bounded, one_of
from .smoothing import smooth_scores
from .stream import Stream

_THRESHOLD_ROWS = 4096  # enough for the 99th percentile


def _threshold_sample(train: list[Series], most_rows: int) -> list[Series]:
    """Copies of the last rows of evenly chosen training series."""
    count = max(1, min(len(train), _THRESHOLD_ROWS * len(train) // sum(map(len, train))))
    # A series too short for the method's window has taught it nothing, and cannot be scored.
    longest = max(map(len, train))
    usable = [series for series in train if 2 * len(series) >= longest]
    return [replace(series, values=series.values[-most_rows:].copy()) for series in usable[:: -(-len(usable) // count)]]


class Detector(Parameters):
    """What every detector is. `get_detector` makes one, also around an object of your own.

    Its public methods check, fill and scale their input. A subclass supplies `_fit` and `_examine`, and its annotated
    attributes become keyword parameters, beside these four.

    Attributes:
        scaling: `metric` for a z-score fitted with the detector, `row` for one across each row, as TSB-AD does, or
            `none`. Methods differ in their default.
        seed: Seeds all that is random in it.
        smooth: Pass the scores through the standard smoothing, which looks ahead unless the detector is `causal`.
        causal: A row's score uses only that row and earlier ones, and `stream` scores rows as they arrive.

    Example:
        >>> healthy, today = np.random.default_rng(0).normal(size=(2, 200, 3))
        >>> today[150, 2] = 20
        >>> detector = get_detector("zscore").fit(healthy)
        >>> int(detector.score(today).argmax()), int(detector.predict(today)[150])
        (150, 1)
        >>> int(detector.attribute(today)[150].argmax())
        2
        >>> detector.examine(today).scores.shape, detector.training_scores().shape
        ((200,), (200,))

        Without healthy data, a series is judged against itself:

        >>> int(detector.fit_score(today).argmax())
        150
        >>> detector.fit_examine(today).attribute().shape
        (200, 3)
    """

    scaling: str = one_of(*SCALINGS)
    seed: int = bounded(0, 0, 2**32 - 1)
    smooth: bool = False
    causal: bool = False

    handles_missing: ClassVar[bool] = False
    threshold_rows: ClassVar[int] = 4 * _THRESHOLD_ROWS  # the most of one series that are scored for the threshold
    _scales_rows_itself: ClassVar[bool] = False
    _never_causal: ClassVar[str | None] = None  # why the method cannot do without later rows

    if TYPE_CHECKING:  # or they would be taken for parameters
        _threshold: float | None = None
        _own_scores: np.ndarray | None = None
        _fitted_alone: bool = False  # on the series that it judges, which may hold faults
        _series_alert: str | None = None  # these two came with the series that is being judged
        _series_calls: tuple[tuple[str, str], ...] | None = None

    def _fit(self, values: np.ndarray, lengths: list[int]) -> None:
        """Learn from series of these lengths, laid end to end."""
        raise NotImplementedError

    def _examine(self, values: np.ndarray, seen: bool) -> Evidence:
        """Judge one series. `seen` says that its rows were among those fitted on."""
        raise NotImplementedError

    @property
    def past_rows(self) -> int | None:
        """How many earlier rows `_examine` needs for a row's causal score. None if the method does not say."""
        return None

    def _follower(self, seen: bool) -> Follower:
        """What scores one series causally. A method that carries other state than its last rows supplies its own."""
        kept = self.past_rows or 0
        return Trailing(partial(self._examine, seen=seen), kept, copies=kept)

    @property
    def _streams(self) -> bool:
        return self.past_rows is not None or type(self)._follower is not Detector._follower

    @property
    def _known_causal(self) -> bool:
        """Whether the contract tests vouch for it. Any other detector is put to the test when it is fitted."""
        return type(self).__module__.startswith(f"{__package__}.")

    def check_parameters(self) -> None:
        """Raise ValueError for a parameter that is out of range, or a `causal` that the method cannot keep.

        Example:
            >>> get_detector("zscore").set_params(scaling="log").check_parameters()
            Traceback (most recent call last):
            ValueError: scaling must be one of metric, row, none, not 'log'
        """
        super().check_parameters()
        if self.causal and self._never_causal:
            raise ValueError(f"{type(self).__name__} cannot be causal: it {self._never_causal}; choose another method")

    def fit(self, series: "ManySeries") -> Self:
        """Learn what is normal, and forget any earlier fit.

        Args:
            series: One or more series with the same metrics, taken to be healthy. Their labels are never read.

        Returns:
            The same detector.
        """
        self._fitted_alone = False
        self._learn(series)
        if self.causal and not self._known_causal:
            check_causal(self, self.threshold_sample_[0])
        return self

    def score(self, series: "OneSeries") -> np.ndarray:
        """Say how anomalous each row is.

        Args:
            series: With the metrics that the detector was fitted on. Named ones may be in another order.

        Returns:
            One value for each row, higher for the more anomalous.
        """
        return self.examine(series).scores

    def attribute(self, series: "OneSeries") -> np.ndarray:
        """Say which metrics are to blame.

        Args:
            series: With the metrics that the detector was fitted on. Named ones may be in another order.

        Returns:
            `(time, metric)`, higher for the more to blame, in the series' own column order.

        Raises:
            NotImplementedError: The method gives no attributions.
        """
        attribute = self.examine(series).attribute
        if attribute is None:
            raise NotImplementedError(f"{self!r} gives no attributions")
        return attribute()

    def predict(self, series: "OneSeries") -> np.ndarray:
        """Raise the alarms that a run grades.

        Args:
            series: With the metrics that the detector was fitted on. Named ones may be in another order.

        Returns:
            1 for each row whose score is above `threshold_`, and 0 for the rest.
        """
        self._check_fitted()
        threshold = self.threshold_
        return (self.score(series) > threshold).astype(int)

    @property
    def threshold_(self) -> float:
        """The score above which a row raises an alarm. It is worked out when first asked for, and can be set.

        After `fit` it is the 99th percentile of the scores on training rows. After `fit_score` it is three robust
        deviations above the median of that series' scores.
        """
        if not hasattr(self, "fit_seconds_"):
            raise AttributeError(f"{type(self).__name__} is not fitted, so it has no threshold_; call fit first")
        if self._threshold is None:
            own = self._own_scores
            self._threshold = self._threshold_from_training() if own is None else find_threshold(own).value
        return self._threshold

    @threshold_.setter
    def threshold_(self, value: float) -> None:
        self._check_fitted()
        self._threshold = find_threshold(None, float(value)).value

    def _threshold_from_training(self) -> float:
        return find_threshold(None, "auto", score_quantiles(self.training_scores())).value

    def training_scores(self) -> np.ndarray:
        """Score a sample of the training rows, from which the threshold comes.

        Returns:
            The scores of evenly chosen training series, laid end to end. Of a long one, only the last rows count.
        """
        self._check_fitted()
        return np.concatenate([self.examine(series, seen=True).scores for series in self.threshold_sample_])

    def stream(self) -> Stream:
        """Start to score one series as its rows arrive. The detector must be `causal`, and fitted.

        Returns:
            A `Stream`, whose `score(rows)` gives what `score` gives those rows on everything so far. It works with the
            detector as it is now, whatever is fitted later.

        Example:
            >>> healthy = np.random.default_rng(0).normal(size=(200, 2))
            >>> stream = get_detector("zscore", causal=True).fit(healthy).stream()
            >>> stream.predict([[0, 0], [0, 20]])
            array([0, 1])
        """
        self._check_fitted()
        if not self.causal:
            raise ValueError("a stream has no later rows to use; make the detector with causal=True, and fit it")
        if not self._streams:
            raise ValueError(
                "a stream would have to keep every row for this detector; give it an update method, or an attribute "
                "past_rows that says how many earlier rows a score needs"
            )
        return Stream(copy.copy(self))

    def fit_score(self, series: "OneSeries") -> np.ndarray:
        """Score a series against itself. A row is not its own neighbour. The fit sees all rows, even if `causal`.

        Args:
            series: One series, which may hold faults. It replaces any earlier fit.

        Returns:
            One value for each row, higher for the more anomalous.
        """
        return self.fit_examine(series).scores

    def fit_examine(self, series: "OneSeries") -> Evidence:
        """As `fit_score`, with attributions from the same pass.

        Args:
            series: One series, which may hold faults. It replaces any earlier fit.

        Returns:
            `.scores` and `.attribute()`.
        """
        self._fitted_alone = True
        values = self._learn([series])
        if self.causal:
            evidence = self.examine(as_series(series, in_any_order=True), seen=True)
        else:
            evidence = self._smoothed(self._examine(values, seen=True).in_order(None, None))
        self._own_scores = evidence.scores.copy()
        return evidence

    def examine(self, series: "OneSeries", seen: bool = False) -> Evidence:
        """Scores and attributions from one pass.

        Args:
            series: With the metrics that the detector was fitted on. Named ones may be in another order.
            seen: Whether its rows were among those fitted on, so that none counts as its own neighbour.

        Returns:
            `.scores` and `.attribute()`.
        """
        series = as_series(series)
        self._check_fitted()
        self._series_alert, self._series_calls = series.alert, series.calls
        values = aligned(series, self.names_, self.n_metrics_)
        if self.causal:
            check_finite(values)
            return Stream(self, seen).advance(values).in_order(self.names_, series.names)
        evidence = self._examine(self._scaled(self._filled(values)), seen)
        return self._smoothed(evidence.in_order(self.names_, series.names))

    def _check_fitted(self) -> None:
        if not hasattr(self, "fit_seconds_"):
            raise ValueError(f"{type(self).__name__} is not fitted; call fit or fit_score first")

    def _smoothed(self, evidence: Evidence) -> Evidence:
        return evidence._replace(scores=smooth_scores(evidence.scores)) if self.smooth else evidence

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "fit_seconds_" in state and (version := state.get("version_")) != __version__:
            warnings.warn(
                f"this {type(self).__name__} was fitted by shad-datasets {version or 'of an earlier version'}, and "
                f"this is {__version__}, so it may fail or score otherwise; fit it again",
                stacklevel=2,
            )

    def _start_afresh(self) -> None:
        self.__dict__.pop("fit_seconds_", None)
        self.version_ = __version__
        self._threshold = self._own_scores = None

    def _learn(self, data: "ManySeries") -> np.ndarray:
        started = time.perf_counter()
        self._start_afresh()
        self.check_parameters()
        series = as_series_list(data)
        self.names_, self.n_metrics_ = series[0].names, series[0].values.shape[1]
        self._series_alert, self._series_calls = series[0].alert, None
        self.notes_: list[str] = []
        parts = [self._filled(aligned(one, self.names_, self.n_metrics_)) for one in series]
        # Scaling copies; without it the detector must not keep a view of the caller's array.
        values = parts[0] if len(parts) == 1 and self.scaling == "metric" else np.concatenate(parts)
        lengths = [len(part) for part in parts]
        del parts
        self.threshold_sample_, self.last_row_ = _threshold_sample(series, self.threshold_rows), values[-1].copy()
        self.scale_ = (
            Scale.of(fill_missing(values) if self.handles_missing else values) if self.scaling == "metric" else None
        )
        values = self._scaled(values)
        self._fit(values, lengths)
        self.fit_seconds_ = time.perf_counter() - started
        return values

    def _filled(self, values: np.ndarray) -> np.ndarray:
        if self.handles_missing:
            check_finite(values)
            return np.ascontiguousarray(values)
        return np.ascontiguousarray(fill_missing(values))

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if self.scale_ is not None:
            return self.scale_.apply(values)
        return scale_rows(values) if self.scaling == "row" and not self._scales_rows_itself else values

    def _capped(self, parameter: str, available: int) -> int:
        """A count, lowered to what the data allows, with a note for the result."""
        wanted: int = getattr(self, parameter)
        if wanted > available:
            self.notes_.append(f"{parameter} capped at {available} (from {wanted})")
        return min(wanted, available)
