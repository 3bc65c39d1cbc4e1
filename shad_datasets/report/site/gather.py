"""Read the results folders that a site is made from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ...data.aliases import as_path
from ...data.loading import load_source
from ...data.series import Source
from ...probes.answers import answer_rows
from ...probes.transcripts import Transcript, Transcripts
from ...results.recorded import merge_results
from ...results.store import current, read_history
from ...running.external_scores import graded_sources
from ..text import plain
from ..wording import listed

_TRANSCRIPT_FIELDS = {"key", "step", "status", "dataset", "data_fingerprint", "endpoint", "settings", "written"}


class Gathered(NamedTuple):
    results: pd.DataFrame  # each row with the `stored_in` file that holds it, and whether it is `recorded`
    answers: pd.DataFrame
    sources: dict[str, Source]  # by fingerprint


def as_list(given: Any) -> list[Any]:
    """One path or source, several, or none."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def transcripts_under(folder: Path) -> list[Transcript]:
    """Also those of the results folders within it, as with result rows."""
    transcripts = [one for place in sorted(folder.rglob("transcripts")) for one in Transcripts(place.parent)]
    for transcript in transcripts:
        if absent := sorted(_TRANSCRIPT_FIELDS - set(transcript)):
            raise ValueError(f"{folder}: the transcript {transcript.get('key')} is damaged, and lacks {absent[0]}")
    return transcripts


def _answers(transcripts: list[Transcript], folders: Sequence[str | Path]) -> pd.DataFrame:
    try:
        return answer_rows(transcripts) if any(one["step"] == "answer" for one in transcripts) else pd.DataFrame()
    except KeyError as error:
        names = ", ".join(map(str, folders))
        raise ValueError(f"{names}: a transcript is damaged, and lacks {error}") from None


def _forms(source: Source, results: pd.DataFrame) -> dict[str, Source]:
    """Each split of the data that has results, unless the user chose one."""
    chosen = "split" in (source.reading or {})
    return ({} if chosen else graded_sources(results, source)) or {source.fingerprint: source}


def left_out(gathered: Gathered, source: Source) -> list[str]:
    """Sentences on results that bear this data set's name, and cannot be shown with its series."""
    results, answers, sources = gathered
    rows = results[(results["dataset"] == source.name) & ~results["data_fingerprint"].isin(sources)]
    resplit = rows["data_fingerprint"].isin(graded_sources(rows, source))
    changed = list(rows["detector"][~resplit])
    if not answers.empty:
        changed += list(
            answers["model"][(answers["dataset"] == source.name) & ~answers["data_fingerprint"].isin(sources)]
        )
    reasons = {
        "they are on another split": list(rows["detector"][resplit]),
        "the data has changed since, or was read with other options": changed,
    }
    return [
        plain(f"The results of {listed(sorted(set(names)))} on {source.name} are left out: {reason}.")
        for reason, names in reasons.items()
        if names
    ]


def gather(folders: Sequence[str | Path], data: Sequence[Any], recorded: Path | None = None) -> Gathered:
    """Where two folders hold the same method on the same board, the later one stands, and `recorded` comes first."""
    places = [*as_list(recorded), *map(as_path, folders)]
    parts, transcripts = [], []
    for place in places:
        rows, own = current(read_history(place)), transcripts_under(place)
        transcripts += own
        if rows.empty and not own:
            raise FileNotFoundError(f"{place}: it holds no results; `shad run`, `grade` and `probe` write them")
        parts.append(rows.rename(columns={"file": "stored_in"}).assign(recorded=place is recorded))
    results = merge_results(parts or [read_history(None).assign(stored_in=None, recorded=False)])

    sources: dict[str, Source] = {}
    for source in map(load_source, data):
        sources |= _forms(source, results)
    return Gathered(results, _answers(transcripts, folders), sources)


def bare(results: pd.DataFrame) -> pd.DataFrame:
    """Gathered rows as `load_results` gives them."""
    return results.drop(columns=["stored_in", "recorded"])
