"""Parse a column of times, however it is spelled, without guessing between day and month."""

import re
import threading
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

_DAY = np.timedelta64(1, "D")
_NUMERIC_DATE = re.compile(r"\d{1,2}(?P<mark>[-/.])\d{1,2}(?P=mark)(?P<year>\d{4}|\d\d)(?!\d)(?P<rest>.*)")
_QUIETING = threading.Lock()  # the filters of warnings are shared, and files are read on two threads


def parse_times(column: pa.ChunkedArray, date_order: str | None = None) -> np.ndarray:
    """UTC `datetime64[ns]`. `date_order`, such as `dmy`, is needed only where the rows leave it open."""
    if column.null_count:
        raise ValueError(f"data row {column.is_null().to_numpy().argmax() + 1} has no time")
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return _in_nanoseconds(column.to_numpy())
    coded = column.cast(pa.string()).dictionary_encode().combine_chunks()
    cells, codes = pd.Series(coded.dictionary.to_pylist()).str.strip(), coded.indices.to_numpy()
    readings = {
        order: pd.to_datetime(cells, format=spelling, utc=True, errors="coerce").dt.tz_localize(None).to_numpy()
        for order, spelling in _spellings(cells[0], date_order).items()
    }
    whole = {order: reading for order, reading in readings.items() if not np.isnat(reading).any()}
    if not whole:
        bad = max(int(np.isnat(reading).argmax()) for reading in readings.values())
        row = (codes == bad).argmax() + 1
        raise ValueError(f"{cells[bad][:40]!r} in data row {row} is not a time; write it as 2026-03-12 19:40:00")
    likely = _likely(whole)
    if not all(np.array_equal(reading, likely[0]) for reading in likely):
        raise ValueError(f"{cells[0]!r} could be day first or month first; say which with --date-order dmy or mdy")
    return _in_nanoseconds(likely[0])[codes]


def _in_nanoseconds(times: np.ndarray) -> np.ndarray:
    if times.min() < np.datetime64("1678-01-01") or times.max() > np.datetime64("2262-01-01"):
        raise ValueError("its times must lie between the years 1678 and 2261")
    return times.astype("datetime64[ns]", copy=False)


def _guess(sample: str) -> str | None:
    # pandas finds a 12-hour clock only in a time that reads the same on the 24-hour one.
    sample = re.sub(r"\d{1,2}(:\d\d[\d:.]*\s*)[AP]M", r"11\1AM", sample, flags=re.IGNORECASE)
    with _QUIETING, warnings.catch_warnings(action="ignore"):
        return guess_datetime_format(sample)


def _spellings(sample: str, date_order: str | None) -> dict[str, str]:
    """The formats that a time may have, by the order of its day, month and year."""
    if not (date := _NUMERIC_DATE.fullmatch(sample)):
        return {"iso": "ISO8601", "named": _guess(sample) or "ISO8601"}
    if re.fullmatch(r" \d{1,2}", date["rest"]):
        time_of_day = " %H"
    else:
        time_of_day = (_guess(f"12/31/1999{date['rest']}") or "").removeprefix("%m/%d/%Y")
    fields = {"d": "%d", "m": "%m", "y": "%Y" if len(date["year"]) == 4 else "%y"}
    orders = [date_order] if date_order else ["dmy", "mdy", "ymd"]
    return {order: date["mark"].join(fields[letter] for letter in order) + time_of_day for order in orders}


def _likely(readings: dict[str, np.ndarray]) -> list[np.ndarray]:
    """The readings that remain once the rows have had their say."""
    gaps = {order: np.diff(np.sort(times), prepend=times.min()).max() for order, times in readings.items()}
    # Rows that run on through midnight leap by a month or a year there, if they are read in the wrong order.
    if min(gaps.values()) < _DAY:
        gaps = {order: gap for order, gap in gaps.items() if gap < 27 * _DAY}
    elif min(gaps.values()) < 100 * _DAY:
        gaps = {order: gap for order, gap in gaps.items() if gap < 364 * _DAY}
    # A short year comes first only where nothing else fits.
    return [readings[order] for order in gaps if order != "ymd" or len(gaps) == 1]
