"""Standings as DataFrames."""

import numpy as np
import pandas as pd

from .boards import Board, boards, check_ranking_metric
from .standings import Standings


def standings_columns(standings: Standings, metric: str, trivial: np.ndarray) -> dict[str, object]:
    """What every ranked table says of each method. `trivial` marks the yardsticks."""
    (low, high), (best, worst) = standings.interval, standings.rank_range
    beats_trivial = pd.array([None] * len(trivial), dtype="boolean")
    if (yardstick := standings.best_of(trivial)) is not None:
        judged = standings.ranked & ~trivial
        beats_trivial[judged] = standings.beats[judged, yardstick]
    return {
        "rank": pd.array(standings.ranks, dtype="Int64"),
        metric: standings.means,
        "low": low,
        "high": high,
        "best_rank": pd.array(best, dtype="Int64"),
        "worst_rank": pd.array(worst, dtype="Int64"),
        "beats_trivial": beats_trivial,
    }


def _mean(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)


def rank_board(board: Board, metric: str, look_ahead: bool = True) -> pd.DataFrame:
    """One board's lines of `rank`."""
    standings = board.standings(metric, look_ahead=look_ahead)
    columns = standings_columns(standings, metric, board.methods["trivial"].to_numpy())
    columns |= {name: _mean(board.values(name)) for name in board.columns if name != metric}
    table = pd.concat([pd.DataFrame(columns, board.names), board.methods], axis=1).copy()
    table = table.reset_index().assign(**board.about)
    table.insert(0, "rank", table.pop("rank"))
    # Among the unranked, too, the better figure comes first.
    return table.iloc[np.lexsort((-standings.sign * standings.means, standings.ranks))]


def rank(results: pd.DataFrame, metric: str | None = None, *, look_ahead: bool = True) -> pd.DataFrame:
    """Rank the methods of each data set, protocol and grading.

    Args:
        results: Rows from `run`, `grade` or `load_results`.
        metric: The column that decides, in that measure's own direction. By default it is `vus_pr`, or `top1` on data
            that is faulty throughout.
        look_ahead: If False, only methods that were measured not to use later rows get a rank.

    Returns:
        A row for each method and board, with its mean of every measure over seeds and then series. `low` and `high` are
        a 95% bootstrap interval for `metric`, and `best_rank` and `worst_rank` what the significance test allows.
        `beats_trivial` is a significant lead over the best yardstick, and `marks` says what makes a method unlike the
        rest. A method has no `rank` if it is reduced, or if any series failed, is missing or lacks the figure.

    Example:
        >>> rows = run("zscore,random", generate_anomalies(series=3, rows=400), out=None, workers=0)
        >>> rank(rows)[["rank", "detector"]]
           rank detector
        0     1   zscore
        1     2   random
    """
    check_ranking_metric(metric, results)
    tables = [rank_board(board, metric or board.main_metric, look_ahead) for board in boards(results)]
    return pd.concat(tables, ignore_index=True)


def by_group(rows: pd.DataFrame, metric: str = "vus_pr") -> pd.DataFrame:
    """For one board, each group's mean and interval for each method, with the chance level."""
    table = []
    for group, part in rows.groupby("group"):
        board = Board(part)
        standings, graded = board.standings(metric), board.graded(metric)
        counts, chance = np.isfinite(board.values(metric)).sum(axis=0), _mean(board.chance(metric)[graded])
        lines = zip(board.names, counts, standings.means, *standings.interval)
        table += [(group, name, count, *figures, chance) for name, count, *figures in lines if count]
    return pd.DataFrame(table, columns=["group", "detector", "series", metric, "low", "high", "chance"])
