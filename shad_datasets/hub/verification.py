"""Check results against the data, by grading their raw scores and reading their replies again."""

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, get_args

import numpy as np
import pandas as pd

from ..data.series import Series, Source
from ..data.shad.questions import reference
from ..detectors.registry import METHODS
from ..probes.answers import ANSWER_BOARD, answer_rows
from ..probes.transcripts import Transcript
from ..report.text import plain
from ..results.boards import Board
from ..results.figures import Grading
from ..results.grading import Grader
from ..results.method_id import Origin
from ..results.rows import Row
from ..results.store import with_raw_output
from ..results.tables import IDENTITY, filled_columns

_TOLERANCE = 1e-9
# All that the data and the scores decide. How the scores were made cannot be checked, nor what that cost.
_RECOMPUTED = (
    *("status", "threshold", "threshold_rule", "dataset", "simulated", "group", "fold", "anomaly_type", "split"),
    *("first_row", "rows", "train_rows", "train_anomalies", "dataset_series", "fold_series", "unread_files", "key"),
    "uses",
)
_COSTS = (
    *("fit_seconds", "score_seconds", "fit_cpu_seconds", "score_cpu_seconds", "peak_memory_mb", "peak_gpu_memory_mb"),
    *("trained_windows", "n_parameters"),
)
# What a run says once, of its method
_OF_THE_METHOD = ["code_hash", "spec", "fit_on", "smoothing", "tuned_on", "ours", "trivial", "reduced"]


class RejectedError(ValueError):
    def __init__(self, method: str, reason: str) -> None:
        super().__init__(plain(f"rejected {method}: {reason}"))


def _check_series(method: str, ids: pd.Series, expected: Iterable[Series]) -> None:
    """Each series once: all of them, or all of the frozen fold."""
    folds = {series.id: series.fold for series in expected}
    if ids.duplicated().any():
        raise RejectedError(method, f"the series {ids[ids.duplicated()].iloc[0]} occurs twice")
    if unknown := sorted(set(ids) - set(folds)):
        raise RejectedError(method, f"the data has no series {unknown[0]}")
    frozen = all(folds[id] == "frozen" for id in ids)
    if missing := sorted({id for id, fold in folds.items() if fold == "frozen" or not frozen} - set(ids)):
        raise RejectedError(method, f"{len(missing)} series are missing, such as {missing[0]}")


def _source_of(method: str, fingerprint: str, sources: Mapping[str, Source]) -> Source:
    if fingerprint not in sources:
        known = " or ".join(sources)
        raise RejectedError(method, f"its data fingerprint is {fingerprint}, and that of the data is {known}")
    return sources[fingerprint]


def _agree(claimed: Any, found: Any) -> bool:
    if pd.isna(claimed) or pd.isna(found):
        return pd.isna(claimed) and pd.isna(found)
    if isinstance(claimed, float):
        return math.isclose(claimed, found, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    return bool(claimed == found)


def _check_row(row: Row, series: Series, grader: Grader, claimed: set[str], uses: str | None) -> None:
    """Raises the reason as a ValueError. `claimed` are the figures that any row of its run has.

    `uses` is all that any row of the run admits to. Each row must admit to as much of it as its series offers.
    """
    if row["status"] == "failed":
        raise ValueError(f"it failed ({row['error']})")
    if (scores := row.get("scores")) is None:
        raise ValueError("it has no raw scores, so its figures cannot be checked")
    if len(scores) != len(series) or not np.isfinite(scores).all():
        raise ValueError(f"it needs a finite score for each of its {len(series)} rows")
    given: Mapping[str, Any] = {**row, **row["figures"]}
    for name in _COSTS:
        if given.get(name) is not None and not 0 <= given[name] < math.inf:
            raise ValueError(f"its {name} is {given[name]}, which cannot be")
    again = grader.row(series, row | Row(uses=uses))
    found: Mapping[str, Any] = {**again, **again.get("figures", {})}
    # Rows of an earlier format lack the figures that came later.
    names = {*claimed, "vus_pr", *(again.get("figures", {}) if row.get("scores_hash") else ())}
    for name in (*_RECOMPUTED, *sorted(names), *(["scores_hash"] if row.get("scores_hash") else [])):
        if not _agree(given.get(name), found.get(name)):
            raise ValueError(f"its {name} is {given.get(name)}, but its scores and the data give {found.get(name)}")


def _check_identity(name: str, run: pd.DataFrame) -> None:
    first = run.iloc[0]
    if varying := [column for column in _OF_THE_METHOD if run[column].nunique(dropna=False) > 1]:
        raise RejectedError(name, f"its rows differ in their {varying[0]}")
    if first["origin"] not in get_args(Origin) or (first["origin"] == "built_in") != (first["method"] in METHODS):
        raise RejectedError(name, "it is not of the origin that it claims")
    method = METHODS.get(first["method"])
    for flag in ("trivial", "ours"):
        if (pd.notna(first[flag]) and first[flag]) != bool(method and getattr(method, flag)):
            raise RejectedError(name, f"it is wrong about being {flag}")


def _check_whole(name: str, rows: pd.DataFrame) -> None:
    """A method that explains some series must explain all, with every seed, or it could show only its best."""
    board = Board(rows.assign(detector=name))
    for column in (column for column in board.columns if (figure := board.figure(column)) and figure.metric == "ndcg"):
        if np.isnan(board.standings(column).ranks[0]) and not board.methods["reduced"].iloc[0]:
            raise RejectedError(name, f"it has attributions, and so {column}, for only some of the series")


def _grader(name: str, source: Source, protocol: str, run: pd.DataFrame) -> Grader:
    grading = run["grading"].iloc[0]
    with suppress(ValueError, TypeError):
        auto = {"thresholds": "auto"} if run["auto_thresholds"].any() else {}
        grader = Grader(source, protocol, Grading(**json.loads(grading) | auto))
        if grader.columns["grading"] == grading:
            return grader
    raise RejectedError(name, f"its grading is not one that this package writes: {grading}")


def verify_rows(rows: pd.DataFrame, sources: Mapping[str, Source]) -> None:
    """`rows` are from `read_history`, and `sources` are the forms of the data by fingerprint."""
    place = ["data_fingerprint", "protocol", "grading"]
    required = [*place, "detector", "origin", "params", "state_hash", "seed", "series", "code_hash", "grading_key"]
    if rows[[*required, "written", "definitions"]].isna().any(axis=None):
        raise RejectedError("these results", "some rows do not say what was run")
    for (fingerprint, protocol, _, label, *_), own in rows.groupby([*place, *IDENTITY], dropna=False):
        source = _source_of(label, fingerprint, sources)
        grader, known = _grader(label, source, protocol, own), {series.id: series for series in source.test}
        claimed = set(filled_columns(own))
        uses = ", ".join(own["uses"].dropna().unique()) or None
        _check_identity(label, own)
        for seed, run in own.groupby("seed"):
            _check_series(f"{label} (seed {seed})", run["series"], source.test)
            for row in with_raw_output(run):
                try:
                    _check_row(row, known[row["series"]], grader, claimed, uses)
                except ValueError as error:
                    raise RejectedError(f"{label} (seed {seed})", f"series {row['series']}: {error}") from None
        _check_whole(label, own)


def verify_answers(transcripts: list[Transcript], sources: Mapping[str, Source]) -> None:
    """Answers are graded whenever they are read, against the reference that each transcript carries."""
    if not (transcripts := [one for one in transcripts if one["step"] == "answer"]):
        return
    try:
        rows = answer_rows(transcripts)
    except (KeyError, TypeError, AttributeError) as error:
        raise RejectedError("these answers", f"a transcript is damaged ({error})") from None
    if len(rows) != len(transcripts):
        raise RejectedError("these answers", "a series occurs twice")
    runs = ["model", "representation", "endpoint", "repeat", *ANSWER_BOARD]
    for (model, *_, dataset, fingerprint, simulated, _), run in rows.groupby(runs, dropna=False):
        source = _source_of(model, fingerprint, sources)
        if (dataset, simulated) != (source.name, source.simulated):
            raise RejectedError(model, f"it calls the data {dataset}, which is {source.name}")
        _check_series(model, run["series"], source)
        # A probe of one fold claims fewer, and a later probe of all series reuses its transcripts.
        if (run["expected_series"] > len(run)).any():
            raise RejectedError(model, f"it has {len(run)} series, and claims another number")
        known = {series.id: series for series in source}
        for id, status, truth in zip(run["series"], run["status"], run["reference"]):
            if status != "ok" or truth != reference(known[id]):
                reason = "its reference differs from the labels" if status == "ok" else "its call failed"
                raise RejectedError(model, f"series {id}: {reason}")
