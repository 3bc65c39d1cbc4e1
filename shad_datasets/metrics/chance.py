"""Chance: the best figure that a method can expect on some labels without looking at the data."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .alarms import range_metrics
from .checks import as_vector
from .detection import DEFAULT_WINDOW, all_metrics
from .events import find_events

_LEAST_ALARMS = 30  # with fewer, evenly spaced alarms are lucky or unlucky, and no measure of chance


def chance_levels(labels: ArrayLike, window: int = DEFAULT_WINDOW) -> dict[str, float]:
    """The chance level of each measure of detection, by key.

    For a measure of scores it is what equal scores get. For a measure of alarms it is the best of raising none, raising
    them everywhere, and spacing them evenly. For `pa_f1` it is what random scores get at their best threshold.

    Args:
        labels: 0 or 1 for each row.
        window: For `vus_pr` and `vus_roc`: the widest buffer around an event, in rows.

    Returns:
        A level for each measure in `list_metrics()` that needs `scores` or `alarms`.

    Example:
        >>> chance_levels([0, 0, 0, 1])["f1"]
        0.4
    """
    labels = as_vector(labels, "labels")
    everywhere = np.ones(len(labels), dtype=bool)
    levels = all_metrics(labels, np.zeros(len(labels)), everywhere, window, thresholds=2)
    levels |= {"accuracy": max(levels["accuracy"], 1 - levels["accuracy"]), "false_alarms": 0.0}
    levels["pa_f1"] = levels.pop("pa_f1_chance")
    # One long alarm is divided among the events that it meets, so short ones do better by range.
    flags = labels == 1
    levels["range_precision"], truth = levels["precision"], find_events(flags)
    for step in (2, 8, 32):
        if len(labels) >= step * _LEAST_ALARMS:
            alarms = np.arange(len(labels)) % step == 0
            spaced = range_metrics(truth, find_events(alarms), find_events(alarms & flags))
            levels["range_f1"] = max(levels["range_f1"], spaced["range_f1"])
    return levels
