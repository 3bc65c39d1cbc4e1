"""Standings across data sets. Their cells and their CSV are those of `compare`."""

from collections.abc import Iterator

import pandas as pd

from ...results.boards import Board
from ..comparison import Comparison
from ..documents import as_csv
from .board_files import BoardFiles, Json, board_id, numbers
from .score_boards import describe_metric, protocol_line, score_board_id

_METRICS = ("vus_pr", "smoothed_vus_pr", "event_f1")


def _without_reduced_records(board: Board) -> Board | None:
    """As `compare` leaves them out."""
    dropped = board.rows["recorded"] & board.rows["reduced"].fillna(False)
    if dropped.all():
        return None
    return Board(board.rows[~dropped]) if dropped.any() else board


def _fullest_of_each_set(boards: list[Board]) -> list[Board]:
    by_size = sorted(boards, key=lambda board: len(board.names))
    return [board for _, board in sorted({board.about["dataset"]: board for board in by_size}.items())]


def _table(comparison: Comparison) -> Json:
    table, (heading, *lines) = comparison.table, as_csv(comparison.table).splitlines()
    ranges = numbers(table[["rank", "best_rank", "worst_rank"]].astype(float))
    methods = [
        {
            "name": name,
            "marks": marks.split(", ") if marks else [],
            "rank": rank,
            "best": best,
            "worst": worst,
            "csv": line,
        }
        for name, marks, (rank, best, worst), line in zip(table["detector"], table["marks"], ranges, lines, strict=True)
    ]
    document = comparison.document
    cells = [
        [[cell.text, bool(pd.notna(cell.bold) and cell.bold), cell.marks] for cell in line] for line in document.lines
    ]
    return {"caption": document.caption, "lines": cells, "notes": document.notes, "methods": methods, "csv": heading}


def _files(chosen: list[Board], own: bool) -> BoardFiles | None:
    protocol, ids = chosen[0].about["protocol"], [score_board_id(board.rows) for board in chosen]
    datasets = [board.about["dataset"] for board in chosen]
    measured = all(board.methods["looks_ahead"].eq(False).any() for board in chosen)
    metrics, figures = [], []
    for metric in _METRICS:
        if all(board.graded(metric).any() for board in chosen) and (figure := chosen[0].figure(metric)):
            metrics.append(describe_metric(metric, figure))
            rankings = {"all": True, "causal": False} if measured else {"all": True}
            figures.append({name: _table(Comparison(chosen, metric, ahead, [])) for name, ahead in rankings.items()})
    entry = {
        "id": board_id(f"overall-{protocol}", ids),
        "kind": "overall",
        "dataset": None,
        "variant": f"protocol {protocol}: {', '.join(datasets)}",
        "recorded": not own,
        "size": len(chosen),
        "tasks": ["detection"],
        "boards": ids,
    }
    return BoardFiles(entry, {"setting": protocol_line(protocol), "metrics": metrics}, figures) if metrics else None


def overall_boards(boards: list[Board]) -> Iterator[BoardFiles]:
    """For each protocol: across the real data sets that have the user's rows, and across those with recorded rows."""
    real = [board for board in boards if not board.about["simulated"] and board.graded("vus_pr").any()]
    kept = list(filter(None, map(_without_reduced_records, real)))
    # The site opens on the first of equal boards, so the protocol with most methods leads.
    for protocol in dict.fromkeys(board.about["protocol"] for board in sorted(kept, key=lambda one: -len(one.names))):
        alike = [board for board in kept if board.about["protocol"] == protocol]
        own = _fullest_of_each_set([board for board in alike if not board.rows["recorded"].all()])
        recorded = _fullest_of_each_set([board for board in alike if board.rows["recorded"].any()])
        for chosen in [own] if own == recorded else [own, recorded]:
            if len(chosen) > 1 and (files := _files(chosen, chosen is own)):
                yield files
