"""What a metric does every day, and the rows that it lacks, neither hide a fault nor pass for one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from shad_datasets import diagnose
from shad_datasets.cli import main

DAY = 96


def timed(values, first_day=0):
    """Every quarter of an hour, from so many days after a Monday's midnight."""
    start = pd.Timestamp("2026-03-02") + pd.Timedelta(days=first_day)
    return pd.DataFrame({"load": values}, pd.date_range(start, periods=len(values), freq="15min", name="timestamp"))


def spans(diagnosis):
    return [(one.first_row, one.last_row) for one in diagnosis.incidents]


def days(kind, count, first_day=0, seed=0):
    rng, rows = np.random.default_rng(seed), first_day * DAY + np.arange(round(count * DAY))
    wave, weekday = -np.cos(2 * np.pi * rows / DAY), rows // DAY % 7 < 5
    if kind == "traffic":
        return rng.poisson(200 + 800 * (wave + 0.3).clip(min=0) ** 1.5).astype(float)
    level = {"flat": 50 + 0 * wave, "wave": (40 + 15 * wave) * np.where(weekday, 1, 0.6)}
    return rng.normal(level.get(kind, 20 + 60 * (wave > 0.5) * weekday))


@pytest.mark.parametrize(("first_day", "count"), [(0, 7), (3, 5), (2, 10)])
@pytest.mark.parametrize("kind", ["wave", "office"])
def test_a_weekend_hides_no_leak_and_no_outage(kind, first_day, count):
    healthy = days(kind, count, first_day)
    assert not diagnose(timed(healthy, first_day)).incidents
    rows, first = np.arange(len(healthy)), int(0.6 * len(healthy))
    leak = healthy + 150 * (rows - first).clip(min=0) / (len(rows) - first)
    for values, slack in ((leak, 12), (healthy * (rows < first), 0)):
        assert spans(diagnose(timed(values, first_day))) == [pytest.approx((first, rows[-1]), abs=slack)]


@pytest.mark.parametrize("share", [0.1, 0.35, 0.88])
def test_traffic_that_falls_to_a_third_has_its_rows_and_its_usual_level(share):
    healthy, first = days("traffic", 4), round(4 * DAY * (1 - share))
    (incident,) = diagnose(timed(healthy * np.where(np.arange(4 * DAY) < first, 1, 0.3))).incidents
    assert (incident.first_row, incident.last_row) == (first, 4 * DAY - 1)
    assert incident.evidence[0].usual == pytest.approx(np.median(healthy[first:]), rel=0.25)


@pytest.mark.parametrize("count", [2.1, 2.5, 3.2])
@pytest.mark.parametrize("kind", ["traffic", "office"])
def test_a_peak_that_every_day_has_is_healthy_but_a_spike_in_it_is_not(kind, count):
    values = days(kind, count) * np.repeat([1, 1.1, 0.95, 1], DAY)[: round(count * DAY)] ** (kind == "traffic")
    assert not diagnose(timed(values)).incidents
    values[DAY + 48 : DAY + 51] *= 4
    assert spans(diagnose(timed(values))) == [pytest.approx((DAY + 48, DAY + 50), abs=16)]


def test_the_same_fault_on_two_days_of_five_is_no_habit():
    values = days("flat", 5)
    values[DAY + 30 : DAY + 55] += 40
    values[2 * DAY + 30 : 2 * DAY + 55] += 40
    assert spans(diagnose(timed(values))) == [(DAY + 30, DAY + 54), (2 * DAY + 30, 2 * DAY + 54)]


@pytest.mark.parametrize("length", [50, 300])
@pytest.mark.parametrize("counter", [False, True])
@pytest.mark.parametrize("kind", ["flat", "traffic"])
def test_long_blanks_and_absent_rows_are_the_only_incident(kind, counter, length):
    values = days(kind, 5)
    frame = timed(values.cumsum() if counter else values)
    assert spans(diagnose(frame.drop(frame.index[110 : 110 + length]))) == [(109, 110)]
    frame.iloc[110 : 110 + length] = np.nan
    assert spans(diagnose(frame)) == [pytest.approx((110, 109 + length), abs=counter)]


def test_a_metric_that_is_often_blank_for_a_row_may_still_go_out():
    values = days("flat", 5)
    values[::15] = values[302:359] = np.nan
    assert spans(diagnose(timed(values))) == [(302, 358)]
    assert spans(diagnose(timed(values)[200:], timed(values)[:200])) == [(102, 158)]


def test_a_counter_that_stalls_for_a_third_of_a_file():
    rates = days("traffic", 4)
    rates[130:260] = 0
    assert spans(diagnose(timed(rates.cumsum()))) == [(130, 259)]


def followed(frame, reference, capsys):
    frame.to_csv("rows.csv")
    reference.to_csv("healthy.csv")
    with Path("rows.csv").open() as rows, pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.stdin", rows)
        main(["diagnose", "--follow", "--reference", "healthy.csv"])
    return capsys.readouterr().out


def test_memory_that_is_freed_again_and_again_can_leak(capsys):
    rows = np.arange(5 * DAY)
    healthy = timed(np.random.default_rng(0).normal(500 + rows % 37 * 5))
    leaking = healthy.add(5 * (rows - 300).clip(min=0), axis=0)
    assert not diagnose(healthy).incidents
    for diagnosis in (diagnose(leaking), diagnose(leaking[200:], healthy[:200])):
        assert (diagnosis.incidents[-1].ongoing, diagnosis.incidents[-1].evidence[0].change) == (True, "higher")
    assert not followed(healthy[200:], healthy[:200], capsys)
    assert "higher" in followed(leaking[200:], healthy[:200], capsys)


def test_a_counter_keeps_its_pace_over_a_gap_in_a_stream(capsys):
    frame = timed(days("traffic", 5).cumsum())
    events = followed(frame[3 * DAY :].drop(frame.index[3 * DAY + 30 : 4 * DAY]), frame[: 3 * DAY], capsys)
    assert [line.count('"absent"') for line in events.splitlines()] == [1, 1]


@pytest.mark.parametrize("count", [1.3, 1.7])
def test_a_leak_in_under_two_days_never_passes_for_health(count):
    values = days("wave", count)
    assert not diagnose(timed(values)).incidents
    diagnosis = diagnose(timed(values + np.linspace(-20, 20, len(values)).clip(min=0)))
    assert diagnosis.incidents or not diagnosis.conclusive


def test_the_rounding_of_a_huge_counter_is_no_fault():
    assert not diagnose(pd.DataFrame({"uptime": np.arange(600) * 1e280})).incidents
