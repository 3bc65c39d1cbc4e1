"""A board: the rows that may be ranked together, as a table of series by method for each measure."""

import json
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..metrics.registry import METRICS
from .figures import METRIC_COLUMNS, REFERENCE_VUS
from .standings import Standings, standings
from .statistics import Estimate
from .tables import BOARD, filled_columns, own_metrics

# Figures that are a built-in measure of other scores, or with other settings
_VARIANTS = {"smoothed_vus_pr": "vus_pr", REFERENCE_VUS: "vus_pr"}
_STATUSES = ("ok", "not_scorable", "failed")


class Figure(NamedTuple):
    """What a column of figures measures."""

    metric: str  # the key of its definition
    chance: str  # the column with its chance level
    higher_is_better: bool
    ranks: bool


@cache
def _built_in_figure(column: str) -> Figure | None:
    """A column is a label set's prefix, if any, and then a key."""
    keys = [key for key in (*METRICS, *_VARIANTS) if column == key or column.endswith(f"_{key}")]
    if not keys:
        return None
    key = max(keys, key=len)
    metric = METRICS[_VARIANTS.get(key, key)]
    return Figure(metric.key, f"{column.removesuffix(key)}{metric.key}_chance", metric.higher_is_better, metric.ranks)


def check_ranking_metric(column: str | None, results: pd.DataFrame | None = None) -> None:
    """Refuse what cannot decide a ranking. Without `results`, any label set's prefix is let through."""
    if column is None:  # each board's main metric
        return
    own = [] if results is None else own_metrics(results)
    figure = _built_in_figure(column)
    present = results is None or column in results
    if column not in own and not (figure and present):
        known = [name for name in METRIC_COLUMNS if not name.endswith("_chance")] + own
        nearest = get_close_matches(column, known, n=1, cutoff=0)[0]
        raise ValueError(f"unknown measure {column!r} for these results; the nearest is {nearest!r}; see `shad list`")
    if column not in own and figure and not figure.ranks:
        raise ValueError(f"{column} never ranks, as random scores do well on it; it is in the rows, beside its chance")


def marks(method: Any, dataset: str) -> list[str]:
    """What makes a method's figures unlike those of a plain one. `method` is a line of `Board.methods`."""
    tuned_on = method["tuned_on"].lower().split(", ") if isinstance(method["tuned_on"], str) else []
    found = {
        "smoothed": isinstance(method["smoothing"], str),
        "looks ahead": pd.notna(method["looks_ahead"]) and method["looks_ahead"],
        "tuned on this data": any(f"{dataset.lower()}-".startswith(f"{name}-") for name in tuned_on),
        "uses the graph": "graph" in str(method.get("uses")),
        "uses the alert": "alert" in str(method.get("uses")),
        "ours": method["ours"],
        "reduced": method["reduced"],
    }
    return [mark for mark, holds in found.items() if holds]


class Board:
    """Rows that share their data, protocol and grading, as `tidy` gives them."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows.drop_duplicates(["detector", "seed", "series"], keep="last")
        self.about: dict[str, Any] = rows[BOARD].iloc[0].to_dict()
        groups = self.rows["group"].fillna(self.rows["anomaly_type"])
        self.series = self.rows[["series", "fold"]].assign(group=groups).groupby("series").first()
        self._kinds = {name: self.series[name].to_numpy(object, na_value=None) for name in ("group", "fold")}
        self.names = pd.Index(sorted(self.rows["detector"].unique()), name="detector")
        self._cell = self.series.index.get_indexer(self.rows["series"]) * len(self.names)
        self._cell += self.names.get_indexer(self.rows["detector"])
        self._ok = (self.rows["status"] == "ok").to_numpy()
        newest_first = self.rows.sort_values("written", ascending=False)["definitions"].unique()
        self._definitions = {text: json.loads(text) for text in newest_first}
        self._tables: dict[str, np.ndarray] = {}
        self._full_runs: dict[str | None, np.ndarray] = {}
        self._coverages: dict[str | None, pd.DataFrame] = {}

    @cached_property
    def columns(self) -> list[str]:
        """The columns in which some row has a figure."""
        return filled_columns(self.rows)

    @property
    def main_metric(self) -> str:
        """What ranks unless the user says: `vus_pr`, or where there was nothing to detect, `top1` or else `ndcg`."""
        return next((name for name in ("vus_pr", "top1", "ndcg") if name in self.columns), "vus_pr")

    def figure(self, column: str) -> Figure | None:
        """None for a chance level."""
        for known in self._definitions.values():
            if known.get(column, {}).get("own"):
                return Figure(column, f"{column}_chance", known[column]["higher_is_better"], True)
        return _built_in_figure(column)

    def _of_present_version(self, column: str) -> np.ndarray:
        """A built-in measure's version is the registry's, and a user's is that of the newest row that has it."""
        if (figure := self.figure(column)) is None:
            return np.ones(len(self.rows), dtype=bool)
        versions = {text: known.get(figure.metric, {}).get("version", 1) for text, known in self._definitions.items()}
        if figure.metric in METRICS:
            present = METRICS[figure.metric].version
        else:
            present = next(version for version in versions.values() if version != 1)
        matching = [text for text, version in versions.items() if version == present]
        return np.asarray(len(matching) == len(versions) or self.rows["definitions"].isin(matching))

    def values(self, column: str) -> np.ndarray:
        """`(series, method)`: the mean over seeds. It is NaN where any seed that was graded lacks the figure."""
        if column not in self._tables:
            figures = self.rows[column].to_numpy(float) if column in self.rows else np.full(len(self.rows), np.nan)
            figures = np.where(self._of_present_version(column), figures, np.nan)[self._ok]
            cells, size = self._cell[self._ok], len(self.series) * len(self.names)
            with np.errstate(invalid="ignore"):
                means = np.bincount(cells, figures, size) / np.bincount(cells, minlength=size)
            self._tables[column] = means.reshape(len(self.series), -1)
        return self._tables[column]

    def per_series(self, column: str) -> pd.DataFrame:
        return pd.DataFrame(self.values(column), self.series.index, self.names)

    def chance(self, column: str) -> np.ndarray:
        """For each series, what ignoring the data gets."""
        figure = self.figure(column)
        return np.fmax.reduce(self.values(figure.chance if figure else ""), axis=1)

    def coverage(self, fold: str | None = None) -> pd.DataFrame:
        """For each method, its rows by status, how many are missing, and whether it is complete."""
        if fold not in self._coverages:
            rows = self.rows if fold is None else self.rows[self.rows["fold"] == fold]
            one_fold = rows["fold"].nunique(dropna=False) == 1
            expected = rows["fold_series" if one_fold else "dataset_series"].max() + rows["unread_files"].max()
            flags = pd.DataFrame({status: rows["status"] == status for status in _STATUSES})
            counts = flags.groupby(rows["detector"]).sum().reindex(self.names, fill_value=0)
            seeds = rows.groupby("detector")["seed"].nunique().reindex(self.names, fill_value=1)
            counts["missing"] = expected * seeds - counts.sum(axis=1)
            self._coverages[fold] = counts.assign(complete=(counts["failed"] == 0) & (counts["missing"] == 0))
        return self._coverages[fold]

    def _seeds(self) -> pd.Series:
        """Seeds that gave the same output on every series count once."""
        outputs = self.rows["scores_hash"].fillna(self.rows["seed"].astype(str)) + self.rows["series"]
        runs = outputs.groupby([self.rows["detector"], self.rows["seed"]]).agg(frozenset)
        return runs.groupby(level=0).nunique()

    def _seconds(self, fit: str, score: str) -> pd.Series:
        """Each method's time for one seed. A fit that served many series counts once."""
        rows, run = self.rows, [self.rows["detector"], self.rows["seed"]]
        served = rows["series"].where(rows["fit_on"] == "test", rows["task"].astype(str))
        fits = rows[fit].groupby([*run, served], dropna=False).max().groupby(level=[0, 1]).sum()
        return (fits + rows[score].groupby(run).sum(min_count=1)).groupby(level=0).mean()

    @cached_property
    def methods(self) -> pd.DataFrame:
        """For each method: who it is, what makes it unlike others, its coverage and its cost."""
        by_method = self.rows.groupby("detector")
        table = by_method[["origin", "method", "smoothing", "tuned_on"]].first()
        table["uses"] = by_method["uses"].agg(lambda own: max(own.dropna(), key=len, default=None))
        flags = ["looks_ahead", "ours", "trivial", "reduced"]
        table = table.join(by_method[[*flags, "trained_windows", "n_parameters", "peak_memory_mb"]].max())
        table[flags[1:]] = table[flags[1:]].fillna(False).astype(bool)
        table["marks"] = [", ".join(marks(method, self.about["dataset"])) for method in table.to_dict("records")]
        return table.join(self.coverage()).assign(
            seeds=self._seeds(),
            seconds=self._seconds("fit_seconds", "score_seconds"),
            cpu_seconds=self._seconds("fit_cpu_seconds", "score_cpu_seconds"),
        )

    def graded(self, column: str, group: str | None = None, fold: str | None = None) -> np.ndarray:
        """Which series count: those of the group and fold on which the measure is defined, for whichever method."""
        chosen = np.isfinite(self.chance(column)) | np.isfinite(self.values(column)).any(axis=1)
        for name, wanted in (("group", group), ("fold", fold)):
            if wanted is not None:
                chosen &= self._kinds[name] == wanted
        return chosen

    def eligible(self, values: np.ndarray, fold: str | None = None, look_ahead: bool = True) -> np.ndarray:
        """Which methods may be ranked: those that ran at full size, and have a figure for every series."""
        if fold not in self._full_runs:
            self._full_runs[fold] = self.coverage(fold)["complete"].to_numpy() & ~self.methods["reduced"].to_numpy()
        eligible = self._full_runs[fold].copy()
        if not look_ahead:
            eligible &= ~self.methods["looks_ahead"].to_numpy(bool, na_value=True)
        return eligible & np.isfinite(values).all(axis=0)

    def standings(
        self, column: str, group: str | None = None, fold: str | None = None, look_ahead: bool = True
    ) -> Standings:
        """Without `look_ahead`, only methods that were measured not to use later rows are ranked."""
        values, figure = self.values(column)[self.graded(column, group, fold)], self.figure(column)
        eligible = self.eligible(values, fold, look_ahead) & (figure is None or figure.ranks)
        return standings(Estimate.of(values), eligible, figure is None or figure.higher_is_better)


def boards(results: pd.DataFrame) -> Iterator[Board]:
    return (Board(rows) for _, rows in results.groupby(BOARD))
