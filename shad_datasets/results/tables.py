"""Result rows as Arrow tables and as DataFrames."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, cast, get_args, get_type_hints

import pandas as pd
import pyarrow as pa

from .figures import METRIC_COLUMNS
from .rows import LOCAL_COLUMNS, RAW_COLUMNS, Row

# Rows that differ in any of these belong to different tables.
BOARD = ["dataset", "data_fingerprint", "simulated", "protocol", "grading"]
# Rows of one board that differ in any of these belong to different methods.
IDENTITY = ["detector", "origin", "method", "params", "state_hash"]

_TEXT, _NUMBER = pa.string(), pa.float64()
_RAW_TYPES = {
    "scores": pa.list_(_NUMBER),
    "train_quantiles": pa.list_(_NUMBER),
    "attributions": pa.list_(pa.struct({"clock": _TEXT, "pooling": _TEXT, "values": pa.list_(_NUMBER)})),
    "blame": pa.struct({"components": pa.list_(_TEXT), "starts": pa.binary(), "levels": pa.binary()}),
}
_ORIGINS = {"built_in": "built in", "user": "own code", "outside": "scores made elsewhere"}


def _arrow_type(annotation: Any) -> pa.DataType:
    kinds = get_args(annotation) or (annotation,)
    return {bool: pa.bool_(), int: pa.int64(), float: _NUMBER}.get(kinds[0], _TEXT)


_TYPES = {name: _RAW_TYPES.get(name) or _arrow_type(annotation) for name, annotation in get_type_hints(Row).items()}
_NOT_FIGURES = {*_TYPES, "file"}


def figure_columns(frame: pd.DataFrame) -> list[str]:
    """The columns that hold figures, built in or the user's."""
    return [name for name, kind in frame.dtypes.items() if name not in _NOT_FIGURES and kind.kind == "f"]


def filled_columns(frame: pd.DataFrame) -> list[str]:
    """Those of the `figure_columns` in which some row has a figure."""
    filled = frame[figure_columns(frame)].notna().any()
    return list(filled.index[filled])


def own_metrics(frame: pd.DataFrame) -> list[str]:
    """The keys of the measures that users added to these rows."""
    definitions = (json.loads(text) for text in frame["definitions"].dropna().unique())
    return sorted({key for known in definitions for key, about in known.items() if about.get("own")})


def _ordered(figures: Iterable[str]) -> list[str]:
    """All columns. The main figures are always there, so that a failed run has the same ones."""
    shown = [*METRIC_COLUMNS, *sorted(set(figures) - set(METRIC_COLUMNS))]
    return [column for name in _TYPES for column in (shown if name == "figures" else [name])]


def to_table(rows: list[Row], raw: bool = True) -> pa.Table:
    figures = [row.get("figures") or {} for row in rows]
    columns = {}
    for name in _ordered(set().union(*figures)):
        if raw or name not in RAW_COLUMNS:
            cells = [holder.get(name) for holder in (rows if name in _TYPES else figures)]
            columns[name] = pa.array(cells, _TYPES.get(name, _NUMBER), from_pandas=True)
    return pa.table(columns)


def as_frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)


def as_row(record: Mapping[str, Any]) -> Row:
    """A line of a table, with its figures gathered."""
    figures = {name: value for name, value in record.items() if name not in _NOT_FIGURES and isinstance(value, float)}
    known = {name: value for name, value in record.items() if name in _TYPES}
    return cast(Row, known | {"figures": {name: value for name, value in figures.items() if value == value}})


def as_rows(frame: pd.DataFrame) -> list[Row]:
    return [as_row(record) for record in frame.to_dict("records")]


def shareable(row: Row) -> Row:
    """A row without what names this machine's files, and without users' measures, which nobody else can recompute."""
    definitions = json.loads(row["definitions"])
    own = [key for key, about in definitions.items() if about.get("own")]
    dropped = {*own, *(f"{key}_chance" for key in own)}
    public = cast(Row, {name: value for name, value in row.items() if name not in LOCAL_COLUMNS})
    return public | Row(
        figures={key: value for key, value in row["figures"].items() if key not in dropped},
        definitions=json.dumps({key: about for key, about in definitions.items() if key not in own}),
    )


def _distinguishing(methods: list[Any]) -> list[str]:
    """For methods that share a label, what sets each apart from the others."""
    facts = []
    for method in methods:
        params = {name: f"{name}={value}" for name, value in json.loads(method.params).items()}
        kind = method.method if method.origin == "built_in" and method.method != method.detector else None
        facts.append(({"": kind or _ORIGINS.get(method.origin, "")}, params, {"": f"settings {method.state_hash[:6]}"}))
    shown = []
    for own in facts:
        rivals, words = [other for other in facts if other is not own], []
        for level, known in enumerate(own):
            words += [text for name, text in known.items() if any(other[level].get(name) != text for other in rivals)]
            rivals = [other for other in rivals if other[level] == known]
        shown.append(", ".join(words))
    return shown


def tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows as users get them: in a fixed order, and with a label of its own for each method of a board."""
    frame = frame.drop(columns="file", errors="ignore").reset_index(drop=True)
    figures = [*filled_columns(frame), *(name for name in own_metrics(frame) if name in frame)]
    others = [name for name, kind in frame.dtypes.items() if name not in _TYPES and kind.kind != "f"]
    frame = frame[[*(name for name in _ordered(figures) if name in frame), *others]].copy()

    place = ["dataset", "data_fingerprint", "protocol"]
    number = frame.groupby([*place, *IDENTITY], dropna=False, sort=False).ngroup()
    # It is measured on a few series, and said of the method.
    frame["looks_ahead"] = frame["looks_ahead"].groupby(number).transform("max")
    methods = frame.loc[~number.duplicated(), [*place, *IDENTITY]]
    for _, namesakes in methods[methods.duplicated([*place, "detector"], keep=False)].groupby([*place, "detector"]):
        for first, words in zip(namesakes.index, _distinguishing(list(namesakes.itertuples()))):
            frame.loc[number == number[first], "detector"] += f"({words})" if words else ""
    return frame.sort_values(["dataset", "protocol", "detector", "seed", "series"], ignore_index=True)


def to_frame(rows: list[Row]) -> pd.DataFrame:
    return tidy(as_frame(to_table(rows, raw=False)))
