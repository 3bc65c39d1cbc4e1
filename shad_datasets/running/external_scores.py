"""Grade scores that were made elsewhere, and regrade stored ones."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..data.aliases import Data, Place
from ..data.loading import load_source
from ..data.series import Series, Source
from ..data.splits import split_source
from ..metrics.checks import whole_number
from ..results.figures import Grading, Output, Truth, raw_output
from ..results.grading import Grader, OwnMetrics, select_fold
from ..results.method_id import MethodId
from ..results.rows import Row
from ..results.store import Writer, current, read_history, with_raw_output
from ..results.tables import to_frame
from .protocols import GradingOptions, Protocol, ProtocolOptions, get_protocol
from .score_files import read_submission

log = logging.getLogger(__name__)

BySeries: TypeAlias = Mapping[str, ArrayLike] | pd.DataFrame | Place
"""Values for each series: a dict by series id, a folder with a file for each, or one long table or its file."""


def _cover_whole_series(scores: BySeries, source: Source) -> bool:
    known = {series.id: series for series in source.test}
    return any(np.size(values) == len(known[id]) for id, values in read_submission(scores, known, "scores").items())


def graded_sources(results: pd.DataFrame, data: Data) -> dict[str, Source]:
    """The forms of `data` that these rows were graded on, by their fingerprint."""
    source, found = load_source(data), {}
    for split in results["split"].fillna("own").unique():
        with suppress(ValueError):  # a split of some other data set
            graded = split_source(source, split)
            found[graded.fingerprint] = graded
    return {
        fingerprint: one for fingerprint, one in found.items() if (results["data_fingerprint"] == fingerprint).any()
    }


def grade(
    scores: BySeries,
    data: Data = "shad",
    name: str = "mine",
    *,
    attributions: BySeries | None = None,
    train_scores: ArrayLike | Mapping[str, ArrayLike] | None = None,
    protocol: str | Protocol | None = None,
    out: Place | None = None,
    seed: int = 0,
    fold: str | None = None,
    tuned_on: str | Sequence[str] = (),
    smoothed: bool = False,
    metrics: OwnMetrics = None,
    **options: Unpack[ProtocolOptions],
) -> pd.DataFrame:
    """Grade one method's scores, made anywhere, into the rows that a run would give.

    Args:
        scores: One for each test row of each series, higher for the more anomalous. Where the data has no split, they
            may cover each whole series or its second half.
        data: Anything that `load_source` takes.
        name: What tables call the method.
        attributions: `(time, metric)` for each series, higher for the more to blame.
        train_scores: The scores on training rows, for the threshold: one array, or a dict by series id.
        protocol: `shad`, `tab`, `online` or your own. By default the data set's.
        out: A results folder to add the rows to. By default nothing is stored.
        seed: The one that made these scores. Grade each seed's apart, under the same name.
        fold: Grade only this fold's series.
        tuned_on: The data sets whose labels chose the method's settings, for tables to show.
        smoothed: Whether the method smooths its scores, for tables to show.
        metrics: Further measures: functions of labels and scores, or `Metric`s.
        **options: Changes to the protocol: `split`, and grading options such as `window`.

    Returns:
        A row for each series, with a column for each measure. A series without scores is a `failed` row, which keeps
        the method out of the ranking.

    Example:
        >>> data = generate_anomalies("global", series=2, rows=400)
        >>> scores = {series.id: abs(series.values[:, 0]) for series in data.test}
        >>> grade(scores, data, "magnitude")["auc_pr"].tolist()
        [1.0, 1.0]
    """
    if isinstance(data, Mapping) and not hasattr(data, "with_format"):
        raise TypeError("the arguments look swapped: pass the scores first, then the data")
    if not name.strip():
        raise ValueError("the method needs a name")
    if isinstance(data, list | tuple):
        # These were loaded by the caller, who has therefore seen their rows in our order.
        data = [replace(one, flags=()) if isinstance(one, Series) else one for one in data]
    source = load_source(data)
    protocol = get_protocol(protocol or source.protocol, **options)
    if source.split is None and protocol.split is None and _cover_whole_series(scores, source):
        protocol = replace(protocol, split="none")
    source = protocol.tasks(source)
    grader = Grader(source, protocol.name, protocol.grading, metrics)
    chosen, known = select_fold(source, fold), {series.id: series for series in source.test}
    scores = read_submission(scores, known, "scores")
    attributions = {} if attributions is None else read_submission(attributions, known, "attributions")
    if attributions and (odd := sorted(set(scores) ^ set(attributions))):
        raise ValueError(f"series {odd[0]}: it has scores or attributions, but not both")

    outputs: dict[str, Row] = {}
    for id in scores:
        try:
            own_train = train_scores.get(id) if isinstance(train_scores, Mapping) else train_scores
            outputs[id] = raw_output(Truth.of(known[id]), Output(scores[id], attributions.get(id), own_train))
        except ValueError as error:
            raise ValueError(f"series {id}: {error}") from None
    if absent := [series.id for series in chosen if series.id not in outputs]:
        log.warning(
            "%s lacks %d of %d series, such as %s, and will not be ranked", name, len(absent), len(chosen), absent[0]
        )

    method = MethodId(name, "outside", code="outside").columns() | Row(
        seed=whole_number(seed, "the seed", 0, 2**32 - 1),
        tuned_on=(tuned_on if isinstance(tuned_on, str) else ", ".join(tuned_on)) or None,
        smoothing="own" if smoothed else None,
        ours=False,
        trivial=False,
        reduced=False,
    )
    with Writer(out) as writer:
        nothing = Row(error="no scores were given")
        return to_frame([writer.add(grader.row(one, method | outputs.get(one.id, nothing))) for one in chosen])


def regrade(
    results: Place = "results", data: Data = "shad", *, metrics: OwnMetrics = None, **grading: Unpack[GradingOptions]
) -> pd.DataFrame:
    """Grade a folder's stored scores again. Nothing is refitted.

    Args:
        results: The results folder, which gains the new rows.
        data: The data that they are on. Rows on other data are left as they are.
        metrics: Further measures: functions of labels and scores, or `Metric`s.
        **grading: Options to change, such as `window`.

    Returns:
        The new rows, which `load_results` gives from now on.

    Example:
        >>> data = generate_anomalies(series=3, rows=400)
        >>> before = run("zscore", data, out="results", workers=0)
        >>> after = regrade("results", data, window=0)
        >>> after["vus_pr"].equals(before["vus_pr"])
        False
    """
    data, stored = load_source(data), current(read_history(results))
    if not (sources := graded_sources(stored, data)):
        raise ValueError(f"{results}: it holds no results on this copy of {data.name}")
    stored, rows = stored[stored["data_fingerprint"].isin(sources)], []
    boards = stored.groupby(["data_fingerprint", "dataset", "protocol", "grading"])
    for (fingerprint, dataset, protocol, options), part in boards:
        source = sources[fingerprint]
        known = {series.id: series for series in source.test}
        auto = {"thresholds": "auto"} if part["auto_thresholds"].any() else {}
        changed = Grading(**json.loads(options) | auto).changed(**grading)
        grader = Grader(replace(source, name=dataset), protocol, changed, metrics)
        for row in with_raw_output(part):
            if row.get("scores") is None and row["status"] != "failed":
                raise ValueError(f"{results}: its rows were stored without their scores, so they cannot be regraded")
            rows.append(grader.row(known[row["series"]], row))
    with Writer(results) as writer:
        return to_frame([writer.add(row) for row in rows])
