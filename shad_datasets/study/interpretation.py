"""The page of the interpretation study of SHAD's paper: by model, model size, representation and supervision level."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ..data.series import Source
from ..data.shad.questions import QUESTIONS
from ..probes.answers import load_answers, rank_answers
from ..report.published import published_results
from ..report.text import markdown_table
from .page import SIMULATED
from .plan import Plan

_FIGURES = ["score", *QUESTIONS, *(f"upstream_{question}" for question in QUESTIONS)]


def _beside(measured: pd.DataFrame, paper: pd.DataFrame | None = None) -> str:
    name = measured.index.name or "level"
    if paper is not None:
        measured = pd.concat([measured, paper.add_prefix("published: ", axis=0)])
    return markdown_table(measured.dropna(axis=1, how="all").rename_axis(name).reset_index())


def _page(table: pd.DataFrame, sizes: dict[str, float]) -> Iterator[str]:
    yield f"# Interpretation on {table['dataset'].iloc[0]}"
    if table["simulated"].any():
        yield SIMULATED
    yield (
        "`score` and the five questions follow the sound rule, and `upstream_` the paper's. `triage` is no language "
        "model, and was tuned on excerpts of SHAD. Published rows are the "
        "paper's Tables 14 and 15, on 144 real series with its own prompts; they were not measured here."
    )
    table = table.reindex(columns=table.columns.union(_FIGURES, sort=False))
    models = table[~table["trivial"] & table["rank"].notna()]
    unaided = models[models["level"] == 0]
    trivial = table[table["trivial"] & (table["level"] == 0)].set_index("model")[_FIGURES]
    by_model = unaided.groupby("model")[_FIGURES].mean()
    yield from ("## By model, at level 0", _beside(pd.concat([by_model, trivial]), published_results("shad_answers")))
    size = by_model.index.map(lambda name: sizes.get(name.partition(" (")[0]))
    if size.notna().any():
        by_size = by_model.assign(billions=size).dropna(subset="billions").sort_values("billions")
        yield from ("## By model size, at level 0", _beside(by_size[["billions", *_FIGURES]]))
    by_representation = unaided.groupby("representation")[_FIGURES].mean()
    yield from (
        "## By representation, at level 0",
        _beside(pd.concat([by_representation, trivial]).rename_axis("representation")),
    )

    # Only upstream's rule scores the same series at every level, so only its figures can be subtracted.
    figures = models.set_index(["model", "representation", "endpoint"]).filter(regex="^(upstream_|level)")
    gains = {f"level {n}": (figures[figures["level"] == n] - figures[figures["level"] == 0]).mean() for n in (1, 2)}
    yield from (
        "## Gain over level 0",
        _beside(pd.DataFrame(gains).T.drop(columns="level"), published_results("shad_gains")),
    )
    for level, board in table.groupby("level"):
        shown = ["rank", "model", "representation", *_FIGURES, "launch_time", "unanswered", "failed", "missing"]
        yield from (f"## Level {level}", markdown_table(board.filter(shown).dropna(axis=1, how="all")))


def write_interpretation(plan: Plan, source: Source) -> tuple[Path, int]:
    """Write the page from every stored answer on this data. Returns it, and the number of calls that failed."""
    answers = load_answers(plan.results)
    answers = answers[answers["data_fingerprint"] == source.fingerprint]
    sizes = {model.name: model.size for model in plan.models if model.size is not None}
    page = Path(plan.out) / "interpretation.md"
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text("\n\n".join(_page(rank_answers(answers), sizes)) + "\n", encoding="utf-8")
    return page, int((answers["status"] == "failed").sum())
