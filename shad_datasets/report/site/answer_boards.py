"""The boards of answers to SHAD's five questions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from ...data.shad.experiments import experiments
from ...data.shad.questions import CLASSES, GIVEN_AWAY, QUESTIONS
from ...detectors.registry import METHODS
from ...probes.answers import ANSWER_BOARD, rank_answers
from ...probes.scoring import sound_scores
from ...probes.trivial import trivial_answers
from ...results.boards import marks
from ...results.standings import standings
from ...results.statistics import Estimate, Spread, resamples
from ..wording import verdicts
from .board_files import BoardFiles, Json, Subset, board_id, describe_series, describe_standings, numbers, subsets
from .commands import answer_command, no_command
from .methods import describe_failures

_MEANINGS = {
    "score": "The mean of the questions' scores",
    "dimension": "The share of series in which it names a labelled metric",
    "time": "The overlap of its rows and the labelled ones, as a share of their union",
}
_AVERAGED = ("dimension", "time", "launch_time")
_CLASSES = [(question, name) for question, names in CLASSES.items() for name in names]


def answerer_names(rows: pd.DataFrame) -> pd.Series:
    """A name for each row's answerer. An endpoint may be private, so it is numbered, and only where that is needed."""
    names = rows["model"].astype(str) + " · " + rows["representation"].astype(str)
    server = rows["endpoint"].astype(str).groupby(names).transform(lambda own: pd.factorize(own, sort=True)[0] + 1)
    return names.where(server.groupby(names).transform("max") == 1, names + " · server " + server.astype(str))


def _terms(references: Sequence[Any], answers: Sequence[Any]) -> np.ndarray:
    """For each series, what it adds to the sums that the sound rule is made of. Unanswered, it adds nothing.

    Macro-F1 is no mean over series, so a bootstrap has to resample these sums.
    """
    terms = np.zeros((len(references), 1 + len(_AVERAGED) + 3 * len(_CLASSES)))
    for row, truth, answer in zip(terms, references, answers):
        if answer is not None:
            scores = sound_scores([truth], [answer], 0)
            true, given = (np.array([one[question] == name for question, name in _CLASSES]) for one in (truth, answer))
            row[:] = [1, *(scores[name] for name in _AVERAGED), *true, *given, *(true & given)]
    return terms


def _figures(sums: np.ndarray, asked: list[str]) -> dict[str, np.ndarray]:
    """The sound rule's figures for each row of summed terms."""
    answered, *averaged = sums.T[: 1 + len(_AVERAGED)]
    true, given, hits = np.split(sums.T[1 + len(_AVERAGED) :], 3)
    with np.errstate(invalid="ignore"):
        figures = {name: total / answered for name, total in zip(_AVERAGED, averaged)}
        f1 = np.where(hits > 0, 2 * hits / (true + given), 0)
        for question in CLASSES:
            own = [name == question for name, _ in _CLASSES]
            figures[question] = f1[own].sum(axis=0) / (true[own] > 0).sum(axis=0)
    score = np.mean([figures[question] for question in asked], axis=0)
    return {"score": score} | {name: figures[name] for name in (*asked, "launch_time")}


def _standings(
    terms: list[list[np.ndarray]], methods: list[Json], asked: list[str], subset: Subset
) -> Iterator[tuple[str, Json]]:
    count = len(subset.members)
    weights = np.vstack([np.ones(count), resamples(count)])
    draws = defaultdict(list)
    for repeats in terms:
        figures = [_figures(weights @ one[subset.members], asked) for one in repeats]
        for name in figures[0]:
            draws[name].append(np.mean([one[name] for one in figures], axis=0))
    complete = np.array([not method["failed"] and not method["missing"] for method in methods])
    chance = [method["name"] for method in methods].index("random")
    for name, lists in draws.items():
        means, resampled = np.array(lists)[:, 0], np.array(lists)[:, 1:]
        resampled[~np.isfinite(resampled).all(axis=1) | (count < 2)] = np.nan
        ranking = standings(Estimate(means, resampled, Spread(np.cov(resampled), count)), complete)
        said = verdicts(ranking, [method["name"] for method in methods], np.array([one["trivial"] for one in methods]))
        yield name, describe_standings(ranking, subset, count) | {"chance": numbers(means[chance]), "verdicts": said}


def answer_board_id(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    return board_id(f"{first['dataset']}-level-{int(first['level'])}", first[ANSWER_BOARD])


def failure_reason(row: Any) -> str:
    """Without the server's address, which may be private."""
    address = urlsplit(row["endpoint"])
    private = filter(None, (row["endpoint"], address.netloc, address.hostname))
    return re.sub("|".join(map(re.escape, private)) or "$^", "the server", str(row["error"]))


def _describe(name: str, totals: pd.Series, rows: pd.DataFrame | None, data: str | None) -> Json:
    """`totals` is the answerer's line of `rank_answers`. A trivial one has no `rows`."""
    facts: Json = {"Repeats": int(totals["repeats"]), "Replies cut short": int(totals["cut_short"])}
    if len(upstream := totals.filter(like="upstream_").dropna()):
        figures = ", ".join(f"{key.removeprefix('upstream_')} {value:.3f}" for key, value in upstream.items())
        facts["By the paper's rule"] = f"{figures} (all series; this rule can be gamed)"
    described = {"name": name, "failed": int(totals["failed"]), "missing": int(totals["missing"]), "facts": facts}
    if rows is None:
        command = no_command("it is worked out from the labels, and every probe prints it")
        return described | {"family": "trivial", "trivial": True, "marks": [], "failures": [], "command": command}
    failed, ours = rows[rows["status"] != "ok"], rows["endpoint"].iloc[0] == ""
    return described | {
        "family": rows["representation"].iloc[0],
        "trivial": False,
        "marks": _marks_of_triage(rows["dataset"].iloc[0]) if ours else [],
        "failures": describe_failures(failed["series"], map(failure_reason, failed.to_dict("records"))),
        "seconds": numbers(rows["seconds"].astype(float).sum(min_count=1) / totals["repeats"]),
        "command": answer_command(rows, data),
    }


def _marks_of_triage(dataset: str) -> list[str]:
    triage = METHODS["triage"]
    traits = {"tuned_on": ", ".join(triage.tuned_on), "ours": triage.ours}
    return marks(traits | {"smoothing": None, "looks_ahead": None, "reduced": False}, dataset)


def answer_files(rows: pd.DataFrame, data: str | None) -> BoardFiles:
    """`data` is what a command calls their data, if that is known."""
    level = int(rows["level"].iloc[0])
    references = rows.sort_values("series").drop_duplicates("series").set_index("series")["reference"]
    totals = rank_answers(rows)
    real = totals[~totals["trivial"]]
    totals.index = answerer_names(real).reindex(totals.index).fillna(totals["model"])

    methods, terms = [], []
    for name, own in rows.groupby(answerer_names(rows)):
        methods.append(_describe(name, totals.loc[name], own, data))
        repeats = [
            part.set_index("series")[list(QUESTIONS)] for _, part in own[own["status"] == "ok"].groupby("repeat")
        ]
        answered = [part.to_dict("index") for part in repeats] or [{}]
        terms.append([_terms(references, list(map(answers.get, references.index))) for answers in answered])
    trivial = defaultdict(list)
    for name, answers in trivial_answers(list(references)):
        trivial[name].append(_terms(references, answers))
    methods += [_describe(name, totals.loc[name], None, data) for name in trivial]
    terms += trivial.values()

    # Told that a series is healthy, a model knows every answer.
    scored = np.array([not level or truth["presence"] == "Yes" for truth in references])
    terms = [[one[scored] for one in repeats] for repeats in terms]
    runs = {id: experiments().get(id) for id in references.index[scored]}
    series = pd.DataFrame(
        [(run.group, run.fold) if run else (None, None) for run in runs.values()], list(runs), ["group", "fold"]
    )
    asked = [question for question in QUESTIONS if question not in GIVEN_AWAY[level]]
    metrics: dict[str, Json] = defaultdict(lambda: {"standings": []})
    for subset in subsets(series):
        for name, one in _standings(terms, methods, asked, subset):
            metrics[name]["standings"].append(one)
    told = " and ".join(GIVEN_AWAY[level]) or "nothing"
    described = [
        {"key": name.removeprefix("launch_"), "clock": "launch_" if name == "launch_time" else "", "sign": 1}
        | {
            "task": "interpretation",
            "description": _MEANINGS.get(name.removeprefix("launch_"), "Macro-F1 over its classes"),
        }
        for name in metrics
    ]
    about = {
        "setting": f"Level {level}: a model sees one series and answers five questions. It is told {told}.",
        "notes": [],
        "metrics": described,
        "beside": {"interpretation": ["score", *QUESTIONS]},
        "methods": methods,
    }
    entry = answer_entry(rows) | {"tasks": ["interpretation"]}
    return BoardFiles(entry, about | describe_series(series), list(metrics.values()))


def answer_entry(rows: pd.DataFrame) -> Json:
    """What the first page knows of a board."""
    first, level = rows.iloc[0], int(rows["level"].iloc[0])
    return {
        "id": answer_board_id(rows),
        "kind": "answers",
        "dataset": first["dataset"],
        "fingerprint": first["data_fingerprint"],
        "simulated": bool(first["simulated"]),
        "variant": f"level {level}, told {' and '.join(GIVEN_AWAY[level]) or 'nothing'}",
        "recorded": False,
        "size": 0,
    }


def answers_by_board(answers: pd.DataFrame) -> list[pd.DataFrame]:
    return [] if answers.empty else [rows for _, rows in answers.groupby(ANSWER_BOARD)]
