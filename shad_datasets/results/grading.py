"""Make result rows. Runs, outside scores, regrading and verification all come through here."""

import json
import sys
import time
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any, cast

import numpy as np

from .. import __version__
from ..data.series import Series, Source, Task
from ..detectors import smoothing
from ..metrics import Metric, find_threshold, vus_pr
from ..metrics.events import find_events
from ..metrics.registry import METRICS
from ..metrics.volume import REFERENCE_THRESHOLDS
from . import figures
from .failures import failure
from .figures import METRIC_COLUMNS, NO_LABELS, REFERENCE_VUS, Grading, Judge, Truth
from .hashing import digest, fingerprint, function_parts, own_module_hash
from .rows import FORMAT_VERSION, Row

OwnMetric = Metric | Callable[[np.ndarray, np.ndarray], float]
OwnMetrics = Sequence[OwnMetric] | Mapping[str, OwnMetric] | OwnMetric | None
"""Functions of labels and scores, or `Metric`s: one, a list, or a dict that names their columns."""

LEAST_PERFECT_VUS = 0.99
_VERDICT = ("status", "error", "traceback", "figures", "threshold_rule", "threshold")


def _as_metrics(given: OwnMetrics, prefixes: set[str]) -> list[Metric]:
    items: Any = [given] if callable(given) or isinstance(given, Metric | str) else given or []
    pairs = items.items() if isinstance(items, Mapping) else [(None, item) for item in items]
    taken = {*Row.__annotations__, *(prefix + key for prefix in prefixes for key in (*METRIC_COLUMNS, REFERENCE_VUS))}
    metrics = []
    for name, item in pairs:
        metric = item if isinstance(item, Metric) else Metric(getattr(item, "__name__", ""), item)
        metric = replace(metric, key=name or metric.key)
        if not metric.key.isidentifier() or metric.key in taken:
            raise ValueError(
                f"a measure cannot be called {metric.key!r}; pass a dict that gives each a name of its own"
            )
        if metric.needs == "attributions":
            raise ValueError(
                f"{metric.key}: your own measure can take scores or alarms; attributions are not kept whole"
            )
        taken.add(metric.key)
        metrics.append(metric)
    return metrics


def _definitions(own: list[Metric]) -> dict[str, dict[str, Any]]:
    definitions: dict[str, dict[str, Any]] = {
        key: {"version": metric.version} for key, metric in METRICS.items() if metric.version > 1
    }
    for metric in own:
        code = function_parts(metric.function) if isinstance(metric.function, FunctionType) else metric.function
        version = fingerprint([metric.version, metric.needs, code])
        definitions[metric.key] = {"version": version, "higher_is_better": metric.higher_is_better, "own": True}
    return definitions


def _grading_code() -> str:
    """A hash of all the code that makes a figure from stored scores."""
    package = Metric.__module__.rpartition(".")[0]
    names = [name for name in list(sys.modules) if name.startswith(f"{package}.")]
    names += [figures.__name__, smoothing.__name__, __name__]
    return digest([own_module_hash(name) for name in sorted(names)])


def hides_perfection(series: Series, window: int) -> bool:
    """Whether the reference's few thresholds would mark down scores that put every labelled row first."""
    if len(series) <= REFERENCE_THRESHOLDS:
        return False
    # Equal scores would all fall on one threshold, which real ones do not.
    noise = np.random.default_rng(0).random(len(series))
    graded = (labels for labels, _ in series.label_sets.values() if labels.min() < labels.max())
    return any(vus_pr(labels, 2 * labels + noise, window) < LEAST_PERFECT_VUS for labels in graded)


def settled(grading: Grading, source: Source) -> Grading:
    """`grading` with its number of thresholds decided, from the labels alone and for the whole data set."""
    if grading.thresholds != "auto":
        return grading
    too_few = any(hides_perfection(series, grading.window) for series in source.test)
    return replace(grading, thresholds="all" if too_few else REFERENCE_THRESHOLDS)


def _training(task: Task) -> Row:
    """How many training rows there are, and how many of them are anomalous if their labels say."""
    known = [int(series.labels.sum()) for series in task.train if series.labels is not None]
    anomalies = sum(known) if known and len(known) == len(task.train) else None
    return {"train_rows": sum(map(len, task.train)), "train_anomalies": anomalies}


def _describe_series(source: Source) -> dict[str, Row]:
    fold_sizes, described = Counter(series.fold for series in source.test), {}
    for task in source.tasks:
        training = _training(task)
        for series in task.test:
            described[series.id] = training | Row(
                series=series.id,
                group=series.group,
                fold=series.fold,
                fold_series=fold_sizes[series.fold],
                anomaly_type=series.anomaly_type,
                first_row=series.first_row,
                rows=len(series),
            )
    return described


class Grader:
    """Makes the rows of one data set under one protocol."""

    def __init__(self, source: Source, protocol: str, grading: Grading, metrics: OwnMetrics = None) -> None:
        self.judge = Judge(settled(grading, source))
        self.own_metrics = _as_metrics(metrics, {"", *(prefix for one in source.test for prefix in one.label_sets)})
        self._series = _describe_series(source)
        self.columns: Row = {
            "format_version": FORMAT_VERSION,
            "package_version": __version__,
            "dataset": source.name,
            "data_fingerprint": source.fingerprint,
            "dataset_series": len(source.test),
            "unread_files": len(source.unread),
            "simulated": source.simulated,
            "protocol": protocol,
            "split": source.split,
            "grading": json.dumps(self.judge.grading.as_dict()),
            "auto_thresholds": grading.thresholds == "auto",
            "definitions": json.dumps(_definitions(self.own_metrics)),
        }
        self.columns["grading_key"] = digest(self.columns, self._series, _grading_code())
        self.run_id = uuid.uuid4().hex[:16]

    def key(self, method: Row, series: Series) -> str:
        """Names one method's scores on one series. Whether stored ones still hold also depends on what it loaded."""
        data = [self.columns["dataset"], self.columns["data_fingerprint"], self.columns["protocol"]]
        identity = [method["detector"], method["params"], method["seed"], method["code_hash"]]
        return digest(data, [*identity, method["state_hash"]] if method["state_hash"] else identity, series.id)

    def row(self, series: Series, output: Row) -> Row:
        """`output` describes the method, and holds either its raw output or an `error`. It may be an earlier row."""
        if output.get("scores") is None:
            return self.finish(series, output | Row(status="failed"))
        kept = cast(Row, {name: value for name, value in output.items() if name not in _VERDICT})
        return self.finish(series, kept | self.judge.judge(Truth.of(series), kept, kept.get("smoothing") == "standard"))

    def finish(self, series: Series, judged: Row) -> Row:
        """Add the user's measures, and all that the data decides, to a row that has its status."""
        if "threshold" in judged and self.own_metrics:
            judged = judged | self._with_own_metrics(np.asarray(series.labels, dtype=np.int64), judged)
        if judged.get("error") == NO_LABELS:
            judged = judged | Row(notes=self._describe_scores(series, judged))
        if claimed := judged.get("uses"):
            known = {"graph": series.calls, "alert": series.alert}
            judged = judged | Row(uses=", ".join(name for name in known if known[name] and name in claimed) or None)
        stamp = Row(key=self.key(judged, series), written=time.time_ns(), run_id=judged.get("run_id") or self.run_id)
        return judged | self.columns | self._series[series.id] | stamp

    def _describe_scores(self, series: Series, row: Row) -> str:
        """For a series without labels: where the method would have raised alarms."""
        scores, rule = row["scores"], self.judge.grading.threshold
        needs_training = str(rule).startswith("train") and row.get("train_quantiles") is None
        alarms = scores > find_threshold(scores, "auto" if needs_training else rule, row.get("train_quantiles")).value
        peak = int(scores.argmax())
        when = "" if series.timestamps is None else f" ({np.datetime_as_string(series.timestamps[peak], 's')})"
        return (
            f"{alarms.sum():,} of {len(scores):,} rows pass the threshold, in {len(find_events(alarms).starts):,} "
            f"stretches; the highest score is at row {series.first_row + peak:,}{when}"
        )

    def _with_own_metrics(self, labels: np.ndarray, row: Row) -> Row:
        values = dict(row["figures"])
        for metric in self.own_metrics:
            given = row["scores"].copy() if metric.needs == "scores" else (row["scores"] > row["threshold"]).astype(int)
            try:
                values[metric.key] = float(metric.function(labels.copy(), given))
                if metric.chance is not None:
                    values[f"{metric.key}_chance"] = float(metric.chance(labels.copy()))
            except Exception as error:
                cause = failure(error, metric)
                return cause | Row(
                    status="failed", error=f"the measure {metric.key} raised {cause['error']}", figures={}
                )
        return {"figures": values}


def select_fold(source: Source, fold: str | None) -> list[Series]:
    """The series to grade."""
    if not source.test:
        raise ValueError(f"{source.name} has no test series to grade")
    if not (chosen := [series for series in source.test if fold in (None, series.fold)]):
        raise ValueError(f"{source.name} has no test series in the fold {fold!r}")
    return chosen
