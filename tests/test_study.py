"""`shad study`, with the download and the model on loopback."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from stand_in_hub import Repo
from support import waves
from test_collections import host  # noqa: F401

from shad_datasets import Series, load_results
from shad_datasets.cli import main
from shad_datasets.data.shad.download import RELEASE_URL
from shad_datasets.data.shad.experiments import NOMINAL, experiments
from shad_datasets.data.shad.release import as_source
from shad_datasets.detectors.registry import GROUPS
from shad_datasets.study import costs, plan
from shad_datasets.study.release_check import release_counts, surprises

QUICK = "study --detectors hbos,random --removal none --seeds 1 --repeats 1 --workers 0"
MODEL = (
    "[[model]]\nmodel = 'small'\nendpoint = '{}'\nrepresentations = ['description']\nmetrics = 'store1-g2disk01-*'\n"
)


@pytest.fixture
def download(host, small_release):  # noqa: F811
    archive = shutil.make_archive("release", "zip", small_release.parent, small_release.name)
    host.files[RELEASE_URL.removeprefix("https:/")] = Path(archive).read_bytes()
    return host


@pytest.fixture
def model(server):
    Path("models.toml").write_text(MODEL.format(server.url))
    return server


@pytest.fixture
def shad(capsys):
    def command(line):
        status = main(line.split())
        return status, "".join(capsys.readouterr())

    return command


def test_from_nothing_to_a_submission_and_again(download, model, shad):
    status, said = shad(f"{QUICK} --models models.toml")
    assert status == 0
    assert said.index("costs about") < said.index("This is not SHAD. SIMULATED") < said.index("The check passed")
    assert ("series: 2 here, 215 published" in said, "Left out" in said) == (True, False)
    for page in ("README.md", "interpretation.md"):
        assert "SIMULATED" in Path("study", page).read_text(encoding="utf-8")
    assert Path("study/site/index.html").is_file()
    assert set(load_results("results")["dataset"]) == {"shad-simulated"}

    def done():
        stored = {path: path.read_bytes() for path in Path("results").rglob("*") if path.is_file()}
        return len(download.requests), len(model.requests), stored

    before = done()
    status, said = shad(f"{QUICK} --models models.toml")
    assert (status, done() == before) == (0, True)
    # With the data at hand, the estimate is for this copy, and the calls are those that were made.
    assert f"{len(model.requests)} to small" in said


def test_a_method_is_chosen_as_it_was_typed_for_the_run(small_release, shad):
    typed, data = "hbos(smooth=true,n_bins=5)", f"--data {small_release}"
    assert shad(f"run {data} --detectors {typed} --workers 0")[0] == 0
    for command in ("compare --no-baselines", f"show 1773343796 {data}", f"submit --dry-run {data}"):
        assert shad(f"{command} --methods {typed}")[0] == 0
        assert shad(f"{command} --methods hbos(n_bins=6)")[0] == 2


def test_a_dry_run_does_nothing(download, model, shad):
    before = set(Path().rglob("*"))
    status, said = shad("study --models models.toml --fold paper --dry-run")
    assert (status, download.requests, model.requests, set(Path().rglob("*"))) == (0, [], [], before)
    assert f"{144 * 5 * 4:,} to small" in said
    assert all(word in said for word in ("581 MB", "Disk", "Memory", "CPU time", "tokens", "measured"))
    assert "no measurement" not in said
    assert "that of loda, for which there is no measurement" in shad("study --detectors loda --dry-run")[1]


def test_each_of_the_papers_detectors_has_a_measured_cost():
    measured = pd.read_csv(Path(costs.__file__).with_name("costs.csv"), index_col="detector")
    assert (measured.loc[GROUPS["shad_paper"]].sum(axis=1) > 0).all()


def test_without_torch_the_default_networks_are_left_out(monkeypatch):
    monkeypatch.setattr(plan, "find_spec", lambda name: None)
    made = plan.make_plan()
    assert (len(made.detectors), made.removal) == (11, ["kmeans"])
    assert ["torch extra" in made.left_out[0], "--models" in made.left_out[1]] == [True, True]
    assert plan.make_plan(detectors="knn", removal="none", parts=["detection"]).left_out == []


def test_a_refusing_model_costs_only_its_own_part(small_release, model, shad):
    model.usual = (401, {"error": {"message": "wrong key"}}, {})
    status, said = shad(f"{QUICK} --data {small_release} --models models.toml")
    assert (status, len(model.requests), "The check passed" in said) == (1, 1, True)
    assert ("Left out: what was left to ask small" in said, "holds SIMULATED series" in said) == (True, True)


def test_a_failing_detector_is_left_out_of_the_submission(small_release, shad):
    options = f"--data {small_release} --detectors hbos,support:Faulty(how=nan) --only detection,submission"
    status, said = shad(f"{QUICK} {options}")
    assert (status, "The check passed" in said, "Left out: the rows of support:Faulty" in said) == (1, True, True)


def test_without_a_model_it_does_the_rest_and_submits(small_release, hub, shad):
    (board := Repo(private=False)).commit({"README.md": b"results", "results/.keep": b""})
    hub.repos["dataset", "org/shad-results"] = board
    for _ in range(2):
        status, said = shad(f"{QUICK} --data {small_release} --submit org/shad-results")
        assert (status, said.count("Left out: language models")) == (0, 2)
    assert list(board.refs) == ["main", "refs/pr/1"]
    assert "| triage |" in Path("study/interpretation.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("key_env = 'NO_SUCH_KEY'", "", "key_env of small is not set"),
        ("temprature = 1", "", "did you mean 'temperature'"),
        ("size = '24B'", "", "size is a number"),
        ("temperature = -1", "", "temperature must be"),
        ("", "--only detecton", "did you mean 'detection'"),
        ("", "--detectors knnn", "did you mean 'knn'"),
        ("", "--seeds 0", "number of seeds"),
        ("", "--submit nonsense", "nonsense"),
    ],
)
def test_a_mistake_is_refused_before_the_download(line, options, message, download, model, shad):
    Path("models.toml").write_text(MODEL.format(model.url) + line)
    status, said = shad(f"study --models models.toml {options}")
    assert (status, message in said, download.requests) == (2, True, [])


def test_a_copy_that_differs_says_so(small_release, shad):
    for file in small_release.glob("Dataset/*/*.csv"):
        pd.read_csv(file, dtype=str).drop(columns="simulated")[:400].to_csv(file, index=False)
    shutil.rmtree(small_release / "Annotations")
    status, said = shad(f"{QUICK} --data {small_release} --only detection")
    for text in (said, Path("study/README.md").read_text(encoding="utf-8")):
        assert all(words in text for words in ("DIFFERS", "rows: 800 here, 221,364 published", "fewer than 957"))
    assert status == 0


def test_the_published_counts_are_the_catalogues(shared):
    """Series of zeros, with the lengths, labels and blanks that the release's catalogue gives."""
    series = []
    for row in pd.read_csv(shared / "shad" / "labels.csv", dtype={"id": str}).itertuples():
        values, blamed = np.zeros((row.n_rows, 171)), np.zeros((row.n_rows, 171), dtype=np.int8)
        values.flat[: round(row.missing_ratio * values.size)] = np.nan
        for segment in row.segments.replace(";", " ").split():
            blamed[slice(*map(int, segment.split("-"))), : row.n_labeled_dimensions] = 1
        series.append(Series(row.id, values, labels=blamed.any(axis=1), dimension_labels=blamed, group=row.group))
    nominal = [run.id for run in experiments().values() if run.group == NOMINAL]
    for id, zeros in zip(nominal, np.array_split(np.zeros((221_364 - sum(map(len, series)), 1)), len(nominal))):
        series.append(Series(id, zeros, labels=zeros[:, 0], dimension_labels=zeros, group=NOMINAL))

    def found(series):
        return surprises(source := as_source(series), release_counts(source))

    assert found(series) == []
    shorter = series[-1].rows(1, None)
    assert found([*series[:-1], shorter]) == ["rows: 221,363 here, 221,364 published"]


def test_other_data_gets_the_parts_that_apply(shad):
    pd.DataFrame(waves(400, 0)).add_prefix("m").assign(label=np.arange(400) // 20 == 15).to_csv("mine.csv")
    status, said = shad(f"{QUICK} --data mine.csv --only detection,interpretation")
    assert (status, "is not SHAD" in said, "Left out: interpretation" in said) == (0, True, True)
