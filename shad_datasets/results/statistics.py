"""Intervals over series, and the one test of whether a lead is significant."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

LEVEL = 0.05
TEST = "paired t-tests over series at 5%, with Holm's correction for each method's comparisons"
_RESAMPLES = 2000


@lru_cache(maxsize=64)
def resamples(count: int, seed: int = 0) -> np.ndarray:
    """Seeded bootstrap samples of `count` series: a row for each, with the share that each series has in it."""
    drawn = np.random.default_rng(seed).integers(count, size=(_RESAMPLES, count))
    cells = drawn + count * np.arange(_RESAMPLES)[:, None]
    return np.bincount(cells.ravel(), minlength=drawn.size).reshape(drawn.shape) / count


def percentile_interval(draws: np.ndarray) -> np.ndarray:
    """The low and high ends of the middle 95% along the last axis."""
    # Sorting is quicker than the selection that `quantile` would make.
    return np.quantile(np.sort(draws), [LEVEL / 2, 1 - LEVEL / 2], axis=-1, overwrite_input=True)


class Spread(NamedTuple):
    """The covariance of the methods' means, and the number of series that it was estimated from."""

    covariance: np.ndarray
    series: int

    @classmethod
    def of(cls, values: np.ndarray, means: np.ndarray) -> "Spread":
        count, centred = len(values), values - means
        with np.errstate(invalid="ignore", divide="ignore"):
            return cls(centred.T @ centred / (count * (count - 1)), count)


class Estimate(NamedTuple):
    """Each method's mean, and how sure that is."""

    means: np.ndarray
    draws: np.ndarray  # (method, bootstrap sample); NaN where there are too few series
    spread: Spread

    @classmethod
    def of(cls, values: np.ndarray, seed: int = 0) -> "Estimate":
        """From figures as `(series, method)`. A method's mean leaves out the series on which it has none."""
        count, known = len(values), np.isfinite(values)
        filled, weights = np.where(known, values, 0), resamples(max(count, 1), seed).T[:count]
        with np.errstate(invalid="ignore", divide="ignore"):
            means = filled.sum(axis=0) / known.sum(axis=0)
            draws = filled.T @ weights
            partial = ~known.all(axis=0)
            draws[partial] /= known.T[partial] @ weights
            draws[known.sum(axis=0) < 2] = np.nan
        return cls(means, draws, Spread.of(values, means))

    @classmethod
    def pooled(cls, estimates: Sequence["Estimate"], values: Sequence[np.ndarray]) -> "Estimate":
        """The mean over data sets, each weighed alike, from each set's estimate and the figures that it was made of.

        The test takes the series of all sets as one sample, each scaled by its share in that mean. A t-test stays
        within its level when variances are unequal. A variance for each set, as in Welch's test, is mostly luck for a
        set of two or three series, and that luck would decide every verdict.
        """
        means = np.mean([one.means for one in estimates], axis=0)
        draws = np.mean([one.draws for one in estimates], axis=0)
        usual_size = np.mean([len(own) for own in values])
        weighted = np.concatenate([own * (usual_size / max(len(own), 1)) for own in values])
        return cls(means, draws, Spread.of(weighted, means))


def _p_values(means: np.ndarray, covariance: np.ndarray, series: int) -> np.ndarray:
    """Two-sided, for each pair."""
    from scipy import special

    # var(a - b) = var(a) + var(b) - 2 cov(a, b). The floor keeps rounding from parting two equal methods.
    own = np.diag(covariance)
    variance = np.maximum(np.add.outer(own, own) - 2 * covariance, 1e-24)
    return 2 * special.stdtr(series - 1, -np.abs(np.subtract.outer(means, means)) / np.sqrt(variance))


def significant_pairs(estimate: Estimate, among: np.ndarray) -> np.ndarray:
    """Whether each two of the methods `among` differ by `TEST`. A pair must pass the correction of both."""
    apart, count = np.zeros((len(among), len(among)), dtype=bool), np.count_nonzero(among)
    if count < 2 or estimate.spread.series < 2:
        return apart
    chosen = np.ix_(among, among)
    p = _p_values(estimate.means[among], estimate.spread.covariance[chosen], estimate.spread.series)
    np.fill_diagonal(p, np.inf)
    order = p.argsort(axis=1)
    limits = LEVEL / np.maximum(count - 1 - np.arange(count), 1)
    passed = np.zeros(p.shape, dtype=bool)
    np.put_along_axis(passed, order, np.logical_and.accumulate(np.sort(p, axis=1) < limits, axis=1), axis=1)
    apart[chosen] = passed & passed.T
    return apart
