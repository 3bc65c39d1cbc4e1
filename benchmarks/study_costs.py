"""Measure what `shad study` estimates its cost from, on a simulation of the whole release, and write that down.

python -m benchmarks.study_costs PREPARED_FOLDER [DETECTOR ...]

Each detector is fitted on all training series, and scores two test series.
Detectors that are named replace only their own lines.
"""

import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from shad_datasets import Task, load_source, run
from shad_datasets.detectors.registry import GROUPS

COSTS = Path(__file__).parents[1] / "shad_datasets" / "study" / "costs.csv"

if __name__ == "__main__":
    source = load_source(sys.argv[1])
    sample = replace(source, tasks=[Task(source.train, source.test[:: len(source.test) // 2])])
    table = pd.read_csv(COSTS, index_col="detector") if COSTS.exists() else pd.DataFrame()
    for name in sys.argv[2:] or ["random", "triage", *GROUPS["shad_paper"]]:
        rows = run(name, sample, "shad", out=None, workers=1)
        # The first series also pays for compiling, which a whole run does once.
        for column in ("fit_cpu_seconds", "score_cpu_seconds"):
            table.loc[name, column] = rows[column].min()
        table.loc[name, "peak_memory_mb"] = rows["peak_memory_mb"].max()
        table.to_csv(COSTS, index_label="detector", float_format="%.4g")
        print(name, table.loc[name].round(2).to_dict(), flush=True)
