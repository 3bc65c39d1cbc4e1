"""TAB's five characteristics of a series: trend, seasonality, stationarity, shifting and transition."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy import fft, linalg
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from .series import Series

# Trend and seasonality are flagged as in TFB (Qiu et al., 2024). Neither paper gives a cut-off for the last two.
CUT_OFFS = {"trend": 0.85, "seasonality": 0.9, "stationarity": 0.5, "shifting": 0.25, "transition": 0.1}
MAX_ROWS, _MAX_METRICS, _MAX_CELLS = 2**14, 32, 2**16
_LEAST_ROWS = 16
_CALENDAR = (4, 7, 12, 24, 48, 52, 96, 144, 168, 336, 672, 1008, 1440)


class Characteristics(NamedTuple):
    """What `characteristics` returns. Each is a mean over the series' metrics.

    Attributes:
        trend: The strength of the trend under STL, from 0 to 1.
        seasonality: The strength of the strongest period, from 0 to 1.
        stationarity: The share of metrics that pass the augmented Dickey-Fuller test at 5%.
        shifting: How far from the middle of the series its high values lie, from 0 to 1.
        transition: How regular the moves between low, middle and high values are.

    Example:
        >>> characteristics(np.sin(np.arange(480) * 2 * np.pi / 24)).seasonality > 0.9
        True
    """

    trend: float
    seasonality: float
    stationarity: float
    shifting: float
    transition: float

    @property
    def flags(self) -> list[str]:
        """The names of those that reach their cut-off: 0.85, 0.9, 0.5, 0.25 and 0.1, in the order above."""
        return [name for name, value in self._asdict().items() if value >= CUT_OFFS[name]]


def _periods(values: np.ndarray) -> list[int]:
    """The calendar's periods and the three strongest of the spectrum. One within 5% of the calendar's becomes it."""
    power = np.abs(fft.rfft(values))
    peaks = np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:])) + 1
    peaks = peaks[4 * peaks <= len(values)]
    strongest = np.rint(len(values) / peaks[power[peaks].argsort()[-3:]]).astype(int).tolist()
    own = [period for period in strongest if not any(abs(period - usual) <= 0.05 * usual for usual in _CALENDAR)]
    return sorted(period for period in {*_CALENDAR, *own} if period < max(len(values) / 3, 12))


def strengths(values: np.ndarray, period: int) -> tuple[float, float]:
    """Seasonality and trend under STL with statsmodels' default spans, each smoothed at a tenth of its span."""
    from statsmodels.tsa.seasonal import STL

    jumps = {"trend_jump": max(1, period // 6), "low_pass_jump": max(1, period // 10)}
    parts = STL(values, period, **jumps).fit(inner_iter=2)
    totals = (np.var(part + parts.resid) for part in (parts.seasonal, parts.trend))
    seasonality, trend = (max(0.0, 1 - parts.resid.var() / total) if total > 1e-12 else 0.0 for total in totals)
    return seasonality, trend


def adf_p_value(values: np.ndarray) -> float:
    """The augmented Dickey-Fuller test, with a constant and lags chosen by AIC. One factorisation serves them all."""
    from statsmodels.tsa.adfvalues import mackinnonp

    def factor(lags: int) -> np.ndarray:
        """R of the columns: constant, level, the last changes, and the change to predict."""
        changes = sliding_window_view(np.diff(values), lags + 1)[:, ::-1]
        design = np.column_stack([np.ones(len(changes)), values[lags:-1], changes[:, 1:], changes[:, 0]])
        # The ridge lets an exactly predictable series through.
        return linalg.cholesky(design.T @ design + 1e-11 * len(design) * np.eye(lags + 3), upper=True)

    most = min(len(values) // 2 - 2, int(np.ceil(12 * (len(values) / 100) ** 0.25)))
    squares = np.cumsum(factor(most)[::-1, -1] ** 2)[::-1][2:]
    lags = int(np.argmin((len(values) - 1 - most) * np.log(squares) + 2 * np.arange(most + 1)))
    root = factor(lags)
    level = linalg.inv(root[:-1, :-1])[1]
    error = root[-1, -1] / np.sqrt(len(values) - 3 - 2 * lags) * np.linalg.norm(level)
    return float(mackinnonp(level @ root[:-1, -1] / error))


def shifting(values: np.ndarray) -> float:
    """How far from the middle of the series its high values lie: catch22's DN_OutlierInclude_p_001_mdrmd, unsigned."""
    order, rows = np.argsort(-values), len(values)
    counts = np.searchsorted(-values[order], -np.arange(int(values.max() / 0.01) + 1) * 0.01, "right")
    # The highest levels are left out, where under 2% of the values above the mean remain.
    counts = counts[: max(1, np.count_nonzero((counts - 1) > 0.02 * counts[0]))]
    distinct, repeats = np.unique(counts, return_counts=True)
    middles = np.array([np.median(order[:count]) + 1 for count in distinct])
    return float(abs(np.median(middles.repeat(repeats)) / (rows / 2) - 1))


def transition(values: np.ndarray) -> float:
    """How regular the moves between low, middle and high are: catch22's SB_TransitionMatrix_3ac_sumdiagcov."""
    correlations = fft.irfft(np.abs(fft.rfft(values, 2 * len(values))) ** 2)[: len(values)]
    sparse = values[:: int(np.argmax(correlations <= 0)) or len(values)]
    if len(sparse) < 2:
        return 0.0
    levels = np.quantile(sparse, (1 / 3, 2 / 3), method="hazen").searchsorted(sparse)
    moves = np.bincount(3 * levels[:-1] + levels[1:], minlength=9).reshape(3, 3) / (len(sparse) - 1)
    return float(moves.var(axis=0, ddof=1).sum())


def _of_metric(column: np.ndarray) -> Characteristics:
    values = (column - column.mean()) / column.std(ddof=1)
    seasonality, trend = max(strengths(values, period) for period in _periods(values))
    return Characteristics(trend, seasonality, adf_p_value(values) <= 0.05, shifting(values), transition(values))


def characteristics(series: Series | ArrayLike) -> Characteristics:
    """TAB's five characteristics of a series. Blanks and constant metrics are left out.

    It reads the last 16,384 rows of at most 32 metrics, evenly chosen, and of fewer if that is over 65,536 values.

    Args:
        series: A Series or a `(time, metric)` array, of 16 rows or more.

    Returns:
        The five figures, with `flags` for those that are pronounced.

    Example:
        >>> rising = np.arange(200) + np.random.default_rng(0).normal(size=200)
        >>> "trend" in characteristics(rising).flags
        True
    """
    values = np.asarray(series, dtype=np.float64)[-MAX_ROWS:]
    if len(values) < _LEAST_ROWS:
        raise ValueError(f"characteristics need at least {_LEAST_ROWS} rows, not {len(values)}")
    columns = [column[np.isfinite(column)] for column in values.reshape(len(values), -1).T]
    columns = [own for own in columns if len(own) >= _LEAST_ROWS and own.std() > 1e-10 * abs(own.mean())]
    if not columns:
        return Characteristics(0.0, 0.0, 1.0, 0.0, 0.0)
    chosen = np.linspace(0, len(columns) - 1, min(len(columns), _MAX_METRICS, _MAX_CELLS // len(values))).astype(int)
    return Characteristics(*np.mean([_of_metric(columns[position]) for position in chosen], axis=0).tolist())
