"""The papers' figures, as tables that the page keeps apart from the boards."""

from collections.abc import Collection, Iterator

import pandas as pd

from ..published.shad import ANSWERS, NDCG
from ..published.tab import tab_figures
from .board_files import Json, numbers

_SHAD = "Stanzione et al. (2026)"
_TAB = (
    "TAB's own code on its own copy of the data, whose series may differ from those above. Its VUS is the older "
    "definition, and its measures of alarms take the best threshold on the test labels."
)


def _table(dataset: str, task: str, source: str, note: str, figures: pd.DataFrame, decimals: int = 3) -> Json:
    about = {"dataset": dataset, "task": task, "source": source, "note": note, "decimals": decimals}
    return about | {"methods": list(figures.index), "columns": list(figures.columns), "values": numbers(figures)}


def published_tables(datasets: Collection[str]) -> Iterator[Json]:
    yield _table("shad", "explanation", f"{_SHAD}, Table 13", "NDCG by fault group.", NDCG.T, decimals=2)
    note = "The paper's rule at level 0 on 144 series, as the mean over its three representations."
    yield _table("shad", "interpretation", f"{_SHAD}, Table 14", note, ANSWERS)
    for dataset, figures in tab_figures().items():
        if dataset in datasets:
            yield _table(dataset, "detection", "TAB, Qiu et al. (2025)", _TAB, figures)
