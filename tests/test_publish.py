"""Publishing and submitting with the real client, against a Hub on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import stand_in_hub
import yaml
from datasets import load_dataset
from stand_in_hub import TOKEN
from stored_answers import ENDPOINT, store_answers
from support import awkward_case, toy_source

from shad_datasets import grade, load_answers, load_results, load_source, prepare
from shad_datasets.cli import main
from shad_datasets.hub import bundles, publishing, uploads
from shad_datasets.hub.submission import submit
from shad_datasets.metrics import vus_pr
from shad_datasets.probes import transcripts

RESULTS, BOARD = ("dataset", "org/shad-results"), ("space", "org/shad-leaderboard")


@pytest.fixture(autouse=True)
def _few_baselines(monkeypatch):
    few = publishing.recorded_folder() / "asd"
    monkeypatch.setattr(publishing, "recorded_folder", lambda: few)


@pytest.fixture(scope="module")
def data(release, tmp_path_factory):
    """Three short series in the release's format, without the mark that would keep them from SHAD's name."""
    folder = tmp_path_factory.mktemp("unmarked")
    for group in ("Nominal", "Single Disk", "Single Server"):
        path = min((release / "Dataset" / group).iterdir())
        table = pd.read_csv(path, dtype=str).drop(columns="simulated")
        first = max(table["label"].astype(float).argmax() - 40, 0)
        (folder / "release/Dataset" / group).mkdir(parents=True)
        table[first : first + 60].to_csv(folder / "release/Dataset" / group / path.name, index=False)
    return prepare(folder, folder / "release")


def add_scores(data, name, out="results", **grading):
    source, rng = load_source(data), np.random.default_rng(len(name))
    scores = {one.id: rng.random(len(one)) + one.labels / 2 for one in source.test}
    return grade(
        scores,
        source,
        name,
        attributions={one.id: rng.random(one.values.shape) for one in source.test},
        out=out,
        **grading,
    )


def unpacked(bundle):
    return pa.input_stream(pa.py_buffer(bundle), compression="zstd").read()


def shown_site(files):
    """The files that a visitor of this Space gets."""
    folder = huggingface_hub.SpaceCard(files["README.md"].decode()).data.app_file.removesuffix("index.html")
    return {name.removeprefix(folder): content for name, content in files.items() if name.startswith(folder)}


@pytest.fixture
def shad(capsys, data):
    def call(*arguments):
        status = main([*map(str, arguments), *(() if "--data" in arguments else ("--data", str(data)))])
        out, error = capsys.readouterr()
        return status, out if status == 0 else error.splitlines()[-1]

    return call


_WITHOUT_OUR_PACKAGE = """
import json, sys
sys.modules["shad_datasets"] = None
import datasets, evaluate
datasets.config.USE_PARQUET_EXPORT = False  # it would ask the dataset viewer, which is another host
labels, scores = json.loads(sys.argv[1])
rows = datasets.load_dataset("org/shad")["anomalous"]
question = datasets.load_dataset("org/shad", "questions")["anomalous"][0]
found = {"ids": list(rows["id"]), "metrics": len(rows[0]["values"][0])}
for name in ("all_metrics", "vus_roc", "vus_pr"):
    found |= evaluate.load(f"org/{name}").compute(predictions=scores, references=labels, window=7)
found |= evaluate.load("org/ndcg").compute(predictions=[0.1, 0.9], references=[0, 1])
answers = evaluate.load("org/shad_answers")
found |= answers.compute(predictions=["anomaly_presence: Yes"], references=[question["reference"]])
print(json.dumps(found))
"""


def test_what_is_published_loads_without_this_package(hub, shad, data, tmp_path, monkeypatch):
    rows = add_scores(data, "mine")
    assert "unknown evaluation_framework" in shad("publish", "org", "--benchmark")[1]
    monkeypatch.setattr(stand_in_hub, "FRAMEWORKS", {"shad-datasets"})
    assert shad("publish", "org", "--public", "--method-repos", "--benchmark")[0] == 0
    labels, scores = awkward_case(1)[:2]
    environment = {name: value for name, value in os.environ.items() if name not in ("HF_HUB_OFFLINE", "HF_TOKEN")}
    environment |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "reader"), "HF_HUB_DISABLE_XET": "1"}
    command = [sys.executable, "-c", _WITHOUT_OUR_PACKAGE, json.dumps([labels.tolist(), scores.tolist()])]
    found = json.loads(subprocess.check_output(command, env=environment))
    assert (found["ids"], found["metrics"]) == (list(rows["series"]), 171)
    assert (found["vus_pr"], found["ndcg"], found["presence"]) == (vus_pr(labels, scores, 7), 1, 1)

    dataset, site = hub.repos["dataset", "org/shad"].files, hub.repos["space", "org/shad-leaderboard"].files
    card = huggingface_hub.DatasetCard(dataset["README.md"].decode())
    assert (card.data.license, 'load_dataset("org/shad")' in card.text) == ("agpl-3.0", True)
    assert all(b"Stanzione" in files["NOTICE"] for files in (dataset, site))
    assert huggingface_hub.SpaceCard(site["README.md"].decode()).data.sdk == "static"
    record = hub.repos["model", "org/shad-method-mine"].files[".eval_results/shad.yaml"]
    assert record == hub.repos[RESULTS].files[".eval_results/mine.yaml"]
    entries = huggingface_hub.parse_eval_result_entries(yaml.safe_load(record))
    assert [entry.value for entry in entries] == pytest.approx(list(rows[["vus_pr", "ndcg"]].mean()), abs=1e-6)
    assert {entry.task_id for entry in entries} < {task["id"] for task in yaml.safe_load(dataset["eval.yaml"])["tasks"]}


def test_an_interrupted_upload_is_repeated_and_nothing_leaks(hub, shad, data):
    add_scores(data, "mine")
    store_answers("results", load_source(data), "model")
    toy = toy_source()
    grade({one.id: one.labels for one in toy.test}, toy, "secret-method", out="results")
    assert (shad("publish", "org", "--dry-run")[1].count("would upload"), hub.requests) == (9, [])

    hub.drop = "shad-leaderboard/commit/"
    status, error = shad("publish", "org")
    assert (status, "Repeat the command" in error) == (2, True)
    hub.drop = None
    status, out = shad("publish", "org")
    assert (status, out.count("unchanged"), out.count("uploaded space org/shad-leaderboard")) == (0, 8, 1), out
    assert all(repo.private for repo in hub.repos.values())
    files = [item for repo in hub.repos.values() for item in repo.files.items()]
    everything = repr([(name, unpacked(content) if name.endswith(".zst") else content) for name, content in files])
    assert "model \\\\u00b7 image" in everything
    assert not any(text in everything for text in ("secret-method", ENDPOINT, str(data.parent), TOKEN))


def test_nothing_is_overwritten_or_public_unasked(hub, shad):
    only = ("publish", "org", "--only", "dataset,metrics")
    shad(*only)
    del hub.repos["dataset", "org/shad"]
    repo = hub.repos["space", "org/vus_roc"]
    repo.commit(repo.files | {"README.md": b"edited", "notes.txt": b"kept"})
    assert "--overwrite" in shad(*only)[1]
    assert (repo.files["README.md"], ("dataset", "org/shad") in hub.repos) == (b"edited", False)
    repo.private = False
    assert "--public" in shad(*only, "--overwrite")[1]
    assert shad(*only, "--overwrite", "--public")[0] == 0
    assert (b"VUS-ROC" in repo.files["README.md"], repo.files["notes.txt"]) == (True, b"kept")
    assert not any(repo.private for repo in hub.repos.values())


def test_refusals(hub, shad, prepared, monkeypatch):
    toy = prepare(".", toy_source())
    for arguments, message in [
        (("--data", prepared), "simulated"),
        (("--data", prepared, "--name", "SHAD-v2", "--dry-run"), "simulated"),
        (("--data", prepared, "--name", "simulated", "--benchmark"), "never declared a benchmark"),
        (("--data", toy, "--name", "shad"), "not SHAD"),
        (("--data", toy, "--public", "--dry-run"), "license"),
        (("--data", "."), "shad prepare"),
        (("--only", "everything"), "unknown part"),
        (("--name", "a b"), "Repo id"),
    ]:
        status, error = shad("publish", "org", *arguments)
        assert (status, message in error) == (2, True), error
    assert not hub.requests
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert "hf auth login" in shad("publish", "org")[1]
    monkeypatch.delenv("HF_TOKEN")
    assert "hf auth login" in shad("publish", "org")[1]
    assert not hub.repos


def altered(bundle, old, new):
    return pa.compress(unpacked(bundle).replace(old, new), "zstd", asbytes=True)


def test_from_a_submission_to_the_board(hub, shad, data):
    add_scores(data, "mine")
    shad("publish", "org", "--only", "results")
    add_scores(data, "newer")
    store_answers("results", load_source(data), "model")
    assert "has that name already" in shad("submit", RESULTS[1])[1]
    for _ in range(2):
        status, out = shad("submit", RESULTS[1], "--methods", "newer,model")
        assert (status, out.split()[-1]) == (0, f"{hub.url}/datasets/org/shad-results/discussions/1")
    repo = hub.repos[RESULTS]
    assert not any(name.startswith("submissions") for name in repo.files)
    status, out = shad("submit", RESULTS[1], "--review", 1)
    assert (status, "newer" in out, "agrees" in out) == (0, True, True)

    proposed = repo.refs["refs/pr/1"][-1].files
    scores, answer = (next(n for n in proposed if re.match(f"submissions/.*{end}", n)) for end in ("parquet", "zst"))
    table, flattering = pq.read_table(pa.BufferReader(proposed[scores])), pa.BufferOutputStream()
    pq.write_table(table.set_column(table.column_names.index("vus_pr"), "vus_pr", [[1.0, 1.0]]), flattering)
    for number, (changes, reason) in enumerate(
        [
            ({scores: flattering.getvalue().to_pybytes()}, "its vus_pr is 1.0"),
            ({scores.replace(".parquet", "-copy.parquet"): proposed[scores]}, "occurs twice"),
            ({answer: altered(proposed[answer], b'"rows": 60', b'"rows": 61')}, "reference differs"),
            ({answer: altered(proposed[answer], b'"seconds": 1.0', b'"seconds": "few"')}, "no board can be built"),
            ({answer: proposed[answer][:-9]}, "is damaged"),
            ({"README.md": b"mine"}, "it changes README.md"),
            ({"results/extra.parquet": proposed[scores]}, "not part of one submission"),
        ],
        2,
    ):
        repo.commit(proposed | changes, pull_request=True)
        status, error = shad("submit", RESULTS[1], "--review", number)
        assert (status, reason in error) == (2, True), error

    repo.merge(1)
    shutil.rmtree("results")
    assert shad("publish", "org", "--only", "leaderboard")[0] == 0
    page = b"".join(shown_site(hub.repos[BOARD].files).values())
    assert all(name in page for name in (b'"mine"', b'"newer"', b'"model '))


def test_a_model_is_submitted_one_level_after_another(hub, shad, data):
    shad("publish", "org", "--only", "results")
    repo = hub.repos[RESULTS]
    for number, level in ((1, 0), (2, 1)):
        store_answers("results", load_source(data), "model", level=level)
        assert shad("submit", RESULTS[1])[1].split()[-1].endswith(f"discussions/{number}")
        status, out = shad("submit", RESULTS[1], "--review", number)
        assert (status, re.findall(r"level (\d)", out)) == (0, [str(level)])
        repo.merge(number)
    assert "is merged already" in shad("submit", RESULTS[1], "--review", 1)[1]
    store_answers("results", load_source(data), "model", repeat=1)
    store_answers("theirs", load_source(data), "model", written=2)
    for folder in ("results", "theirs"):
        assert "has that name already" in shad("submit", RESULTS[1], "--results", folder)[1]


def test_answers_that_were_gathered_in_several_runs_are_submitted(data):
    """A probe of one fold came first, and one question was asked again after its prompt changed."""
    store_answers("results", load_source(data), "model")
    store = transcripts.Transcripts("results")
    first, second, _ = store
    store.put(first | {"expected_series": 1})
    store.put(second | {"key": "older", "written": 0, "reply": "unreadable"})
    store_answers("at-once", load_source(data), "model")
    assert submit(data=data, dry_run=True) == submit(results="at-once", data=data, dry_run=True)
    store.put(first | {"expected_series": 4})
    with pytest.raises(ValueError, match="claims another number"):
        submit(data=data, dry_run=True)


def test_a_mistyped_submission_opens_nothing(hub, shad, data, monkeypatch):
    shad("publish", "org", "--only", "dataset,results")
    add_scores(data, "mine")
    for arguments, message in [
        (["org/shad"], "holds no results"),
        (["org"], "as in ORG/shad-results"),
        ([f"{hub.url}/datasets/{RESULTS[1]}"], "as in ORG/shad-results"),
        (["org/shad-result"], "no such repository"),
        ([RESULTS[1], "--review", 9], "no such pull request"),
    ]:
        status, error = shad("submit", *arguments)
        assert (status, message in error) == (2, True), error
    monkeypatch.setenv("HF_TOKEN", f"{TOKEN}\u200bx")
    assert "copy it again" in shad("submit", RESULTS[1])[1]
    assert all(list(repo.refs) == ["main"] for repo in hub.repos.values())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda rows: rows.assign(vus_pr=rows["vus_pr"] + 1e-6), "its vus_pr is"),
        (lambda rows: rows.assign(launch_ndcg=0.9), "its launch_ndcg is"),
        (lambda rows: rows.assign(status="not_scorable"), "its status is"),
        (lambda rows: rows.assign(fold="frozen"), "its fold is"),
        (lambda rows: rows.assign(scores=None), "no raw scores"),
        (lambda rows: rows.assign(scores=rows["scores"].str[1:]), "a finite score for each"),
        (lambda rows: rows.assign(status="failed", error="out of cheese"), "out of cheese"),
        (lambda rows: rows[1:], "1 series are missing"),
        (lambda rows: pd.concat([rows, rows[:1]]), "occurs twice"),
        (lambda rows: rows.assign(series=rows["series"][0]), "occurs twice"),
        (lambda rows: rows.assign(data_fingerprint="0123"), "fingerprint is 0123"),
        (lambda rows: rows.assign(grading='{"window": "wide"}'), "its grading"),
    ],
)
def test_a_bad_submission_is_rejected_with_the_reason(data, change, reason):
    add_scores(data, "mine")
    (path,) = Path("results").rglob("*.parquet")
    pq.write_table(pa.Table.from_pandas(change(pd.read_parquet(path)), pq.read_schema(path), False), path)
    with pytest.raises(ValueError, match=f"rejected mine.*{reason}"):
        submit(data=data, dry_run=True)


def test_only_the_latest_rows_and_built_in_metrics_are_submitted():
    toy = toy_source()
    for power in (1, 2):
        scores = {one.id: one.values[:, 2] ** power for one in toy.test}
        grade(scores, toy, out="results", metrics={"own": lambda labels, scores: 0.5})
    assert f"{load_results()['vus_pr'].mean():.3f}" in submit(data=toy, dry_run=True)


def test_five_models_are_published_within_the_limits(hub, shad, data, monkeypatch):
    """More transcripts than a folder holds. Most are descriptions, which are stored like answers but not graded."""
    source, models = load_source(data), [f"model-{number}" for number in range(5)]
    for model in models:
        for level in range(3):
            store_answers("results", source, model, level=level)
    answers = {one["settings"]["model"]: one for one in transcripts.Transcripts("results")}
    light = {"step": "describe", "representation": "description", "metrics": [], "reference": None}
    for number in range(stand_in_hub.ENTRIES_PER_FOLDER):
        text = json.dumps(answers[models[number % 5]] | light | {"key": str(number)})
        Path(f"results/transcripts/{number}.json").write_text(text)

    for window in (5, 25):  # each makes a board, and together more files than a commit takes
        add_scores(data, f"window-{window}", window=window)

    hub.drop, hub.spare = "shad-leaderboard/commit/", 1
    assert "Repeat the command" in shad("publish", "org")[1]
    hub.drop = None
    status, out = shad("publish", "org")
    assert (status, out.count("unchanged")) == (0, 8), out
    assert not [line for line in hub.requests if "/transcripts/" in line]
    site = shown_site(hub.repos[BOARD].files)
    assert len(site) > stand_in_hub.FILES_PER_COMMIT
    assert all(f'"{model} '.encode() in b"".join(site.values()) for model in models)
    published = Path(huggingface_hub.HfApi().snapshot_download(RESULTS[1], repo_type="dataset"), "results")
    assert len(list(transcripts.Transcripts(published))) == stand_in_hub.ENTRIES_PER_FOLDER + 5 * 9
    assert load_answers(published)["reply"].equals(load_answers("results")["reply"])

    # Someone else, with an empty cache, fetches nothing of these.
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", "other-cache")
    store_answers("theirs", source, "model-5")
    hub.requests.clear()
    assert shad("submit", RESULTS[1], "--results", "theirs")[0] == 0
    assert not [line for line in hub.requests if "/transcripts/" in line]
    store_answers("theirs", source, "model-4", written=2)
    assert "has that name already" in shad("submit", RESULTS[1], "--results", "theirs")[1]


def test_the_stand_in_refuses_what_the_hub_would(hub):
    api, repo = huggingface_hub.HfApi(), "org/limits"
    api.create_repo(repo, repo_type="dataset")

    def push(count):
        files = uploads.additions({f"new/{number}": b"x" for number in range(count)})
        api.create_commit(repo, files, commit_message="Add", repo_type="dataset")

    with pytest.raises(OSError, match="504"):
        push(100)
    hub.repos["dataset", repo].commit({f"new/old-{number}": b"x" for number in range(10_000)})
    with pytest.raises(OSError, match="Too many files per directory"):
        push(1)
    hub.spent["resolvers"] = 5000
    assert huggingface_hub.get_session().get(f"{hub.url}/datasets/{repo}/resolve/main/new/old-1").status_code == 429


@pytest.mark.parametrize("drop_late", [False, True])
def test_a_site_is_whole_after_every_commit(hub, shad, data, drop_late, monkeypatch):
    monkeypatch.setattr(uploads, "_FILES_PER_COMMIT", 15)
    add_scores(data, "mine")
    command = ("publish", "org", "--only", "leaderboard", "--overwrite")
    shad(*command)
    repo = hub.repos[BOARD]
    old, start = shown_site(repo.files), len(repo.refs["main"])
    add_scores(data, "newer")
    hub.drop, hub.spare, hub.drop_late = "/commit/", 1, drop_late
    assert shad(*command)[0] == 2
    assert shown_site(repo.files) == old
    hub.drop = None
    assert shad(*command)[0] == 0
    new = shown_site(repo.files)
    assert (b'"newer"' in b"".join(new.values()), len(repo.files)) == (True, len(new) + 3)
    assert all(shown_site(commit.files) in (old, new) for commit in repo.refs["main"][start:])


def test_a_large_submission_is_interrupted_and_completed(hub, shad, data, monkeypatch):
    add_scores(data, "mine")
    shad("publish", "org", "--only", "results")
    for name in ("one", "other", "another"):
        add_scores(data, name, "theirs")
    monkeypatch.setattr(uploads, "_FILES_PER_COMMIT", 1)
    hub.drop, hub.spare = "/commit/", 2
    assert shad("submit", RESULTS[1], "--results", "theirs")[0] == 2
    assert "should repeat that" in shad("submit", RESULTS[1], "--review", 1)[1]
    hub.drop = None
    assert shad("submit", RESULTS[1], "--results", "theirs")[1].split()[-1].endswith("/discussions/1")
    assert "agrees" in shad("submit", RESULTS[1], "--review", 1)[1]


def test_a_publication_with_loose_transcripts_and_a_flat_site_is_carried_on(hub, shad, data):
    """That is how version 0.1 laid them out."""
    store_answers("earlier", load_source(data), "earlier-model")
    loose = {name: path.read_bytes() for name, path in bundles.files_in(Path("earlier"), "results/").items()}
    flat = {"README.md": b"---\nsdk: static\napp_file: index.html\n---\n", "index.html": b"old", "data/a/0.js": b"old"}
    for key, files in ((RESULTS, loose), (BOARD, flat)):
        hub.repos[key] = stand_in_hub.Repo(private=True)
        hub.repos[key].commit(files)
    assert "has that name already" in shad("submit", RESULTS[1], "--results", "earlier")[1]
    store_answers("results", load_source(data), "model")
    assert shad("publish", "org", "--results", "earlier", "--results", "results", "--overwrite")[0] == 0
    assert shad("publish", "org", "--only", "leaderboard")[1].startswith("unchanged")
    assert b'"earlier-model ' in b"".join(shown_site(hub.repos[BOARD].files).values())
    assert not {"index.html", "data/a/0.js"} & set(hub.repos[BOARD].files)


def test_a_bundle_has_a_limit(data, monkeypatch):
    store_answers("results", load_source(data), "model")
    transcripts.Transcripts("bundled").put_bundled(transcripts.Transcripts("results"))
    assert load_answers("bundled").equals(load_answers("results"))
    monkeypatch.setattr(transcripts, "_MOST_BUNDLE_BYTES", 10_000)
    with pytest.raises(ValueError, match="more than the limit"):
        load_answers("bundled")


def test_a_traceback_stays_behind(hub, shad, data):
    add_scores(data, "mine")
    (path,) = Path("results").rglob("*.parquet")
    pd.read_parquet(path).assign(traceback="/home/someone/private.py").to_parquet(path)
    assert shad("publish", "org", "--only", "results")[0] == 0
    (sent,) = (content for name, content in hub.repos[RESULTS].files.items() if name.startswith("results/"))
    assert pq.read_table(pa.BufferReader(sent))["traceback"].drop_null().to_pylist() == []


@pytest.mark.parametrize(
    ("old", "new", "message", "offline"),
    [
        ("license: agpl-3.0", "license: AGPL-3.0-only", "one of the Hub's ids", True),
        ("license: agpl-3.0", "license: [agpl-3.0", "no valid card", True),
        ("default: false", "default: true", "several default configs", True),
        ("minutes/nominal", "minutes/lost", "not among its files", True),
        ("license: agpl-3.0", "license: my-own", "the Hub refuses its README.md", False),
    ],
)
def test_a_bad_card_is_refused_before_the_first_write(hub, shad, data, old, new, message, offline):
    card = Path(shutil.copytree(data, "shad"), "README.md")
    card.write_text(card.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    status, error = shad("publish", "org", "--data", "shad", "--only", "dataset", *(["--dry-run"] if offline else []))
    assert (status, message in error, hub.repos) == (2, True, {}), error


def test_a_visitor_sees_real_rows(hub, shad, data):
    assert shad("publish", "org", "--only", "dataset")[0] == 0
    card = hub.repos["dataset", "org/shad"].files["README.md"].decode()
    section = card.partition("## A look at the data")[2].partition("\n## ")[0]
    (series,) = (one for one in load_source(data) if one.id in section)
    header, _, *lines = (line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|"))
    table = pd.DataFrame(lines, columns=header).drop(columns="time").replace("blank", "nan").astype(float)
    rows, columns = table.pop("row").astype(int), [series.names.index(name) for name in header[3:]]
    assert table.pop("label").tolist() == series.labels[rows].tolist() == [0] * 4 + [1] * 4
    np.testing.assert_allclose(table, series.values[rows][:, columns], rtol=1e-5)

    # The viewer sends at least ten rows, and keeps to 200 KB by cutting the cells of more than 100 bytes.
    assert f"{hub.url}/datasets/org/shad/viewer/minutes" in section
    minutes = load_dataset(str(data), "minutes")["anomalous"].select(range(10)).to_list()
    assert len(json.dumps(minutes, default=str, separators=(",", ":"))) < 200_000
    assert max(len(str(cell)) for row in minutes for cell in row.values()) < 100


def test_names_stay_text_in_the_preview(hub, shad):
    names = ("<img src=x>", "a|b", "[link](x)", "*bold*", "_slanted_", "plain_name")
    one = replace(toy_source().test[0], names=names)
    assert shad("publish", "org", "--data", prepare(".", [one], name="odd"), "--only", "dataset")[0] == 0
    card = hub.repos["dataset", "org/odd"].files["README.md"].decode()
    assert ("a&#124;b" in card, [name for name in names if name in card]) == (True, [])


def _series_in(repo):
    return any("data/series/" in name for commit in repo.refs["main"] for name in commit.files)


def test_a_board_holds_no_series_that_the_hub_lacks(hub, shad, data, caplog):
    add_scores(data, "mine")
    board = ("publish", "org", "--only", "results,leaderboard", "--overwrite")
    assert shad(*board)[0] == shad(*board, "--public")[0] == 0
    assert (_series_in(hub.repos[BOARD]), "has no explorer" in caplog.text) == (False, True)
    assert b'"mine"' in b"".join(shown_site(hub.repos[BOARD].files).values())
    shad("publish", "org", "--only", "dataset")
    assert (shad(*board, "--public")[0], _series_in(hub.repos[BOARD])) == (0, False)  # the data is still private

    repo = hub.repos["dataset", "org/shad"]
    repo.private, files = False, dict(repo.files)
    repo.commit({name: b"earlier data" if name.endswith(".parquet") else file for name, file in files.items()})
    assert (shad(*board, "--public")[0], _series_in(hub.repos[BOARD])) == (0, False)
    repo.commit(files)
    assert (shad(*board, "--public")[0], _series_in(hub.repos[BOARD])) == (0, True)


def test_a_board_that_once_held_private_series_is_not_opened(hub, shad):
    shad("publish", "org", "--only", "dataset,leaderboard")
    repo = hub.repos[BOARD]
    repo.commit({name: file for name, file in repo.files.items() if "data/series/" not in name})
    status, error = shad("publish", "org", "--only", "leaderboard", "--public", "--overwrite")
    assert (status, "its history holds" in error, repo.private) == (2, True, True)
