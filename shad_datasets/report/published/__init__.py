"""Figures that papers report. None was measured with this package."""

import pandas as pd

from ...errors import check_known
from .shad import ANSWERS, GAINS, NDCG
from .tab import tab_figures


def published_results(name: str) -> pd.DataFrame:
    """A table that a paper reports, to set beside your own. It was not measured with this package.

    Args:
        name: `shad_ndcg`, `shad_answers` or `shad_gains` for Tables 13 to 15 of Stanzione et al. (2026), or
            `tab_<data set>` for the figures of Qiu et al. (2025).

    Returns:
        The table as a DataFrame, with its rows' names as the index.

    Example:
        >>> float(published_results("shad_ndcg").loc["Single Server", "cnn"])
        0.27
    """
    tables = {"shad_ndcg": NDCG, "shad_answers": ANSWERS, "shad_gains": GAINS}
    tables |= {f"tab_{dataset}": figures for dataset, figures in tab_figures().items()}
    check_known(name, tables, "table")
    return tables[name].copy()
