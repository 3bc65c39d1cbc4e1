"""One series sorted by score: what every threshold-free measure starts from."""

import numpy as np

from .events import find_events


class Ranked:
    """Checked labels and scores, with the sort and the event list that the measures share."""

    def __init__(self, labels: np.ndarray, scores: np.ndarray) -> None:
        self.labels = labels
        self.scores = scores
        self.events = find_events(labels)
        # Values are sorted and never ranked: a sort is several times faster than an argsort.
        self.ordered = np.sort(scores)
        self.positives = np.sort(scores[labels])

    def reaching(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many rows, and how many labelled rows, score at least each level."""
        return (
            len(self.ordered) - self.ordered.searchsorted(levels),
            len(self.positives) - self.positives.searchsorted(levels),
        )

    def auc_pr(self) -> float:
        predicted, hits = self.reaching(self.positives)
        return float((hits / predicted).mean())

    def auc_roc(self) -> float:
        positives, negatives = len(self.positives), len(self.ordered) - len(self.positives)
        # The Mann-Whitney statistic from mid-ranks, doubled to stay in integers.
        ranks = sum(int(self.ordered.searchsorted(self.positives, side).sum()) for side in ("left", "right"))
        return (ranks - positives**2) / (2 * positives * negatives)
