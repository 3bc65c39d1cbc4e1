"""Put `triage` on the interpretation board, as the answerer with no language model."""

import json
import time
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from .. import __version__
from ..analysis.diagnosis import diagnose
from ..data.loading import load_source
from ..data.shad.catalog import NAMES
from ..data.shad.questions import reference
from ..results.hashing import digest
from .answers import answer_rows, choose_series, describe_data
from .parsing import FIELDS
from .prompts import check_level
from .transcripts import Transcripts


def diagnose_all(
    data: Any = "shad", *, level: int = 0, out: str | Path = "results", fold: str | None = None
) -> pd.DataFrame:
    """Answer the five questions about every series, and store the answers as a probe's.

    Like a model, it sees one series at a time and no healthy reference. It takes no hint at any level.
    """
    check_level(level)
    source, store = load_source(data), Transcripts(out)
    chosen = choose_series(source, fold)
    about = describe_data(source, chosen) | {"package_version": __version__, "level": level, "repeat": 0}
    about |= {"endpoint": "", "settings": {"model": "triage"}, "representation": "values", "metrics": NAMES}
    transcripts = []
    for series in tqdm(chosen, "Diagnosing", unit=" series", disable=None):
        started = time.perf_counter()
        answers: Any = diagnose(series.blinded()).answers
        reply = json.dumps({FIELDS[question]: answer or "None" for question, answer in answers.items()})
        record: dict[str, Any] = {
            "key": digest(about["data_fingerprint"], "triage", level, series.id),
            "series": series.id,
            "step": "answer",
        }
        record |= {"status": "ok", "reply": reply, "seconds": time.perf_counter() - started, "written": time.time_ns()}
        record = about | record | {"reference": reference(series)}
        # An unchanged answer keeps its transcript, so that a repeated submission is the same one.
        stored = store.get(str(record["key"])) or {}
        unchanged = all(stored.get(name) == record[name] for name in ("reply", "expected_series", "package_version"))
        transcripts.append(stored if unchanged else store.put(record))
    return answer_rows(transcripts)
