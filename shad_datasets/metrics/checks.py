"""Turn what users pass into arrays, or say why it cannot be graded."""

from numbers import Integral
from typing import Any

import numpy as np

MAX_WINDOW = 1_000_000


class NotScorableError(ValueError):
    """The input is well formed, but the measure is undefined on it, as when no row is labelled.

    It is a `ValueError`. A run records such a series as `not_scorable`, and leaves it out of means.

    Example:
        >>> try:
        ...     vus_pr([0, 0, 0], [0.1, 0.5, 0.2])
        ... except NotScorableError as error:
        ...     print(error)
        labels hold only one class (all 0); the measure needs both normal and anomalous rows
    """


def as_numbers(values: Any, name: str) -> np.ndarray:
    """A real-valued array from a list, an array, a pandas object or a tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double()
    if np.ma.is_masked(values):
        raise ValueError(f"{name} have masked entries")
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, in rows of equal length") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be real numbers, not {array.dtype.name}")
    return array


def as_vector(values: Any, name: str) -> np.ndarray:
    array = as_numbers(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one value per row of one series, but have shape {array.shape}")
    return array


def finite(array: np.ndarray, name: str) -> np.ndarray:
    good = np.isfinite(array)
    if not good.all():
        bad = np.argwhere(~good)
        raise ValueError(f"{name} hold {len(bad)} NaN or infinite value(s), the first at row {bad[0, 0]}")
    return array.astype(np.float64, copy=False)


def binary(array: np.ndarray, name: str, other: np.ndarray | None = None) -> np.ndarray:
    """`array` as booleans. `other` is the call's second argument, to tell when the two were swapped."""
    flags = array == 1
    if np.count_nonzero(flags) != np.count_nonzero(array != 0):
        where = np.argwhere(~flags & (array != 0))[0]
        swapped = other is not None and np.isin(other, (0, 1)).all()
        hint = "; the arguments look swapped" if swapped else ""
        raise ValueError(f"{name} must be 0 or 1, but row {where[0]} holds {array[tuple(where)]}{hint}")
    return flags


def _paired(labels: Any, other: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    labels, other = as_vector(labels, "labels"), as_vector(other, name)
    if len(labels) != len(other):
        raise ValueError(f"unequal lengths: {len(labels)} labels but {len(other)} {name}")
    return binary(labels, "labels", other), other


def two_classes(labels: np.ndarray) -> np.ndarray:
    positives = np.count_nonzero(labels)
    if positives in (0, len(labels)):
        found = f"only one class (all {int(positives > 0)})" if len(labels) else "no rows"
        raise NotScorableError(f"labels hold {found}; the measure needs both normal and anomalous rows")
    return labels


def labels_and_scores(labels: Any, scores: Any) -> tuple[np.ndarray, np.ndarray]:
    labels, scores = _paired(labels, scores, "scores")
    scores = finite(scores, "scores")
    return two_classes(labels), scores


def labels_and_predictions(labels: Any, predictions: Any) -> tuple[np.ndarray, np.ndarray]:
    labels, predictions = _paired(labels, predictions, "predictions")
    predictions = binary(predictions, "predictions")
    return two_classes(labels), predictions


def whole_number(value: Any, name: str, least: int, most: int = MAX_WINDOW) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)
