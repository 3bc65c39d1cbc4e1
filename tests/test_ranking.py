"""One ranking, and comparisons that are like for like."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d, grey_closing
from support import Distance, need_module, toy_source, waves, with_fault

from shad_datasets import (
    Metric,
    Protocol,
    Series,
    Source,
    Task,
    get_detector,
    grade,
    leaderboard,
    load_results,
    rank,
    regrade,
    run,
    submit,
)
from shad_datasets.cli import main
from shad_datasets.detectors.smoothing import smooth_scores
from shad_datasets.hub.records import method_records
from shad_datasets.metrics import vus_pr
from shad_datasets.report.terminal import report
from shad_datasets.results import boards
from shad_datasets.results.store import read_history, with_raw_output, write_rows

TOY = toy_source()


def noisy(signal, seed=0):
    rng = np.random.default_rng(seed)
    return {one.id: rng.random(len(one)) + signal * one.labels for one in TOY.test}


def test_every_view_takes_its_ranks_from_one_function(monkeypatch):
    rows = grade(noisy(0.5), TOY, attributions={one.id: one.values for one in TOY.test}, out="results")
    calls, standings = [], boards.standings
    monkeypatch.setattr(boards, "standings", lambda *given: calls.append(1) or standings(*given))
    for view in (
        lambda: rank(rows),
        lambda: report(rows),
        lambda: leaderboard("results", baselines=False),
        lambda: method_records("org/toy", "https://example.org", TOY, rows, pd.DataFrame()),
        lambda: submit(data=TOY, dry_run=True),
    ):
        calls.clear()
        view()
        assert calls


def test_a_method_without_a_figure_on_some_series_has_no_rank():
    def picky(labels, scores):
        return np.nan if scores.max() > 5 and scores[0] < 0 else scores.max()

    partial = {id: np.r_[-1.0 if id != "s0" else 0, 9 * scores[1:]] for id, scores in noisy(1).items()}
    rows = pd.concat([grade(partial, TOY, "partial", metrics=picky), grade(noisy(1), TOY, "whole", metrics=picky)])
    table = rank(rows, "picky")
    assert (table["detector"].tolist(), table["rank"].fillna(0).tolist()) == (["whole", "partial"], [1, 0])


def test_lower_is_better_also_after_loading():
    missed = Metric("missed", lambda labels, alarms: (labels > alarms).sum(), needs="alarms", higher_is_better=False)
    for name, signal in (("good", 9), ("bad", 0)):
        grade(noisy(signal), TOY, name, metrics=missed, out="results")
    for metric in ("missed", "delay", "vus_pr"):
        assert rank(load_results(), metric)["detector"].tolist() == ["good", "bad"]
    with pytest.raises(ValueError, match="never ranks"):
        rank(load_results(), "pa_f1")


def without_attributions(row):
    figures = {key: value for key, value in row["figures"].items() if not key.startswith("ndcg")}
    return row | {"attributions": None, "figures": figures, "scores_hash": None}


@pytest.mark.parametrize(
    ("forge", "message"),
    [
        (without_attributions, "ndcg"),
        (lambda row: row | {"train_rows": 7}, "train_rows is 7"),
        (lambda row: row | {"first_row": 7}, "first_row is 7"),
        (lambda row: row | {"score_seconds": -1.0}, "cannot be"),
        (lambda row: row | {"peak_memory_mb": np.inf}, "cannot be"),
        (lambda row: row | {"figures": row["figures"] | {"launch_vus_pr": 1.0}}, "launch_vus_pr"),
        (lambda row: row | {"figures": row["figures"] | {"f1_chance": 0.0}}, "f1_chance"),
        (lambda row: row | {"trivial": True}, "trivial"),
    ],
)
def test_a_forged_row_is_rejected(forge, message):
    grade(noisy(0.5), TOY, attributions={one.id: one.values for one in TOY.test}, out="results")
    honest, *rest = with_raw_output(read_history("results"))
    write_rows([honest, *map(forge, rest)], Path("forged/rows.parquet"))
    assert "passed" in submit(results="results", data=TOY, dry_run=True)
    with pytest.raises(ValueError, match=f"rejected .*{message}"):
        submit(results="forged", data=TOY, dry_run=True)


def test_attributions_for_only_the_best_series_are_rejected():
    grade(noisy(0.5), TOY, out="results")
    grade({"s0": noisy(0.5)["s0"]}, TOY, attributions={"s0": TOY.test[0].dimension_labels}, out="best")
    rows = [*with_raw_output(read_history("best")[:1]), *with_raw_output(read_history("results")[1:])]
    write_rows(rows, Path("mixed/rows.parquet"))
    assert rank(load_results("mixed"), "ndcg")["rank"].isna().all()
    with pytest.raises(ValueError, match="only some of the series"):
        submit(results="mixed", data=TOY, dry_run=True)


def test_a_perfect_detector_ranks_first_where_250_thresholds_cannot_see_it():
    long = replace(with_fault(waves(20_000, 1), slice(9000, 9004), 2), id="long")
    data, rng = Source("long", [Task([], [long, TOY.test[0]])], "shad"), np.random.default_rng(0)
    perfect = {one.id: 2 * one.labels + rng.random(len(one)) for one in data.test}
    coarse = {one.id: np.maximum(one.labels, np.arange(len(one)) < one.labels.sum() // 2) for one in data.test}
    rows = pd.concat([grade(scores, data, name, out="results") for name, scores in [("a", perfect), ("b", coarse)]])
    table = rank(rows)
    assert (table["detector"][0], table["vus_pr"][0], rank(rows, "vus_pr_250")["detector"][0]) == (
        "a",
        pytest.approx(1),
        "b",
    )
    assert rows["vus_pr_250"].iloc[0] == vus_pr(long.labels, perfect["long"])
    assert "every threshold" in report(rows)
    assert "passed" in submit(data=data, dry_run=True)
    assert "vus_pr_250" in regrade("results", data, window=5)
    for usual in (grade(perfect, data, thresholds=250), grade(noisy(1), TOY)):
        assert (json.loads(usual["grading"][0])["thresholds"], "vus_pr_250" in usual) == (250, False)


def test_plain_data_has_no_launch_columns_and_an_unread_file_ranks_nobody():
    assert not [name for name in grade(noisy(1), TOY) if "launch" in name]
    rows = grade(noisy(1), replace(TOY, unread=("bad.csv: it is damaged",)))
    assert (rank(rows)["rank"].isna().all(), "could not be read" in report(rows)) == (True, True)


@pytest.mark.parametrize("length", [1, 2, 20, 500])
def test_the_standard_smoothing(length):
    scores = np.random.default_rng(length).lognormal(size=length)
    np.testing.assert_allclose(smooth_scores(scores), grey_closing(gaussian_filter1d(scores, 4), 31))


def test_any_detector_can_be_smoothed_and_every_row_says_what_that_gives():
    detectors = ["hbos", "hbos(smooth=true)", "support:Distance", "support:Distance(smooth=true)"]
    rows = run([*detectors, Distance(), get_detector(Distance(), smooth=True)], TOY, workers=0)
    table = rank(rows).set_index("detector")
    for name in ("hbos", "support:Distance", "Distance"):
        plain, smoothed = table.loc[name], table.loc[f"{name}(smooth=True)"]
        assert plain["vus_pr"] != plain["smoothed_vus_pr"] == smoothed["vus_pr"] == smoothed["smoothed_vus_pr"]
        assert ("smoothed" in plain["marks"], "smoothed" in smoothed["marks"]) == (False, True)


class Peeking(Distance):
    def __init__(self, ahead):
        super().__init__()
        self.ahead = ahead

    def score(self, values):
        padded = np.pad(super().score(values), (0, self.ahead), mode="edge")
        return np.lib.stride_tricks.sliding_window_view(padded, self.ahead + 1).max(axis=1)


@pytest.mark.parametrize("seed", range(5))
def test_looking_ahead_is_measured(seed):
    class Unseeded(Distance):
        def score(self, values):
            return np.random.default_rng().random(len(values))

    class Lopsided(Peeking):
        def score(self, values):
            return 1e6 + np.r_[1e7, super().score(values)[1:]]

    test = [with_fault(waves(200, seed + n), slice(30 + 35 * seed, 40 + 35 * seed), 2, n) for n in range(3)]
    data = Source("toy", [Task(TOY.tasks[0].train, test)])
    methods = {"honest": Peeking(0), "one": Lopsided(1), "three": Peeking(3), "unknown": Unseeded()}
    rows = run(methods | {"whole": "zscore(fit_on=test)"}, data, out=None, workers=0)
    rows = pd.concat([rows, grade({one.id: one.labels for one in test}, data, "outside")])
    said = {
        name: set(own.astype(object).where(own.notna(), None)) for name, own in rows.groupby("detector")["looks_ahead"]
    }
    assert said == {
        "honest": {False},
        "one": {True},
        "three": {True},
        "whole": {True},
        "unknown": {None},
        "outside": {None},
    }
    assert rank(rows, look_ahead=False).dropna(subset="rank")["detector"].tolist() == ["honest"]


def test_a_board_says_who_beats_the_best_trivial_method():
    data = toy_source(8)
    rows = pd.concat(
        [
            run("random,position", data, out=None, workers=0),
            grade({one.id: one.labels for one in data.test}, data, "good", tuned_on="TOY"),
            grade({one.id: -one.labels for one in data.test}, data, "bad", tuned_on="other"),
        ]
    )
    table = rank(rows).set_index("detector")
    assert table["beats_trivial"].dropna().to_dict() == {"good": True, "bad": False}
    assert table["marks"][["good", "bad"]].tolist() == ["tuned on this data", ""]
    assert "Beat it: good. Do not beat it: bad." in report(rows)


def test_a_reduced_run_is_shown_and_not_ranked():
    need_module("torch")
    table = rank(run("dlinear(epochs=1),zscore", TOY, "tab", workers=0)).set_index("detector")
    reduced = table.loc["dlinear(epochs=1)"]
    assert (pd.isna(reduced["rank"]), "reduced" in reduced["marks"], table.loc["zscore", "rank"]) == (True, True, 1)
    assert min(reduced["trained_windows"], reduced["n_parameters"], reduced["vus_pr"]) > 0


def test_a_users_list_is_searched_and_a_tuple_is_not():
    rows = run("support:Distance(power=[1, -1])", TOY, workers=0, oracle=True)
    assert set(rows["notes"].dropna()) == {"the search chose power=1"}
    assert "would pick support:Distance(power=1) for" in report(rows)
    assert set(run("support:Distance(power=(1,))", TOY, workers=0)["status"]) == {"ok"}


def test_any_of_pyods_detectors_runs_by_name():
    rows = run("pyod:KNN(n_neighbors=3),pyod:gmm(smooth=true)", TOY, workers=0)
    assert (rows["auc_roc"] > 0.9).tolist() == [True] * 8
    assert get_detector("pyod:LOF", n_neighbors=7).wrapped.n_neighbors == 7
    with pytest.raises(ValueError, match=r"cannot make pyod:LOF.*'k'"):
        get_detector("pyod:LOF", k=7)
    with pytest.raises(ValueError, match="did you mean 'iforest'"):
        run("pyod:IForrest", TOY)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Protocol("mine", settings="tabb"), "did you mean 'tab'"),
        (lambda: run("hbos", TOY, shot="fews"), "did you mean 'few'"),
        (lambda: run("hbos", TOY, oracel=True), "did you mean 'oracle'"),
        (lambda: run("hbos", TOY, windw=3), "did you mean 'window'"),
        (lambda: run("support:Distance(powr=3)", TOY), "it takes power"),
    ],
)
def test_a_mistyped_setting_is_refused_with_the_nearest(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_litter_and_a_runs_own_results_are_not_read(capsys):
    series = TOY.test[0]
    series.to_frame().rename(columns="m{}".format).assign(label=series.labels).to_csv("m.csv", index=False)
    for _ in range(2):
        assert main(["run", "--data", ".", "--detectors", "zscore", "--workers", "0"]) == 0
        stored = next(Path("results").rglob("[!.]*.parquet"))
        stored.with_name(f"._{stored.name}").write_bytes(b"\x00\x05\x16\x07")
        shutil.copytree(stored.parent, "results/.ipynb_checkpoints", dirs_exist_ok=True)
    assert (len(read_history("results")), "1 of 1 rows were already" in capsys.readouterr().err) == (1, True)


def test_data_without_labels_says_what_was_found():
    data = Source("plain", [Task(TOY.tasks[0].train, [Series("x", TOY.test[0].values)])])
    text = report(run("zscore", data, workers=0))
    assert ("the highest score is at row 1" in text, "shad diagnose" in text, "rank" in text.split("\n")[2]) == (
        True,
        True,
        False,
    )
