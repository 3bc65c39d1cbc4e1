"""The recorded results, the advice that rests on them, and the studies that make them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import need_module, waves, with_fault

from baselines.__main__ import main as study
from baselines.advice import leave_one_out
from baselines.record import PARTS
from shad_datasets import Advisor, Series, generate_anomalies, load_results, prepare, rank, recommend
from shad_datasets.analysis import advice
from shad_datasets.cli import main
from shad_datasets.detectors.registry import GROUPS, METHODS
from shad_datasets.resources import resource


@pytest.mark.parametrize("name", [name for name in PARTS if name != "networks"])
def test_each_part_is_recorded_whole(name):
    part = PARTS[name]
    table = rank(load_results(resource(f"baselines/recorded/{part.folder}")))
    assert table["complete"].all()
    assert not table["simulated"].any()
    wanted = {method for word in part.batches[0].split(",") for method in GROUPS.get(word, [word])}
    for dataset in part.data:
        assert set(table["detector"][table["dataset"] == dataset]) == wanted


def test_every_classical_method_that_can_is_recorded_online():
    causal = {name for name in GROUPS["classical"] if METHODS[name].can_be_causal}
    assert set(PARTS["online"].batches[0].split(",")) == {*causal, "trivial", "triage"}


def test_a_recording_goes_on_where_it_stopped():
    series = with_fault(waves(400, 0), slice(300, 312), 2)
    series.to_frame().assign(label=series.labels).to_csv("one.csv")
    options = ["record", "--part", "classical", "--data", "one.csv", "--workers", "0", "--out", "kept", "--detectors"]
    assert study([*options, "hbos"]) == 0
    first = load_results("kept/tab/classical")
    assert study([*options, "hbos", "--detectors", "random"]) == 0
    rows = load_results("kept/tab/classical")
    assert rows["detector"].tolist() == ["hbos", "random", "random", "random"]
    assert rows["written"][0] == first["written"][0]
    assert len(pd.read_csv("kept/tab/features.csv")) == 1


def test_triage_explains_better_than_every_other_recorded_method():
    rows = load_results(resource("baselines/recorded")).dropna(subset="ndcg")
    means = rows.groupby(["dataset", "detector", "protocol"])["ndcg"].mean()
    assert [means[dataset].idxmax()[0] for dataset in ("asd", "smd-2")] == ["triage", "triage"]


def test_the_rule_in_use_is_the_one_that_wins():
    means = leave_one_out(Advisor.recorded())[list(Advisor.RULES)].mean()
    assert means.idxmax() == advice.RULE
    assert means[advice.RULE] - means["best overall"] < 0.02, "the command calls this hardly better"


def test_advice_follows_the_nearest_series(monkeypatch):
    monkeypatch.setattr(advice, "NEIGHBOURS", 2)
    kinds = {"wave": lambda seed: waves(300, seed, 1), "noise": np.random.default_rng(0).normal}
    series = {
        f"{kind}{n}": Series("", make(n) if kind == "wave" else make(size=300))
        for kind, make in kinds.items()
        for n in range(3)
    }
    described = pd.DataFrame({"dataset": id[-1], "series": id, **Advisor.features(one)} for id, one in series.items())
    results = pd.DataFrame(
        {
            "series": id,
            "detector": name,
            "vus_pr": 1 if name == "zscore" else 0.8 if (name == "knn") == ("wave" in id) else 0.2,
        }
        for id in series
        for name in ("knn", "lof", "zscore")
    ).assign(
        trivial=lambda rows: rows["detector"] == "zscore",
        dataset=lambda rows: rows["series"].str[-1],
        reduced=False,
        fit_cpu_seconds=np.nan,
        score_cpu_seconds=np.nan,
        status="ok",
        simulated=False,
        vus_pr_chance=0.1,
        fit_seconds=1,
        score_seconds=2,
        peak_memory_mb=9,
    )
    record = Advisor(results, described)
    for id, best in (("wave0", "knn"), ("noise0", "lof")):
        found = record.advise(series[id], "both")
        assert found.methods.iloc[0].tolist() == [best, 0.8, 0.8, 2, 3, 9]
        assert set(found.evidence["series"].str[:-1]) == {id[:-1]}
    assert leave_one_out(record)[["both", "best overall"]].mean().tolist() == pytest.approx([0.8, 0.5])


def test_the_command_needs_no_labels(capsys):
    frame = pd.DataFrame(waves(300, 0), columns=list("abcdef"))
    frame.to_csv("mine.csv")
    assert main(["recommend", "mine.csv", "--top", "3"]) == 0
    out = capsys.readouterr().out
    assert all(name in out for name in recommend(frame).methods["detector"][:3])
    assert "seconds" in out
    assert "hardly better than always taking the best method overall, which is triage" in out


def test_tabs_studies():
    need_module("torch")
    data = prepare(".", generate_anomalies("global,shapelet", series=4, rows=600))
    detectors = "zms,knn,fits(window=32, frequencies=4, epochs=1)"
    assert study(["tab", "--data", str(data), "--detectors", detectors, "--workers", "0"]) == 0
    page = Path("study/README.md").read_text(encoding="utf-8")
    assert all(part in page for part in ("SIMULATED", "shapelet (2)", "by characteristic", "peak_gpu_memory_mb"))
    assert page.partition("## Overlapping")[2].count("| fits(") == 1


def test_the_study_of_triage(capsys):
    series = with_fault(waves(400, 0), slice(300, 312), 2)
    series.to_frame().assign(label=series.labels).to_csv("one.csv")
    assert study(["triage", str(prepare(".", "one.csv"))]) == 0
    out = capsys.readouterr().out
    assert "| without time |" in out
    assert "| training rows | 1.000 | 0.000 | 1 of 1 |" in out
