"""The Hub's own evaluation records: `eval.yaml` for the data set, and an `.eval_results` file for each method."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd
import yaml
from huggingface_hub import EvalResultEntry, eval_result_entries_to_yaml

from ..data.series import Source
from ..probes.answers import rank_answers
from ..results.figures import Grading
from ..results.grading import settled
from ..results.ranking import rank

_SCORE_TASKS = {"detection_vus_pr": "vus_pr", "explanation_ndcg": "ndcg"}
_ANSWER_TASK = "interpretation_score"


def _yaml(content: Any) -> bytes:
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode()


def benchmark_record(name: str, source: Source) -> bytes:
    """The Hub refuses this file until `shad-datasets` is on its list of evaluation frameworks."""
    shad = source.name == "shad"
    tasks = [{"id": id, "config": "default", "split": "anomalous" if shad else "test"} for id in _SCORE_TASKS]
    if all(series.dimension_labels is None for series in source.test):
        tasks.pop()
    if shad:
        tasks.append({"id": _ANSWER_TASK, "config": "questions", "split": "anomalous"})
    description = f"Time-series anomalies, graded by shad-datasets under its {source.protocol} protocol."
    return _yaml({"name": name, "description": description, "evaluation_framework": "shad-datasets", "tasks": tasks})


def _figures(source: Source, results: pd.DataFrame, answers: pd.DataFrame) -> Iterator[tuple[str, str, float, str]]:
    """Each method's name, task, figure and marks.

    A record has no room for settings, so only ranked runs on all series with the usual ones get any.
    """
    fingerprint = source.fingerprint
    usual = results[
        (results["data_fingerprint"] == fingerprint)
        & (results["protocol"] == source.protocol)
        & (results["grading"] == json.dumps(settled(Grading(), source).as_dict()))
    ]
    usual = usual[usual.groupby("detector")["series"].transform("nunique") == len(source.test)]
    for task, metric in _SCORE_TASKS.items():
        if usual[metric].notna().any():
            yield from ((row["detector"], task, row[metric], row["marks"]) for row in _ranked(rank(usual, metric)))
    if not answers.empty:
        unaided = answers[(answers["data_fingerprint"] == fingerprint) & (answers["level"] == 0)]
        if unaided["series"].nunique() == len(list(source)):
            models = (row for row in _ranked(rank_answers(unaided)) if not row["trivial"])
            yield from ((f"{row['model']} {row['representation']}", _ANSWER_TASK, row["score"], "") for row in models)


def _ranked(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.dropna(subset="rank").to_dict("records")


def method_records(
    dataset: str, board_url: str, source: Source, results: pd.DataFrame, answers: pd.DataFrame
) -> dict[str, bytes]:
    """By the method's name."""
    entries = defaultdict(list)
    for method, task, value, marks in _figures(source, results, answers):
        about = {
            "source_url": board_url,
            "source_name": "shad-datasets",
            "notes": f"{method} ({marks})" if marks else method,
        }
        entries[method].append(EvalResultEntry(dataset, task, round(float(value), 6), **about))
    return {method: _yaml(eval_result_entries_to_yaml(own)) for method, own in entries.items()}
