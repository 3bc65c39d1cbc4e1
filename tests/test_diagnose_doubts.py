"""A claim, that nothing is wrong or that something certainly is, is made only where the rows support it."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from shad_datasets import diagnose
from shad_datasets.analysis.watching import Watch
from shad_datasets.data.formats.lines import Reading
from shad_datasets.data.loading import load_one

DAY = 288


def timed(values, first=0):
    """Every five minutes, from so many rows after a Monday's midnight."""
    times = pd.Timestamp("2026-03-02") + pd.to_timedelta(5 * (first + np.arange(len(values))), "min")
    return pd.DataFrame({"load": values}, times)


def spans(diagnosis):
    return [(one.first_row, one.last_row) for one in diagnosis.incidents]


def load(kind, first, rows, zone=0):
    steps = first + np.arange(rows) + 12 * zone
    hours, busy = steps % DAY / 12, steps // DAY % 7 < 5
    wave = -np.cos(2 * np.pi * hours / 24)
    level = {
        "wave": (40 + 15 * wave) * np.where(busy, 1, 0.5),
        "traffic": 20 + 80 * (wave + 0.3).clip(min=0) ** 1.5,
        "office": 20 + 60 * busy * (np.minimum(hours - 7.5, 18.5 - hours) / 2).clip(0, 1),
        "shift": 20 + 60 * busy * ((hours > 9) & (hours < 17)),
    }[kind]
    return np.random.default_rng(first).normal(level, 1.5)


@pytest.mark.parametrize(("first", "rows"), [(20, 120), (100, 200), (200, DAY)])
def test_a_leak_smaller_than_the_swing_of_part_of_a_day_never_passes_for_health(first, rows):
    values = load("wave", first, rows)
    for diagnosis in (diagnose(timed(values, first)), diagnose(values + np.linspace(-10, 10, rows).clip(min=0))):
        assert (diagnosis.incidents, diagnosis.conclusive) == ([], False)


def test_nor_does_one_in_hours_that_the_reference_lacks():
    values = load("wave", 0, DAY) + np.linspace(-10, 10, DAY).clip(min=0)
    assert diagnose(timed(values)[96:], timed(values)[:96]).questions[0].endswith("load")


def test_what_can_be_judged_is_seldom_a_question():
    rng = np.random.default_rng(0)
    files = [lfilter([1], [1, -memory], rng.normal(size=rows)) for memory in (0, 0.9) for rows in (100, 300, 1000) * 3]
    files += [load(kind, 50, rows) for kind in ("wave", "traffic", "office", "shift") for rows in (620, 1000)]
    assert sum("Nothing is wrong" not in str(diagnose(values)) for values in files) <= 1


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("kind", ["traffic", "office", "shift"])
def test_the_peak_of_a_single_day_is_no_certain_fault_but_a_jump_for_an_hour_is(kind, dated):
    def judge(values):
        return diagnose(timed(values) if dated else values)

    values = load(kind, 0, DAY)
    # Only edges as sharp as a fault's make it an incident at all.
    assert [one.certain for one in judge(values).incidents] == ([False] if kind == "shift" else [])
    values[30:42] += 150
    assert [(one.first_row, one.last_row) for one in judge(values).incidents if one.certain] == [(30, 41)]


def test_another_day_makes_it_certain():
    values = np.random.default_rng(0).normal(20, 1.5, 2 * DAY)
    values[DAY:] = load("shift", 0, DAY)
    assert [one.certain for one in diagnose(timed(values)).incidents] == [True]


@pytest.mark.parametrize(("day", "zone"), [(4, -8), (5, 9), (5, 11)])
@pytest.mark.parametrize("kind", ["wave", "office"])
def test_a_weekend_in_another_time_zone_is_no_certain_fault(kind, day, zone):
    diagnosis = diagnose(timed(load(kind, day * DAY, 3 * DAY, zone), day * DAY))
    assert not any(one.certain for one in diagnosis.incidents)


def test_the_end_of_a_brief_fault_in_a_swing_is_no_step():
    values = load("wave", 96, DAY)
    values[137:151] += 45
    assert spans(diagnose(timed(values, 96))) == [(137, 150)]


@pytest.mark.parametrize(
    ("factor", "first", "stop"), [(0.3, 100, 900), (0.4, 600, 1000), (2.5, 400, 520), (3, 150, 1000)]
)
def test_a_heavy_tail_that_is_scaled_for_long(factor, first, stop):
    values, reference = np.random.default_rng(first).lognormal(size=(2, 1000))
    assert not diagnose(1.3 * values, reference).incidents
    assert spans(diagnose(factor * values, reference)) == [pytest.approx((0, 999), abs=20)]
    values[first:stop] *= factor
    for diagnosis in (diagnose(values), diagnose(values, reference)):
        assert spans(diagnosis) == [pytest.approx((first, stop - 1), abs=20)]


@pytest.mark.parametrize(("by", "stop"), [(500, 600), (-400, 600), (-400, 350)])
def test_a_sawtooth_that_is_shifted_after_its_first_fall(by, stop):
    values = np.random.default_rng(0).normal(500 + np.arange(600) % 70 * 3, 0.3)
    values[100:stop] += by
    assert spans(diagnose(values)) == [(100, stop - 1)]


def test_the_one_fall_of_a_sawtooth_is_a_question():
    diagnosis = diagnose(np.random.default_rng(0).normal(500 + np.arange(40, 140) % 100 * 2.7))
    assert (diagnosis.incidents, diagnosis.conclusive) == ([], False)


def events(reference, values):
    watch = Watch([load_one(reference)])
    return [event.kind for value in values for event in watch.take(Reading([value], None, False))]


def test_a_stream_allows_for_a_stray_error_but_not_for_a_burst():
    errors = np.zeros(300)
    errors[50] = 1
    assert events(np.zeros(500), errors) == []
    errors[200:210] = 5
    assert events(np.zeros(500), errors) == ["open", "close"]


@pytest.mark.parametrize(("factor", "expected"), [(1, []), (0.3, ["open", "close"])])
def test_a_stream_finds_a_heavy_tail_that_is_scaled(factor, expected):
    values, reference = np.random.default_rng(0).lognormal(size=(2, 700))
    values[100:500] *= factor
    assert events(reference, values) == expected


@pytest.mark.parametrize("rate", [0.04, 0.3])
def test_stray_errors_are_no_incident_in_a_short_file_but_a_burst_is(rate):
    for seed in range(4):
        errors = np.random.default_rng(seed).poisson(rate, 60)
        assert not diagnose(timed(errors)).incidents
        errors[50:53] += 20
        assert spans(diagnose(timed(errors))) == [(50, 52)]


def test_a_sawtooth_does_not_take_the_clock_from_a_daily_cycle():
    rows = np.arange(8 * DAY)
    frame = timed(np.random.default_rng(0).normal(50 - 25 * np.cos(2 * np.pi * rows / DAY), 1.5))
    frame["heap"] = 300 + 25 * (rows % 29.3)
    frame.iloc[7 * DAY + 130 : 7 * DAY + 160, 0] *= 0.4
    watch = Watch([load_one(frame[: 7 * DAY])])
    readings = (
        Reading(values=row, time=time.timestamp(), dated=True)
        for time, row in zip(frame.index[7 * DAY :], frame.to_numpy()[7 * DAY :])
    )
    events = [event for reading in readings for event in watch.take(reading)]
    assert [(event.kind, event.incident.first_row) for event in events] == [("open", 130), ("close", 130)]


def test_a_counter_that_stood_still_at_first_is_a_step_that_reads_either_way():
    rates = np.random.default_rng(0).normal(1, 0.05, 3 * DAY) * (65 - 35 * np.cos(2 * np.pi * np.arange(3 * DAY) / DAY))
    rates[:200] = 0
    (incident,) = diagnose(timed(np.cumsum(rates))).incidents
    assert (incident.first_row, incident.certain, incident.evidence[0].usual) == (200, False, 0)


def test_a_reference_of_a_nights_hours_makes_a_jump_certain_but_not_the_morning():
    frame = timed(load("traffic", 0, 144))
    assert [one.certain for one in diagnose(frame[48:], frame[:48]).incidents] == [False]
    frame = timed(np.random.default_rng(0).normal(20, 1.5, 144) + 60 * (np.arange(144) >= 100))
    assert [one.certain for one in diagnose(frame[48:], frame[:48]).incidents] == [True]


def test_a_latency_that_begins_with_a_brief_swell_is_judged():
    rows = """100 165 100 592 496 322 187 278 70 230 102 103 141 168 266 284 228 125 280 188 361 126 50 158 586 253 182
        311 257 252 155 208 221 145 114 214 325 276 256 257 728 228 337 532 205 228 337 465 234 240 209 110 350 176
        85 186 84 121 202 126 342 96 229 265"""
    assert not diagnose(timed(np.array(rows.split(), dtype=float))).incidents


def test_a_leak_does_not_make_a_fault_of_the_wandering_before_it():
    for seed in range(20):
        memory = lfilter([9], [1, -0.9], np.random.default_rng(seed).normal(size=220))[100:]
        memory[72:] += np.linspace(0, 2000, 48)
        frame = pd.DataFrame({"memory": memory}, pd.date_range("2026-03-02", periods=120, freq="min"))
        assert [first > 65 for first, _ in spans(diagnose(frame))] == [True]


@pytest.mark.parametrize("first", [0, 30, 250])
def test_traffic_that_halves_at_night_is_found_and_a_tenth_more_is_not(first):
    level = 800 * (0.6 - 0.4 * np.cos(2 * np.pi * np.arange(5 * DAY) / DAY))
    traffic = level * np.random.default_rng(first).normal(1, 0.05, 5 * DAY)
    reference, today = timed(traffic[: 4 * DAY]), traffic[4 * DAY :]
    assert spans(diagnose(timed(1.1 * today, 4 * DAY), reference)) == []
    today[first : first + 30] /= 2
    ((start, last),) = spans(diagnose(timed(today, 4 * DAY), reference))
    assert abs(start - first) <= 3 and abs(last - first - 29) <= 3
