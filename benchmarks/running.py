"""What a run costs beside its methods: starting, the second core, and grading beside TSB-AD's."""

import os
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from shad_datasets import Series, load_source
from shad_datasets.data.simulate import simulate
from shad_datasets.results.figures import Grading, Judge, Output, Truth
from shad_datasets.results.grading import settled

from .inputs import table
from .timing import best, heading, row

SERIES, ROWS = 1635, 4000  # as many as TAB has of single metrics
METHODS = 18  # of SHAD's study, which share each series' chance levels


def _command(folder: Path, *words: str, cores: set[int] | None = None) -> None:
    limit = None if cores is None else partial(os.sched_setaffinity, 0, cores)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([sys.executable, *words], cwd=folder, check=True, preexec_fn=limit, **quiet)


def _run(folder: Path, data: str, detectors: str, cores: set[int] | None = None) -> None:
    with TemporaryDirectory() as out:
        _command(
            folder, "-m", "shad_datasets", "run", "--data", data, "--detectors", detectors, "--out", out, cores=cores
        )


def starting(folder: Path) -> None:
    table(1000, 8).to_csv(folder / "small.csv")
    heading("`shad run` on 1,000 rows by 8", "Seconds", "`import pandas, pyarrow.parquet`, s", "Times that")
    for detectors in ("hbos", "hbos,pca", "knn", "triage,hbos"):
        imports = best(partial(_command, folder, "-c", "import pandas, pyarrow.parquet"), least=7)
        ours = best(partial(_run, folder, "small.csv", detectors), least=7)
        row(f"`{detectors}`", ours, imports, ours / imports)


def second_core(folder: Path) -> None:
    (folder / "many").mkdir()
    rng = np.random.default_rng(3)
    for number in range(SERIES):
        labels, start = np.zeros(ROWS, dtype=int), rng.integers(ROWS // 2, ROWS - 100)
        labels[start : start + rng.integers(40, 100)] = 1
        values = np.sin(np.arange(ROWS) / rng.uniform(5, 50)) + rng.normal(size=ROWS) * (0.1 + labels)
        lines = (f"{value:.4f},{label}\n" for value, label in zip(values, labels))
        (folder / "many" / f"{number}.csv").write_text("value,label\n" + "".join(lines))
    cores = sorted(os.sched_getaffinity(0))
    one, two = (best(partial(_run, folder, "many", "hbos,pca", set(cores[:count])), least=1) for count in (1, 2))
    heading("`shad run --detectors hbos,pca`", "One core, s", "Two, s", "Ratio")
    row(f"{SERIES:,} series of {ROWS:,} rows", one, two, one / two)


def grading(folder: Path) -> None:
    from TSB_AD.evaluation.metrics import get_metrics

    source, rng = load_source(simulate(folder / "release", 11)), np.random.default_rng(0)
    outputs = {one: Output(rng.normal(size=len(one)) + one.labels, rng.random(one.values.shape)) for one in source.test}

    def ours() -> None:
        judge = Judge(settled(Grading(), source))
        for _ in range(METHODS):
            judge.judge_all([(Truth.of(one), output, False) for one, output in outputs.items()])

    def theirs(series: Series) -> None:
        get_metrics(outputs[series].scores, series.labels.astype(int), 25)

    mine = best(ours) / METHODS / len(outputs)
    peer = float(np.mean([best(partial(theirs, one), 0, 1) for one in outputs]))
    heading("Grading one row of SHAD's size", "TSB-AD's metrics on one label set, ms", "Ours on both, ms", "Ratio")
    row("Every column", 1000 * peer, 1000 * mine, peer / mine)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as temporary:
        for part in (starting, second_core, grading):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(Path(temporary))
