"""Every measure, as data."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from .causes import cause_chance, cause_metrics
from .chance import chance_levels
from .detection import all_metrics, auc_pr, auc_roc, label_metrics, vus_pr, vus_roc
from .explanation import ndcg, ndcg_chance
from .proximity import pate

Needs = Literal["scores", "alarms", "attributions"]


@dataclass(frozen=True)
class Metric:
    """A measure of quality. Pass your own to `run`, `grade` or `regrade`.

    Attributes:
        key: The name of its result column.
        function: Takes one series' labels and what it `needs`, and returns a number.
        needs: `scores`, or `alarms` as 0 and 1. Only built-in measures can take `attributions`.
        higher_is_better: False for a cost, such as a delay.
        chance: Takes the labels, and returns the best figure that ignoring the data can get.
        version: Raised when the definition changes. Figures of different versions are never ranked together.
        ranks: False for a figure that is reported for comparison with papers, but is too easily gamed to rank by.
        description: One line.

    Example:
        >>> def missed_rows(labels, alarms):
        ...     return (labels > alarms).sum()
        >>> metric = Metric("missed_rows", missed_rows, needs="alarms", higher_is_better=False)
        >>> rows = run("zscore", generate_anomalies(series=2), out=None, metrics=metric, workers=0)
        >>> len(rows["missed_rows"])
        2
    """

    key: str
    function: Callable[[np.ndarray, np.ndarray], float]
    _: KW_ONLY
    needs: Needs = "scores"
    higher_is_better: bool = True
    chance: Callable[[np.ndarray], float] | None = None
    version: int = 1
    ranks: bool = True
    description: str = ""

    def __post_init__(self) -> None:
        if self.needs not in get_args(Needs):
            raise ValueError(f"a measure needs one of {', '.join(get_args(Needs))}, not {self.needs!r}")
        if not callable(self.function):
            raise TypeError(
                f"a measure is a function of labels and scores, not {self.function!r}; built-in ones are always on"
            )


def _pick(key: str, several: Callable[..., dict[str, float]], *arguments: Any) -> float:
    return several(*arguments)[key]


def _of_scores(key: str, description: str, function: Callable[[np.ndarray, np.ndarray], float] | None = None) -> Metric:
    function = function or partial(_pick, key, all_metrics)
    return Metric(key, function, chance=partial(_pick, key, chance_levels), description=description)


def _of_alarms(key: str, description: str, **traits: Any) -> Metric:
    function, chance = partial(_pick, key, label_metrics), partial(_pick, key, chance_levels)
    return Metric(key, function, needs="alarms", chance=chance, description=description, **traits)


def _of_causes(key: str, description: str) -> Metric:
    function, chance = partial(_pick, key, cause_metrics), partial(_pick, key, cause_chance)
    return Metric(key, function, needs="attributions", chance=chance, description=description)


_ALL = (
    _of_alarms("accuracy", "The share of rows called rightly"),
    _of_alarms("precision", "The share of alarms that are on labelled rows"),
    _of_alarms("recall", "The share of labelled rows that have an alarm"),
    _of_alarms("f1", "The harmonic mean of precision and recall"),
    _of_alarms("range_precision", "How much of each run of alarms is labelled"),
    _of_alarms("range_recall", "Whether each event is met, and how much of it is covered"),
    _of_alarms("range_f1", "The harmonic mean of range precision and recall"),
    _of_alarms("affiliation_precision", "How near the alarms are to events, beside random ones"),
    _of_alarms("affiliation_recall", "How near the events are to alarms, beside random ones"),
    _of_alarms("affiliation_f1", "The harmonic mean of affiliation precision and recall"),
    _of_alarms("event_precision", "The share of incidents, or runs of alarms, that meet an event"),
    _of_alarms("event_recall", "The share of events that an alarm meets"),
    _of_alarms("event_f1", "The harmonic mean of event precision and recall"),
    _of_alarms("delay", "Rows from an event's start to its first alarm; its length if missed", higher_is_better=False),
    _of_alarms("false_alarms", "Alarms for every 1,000 normal rows", higher_is_better=False),
    _of_alarms("pa_f1", "F1 when one alarm counts for its whole event, as in older papers", ranks=False),
    _of_scores("auc_pr", "Average precision", auc_pr),
    _of_scores("auc_roc", "The chance that a labelled row outscores a normal one", auc_roc),
    _of_scores("vus_pr", "Average precision with credit near events, over buffers of growing width", vus_pr),
    _of_scores("vus_roc", "The same for the ROC curve", vus_roc),
    _of_scores("pate", "Average precision with credit for early and late alarms, and for early coverage", pate),
    _of_scores("tab_range_auc_pr", "The older VUS-PR of TAB's tables, at one width"),
    _of_scores("tab_range_auc_roc", "The older VUS-ROC of TAB's tables, at one width"),
    _of_scores("tab_vus_pr", "The older VUS-PR of TAB's tables"),
    _of_scores("tab_vus_roc", "The older VUS-ROC of TAB's tables"),
    Metric(
        "ndcg", ndcg, needs="attributions", chance=ndcg_chance, description="How well a fault's metrics are put first"
    ),
    _of_causes("top1", "The share of faults whose component is ranked first"),
    _of_causes("top3", "The share of faults whose component is among the first three"),
    _of_causes("mrr", "The mean of 1 over the place of a fault's component"),
)
METRICS = {metric.key: metric for metric in _ALL}
METRIC_KEYS = tuple(METRICS)
"""The key of each built-in measure, which is also its column in result rows."""


def list_metrics() -> list[Metric]:
    """Every built-in measure of quality.

    Returns:
        A `Metric` for each, with its function, direction, needs, chance level and description.

    Example:
        >>> [metric.key for metric in list_metrics() if not metric.higher_is_better]
        ['delay', 'false_alarms']
    """
    return list(METRICS.values())
