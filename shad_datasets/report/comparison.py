"""A paper's results section: methods by data sets, with overall standings, as tables and figures."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..data.aliases import Place, as_path
from ..data.atomic_files import atomic_file
from ..errors import check_known
from ..results.boards import Board, boards, check_ranking_metric
from ..results.overall import overall
from ..results.ranking import standings_columns
from ..results.recorded import merge_results
from ..results.standings import Standings
from ..results.statistics import TEST
from ..results.store import load_results
from ..running.specs import as_label
from .documents import Cell, Document, as_csv, as_html, as_latex, as_markdown_page, as_plain_text
from .text import SIMULATED
from .wording import board_notes, variant, verdicts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LETTERS = {
    "smoothed": "s",
    "looks ahead": "a",
    "tuned on this data": "t",
    "uses the graph": "g",
    "uses the alert": "m",
    "ours": "o",
    "reduced": "r",
}
_LEGEND = {
    "s": "smooths its scores",
    "a": "looks ahead",
    "t": "tuned on this data set",
    "g": "is told the call graph",
    "m": "is told the metric that raised the alert",
    "o": "by the benchmark's authors",
    "r": "below its protocol's sizes, so not ranked",
    "†": f"not significantly behind the best ({TEST})",
}
_GAP = "n/a"


def _figure(value: float, decimals: int = 3) -> str:
    return f"{value:.{decimals}f}" if np.isfinite(value) else _GAP


def _level_with_best(standings: Standings) -> np.ndarray:
    """Which methods are behind the best, but not significantly. With one series nothing is tested."""
    best = standings.best_of(standings.ranked)
    if best is None or standings.estimate.spread.series <= 1:
        return np.zeros(len(standings.ranks), bool)
    return (standings.ranks > 1) & ~standings.beats[best]


class Comparison:
    """What `compare` returns. It shows itself in a notebook, and prints as text.

    Attributes:
        table: A row for each method. `rank`, `mean`, `low`, `high`, `mean_rank` and `win_rate` are overall. Each data
            set has a column of its name, and `<name>_sd` with the spread over seeds.
        notes: What the table means, and what was left out of it.
        metric: The measure that is compared.

    Example:
        >>> rows = run("zscore,random", generate_anomalies(series=3, rows=400), out=None, workers=0)
        >>> comparison = compare(rows)
        >>> comparison.table["detector"].tolist()
        ['zscore', 'random']
        >>> "zscore" in comparison.to_latex(), "zscore" in comparison.to_markdown()
        (True, True)
        >>> comparison.plot().savefig("ranks.png")
        >>> comparison.box_plots().savefig("boxes.png")
        >>> sorted(path.name for path in comparison.save("paper").iterdir())
        ['boxes.pdf', 'ranks.pdf', 'table.csv', 'table.md', 'table.tex']
    """

    def __init__(self, chosen: list[Board], metric: str, look_ahead: bool, notes: list[str]) -> None:
        self.metric, self._boards, self._look_ahead = metric, chosen, look_ahead
        self._overall = overall(chosen, metric, look_ahead)
        self._names, self._simulated = self._overall.names, any(board.about["simulated"] for board in chosen)
        self._datasets = [board.about["dataset"] for board in chosen]
        if len(set(self._datasets)) < len(chosen):
            self._datasets = [f"{one.about['dataset']} ({one.about['data_fingerprint'][:6]})" for one in chosen]
        self._methods = pd.concat(board.methods for board in chosen).groupby("detector")
        trivial = self._methods["trivial"].any().to_numpy()
        self.table = self._make_table(trivial)
        self.notes = [*verdicts(self._overall.standings, self._names, trivial), *notes]
        holding: dict[str, list[str]] = {}
        for name, board in zip(self._datasets, chosen):
            for note in board_notes(board.rows):
                holding.setdefault(note, []).append(name)
        self.notes += [f"{', '.join(names)}: {note}" for note, names in holding.items()]
        for name, board in zip(self._datasets, chosen):
            if not (graded := board.graded(metric)).all():
                self.notes.append(
                    f"{name}: {metric} is defined on {graded.sum()} of its {len(graded)} series, and only those count."
                )

    def _means(self, board: Board, metric: str) -> pd.Series:
        """A method that lacks any series has no figure, as a mean of the rest is not comparable."""
        values = board.values(metric)[board.graded(metric)]
        whole = board.methods["complete"].to_numpy() & (len(values) > 0)
        return pd.Series(np.where(whole, values.sum(axis=0) / max(len(values), 1), np.nan), board.names).reindex(
            self._names
        )

    def _spread(self, board: Board) -> pd.Series:
        """The standard deviation of each seed's mean, where the seeds differ."""
        by_seed = board.rows.groupby(["detector", "seed"])[self.metric].mean()
        return (
            by_seed.groupby("detector")
            .std()
            .where(lambda spread: (spread > 1e-12) & (board.methods["seeds"] > 1))
            .reindex(self._names)
        )

    def _make_table(self, trivial: np.ndarray) -> pd.DataFrame:
        result = self._overall
        overall_columns = standings_columns(result.standings, "mean", trivial)
        columns: dict[str, object] = {"rank": overall_columns.pop("rank"), "detector": self._names}
        marks = self._methods["marks"].agg(", ".join)
        columns["marks"] = marks.map(lambda text: ", ".join(mark for mark in _LETTERS if mark in text))
        overall_columns |= {"mean_rank": result.mean_ranks, "win_rate": result.win_rates}
        overall_columns |= dict(zip(("win_rate_low", "win_rate_high"), result.win_rate_interval))
        if self.metric == "vus_pr":
            overall_columns["smoothed_mean"] = sum(self._means(one, "smoothed_vus_pr") for one in self._boards) / len(
                self._boards
            )
        overall_columns["tuned_on"] = self._methods["tuned_on"].first()
        for name, board in zip(self._datasets, self._boards):
            name = f"{name} (data)" if name in (*columns, *overall_columns) else name
            means = self._means(board, self.metric)
            columns |= {name: means, f"{name}_sd": self._spread(board).where(means.notna())}
        table = pd.DataFrame(columns | overall_columns, self._names).assign(simulated=self._simulated)
        return table.iloc[np.argsort(result.standings.ranks, kind="stable")].reset_index(drop=True)

    def _column(self, board: Board) -> dict[str, Cell]:
        standings = board.standings(self.metric, look_ahead=self._look_ahead)
        level, means, spread = _level_with_best(standings), self._means(board, self.metric), self._spread(board)
        cells = {}
        for place, name in enumerate(board.names):
            if np.isfinite(means[name]):
                leads = standings.ranks[place] == 1
                text = _figure(means[name]) + (f" ± {spread[name]:.3f}" if np.isfinite(spread[name]) else "")
                tuned = "tuned on this data" in board.methods["marks"][name]
                cells[name] = Cell(text, leads, ("t" if tuned else "") + ("†" if level[place] else ""))
        return cells

    @cached_property
    def document(self) -> Document:
        """The printed table, as the cells from which each format is written."""
        columns, smoothed = list(map(self._column, self._boards)), "smoothed_mean" in self.table
        heading = [
            "",
            "Method",
            *self._datasets,
            "Mean",
            "95% interval",
            *(["Smoothed"] if smoothed else []),
            "Mean rank",
            "Win rate",
        ]
        lines = [[Cell(text) for text in heading]]
        level = self._names[_level_with_best(self._overall.standings)]
        for row in self.table.to_dict("records"):
            ranked = pd.notna(row["rank"])
            letters = "".join(letter for mark, letter in _LETTERS.items() if mark in row["marks"] and letter != "t")
            line = [Cell(str(row["rank"]) if ranked else "-"), Cell(row["detector"], marks=letters)]
            line += [column.get(row["detector"], Cell(_GAP)) for column in columns]
            line.append(
                Cell(_figure(row["mean"]), ranked and row["rank"] == 1, "†" if row["detector"] in level else "")
            )
            line.append(Cell(f"{row['low']:.3f}-{row['high']:.3f}" if np.isfinite(row["low"]) else _GAP))
            if smoothed:
                line.append(Cell(_figure(row["smoothed_mean"])))
            lines.append([*line, Cell(_figure(row["mean_rank"], 1)), Cell(_figure(row["win_rate"], 2))])
        chances = [self._chance(board) for board in self._boards]
        last = ["", "chance", *map(_figure, chances), _figure(float(np.mean(chances)))]
        lines.append([Cell(text) for text in last + [""] * (len(heading) - len(last))])
        return Document(self._caption(), lines, [self._legend(lines), *self.notes])

    def _chance(self, board: Board) -> float:
        graded = board.graded(self.metric)
        return float(board.chance(self.metric)[graded].mean()) if graded.any() else np.nan

    def _caption(self) -> str:
        direction = "higher" if self._overall.standings.sign > 0 else "lower"
        places = "; ".join(f"{name}: {variant(board.rows)}" for name, board in zip(self._datasets, self._boards))
        caption = f"{self.metric}, {direction} is better, as the mean over seeds and series. {places}."
        return f"{SIMULATED}. {caption}" if self._simulated else caption

    def _legend(self, lines: list[list[Cell]]) -> str:
        cells = [cell for line in lines for cell in line]
        parts = [
            f"{letter}: {meaning}" for letter, meaning in _LEGEND.items() if any(letter in cell.marks for cell in cells)
        ]
        if any("±" in cell.text for cell in cells):
            parts.append("±: standard deviation over seeds")
        if any(cell.text == _GAP for cell in cells):
            parts.append(f"{_GAP}: not run, failed or not defined; a method with such a gap has no overall rank")
        if "smoothed_mean" in self.table:
            parts.append("Smoothed: the mean after the standard smoothing")
        if not self._look_ahead:
            parts.append("only methods that were measured not to look ahead are ranked")
        return "; ".join(["The best is marked, and each data set weighs alike", *parts]) + "."

    def __repr__(self) -> str:
        return as_plain_text(self.document)

    def _repr_html_(self) -> str:
        return as_html(self.document)

    def to_latex(self) -> str:
        """The table for a paper.

        Returns:
            A `table` environment that fits a page. It needs the package `graphicx`.
        """
        return as_latex(self.document)

    def to_markdown(self) -> str:
        """The table for a README or a pull request.

        Returns:
            Markdown, with the caption and the notes.
        """
        return as_markdown_page(self.document)

    def plot(self) -> "Figure":
        """The critical-difference diagram: mean ranks, with a bar under methods that the table's test cannot part.

        Returns:
            A matplotlib figure.

        Raises:
            ValueError: Fewer than two methods are ranked on every data set.
        """
        from .plots import critical_difference

        standings, places = self._overall.standings, self._overall.mean_ranks
        order = [int(one) for one in np.argsort(places, kind="stable")[: standings.ranked.sum()]]
        if len(order) < 2:
            raise ValueError("a diagram of ranks needs two methods that are ranked on every data set")
        marks = self.table.set_index("detector")["marks"]
        labels = [f"{name} [{marks[name]}]" if marks[name] else name for name in self._names[order]]
        over = "series" if len(self._boards) == 1 else "data sets"
        title = f"Mean rank by {self.metric} over {over}"
        return critical_difference(pd.Series(places[order], labels), standings.cliques(order), title, self._simulated)

    def box_plots(self) -> "Figure":
        """Each method's figures over the series, where it has them all.

        Returns:
            A matplotlib figure, with a panel for each data set.
        """
        from .plots import box_plots

        shown = self.table["detector"]
        panels = {
            name: (
                board.per_series(self.metric)
                .reindex(columns=shown)
                .loc[:, self._means(board, self.metric)[shown].notna()],
                self._chance(board),
            )
            for name, board in zip(self._datasets, self._boards)
        }
        return box_plots(panels, list(shown), self.metric, self._simulated)

    def save(self, folder: Place) -> Path:
        """Write `table.tex`, `table.md`, `table.csv`, `boxes.pdf` and, if two methods are ranked, `ranks.pdf`.

        Args:
            folder: Where to write. Files of those names are replaced, and others are left alone.

        Returns:
            The folder.
        """
        folder = as_path(folder)
        for suffix, text in {"tex": self.to_latex(), "md": self.to_markdown(), "csv": as_csv(self.table)}.items():
            with atomic_file(folder / f"table.{suffix}") as path:
                path.write_text(text, encoding="utf-8")
        figures = {"boxes": self.box_plots()}
        if self._overall.standings.ranked.sum() > 1:
            figures["ranks"] = self.plot()
        else:
            (folder / "ranks.pdf").unlink(missing_ok=True)  # it would be of an earlier table
        for name, figure in figures.items():
            with atomic_file(folder / f"{name}.pdf") as path:
                figure.savefig(path, format="pdf", bbox_inches="tight")
        return folder


def _is_recorded(rows: pd.DataFrame) -> pd.Series:
    return rows["recorded"].eq(True).fillna(False).astype(bool) if "recorded" in rows else pd.Series(False, rows.index)


def _one_board_each(rows: pd.DataFrame) -> tuple[list[Board], list[str]]:
    """For each data set, the board with most of the user's own methods. With none of theirs, all data sets count."""
    own_rows = (~rows["recorded"]).any()
    candidates = [board for board in boards(rows) if not own_rows or not board.rows["recorded"].all()]
    if not all(board.about["simulated"] for board in candidates):
        left = [board for board in candidates if board.about["simulated"]]
        candidates = [board for board in candidates if board not in left]
    else:
        left = []
    # Data that was edited keeps its name. The copy that was run last stands, however few methods it has.
    last_run = rows[rows["recorded"] != own_rows].groupby("data_fingerprint")["written"].max()

    def preference(board: Board) -> tuple[int, ...]:
        own_methods = board.rows["detector"][~board.rows["recorded"]].nunique()
        return last_run[board.about["data_fingerprint"]], own_methods, len(board.names)

    chosen: dict[str, Board] = {}
    notes = [f"Left out: {board.about['dataset']}, which is simulated." for board in left]
    for board in sorted(candidates, key=preference, reverse=True):
        taken = chosen.setdefault(board.about["dataset"], board)
        if taken.about["data_fingerprint"] != board.about["data_fingerprint"]:
            notes.append(
                f"Left out: earlier results on other rows that were also called {board.about['dataset']} "
                f"({variant(board.rows)}). If that is another data set, give it a name of its own."
            )
        elif taken is not board:
            notes.append(f"Left out: {board.about['dataset']}, {variant(board.rows)}.")
    return [chosen[name] for name in sorted(chosen)], notes


def _main_metric(chosen: list[Board]) -> str:
    """That of the boards. Where they differ, detection comes before explanation."""
    mains = {board.main_metric for board in chosen if board.graded(board.main_metric).any()}
    return next((name for name in ("vus_pr", "top1", "ndcg") if name in mains), "vus_pr")


def compare(
    *results: pd.DataFrame | Place,
    metric: str | None = None,
    datasets: str | Sequence[str] | None = None,
    methods: str | Sequence[str] | None = None,
    protocol: str | None = None,
    look_ahead: bool = True,
) -> Comparison:
    """Set methods side by side on several data sets.

    Recorded rows join on the data sets, protocols and gradings that your own rows have. A method that is in both counts
    once, with your run. Recorded runs below their protocol's sizes are left out, unless `methods` names them.

    Args:
        *results: Rows from `run`, `grade`, `load_results` or `recorded_results`, or results folders.
        metric: The measure to compare. By default it is `vus_pr`, or `top1` if all the data is faulty throughout.
        datasets: Only these, by name.
        methods: Only these, by label.
        protocol: Only rows of this protocol. A data set counts once, so of several boards the fullest is taken.
        look_ahead: If False, only methods that were measured not to use later rows get a rank.

    Returns:
        A `Comparison`, with `.table`, `.plot()`, `.box_plots()` and `.save(folder)`.

    Example:
        >>> comparison = compare(recorded_results(), datasets=["asd", "skab"], methods=["random", "knn"])
        >>> comparison.table[["rank", "detector"]]
           rank detector
        0     1      knn
        1     2   random
    """
    frames = [one if isinstance(one, pd.DataFrame) else load_results(one) for one in results]
    if not any(len(frame) for frame in frames):
        raise ValueError("there are no results to compare")
    frames = [frame.assign(recorded=_is_recorded(frame)) for frame in frames]
    parts = [frame[frame["recorded"] == recorded] for recorded in (True, False) for frame in frames]
    rows = merge_results([part for part in parts if len(part)])
    check_ranking_metric(metric, rows)
    for column, wanted in (("dataset", datasets), ("detector", methods), ("protocol", protocol)):
        if wanted is not None:
            known = sorted(rows[column].unique())
            names = [as_label(name, known) for name in ([wanted] if isinstance(wanted, str) else wanted)]
            for name in names:
                check_known(name, known, column)
            rows = rows[rows[column].isin(names)]
    if methods is None:
        rows = rows[~(rows["recorded"] & rows["reduced"].fillna(False))]
    chosen, notes = _one_board_each(rows)
    metric = metric or _main_metric(chosen)
    if not (graded := [board for board in chosen if board.graded(metric).any()]):
        raise ValueError(
            f"no row of these results has {metric}; if they are older than it, `shad grade --regrade` adds it"
        )
    notes += [f"Left out: {board.about['dataset']}, which has no {metric}." for board in chosen if board not in graded]
    return Comparison(graded, metric, look_ahead, notes)
