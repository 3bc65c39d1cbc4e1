"""NDCG: how well attributions rank the metrics that a fault hit."""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from .checks import NotScorableError, as_numbers, binary, finite, whole_number
from .events import find_events

Cutoff = int | Literal["relevant", "all"]
Pooling = Literal["mean", "max"]

POOLINGS = get_args(Pooling)


def check_options(k: Cutoff, pooling: str) -> None:
    if k not in ("relevant", "all"):
        whole_number(k, 'k, if not "relevant" or "all",', 1)
    if pooling not in POOLINGS:
        raise ValueError(f"pooling must be one of {', '.join(POOLINGS)}, not {pooling!r}")


def pool_segments(labels: np.ndarray, values: np.ndarray, pooling: str) -> np.ndarray:
    """One row of `values` for each run of rows in which any metric is labelled."""
    labelled = np.asarray(labels.any(axis=1))
    lengths = find_events(labelled).lengths
    firsts, inside = lengths.cumsum() - lengths, values[labelled]
    if pooling == "max":
        return np.maximum.reduceat(inside, firsts)
    return np.add.reduceat(inside, firsts, dtype=np.float64) / lengths[:, None]


def checked_rankings(labels: ArrayLike, attributions: ArrayLike, pooling: str) -> tuple[np.ndarray, np.ndarray]:
    """From what a user passes to `(ranking, metric)` arrays: which metrics are relevant, and their blame."""
    check_options("all", pooling)
    labels, attributions = as_numbers(labels, "labels"), as_numbers(attributions, "attributions")
    if labels.shape != attributions.shape:
        raise ValueError(f"unequal lengths: labels have shape {labels.shape} but attributions {attributions.shape}")
    if labels.ndim not in (1, 2):
        raise ValueError(f"labels must have shape (metric,) or (time, metric), not {labels.shape}")
    labels = np.atleast_2d(binary(labels, "labels", attributions))
    attributions = np.atleast_2d(finite(attributions, "attributions"))
    if labels.all() or not labels.any():
        raise NotScorableError("labels hold only one class; a ranking needs labelled and unlabelled metrics")
    return pool_segments(labels, labels, "max"), pool_segments(labels, attributions, pooling)


def mean_ndcg(relevant: np.ndarray, scores: np.ndarray, k: Cutoff) -> float:
    """The mean over rankings, given as `(ranking, metric)`. Tied metrics share their gain."""
    width = relevant.shape[1]
    counts, positions = relevant.sum(axis=1, keepdims=True), np.arange(width)
    cutoff = counts if k == "relevant" else np.full_like(counts, width if k == "all" else k)
    discounts = (positions < cutoff) / np.log2(positions + 2)

    order = (-scores).argsort(axis=1)
    ordered, gains = (np.take_along_axis(values, order, axis=1) for values in (scores, relevant))
    opens_tie = np.ones(scores.shape, dtype=bool)
    opens_tie[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    tie = opens_tie.ravel().cumsum() - 1
    shared = (np.bincount(tie, gains.ravel()) / np.bincount(tie))[tie].reshape(scores.shape)
    return min(float((np.vecdot(shared, discounts) / np.vecdot(discounts, positions < counts)).mean()), 1.0)


def ndcg(labels: ArrayLike, attributions: ArrayLike, *, k: Cutoff = "relevant", pooling: Pooling = "mean") -> float:
    """How near the top the metrics that a fault hit are ranked, as normalised discounted cumulative gain.

    Args:
        labels: 1 for the metrics that a fault hit: a vector for one fault, or `(time, metric)` for a series. That gives
            one ranking for each run of labelled rows, in which the metrics labelled anywhere in the run are relevant.
        attributions: Of the same shape, higher for the more to blame.
        k: Where each ranking is cut: at the number of `relevant` metrics, at a given depth or, with `all`, nowhere.
        pooling: `mean` or `max` over a fault's rows.

    Returns:
        The mean over the rankings, from 0 to 1. Tied metrics share their gain.

    Raises:
        ValueError: The input is malformed or, as `NotScorableError`, the labels are all of one class.

    Example:
        >>> round(ndcg([0, 1, 1, 0], [0.1, 0.9, 0.2, 0.4]), 3)
        0.613
    """
    check_options(k, pooling)
    return mean_ndcg(*checked_rankings(labels, attributions, pooling), k)


def ndcg_chance(labels: ArrayLike, *, k: Cutoff = "relevant") -> float:
    """The expected NDCG of a random ranking, which is that of a ranking with every metric tied.

    Args:
        labels: 1 for the metrics that a fault hit, as a vector or as `(time, metric)`.
        k: Where each ranking is cut: at the number of `relevant` metrics, at a given depth or, with `all`, nowhere.

    Returns:
        A number from 0 to 1. With the default `k` it is the share of metrics that are relevant.

    Example:
        >>> ndcg_chance([0, 1, 0, 0])
        0.25
    """
    return ndcg(labels, np.zeros(as_numbers(labels, "labels").shape), k=k)
