"""The triage detector, diagnoses and audits."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import waves, with_fault

from shad_datasets import (
    Series,
    Source,
    Task,
    audit,
    diagnose,
    get_detector,
    load_answers,
    load_series,
    rank,
    rank_answers,
    run,
)
from shad_datasets.cli import main
from shad_datasets.data.shad.questions import reference
from shad_datasets.detectors.triage.detector import traits_of
from shad_datasets.metrics import ndcg
from shad_datasets.probes.representations import represent

NAMES = [f"web{host}.{quantity}" for host in (1, 2, 3) for quantity in ("cpu", "requests", "latency")]


def hosts(rows, seed):
    values = 100 + np.random.default_rng(seed).normal(size=(rows, 9)) + 5 * np.sin(np.arange(rows) / 20)[:, None]
    return pd.DataFrame(values, pd.date_range("2026-03-12", periods=rows, freq="min"), NAMES)


def outage():
    frame = hosts(400, 1)
    frame.iloc[200:240, 3:5] = np.nan
    return frame


def test_causal_scores_never_depend_on_later_rows():
    frame, healthy = outage(), hosts(500, 0)
    frame.iloc[:3, 0] = healthy.iloc[7, 3] = np.nan
    detector = get_detector("triage", causal=True).fit([healthy])
    for rows in (2, 64, 65, 203, 300):
        np.testing.assert_allclose(detector.score(frame[:rows]), detector.score(frame)[:rows], rtol=1e-3, atol=1e-4)
        np.testing.assert_allclose(detector.attribute(frame[:rows]), detector.attribute(frame)[:rows], 1e-3, 1e-3)
    ahead = get_detector("triage").fit([healthy])
    assert ahead.score(frame)[198] > 10 * ahead.score(frame[:199])[198]


@pytest.mark.parametrize(
    ("names", "paths"),
    [
        (["a.d0.reads", "b.d0.reads", "load"], [("a", "d0"), ("b", "d0"), ()]),
        (["web1_cpu_time", "web2_cpu_time"], [("web1",), ("web2",)]),
        (["web-1.cpu", "web-2.cpu"], [("web-1",), ("web-2",)]),
        (["s0-cpu_load_ratio", "s3_errors_5xx"], [("store1",), ()]),
        (["cpu.user", "disk.reads", "net-in"], None),
    ],
)
def test_components_come_from_names(names, paths):
    found = traits_of(Series("", np.zeros((1, len(names))), names), None).hierarchy
    assert (found and found.paths) == paths


def test_a_blank_component_is_blamed_whole_by_its_names_or_the_users():
    plain = {name: f"m{number}x" for number, name in enumerate(NAMES)}
    given = {plain[name]: name.partition(".")[0] for name in NAMES}
    for renamed, params, expected in (({}, {}, 3), (plain, {"hierarchy": given}, 3), (plain, {}, 2)):
        detector = get_detector("triage", **params).fit([hosts(500, 0).rename(columns=renamed)])
        blame = detector.attribute(outage().rename(columns=renamed))[200:240].mean(axis=0)
        assert list(np.flatnonzero(blame > blame.max() / 2)) == [3, 4, 5][:expected]
    with pytest.raises(ValueError, match="names ghost, which is none of the metrics"):
        diagnose(outage(), hierarchy={"ghost": "web1"})


@pytest.mark.parametrize("healthy", [None, hosts(500, 0), hosts(3, 0)])
def test_an_incident_has_its_rows_times_and_component(healthy):
    (incident,) = diagnose(outage(), healthy).incidents
    assert (incident.first_row, incident.last_row, incident.start) == (200, 239, "2026-03-12T03:20:00Z")
    assert (list(incident.components), incident.evidence[0].change) == (["web2"], "blank")
    assert str(diagnose(hosts(400, 2), healthy)) == "Nothing is wrong in 400 rows."


def test_a_shift_is_found_beside_a_harmless_offset():
    frame = hosts(400, 1) + 3
    assert not diagnose(frame, hosts(500, 0)).incidents
    frame.iloc[100:160, 8] += 60
    (incident,) = diagnose(frame, hosts(500, 0)).incidents
    assert abs(incident.first_row - 100) + abs(incident.last_row - 159) <= 8
    assert (incident.evidence[0].metric, incident.evidence[0].change) == ("web3.latency", "higher")


@pytest.mark.parametrize("share", [0.004, 0.2])
def test_blanks_that_healthy_rows_have_raise_no_incident(share):
    healthy, frame = hosts(1000, 0), hosts(400, 1)
    healthy.iloc[5 :: int(1 / share), :4] = frame.iloc[[0, 50, 51, 300], :4] = np.nan
    assert not diagnose(frame, healthy).incidents
    assert not diagnose(healthy).incidents
    frame.iloc[100:160, :4] = np.nan
    assert len(diagnose(frame, healthy).incidents) == 1  # healthy rows have nothing so long


def test_an_outage_counts_also_below_the_threshold(monkeypatch):
    monkeypatch.setattr("shad_datasets.detectors.triage.model.BLANK_EVIDENCE", 1.0)
    diagnosis = diagnose(outage(), hosts(500, 0))
    (incident,) = diagnosis.incidents
    assert (incident.first_row, incident.last_row, diagnosis.scores.max() < diagnosis.threshold) == (200, 239, True)


def test_bad_input_names_the_cause():
    for frame, healthy, message in (
        (hosts(5, 0), None, "5 rows are too few"),
        (outage(), hosts(2, 0), "at least 3 healthy rows"),
        (outage(), hosts(9, 0).add_prefix("old "), "no metric in common"),
        (outage().to_numpy(), hosts(9, 0).to_numpy()[:, 1:], "9 metrics and the reference 8"),
        (outage() * np.nan, None, "every cell is blank"),
        (outage(), hosts(9, 0).assign(label=1), "must be healthy"),
        (pd.concat([outage(), outage() + 1]), None, "run backwards"),
    ):
        with pytest.raises(ValueError, match=message):
            diagnose(frame, healthy)
    shuffled = diagnose(outage().sample(frac=1, random_state=0), hosts(99, 0)[NAMES[::-1]])
    assert shuffled.to_dict() == diagnose(outage(), hosts(99, 0)).to_dict()


def test_the_command_gives_text_json_and_a_picture(tmp_path, capsys):
    outage().to_csv("today.csv")
    assert main(["diagnose", "today.csv", "--picture", "today.png"]) == 0
    assert "Where: web2" in capsys.readouterr().out
    assert (tmp_path / "today.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "parts.csv").write_text("metric;component\nweb2.cpu;rack\nweb2.requests;rack\n")
    assert main(["diagnose", "today.csv", "--json", "--hierarchy", "parts.csv"]) == 0
    assert json.loads(capsys.readouterr().out)["incidents"][0]["components"] == {"rack": 200}


def test_it_stands_on_the_interpretation_board_and_shows_its_evidence(prepared, capsys):
    assert main(["diagnose", "--data", str(prepared)]) == 0
    table = rank_answers(load_answers("results")).set_index("model")
    assert (table.at["triage", "unanswered"], table.at["triage", "missing"], table.at["triage", "rank"]) == (0, 0, 1)
    series = next(one for one in load_series(prepared) if one.group == "Single Disk")
    text = represent(series, "evidence").decode()
    assert f"Where: {reference(series)['components'][0]}" in text
    assert "this disk" in text
    assert len(text) < 6000
    assert not any(secret in text for secret in ("2026", series.id, "Disk Failure"))


def test_a_filling_cluster_is_no_incident(prepared):
    for series in load_series(prepared, "nominal"):
        assert not diagnose(series).incidents
        assert not diagnose(series, series.values[:3]).incidents


def test_the_real_excerpts(shared):
    figures, right = [], 0
    for series in load_series(shared / "shad/excerpts"):
        frame, truth = series.to_frame(), reference(series)
        diagnosis = diagnose(frame, frame[:3])
        assert diagnosis.answers["presence"] == truth["presence"]
        if len(frame) == 6:
            alone = diagnose(shared / f"shad/excerpts/Dataset/{series.group}/{series.id}.csv")
            assert (alone.answers, "taken as healthy" in alone.notes[0]) == (diagnosis.answers, True)
        if series.labels.any():
            blame = get_detector("triage").fit([frame[:3]]).attribute(frame)
            figures.append(ndcg(series.dimension_labels[3:], blame[3:]))
            named = sorted(diagnosis.incidents[0].components)
            right += (named, diagnosis.answers["type"]) == (truth["components"], truth["type"])
    assert (len(figures), np.mean(figures) >= 0.85, right >= 5) == (6, True, True)


@pytest.mark.parametrize(("name", "least"), [("asd", 0.58), ("smd", 0.62), ("skab", 0.778)])
def test_detection_on_real_data(shared, name, least):
    assert rank(run("triage", shared / "data" / name, out=None, workers=0))["vus_pr"][0] >= least


def planted(lag=0, leak=False):
    test = []
    for seed in range(8):
        series = with_fault(waves(400, seed), slice(60 + 30 * seed, 100 + 30 * seed), 2, seed)
        series = replace(series, labels=np.roll(series.labels, lag), dimension_labels=None, simulated=True)
        series.values[series.labels == 1 if leak else np.random.default_rng(seed).random(400) < 0.1, 4] = np.nan
        test.append(series)
    train = replace(test[0], id="train", values=waves(400, 99), labels=np.zeros(400))
    train.values[::10, 4] = np.nan
    return Source("planted", [Task([train], test)])


def test_an_audit_finds_what_was_planted_and_nothing_in_a_clean_copy():
    clean, late, leaky = (audit(planted(*how)).set_index("check") for how in ((), (9,), (0, True)))
    checks = ["label lag", "blanks leak labels", "trivial: blanks", "trivial: position", "anomalies in training"]
    assert [list(table.loc[checks, "problem"]) for table in (clean, late, leaky)] == [
        [False] * 5,
        [True, False, False, False, False],
        [False, True, True, False, False],
    ]
    assert abs(late.at["label lag", "figure"] - 9) <= 1
    assert clean["simulated"].all()


def test_an_audit_finds_conflicts_and_spoilt_training_rows(capsys):
    frame = hosts(400, 0).assign(label=0, **{"label_web1.cpu": 0})
    frame.iloc[[50, 300], 9] = 1
    frame.to_csv("one.csv")
    assert main(["audit", "--data", "one.csv", "--json"]) == 0
    found = {check["check"]: check["figure"] for check in json.loads(capsys.readouterr().out) if check["problem"]}
    assert (found["label conflicts"], found["anomalies in training"]) == (2, 1 / 200)
