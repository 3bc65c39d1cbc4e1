"""Named rules that turn scores into 0/1 predictions. A row is predicted when its score is above the threshold."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .alarms import alarm_metrics
from .checks import as_vector, finite, labels_and_scores
from .events import find_events

TAB_RATIOS = (0.1, 0.5, 1, 2, 3, 5, 10, 15, 20, 25)
ORACLE_METRICS = ("f1", "range_f1", "affiliation_f1")
_QUANTILES = np.linspace(0, 1, 1001)


class Threshold(NamedTuple):
    """What `find_threshold` returns.

    Attributes:
        rule: The rule that was applied, never `auto`. It is `fixed` for a number.
        value: A row that scores above this raises an alarm.

    Example:
        >>> find_threshold([0.1, 0.9], 0.5)
        Threshold(rule='fixed', value=0.5)
    """

    rule: str
    value: float


def _three_robust_deviations(scores: np.ndarray) -> float:
    median = np.median(scores)
    return float(median + 3 * 1.4826 * np.median(np.abs(scores - median)))


_RULES: dict[str, Callable[[np.ndarray], float]] = {
    "p99": lambda scores: float(np.percentile(scores, 99)),
    "3mad": _three_robust_deviations,
    "3sigma": lambda scores: float(scores.mean() + 3 * scores.std()),
}
THRESHOLD_RULES = ("auto", *(f"{part}_{name}" for part in ("train", "test") for name in _RULES))
"""The names that `find_threshold` takes as its rule, and `run` as its `threshold`."""


def _are_alarms(scores: ArrayLike | None) -> bool:
    """A rule would put the threshold above all of them if half or more were 1."""
    values = as_vector(scores, "scores")
    return bool(0 < np.count_nonzero(values) == np.count_nonzero(values == 1) < len(values))


def check_rule(rule: str | float) -> None:
    if not (rule in THRESHOLD_RULES or (isinstance(rule, Real) and np.isfinite(float(rule)))):
        raise ValueError(f"unknown threshold rule {rule!r}: give a number or one of {', '.join(THRESHOLD_RULES)}")


def find_threshold(
    scores: ArrayLike | None, rule: str | float = "auto", train_scores: ArrayLike | None = None
) -> Threshold:
    """The score above which a row raises an alarm, by a rule that sees no label.

    Args:
        scores: Those of the test rows. Only a `test_` rule reads them.
        rule: A number, or one of `THRESHOLD_RULES`: `train_` or `test_`, and then `p99` for the 99th percentile, `3mad`
            for the median plus 3 robust deviations, or `3sigma` for the mean plus 3 standard deviations. `auto` is
            `train_p99` given training scores, and else `test_3mad`, or 0.5 for scores that are 0 and 1.
        train_scores: Those of the training rows.

    Returns:
        The `rule` that was applied, and the threshold's `value`.

    Example:
        >>> find_threshold([5, 120], train_scores=range(101))
        Threshold(rule='train_p99', value=99.0)
    """
    check_rule(rule)
    if not isinstance(rule, str):
        return Threshold("fixed", float(rule))
    if rule == "auto" and train_scores is None and _are_alarms(scores):
        return Threshold("fixed", 0.5)
    if rule == "auto":
        rule = "test_3mad" if train_scores is None else "train_p99"
    part, name = rule.split("_")
    if part == "train" and train_scores is None:
        raise ValueError(f"the threshold rule {rule} needs training scores, and there are none")
    values, called = (train_scores, "training scores") if part == "train" else (scores, "scores")
    values = finite(as_vector(values, called), called)
    if not len(values):
        raise ValueError(f"{called} are empty")
    return Threshold(rule, _RULES[name](values))


def oracle_metrics(labels: ArrayLike, scores: ArrayLike) -> dict[str, float]:
    """Each F1 at the best of TAB's ten anomaly ratios. The labels pick the ratio, so no method could earn these.

    Args:
        labels: 0 or 1 for each row.
        scores: A number for each row, higher for the more anomalous.

    Returns:
        `oracle_f1`, `oracle_range_f1` and `oracle_affiliation_f1`, each at its own best ratio, from 0.1% to 25%.

    Example:
        >>> oracle_metrics([0, 0, 0, 1], [0.1, 0.3, 0.2, 0.9])["oracle_f1"]
        1.0
    """
    labels, scores = labels_and_scores(labels, scores)
    truth = find_events(labels)
    levels = np.unique(np.percentile(scores, 100 - np.array(TAB_RATIOS)))
    tried = [alarm_metrics(labels, scores > level, truth) for level in levels]
    return {f"oracle_{key}": max(values[key] for values in tried) for key in ORACLE_METRICS}


def score_quantiles(train_scores: ArrayLike) -> np.ndarray:
    """The 1,001 quantiles that stand for a method's training scores, in a result row and in its `threshold_` alike."""
    scores = finite(as_vector(train_scores, "training scores"), "training scores")
    if not len(scores):
        raise ValueError("training scores are empty")
    return np.interp(_QUANTILES, np.linspace(0, 1, len(scores)), np.sort(scores))
