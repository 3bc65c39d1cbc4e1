"""Graded answers as text."""

import pandas as pd

from ..data.shad.questions import QUESTIONS
from ..probes.answers import ANSWER_BOARD, rank_answers
from .text import SIMULATED, as_text, plain


def shown_columns(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One board's table under the sound rule, and under upstream's."""
    table = table.dropna(axis=1, how="all").assign(rank=table["rank"])
    who = ["model", "representation"]
    if table.duplicated(who).any():
        who.append("endpoint")
    counts = [name for name in ("failed", "missing", "cut_short") if table[name].any()]
    sound = table.filter(
        ["rank", *who, "score", "score_sd", *QUESTIONS, "launch_time", "unanswered", "repeats", *counts]
    )
    return sound, table.filter([*who, *(f"upstream_{question}" for question in QUESTIONS)])


def report_answers(answers: pd.DataFrame) -> str:
    sections = []
    for (dataset, _, simulated, level), table in rank_answers(answers).groupby(ANSWER_BOARD):
        sound, upstream = shown_columns(table)
        heading = plain(f"{dataset}, level {level}, {table['series'].iloc[0]} series")
        if simulated:
            heading += f"\n{SIMULATED}"
        sections += [heading, as_text(sound), f"Upstream's rule, which can be gamed:\n{as_text(upstream)}"]
    for model, failed in answers[answers["status"] == "failed"].groupby("model"):
        sections.append(
            plain(f"{model}: {len(failed)} failed; repeat the command to ask again: {failed['error'].iloc[0]}")
        )
    return "\n\n".join(sections)
