"""What every format is read into."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xxhash

if TYPE_CHECKING:
    import pandas as pd

    from .shad.annotations import Annotation

REORDERED = "reordered"  # the flag of a series whose file had its rows in another order
ANOMALY_TYPES = ("global", "contextual", "shapelet", "seasonal", "trend", "mix")


class LabelSet(NamedTuple):
    """One account of a series' faults, for its `other_labels`.

    Attributes:
        labels: 1 for each anomalous row.
        dimension_labels: `(time, metric)`, 1 where a fault hit that metric, if that is known.

    Example:
        >>> from shad_datasets.data.series import LabelSet
        >>> series = Series("web1", [20, 95, 96], labels=[0, 0, 1], other_labels={"early": LabelSet([0, 1, 1])})
        >>> list(series.label_sets)
        ['', 'early_']
    """

    labels: np.ndarray
    dimension_labels: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Series:
    """One recording.

    Attributes:
        id: Its name within its data set.
        values: `(time, metric)`, with blanks kept as NaN. A vector is one metric.
        names: One for each metric.
        timestamps: One for each row, kept as `datetime64` in UTC. Times without a zone are taken as UTC.
        labels: 1 for each anomalous row.
        dimension_labels: `(time, metric)`, 1 where a fault hit that metric.
        other_labels: Further accounts of the same faults, by name. Each is graded too, as `<name>_vus_pr` and so on.
        annotation: For SHAD, the authors' account of its faults.
        components: For each metric, the part of the system that it measures, such as `web1/disk0`, or None.
        calls: Pairs of components, the caller first.
        alert: The metric that raised the alert.
        interval: The usual seconds between rows, where there are no timestamps to tell.
        split: Its part of the data set, such as `train` or `test`.
        group: Its kind, such as the fault's, by which results can be broken down.
        fold: The subset that it belongs to, such as `dev`, which `run(fold=...)` chooses by.
        flags: What was unusual about its file.
        simulated: Whether it was generated. Results on such series are marked, and never ranked with real ones.
        anomaly_type: One of TAB's six, if that is known.
        first_row: Where it starts in the recording that it was cut from.

    Example:
        >>> series = Series("web1", [[20, 5], [21, 5], [95, 40]], ("cpu", "latency"), labels=[0, 0, 1], interval=60)
        >>> len(series), series.seconds_per_row()
        (3, 60)
        >>> series.rows(1, None).metrics([0]).to_frame()
            cpu
        0  21.0
        1  95.0
        >>> series.blinded().labels is None
        True
    """

    id: str
    values: np.ndarray = field(repr=False)
    names: tuple[str, ...] | None = field(default=None, repr=False)
    timestamps: np.ndarray | None = field(default=None, repr=False)
    labels: np.ndarray | None = field(default=None, repr=False)
    dimension_labels: np.ndarray | None = field(default=None, repr=False)
    _: KW_ONLY
    other_labels: Mapping[str, LabelSet] = field(default_factory=dict, repr=False)
    annotation: "Annotation | None" = field(default=None, repr=False)
    components: tuple[str | None, ...] | None = field(default=None, repr=False)
    calls: tuple[tuple[str, str], ...] | None = field(default=None, repr=False)
    alert: str | None = field(default=None, repr=False)
    interval: float | None = field(default=None, repr=False)
    split: str | None = None
    group: str | None = None
    fold: str | None = None
    flags: tuple[str, ...] = ()
    simulated: bool = False
    anomaly_type: str | None = None
    first_row: int = 0

    def __post_init__(self) -> None:
        values = np.asarray(self.values, dtype=np.float64)
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or not values.size:
            raise ValueError(f"series {self.id}: values must have shape (time, metric), not {values.shape}")
        checked: dict[str, Any] = {"values": values}
        if self.names is not None:
            checked["names"] = tuple(self.names)
            if len(set(self.names)) != len(self.names) or len(self.names) != values.shape[1]:
                raise ValueError(f"series {self.id}: its {values.shape[1]} metrics need as many distinct names")
        if self.components is not None:
            checked["components"] = tuple(self.components)
            if len(self.components) != values.shape[1]:
                raise ValueError(f"series {self.id}: its {values.shape[1]} metrics need a component each, or None")
        if self.alert is not None and self.alert not in checked.get("names", ()):
            raise ValueError(f"series {self.id}: its alert, {self.alert!r}, must be the name of one of its metrics")
        if self.timestamps is not None:
            checked["timestamps"] = self._checked_times(self.timestamps, len(values))
        checked["labels"] = self._checked(self.labels, "labels", values.shape[:1])
        checked["dimension_labels"] = self._checked(self.dimension_labels, "dimension_labels", values.shape)
        checked["other_labels"] = {
            name: LabelSet(
                self._checked(by_row, f"the {name} labels", values.shape[:1]),
                self._checked(by_metric, f"the {name} dimension_labels", values.shape),
            )
            for name, (by_row, by_metric) in self.other_labels.items()
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def _checked_times(self, given: Any, rows: int) -> np.ndarray:
        times = np.asarray(given)
        if times.shape != (rows,):
            raise ValueError(f"series {self.id}: timestamps must have shape {(rows,)}, not {times.shape}")
        if times.dtype.kind in "Mm":
            return times
        import pandas as pd

        # pandas would take numbers as nanoseconds, whatever their unit is.
        if times.dtype.kind in "OU":
            with suppress(TypeError, ValueError):
                return pd.to_datetime(times, utc=True, format="ISO8601").tz_localize(None).to_numpy()
        raise ValueError(f"series {self.id}: timestamps must be dates or ISO 8601 text; use pandas.to_datetime")

    def _checked(self, labels: Any, name: str, shape: tuple[int, ...]) -> Any:
        if labels is None:
            return None
        labels = np.asarray(labels)
        if labels.shape != shape:
            raise ValueError(f"series {self.id}: {name} must have shape {shape}, not {labels.shape}")
        # Bytes are checked in one pass, which keeps loading a prepared set nearly free.
        if not (labels.view(np.uint8).max() <= 1 if labels.itemsize == 1 else np.isin(labels, (0, 1)).all()):
            raise ValueError(f"series {self.id}: {name} must be 0 or 1")
        return labels.astype(np.int8, copy=False)

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    @property
    def label_sets(self) -> dict[str, LabelSet]:
        """Every account of the faults, by the prefix of its result columns. That of the main labels is empty."""
        main = {} if self.labels is None else {"": LabelSet(self.labels, self.dimension_labels)}
        return main | {f"{name}_": labels for name, labels in self.other_labels.items()}

    def to_frame(self) -> "pd.DataFrame":
        """The values as a table, without the labels.

        Returns:
            A DataFrame with a column for each metric, and any timestamps as its index.
        """
        import pandas as pd

        index = None if self.timestamps is None else pd.DatetimeIndex(self.timestamps, tz="UTC", name="timestamp")
        return pd.DataFrame(self.values, index=index, columns=self.names)

    def row_arrays(self) -> list[np.ndarray | None]:
        """All that has an entry for each row, in a fixed order."""
        others = [array for labels in self.other_labels.values() for array in labels]
        return [self.values, self.timestamps, self.labels, self.dimension_labels, *others]

    def with_row_arrays(self, arrays: list[Any], **changes: Any) -> "Series":
        """A copy with other arrays, given in the order of `row_arrays`."""
        own = dict(zip(("values", "timestamps", "labels", "dimension_labels"), arrays))
        others = dict(zip(self.other_labels, map(LabelSet, arrays[4::2], arrays[5::2])))
        return replace(self, other_labels=others, **own, **changes)

    def _cut(self, cut: Callable[[np.ndarray], np.ndarray], **changes: Any) -> "Series":
        return self.with_row_arrays([None if array is None else cut(array) for array in self.row_arrays()], **changes)

    def rows(self, start: int | None, stop: int | None) -> "Series":
        """Cut out some rows, counted as in a slice.

        Args:
            start: The first row, or None.
            stop: The row after the last, or None.

        Returns:
            The same series with only these rows. Its arrays are views of this one's.
        """
        return self._cut(lambda array: array[start:stop], first_row=self.first_row + range(len(self))[start:stop].start)

    def metrics(self, columns: np.ndarray | Sequence[int]) -> "Series":
        """Choose some metrics.

        Args:
            columns: Their positions, in the order wanted.

        Returns:
            The same series with only these metrics. The labels of its rows stay as they are.
        """
        names, components = (own and tuple(own[column] for column in columns) for own in (self.names, self.components))
        alert = self.alert if self.alert in (names or ()) else None
        return self._cut(
            lambda array: array[:, list(columns)] if array.ndim == 2 else array,
            names=names,
            components=components,
            alert=alert,
        )

    def seconds_per_row(self) -> float | None:
        """The usual time between rows.

        Returns:
            The median step of the timestamps or, without them, `interval`. None if it is not known.
        """
        if self.timestamps is None or len(self) < 2:
            return self.interval
        return float(np.median(np.diff(self.timestamps) / np.timedelta64(1, "s"))) or None

    def blinded(self) -> "Series":
        """All that a method may see.

        Returns:
            The values, names, interval, components, calls and alert, with no label, id, group, annotation or date.
        """
        system: dict[str, Any] = {"components": self.components, "calls": self.calls, "alert": self.alert}
        return Series("", self.values, self.names, interval=self.seconds_per_row(), **system)


@dataclass(frozen=True, eq=False)
class Task:
    """Series to train on, and series to grade. A detector is fitted once for each task.

    Attributes:
        train: What a method may learn from. It may be empty, for methods that are fitted on each test series.
        test: What is scored and graded.

    Example:
        >>> task = Task([Series("monday", [20, 21, 19, 20])], [Series("tuesday", [20, 95, 21], labels=[0, 1, 0])])
        >>> run("zscore", task, out=None, workers=0)["auc_pr"].tolist()
        [1.0]
    """

    train: list[Series]
    test: list[Series]


@dataclass(frozen=True, eq=False)
class Source:
    """A named data set. Iterating over it gives each series once, the training series first.

    Attributes:
        name: What results call it.
        tasks: Its training and test series.
        protocol: The one that it runs under by default.
        split: `own`, `none`, or the share or number of training rows. None for series that are yet to be split.
        unread: A "file: reason" for each file that could not be read. With any, the data set is incomplete.
        reading: The arguments of `load_source`, if that read it from a path or a name. It cannot be given.

    Example:
        >>> source = Source("web", [Task([Series("monday", [20, 21])], [Series("tuesday", [20, 95], labels=[0, 1])])])
        >>> [series.id for series in source], source.simulated
        (['monday', 'tuesday'], False)
    """

    name: str
    tasks: list[Task] = field(repr=False)
    protocol: str = "tab"
    split: str | None = "own"
    unread: tuple[str, ...] = ()
    # No argument, so that a changed copy does not claim to be what was read
    reading: Mapping[str, Any] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        seen = set()
        for series in self.test:
            if series.id in seen:
                raise ValueError(f"{self.name}: the series id {series.id} occurs twice")
            seen.add(series.id)
        if len({series.simulated for series in self}) > 1:
            raise ValueError(f"{self.name}: simulated and real series are mixed; keep them apart")

    def __iter__(self) -> Iterator[Series]:
        """Each series once, the training series first."""
        return iter(dict.fromkeys([*self.train, *self.test]))

    @property
    def train(self) -> list[Series]:
        """Each training series once, though tasks may share it."""
        return list(dict.fromkeys(series for task in self.tasks for series in task.train))

    @property
    def test(self) -> list[Series]:
        """The series to grade, task by task."""
        return [series for task in self.tasks for series in task.test]

    @property
    def simulated(self) -> bool:
        """Whether its series were generated."""
        return any(series.simulated for series in self)

    @property
    def fingerprint(self) -> str:
        """A hash of the ids, names, values and labels, the same whichever format it was read from.

        It is worked out at each use, since arrays and lists can be edited in place. Keep it rather than ask in a loop.
        """
        digests = {series: _digest(series) for series in self}
        layout = [[[digests[series] for series in part] for part in (task.train, task.test)] for task in self.tasks]
        return xxhash.xxh3_64_hexdigest(repr(layout).encode())


def _digest(series: Series) -> str:
    digest = xxhash.xxh3_128(repr((series.id, series.names, series.values.shape, series.simulated)).encode())
    values, _, *labels = series.row_arrays()
    # Stored results carry fingerprints, which always had room for two label sets.
    for array in (values, *labels, *[None] * (4 - len(labels))):
        digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()
