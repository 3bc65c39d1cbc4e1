"""Run detectors on data sets, computing only what the results folder lacks."""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from ..data.aliases import Data, Place
from ..data.loading import load_source
from ..data.series import Series, Source
from ..detectors.inputs import FILL_POLICY
from ..detectors.registry import OwnDetector
from ..metrics.checks import whole_number
from ..results.grading import Grader, OwnMetrics, select_fold
from ..results.hashing import digest
from ..results.rows import Row
from ..results.store import Writer, current, read_history, with_raw_output
from ..results.tables import as_rows, to_frame
from .entries import Entry, make_entries
from .jobs import BlindTask, Job, Scored
from .local_workers import LocalPool
from .progress import Progress
from .protocols import Protocol, ProtocolOptions, get_protocol
from .provenance import Present
from .reproduction import reproduction
from .scheduling import Scheduler, perform_here
from .workers import Pool

log = logging.getLogger(__name__)

_PROBED_SERIES = 2  # of each fold, to see whether a method looks ahead


class _Wanted(NamedTuple):
    entry: Entry
    seed: int
    series: Series


def _what_methods_are_told(source: Source) -> str:
    """Beside the values and names, which the fingerprint covers."""
    return digest([(one.seconds_per_row(), one.components, one.calls, one.alert) for one in source])


class _Study:
    """The methods of a run on one data set."""

    def __init__(self, source: Source, entries: list[Entry], grader: Grader, fold: str | None, how: Row) -> None:
        self._how = how  # to make its rows again
        self.source, self.entries, self.grader, self.present = source, entries, grader, Present()
        told, chosen = _what_methods_are_told(source), select_fold(source, fold)
        self._inputs = {entry: digest(told, entry.input_hash) for entry in entries}
        self.wanted = {
            grader.key(method, series): _Wanted(entry, seed, series)
            for entry in entries
            for seed in entry.seeds
            for method in [entry.columns | Row(seed=seed)]
            for series in chosen
        }
        untrained = set(chosen) & {series for task in source.tasks if not task.train for series in task.test}
        if untrained and (trained := [entry for entry in entries if entry.fit_on == "train"]):
            raise ValueError(
                f"{trained[0].id.label} is fitted on training series, and {source.name} has none; "
                "add them, or fit it on each test series with fit_on=test"
            )
        if any(entry.id.origin == "user" for entry in entries):
            self.present.pin_values()

    def reuse(self, history: pd.DataFrame, writer: Writer) -> list[Row]:
        """The wanted rows whose stored scores are known to hold. Those that were graded otherwise are graded again."""
        stored = history[history["key"].isin(self.wanted) & history["scores_hash"].notna()]
        inputs = [self._inputs[self.wanted[key].entry] for key in stored["key"]]
        pairs = list(zip(stored["loaded"], inputs))
        holds = {pair: self.present.holds(*pair) for pair in set(pairs)}
        stored = stored[np.array([holds[pair] for pair in pairs], dtype=bool)].drop_duplicates("key", keep="last")
        if stored.empty:
            return []
        standing = stored.index.isin(current(history).index) & (stored["status"] != "failed")
        standing &= stored["grading_key"] == self.grader.columns["grading_key"]
        # What a user's measure depends on is not recorded, so it is always worked out again.
        rows = [] if self.grader.own_metrics else as_rows(stored[standing])
        unchanged = set(stored["key"][standing])
        for old in with_raw_output(stored if self.grader.own_metrics else stored[~standing]):
            if old.get("scores") is not None:
                entry, _, series = self.wanted[old["key"]]
                new = self.grader.row(series, old | entry.columns | self._how)
                figures = {name: value for name, value in new.get("figures", {}).items() if value == value}
                rows.append(old if old["key"] in unchanged and figures == old["figures"] else writer.add(new))
        return rows

    def plan(self, done: set[str]) -> list[Job]:
        """Jobs for the rows that are missing, the long ones first, so that the short ones fill the end."""
        tasks: dict[Series, BlindTask] = {}
        for index, task in enumerate(self.source.tasks):
            tasks |= dict.fromkeys(task.test, BlindTask(index, task))
        by_fold: dict[str | None, list[Series]] = {}
        for series in self.source.test:
            by_fold.setdefault(series.fold, []).append(series)
        probed = frozenset(series for members in by_fold.values() for series in members[-_PROBED_SERIES:])
        jobs: dict[tuple[Any, ...], Job] = {}
        for key, (entry, seed, series) in self.wanted.items():
            if key not in done:
                fit = (entry, seed, series if entry.fit_on == "test" else tasks[series])
                jobs.setdefault(fit, Job(entry, seed, tasks[series], [], probed)).test.append(series)
        return sorted(jobs.values(), key=lambda job: job.alone)

    def row(self, scored: Scored, verdict: Row) -> Row:
        job, series, report = scored
        row = report.columns | verdict | job.entry.columns | self._how | Row(seed=job.seed, task=job.task.index)
        if report.loaded is not None:
            row["loaded"] = self.present.complete(report.loaded, self._inputs[job.entry])
        blanks = (not job.alone and job.task.train_has_blanks) or np.isnan(series.values).any()
        if blanks and not job.entry.handles_missing:
            row["filled"] = "forward" if job.entry.causal else FILL_POLICY
        return self.grader.finish(series, row)


def _sources(data: Any) -> list[Source]:
    """A list of Series or Tasks is one data set. A list of names, paths, Sources or DataFrames is several.

    Of these, copies count once, and others that share a name are numbered.
    """
    items = data if isinstance(data, list | tuple) else []
    if not items or not all(isinstance(one, str | os.PathLike | Source | pd.DataFrame) for one in items):
        return [load_source(data)]
    sources: dict[str, Source] = {}
    namesakes: Counter[str] = Counter()
    for source in map(load_source, items):
        if (content := source.fingerprint if len(items) > 1 else "") in sources:
            log.info("Note: %s is the same data as %s, and counts once", source.name, sources[content].name)
        else:
            namesakes[source.name] += 1
            number = namesakes[source.name]
            sources[content] = replace(source, name=f"{source.name}-{number}") if number > 1 else source
    return list(sources.values())


def run(
    detectors: str | OwnDetector | Sequence[str | OwnDetector] | Mapping[str, str | OwnDetector],
    data: Data | Sequence[Data] = "shad",
    protocol: str | Protocol | None = None,
    out: Place | None = "results",
    *,
    seeds: int | Sequence[int] | None = None,
    fold: str | None = None,
    metrics: OwnMetrics = None,
    force: bool = False,
    timeout: float | None = None,
    workers: int | Pool | None = None,
    threads: int = 1,
    ray: str | None = None,
    **options: Unpack[ProtocolOptions],
) -> pd.DataFrame:
    """Fit, score, explain and grade detectors.

    Args:
        detectors: Names, such as `knn(n_neighbors=10)` or `module:name`, and objects. A dict gives them labels. A list
            as a parameter, as in `knn(n_neighbors=[5, 50])`, is searched without the test labels.
        data: Anything that `load_source` takes, or a list of several names, paths, Sources or DataFrames.
        protocol: `shad`, `tab`, `online` or your own. By default each data set has its own.
        out: The results folder. Rows in it are reused while they are known to hold. None stores nothing.
        seeds: A count or a list, for methods that are random.
        fold: Grade only this fold's series.
        metrics: Further measures: functions of labels and scores, or `Metric`s.
        force: Recompute stored rows.
        timeout: Seconds for one fit with its scoring.
        workers: Processes; by default the cores divided by `threads`. With 0, all runs in this process, and an
            exception in your own detector is raised, for a debugger.
        threads: For each process.
        ray: The address of a Ray cluster.
        **options: Changes to the protocol: `split`, `shot`, `overlap`, `oracle`, and grading options such as `window`.

    Returns:
        A row for each series, detector and seed, with a column for each measure. A failure is a row without figures.

    Example:
        >>> rows = run(["hbos(smooth=true)", "random"], generate_anomalies(series=2, rows=400), seeds=3, workers=0)
        >>> rows.groupby("detector")["vus_pr"].count().to_dict()
        {'hbos(smooth=True)': 2, 'random': 6}
    """
    whole_number(threads, "threads", 1)
    if not isinstance(workers, Pool):
        whole_number(workers or 0, "workers", 0, 4096)
    if timeout is not None and (not (isinstance(timeout, Real) and timeout > 0) or workers == 0):
        raise ValueError("a time limit must be above 0, and needs worker processes")
    studies = {}
    for source in _sources(data):
        chosen = get_protocol(protocol or source.protocol, **options)
        how = reproduction(source, protocol or source.protocol, chosen)
        source = chosen.tasks(source)
        grader = Grader(source, chosen.name, chosen.grading, metrics)
        study = _Study(source, make_entries(detectors, chosen, source, seeds), grader, fold, how)
        studies[source.name, grader.columns["data_fingerprint"]] = study

    rows: list[Row] = []
    with Writer(out) as writer, ExitStack() as stack:
        history, pool = read_history(None if force else out), None
        for study in studies.values():
            reused = study.reuse(history, writer) if len(history) else []
            if reused:
                log.info("%d of %d rows were already in %s", len(reused), len(study.wanted), out)
            rows += reused
            if jobs := study.plan({row["key"] for row in reused}):
                if pool is None and (ray or workers != 0):
                    pool = stack.enter_context(closing(_open_pool(workers, threads, ray)))
                rows += _perform(study, jobs, pool, threads, timeout, writer)
    return to_frame(rows)


def _open_pool(workers: int | Pool | None, threads: int, ray: str | None) -> Pool:
    if isinstance(workers, Pool):
        return workers
    if ray is None:
        return LocalPool(workers, threads)
    from .ray_workers import RayPool

    return RayPool(ray, workers, threads)


def _perform(
    study: _Study, jobs: list[Job], pool: Pool | None, threads: int, timeout: float | None, writer: Writer
) -> list[Row]:
    batches: Any
    if pool is None:
        batches = perform_here(jobs, study.grader.judge, study.present, threads)
    else:
        for entry in {job.entry for job in jobs}:
            _ = entry.pickled  # one that cannot be sent stops the run before any work is done
        batches = Scheduler(jobs, study.grader.judge, pool, study.present, timeout)
    rows, total = [], sum(len(job.test) for job in jobs)
    with closing(batches), closing(Progress(study.source.name, total)) as progress:
        for batch in batches:
            rows += [writer.add(study.row(*judged)) for judged in batch]
            writer.tick()
            progress.advance(len(batch))
    return rows
