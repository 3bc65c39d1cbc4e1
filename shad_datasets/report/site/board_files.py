"""What the page shows for one measure on one choice of series."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...data.atomic_files import slug
from ...results.hashing import digest
from ...results.standings import Standings

Json = dict[str, Any]


class BoardFiles(NamedTuple):
    entry: Json  # goes into the first page; the rest is loaded when it is shown
    about: Json
    figures: list[Json]  # one for each of the `metrics` in `about`


class Subset(NamedTuple):
    group: str | None
    fold: str | None
    members: np.ndarray


def board_id(name: str, identity: Sequence[Any]) -> str:
    """The same from one build to the next, so that links last."""
    return f"{slug(name)}-{digest(list(map(str, identity)))[:6]}"


def describe_series(series: pd.DataFrame) -> Json:
    """A board's series, from a table with their `group` and `fold`."""
    cells = series.astype(object).where(series.notna(), None)
    return {"series": [{"id": id, **about} for id, about in cells.to_dict("index").items()]}


def subsets(series: pd.DataFrame) -> Iterator[Subset]:
    """All series, and each group, fold and pair of them."""
    groups, folds = (sorted(series[name].dropna().unique()) for name in ("group", "fold"))
    for group, fold in product([None, *groups], [None, *folds]):
        chosen = np.ones(len(series), dtype=bool)
        for name, wanted in (("group", group), ("fold", fold)):
            if wanted is not None:
                chosen &= (series[name] == wanted).to_numpy(bool, na_value=False)
        if chosen.any():
            yield Subset(group, fold, np.flatnonzero(chosen))


def numbers(values: Any, decimals: int = 7) -> Any:
    """As nested lists, with None for what is unknown."""
    with np.errstate(over="ignore"):
        values = np.asarray(values, dtype=np.float64).round(decimals)
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def describe_standings(standings: Standings, subset: Subset, count: int) -> Json:
    """`beats` has a hexadecimal number for each method, with a bit for each one over which its lead is significant."""
    beaten = np.packbits(standings.beats, axis=1, bitorder="little")
    return {
        "group": subset.group,
        "fold": subset.fold,
        "count": count,
        **dict(zip(("mean", "low", "high"), numbers([standings.means, *standings.interval]))),
        **dict(zip(("rank", "best", "worst"), numbers([standings.ranks, *standings.rank_range]))),
        "beats": [f"{int.from_bytes(bits.tobytes(), 'little'):x}" for bits in beaten],
    }
