from pathlib import Path

import pandas as pd

from baselines.__main__ import main
from shad_datasets import load_results
from shad_datasets.report.text import markdown_table


def test_the_study(prepared):
    options = "--detectors hbos,cblof,random --removal hbos --seeds 2 --workers 0"
    assert main(["--data", str(prepared), *options.split()]) == 0
    page = Path("study/README.md").read_text(encoding="utf-8")
    for text in (
        "SIMULATED",
        "launch clock",
        "published: kmeans",
        "without the affected",
        "| chance | 0.0",
        "Holm",
    ):
        assert text in page
    assert str(prepared) not in page
    assert len(list(Path("study").glob("*.png"))) == 4
    assert len(load_results("study/results.parquet")) == 9 * 5
    assert len(load_results("results-removal")) == 9


def test_names_stay_text_in_markdown():
    assert markdown_table(pd.DataFrame({"a_b": ["<b>|*x*\n"]})).splitlines()[::2] == ["| a_b |", r"| \<b\>\|\*x\*  |"]
