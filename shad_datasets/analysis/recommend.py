"""Advice from the recorded results that ship with the package."""

from __future__ import annotations

from typing import Unpack

from ..data.aliases import Data, OneSeries, SeriesOptions
from ..data.loading import load_one
from .advice import Advice, Advisor


def recommend(data: Data | OneSeries, **reading: Unpack[SeriesOptions]) -> Advice:
    """The methods that did best on the 20 recorded real series that are most like yours. It needs no labels.

    With whole data sets left out, this advice was hardly better than always taking the best method overall.

    Args:
        data: A file, a DataFrame, an array or a Series.
        **reading: Options of `load_source`, such as `time_column`.

    Returns:
        `methods`, ranked, with each one's mean VUS-PR and cost on the series in `evidence`.

    Example:
        >>> list(recommend(np.random.default_rng(0).normal(size=(200, 3))).methods)
        ['detector', 'vus_pr', 'worst', 'wins', 'seconds', 'peak_memory_mb']
    """
    return Advisor.recorded().advise(load_one(data, **reading))
