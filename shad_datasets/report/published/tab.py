"""Figures from Qiu et al. (2025). They were not measured with this package."""

from importlib.resources import files

import pandas as pd


def tab_figures() -> dict[str, pd.DataFrame]:
    """For each data set, a table of method by measure."""
    with files(__package__).joinpath("tab.csv").open("rb") as file:
        table = pd.read_csv(file)
    return {
        name: part.pivot(index="method", columns="metric", values="value") for name, part in table.groupby("dataset")
    }
