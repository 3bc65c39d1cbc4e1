"""Find the healthy rows that a series is judged against."""

from typing import Any

import numpy as np

from ..data.loading import load_one, load_source
from ..data.series import Series
from ..detectors.inputs import check_finite
from ..detectors.triage.repair import without_outliers

LEAST_REFERENCE_ROWS = 3


def load_reference(reference: Any, time_column: str | None = None, **reading: Any) -> list[Series]:
    """The healthy series in a path, a DataFrame, an array, a Series or a list of them."""
    if isinstance(reference, np.ndarray | Series) or hasattr(reference, "columns"):
        reference = [reference]
    if isinstance(reference, list | tuple):
        series = [load_one(one, time_column=time_column, **reading) for one in reference]
    else:
        source = load_source(reference, time_column=time_column, **reading)
        series = source.train or source.test
    if spoilt := [one.id for one in series if one.labels is not None and one.labels.any()]:
        raise ValueError(f"the reference must be healthy, but {spoilt[0]} has rows that are labelled as anomalous")
    if sum(map(len, series)) < LEAST_REFERENCE_ROWS:
        raise ValueError(f"the reference needs at least {LEAST_REFERENCE_ROWS} healthy rows")
    for one in series:
        check_finite(one.values)
    return series


def own_reference(series: Series) -> Series:
    """For a short series with no reference: its first half, less what most of its rows show to be wrong there."""
    if (half := len(series) // 2) < LEAST_REFERENCE_ROWS:
        raise ValueError(f"{len(series)} rows are too few to judge alone; give more, or a healthy reference")
    return Series("", without_outliers(series.values)[:half], series.names)


def reported_metrics(healthy: list[Series]) -> dict[str, float]:
    """The metrics that have a value in these named series, each with its median in the first that has one."""
    levels: dict[str, float] = {}
    for one in healthy:
        ordered, counts = np.sort(one.values[-1024:], axis=0), np.sum(~np.isnan(one.values[-1024:]), axis=0)
        middles = ordered[counts // 2, np.arange(len(counts))]
        levels = {name: float(own) for name, own, count in zip(one.names or (), middles, counts) if count} | levels
    return levels


def with_metrics_of(series: Series, other: Series) -> Series:
    """`other` with the metrics of `series`, in their order. One that it lacks is blank."""
    if not (series.names and other.names):
        if other.values.shape[1] != series.values.shape[1]:
            counts = f"the series has {series.values.shape[1]} metrics and the reference {other.values.shape[1]}"
            raise ValueError(f"{counts}; give both the same, or name their columns")
        values = other.values
    elif series.names == other.names:
        values = other.values
    else:
        columns = {name: column for column, name in enumerate(other.names)}
        values = other.values[:, [columns.get(name, 0) for name in series.names]]
        values[:, [name not in columns for name in series.names]] = np.nan
    return Series("", values, series.names, other.timestamps, interval=other.interval)
