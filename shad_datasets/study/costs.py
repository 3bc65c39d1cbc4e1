"""What a study will cost, estimated before anything is downloaded, run or asked."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from ..data.series import Series, Source
from ..data.shad.experiments import FIRST_JUNE_LAUNCH, NOMINAL, Experiment, experiments
from ..data.shad.release import as_source, list_release, read_series
from ..data.simulate import simulate
from ..detectors.registry import METHODS
from ..probes.probing import Cost, probe
from ..running.protocols import get_protocol
from .plan import Model, Plan

_RELEASE_MB = 581  # its CSV and XML files, as published
_METRIC_SETS = 37  # how many distinct sets of metrics its faults hit, each of which the removal study fits for

# Measured with `shad study` on a simulation of the whole release; costs.csv is from `benchmarks.study_costs`.
_MACHINE = "one core of an AMD EPYC without a GPU"
_PREPARE_SECONDS, _PREPARED_MB = 18, 500
_ROW_SECONDS, _ROW_MB = 0.045, 0.04  # to grade, store, show and check one result row
_START_SECONDS = 2  # of a method's workers
_TRIAGE_SECONDS = 0.25  # to answer for one series
_SITE_SECONDS, _SITE_MB = 8, 245
_PARENT_MB, _WORKER_MB = 750, 300  # a worker's is Python and torch, to which its method's peak is added


@dataclass
class _Work:
    seconds: float = 0
    rows: int = 0
    peak_mb: float = 0


def _in_fold(series: Sequence[Series | Experiment], fold: str | None) -> list[Series | Experiment]:
    return [one for one in series if fold in (None, one.fold) or (fold == "paper" and one.id < FIRST_JUNE_LAUNCH)]


def _detection(plan: Plan, tests: int) -> tuple[_Work, list[str]]:
    """The work for the detectors that were measured, and the names of the others."""
    with files(__package__).joinpath("costs.csv").open(encoding="utf-8") as file:
        measured = pd.read_csv(file, index_col="detector")
    seeds = plan.seeds if isinstance(plan.seeds, int) else len(plan.seeds)
    runs = [(name, seeds, 1) for name in plan.detectors]
    runs += [(name, 1, min(_METRIC_SETS, tests)) for name in plan.removal]
    work = _Work()
    for name, wanted_seeds, trainings in runs:
        if name in measured.index:
            method, cost = METHODS[name], measured.loc[name]
            repeats = wanted_seeds if method.random else 1
            fits = tests if get_protocol("shad").setting(method).fit_on == "test" else trainings
            work.seconds += repeats * (fits * cost["fit_cpu_seconds"] + tests * cost["score_cpu_seconds"])
            work.seconds += trainings * _START_SECONDS
            work.rows += repeats * tests
            work.peak_mb = max(work.peak_mb, cost["peak_memory_mb"])
    return work, sorted({name for name, *_ in runs} - set(measured.index))


def model_calls(model: Model, series: Sequence[Series | Experiment]) -> tuple[int, int]:
    """The calls, and roughly their input tokens, from the prompts for two simulated series of SHAD's size."""
    calls = tokens = 0
    with TemporaryDirectory() as folder:
        sample = as_source(map(read_series, list_release(simulate(Path(folder) / "release", 2))))
        for settings in model.probes():
            # The first level pays for the description. The others are asked about a text, as with `evidence`.
            if settings["representation"] == "description" and settings["level"] > 0:
                settings["representation"] = "evidence"
            count = len(_in_fold(series, settings.pop("fold")))
            both = probe(sample, out=folder, dry_run=True, **settings)
            assert isinstance(both, Cost)
            calls += count * both.calls // 2
            tokens += count * both.input_tokens // 2
    return calls, tokens


def _size(megabytes: float) -> str:
    return f"{megabytes / 1000:.1f} GB" if megabytes >= 1000 else f"{max(1, round(megabytes)):,} MB"


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:.1f} hours" if seconds >= 5400 else f"{max(1, round(seconds / 60))} min"


def describe_costs(plan: Plan, source: Source | None, *, preparing: bool, downloading: bool) -> str:
    """`source` is the copy of SHAD that is at hand, or None for the whole release."""
    series: list[Series | Experiment] = list(source if source is not None else experiments().values())
    tests = sum(one.group != NOMINAL for one in _in_fold(series, plan.detection_fold))
    work, unmeasured = _detection(plan, tests)
    share = len(series) / len(experiments())
    seconds = work.seconds + work.rows * _ROW_SECONDS
    kept_mb = work.rows * _ROW_MB
    if preparing:
        seconds, kept_mb = seconds + _PREPARE_SECONDS, kept_mb + _PREPARED_MB
    if "interpretation" in plan.parts:
        seconds += len(_in_fold(series, plan.fold)) * _TRIAGE_SECONDS
    if "board" in plan.parts:
        seconds, kept_mb = seconds + share * _SITE_SECONDS, kept_mb + share * _SITE_MB
    workers = plan.work.get("workers", os.cpu_count() or 1) or 1
    memory = _size(_PARENT_MB)
    if plan.detectors:
        each = _WORKER_MB + work.peak_mb
        memory = f"{_size(_PARENT_MB + workers * each)} with --workers {workers}, of which each takes {_size(each)}"
    disk = _size(kept_mb)
    if preparing:
        disk += f", beside the archive and, for a while, the {_size(_RELEASE_MB)} that it unpacks to"

    download = f"one archive, which holds {_RELEASE_MB} MB of CSV and XML; its packed size is not published"
    lines = [
        ("Download", download if downloading else "nothing"),
        ("Disk", disk),
        ("Memory", memory),
        ("CPU time", f"{_duration(seconds)} in all, which the workers share"),
    ]
    if unmeasured:
        lines.append(("", f"and that of {', '.join(unmeasured)}, for which there is no measurement"))
    for model in plan.models:
        calls, tokens = model_calls(model, series)
        lines.append(("Model calls", f"{calls:,} to {model.name}, with roughly {round(tokens, -3):,} input tokens"))
    if not plan.models:
        lines.append(("Model calls", "none"))
    return "\n".join(
        [
            f"From nothing, on {len(series)} series, the study costs about:",
            *(f"  {name:<12} {text}" for name, text in lines),
            f"Time, memory and disk were measured on a simulation of the whole release, on {_MACHINE}.",
            f"Whatever is already in {plan.results} is not run, asked or paid for again.",
        ]
    )
