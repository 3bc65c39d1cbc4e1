"""Ways of looking at a series in which a healthy metric stays near a constant."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from ..windows import spread
from .robust import moving_mean

_SPANS = (1, 2, 4, 16)
_RIDGE = 0.01
_BLOCK_CELLS = 2**18
MOST_RELATED = 512  # metrics; with more, each is judged by itself, so that time and memory stay linear
LEVEL_ROWS = 9


def _blocks(values: np.ndarray, spans: tuple[int, ...], bounds: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each row's past, as means over the spans, and how far the row lies from the mean of the last four."""
    reach, size = max(_SPANS), max(1024, _BLOCK_CELLS // (len(_SPANS) * values.shape[1]))
    for first in range(0, len(values), size):
        rows = np.arange(first - reach, min(first + size, len(values)))
        block = values[np.maximum(rows, 0)]
        # Held within the healthy range, or one wild metric would spoil every other's forecast and share the blame.
        tame = block[:-1].clip(*bounds)
        means = {span: moving_mean(tame, span, causal=True)[reach - 1 :] for span in spans}
        past = np.hstack([*means.values(), np.ones((len(rows) - reach, 1), np.float32)])
        yield past, block[reach:] - moving_mean(block[:-1], 4, causal=True)[reach - 1 :]


class Forecast:
    """The error of a linear forecast from every metric's recent past. With few rows it shrinks to a moving mean."""

    def __init__(self, parts: list[np.ndarray]) -> None:
        self.spans = _SPANS if parts[0].shape[1] <= MOST_RELATED else ()
        self.bounds = np.min([part.min(axis=0) for part in parts], 0), np.max([part.max(axis=0) for part in parts], 0)
        gram, cross, rows = 0.0, 0.0, sum(map(len, parts))
        for past, target in (block for part in parts for block in _blocks(part, self.spans, self.bounds)):
            gram, cross = gram + (past.T @ past).astype(np.float64), cross + past.T @ target
        count = len(np.asarray(gram))
        self.weights = scipy.linalg.solve(gram + (_RIDGE * rows + count) * np.eye(count), cross).astype(np.float32)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [target - past @ self.weights for past, target in _blocks(values, self.spans, self.bounds)]
        )


class Relations:
    """How far each metric's level lies from what the other metrics' levels imply."""

    def __init__(self, levels: np.ndarray) -> None:
        count = levels.shape[1]
        covariance = np.atleast_2d(np.cov(levels[spread(np.arange(len(levels)), 2**15)].T))
        ridge = (_RIDGE + count / len(levels)) * covariance.diagonal() + 1e-6
        precision = scipy.linalg.inv(covariance + np.diag(ridge))
        self.weights = (precision / precision.diagonal()).astype(np.float32)

    def __call__(self, levels: np.ndarray) -> np.ndarray:
        return levels @ self.weights


def company(standard: np.ndarray) -> np.ndarray:
    """A weight for each metric, with a mean of 1: the root of how many metrics move with it, itself included.

    Those that follow the workload together speak for the system. One that goes its own way is more often noise.
    """
    if standard.shape[1] > MOST_RELATED:
        return np.ones(standard.shape[1], dtype=np.float32)
    sample = spread(standard, 2**14).clip(-4, 4).astype(np.float64)
    sample -= sample.mean(axis=0)
    sample /= np.linalg.norm(sample, axis=0) + 1e-9
    weights = np.sqrt(np.square(sample.T @ sample).sum(axis=0).clip(min=1))
    return (weights / weights.mean()).astype(np.float32)
