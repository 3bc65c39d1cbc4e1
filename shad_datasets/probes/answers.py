"""Grade answers: from stored transcripts, or from a results file of upstream's scripts."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import pandas as pd

from ..data.aliases import Data, Place, as_path
from ..data.loading import load_source
from ..data.series import Series, Source
from ..data.shad.catalog import NAMES
from ..data.shad.experiments import FIRST_JUNE_LAUNCH
from ..data.shad.questions import QUESTIONS, reference
from ..results.hashing import digest
from ..results.standings import standings
from ..results.statistics import Estimate
from .parsing import FIELDS, parse_reply, read_fields
from .prompts import check_level
from .scoring import as_fields, sound_scores, upstream_scores
from .transcripts import Transcript, Transcripts
from .trivial import trivial_answers
from .vendors import is_cut_short

log = logging.getLogger(__name__)

# Rows that differ in any of these belong to different tables.
ANSWER_BOARD = ["dataset", "data_fingerprint", "simulated", "level"]
_ANSWERER = ["model", "representation", "endpoint"]


def choose_series(source: Source, fold: str | None) -> list[Series]:
    """Nominal and anomalous series alike. The paper's study had the 144 that were recorded before June."""
    chosen = [one for one in source if fold in (None, one.fold) or (fold == "paper" and one.id < FIRST_JUNE_LAUNCH)]
    if not chosen:
        raise ValueError(f"{source.name} has no series in the fold {fold!r}")
    reference(chosen[0])
    return chosen


def describe_data(source: Source, chosen: list[Series]) -> dict[str, Any]:
    return {
        "dataset": source.name,
        "data_fingerprint": source.fingerprint,
        "simulated": source.simulated,
        "expected_series": len(chosen),
    }


def model_label(transcript: Transcript) -> str:
    """The model's name in a table, with any settings that set it apart."""
    settings = dict(transcript["settings"])
    model, count = settings.pop("model"), len(transcript["metrics"])
    details = [f"{name}={value}" for name, value in settings.items()]
    if count != len(NAMES):
        details.append(f"{count} metrics, set {digest(transcript['metrics'])[:4]}")
    return f"{model} ({', '.join(details)})" if details else model


def _row(transcript: Transcript) -> dict[str, Any]:
    response = transcript.get("response", {})
    answers = parse_reply(transcript["reply"]) if transcript["status"] == "ok" else None
    kept = (*ANSWER_BOARD, "series", "repeat", "status", "error", "representation", "endpoint", "reply", "seconds")
    return {
        "model": model_label(transcript),
        **{name: transcript.get(name) for name in (*kept, "expected_series", "reference", "written")},
        **{name: transcript[name] for name in ("settings", "metrics")},
        **(answers or {}),
        "upstream_fields": answers and as_fields(answers),
        "cut_short": is_cut_short(response) or bool(transcript.get("description_cut_short")),
    }


def newest_transcripts(transcripts: Iterable[Transcript]) -> list[Transcript]:
    """After a change of prompts, a question has been asked twice. The newer transcript stands."""
    same = (*ANSWER_BOARD, "representation", "endpoint", "series", "repeat", "step")
    oldest_first = sorted(transcripts, key=lambda one: one["written"])
    return list({(model_label(one), *map(one.get, same)): one for one in oldest_first}.values())


def answer_rows(transcripts: Iterable[Transcript]) -> pd.DataFrame:
    answers = newest_transcripts(transcript for transcript in transcripts if transcript["step"] == "answer")
    rows = pd.DataFrame(map(_row, answers), dtype=object)
    return rows.sort_values([*ANSWER_BOARD, *_ANSWERER, "series", "repeat"], ignore_index=True)


def load_answers(folder: Place = "results") -> pd.DataFrame:
    """The replies that `probe` stored, parsed afresh.

    Args:
        folder: The results folder.

    Returns:
        A row for each `model`, `representation`, `level`, `series` and `repeat`, with its `status`, the `reply` and the
        five answers. Of a question that was asked twice, the newer reply stands.

    Example:
        With the address of a model server in the variable `MODEL_URL`:

        >>> import os
        >>> from shad_datasets.data.simulate import simulate
        >>> data = simulate("release", series=2)
        >>> asked = probe(data, endpoint=os.environ["MODEL_URL"], model="my-model", metrics="store1-*")
        >>> load_answers("results")["status"].tolist()
        ['ok', 'ok']
    """
    transcripts = [transcript for transcript in Transcripts(folder) if transcript["step"] == "answer"]
    if not transcripts:
        raise FileNotFoundError(f"{folder}: it holds no transcripts; `shad probe` writes them")
    return answer_rows(transcripts)


def read_upstream_answers(
    path: Place, data: Data = "shad", name: str | None = None, *, level: Literal[0, 1, 2] = 0, fold: str | None = None
) -> pd.DataFrame:
    """Read the `results.csv` that the scripts of SHAD's authors write, to grade it here.

    Args:
        path: The file. Ids that the data lacks are skipped, as those scripts skip them.
        data: SHAD, in any form that `load_source` reads.
        name: What tables call the model; by default the file's name.
        level: That of the prompts which were used: 1 told the model whether there is an anomaly, and 2 also where.
        fold: `dev`, `frozen`, or `paper` for the 144 series of the paper's study.

    Returns:
        A row for each line, which `rank_answers` takes.

    Example:
        >>> from shad_datasets.data.simulate import simulate
        >>> data = simulate("release", series=2)
        >>> table = pd.DataFrame({"dataset": [series.id for series in load_series(data)], "anomaly_presence": "Yes"})
        >>> blank = ["anomaly_dimension", "anomaly_time_location", "anomaly_type", "anomaly_criticality"]
        >>> table.reindex(columns=[*table, *blank]).to_csv("results.csv", index=False)
        >>> answers = read_upstream_answers("results.csv", data, "my-model")
        >>> answers["model"].tolist()
        ['my-model', 'my-model']
    """
    check_level(level)
    path = as_path(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            delimiter = max(",;\t", key=file.readline().count)
        table = pd.read_csv(path, sep=delimiter, dtype=str, keep_default_na=False, encoding="utf-8-sig").rename(
            columns=lambda n: n.strip().lower()
        )
    except ValueError as error:
        raise ValueError(f"{path}: it is no readable CSV file: {error}") from None
    if absent := [column for column in ("dataset", *FIELDS.values()) if column not in table]:
        raise ValueError(
            f"{path}: the column {absent[0]} is missing; the first line must be the header that upstream writes"
        )
    source = load_source(data)
    chosen = {series.id: series for series in choose_series(source, fold)}
    about, ids = describe_data(source, list(chosen.values())), table["dataset"].str.strip().str.removesuffix(".0")
    if unknown := sorted(set(ids) - set(chosen) - {""}):
        log.warning("%s: skipped %d ids that are not among the series, such as %s", path, len(unknown), unknown[0])
    rows = []
    for id, line in zip(ids, table.to_dict("records")):
        if id in chosen:
            fields, reply = (
                {question: line[column] for question, column in FIELDS.items()},
                line.get("raw_llm_response", ""),
            )
            # Upstream stores nothing for an answer in Markdown, but its reply may still hold one.
            answers = parse_reply(reply) | {
                question: value for question, value in read_fields(fields).items() if value is not None
            }
            answerer = {"model": name or path.stem, "representation": "outside", "endpoint": "", "level": level}
            row = {"series": id, "repeat": 0, "status": "ok", "reply": reply, "reference": reference(chosen[id])}
            rows.append(
                about | answerer | row | answers | {"upstream_fields": fields, "cut_short": False, "error": None}
            )
    if not rows:
        raise ValueError(f"{path}: none of its ids is a series of {source.name}")
    return pd.DataFrame(rows, dtype=object)


def _repeat_scores(rows: pd.DataFrame, level: int) -> dict[str, float]:
    """Upstream counts a series that occurs twice, twice. The sound rule takes its last answer."""
    once = rows.drop_duplicates("series", keep="last")
    sound = sound_scores(list(once["reference"]), once[list(QUESTIONS)].to_dict("records"), level)
    return sound | upstream_scores(list(rows["reference"]), list(rows["upstream_fields"]), level)


def _board(rows: pd.DataFrame, level: int) -> Iterator[dict[str, Any]]:
    references = list(rows.sort_values("series").drop_duplicates("series")["reference"])
    expected = max(rows["expected_series"].max(), len(references))
    for answerer, own in rows.groupby(_ANSWERER):
        good, repeats = own[own["status"] == "ok"], own["repeat"].nunique()
        scores = pd.DataFrame([_repeat_scores(part, level) for _, part in good.groupby("repeat")])
        counts = {
            "failed": len(own) - len(good),
            "missing": expected * repeats - len(own.drop_duplicates(["series", "repeat"])),
            "cut_short": int(own["cut_short"].sum()),
        }
        yield dict(zip(_ANSWERER, answerer)) | _summary(scores) | counts | {"repeats": repeats, "trivial": False}
    trivial = [
        {"model": name}
        | sound_scores(references, answers, level)
        | upstream_scores(references, list(map(as_fields, answers)), level)
        for name, answers in trivial_answers(references)
    ]
    for name, scores in pd.DataFrame(trivial).groupby("model"):
        counts = {"failed": 0, "missing": expected - len(references), "cut_short": 0, "repeats": len(scores)}
        yield {"model": name} | _summary(scores.drop(columns="model")) | counts | {"trivial": True}


def _summary(scores: pd.DataFrame) -> dict[str, float]:
    return scores.mean().to_dict() | {"score_sd": scores["score"].std() if "score" in scores else float("nan")}


def rank_answers(answers: pd.DataFrame) -> pd.DataFrame:
    """Rank models by their answers, beside trivial answerers such as "always yes".

    Args:
        answers: Rows from `probe`, `load_answers` or `read_upstream_answers`. Each data set and level is ranked apart.

    Returns:
        A row for each model and representation, with its `rank` by `score`, the sound rule, and with the figures
        of the paper's own rule beside it. Figures are means over repeats. A call that `failed` or is `missing` is never
        graded, and leaves its model without a rank until it is asked again.

    Example:
        >>> from shad_datasets.data.simulate import simulate
        >>> data = simulate("release", series=2)
        >>> table = pd.DataFrame({"dataset": [series.id for series in load_series(data)], "anomaly_presence": "Yes"})
        >>> blank = ["anomaly_dimension", "anomaly_time_location", "anomaly_type", "anomaly_criticality"]
        >>> table.reindex(columns=[*table, *blank]).to_csv("results.csv", index=False)
        >>> answers = read_upstream_answers("results.csv", data, "my-model")
        >>> rank_answers(answers).query("not trivial")["model"].tolist()
        ['my-model']
    """
    tables = []
    for board, rows in answers.groupby(ANSWER_BOARD):
        table = pd.DataFrame(_board(rows, board[-1])).assign(
            **dict(zip(ANSWER_BOARD, board)), series=rows["series"].nunique()
        )
        score = table.get("score", pd.Series(float("nan"), index=table.index))
        complete = (table["failed"] == 0) & (table["missing"] == 0)
        ranks = standings(Estimate.of(score.to_numpy(float)[None]), complete.to_numpy()).ranks
        table.insert(0, "rank", pd.array(ranks, dtype="Int64"))
        tables.append(table.sort_values(["rank", "trivial", "model"]))
    return pd.concat(tables, ignore_index=True)
