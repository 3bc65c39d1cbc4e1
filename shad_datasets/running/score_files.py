"""Read scores and attributions that were made elsewhere. Nothing is padded, cut, filled or unpickled."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.aliases import Place, as_path
from ..data.formats.arrays import load_npy
from ..data.formats.clock import clock_columns, read_clock
from ..data.formats.containers import bare_path, open_table
from ..data.formats.delimited import UnclearHeaderError
from ..data.formats.folders import in_order, series_id
from ..data.formats.options import DATE_ORDERS, ReadOptions
from ..data.formats.table import Table, frame_table
from ..data.series import REORDERED, Series
from ..data.shad.reading import catalog_names

_ID_COLUMNS = ("series", "id", "series_id")
_SCORE_COLUMNS = ("score", "scores", "anomaly_score")
_ROW_COLUMNS = ("row", "index", "step")
_SUFFIXES = (".npy", ".csv", ".txt", ".tsv", ".parquet", ".xlsx")

Refusal = Callable[[str], ValueError]  # makes the error for a cause


def read_submission(given: Any, known: Mapping[str, Series], kind: str) -> dict[str, Any]:
    """`scores` or `attributions` by series id: from a dict, a folder with a file for each series, or one long table."""
    pairs: Iterable[tuple[Any, Any]]
    if isinstance(given, Mapping):
        pairs = given.items()
    elif isinstance(given, pd.DataFrame):
        table = frame_table(given)
        pairs = _split(table, known, kind, None if table.find(*_ID_COLUMNS) else _only_id("the DataFrame", known, kind))
    elif not isinstance(given, Place):
        raise TypeError(
            f"{kind} must be a dict from series id to values, a DataFrame or a path, not {type(given).__name__}"
        )
    elif not (path := as_path(given)).exists():
        raise FileNotFoundError(f"{path}: there is no such file or folder")
    elif path.is_dir():
        # An id with a slash in it has its file in a subfolder.
        folders = {path, *((path / id).parent for id in known if ".." not in id and not id.startswith("/"))}
        files = in_order(file for folder in folders for file in folder.glob("[!.]*"))
        files = [file for file in files if bare_path(file).suffix.lower() in _SUFFIXES]
        pairs = [(series_id(file, path), file) for file in files]
    elif path.suffix.lower() == ".npy" or not (table := _open(path)).find(*_ID_COLUMNS):
        named = series_id(path, path)
        pairs = [(named if named in known else _only_id(str(path), known, kind), path)]
    else:
        pairs = _split(table, known, kind)

    found: dict[str, Any] = {}
    for id, values in pairs:
        series = _find(str(id), known)
        if series.id in found:
            raise ValueError(f"series {series.id}: its {kind} are given twice")
        if isinstance(values, pd.Series | pd.DataFrame) and _can_match_times(values.index, series):
            values = values.iloc[_by_time(values.index.to_numpy("datetime64[ns]"), series, ValueError)]
        elif isinstance(given, Mapping) or (isinstance(values, Path) and values.suffix.lower() == ".npy"):
            _check_order(series)
        if isinstance(values, Path):
            values = _read_file(values, series, kind)
        elif kind == "attributions" and hasattr(values, "columns"):
            values = values.iloc[:, _metric_order(list(map(str, values.columns)), series)]
        found[series.id] = values
    if not found:
        raise ValueError(f"{given if isinstance(given, str | Path) else 'the dict'}: it holds no {kind}")
    return found


def _only_id(origin: str, known: Mapping[str, Series], kind: str) -> str:
    if len(known) != 1:
        raise ValueError(f"{origin}: it needs a column `series` that says whose {kind} each row holds")
    return next(iter(known))


def _open(path: Path) -> Table:
    """Ids stay text, so that 001 is not 1."""
    try:
        table = open_table(path, ReadOptions(), as_text=_ID_COLUMNS)
    except UnclearHeaderError:  # the series' length will tell
        table = open_table(path, ReadOptions(header=False))
    table.drop_blank_rows()
    return table


def _find(id: str, known: Mapping[str, Series]) -> Series:
    if id not in known:
        raise ValueError(
            f"unknown series id {id!r}: it is not a test series, whose ids look like {next(iter(known))!r}"
        )
    return known[id]


def _can_match_times(index: pd.Index, series: Series) -> bool:
    return isinstance(index, pd.DatetimeIndex) and series.timestamps is not None


def _check_order(series: Series) -> None:
    if REORDERED in series.flags:
        raise ValueError(
            f"series {series.id}: its file is not in order of time, so values without times could be in either order; "
            "sort the file and them, or give them a timestamp column"
        )


def _read_file(path: Path, series: Series, kind: str) -> np.ndarray:
    if path.suffix.lower() == ".npy":
        try:
            return load_npy(path)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    table = _open(path)
    ((_, values),) = _split(table, {series.id: series}, kind, series.id)
    if not table.has_header and len(values) == len(series) + 1 and (values[0] == np.arange(values[0].size)).all():
        raise table.error(
            f"series {series.id} has one row too many, and its first may be pandas' numbered header; "
            "save it with header=False, or name the columns"
        )
    return values


def _metric_order(names: list[str], series: Series) -> list[int]:
    """Where each of the series' metrics is among `names`. Columns that are merely numbered keep their order."""
    own, spelled = [name.lower() for name in series.names or ()], [name.lower() for name in catalog_names(names)]
    if own and set(own) <= set(spelled):
        return [spelled.index(name) for name in own]
    if not own or all(name.isdigit() for name in names):
        return list(range(len(names)))
    absent = next(name for name in own if name not in spelled)
    raise ValueError(f"series {series.id}: its attributions lack the metric {absent}")


def _split(table: Table, known: Mapping[str, Series], kind: str, only: str | None = None) -> Iterable[tuple[str, Any]]:
    """Each series' values in a table, put in order by its times or row numbers if it has any."""
    id_column, row_column, score_column = (table.find(*names) for names in (_ID_COLUMNS, _ROW_COLUMNS, _SCORE_COLUMNS))
    metrics = {table.find(name) for series in known.values() for name in series.names or ()} if kind != "scores" else ()
    clocks = clock_columns(table, {id_column, row_column, score_column, *metrics})
    names = [name for name in table.names if name not in (id_column, row_column, *clocks)]
    if kind == "scores":
        names = [score_column] if score_column else names
        if len(names) != 1:
            raise table.error("it needs one column of scores, or a column named `score`")
    values = table.numbers(names)
    ids = table.text(id_column) if id_column and not only else np.full(len(table), only)
    clock = _read_times(table, clocks, known)
    numbers = table.numbers([row_column])[:, 0] if row_column else None

    for id, rows in pd.Series(ids).groupby(ids, sort=False).indices.items():
        series = _find(str(id), known)
        if clock is not None and (numbers is None or (clock.dtype.kind == "M" and series.timestamps is not None)):
            rows = rows[_by_time(clock[rows], series, table.error)]
        else:
            _check_order(series)
            rows = rows if numbers is None else rows[_by_number(numbers[rows], series, table.error)]
        part = values[rows]
        yield series.id, part[:, 0] if kind == "scores" else part[:, _metric_order(names, series)]


def _read_times(table: Table, clocks: list[str], known: Mapping[str, Series]) -> np.ndarray | None:
    """As the data's own times are read. Where day and month are open, the data's times settle it."""
    try:
        return read_clock(table, clocks)
    except ValueError:
        own = [series.timestamps for series in known.values() if series.timestamps is not None]
        for order in DATE_ORDERS if own else ():
            with suppress(ValueError):
                if np.isin(clock := np.asarray(read_clock(table, clocks, order)), np.concatenate(own)).all():
                    return clock
        raise


def _by_time(times: np.ndarray, series: Series, error: Refusal) -> np.ndarray:
    """The order that puts rows with these times in the series' order."""
    as_given, rising = np.arange(len(times)), times.argsort(kind="stable")
    if len(times) and times[0] > times[-1] and (times[1:] <= times[:-1]).all():
        rising = as_given[::-1]  # as the data's reader turns them, rows of equal time included
    if times.dtype.kind == "M" and series.timestamps is not None and len(times) == len(series):
        if (times == series.timestamps).all():
            return as_given  # also where the series' clock was set back
        if (abs(times[rising] - series.timestamps) < np.timedelta64(1, "s")).all():
            return rising
        _check_distinct(times[rising], series, error)
        raise error(f"the rows given for series {series.id} are not that series' rows")
    _check_distinct(times[rising], series, error)
    return rising  # a wrong length is reported later


def _by_number(numbers: np.ndarray, series: Series, error: Refusal) -> np.ndarray:
    order = numbers.argsort(kind="stable")
    _check_distinct(numbers[order], series, error)
    firsts = (0, 1, series.first_row, series.first_row + 1)  # counted within the test rows, or within the file
    if len(numbers) == len(series) and not (numbers[order[0]] in firsts and (np.diff(numbers[order]) == 1).all()):
        raise error(f"the rows given for series {series.id} are not that series' rows")
    return order


def _check_distinct(places: np.ndarray, series: Series, error: Refusal) -> None:
    if (repeated := places[1:][places[1:] == places[:-1]]).size:
        raise error(f"series {series.id} has the row {repeated[0]} twice")
