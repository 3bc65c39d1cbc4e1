import csv
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import Distance, compiled_words, toy_source

from shad_datasets import compare, grade, rank, recorded_results, run
from shad_datasets.cli import main

HOSTILE = r'=1+1;@x </td><script> | \input{x} $a_b$ 100% & #1 [l](u) ~^ "é" 模型 λ'
SETS = [replace(toy_source(count), name=name) for name, count in (("small", 3), ("large", 9))]


def graded(name, signal, data, seed=0):
    rng = np.random.default_rng(seed)
    return grade({one.id: rng.random(len(one)) + signal * one.labels for one in data.test}, data, name, seed=seed)


@pytest.fixture(scope="module")
def rows():
    parts = [graded("strong", 5, data) for data in SETS]
    parts += [graded(HOSTILE, 0.3, data, seed) for data in SETS for seed in range(3)]
    return pd.concat([*parts, graded("absent", 9, SETS[0]), run("random", SETS, out=None, workers=0)])


def test_each_data_set_weighs_alike_and_a_gap_has_no_rank(rows):
    comparison = compare(rows)
    table, boards = comparison.table.set_index("detector"), rank(rows).set_index(["dataset", "detector"])["vus_pr"]
    assert table["rank"].fillna(0).to_dict() == {"strong": 1, HOSTILE: 2, "random": 3, "absent": 0}
    assert table.loc[HOSTILE, "mean"] == pytest.approx((boards["small"][HOSTILE] + boards["large"][HOSTILE]) / 2)
    assert table.loc[HOSTILE, "low"] < table.loc[HOSTILE, "mean"] < table.loc[HOSTILE, "high"]
    assert table["win_rate"].dropna().tolist() == [1, 0.5, 0]
    assert table["mean_rank"].dropna().tolist() == [1, 2, 3]
    by_seed = rows[(rows["detector"] == HOSTILE) & (rows["dataset"] == "large")].groupby("seed")["vus_pr"].mean()
    assert table["large_sd"].dropna().to_dict() == {HOSTILE: pytest.approx(by_seed.std())}
    assert re.search(r"\| absent \| n/a \| \*\*1\.000\*\* \| n/a", comparison.to_markdown())
    assert compare(rows, metric="delay").table["detector"][0] == "strong"


@pytest.mark.parametrize("sets", [SETS, SETS[1:]])
def test_the_mean_has_a_dagger_where_the_lead_is_not_significant(sets):
    methods = [("first", 0.5, 0), ("second", 0.5, 1), ("poor", -1, 0)]
    comparison = compare(*(graded(name, signal, data, seed) for name, signal, seed in methods for data in sets))
    heading, *lines = comparison.document.lines
    column = [cell.text for cell in heading].index("Mean")
    assert [line[column].marks for line in lines] == ["", "†", "", ""]
    assert f"is not significant over {lines[1][1].text} (" in comparison.notes[0]


def test_series_without_a_figure_are_counted(rows):
    (task,) = SETS[0].tasks
    healthy = replace(task.test[0], id="healthy", labels=np.zeros_like(task.test[0].labels), dimension_labels=None)
    data = replace(SETS[0], tasks=[replace(task, test=[*task.test, healthy])])
    assert "small: vus_pr is defined on 3 of its 4 series" in compare(graded("strong", 5, data)).to_markdown().replace(
        "\\", ""
    )
    assert "is defined on" not in repr(compare(rows))


def test_a_method_in_both_counts_once_and_only_own_data_sets_count(rows):
    recorded = pd.concat([rows, graded("strong", 5, replace(toy_source(2), name="other"))]).assign(recorded=True)
    own = run(["random", Distance()], replace(SETS[1], name="my-folder"), out=None, workers=0, seeds=2)
    for comparison in (compare(own, recorded), compare(pd.concat([recorded, own]))):
        table = comparison.table
        assert sorted(table["detector"]) == sorted(["strong", HOSTILE, "random", "Distance"])
        assert ("large" in table, "small" in table, "other" in table) == (True, False, False)
        assert table.set_index("detector")["large_sd"].notna()["random"]


def test_data_sets_are_told_apart_by_content(rows):
    both = run("zscore,random", [replace(data, name="data") for data in (*SETS, SETS[0])], out=None, workers=0)
    assert {"data", "data-2"} == set(both["dataset"]) < set(compare(both).table)
    twice = pd.concat([rows, graded("strong", 5, replace(SETS[1], name="copy"))])
    assert "copy" not in compare(twice).table
    edited = compare(rows, graded("strong", -5, replace(toy_source(4), name="large")))
    assert edited.table.set_index("detector")["large"].dropna().lt(0.1).to_dict() == {"strong": True}
    assert "earlier results on other rows" in repr(edited)


def test_simulated_rows_are_marked_and_never_pooled_with_real_ones(rows):
    simulated = rows[rows["dataset"] == "small"].assign(simulated=True)
    assert all("SIMULATED" in text for text in (compare(simulated).to_latex(), repr(compare(simulated))))
    mixed = compare(simulated, rows[rows["dataset"] == "large"])
    assert ("small" in mixed.table, "Left out: small, which" in repr(mixed)) == (False, True)


def test_names_stay_text(rows):
    comparison = compare(rows)
    folder = comparison.save("paper")
    assert {path.name for path in folder.iterdir()} == {"table.tex", "table.md", "table.csv", "ranks.pdf", "boxes.pdf"}
    with (folder / "table.csv").open(encoding="utf-8") as file:
        assert [line["detector"][:9] for line in csv.DictReader(file)][1] == "'=1+1;'@x"
    assert "<script>" not in comparison._repr_html_() + comparison.to_markdown().replace(r"\<", "")
    assert isinstance(comparison.plot(), Figure)


def test_latex_compiles_with_every_figure_on_the_page(rows):
    many = pd.concat(
        rows.assign(dataset=rows["dataset"] + str(n), data_fingerprint=rows["dataset"] + str(n)) for n in range(5)
    )
    for comparison in (compare(rows), compare(many), compare(recorded_results())):
        words = compiled_words(comparison.to_latex())
        assert {f"{value:.3f}" for value in comparison.table["mean"].dropna()} <= set(words)
        assert {"Smoothed", "Win", "rate", "chance"} <= set(words)


def test_the_commands(capsys):
    for name, data in zip("ab", SETS):
        series = data.test[-1]
        series.to_frame().rename(columns="m{}".format).assign(label=series.labels).to_csv(f"{name}.csv", index=False)
    assert main(["run", "--data", "a.csv", "--data", "b.csv", "--detectors", "hbos,zscore", "--workers", "0"]) == 0
    assert "Overall" in capsys.readouterr().out
    assert main(["compare", "--out", "paper", "--no-look-ahead"]) == 0
    assert pd.read_csv("paper/table.csv")[["a", "b", "rank"]].notna().sum().tolist() == [2, 2, 2]
    assert main(["compare", "--methods", "hbso"]) == 2
    assert "did you mean 'hbos'" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["grade", "x", "--data", "a.csv", "--data", "b.csv"])
