"""Standings across data sets, each of which weighs alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .boards import Board
from .standings import Standings, places_by_row, standings
from .statistics import Estimate, percentile_interval


class Overall(NamedTuple):
    names: pd.Index
    standings: Standings
    means: np.ndarray  # (data set, method); NaN where a method is not ranked on that set
    mean_ranks: np.ndarray
    win_rates: np.ndarray  # the share of pairs of a rival and a data set in which it is ahead; a tie counts half
    win_rate_interval: np.ndarray


def _figures(board: Board, names: pd.Index, metric: str, look_ahead: bool) -> np.ndarray:
    """As `(series, method)`, with NaN for a method that is not ranked on this board."""
    values = board.values(metric)[board.graded(metric)]
    values = np.where(board.eligible(values, look_ahead=look_ahead), values, np.nan)
    return pd.DataFrame(values, columns=board.names).reindex(columns=names).to_numpy()


def overall(boards: Sequence[Board], metric: str = "vus_pr", look_ahead: bool = True) -> Overall:
    """Rank methods by the mean of their means on these boards. One that is not ranked on all of them gets no rank.

    On a single board, mean ranks and win rates are over its series.
    """
    names = pd.Index(sorted({name for board in boards for name in board.names}), name="detector")
    by_set = [_figures(board, names, metric, look_ahead) for board in boards]
    estimates = [Estimate.of(values, seed) for seed, values in enumerate(by_set)]
    figure = next(filter(None, (board.figure(metric) for board in boards)), None)
    higher_is_better = not figure or figure.higher_is_better
    result = standings(Estimate.pooled(estimates, by_set), np.ones(len(names), bool), higher_is_better)
    means, ranked = np.array([one.means for one in estimates]), result.ranked

    places, interval, rivals = np.full(len(names), np.nan), np.full((2, len(names)), np.nan), ranked.sum() - 1
    if len(boards) == 1:
        values = boards[0].values(metric)[boards[0].graded(metric)]
        places[ranked] = places_by_row(result.sign * values[:, ranked]).mean(axis=0) if len(values) else np.nan
    else:
        places[ranked] = places_by_row(result.sign * means[:, ranked]).mean(axis=0)
        if rivals > 0 and np.isfinite(result.estimate.draws[ranked]).all():
            resampled = np.mean([places_by_row(result.sign * one.draws[ranked].T) for one in estimates], axis=0)
            interval[:, ranked] = percentile_interval((rivals + 1 - resampled.T) / rivals)
    # Each place below the first is one rival ahead.
    win_rates = (rivals + 1 - places) / rivals if rivals > 0 else np.full(len(names), np.nan)
    return Overall(names, result, means, places, win_rates, interval)
