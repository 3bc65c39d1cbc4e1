"""Rerun the detection and explanation studies of SHAD's paper, on SHAD or any other data."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..data.series import Source
from ..report.published import published_results
from ..results.ranking import rank
from ..results.tables import filled_columns
from ..running.runner import run
from .page import Page
from .plan import Plan
from .removal import run_without_affected

_LABELS = {"": "released labels", "launch_": "labels on the launch clock"}


def _by_group(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Group by method, with the chance level first. Series with no fault group count as one."""
    rows = rows[rows["status"] == "ok"].fillna({"group": "All"})
    table = rows.pivot_table(metric, "group", "detector")
    table.insert(0, "chance", rows.groupby("group")[f"{metric}_chance"].mean())
    return table


def _removal(rows: pd.DataFrame, removed: pd.DataFrame, prefixes: list[str]) -> pd.DataFrame:
    pairs = removed.merge(rows, on=["detector", "seed", "series"], suffixes=("", " before"))
    lines = []
    for prefix in prefixes:
        for name, own in pairs.groupby("detector"):
            both = own[[f"{prefix}vus_pr before", f"{prefix}vus_pr"]].dropna()
            lines.append((name, _LABELS[prefix], len(both), (own["status"] == "failed").sum(), *both.mean()))
    return pd.DataFrame(lines, columns=["detector", "labels", "series", "failed", "all metrics", "without"])


def _write(page: Page, rows: pd.DataFrame, removed: pd.DataFrame) -> None:
    table = rank(rows)
    complete = rows[rows["detector"].isin(table["detector"][table["complete"]])]
    filled = filled_columns(complete)
    prefixes = [prefix for prefix in _LABELS if f"{prefix}vus_pr" in filled]
    for prefix in prefixes:
        page.add_comparison(f"Detection: {_LABELS[prefix]}", rows, f"{prefix}vus_pr")
        if len(groups := _by_group(complete, f"{prefix}vus_pr")) > 1:
            page.add_table(f"VUS-PR by fault group: {_LABELS[prefix]}", groups.T.reset_index())
    for prefix in (prefix for prefix in prefixes if f"{prefix}ndcg" in filled):
        groups, published, note = _by_group(complete, f"{prefix}ndcg"), published_results("shad_ndcg"), ""
        if not prefix and groups.index.isin(published.index).all():
            groups = groups.join(published.add_prefix("published: "))
            note = "The published rows are the paper's Table 13, on the real data. They were not measured here."
        page.add_table(f"Explanation: NDCG, {_LABELS[prefix]}", groups.T.rename_axis("detector").reset_index(), note)
    if len(removed):
        note = "VUS-PR on the series that have metrics left. The labels choose the columns, so this is no ranking."
        page.add_table("Detection without the affected metrics", _removal(rows, removed, prefixes), note)
    page.add_table("Cost of one seed", table[["detector", "seconds", "peak_memory_mb"]].sort_values("seconds"))


def study_detection(plan: Plan, source: Source, page: Page) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Fill the page, and return the result rows: with all metrics, and without those that each fault hit."""
    work: dict[str, Any] = {**plan.work, "fold": plan.detection_fold, "protocol": "shad"}
    rows, removed = run(plan.detectors, source, out=plan.results, seeds=plan.seeds, **work), pd.DataFrame()
    if plan.removal:
        removed = run_without_affected(plan.removal, source, out=f"{Path(plan.results)}-removal", **work)
    _write(page, rows, removed)
    return rows, removed
