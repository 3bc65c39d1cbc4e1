"""What a detector says of some rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Evidence(NamedTuple):
    """What `examine` returns: the scores, and a way to get the attributions that reuses the work.

    Attributes:
        scores: One value for each row, higher for the more anomalous.
        attribute: Call it for the `(time, metric)` attributions. None if the method gives none.

    Example:
        >>> evidence = get_detector("zscore").fit_examine(np.eye(5, 3))
        >>> evidence.scores.shape, evidence.attribute().shape
        ((5,), (5, 3))
    """

    scores: np.ndarray
    attribute: Callable[[], np.ndarray] | None

    @classmethod
    def summed(cls, cells: np.ndarray) -> "Evidence":
        """For a method whose score is the sum of what each metric contributes."""
        return cls(cells.sum(axis=1, dtype=np.float64), lambda: cells)

    @classmethod
    def joined(cls, parts: "list[Evidence]") -> "Evidence":
        """That of consecutive stretches of rows, as one."""
        ways = [part.attribute for part in parts if part.attribute]
        scores = np.concatenate([part.scores for part in parts])
        return cls(scores, (lambda: np.concatenate([way() for way in ways])) if ways else None)

    def last(self, rows: int) -> "Evidence":
        """That of the last rows alone."""
        attribute = self.attribute
        return Evidence(self.scores[-rows:], attribute and (lambda: attribute()[-rows:]))

    def in_order(self, fitted: tuple[str, ...] | None, given: tuple[str, ...] | None) -> "Evidence":
        """In double precision, with the metrics moved from the order that was `fitted` on to the `given` one."""
        attribute = self.attribute
        order = [fitted.index(name) for name in given] if given and fitted and given != fitted else slice(None)
        ordered = attribute and (lambda: np.asarray(attribute(), dtype=np.float64)[:, order])
        return Evidence(np.asarray(self.scores, dtype=np.float64), ordered)
