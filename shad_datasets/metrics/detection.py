"""The measures of detection as plain functions. Labels come first; higher scores mean more anomalous."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .alarms import alarm_metrics, event_metrics, random_pa_f1
from .checks import as_vector, labels_and_predictions, labels_and_scores, whole_number
from .events import find_events
from .explanation import ndcg
from .proximity import pate_of
from .ranked import Ranked
from .thresholds import find_threshold
from .volume import REFERENCE_THRESHOLDS, Thresholds, areas, tab_metrics, volume

DEFAULT_WINDOW = 25


def _ranked(labels: ArrayLike, scores: ArrayLike) -> Ranked:
    return Ranked(*labels_and_scores(labels, scores))


def auc_pr(labels: ArrayLike, scores: ArrayLike) -> float:
    """Average precision, as scikit-learn defines it.

    Args:
        labels: 0 or 1 for each row.
        scores: A number for each row, higher for the more anomalous.

    Returns:
        A number from 0 to 1. Equal scores get the share of rows that are labelled.

    Raises:
        ValueError: The input is malformed or, as `NotScorableError`, the labels are all of one class.

    Example:
        >>> round(auc_pr([0, 0, 1, 1, 0, 0], [0.1, 0.2, 0.3, 0.9, 0.8, 0.1]), 3)
        0.833
    """
    return _ranked(labels, scores).auc_pr()


def auc_roc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that an anomalous row outscores a normal one; a tie counts half.

    Args:
        labels: 0 or 1 for each row.
        scores: A number for each row, higher for the more anomalous.

    Returns:
        A number from 0 to 1. Equal scores get 0.5.

    Raises:
        ValueError: The input is malformed or, as `NotScorableError`, the labels are all of one class.

    Example:
        >>> auc_roc([0, 0, 1, 1, 0, 0], [0.1, 0.2, 0.3, 0.9, 0.8, 0.1])
        0.875
    """
    return _ranked(labels, scores).auc_roc()


def vus_pr(
    labels: ArrayLike, scores: ArrayLike, window: int = DEFAULT_WINDOW, *, thresholds: Thresholds = REFERENCE_THRESHOLDS
) -> float:
    """Volume under the precision-recall surface: average precision, with credit for alarms near an event.

    Args:
        labels: 0 or 1 for each row.
        scores: A number for each row, higher for the more anomalous.
        window: The widest buffer around an event, in rows. Half of it lies on each side.
        thresholds: How many to spread evenly over the sorted scores, or `all` for every distinct score.

    Returns:
        The mean area over buffers of 0 to `window` rows, from 0 to 1. `vus_pr_chance` gives its chance level.

    Raises:
        ValueError: The input is malformed or, as `NotScorableError`, the labels are all of one class.

    Example:
        >>> round(vus_pr([0, 0, 1, 1, 0, 0], [0.1, 0.2, 0.3, 0.9, 0.8, 0.1], window=2), 3)
        0.869
    """
    return volume(areas(_ranked(labels, scores), whole_number(window, "window", 0), thresholds, roc=False).pr)


def vus_roc(
    labels: ArrayLike, scores: ArrayLike, window: int = DEFAULT_WINDOW, *, thresholds: Thresholds = REFERENCE_THRESHOLDS
) -> float:
    """Volume under the ROC surface: the area under the ROC curve, with credit for alarms near an event.

    Args:
        labels: 0 or 1 for each row.
        scores: A number for each row, higher for the more anomalous.
        window: The widest buffer around an event, in rows. Half of it lies on each side.
        thresholds: How many to spread evenly over the sorted scores, or `all` for every distinct score.

    Returns:
        The mean area over buffers of 0 to `window` rows, from 0 to 1.

    Raises:
        ValueError: The input is malformed or, as `NotScorableError`, the labels are all of one class.

    Example:
        >>> round(vus_roc([0, 0, 1, 1, 0, 0], [0.1, 0.2, 0.3, 0.9, 0.8, 0.1], window=2), 3)
        0.906
    """
    return volume(areas(_ranked(labels, scores), whole_number(window, "window", 0), thresholds).roc)


def vus_pr_chance(labels: ArrayLike, window: int = DEFAULT_WINDOW) -> float:
    """The VUS-PR of scores that tell no two rows apart.

    Args:
        labels: 0 or 1 for each row.
        window: The widest buffer around an event, in rows. Half of it lies on each side.

    Returns:
        A number from 0 to 1. With `window=0` it is the share of rows that are labelled, and it grows with the window.

    Example:
        >>> vus_pr_chance([0, 0, 1, 0], window=0)
        0.25
    """
    labels = as_vector(labels, "labels")
    return vus_pr(labels, np.full(len(labels), 0.5), window, thresholds=2)


def label_metrics(labels: ArrayLike, predictions: ArrayLike) -> dict[str, float]:
    """Every measure of alarms: by point, range, affiliation and event, with delay and false alarms.

    Args:
        labels: 0 or 1 for each row.
        predictions: 1 for each row with an alarm, and 0 for the rest.

    Returns:
        By key, each measure in `list_metrics()` that needs `alarms`. With no alarm, `affiliation_precision` is NaN.

    Raises:
        ValueError: The input is malformed or, as `NotScorableError`, the labels are all of one class.

    Example:
        >>> found = label_metrics([0, 0, 1, 1, 0, 0], [0, 0, 0, 1, 1, 0])
        >>> found["f1"], found["event_recall"], found["delay"]
        (0.5, 1.0, 1.0)
    """
    labels, predictions = labels_and_predictions(labels, predictions)
    truth = find_events(labels)
    return alarm_metrics(labels, predictions, truth) | event_metrics(labels, predictions, truth)


def all_metrics(
    labels: ArrayLike,
    scores: ArrayLike,
    predictions: ArrayLike | None = None,
    window: int = DEFAULT_WINDOW,
    *,
    thresholds: Thresholds = REFERENCE_THRESHOLDS,
    dimension_labels: ArrayLike | None = None,
    attributions: ArrayLike | None = None,
) -> dict[str, float]:
    """Every measure of detection for one series, from one sort.

    Args:
        labels: 0 or 1 for each row.
        scores: A number for each row, higher for the more anomalous.
        predictions: 1 for each row with an alarm. By default these are the rows above `find_threshold(scores)`.
        window: For `vus_pr` and `vus_roc`: the widest buffer around an event, in rows.
        thresholds: For the same two: how many to spread over the sorted scores, or `all`.
        dimension_labels: `(time, metric)`, 1 where a fault hit that metric. With `attributions`, it adds `ndcg`.
        attributions: Of the same shape, higher for the more to blame.

    Returns:
        By key, each measure in `list_metrics()` that needs `scores` or `alarms`, and `pa_f1_chance`, which is the
        `pa_f1` of random scores. With no alarm, `affiliation_precision` is NaN.

    Raises:
        ValueError: The input is malformed or, as `NotScorableError`, the labels are all of one class.

    Example:
        >>> found = all_metrics([0, 0, 1, 1, 0, 0], [0.1, 0.2, 0.9, 0.8, 0.1, 0.1])
        >>> found["auc_pr"], found["f1"]
        (1.0, 1.0)
    """
    ranked = _ranked(labels, scores)
    if predictions is None:
        predictions = ranked.scores > find_threshold(ranked.ordered).value
    _, predictions = labels_and_predictions(ranked.labels, predictions)
    pr, roc = areas(ranked, whole_number(window, "window", 0), thresholds)
    values = {
        **alarm_metrics(ranked.labels, predictions, ranked.events),
        **event_metrics(ranked.labels, predictions, ranked.events),
        "pa_f1_chance": random_pa_f1(ranked.events, len(predictions)),
        "auc_pr": ranked.auc_pr(),
        "auc_roc": ranked.auc_roc(),
        "pate": pate_of(ranked),
        "vus_pr": volume(pr),
        "vus_roc": volume(roc),
        **tab_metrics(ranked),
    }
    if dimension_labels is not None or attributions is not None:
        if dimension_labels is None or attributions is None:
            raise ValueError("ndcg needs both dimension_labels and attributions; give both, or neither")
        values["ndcg"] = ndcg(dimension_labels, attributions)
    return values
