"""What a detector is given, as arrays: series, their blanks, and their scale."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..data.series import REORDERED, Series
from ..metrics.checks import as_numbers

FILL_POLICY = "forward, backward, zero"
SCALINGS = ("metric", "row", "none")
_CLIP = 1e6  # deviations; beyond it, squares of squares leave the range of float32


def as_series(data: Any, in_any_order: bool = False) -> Series:
    """What a method may see of a Series, a DataFrame, a dataset's row or an array."""
    if isinstance(data, Series):
        return data.blinded()
    if isinstance(data, Mapping):
        data = data["values"]
    elif hasattr(data, "columns"):
        return _frame_series(data, in_any_order).blinded()
    return Series("given", as_numbers(data, "values"))


def _frame_series(frame: Any, in_any_order: bool) -> Series:
    """A DataFrame as `diagnose` reads it: its times and labels are no metrics."""
    from ..data.formats.columns import is_plain_metric_name
    from ..data.formats.components import components_of
    from ..data.formats.options import ReadOptions
    from ..data.formats.plain import from_table
    from ..data.formats.table import frame_table

    names = tuple(map(str, frame.columns))
    if all(dtype.kind in "biuf" for dtype in frame.dtypes) and all(map(is_plain_metric_name, names)):
        values = frame.to_numpy(dtype=np.float64, na_value=np.nan)
        times = frame.index.to_numpy("datetime64[ns]") if frame.index.dtype.kind == "M" else None
        if times is None or (times[1:] >= times[:-1]).all():
            components = components_of(names)
            return Series("given", values, names, times, components=tuple(components) if any(components) else None)
    # No column is judged by its labels, or the frames for `fit` and `score` could come out with different metrics.
    series = from_table(frame_table(frame), "given", ReadOptions(published=True)).series
    if not in_any_order and (REORDERED in series.flags or len(series) != len(frame)):
        raise ValueError(
            "the DataFrame does not have one row for each time, from old to new, so scores would not match its rows; "
            "sort it, or pass load_series(frame)[0], whose timestamps they match"
        )
    return series


def as_series_list(data: Any) -> list[Series]:
    """Training series, from a list of them, a `datasets` split, or one on its own."""
    if hasattr(data, "with_format"):
        from ..data.loading import load_series

        data = load_series(data)
    several = isinstance(data, list | tuple) or getattr(data, "ndim", 0) == 3
    series = [as_series(one, in_any_order=True) for one in (data if several else [data])]
    if not series:
        raise ValueError("there are no series to fit on")
    return series


def aligned(series: Series, names: tuple[str, ...] | None, width: int) -> np.ndarray:
    """The values, with their columns in the order of `names`."""
    values = series.values
    if names and series.names and names != series.names:
        if absent := [name for name in names if name not in series.names]:
            raise ValueError(f"the series lacks the metric {absent[0]}, which the detector was fitted on")
        if len(series.names) == width:
            values = values[:, [series.names.index(name) for name in names]]
    if values.shape[1] != width:
        raise ValueError(f"the series has {values.shape[1]} metrics, but the detector was fitted on {width}")
    return values


def parts_of(values: np.ndarray, lengths: list[int], last_rows: int | None = None) -> list[np.ndarray]:
    """The series that were laid end to end, or what lies of them in the last rows."""
    skipped = max(0, len(values) - (last_rows or len(values)))
    ends = np.cumsum(lengths)[:-1] - skipped
    return np.split(values[skipped:], ends[ends > 0])


def check_finite(values: np.ndarray) -> bool:
    """Whether there is no blank. An infinite value is an error."""
    if np.isfinite(values).all():
        return True
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise ValueError(f"the series is infinite in row {row}, column {column}")
    return False


def fill_missing(values: np.ndarray) -> np.ndarray:
    """Blanks filled forward, then backward, then with 0. The input is returned as it is if it has none."""
    if check_finite(values):
        return values
    blank = np.isnan(values)
    columns = np.flatnonzero(blank.any(axis=0))
    blank = blank[:, columns]
    sources = np.maximum.accumulate(np.where(blank, blank.argmin(axis=0), np.arange(len(values))[:, None]), axis=0)
    filled = values.copy()
    filled[:, columns] = np.nan_to_num(values[sources, columns], copy=False)
    return filled


class Scale(NamedTuple):
    """Each metric's mean and deviation."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Scale":
        mean = values.mean(axis=0)
        centred = values - mean
        deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(values))
        if (extreme := (deviation < 1e-150) | np.isinf(deviation)).any():  # their squares leave a float's range
            extreme &= centred.any(axis=0)  # flat metrics are common, and `hypot` is slow
            deviation[extreme] = np.hypot.reduce(centred[:, extreme] / np.sqrt(len(values)), axis=0, initial=0)
        # Rounding leaves a constant metric a tiny deviation, which would blow its last digit up to a signal.
        return cls(mean, np.where(deviation > 1e-10 * np.abs(mean), deviation, 1.0))

    def apply(self, values: np.ndarray) -> np.ndarray:
        scaled = values - self.mean
        scaled /= self.deviation
        return scaled.clip(-_CLIP, _CLIP, out=scaled)


def row_scale(mean: np.ndarray, mean_square: np.ndarray, count: int) -> np.ndarray:
    """The sample deviation of rows with these moments; 1 for a flat row."""
    if count < 2:
        raise ValueError("scaling='row' needs more than one value in a row")
    variance = (mean_square - mean**2) * (count / (count - 1))
    return np.sqrt(np.where(variance > 1e-14 * mean_square, variance, 1.0))


def scale_rows(values: np.ndarray) -> np.ndarray:
    """TSB-AD's scaling: each row across its own metrics."""
    mean, count = values.mean(axis=1), values.shape[1]
    return (values - mean[:, None]) / row_scale(mean, np.vecdot(values, values) / count, count)[:, None]
