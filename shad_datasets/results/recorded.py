"""The results that ship with the package, and how they join a user's own."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..resources import resource
from .boards import Board
from .store import load_results
from .tables import BOARD, IDENTITY, tidy

log = logging.getLogger(__name__)


def recorded_folder() -> Path:
    return resource("baselines/recorded")


def recorded_results() -> pd.DataFrame:
    """The results that were recorded with this package on public data, and ship with it.

    Returns:
        Rows as from `load_results`, without raw scores. By their column `recorded`, `compare` tells them from your own.

    Example:
        >>> "knn" in recorded_results().query("dataset == 'asd'")["detector"].values
        True
    """
    return load_results(recorded_folder()).assign(recorded=True)


def _same_method(rows: pd.DataFrame) -> pd.Series:
    """A number that the rows of one method on one board share. A built-in one is the same under any label."""
    built_in = (rows["origin"] == "built_in") & rows["spec"].notna()
    identity = rows[[*BOARD, *IDENTITY]].assign(
        detector=rows["detector"].mask(built_in, rows["spec"]), params=rows["params"].mask(built_in, "")
    )
    return identity.groupby([*BOARD, *IDENTITY], dropna=False).ngroup()


def merge_results(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Several sets of rows as one. Where two hold the same method on the same board, the later stands.

    It does not if it is incomplete and the earlier is not, so a run that timed out removes nothing.
    """
    rows = pd.concat([part.assign(order=order) for order, part in enumerate(parts)], ignore_index=True)
    # The same data may lie in a folder of another name.
    names = rows.groupby("data_fingerprint")["dataset"].transform("first")
    rows["order"] = rows.groupby(["order", "dataset"], sort=False).ngroup()
    rows["dataset"] = names
    method = _same_method(rows)
    twice = rows.groupby(method)["order"].transform("nunique") > 1
    for _, rivals in rows[twice].groupby(method[twice]):
        every_fold = rivals["fold"].nunique(dropna=False) > 1
        complete = {
            order: Board(own.assign(fold_series=own["dataset_series"]) if every_fold else own)
            .coverage()["complete"]
            .all()
            for order, own in rivals.groupby("order")
        }
        stands = max(complete, key=lambda order: (complete[order], order))
        if stands != max(complete):
            first = rivals.iloc[0]
            log.warning(
                "Note: the later run of %s on %s is incomplete, so the earlier stands", *first[["detector", "dataset"]]
            )
        rows = rows.drop(rivals.index[rivals["order"] != stands])
    return tidy(rows.drop(columns="order"))
