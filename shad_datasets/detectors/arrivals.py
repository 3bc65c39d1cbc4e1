"""Rows as they reach a stream: arrays, dicts or DataFrames."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..data.series import Series
from ..metrics.checks import as_numbers

log = logging.getLogger(__name__)

_MOST_STRANGERS = 1000  # names that are remembered, so that each is reported once
_LONGEST_LEAP = 1000  # steps; a time that is further ahead does not make the rows after it late


class Arrived(NamedTuple):
    """Checked rows, with their metrics in the detector's order."""

    values: np.ndarray
    times: np.ndarray | None = None  # of the stream's last three rows, once these are taken
    names: tuple[str, ...] | None = None  # the metrics that were given, in their order
    ordered: bool = False  # whether that order means anything, as a table's does and a dict's does not
    dates: np.ndarray | None = None  # of each row


def _as_times(cells: Any) -> np.ndarray:
    """Numbers as they are, and dates in UTC."""
    import pandas as pd

    if isinstance(cells[0], Real):
        times = as_numbers(cells, "times")
    else:
        times = pd.to_datetime(cells, utc=True, format="ISO8601", errors="coerce").tz_localize(None).to_numpy()
    if np.isnan(times).any():
        raise ValueError(f"{cells[np.isnan(times).argmax()]!r} is not a time; write it as 2026-03-12 19:40:00")
    return times


def _column(cells: Any, name: str) -> np.ndarray:
    try:
        if hasattr(cells, "to_numpy"):
            return np.asarray(cells.to_numpy(dtype=np.float64, na_value=np.nan))
        return np.asarray(cells, dtype=np.float64).reshape(-1)
    except (TypeError, ValueError):
        raise ValueError(f"{name} has a value that is not a number; give None for a blank") from None


@dataclass(eq=False)
class Arrivals:
    """Checks rows against a detector's metrics and against the rows before. Nothing changes until `accept`."""

    names: tuple[str, ...] | None
    width: int
    latest: np.ndarray | None = None  # the last three times
    strangers: frozenset[str] = frozenset()

    def read(self, rows: Any) -> Arrived:
        """Raises ValueError for rows that are late, repeated, infinite, not numbers or of the wrong width."""
        arrived = Arrived(self._array(rows)) if isinstance(rows, np.ndarray) else self._other(rows)
        if np.isinf(arrived.values).any():
            row, column = np.argwhere(np.isinf(arrived.values))[0]
            metric = self.names[column] if self.names else f"column {column}"
            raise ValueError(f"{metric} is infinite in row {row} of those given; give NaN for a blank")
        return arrived

    def accept(self, arrived: Arrived) -> None:
        # A detector that was fitted on bare arrays takes its names from the first rows that have any.
        self.names = self.names or arrived.names
        if arrived.times is not None:
            self.latest = arrived.times

    def _array(self, rows: Any) -> np.ndarray:
        values = as_numbers(rows, "values")
        if values.ndim < 2:
            values = values.reshape(-1, 1) if self.width == 1 or not values.size else values.reshape(1, -1)
        if not len(values):
            return np.empty((0, self.width))
        if values.ndim > 2 or values.shape[1] != self.width:
            given = f"{values.shape[1]} values" if values.ndim == 2 else f"the shape {values.shape[1:]}"
            raise ValueError(f"a row has {given}, but the detector was fitted on {self.width} metrics")
        return values

    def _other(self, rows: Any) -> Arrived:
        if isinstance(rows, Series):
            rows = rows.to_frame() if rows.names else rows.values
        if hasattr(rows, "columns"):
            if not rows.columns.is_unique:
                raise ValueError(f"two columns are called {rows.columns[rows.columns.duplicated()][0]}")
            times = rows.index if rows.index.dtype.kind == "M" else None
            return self._named(dict(rows.items()), times)._replace(ordered=True)
        if self._is_frame_row(rows):
            times = [rows.name] if hasattr(rows.name, "tzinfo") else None
            return self._named(rows.to_dict(), times)._replace(ordered=True)
        if isinstance(rows, Mapping):
            return self._named(rows, None)
        if isinstance(rows, Sequence) and rows and all(isinstance(row, Mapping) for row in rows):
            keys = dict.fromkeys(key for row in rows for key in row)
            return self._named({key: [row.get(key) for row in rows] for key in keys}, None)
        return Arrived(self._array(rows))

    def _is_frame_row(self, rows: Any) -> bool:
        """With one metric, a pandas Series is its column, unless it holds that metric's name."""
        if not (hasattr(rows, "index") and hasattr(rows, "dtype")):
            return False
        return self.width > 1 or (rows.index.dtype.kind == "O" and any(name in rows.index for name in self.names or ()))

    def _named(self, given: Mapping[Any, Any], times: Any) -> Arrived:
        """A metric that is left out is blank, and a column that is no metric is passed over."""
        from ..data.formats.clock import is_time_name

        columns, known = {str(name): cells for name, cells in given.items()}, set(self.names or ())
        if clocks := [name for name in columns if name not in known and is_time_name(name)]:
            times = np.atleast_1d(np.asarray(columns[clocks[0]], dtype=object))
        metrics = tuple(name for name in columns if name in known or not (known or name in clocks))
        if not known and len(metrics) != self.width:
            raise ValueError(f"a row has {len(metrics)} values, but the detector was fitted on {self.width} metrics")
        if not metrics and len(columns) > len(clocks):
            raise ValueError(f"the rows have none of the metrics that the detector was fitted on, such as {min(known)}")
        numbers = {name: _column(columns[name], name) for name in metrics}
        lengths = {len(cells) for cells in (*numbers.values(), *([] if times is None else [times]))} or {1}
        if len(lengths) > 1:
            raise ValueError("the columns have unequal lengths")
        blank = np.full(lengths.pop(), np.nan)
        values = np.array([numbers.get(name, blank) for name in self.names or metrics]).T
        times = _as_times(times) if times is not None and len(values) else None
        latest = None if times is None else self._last_times(times)
        self._report([name for name in columns if name not in numbers and name not in clocks])
        return Arrived(values, latest, metrics, dates=times if times is not None and times.dtype.kind == "M" else None)

    def _last_times(self, times: np.ndarray) -> np.ndarray:
        if (latest := self.latest) is not None:
            if latest.dtype.kind != times.dtype.kind:
                raise ValueError(f"the time {times[0]} is not written as the one before was, {latest[-1]}")
            if len(latest) == 3 and latest[1] < times[0] < latest[2]:
                step, leap = np.diff(latest)
                if leap / step > _LONGEST_LEAP:
                    latest = latest[:2]  # it was the last time that was wrong
            times = np.concatenate([latest, times])
        if (stale := times[1:] <= times[:-1]).any():
            before, time = times[stale.argmax() :][:2]
            problem = "is repeated" if time == before else f"is late, as it comes after that of {before}"
            raise ValueError(f"the row of {time} {problem}; none of the rows given with it was taken")
        return times[-3:].copy()

    def _report(self, names: list[str]) -> None:
        if (new := set(names) - self.strangers) and len(self.strangers) < _MOST_STRANGERS:
            log.warning("passed over, as the detector was not fitted on them: %s", ", ".join(sorted(new)[:8]))
            self.strangers |= new
