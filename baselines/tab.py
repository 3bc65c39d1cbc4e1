"""Rerun TAB's studies on any data: ranks, accuracy against cost, and overlapping against side-by-side windows."""

import argparse
import json
import shlex
from collections.abc import Mapping
from typing import Any

import pandas as pd

from shad_datasets import Source, characteristics, compare, get_protocol, load_source, rank, run
from shad_datasets.cli.study import add_study_options, work_options
from shad_datasets.study.page import Page

_READING = ("time_column", "label_column", "split_column", "split", "having", "anomaly_type")


def _mean_ranks(page: Page, kind: str, rows: pd.DataFrame, members: Mapping[str, list[str]]) -> None:
    """`members` has the series of each characteristic or anomaly type."""
    values = rows.pivot_table("vus_pr", "series", "detector").dropna()
    places = values.rank(axis=1, ascending=False)
    chosen = {name: places[places.index.isin(ids)] for name, ids in members.items()}
    columns = {f"{name} ({len(own)})": own.mean() for name, own in chosen.items() if len(own)}
    if columns:
        note = "By VUS-PR; 1 is best. The number of series is in brackets."
        page.add_table(f"Mean rank by {kind}", pd.DataFrame(columns).reset_index(), note)
    else:
        page.parts += [f"## Mean rank by {kind}", f"No graded series has a known {kind}."]


def _side_by_side(page: Page, rows: pd.DataFrame, source: Source, results: str, work: dict[str, Any]) -> pd.DataFrame:
    """Run each network whose windows overlapped again without that, and return those rows."""
    methods = rows.drop_duplicates("detector").dropna(subset=["method", "spec"])
    overlapping = [
        row for row in methods.itertuples() if json.loads(row.params).get("overlap") and "overlap" not in row.spec
    ]
    lines, frames = [], []
    for method in overlapping:
        frames.append(apart := run(method.spec, source, "tab", results, overlap=False, **work))
        both = (rows[rows["detector"] == method.detector], apart)
        lines.append(
            (method.detector, *(one["auc_roc"].mean() for one in both), *(one["score_seconds"].sum() for one in both))
        )
    if lines:
        columns = ["detector", "overlapping", "side by side", "scoring, overlapping, s", "scoring, side by side, s"]
        table = pd.DataFrame(lines, columns=columns)
        page.add_table("Overlapping against side-by-side windows", table, "AUC-ROC. Both score every row.")
    return pd.concat(frames) if frames else pd.DataFrame()


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m baselines tab", description=__doc__)
    parser.add_argument("--detectors", default="classical,trivial", metavar="A,B", help="add neural for the networks")
    parser.add_argument("--data", default="shad", metavar="PATH", help="(default: ./shad)")
    add_study_options(parser)
    for name in _READING:
        parser.add_argument(f"--{name.replace('_', '-')}", help="as for `shad run`")
    parser.add_argument("--univariate", action="store_true", help="make a series of each metric")
    options = parser.parse_args(arguments)

    page, work = Page(options.out), work_options(options)
    reading = {name: getattr(options, name) for name in (*_READING, "univariate")}
    source = get_protocol("tab").tasks(load_source(options.data, **reading))
    rows = run(options.detectors, source, "tab", options.results, **work)
    print(compare(rows))
    table = rank(rows)
    ranked = rows[rows["detector"].isin(table.dropna(subset="rank")["detector"])]

    page.add_comparison("Ranks", rows, "vus_pr")
    flags = pd.Series({series.id: characteristics(series).flags for series in source.test}).explode()
    _mean_ranks(page, "characteristic", ranked, flags.groupby(flags).groups)
    _mean_ranks(page, "anomaly type", ranked, rows.groupby("anomaly_type")["series"].agg(list).to_dict())
    cost = table[["detector", "vus_pr", "auc_roc", "seconds", "peak_memory_mb"]]
    cost = cost.join(rows.groupby("detector")["peak_gpu_memory_mb"].max(), on="detector")
    page.add_table("Accuracy against cost", cost, "For one seed on all series. GPU memory is blank if none was used.")
    apart = _side_by_side(page, rows, source, options.results, work)
    # The data's place differs between machines, so the page names it by what it is.
    words = [source.name if word == options.data else word for word in arguments]
    print("Wrote", page.save(rows, shlex.join(["python", "-m", "baselines", "tab", *words])))
    return int((pd.concat([rows, apart])["status"] == "failed").any())
