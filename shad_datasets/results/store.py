"""The results folder: cache, resume state and submission at once.

Files are only ever added, each whole or not at all and under a name of its own, so runs need no lock and can be killed
at any moment. Which rows are current is decided when they are read.
"""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Self, cast

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..data.aliases import Place, as_path
from ..data.atomic_files import atomic_file, slug
from .migrations import from_format_1
from .rows import FORMAT_VERSION, LOCAL_COLUMNS, RAW_COLUMNS, Pool, Row
from .tables import as_frame, as_row, as_rows, tidy, to_table

_CHUNK_SCORES, _CHUNK_SECONDS = 2**22, 2.0
_REQUIRED = {"format_version", "key", "dataset", "data_fingerprint", "protocol", "detector", "params", "code_hash"}
_LABEL = ["dataset", "data_fingerprint", "protocol", "detector", "origin", "method"]


def write_rows(rows: list[Row], path: Path, raw: bool = True) -> None:
    with atomic_file(path) as partial:
        pq.write_table(to_table(rows, raw), partial, compression="zstd", use_dictionary=False, write_page_checksum=True)


class Writer:
    """Adds rows to a folder a chunk at a time, and the rest at the end. Without a folder it keeps nothing."""

    def __init__(self, folder: Place | None) -> None:
        self._folder = None if folder is None else as_path(folder)
        self._pending: list[Row] = []
        self._pending_scores, self._flushed = 0, time.monotonic()
        if self._folder is not None:
            self._folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._flush()

    def add(self, row: Row) -> Row:
        """Store a row, and return it without its raw output."""
        self._pending.append(row)
        self._pending_scores += row["rows"]
        self.tick()
        return cast(Row, {name: value for name, value in row.items() if name not in RAW_COLUMNS})

    def tick(self) -> None:
        """Write what is pending, if it is much or has waited long."""
        if self._pending_scores >= _CHUNK_SCORES or time.monotonic() - self._flushed > _CHUNK_SECONDS:
            self._flush()

    def _flush(self) -> None:
        pending, self._pending, self._pending_scores, self._flushed = self._pending, [], 0, time.monotonic()
        if self._folder is None:
            return
        chunks = defaultdict(list)
        for row in pending:
            chunks[row["dataset"], row["detector"]].append(row)
        for (dataset, detector), rows in chunks.items():
            write_rows(rows, self._folder / slug(dataset) / slug(detector) / f"{uuid.uuid4().hex[:16]}.parquet")


def _read(path: Path, raw: bool) -> pa.Table:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            names = file.schema_arrow.names
            table = file.read([name for name in names if raw or name not in RAW_COLUMNS], use_threads=False)
    except (pa.ArrowException, OSError):
        raise ValueError(f"{path}: this results file is damaged; delete it, and a run will redo its rows") from None
    if not set(names) >= _REQUIRED:
        raise ValueError(f"{path}: it is not a results file; keep results in a folder of their own")
    if max(table["format_version"].to_pylist(), default=0) > FORMAT_VERSION:
        raise ValueError(f"{path}: its format is newer than this shad-datasets; upgrade it")
    return table if "state_hash" in names else from_format_1(table)


def _result_files(place: Path) -> list[Path]:
    """macOS leaves a `._` twin beside each file on foreign disks, and other tools keep hidden copies."""
    if place.is_file():
        return [place]
    found = (path.relative_to(place) for path in place.rglob("*.parquet"))
    return sorted(place / path for path in found if not any(part.startswith((".", "__MACOSX")) for part in path.parts))


def read_history(folder: Place | None) -> pd.DataFrame:
    """Every stored row without its raw output, oldest first, with the `file` that holds it."""
    paths = [] if folder is None else _result_files(as_path(folder))
    tables = [to_table([], raw=False), *(_read(path, raw=False) for path in paths)]
    frame = as_frame(pa.concat_tables(tables, promote_options="permissive"))
    files = pd.Series([path for path, table in zip(paths, tables[1:]) for _ in range(len(table))], dtype=object)
    return pd.concat([frame, files.rename("file")], axis=1).sort_values("written", kind="stable", ignore_index=True)


def _like_newest(rows: pd.DataFrame, within: list[str], column: str) -> pd.Series:
    return rows[column] == rows.groupby(within, dropna=False)[column].transform("last")


def _outdated(rows: pd.DataFrame) -> list[int]:
    """Of one method's rows, those of runs that loaded another version of something than a later run did.

    Objects that differ in their private settings are different methods, and only share their code.
    """
    newer: dict[tuple[str, str], str] = {}
    outdated = []
    for (_, state), texts in rows[::-1].groupby(["run_id", "state_hash"], sort=False)["loaded"]:
        loaded = {
            (item, "" if item.startswith("code:") else state): version
            for text in texts.dropna().unique()
            for item, version in json.loads(text).items()
        }
        if any(newer.get(item, version) != version for item, version in loaded.items()):
            outdated += list(texts.index)
        else:
            newer |= loaded
    return outdated


def current(history: pd.DataFrame) -> pd.DataFrame:
    """Each method's rows from its latest code and grading, so that two versions of it are never averaged."""
    if history.empty:
        return history
    method = [*_LABEL, "params"]
    # A new version of a built-in method may also have other parameters.
    new_code = _like_newest(history, _LABEL, "code_hash").where(
        history["origin"] == "built_in", _like_newest(history, method, "code_hash")
    )
    rows = history[new_code & _like_newest(history, [*method, "state_hash"], "grading_key")]
    rows = rows.drop_duplicates("key", keep="last")
    rerun = rows[rows.groupby(method, dropna=False)["run_id"].transform("nunique") > 1]
    by_method = rerun[[*method, "run_id", "state_hash", "loaded"]].groupby(method, dropna=False)
    return rows.drop([index for _, own in by_method for index in _outdated(own)])


def _raw_value(name: str, cell: pa.Scalar) -> Any:
    if name == "attributions":
        return [
            Pool(clock=one["clock"].as_py(), pooling=one["pooling"].as_py(), values=_raw_value("", one["values"]))
            for one in cell
        ]
    # A copy, so that a row does not keep its whole file in memory
    return cell.as_py() if name == "blame" else cell.values.to_numpy(zero_copy_only=False, writable=True)


def with_raw_output(rows: pd.DataFrame, columns: Collection[str] | None = None) -> Iterator[Row]:
    """These rows of the history: whole, or only their raw output and these other `columns`."""
    for path, wanted in rows.groupby("file", sort=False):
        table = _read(path, raw=True)
        raw = [name for name in RAW_COLUMNS if name in table.column_names]
        chosen = table["key"].to_pandas().isin(wanted["key"]).to_numpy()
        others = [name for name in table.column_names if name not in raw and (columns is None or name in columns)]
        for position, record in zip(chosen.nonzero()[0], table.select(others).filter(pa.array(chosen)).to_pylist()):
            for name in raw:
                if (cell := table[name][int(position)]).is_valid:
                    record[name] = _raw_value(name, cell)
            yield as_row(record)


def save_summary(results: pd.DataFrame, path: Place) -> None:
    """Write rows as one small file to share, which `load_results` opens.

    It holds neither their raw scores nor anything that names this machine's files.

    Args:
        results: Rows from `run`, `grade` or `load_results`. Without their scores, they cannot be regraded or submitted.
        path: The Parquet file. One of that name is replaced.

    Example:
        >>> save_summary(run("zscore", generate_anomalies(series=2), out=None, workers=0), "summary.parquet")
        >>> len(load_results("summary.parquet"))
        2
    """
    write_rows(as_rows(results.drop(columns=list(LOCAL_COLUMNS))), as_path(path), raw=False)


def load_results(folder: Place = "results", *, scores: bool = False) -> pd.DataFrame:
    """The current rows of a results folder or file.

    Args:
        folder: What `run` or `grade` wrote.
        scores: Also give each row its raw scores, as an array in the column `scores`.

    Returns:
        A row for each series, detector and seed, from each detector's latest code and grading.

    Example:
        >>> rows = run("zscore", generate_anomalies(series=2, rows=400), out="results", workers=0)
        >>> load_results("results", scores=True)["scores"].map(len).tolist()
        [200, 200]
    """
    rows = current(read_history(folder))
    if rows.empty:
        raise FileNotFoundError(f"{folder}: it holds no results; `shad run` and `shad grade` write them")
    if scores:
        raw = {row["key"]: row.get("scores") for row in with_raw_output(rows)}
        rows = rows.assign(scores=pd.Series([raw[key] for key in rows["key"]], index=rows.index, dtype=object))
    return tidy(rows)
