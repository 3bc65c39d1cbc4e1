"""Measure the label-free parameter search beside the defaults, the mean candidate and the oracle."""

import argparse
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from shad_datasets import Detector, Search, Series, Task, get_detector, get_protocol, load_source, markdown_table
from shad_datasets.metrics import vus_pr

# Each grid holds its method's defaults.
GRIDS: dict[str, dict[str, list[Any]]] = {
    "knn": {"n_neighbors": [5, 50], "scaling": ["metric", "none"]},
    "hbos": {"n_bins": [5, 10, 30, 100]},
    "pca": {"window": [1, 10, 100], "variance": [0.25, 0.9]},
    "kmeans": {"window": [1, 10, 40, 100], "n_clusters": [3, 10]},
}
_ALL_TYPES = ("global", "contextual", "shapelet", "seasonal", "trend", "mix")
_FIGURES = ["defaults", "search", "search with all six types", "mean candidate", "oracle"]


def _graded(detector: Detector, train: list[Series] | None, test: list[Series]) -> np.ndarray:
    score = detector.fit(train).score if train else detector.fit_score
    return np.array([vus_pr(np.asarray(series.labels), score(series)) for series in test])


def _compare(method: str, task: Task, fit_on: str) -> Iterator[dict[str, Any]]:
    """A line for each test series that has both classes."""
    test = [series for series in task.test if series.labels is not None and 0 < series.labels.sum() < len(series)]
    if not test:
        return
    train, grid = task.train if fit_on == "train" else None, GRIDS[method]

    def build(params: dict[str, Any]) -> Detector:
        return get_detector(method, **params)

    candidates = [dict(zip(grid, values)) for values in product(*grid.values())]
    figures = np.array([_graded(build(params), train, test) for params in candidates])
    defaults = {name: get_detector(method).get_params()[name] for name in grid}
    columns = (
        figures[candidates.index(defaults)],
        _graded(Search(build=build, grid=grid), train, test),
        _graded(Search(build=build, grid=grid, anomaly_types=_ALL_TYPES), train, test),
        figures.mean(axis=0),
        # The oracle chooses as often as the search: once for each fit.
        figures[figures.mean(axis=1).argmax()] if train else figures.max(axis=0),
    )
    for line in zip(*columns):
        yield {"method": method} | dict(zip(_FIGURES, line))


def _summary(lines: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    lines = lines.assign(better=lines["search"] > lines["defaults"], worse=lines["search"] < lines["defaults"])
    groups = lines.groupby(by, sort=False)
    counts = groups[["better", "worse"]].sum().assign(of=groups.size())
    return groups[_FIGURES].mean().join(counts).reset_index()


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m baselines search", description=__doc__)
    parser.add_argument("data", nargs="+", metavar="PATH", help="labelled data sets")
    parser.add_argument("--methods", nargs="+", choices=list(GRIDS), default=list(GRIDS))
    parser.add_argument("--fit-on", choices=("train", "test"), default="train")
    options = parser.parse_args(arguments)
    sources = [get_protocol("shad").tasks(load_source(path)) for path in options.data]
    lines = pd.DataFrame(
        {"data": source.name} | line
        for source in sources
        for method in options.methods
        for task in source.tasks
        for line in _compare(method, task, options.fit_on)
    )
    if lines.empty:
        raise ValueError("no test series has both normal and anomalous rows, so there is nothing to measure")
    print("Mean VUS-PR, and how often the search is better or worse than the defaults.")
    if any(series.simulated for source in sources for task in source.tasks for series in task.test):
        print("Simulated data: these figures are no evidence of quality.")
    for by in (["data", "method"], ["data"]):
        print("\n" + markdown_table(_summary(lines, by)))
    return 0
