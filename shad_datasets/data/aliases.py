"""Names for the kinds of input that the public functions take. pandas and `datasets` are not imported for them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict, Union

from numpy.typing import ArrayLike

from .series import Series, Source, Task

if TYPE_CHECKING:
    import datasets
    import pandas as pd

Place: TypeAlias = str | Path
"""A file or a folder. A leading `~` is the home folder."""

Places: TypeAlias = Place | Sequence[Place]
"""One file or folder, or a list of them."""

Words: TypeAlias = str | Sequence[str] | None
"""A list of names, or one text with commas between them."""

Split: TypeAlias = str | float | None
"""`own` for the data's own split, `none` to grade whole series, a share such as 0.3, or a number of training rows."""

Data: TypeAlias = Union[
    Place, "pd.DataFrame", "pd.Series", "datasets.Dataset", Source, Task, Series, Sequence[Task], Sequence[Series]
]
"""One data set: a path, a name from `list_datasets()`, a pandas or `datasets` object, or a Source, Tasks or Series."""

OneSeries: TypeAlias = Union[Series, "pd.DataFrame", ArrayLike, Mapping[str, ArrayLike]]
"""A Series, a DataFrame, a `(time, metric)` array, a vector for one metric, or a row of a `datasets` split."""

ManySeries: TypeAlias = Union[OneSeries, Sequence[OneSeries], "datasets.Dataset"]
"""One series, a list of them, or a `datasets` split. A list is always several series, and never the rows of one."""


class TableOptions(TypedDict, total=False):
    """The keywords of `load_source` that say how to read a table."""

    time_column: str | None
    label_column: str | None
    split_column: str | None
    series_column: str | None
    metric_columns: Words
    anomalous: str | int | Sequence[str | int] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    decimal: Literal[".", ","] | None
    header: bool | None


class SeriesOptions(TableOptions, total=False):
    """The keywords of `load_source`, but for `split`."""

    univariate: bool
    having: Words
    anomaly_type: Words


class SourceOptions(SeriesOptions, total=False):
    """All the keywords of `load_source`."""

    split: Split


def as_path(place: Place) -> Path:
    """A path as a user gave it. No shell expands the `~` of one in Python, or of `--out=~/results`."""
    return Path(place).expanduser()
