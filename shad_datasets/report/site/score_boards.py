"""The boards of detection and explanation."""

import json

import numpy as np
import pandas as pd

from ...metrics.registry import METRICS
from ...results.boards import Board, Figure
from ...results.figures import METRIC_COLUMNS, REFERENCE_VUS
from ...results.oracles import oracle_picks, searches
from ...results.standings import places_by_row
from ...results.tables import BOARD
from ..wording import board_notes, oracle_notes, variant, verdicts
from .board_files import BoardFiles, Json, Subset, board_id, describe_series, describe_standings, numbers, subsets
from .commands import explorer_command
from .methods import describe_method

_PROTOCOL_LINES = {
    "shad": "methods have the settings of SHAD's paper, where most are fitted on the very series that they score.",
    "tab": "methods have TAB's settings, are fitted on the training rows, and then score the rest all at once.",
    "online": "methods are fitted on the training rows, and then score each row as it comes, seeing no later one.",
}
# The columns of a table of detection
_LIVE_BESIDE = ("vus_pr", "event_f1", "delay", "false_alarms")
_USUALLY_BESIDE = ("vus_pr", "smoothed_vus_pr", "auc_pr", "auc_roc", "f1")
_VARIANT_LINES = {
    "smoothed_vus_pr": "VUS-PR after the standard smoothing, so that methods that smooth and others compare alike",
    REFERENCE_VUS: "VUS-PR with the reference's few thresholds",
}


def protocol_line(protocol: str) -> str:
    return f"Protocol {protocol}: {_PROTOCOL_LINES.get(protocol, 'a user defined it, with settings of their own.')}"


def score_board_id(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    return board_id(f"{first['dataset']}-{first['protocol']}", first[BOARD])


def describe_metric(column: str, figure: Figure) -> Json:
    """A column is a `clock`, which is its label set's prefix, and a `key`."""
    metric, key = METRICS.get(figure.metric), column
    description = "A measure of the user's own"
    if metric is not None:
        key = max((one for one in (*METRIC_COLUMNS, REFERENCE_VUS) if f"_{column}".endswith(f"_{one}")), key=len)
        description = _VARIANT_LINES.get(key, metric.description)
    if oracle := key.startswith("oracle_"):
        description = "At the threshold that the test labels pick, so no method could earn it in use"
    return {
        "key": key,
        "clock": column.removesuffix(key),
        "task": "explanation" if metric and metric.needs == "attributions" else "detection",
        "sign": 1 if figure.higher_is_better else -1,
        "description": description,
        "oracle": oracle,
        "own": metric is None,
    }


def _standings(board: Board, metric: str, subset: Subset, trivial: np.ndarray, tried: dict[str, np.ndarray]) -> Json:
    standings = board.standings(metric, subset.group, subset.fold)
    graded, names = board.graded(metric, subset.group, subset.fold), board.names.tolist()
    described = describe_standings(standings, subset, int(graded.sum()))
    described["chance"] = numbers(board.chance(metric)[graded].mean()) if graded.any() else None
    described["verdicts"] = verdicts(standings, names, trivial)
    described["verdicts"] += oracle_notes(tried, standings, names, metric)
    described["oracles"] = [best for _, best in oracle_picks(tried, standings)]
    if graded.sum() > 1 and standings.ranked.sum() > 1:
        places = places_by_row(standings.sign * board.values(metric)[graded][:, standings.ranked]).mean(axis=0)
        order = np.flatnonzero(standings.ranked)[places.argsort(kind="stable")].tolist()
        described["comparison"] = {
            "order": order,
            "ranks": numbers(np.sort(places), 2),
            "cliques": standings.cliques(order),
        }
    return described


def score_entry(board: Board) -> Json:
    """What the first page knows of a board."""
    return {
        "id": score_board_id(board.rows),
        "kind": "scores",
        "dataset": board.about["dataset"],
        "fingerprint": board.about["data_fingerprint"],
        "simulated": bool(board.about["simulated"]),
        "variant": variant(board.rows),
        "recorded": bool(board.rows["recorded"].all()),
        "size": len(board.names),
    }


def score_files(board: Board) -> BoardFiles:
    choices, tried, metrics, figures = list(subsets(board.series)), searches(board), [], []
    trivial = board.methods["trivial"].to_numpy()
    for column in board.columns:
        if (figure := board.figure(column)) and figure.ranks:
            metrics.append(describe_metric(column, figure))
            standings = [_standings(board, column, subset, trivial, tried) for subset in choices]
            figures.append({"values": numbers(board.values(column).T, 5), "standings": standings})
    protocol, causal = board.about["protocol"], json.loads(board.about["grading"]).get("causal")
    explaining = list(dict.fromkeys(one["key"] for one in metrics if one["task"] == "explanation"))
    about = {
        "setting": protocol_line(protocol),
        "notes": board_notes(board.rows),
        "metrics": metrics,
        "beside": {
            "detection": _LIVE_BESIDE if causal else _USUALLY_BESIDE,
            "explanation": [board.main_metric, *explaining]
            if board.main_metric in explaining
            else [*explaining, "vus_pr"],
        },
        "methods": [describe_method(own, board.methods.loc[name]) for name, own in board.rows.groupby("detector")],
    }
    entry = score_entry(board) | {
        "tasks": sorted({one["task"] for one in metrics}) or ["detection"],
        "addSeries": explorer_command(board.rows.loc[board.rows["written"].idxmax()].to_dict()),
    }
    return BoardFiles(entry, about | describe_series(board.series), figures)
