import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from shad_datasets import load_results, load_series
from shad_datasets.cli import main


@pytest.fixture
def shad(capsys):
    def call(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return call


def test_demo_and_its_two_calls(shad):
    status, out, _ = shad("demo")
    assert (status, "SIMULATED" in out) == (0, True)
    assert out.split()[-1] == Path("shad-demo/site/index.html").resolve().as_uri()
    assert len({path.name[:16] for path in Path("shad-demo/site/data/series").iterdir()}) == 11
    code = "\n".join(line.strip() for line in out.splitlines() if line.startswith("    ") and "  " not in line.strip())
    assert "evaluate.load" in code
    subprocess.run([sys.executable, "-c", code], cwd="shad-demo", check=True)


def test_run_file_and_exit_status(shad, prepared):
    Path("run.toml").write_text(f"data = '{prepared}'\ndetectors = ['cblof(n_clusters=2)']\nseeds = 2\nworkers = 0\n")
    status, out, _ = shad("run", "run.toml", "--seeds", "3", "--by", "group")
    assert (status, len(load_results())) == (0, 27)
    assert all(text in out for text in ("cblof(n_clusters=2)", "vus_pr_chance", "ndcg_chance", "Single Disk"))
    status, out, _ = shad(
        "run", "run.toml", "--detectors", "support:Faulty(how='raise'),hbos", "--seeds", "1", "--workers", "1"
    )
    assert (status, "out of cheese" in out, "in score" in out) == (1, True, True)
    assert "hbos" in shad("list", "--results", "results")[1]


def test_grade_and_regrade(shad, prepared):
    Path("perfect").mkdir()
    for series in load_series(prepared, "anomalous"):
        np.save(f"perfect/{series.id}.npy", series.labels)
    status, out, _ = shad("grade", "perfect", "--data", prepared)
    assert (status, "1  perfect    1.000" in out, "by fault group" in out) == (0, True, True)
    assert "window 3" in shad("grade", "--regrade", "results", "--data", prepared, "--window", "3")[1]


def test_list(shad, prepared):
    assert "omni_anomaly" in shad("list")[1]
    assert "11 series" in shad("list", "--data", prepared)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --detectors knn", "shad prepare"),
        ("run --data DATA", "--detectors"),
        ("run --data DATA --detectors kmaens", "did you mean 'kmeans'"),
        ("run --data DATA --detectors knn(3)", "cannot read"),
        ("run --data DATA --detectors nowhere:Thing", "No module named 'nowhere'"),
        ("run --data DATA --detectors knn --protocol tsb", "shad, tab"),
        ("run --data DATA --detectors knn --threshold best", "train_p99"),
        ("run --data DATA --detectors knn --rank-by vus", "unknown measure"),
        ("run --data . --detectors knn", "it is not|holds no"),
        ("run absent.toml", "absent.toml: No such file"),
        ("grade absent --data DATA", "no such file"),
        ("prepare --source absent", "no such file or folder"),
        ("prepare --simulated --series 0", "from 1 to 215"),
        ("list --results .", "no results"),
        ("leaderboard --results absent", "no results"),
        ("leaderboard --data absent", "absent: there is no such file"),
        ("show 177 --data DATA", "nearest ids"),
        ("show --data DATA --out one.doc", ".png"),
        ("publish org/shad", "only the user or organisation"),
        ("submit --data DATA", "--dry-run"),
        ("submit --data DATA --dry-run", "no results"),
        ("submit --review 3", "takes the repository"),
    ],
)
def test_a_mistake_gets_one_line(shad, prepared, arguments, message):
    status, out, error = shad(*(prepared if word == "DATA" else word for word in arguments.split()))
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert any(part in error for part in message.split("|"))


def test_help_loads_no_library():
    code = "import sys, shad_datasets.cli; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
