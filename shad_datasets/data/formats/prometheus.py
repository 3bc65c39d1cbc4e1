"""The JSON with which Prometheus, and the stores that copy its API, answer `/api/v1/query_range`."""

import json
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .components import component_of, metric_names
from .delimited import Content, bytes_of
from .limits import check_shape
from .scrapes import joined_note, scrape_starts
from .table import Table, table_of

_MOST_STEPS = 100_000  # Prometheus itself answers with at most 11,000
_NOT_AN_ANSWER = (
    "it is JSON, but not an answer to Prometheus's /api/v1/query_range; "
    "load it with pandas, and pass the DataFrame or save it as CSV"
)


class _Samples(NamedTuple):
    seconds: np.ndarray
    values: np.ndarray


def _with_arrays(parsed: dict[str, Any]) -> dict[str, Any]:
    """Each series becomes arrays as soon as it is parsed. Millions of lists would take ten times the memory."""
    if "metric" in parsed and isinstance(samples := parsed.get("values"), list):
        seconds = pa.array([moment for moment, _ in samples], pa.float64()).to_numpy()
        values = pa.array([str(value) for _, value in samples], pa.string()).cast(pa.float64()).to_numpy()
        parsed["values"] = _Samples(seconds, values)
    return parsed


def is_json(head: bytes) -> bool:
    return re.match(rb'(\[\s*)?\{\s*"[^"]*"\s*:', head) is not None


def _results(answer: Any) -> list[Any]:
    if answer.get("status") == "error":
        raise ValueError(f"Prometheus refused the query: {str(answer.get('error'))[:200]}")
    if (kind := answer["data"]["resultType"]) != "matrix":
        raise ValueError(f"it is Prometheus's {str(kind)[:20]} for one moment; ask /api/v1/query_range instead")
    if not (results := answer["data"]["result"]):
        raise ValueError("Prometheus's answer holds no series; check the query, and its start and end")
    if any(result.get("histograms") for result in results):
        raise ValueError("Prometheus's answer holds native histograms; ask for a histogram_quantile of them")
    return results


def read_prometheus(content: Content, origin: str) -> Table:
    try:
        answer = json.loads(bytes_of(content).decode(), object_hook=_with_arrays)
        results = _results(answer)
        labels = [{str(key): str(value) for key, value in result["metric"].items()} for result in results]
        samples = [result["values"] for result in results]
        seconds = np.concatenate([own.seconds for own in samples])
        values = np.concatenate([own.values for own in samples])
        metrics = np.repeat(np.arange(len(results)), [len(own.values) for own in samples])
        warnings = [f"Prometheus warns: {str(warning)[:200]}" for warning in answer.get("warnings") or ()]
    except json.JSONDecodeError as error:
        raise ValueError(f"its JSON is broken or cut short ({error}); save or download it again") from None
    except (KeyError, TypeError, AttributeError, OverflowError, RecursionError, pa.ArrowException):
        raise ValueError(_NOT_AN_ANSWER) from None
    if not len(values) or not 0 <= seconds.min() <= seconds.max() < 9e9:
        raise ValueError(_NOT_AN_ANSWER)

    milliseconds = (seconds * 1000).round().astype(np.int64)
    moments = _with_silent_steps(np.unique(milliseconds))
    times, rows = moments.astype("datetime64[ms]"), moments.searchsorted(milliseconds)
    starts = scrape_starts(times, rows, metrics)
    check_shape(len(starts), len(results))
    wide = np.full((len(results), len(starts)), np.nan)
    wide[metrics, starts.searchsorted(rows, "right") - 1] = np.where(np.isinf(values), np.nan, values)
    table, names = table_of({"timestamp": times[starts]}, origin), metric_names(labels)
    for name, column in zip(names, wide):
        table.add(name, pa.chunked_array([column]))
    table.components = dict(zip(names, map(component_of, labels)))
    table.notes += warnings
    if len(starts) < len(times):
        table.notes.append(joined_note(len(times), len(starts)))
    if infinite := np.isinf(values).sum():
        table.notes.append(f"{infinite:,} infinite values, as from a division by zero, were taken as blanks")
    return table


def _with_silent_steps(moments: np.ndarray) -> np.ndarray:
    """Prometheus leaves out the steps at which no series had a value. They are an outage, so they are put back."""
    gaps = np.diff(moments)
    if not len(gaps) or (step := gaps.min()) != np.median(gaps) or (gaps % step).any():
        return moments
    return np.arange(moments[0], moments[-1] + 1, step) if gaps.sum() // step < _MOST_STEPS else moments
