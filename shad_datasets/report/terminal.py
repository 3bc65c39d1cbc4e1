"""Result rows as the commands print them."""

import json
from collections.abc import Sequence

import pandas as pd

from ..data.series import Source
from ..results.boards import Board, boards, check_ranking_metric
from ..results.breakdowns import BREAKDOWNS, characteristics_table, regrouped
from ..results.figures import NO_LABELS, REFERENCE_VUS
from ..results.oracles import searches
from ..results.ranking import by_group, rank_board
from ..results.tables import own_metrics
from ..running.external_scores import graded_sources
from .text import as_text, plain
from .wording import board_notes, oracle_notes, title, verdicts

_BESIDE = ("vus_pr", "vus_pr_chance", REFERENCE_VUS, "smoothed_vus_pr")
_FURTHER = ("auc_pr", "auc_roc", "top1", "top3", "mrr", "ndcg", "ndcg_chance", "f1", "oracle_f1")
_LIVE = ("event_f1", "delay", "false_alarms")
_MOST_UNLABELLED = 20


def intervals(table: pd.DataFrame) -> list[str | None]:
    return [None if pd.isna(low) else f"{low:.3f}-{high:.3f}" for low, high in zip(table["low"], table["high"])]


def _ranking(board: Board, metric: str, look_ahead: bool) -> str:
    table, figure = rank_board(board, metric, look_ahead), board.figure(metric)
    table["95% interval"] = intervals(table)
    on_other_labels = [name.replace("smoothed_", "") for name in board.columns if name.endswith("_smoothed_vus_pr")]
    wanted = (
        figure.chance if figure else "",
        *_BESIDE,
        *on_other_labels,
        *(_LIVE if json.loads(board.rows["grading"].iloc[0]).get("causal") else _FURTHER),
        *own_metrics(board.rows),
        "seconds",
    )
    shown = ["rank", "detector", metric, "95% interval"]
    shown += [name for name in wanted if name in table and table[name].notna().any()]
    shown += [name for name in ("not_scorable", "failed", "missing") if table[name].any()]
    if board.rows["seed"].nunique() > 1:
        shown.append("seeds")
    if (table["marks"] != "").any():
        shown.append("marks")
    return as_text(table[list(dict.fromkeys(shown))])


def _groups(rows: pd.DataFrame, metric: str, kind: str) -> str:
    table = by_group(rows, metric)
    table["cell"] = [
        f"{mean:.3f} ({span})" if span else f"{mean:.3f}" for mean, span in zip(table[metric], intervals(table))
    ]
    wide = table.pivot(index="group", columns="detector", values="cell")
    about = table.groupby("group").agg(series=("series", "max"), chance=("chance", "max")).dropna(axis=1)
    shown = pd.concat([about.reset_index(), wide.reset_index(drop=True)], axis=1)
    return f"{metric} by {kind} (95% interval)\n{as_text(shown)}"


def _failures(rows: pd.DataFrame) -> list[str]:
    """With the traceback where it is of use: for the user's own code, and for a crash in ours."""
    lines = []
    for detector, part in rows[rows["status"] == "failed"].groupby("detector"):
        first = part.iloc[0]
        lines.append(f"{detector}: {len(part)} failed, such as {first['series']}: {first['error']}")
        if isinstance(first["traceback"], str):
            lines += [f"    {line}" for line in first["traceback"].splitlines()]
            if first["origin"] == "built_in" and not first["error"].startswith("the measure "):
                lines.append("    A built-in method should not crash. Please report this to shad-datasets.")
    return lines


def _remarks(rows: pd.DataFrame) -> list[str]:
    remarks = []
    for error, ids in rows[rows["status"] == "not_scorable"].groupby("error")["series"]:
        remarks.append(f"{ids.nunique()} series not_scorable, such as {ids.iloc[0]}: {error}")
    for detector, notes in rows.dropna(subset="notes").groupby("detector")["notes"]:
        remarks.append(f"{detector}: in {len(notes)} rows, {notes.iloc[0]}")
    if spoilt := rows.loc[(rows["train_anomalies"] > 0) & (rows["fit_on"] == "train"), "series"].nunique():
        remarks.append(f"The training rows of {spoilt} series held anomalies, which stayed in.")
    if rows["filled"].notna().any():
        remarks.append(f"Blanks were filled {rows['filled'].dropna().iloc[0]} for methods that cannot take them.")
    if rows["oracle_f1"].notna().any():
        remarks.append("oracle_f1 picks its threshold with the test labels; f1 does not.")
    return remarks


def _breakdown(rows: pd.DataFrame, metric: str, by: str, sources: Sequence[Source]) -> list[str]:
    graded = [one for source in sources if by == "characteristic" for one in graded_sources(rows, source).values()]
    rows = regrouped(rows, by, characteristics_table(graded[0]) if graded else None)
    if not (rows := rows[rows["group"].notna() & (rows["status"] == "ok")]).size:
        return [] if by == "group" else [f"No graded series has a known {BREAKDOWNS[by]}."]
    return [_groups(rows, name, BREAKDOWNS[by]) for name in dict.fromkeys((metric, "ndcg")) if rows[name].notna().any()]


def _without_labels(rows: pd.DataFrame) -> list[str]:
    """What each method found, since nothing can be ranked."""
    found = (
        rows[rows["status"] == "not_scorable"]
        .drop_duplicates(["detector", "series"])
        .sort_values(["series", "detector"])
    )
    table = found[["series", "detector"]].assign(found=found["notes"]).head(_MOST_UNLABELLED)
    advice = (
        "The data has no labels, so nothing is ranked. `shad diagnose FILE` says where and what, `shad show` draws "
        "these scores, and load_results(scores=True) gives them."
    )
    return [as_text(table), advice]


def report(
    results: pd.DataFrame,
    metric: str | None = None,
    by: str | None = None,
    sources: Sequence[Source] = (),
    look_ahead: bool = True,
) -> str:
    """A ranked table for each board, with what failed and why. A breakdown by characteristic needs the `sources`."""
    check_ranking_metric(metric, results)
    sections, chosen = [], metric
    copies = results.groupby(["dataset", results["split"].fillna("")])["data_fingerprint"].nunique()
    for board in boards(results):
        rows, remarks, metric = board.rows, _failures(board.rows), chosen or board.main_metric
        name, heading = board.about["dataset"], title(rows)
        if copies[name, rows["split"].fillna("").iloc[0]] > 1:
            heading = heading.replace(",", f" (copy {board.about['data_fingerprint'][:6]}),", 1)
        sections.append(heading)
        if not board.columns and (rows["error"] == NO_LABELS).any():
            sections += _without_labels(rows)
        else:
            sections += [_ranking(board, metric, look_ahead), *(_breakdown(rows, metric, by, sources) if by else ())]
            standings, trivial = board.standings(metric, look_ahead=look_ahead), board.methods["trivial"].to_numpy()
            remarks = [*verdicts(standings, board.names, trivial), *board_notes(rows), *remarks]
            remarks += _remarks(rows) + oracle_notes(searches(board), standings, board.names, metric)
        sections.append("\n".join(map(plain, remarks)))
    return "\n\n".join(filter(None, sections))
