"""Streams as users feed them, the laws of causal `triage`, and `shad diagnose --follow`."""

import io
import json
import pickle
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import need

from shad_datasets import get_detector
from shad_datasets.cli import main
from shad_datasets.data.formats import lines

DAY = 288
NAMES = ["web1.cpu", "web1.latency", "web2.cpu", "web2.latency"]


def days(count, seed, first_day=0):
    """Two hosts at five-minute steps, whose CPU follows the day."""
    rng, rows = np.random.default_rng(seed), round(count * DAY)
    load = np.sin(2 * np.pi * np.arange(rows) / DAY)[:, None]
    values = [40, 100, 40, 100] + load * [15, 0, 15, 0] + rng.normal(size=(rows, 4)) * [1, 4, 1, 4]
    start = pd.Timestamp("2026-03-02") + pd.Timedelta(days=first_day)
    return pd.DataFrame(values, pd.date_range(start, periods=rows, freq="5min", name="timestamp"), NAMES)


@cache
def triage():
    return get_detector("triage", causal=True).fit(days(7, 0))


def test_every_form_of_rows_gives_the_batch_scores():
    frame = days(0.25, 1, 7)
    frame.iloc[20:30, 1] = np.nan
    frame.iloc[40:, 2] += 50
    timed = frame.reset_index()
    forms = {
        "arrays": list(frame.to_numpy()),
        "lists": frame.to_numpy().tolist(),
        "dicts": timed.to_dict("records"),
        "dicts without their blanks": [row.dropna().to_dict() for _, row in frame.iterrows()],
        "dicts of text": timed.astype(str).to_dict("records"),
        "a list of dicts": [timed.to_dict("records")],
        "a dict of lists": [frame.to_dict("list")],
        "a frame's rows": [row for _, row in frame.iterrows()],
        "frames, one of them empty": [frame[:1], frame[:0], frame[1:][NAMES[::-1]]],
        "frames with a time column": [timed[:9], timed[9:]],
    }
    for form, pieces in forms.items():
        stream = triage().stream()
        scores = np.concatenate([stream.score(piece) for piece in pieces])
        np.testing.assert_array_equal(scores, triage().score(frame), form)
    backwards = frame[NAMES[::-1]]
    np.testing.assert_array_equal(triage().stream().attribute(backwards), triage().attribute(backwards))
    assert triage().attribute(frame)[45].argmax() == 2


def test_one_metric_takes_numbers():
    values = days(1, 0)[NAMES[0]].to_numpy()
    detector = get_detector("difference", causal=True).fit(values)
    stream = detector.stream()
    np.testing.assert_array_equal([*stream.score(values[0]), *stream.score(values[1:])], detector.score(values))


@pytest.mark.parametrize("name", ["triage", "kmeans"])
def test_a_bad_row_gets_a_message_and_harms_nothing(name):
    frame = days(0.1, 1, 7)
    detector = triage() if name == "triage" else get_detector(name, window=4, causal=True).fit(days(1, 0))
    stream, good = detector.stream(), frame.iloc[10].to_dict()
    stream.score(frame[:10])
    bad = {
        "is repeated": frame[9:12],
        "is late": good | {"timestamp": "2026-03-09T00:20:00Z"},
        "is not a time": good | {"timestamp": "2026-03-0"},
        "is not written as": good | {"timestamp": 12},
        "3 values, but .* 4 metrics": [1, 2, 3],
        "rows of equal length": [[1, 2, 3, 4], [1, 2]],
        "web1.cpu has a value that is not a number": good | {"web1.cpu": "4e"},
        "web2.latency is infinite": np.array([[1, 2, 3, 4], [1, 2, 3, np.inf]]),
        "none of the metrics": {"other": 1},
        "unequal lengths": {"web1.cpu": [1, 2], "web2.cpu": [1]},
    }
    for message, rows in bad.items():
        with pytest.raises(ValueError, match=message):
            stream.score(rows)
    np.testing.assert_allclose(stream.score(frame[10:]), detector.score(frame)[10:], rtol=1e-4)


def test_a_time_far_ahead_does_not_stop_a_stream():
    stream, frame = triage().stream(), days(0.1, 1, 7).reset_index()
    expected = triage().score(frame[NAMES])
    frame.loc[10, "timestamp"] = pd.Timestamp("2062-01-01")
    np.testing.assert_allclose([stream.score(row)[0] for row in frame.to_dict("records")], expected, atol=0.05)


def test_a_dicts_attributions_follow_the_detectors_names():
    frame = slow_host()[:101][NAMES[::-1]]
    assert triage().names_[triage().stream().attribute(frame.to_dict("records"))[-1].argmax()] == "web2.latency"


def test_a_frames_row_is_one_row_for_one_metric_too():
    frame = days(1, 0)[NAMES[:1]]
    detector = get_detector("difference", causal=True).fit(frame)
    stream, timed = detector.stream(), frame[:9].assign(time=range(9)).reset_index(drop=True)
    scores = np.concatenate([stream.score(row) for _, row in timed.iterrows()])
    np.testing.assert_array_equal(scores, detector.score(frame[:9]))


def test_a_new_metric_is_passed_over_with_one_warning(caplog):
    stream, frame = triage().stream(), days(0.02, 1, 7)
    scores = [stream.score(row | {"new": 1})[0] for row in frame.to_dict("records")]
    np.testing.assert_array_equal(scores, triage().score(frame))
    assert caplog.text.count("not fitted on them: new") == 1


def test_a_stream_keeps_no_view_of_the_callers_rows():
    detector, row = get_detector("zscore", scaling="none", causal=True).fit(np.ones((9, 2))), np.array([1.0, 2.0])
    stream = detector.stream()
    stream.score(row)
    row[:] = 0
    assert stream.score([np.nan, np.nan]) == 5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fault", ["shift", "zero", "blank", "frozen"])
def test_an_outage_stays_an_outage_and_then_ends(fault, seed):
    frame, start = days(40, seed + 1, 7), 100 + 211 * seed
    outage = slice(start, start + 35 * DAY)
    own = frame.iloc[outage, 1]
    frame.iloc[outage, 1] = {"shift": own + 60, "zero": 0, "blank": np.nan, "frozen": own.iloc[0]}[fault]
    alarms = triage().predict(frame)
    assert alarms[outage][10:].all()
    assert alarms[outage.stop + 50 :].mean() < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_a_heavy_tail_hides_no_outage(seed):
    healthy, values = np.random.default_rng(seed).lognormal(size=(2, 3000, 3))
    values[500:, 1] *= 10
    alarms = get_detector("triage", causal=True).fit(healthy).predict(values)
    assert alarms[:500].mean() < 0.05
    assert alarms[540:].mean() > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_slow_drift_is_learnt_and_a_fault_upon_it_is_found(seed):
    frame = days(60, seed + 1, 7)
    frame += np.linspace(0, 1, len(frame))[:, None] * [30, 60, 30, 60]
    frame.iloc[-20:, 1] -= 60  # to its level in the reference
    alarms = triage().predict(frame)
    assert alarms[:-20].mean() < 0.05
    assert alarms[-20:].all()


@pytest.mark.parametrize("start", [0, 70, 150, 220])
def test_a_stream_may_start_at_any_time_of_day(start):
    frame = days(4, 1, 7)[start:].copy()
    frame.iloc[3 * DAY - start + 60 : 3 * DAY - start + 80, 0] = 25 + np.arange(20) / 100  # the night's level, at noon
    alarms = triage().predict(frame)
    assert alarms[: 3 * DAY - start].mean() < 0.06
    assert alarms[3 * DAY - start + 61 : 3 * DAY - start + 80].all()


@pytest.mark.parametrize("absent", [12, 140, 3 * DAY + 70])
def test_a_stream_keeps_in_step_with_the_day_over_absent_rows(absent):
    frame = days(9, 1, 7)
    frame = frame.drop(frame.index[500 : 500 + absent])[:1200].copy()
    frame.iloc[700:720, 0] += 40
    threshold, whole, stream = triage().threshold_, triage().stream().score(frame), triage().stream()
    assert np.mean(whole[500:700] > threshold) < 0.05
    assert (whole[700:720] > threshold).all()
    np.testing.assert_array_equal(np.concatenate([stream.score(frame[:500]), stream.score(frame[500:])]), whole)


def test_a_larger_or_longer_fault_is_never_found_less():
    def found(size, rows):
        frame = days(2, 1, 7)
        frame.iloc[300 : 300 + rows, 3] += size
        return triage().predict(frame)[300 : 300 + rows].sum()

    counts = np.array([[found(size, rows) for size in (10, 30, 100, 1e4, 1e300)] for rows in (1, 10, 200)])
    assert (np.diff(counts, axis=0) >= 0).all()
    assert (np.diff(counts, axis=1) >= 0).all()
    assert counts[:, -1].tolist() == [1, 10, 200]


def test_units_offsets_and_the_order_of_columns_change_nothing():
    def changed(frame):
        return (frame * [1e-6, 1, 1e9, 3] + [0, 1e6, 0, -7])[NAMES[::-1]]

    frame, other = days(2, 1, 7), get_detector("triage", causal=True).fit(changed(days(7, 0)))
    frame.iloc[300:320, 3] += 40
    np.testing.assert_allclose(other.score(changed(frame)), triage().score(frame), rtol=1e-2, atol=1e-3)


def test_a_saved_stream_is_no_larger_after_a_long_life():
    stream, block = triage().stream(), days(7, 1).to_numpy()
    size = len(pickle.dumps(stream))
    for _ in range(20):
        stream.score(block)
    assert len(pickle.dumps(stream)) < size + 100


@pytest.fixture
def follow(monkeypatch, capsys):
    """The status, events and messages of `shad diagnose --follow` on this input."""
    days(7, 0).to_csv("week.csv")

    def run(text, *options, reference="week.csv"):
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO(text if isinstance(text, bytes) else text.encode()))
        )
        status = main(["diagnose", "--follow", "--reference", str(reference), *options])
        out, messages = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], messages.splitlines()

    return run


def spans(events):
    return [(one["event"], one["first_row"], one["last_row"]) for one in events]


def slow_host():
    frame = days(1, 1, 7).round(2)
    frame.iloc[100:130, 3] += 300
    return frame


def test_follow_opens_and_closes_an_incident_with_its_component(follow):
    status, events, messages = follow(slow_host().to_csv())
    assert (status, spans(events), messages) == (0, [("open", 100, 100), ("close", 100, 129)], [])
    assert [(one["incident"], one["ongoing"], one["components"]) for one in events] == [
        (1, True, {"web2": 100}),
        (1, False, {"web2": 100}),
    ]
    assert (events[1]["start"], events[1]["end"]) == ("2026-03-09T08:20:00Z", "2026-03-09T10:45:00Z")
    assert events[1]["evidence"][0]["during"] == pytest.approx(slow_host().iloc[100:130, 3].median())
    assert follow(slow_host().to_csv(), "--fail-on", "incident")[0] == 1
    assert follow(slow_host().to_csv(), "--fail-on", "ongoing")[0] == 0
    assert follow(slow_host()[:110].to_csv(), "--fail-on", "ongoing")[0] == 1
    assert spans(follow(slow_host().to_csv(), "--detector", "knn")[1]) == spans(events)


def test_follow_reads_rows_as_people_write_them(follow):
    frame = slow_host()
    expected, timed = follow(frame.to_csv())[1], frame.reset_index()
    for text in (
        "\ufeff" + frame[NAMES[::-1]].to_csv(lineterminator="\r\n"),
        frame.to_csv(sep=";", decimal=","),
        frame.rename_axis(None).to_csv(sep="\t"),
        frame.assign(label=0).to_csv(),
        timed.to_json(orient="records", lines=True, date_format="iso"),
        timed.assign(timestamp=(frame.index - pd.Timestamp(0)).total_seconds()).to_csv(index=False),
    ):
        assert follow(text)[1] == expected, text[:200]


def test_follow_gives_a_bad_line_one_message_and_goes_on(follow):
    good = slow_host().to_csv().encode().splitlines(keepends=True)
    time = good[51].split(b",")[0]
    bad = {
        "is repeated": good[50],
        "is late": good[40],
        "it has 3 cells": time + b",1,2\n",
        "it has 6 cells": time + b",1,2,3,4,5\n",
        "is not a time": b"soon,1,2,3,4\n",
        "can't decode": b"\xff\xfe\n",
        "not a whole JSON": b'{"web1.cpu": 4\n',
        "far from those": b"2099-01-01 00:00:00,1,2,3,4\n",
    }
    text = b"".join([*good[:51], *bad.values(), b"\n", good[0], *good[51:], b"2026-03-10 00:00:00,40,100,40,1"])
    status, events, messages = follow(text)
    assert (status, events) == follow(b"".join(good))[:2]
    assert len(messages) == len(bad) + 1
    assert all(cause in message for cause, message in zip([*bad, "half-written"], messages)), messages
    assert follow("a,b\n1,2\n")[0] == 2


@pytest.mark.parametrize(("row", "hours"), [(50, 6), (50, 1e5), (1, 6), (1, 1e5), (0, 6), (0, 1e5), (0, -1e5)])
def test_one_wrong_time_hides_no_incident_and_opens_none(follow, row, hours):
    frame = slow_host().reset_index()
    frame.loc[row, "timestamp"] += pd.Timedelta(hours=hours)
    _, events, messages = follow(frame.to_csv(index=False))
    assert [(one["event"], one["start"]) for one in events] == [
        (kind, "2026-03-09T08:20:00Z") for kind in ("open", "close")
    ]
    # If the first two rows are years apart, neither is borne out.
    assert len(messages) == (2 if (row, hours) == (1, 1e5) else 1)


def test_follow_reports_a_gap_before_the_last_row(follow):
    assert spans(follow(days(1, 1, 7).iloc[[*range(50), 100]].to_csv())[1]) == [("open", 49, 50), ("close", 49, 50)]


@pytest.mark.parametrize("cell", ["ERR", "inf"])
def test_follow_takes_an_unreadable_metric_for_an_outage(follow, cell):
    frame = days(0.5, 1, 7).astype(object)
    frame.iloc[50:, 1] = cell
    status, events, messages = follow(frame.to_csv(), "--fail-on", "ongoing")
    assert (status, spans(events), len(messages)) == (1, [("open", 50, 52)], 1)
    assert events[0]["components"] == {"web1": 50}


def test_follow_cannot_tell_once_its_lines_are_unreadable(follow):
    assert follow(days(0.1, 1, 7).to_csv() + "1,2\n" * 3, "--fail-on", "ongoing")[0] == 3


def test_follow_takes_silence_for_evidence(follow):
    records = days(1, 1, 7).reset_index().astype({"timestamp": str}).to_dict("records")
    for record in records[50:70]:
        del record["web1.cpu"], record["web1.latency"]
    events = follow("\n".join(map(json.dumps, records[:150] + records[200:])))[1]
    assert spans(events) == [("open", 50, 52), ("close", 50, 69), ("open", 149, 150), ("close", 149, 150)]
    assert events[1]["components"] == {"web1": 50}
    assert [(sign["change"], sign["blank_rows"]) for sign in events[3]["evidence"]] == [("absent", 50)]


def test_follow_keeps_a_long_outage_as_one_incident(follow):
    frame = days(6, 1, 7)
    frame.iloc[30:1500, 1] += 80
    frame.iloc[700:1301, 2] = np.nan
    events = follow(frame.to_csv())[1]
    assert spans(events) == [("open", 30, 30), ("close", 30, 1499)]
    assert {sign["metric"]: sign["blank_rows"] for sign in events[1]["evidence"]}["web2.cpu"] == 601


def test_follow_does_not_take_a_slow_leak_for_drift(follow):
    frame = days(20, 1, 7)
    frame["web2.latency"] += np.linspace(0, 100, len(frame))
    status, events, _ = follow(frame.to_csv(), "--fail-on", "ongoing")
    assert (status, events[-1]["evidence"][0]["metric"]) == (1, "web2.latency")


def test_follow_raises_few_incidents_on_healthy_days(follow):
    assert len(follow(days(20, 1, 7).to_csv())[1]) <= 2


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("day_healthy", []),
        ("day_long_outage", [("open", 30, 30)]),
        ("day_all_faulty", [("open", 0, 0)]),
        ("day_last_row", [("open", 287, 287)]),
        ("day_noon_drop", [("open", 120, 120), ("close", 120, 156)]),
        ("counters_burst", [("open", 120, 121), ("close", 120, 140)]),
        ("counters_reset", []),
    ],
)
def test_follow_on_the_cases_of_diagnose(follow, shared, case, expected):
    folder = shared / "cases" / "diagnose"
    need(folder.is_dir(), "needs the cases")
    reference = folder / ("week.csv" if case.startswith("day") else "counters_week.csv")
    assert spans(follow((folder / f"{case}.csv").read_text(), reference=reference)[1]) == expected


def test_a_growing_file_is_followed_through_half_lines_and_rotation(monkeypatch):
    path = Path("live.csv")
    path.write_bytes(b"a,b\n1,")

    def append():
        with path.open("ab") as file:
            file.write(b"25\n")

    def rotate():
        path.rename("old.csv")
        path.write_bytes(b"b,a\n3,4\n")

    writer = iter([append, rotate, lambda: path.write_bytes(b"5,6\n")])
    monkeypatch.setattr(lines.time, "sleep", lambda _: next(writer)())
    followed = lines.follow_file(path)
    assert [next(followed) for _ in range(5)] == [b"a,b\n", b"1,25\n", b"b,a\n", b"3,4\n", b"5,6\n"]
    followed.close()


def test_follow_alerts_before_its_input_ends():
    days(7, 0).to_csv("week.csv")
    command = [sys.executable, "-m", "shad_datasets", "diagnose", "--follow", "--reference", "week.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdin.write(slow_host()[:101].to_csv(lineterminator="\n"))
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["event"] == "open"
    assert process.returncode == 0


def test_the_manual_goes_from_a_healthy_file_to_an_alert(capsys):
    manual = (Path(__file__).parents[1] / "docs" / "live.md").read_text(encoding="utf-8")
    first = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0]
    assert len(first.splitlines()) < 15
    days(7, 0).to_csv("healthy.csv")
    slow_host().to_csv("today.csv")
    exec(first, {})
    assert "2026-03-09 08:20:00 alert: web2.latency" in capsys.readouterr().out.splitlines()
