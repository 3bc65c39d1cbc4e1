"""Measures of 0/1 predictions: by point, by range (Tatbul et al., 2018), by affiliation and by event."""

import numpy as np

from .affiliation import affiliation
from .events import Events, find_events

EXISTENCE_WEIGHT = 0.2


def _range_reward(events: Events, overlaps: Events, existence_weight: float) -> float:
    if not len(overlaps.starts):
        return 0.0
    owner = events.starts.searchsorted(overlaps.starts, "right") - 1
    # An event met by several others has its covered share divided by their number.
    coverage = (overlaps.lengths / events.lengths[owner] / np.bincount(owner)[owner]).sum()
    met = 1 + np.count_nonzero(owner[1:] != owner[:-1])
    return min(float(existence_weight * met + (1 - existence_weight) * coverage) / len(events.starts), 1.0)


def _with_f1(prefix: str, precision: float, recall: float) -> dict[str, float]:
    f1 = 2 * precision * recall / (precision + recall) if precision and recall else 0.0
    return {f"{prefix}precision": precision, f"{prefix}recall": recall, f"{prefix}f1": f1}


def range_metrics(truth: Events, alarms: Events, overlaps: Events) -> dict[str, float]:
    """Precision, recall and F1 by range. `overlaps` are the runs of rows that are in both of the others."""
    return _with_f1("range_", _range_reward(alarms, overlaps, 0.0), _range_reward(truth, overlaps, EXISTENCE_WEIGHT))


def alarm_metrics(labels: np.ndarray, predictions: np.ndarray, truth: Events) -> dict[str, float]:
    """All ten, from checked boolean arrays and the labels' events."""
    alarms, overlaps = find_events(predictions), find_events(labels & predictions)
    positives, predicted, hits = (int(events.lengths.sum()) for events in (truth, alarms, overlaps))
    return {
        "accuracy": 1 - (positives + predicted - 2 * hits) / len(labels),
        **_with_f1("", hits / max(predicted, 1), hits / positives),
        **range_metrics(truth, alarms, overlaps),
        **_with_f1("affiliation_", *affiliation(truth, alarms, len(labels))),
    }


def event_metrics(labels: np.ndarray, predictions: np.ndarray, truth: Events) -> dict[str, float]:
    """What an operator would count: events met, how late, and alarms for nothing. Also F1 after point adjustment.

    An incident is a run of alarms. An event that no alarm meets is as late as it is long.
    """
    incidents, overlaps = find_events(predictions), find_events(labels & predictions)
    met, first_overlaps = np.unique(truth.starts.searchsorted(overlaps.starts, "right") - 1, return_index=True)
    useful_incidents = len(np.unique(incidents.starts.searchsorted(overlaps.starts, "right")))
    delays = truth.lengths
    delays[met] = overlaps.starts[first_overlaps] - truth.starts[met]
    positives, false_alarms = int(truth.lengths.sum()), int(incidents.lengths.sum() - overlaps.lengths.sum())
    adjusted_hits = int(truth.lengths[met].sum())
    return {
        **_with_f1("event_", useful_incidents / max(len(incidents.starts), 1), len(met) / len(truth.starts)),
        "delay": float(delays.mean()),
        "false_alarms": 1000 * false_alarms / (len(labels) - positives),
        "pa_f1": 2 * adjusted_hits / (adjusted_hits + positives + false_alarms),
    }


def random_pa_f1(truth: Events, length: int) -> float:
    """The point-adjusted F1 of random scores at their best threshold, from the expected counts.

    If each row raises an alarm with probability `rate`, an event of `n` rows is met with `1 - (1 - rate)^n`.
    """
    rates = np.geomspace(1 / length, 1, 64)
    lengths, counts = np.unique(truth.lengths, return_counts=True)
    positives = lengths @ counts
    hits = (1 - (1 - rates[:, None]) ** lengths) @ (lengths * counts)
    return float((2 * hits / (hits + positives + rates * (length - positives))).max())
