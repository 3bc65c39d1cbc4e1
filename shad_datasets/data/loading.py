"""One way in for every kind of data."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from .aliases import Data, SeriesOptions, Split, Words
from .collections import COLLECTIONS
from .formats.columns import Recording
from .formats.containers import STANDARD_INPUT
from .formats.folders import assemble, pair, report_notes, report_unread
from .formats.options import ReadOptions, as_words
from .formats.plain import from_table
from .formats.prepared_tasks import to_source
from .formats.registry import FORMATS, format_of, read_path
from .formats.table import frame_table
from .selection import change_series, keep_metrics, select
from .series import Series, Source, Task
from .shad.reading import are_shad_series, from_arrow, in_catalog_form
from .shad.release import as_source
from .splits import single_metrics, split_source


def load_source(
    data: Data,
    *,
    time_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    series_column: str | None = None,
    metric_columns: Words = None,
    anomalous: str | int | Sequence[str | int] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    decimal: Literal[".", ","] | None = None,
    header: bool | None = None,
    split: Split = None,
    univariate: bool = False,
    having: Words = None,
    anomaly_type: Words = None,
) -> Source:
    """A data set with its tasks.

    A table needs the first nine keywords only where its names and contents leave something open, and then an error
    or a note says which.

    Args:
        data: A path, `-` for standard input, a name from `list_datasets()`, a DataFrame, a `datasets` object, Tasks
            or Series. A name is downloaded once, unless a file or folder here has that name.
        time_column: The column with the times.
        label_column: The column that marks the anomalies.
        split_column: A column that says `train` or `test`.
        series_column: A column that says which of several series, such as hosts, a row belongs to.
        metric_columns: The columns to take as metrics, and no others.
        anomalous: The label's values that mark an anomaly. All others are normal.
        date_order: How a date such as 04/01/17 is meant.
        decimal: The decimal mark. The other one then groups thousands.
        header: Whether the first row names the columns.
        split: A share or a number of training rows, or `none`. Without it, series that have no split of their own
            stay whole until a protocol cuts them.
        univariate: Make a series of each metric.
        having: Keep the series with all these `characteristics`, such as `trend`.
        anomaly_type: Keep the series of any of these types, such as `seasonal`.

    Returns:
        The Source. Its `unread` lists any files that could not be read.

    Example:
        >>> table = pd.DataFrame({"cpu": [20, 21, 19, 22, 95, 20], "state": ["up", "up", "up", "up", "down", "up"]})
        >>> table.to_csv("host.csv", index=False)
        >>> source = load_source("host.csv", label_column="state", anomalous="down", split=0.5)
        >>> source.test[0].names, source.test[0].labels.tolist()
        (('cpu',), [0, 1, 0])
    """
    columns = (time_column, label_column, split_column, series_column)
    options = ReadOptions(*columns, as_words(metric_columns), as_words(anomalous), date_order, decimal, header)
    source = _read(data, options)
    source = keep_metrics(source, options.metrics) if options.metrics else source
    source = source if split is None else split_source(source, split)
    source = single_metrics(source) if univariate else source
    source = select(split_source(source), having, anomaly_type) if having or anomaly_type else source
    if isinstance(data, str | os.PathLike) and Path(data) != STANDARD_INPUT:
        given = dict(zip(("time_column", "label_column", "split_column", "series_column"), columns))
        given |= {"date_order": date_order, "decimal": decimal, "split": None if split is None else str(split)}
        lists = {
            "metric_columns": metric_columns,
            "anomalous": anomalous,
            "having": having,
            "anomaly_type": anomaly_type,
        }
        given |= {name: ",".join(as_words(words)) or None for name, words in lists.items()}
        reading = {"data": os.fspath(data), **given, "header": header, "univariate": univariate or None}
        object.__setattr__(source, "reading", {name: value for name, value in reading.items() if value is not None})
    return source


def load_one(data: Any, **options: Any) -> Series:
    """The one series of a file, a DataFrame or an array, whole."""
    if isinstance(data, np.ndarray):
        return Series("series", data)
    if isinstance(data, Series):
        return data
    source = split_source(load_source(data, **options), "none")
    if (count := len(source.test) + len(source.unread)) != 1:
        raise ValueError(f"{source.name}: it holds {count} series; give one file")
    return source.test[0]


def load_series(data: Data, split: str | None = None, **options: Unpack[SeriesOptions]) -> list[Series]:
    """The series of anything that `load_source` reads.

    Args:
        data: As for `load_source`.
        split: Only this split's series, such as `train` or `test`. Data without a split is then cut in half.
        **options: The other keywords of `load_source`.

    Returns:
        The series, those for training first.

    Example:
        >>> first = load_series(generate_anomalies(series=2, rows=200, metrics=3), "test")[0]
        >>> first.id, first.values.shape
        ('global-0', (100, 3))
    """
    source = load_source(data, **options)
    series = list(source if split is None else split_source(source))
    splits = {one.split for one in series}
    if split is not None and split not in splits:
        raise ValueError(f"there is no split {split!r}; there are: {', '.join(sorted(map(str, splits)))}")
    return [one for one in series if split in (None, one.split)]


def is_shad(path: Path) -> bool:
    """Whether a folder is SHAD's release, or prepared from it."""
    return format_of(path) in ("shad", "prepared-shad")


def names_collection(data: Any) -> bool:
    """Whether it is a public data set's name, which no file or folder here has."""
    return isinstance(data, str) and data.lower() in COLLECTIONS and not Path(data).exists()


def _read(data: Any, options: ReadOptions) -> Source:
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        source = _read_name(str(data), options) if names_collection(data) else _read_path(Path(data), options)
        report_unread(source)
        return source
    if hasattr(data, "with_format"):
        splits = data.values() if isinstance(data, Mapping) else [data]
        batches = [batch for split in splits for batch in split.with_format("arrow").iter(batch_size=64)]
        if batches and "task" in batches[0].column_names:
            return to_source(batches)
        return as_source(series for batch in batches for series in from_arrow(batch))
    if hasattr(data, "iloc") and data.ndim == 1:  # a pandas Series
        data = data.to_frame()
    if hasattr(data, "columns"):
        recording = from_table(frame_table(data), "series", options)
        report_notes("the DataFrame", [recording])
        return _recognised(assemble("custom", [recording]))
    items = list(data) if isinstance(data, list | tuple) else [data]
    if items and all(isinstance(item, Task) for item in items):
        return Source("custom", items)
    if items and all(isinstance(item, Series) for item in items):
        return _regroup(items)
    raise TypeError(f"cannot read series from {type(data).__name__}: pass a path, a DataFrame, a dataset or Series")


def _recognised(source: Source) -> Source:
    return change_series(source, in_catalog_form)


def _regroup(series: list[Series]) -> Source:
    """The tasks that `load_series` flattened."""
    if are_shad_series(series):
        return as_source(series)
    recordings = [Recording(one) for one in series]
    if all(one.split is None for one in series):
        return assemble("custom", recordings)
    train = [one for one in recordings if one.series.split == "train"]
    return Source("custom", pair(train, [one for one in recordings if one.series.split != "train"]))


def _read_name(name: str, options: ReadOptions) -> Source:
    from .collection_cache import load_collection

    if replace(options, metrics=()) != ReadOptions():
        raise ValueError(f"{name} is read as its authors laid it out, so leave out the options for columns")
    return load_collection(name.lower())


def _read_path(path: Path, options: ReadOptions) -> Source:
    if path == STANDARD_INPUT:
        return _recognised(FORMATS["tables"].read(path, options))
    if not (path := path.expanduser()).exists():
        if path.name == "shad":
            advice = "; run `shad prepare` or `shad demo`, or pass --data"
        elif near := get_close_matches(str(path).lower(), COLLECTIONS, 1, 0.65):
            advice = f"; did you mean the data set {near[0]}? See `shad list --datasets`"
        else:
            advice = ""
        raise FileNotFoundError(f"{path}: there is no such file or folder{advice}")
    return _recognised(read_path(path, options))
