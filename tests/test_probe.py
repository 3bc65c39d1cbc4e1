"""Probes against a scripted server."""

import base64
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scripted_model import completion, parts
from support import need_module

from baselines.__main__ import main as baselines
from shad_datasets import load_answers, load_series, probe, rank_answers
from shad_datasets.cli import main
from shad_datasets.probes import picture, transcripts
from shad_datasets.probes.prompts import QUESTIONNAIRE
from shad_datasets.probes.representations import catch22_table, select_metrics

KEY = "sk-very-secret"
FEW = "store1-g2disk01-*"


@pytest.fixture(scope="module")
def series(prepared):
    return load_series(prepared)[1:4]


@pytest.fixture
def ask(server, series):
    return lambda **options: probe(
        **{"data": series, "endpoint": server.url, "model": "m", "metrics": FEW, "retries": 0} | options
    )


@pytest.mark.parametrize("representation", ["catch22", "image", "description", "evidence"])
def test_level_0_gives_nothing_away(ask, server, series, representation):
    if representation == "catch22":
        need_module("pycatch22")
    ask(representation=representation, metrics=None, check_tokens=False, concurrency=1)
    assert len(server.requests) == 3 * (2 if representation == "description" else 1)
    secrets = {"label", "annotation", "SIMULATED", "2026", "Nominal", "Single", "Simultaneous", "It is known"}
    secrets |= {text for one in series for text in (one.id, one.group, one.annotation.explanation)}
    for request in server.requests:
        text, png = parts(request)
        assert (request["path"], set(request["body"])) == ("/v1/chat/completions", {"model", "messages"})
        # The table's numbers are measurements, and one may happen to read 2026.
        words = [line.partition(",")[0] if line.count(",") == 25 else line for line in text.splitlines()]
        sent = json.dumps([words, {k: v for k, v in request["headers"].items() if k not in ("Host", "Content-Length")}])
        assert not [secret for secret in secrets if secret in sent]
        assert not [one.id for one in series if one.id in text]
        if png:
            image = Image.open(io.BytesIO(png))
            image.load()
            assert image.info == {}

    # Nor does it show in any other way: under another id, date, group and label, the same is sent.
    first = [request["body"] for request in server.requests]
    server.requests.clear()
    shift, none = np.timedelta64(99, "D"), {"annotation": None, "group": "Nominal", "split": "nominal"}
    disguised = [
        replace(one, id=str(n), timestamps=one.timestamps + shift, dimension_labels=one.dimension_labels * 0, **none)
        for n, one in enumerate(series)
    ]
    ask(data=disguised, representation=representation, metrics=None, check_tokens=False, concurrency=1, out="other")
    assert [request["body"] for request in server.requests] == first


def test_levels_tell_what_they_should(ask, server, series):
    for level in (1, 2):
        ask(data=[replace(one, annotation=None) for one in series], level=level, concurrency=1)
    hints = [parts(request)[0].removesuffix(QUESTIONNAIRE).strip().splitlines()[-1] for request in server.requests]
    assert hints[:2] == ["It is known that there was no anomaly.", "It is known that there was an anomaly."]
    assert hints[4].endswith("It hit: store1-g2disk01.")
    assert set(rank_answers(load_answers())["level"]) == {1, 2}


def test_nothing_is_paid_or_drawn_twice(ask, server, monkeypatch):
    drawn, represent = [], transcripts.represent
    monkeypatch.setattr(transcripts, "represent", lambda *arguments: drawn.append(1) or represent(*arguments))

    def calls(**options):
        expected, before = ask(dry_run=True, **options), len(server.requests)
        ask(**options)
        assert len(server.requests) - before == expected.calls
        assert (expected.input_tokens > 0) == (expected.calls > 0)
        return expected.calls

    assert [calls(), calls(), calls(repeats=3), calls(model="other"), calls(temperature=0)] == [3, 0, 6, 3, 3]
    assert [calls(representation="description"), calls(representation="description", level=1)] == [6, 3]
    assert len(drawn) == 3
    stored = json.loads(
        next(path for path in Path("results/transcripts").iterdir() if b".png" in path.read_bytes()).read_text()
    )
    assert (stored["response"], Path("results", stored["image"]).exists()) == (completion(), True)


def test_calls_run_concurrently_under_the_limit(ask, server):
    server.delay = 0.15
    ask(repeats=4, concurrency=3)
    assert server.most_open == 3


@pytest.mark.parametrize(
    "fault", [(429, {}, {}), (503, {}, {}), (200, {"choices": []}, {}), (400, {"error": "odd"}, {})]
)
def test_a_failure_is_not_graded_and_is_asked_again(ask, server, fault):
    server.script = {4: fault}
    answers = ask(representation="description", concurrency=1)
    assert answers["status"].tolist().count("failed") == 1
    row = rank_answers(answers).query("not trivial").iloc[0]
    assert (row["failed"], row["unanswered"], str(row["rank"])) == (1, 0.8, "<NA>")
    assert set(ask(representation="description")["status"]) == {"ok"}
    assert len(server.requests) == 7
    assert set(load_answers()["status"]) == {"ok"}


def test_a_timeout_is_retried_then_recorded(ask, server, series):
    server.delay = 0.5
    assert ask(data=series[:1], timeout=0.1, retries=1)["error"].tolist() == ["the request timed out"]
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("status", "answer", "message"),
    [
        (401, {"error": f"Incorrect API key provided: {KEY}"}, r"Incorrect API key provided: \[key\]"),
        (400, {"error": "Incorrect API key provided"}, "check the endpoint, the model and the key"),
        (404, {"error": "The model `m` does not exist"}, "does not exist"),
        (400, {"error": "This model's maximum context length is 8192 tokens"}, "prompt is too long"),
        (400, {"error": "image exceeds 5 MB maximum"}, "image or request is too large"),
        (413, {}, "image or request is too large"),
        (400, {"error": "image_url is only supported by certain models"}, "takes no images"),
        (307, {}, "redirects"),
    ],
)
def test_a_wrong_setup_stops_at_once(ask, server, status, answer, message):
    server.usual = (status, answer, {"Location": f"{server.url}/elsewhere"})
    with pytest.raises(ValueError, match=message) as error:
        ask(api_key=KEY, retries=3, repeats=5)
    assert KEY not in str(error.value)
    assert len(server.requests) == 1


def test_only_the_given_key_is_sent_and_none_is_stored(server, prepared, monkeypatch, capsys):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "HF_TOKEN"):
        monkeypatch.setenv(name, "not-for-you")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer not-for-you\nX-Key: not-for-you")
    monkeypatch.setenv("MY_KEY", KEY)
    command = ["probe", "--data", str(prepared), "--endpoint", server.url, "--metrics", FEW, "--retries", "0"]
    assert main([*command, "--model", "open"]) == 0
    server.usual, server.script = (200, completion(f"your key is {KEY}"), {}), {14: (500, {"error": KEY}, {})}
    assert main([*command, "--model", "closed", "--key-env", "MY_KEY"]) == 1
    assert main(["grade", "results"]) == 1
    sent = [request["headers"].get("Authorization") for request in server.requests]
    assert sent == [None] * 11 + [f"Bearer {KEY}"] * 11
    assert "not-for-you" not in json.dumps(server.requests)
    assert KEY not in "".join([*capsys.readouterr(), *(path.read_text() for path in Path("results").rglob("*.json"))])


def test_a_key_in_the_endpoint_is_refused(ask, server):
    with pytest.raises(ValueError, match="must hold no key"):
        ask(endpoint=f"{server.url}?key={KEY}")


@pytest.mark.parametrize("name", ["max_tokens", "timeout"])
def test_a_limit_of_nothing_is_refused(ask, server, name):
    with pytest.raises(ValueError, match=name):
        ask(**{name: 0})
    assert not server.requests


def test_the_picture_is_within_every_vendors_limit(series):
    png = picture.draw_series(series[0])
    assert len(base64.b64encode(png)) < 5_000_000
    assert max(Image.open(io.BytesIO(png)).size) <= 8000


def test_the_picture_keeps_blank_rows_where_they_are(series):
    one = select_metrics(series[0], "cpu_usage_ratio")
    values = one.values.copy()
    values[len(values) // 2 :] = np.nan
    pixels = np.asarray(Image.open(io.BytesIO(picture.draw_series(replace(one, values=values)))))
    orange = np.flatnonzero((pixels == picture._BLANK).all(axis=2).any(axis=0))
    right = picture.PANEL[0] - picture._RIGHT
    assert (orange.min(), orange.max()) == pytest.approx(((picture._LEFT + right) / 2, right), abs=1)


def test_catch22_takes_blank_constant_and_short_columns(series):
    need_module("pycatch22")
    values = series[0].values[:, :4].copy()
    values[:, 0], values[:, 1], values[2:, 2] = np.nan, 7, np.nan
    header, *lines = (
        line.split(",")
        for line in catch22_table(
            replace(select_metrics(series[0], "cpu_*,mem*,network_in*"), values=values)
        ).splitlines()
    )
    assert [name.lower() for name in header[-2:]] == ["dn_mean", "dn_spread_std"]
    assert [line[1] for line in lines] == [str(len(values)), "0", str(len(values) - 2), "0"]
    assert (lines[0][-2:], lines[1][-2:], len(lines[3])) == (["", ""], ["7", "0"], 26)
    assert float(lines[3][-2]) == pytest.approx(values[:, 3].mean(), rel=1e-3)


def test_the_interpretation_study(server, prepared):
    entry = "[[model]]\nmodel = '{}'\nendpoint = '{}'\nsize = {}\nmetrics = '{}'\n"
    entry += "representations = ['image', 'description']\n"
    Path("models.toml").write_text(
        entry.format("small", server.url, 1, FEW) + entry.format("large", server.url, 70, FEW)
    )
    assert baselines(["interpretation", "--data", str(prepared), "--models", "models.toml", "--repeats", "1"]) == 0
    page = Path("study/interpretation.md").read_text(encoding="utf-8")
    assert all(
        text in page for text in ("SIMULATED", "By model size", "description", "published: Claude", "always yes")
    )
    assert len(server.requests) == 2 * 11 * (3 + 1 + 3)
