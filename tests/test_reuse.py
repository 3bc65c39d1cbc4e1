"""A stored row is reused only while it is what a forced run would give."""

import importlib
import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import Distance, toy_source

from shad_datasets import Metric, Source, Task, load_results, rank, run
from shad_datasets.metrics import registry
from shad_datasets.results import figures, grading
from shad_datasets.results.figures import METRIC_COLUMNS

RIGHT, WRONG = 2, 0  # the column that has the toy data's fault, and one that has not
DETECTOR = "class D:\n    def fit(self, series): pass\n    def score(self, values):\n        {score}\n"
HELPERS = {
    "constant": ("from helper import COLUMN\n", "return values[:, COLUMN]", "COLUMN = {}\n"),
    "object": ("from helper import cfg\n", "return values[:, cfg['column']]", "cfg = dict(column={})\n"),
    "late import": ("", "from helper import pick; return pick(values)", "def pick(v): return v[:, {}]\n"),
    "import by name": ("import importlib\n", "return values[:, importlib.import_module('helper').C]", "C = {}\n"),
    "file by path": (
        "import importlib.util as u\n",
        "s = u.spec_from_file_location('h', 'helper'.lower() + '.py'); "
        "m = u.module_from_spec(s); s.loader.exec_module(m); return values[:, m.C]",
        "C = {}\n",
    ),
    "file": ("", "return values[:, int(open('helper'.lower() + '.py', 'r+').read())]", "{}"),
}


@pytest.fixture(autouse=True)
def _own_modules(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = ("det", "helper", "fakelib")
    for name in names:
        sys.modules.pop(name, None)
    yield
    for name in names:
        sys.modules.pop(name, None)


def write(kind, column, comment=""):
    imports, score, helper = HELPERS[kind]
    Path("det.py").write_text(comment + imports + DETECTOR.format(score=score))
    Path("helper.py").write_text(("" if kind == "file" else comment) + helper.format(column))
    importlib.invalidate_caches()


def finds_the_fault(rows):
    assert set(rows["status"]) == {"ok"}, rows["error"][0]
    return rows["auc_roc"].mean() > 0.9


@pytest.mark.parametrize("kind", HELPERS)
def test_a_changed_helper_is_run_again_and_a_comment_is_not(kind):
    data = toy_source(1)
    write(kind, WRONG)
    assert not finds_the_fault(run("det:D", data))
    write(kind, RIGHT)
    second = run("det:D", data)
    assert finds_the_fault(second)
    write(kind, RIGHT, "# a comment\n\n")
    assert run("det:D", data)["written"][0] == second["written"][0]
    pd.testing.assert_frame_equal(load_results(), second)


def test_files_that_are_listed_or_read_natively():
    Path("det.py").write_text(
        "import pandas, pathlib\n"
        + DETECTOR.format(
            score="return values[:, pandas.read_parquet('w.parquet').c[0] * len([*pathlib.Path('ck').iterdir()])]"
        )
    )
    Path("ck").mkdir()
    for column, checkpoint, right in ((1, "a", False), (2, "a", True), (1, "a", False), (1, "b", True)):
        pd.DataFrame({"c": [column]}).to_parquet("w.parquet")
        Path("ck", checkpoint).touch()
        assert finds_the_fault(run("det:D", toy_source(1))) == right


@pytest.mark.parametrize(
    ("reading", "workers"),
    [("os.getenv('PICK', 0)", 1), ("os.environ.get('PICK', 0)", 0), ("2 * ('PICK' in os.environ)", 0)],
)
def test_a_changed_environment_variable_is_run_again(reading, workers, monkeypatch):
    Path("det.py").write_text("import os\n" + DETECTOR.format(score=f"return values[:, int({reading})]"))
    kind = type(os.environ)
    assert not finds_the_fault(run("det:D", toy_source(1), workers=workers))
    monkeypatch.setenv("PICK", "0000002")
    second = run("det:D", toy_source(1), workers=workers)
    assert finds_the_fault(second)
    assert "0000002" not in second["loaded"][0]
    monkeypatch.setenv("UNREAD", "1")
    assert run("det:D", toy_source(1), workers=workers)["written"][0] == second["written"][0]
    assert type(os.environ) is kind


def test_two_versions_are_never_averaged():
    write("late import", WRONG)
    run("det:D", toy_source(1), seeds=2)
    write("late import", RIGHT)
    run("det:D", toy_source(1), seeds=1)
    assert load_results()["seed"].tolist() == [0]


def test_a_new_version_of_a_library_is_run_again():
    Path("fakelib.py").write_text("")
    Path("det.py").write_text("import fakelib\n" + DETECTOR.format(score="return values[:, 0]"))
    Path("fakelib-1.0.dist-info").mkdir()
    code = "from shad_datasets import run; from support import toy_source; run('det:D', toy_source(1), workers=0)"

    def stamp():
        subprocess.run([sys.executable, "-c", code], check=True)
        return load_results()["written"][0]

    first = stamp()
    assert stamp() == first
    Path("fakelib-1.0.dist-info").rename("fakelib-1.1.dist-info")
    assert stamp() != first


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("kind", ["object", "import by name"])
def test_a_value_set_at_run_time_reaches_the_worker(kind, workers):
    write(kind, WRONG)
    det, helper = importlib.import_module("det"), importlib.import_module("helper")
    assert not finds_the_fault(run(det.D(), toy_source(1), workers=workers))
    if kind == "object":
        helper.cfg["column"] = RIGHT
    else:
        helper.C = RIGHT
    assert finds_the_fault(run(det.D(), toy_source(1), workers=workers))


def test_code_that_was_edited_but_not_reloaded_is_never_mixed_with_old_values():
    write("constant", WRONG)
    det = importlib.import_module("det")
    Path("det.py").write_text(Path("det.py").read_text().replace("return ", "return -"))
    assert "reload it" in run(det.D(), toy_source(1))["error"][0]


def test_a_source_that_is_edited_in_place():
    data = toy_source(1)
    assert finds_the_fault(run("zscore", data, workers=0))
    data.test[0].values[100:112] = data.test[0].values[20:32].mean(axis=0)
    assert not finds_the_fault(run("zscore", data, workers=0))
    data.tasks[0].test[0] = replace(data.test[0], group="other")
    assert run("zscore", data, workers=0)["group"][0] == "other"


def test_changed_metric_code_regrades_without_a_refit(monkeypatch):
    first = run("zscore", toy_source(1), workers=0)
    original, hashed = figures.all_metrics, grading.own_module_hash
    monkeypatch.setattr(figures, "all_metrics", lambda *given, **named: original(*given, **named) | {"auc_pr": 0.25})
    monkeypatch.setattr(grading, "own_module_hash", lambda name: "edited" if name.endswith(".volume") else hashed(name))
    second = run("zscore", toy_source(1), workers=0)
    assert (second["auc_pr"][0], second["fit_seconds"][0]) == (0.25, first["fit_seconds"][0])


def test_figures_of_another_version_of_a_metric_are_not_ranked(monkeypatch):
    run("zscore", toy_source(), workers=0)
    monkeypatch.setitem(registry.METRICS, "auc_pr", replace(registry.METRICS["auc_pr"], version=2))
    run("hbos", toy_source(), workers=0)
    assert rank(load_results(), "auc_pr").dropna(subset="rank")["detector"].tolist() == ["hbos"]
    assert rank(load_results())["rank"].count() == 2


def test_a_users_metric_is_never_stale():
    weights = {"first": 1}
    metric = Metric("weighed", lambda labels, scores: importlib.import_module("helper").C * weights["first"])
    for column in (1, 2, 2):
        sys.modules.pop("helper", None)
        write("import by name", column)
        assert run("zscore", toy_source(1), workers=0, metrics=metric)["weighed"][0] == column
    assert len(list(Path("results").rglob("*.parquet"))) == 2


def test_a_detector_that_learns_as_it_scores_gives_each_series_the_same_alone():
    class Drifting(Distance):
        def score(self, values):
            self.mean_ = self.mean_ + self.deviation_
            return super().score(values)

    whole = toy_source(3)
    last = Source("toy", [Task(whole.tasks[0].train, whole.test[-1:])], "shad")
    assert run(Drifting(), whole, workers=0)["scores_hash"][2] == run(Drifting(), last, workers=0)["scores_hash"][0]


@pytest.mark.parametrize(("seed", "workers", "steps"), [(0, 0, 20), (2, 1, 6)])
def test_whatever_is_edited_a_reused_result_equals_a_forced_one(seed, workers, steps):
    rng, data, kind = random.Random(seed), toy_source(2), "constant"
    options = {"detectors": ["det:D", "hbos"], "workers": workers}
    write(kind, RIGHT)
    reused = 0
    for _ in range(steps):
        edit = rng.choice(["code", "code", "comment", "set", "values", "labels", "window", "params", "seeds", "split"])
        if edit in ("code", "comment"):
            kind = rng.choice(list(HELPERS)) if edit == "code" else kind
            write(kind, rng.choice([RIGHT, WRONG]), "# note\n" * rng.randrange(3))
        elif edit == "set" and "det" in sys.modules:
            sys.modules["det"].COLUMN = rng.choice([RIGHT, WRONG])
        elif edit == "values":
            rng.choice(list(data)).values[rng.randrange(200), rng.choice([RIGHT, WRONG])] *= 3
        elif edit == "labels":
            data.test[0].labels[112] ^= 1
        elif edit == "window":
            options |= {"window": rng.choice([5, 25]), "threshold": rng.choice(["auto", "test_p99"])}
        elif edit == "params":
            options["detectors"] = [rng.choice(["det:D", "det:D(smooth=true)"]), f"hbos(n_bins={rng.choice([5, 9])})"]
        elif edit == "seeds":
            options["seeds"] = rng.choice([1, 2, [1]])
        elif edit == "split":
            options["split"] = rng.choice(["own", "none"])
        before = set(load_results()["run_id"]) if Path("results").exists() else set()
        cached, forced = run(data=data, **options), run(data=data, out=None, **options)
        same = ["detector", "seed", "series", "status", "scores_hash", "threshold", "looks_ahead", *METRIC_COLUMNS]
        pd.testing.assert_frame_equal(cached[same], forced[same])
        assert set(cached["status"]) == {"ok"}
        assert set(cached["written"]) <= set(load_results()["written"])
        reused += np.count_nonzero(cached["run_id"].isin(before))
    assert reused >= steps // 2
