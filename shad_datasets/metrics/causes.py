"""How well attributions rank the component that failed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set

import numpy as np
from numpy.typing import ArrayLike

from .checks import NotScorableError, as_numbers
from .explanation import Pooling, checked_rankings

Components = Sequence[str | None] | None

CAUSE_KEYS = ("top1", "top3", "mrr")


def first_cause_odds(causes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each place, the chance that the first cause is there, if tied components come in a random order."""
    best = scores[causes].max()
    ahead, tied, tied_causes = (scores > best).sum(), (scores == best).sum(), (scores[causes] == best).sum()
    # Going down the tie, a place holds a cause with the odds of causes among those that are left.
    hit = tied_causes / np.arange(tied, tied_causes - 1, -1)
    reached = np.cumprod(np.concatenate([[1], 1 - hit[:-1]]))
    return np.concatenate([np.zeros(ahead), reached * hit])


def _by_component(
    relevant: np.ndarray, scores: np.ndarray, paths: list[tuple[str, ...]]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Which components are causes, and their scores. If a whole server failed, its disks count as the server."""
    depths = [len(path) for path, labelled in zip(paths, relevant) if labelled and path]
    if not depths:
        return None
    depth, placed = min(depths), np.array([bool(path) for path in paths])
    names, owner = np.unique(["/".join(path[:depth]) for path in paths if path], return_inverse=True)
    highest = np.full(len(names), -np.inf)
    np.maximum.at(highest, owner, scores[placed])
    causes = np.bincount(owner, relevant[placed]) > 0
    return None if causes.all() else (causes, highest)


def mean_cause_metrics(relevant: np.ndarray, scores: np.ndarray, components: Sequence[str | None]) -> dict[str, float]:
    """The means over rankings, given as `(ranking, metric)`. Empty if none has both a cause and another component."""
    paths, figures = [tuple(component.split("/")) if component else () for component in components], []
    for ranking in zip(relevant, scores):
        if (candidates := _by_component(*ranking, paths)) is not None:
            odds = first_cause_odds(*candidates)
            figures.append([odds[0], odds[:3].sum(), (odds / np.arange(1, len(odds) + 1)).sum()])
    return dict(zip(CAUSE_KEYS, np.mean(figures, axis=0).clip(0, 1).tolist())) if figures else {}


def cause_metrics(
    labels: ArrayLike, attributions: ArrayLike, components: Components = None, *, pooling: Pooling = "mean"
) -> dict[str, float]:
    """How near the top the component that failed is ranked. A component has the highest blame of its metrics.

    Args:
        labels: 1 for the metrics that a fault hit: a vector for one fault, or `(time, metric)` for a series, which
            gives one ranking for each run of labelled rows.
        attributions: Of the same shape, higher for the more to blame.
        components: Each metric's component, such as `web1/disk0`, or None for a metric that is no candidate. Without
            them each column is a component.
        pooling: `mean` or `max` over a fault's rows.

    Returns:
        `top1` and `top3`, the share of faults with a cause in the first place or the first three, and `mrr`, the mean
        of 1 over the first cause's place. A tie gets the mean over all its orders.

    Example:
        >>> cause_metrics([0, 0, 1], [0.2, 0.9, 0.9], ["web", "web", "db"])
        {'top1': 0.5, 'top3': 1.0, 'mrr': 0.75}
    """
    relevant, scores = checked_rankings(labels, attributions, pooling)
    width = relevant.shape[1]
    if isinstance(components, str | Mapping | Set):
        raise ValueError("components must be a list with each metric's component, in the order of the columns")
    components = list(map(str, range(width))) if components is None else list(components)
    if len(components) != width or not all(isinstance(one, str | None) for one in components):
        raise ValueError(f"components must be a name or None for each of the {width} metrics")
    if not (figures := mean_cause_metrics(relevant, scores, components)):
        raise NotScorableError("ranking components needs one that is labelled and one that is not")
    return figures


def cause_chance(labels: ArrayLike, components: Components = None) -> dict[str, float]:
    """What `cause_metrics` gives a random ranking on average, which is what it gives when all components tie.

    Args:
        labels: 1 for the metrics that a fault hit, as a vector or as `(time, metric)`.
        components: Each metric's component, or None for one that is no candidate. By default each column is one.

    Returns:
        `top1`, `top3` and `mrr`.

    Example:
        >>> cause_chance([0, 0, 0, 1])["top3"]
        0.75
    """
    return cause_metrics(labels, np.zeros(as_numbers(labels, "labels").shape), components)
