"""With no reference, the order of time says what is healthy, however much of a series a fault covers."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from shad_datasets import diagnose
from shad_datasets.cli import main

DAY = 288
ROWS = 3 * DAY


def timed(values, first=0):
    """One or more metrics, every five minutes from so many rows after a Monday's midnight."""
    times = pd.Timestamp("2026-03-02") + pd.to_timedelta(5 * (first + np.arange(len(values))), "min")
    return pd.DataFrame(values, times).add_prefix("metric ")


def spans(diagnosis):
    return [(one.first_row, one.last_row) for one in diagnosis.incidents]


def daily(rng, rows):
    return 100 - 30 * np.cos(2 * np.pi * (np.arange(rows) / DAY + rng.random())) + rng.normal(size=rows)


# Each has its healthy values, and what a fault of some height from 0 to 1 makes of them.
KINDS = {
    "light tail": (lambda rng, rows: rng.normal(50, 1, rows), lambda own, height: own + 30 * height),
    "heavy tail": (lambda rng, rows: rng.lognormal(size=rows), lambda own, height: own * (1 + 9 * height)),
    "cycle": (daily, lambda own, height: own + 80 * height),
    "shrinking cycle": (daily, lambda own, height: own * (1 - 0.6 * height)),
    "counter": (lambda rng, rows: rng.poisson(20, rows), lambda own, height: np.cumsum(own + np.rint(150 * height))),
}


def heights(fault, share, rows=ROWS):
    length = round(share * rows)
    first, own = (rows - length) // 2 if fault == "outage" else rows - length, np.zeros(rows)
    own[first : first + length] = np.arange(1, length + 1) / length if fault == "leak" else 1
    return own, first, first + length - 1


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("fault", ["step", "leak", "outage"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_has_its_rows_and_the_healthy_level_however_much_it_covers(kind, fault, share):
    (draw, spoil), (height, first, last) = KINDS[kind], heights(fault, share)
    rng = np.random.default_rng(0)
    clean = draw(rng, ROWS)
    (incident,) = diagnose(timed(np.column_stack([spoil(clean, height), rng.normal(size=ROWS)]))).incidents
    # A leak begins within the noise, and the edge of a heavy tail is blurred.
    slack = 0.05 * ROWS if fault == "leak" else 8 if kind == "heavy tail" else 0
    assert (incident.first_row, incident.last_row) == pytest.approx((first, last), abs=slack)
    sign, usual = incident.evidence[0], np.median(clean[incident.first_row : incident.last_row + 1])
    assert (incident.ongoing, sign.metric) == (fault != "outage", "metric 0")
    assert abs(sign.usual - usual) < 0.2 * abs(sign.during - usual)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.88])
@pytest.mark.parametrize("factor", [0.3, 3])
def test_a_latency_that_triples_or_falls_to_a_third(factor, share):
    (height, first, last), noise = heights("step", share), np.random.default_rng(1).normal(size=ROWS)
    for offset in (0, -1e4):
        found = diagnose(timed(np.exp(0.5 * noise) * factor**height + offset))
        assert spans(found) == [pytest.approx((first, last), abs=10)]
    noisier = diagnose(timed(np.exp(noise) * factor**height))
    assert noisier.incidents or noisier.questions


def test_a_latency_that_swings_slowly_has_no_step():
    rng = np.random.default_rng(0)
    swings = (0.4 * np.cos(2 * np.pi * (np.arange(DAY) / DAY + rng.random())) for _ in range(20))
    assert sum(bool(diagnose(np.exp(swing + rng.normal(0, 0.5, DAY))).incidents) for swing in swings) <= 1


@pytest.mark.parametrize("seed", range(2))
def test_a_larger_or_longer_step_is_never_found_less(seed):
    def found(size, share):
        height, first, last = heights("step", share, DAY)
        return spans(diagnose(timed(noise + (-1) ** seed * size * height))) == [pytest.approx((first, last), abs=1)]

    noise = np.random.default_rng(seed).normal(size=DAY)
    table = np.array([[found(size, share) for share in (0.05, 0.3, 0.6, 0.9)] for size in (2, 8, 1e3, 1e300)])
    assert table.tolist() == [[False] * 4, *[[True] * 4] * 3]


@pytest.mark.parametrize("share", [0.6, 0.9])
@pytest.mark.parametrize("fault", ["step", "outage"])
def test_a_counter_that_stalls_and_a_gauge_that_freezes(fault, share):
    (height, first, last), rng = heights(fault, share, DAY), np.random.default_rng(0)
    gauge = rng.normal(size=DAY)
    for values in (np.cumsum(rng.poisson(20, DAY) * (1 - height)), np.where(height, gauge[first], gauge)):
        assert spans(diagnose(timed(values))) == [(first, last)]


def test_a_long_fault_hides_no_other_and_takes_no_other_as_usual():
    values = np.random.default_rng(0).normal(size=(ROWS, 2))
    values[150:, 0] += 20
    values[500:, 0] += 200
    values[60:63, 1] += 20
    diagnosis = diagnose(timed(values))
    assert spans(diagnosis) == [(60, 62), (150, ROWS - 1)]
    assert diagnosis.incidents[1].evidence[0].usual == pytest.approx(0, abs=1)


@pytest.mark.parametrize("fault", ["step", "leak"])
def test_units_offsets_dates_absent_rows_and_the_detector_change_nothing(fault):
    rng, (height, _, _) = np.random.default_rng(0), heights(fault, 0.8)
    frame = timed(daily(rng, ROWS) + 80 * height)
    ((first, last),) = spans(diagnose(frame))
    for other in (frame * 1e290 - 1e293, frame * 1e-290, frame.to_numpy()):
        assert spans(diagnose(other)) == [pytest.approx((first, last), abs=10 * (fault == "leak"))]
    assert spans(diagnose(frame, detector="difference")) == [(first, last)]
    assert spans(diagnose(frame.drop(frame.index[[20, 21, 22]]))) == [pytest.approx((first - 3, last - 3), abs=10)]


@pytest.mark.parametrize(
    ("faulty", "named", "certain", "statuses"),
    [
        (slice(600, None), (600, ROWS - 1), True, [1, 1]),
        (slice(40, 820), (40, 819), True, [1, 0]),
        (slice(150, None), (150, ROWS - 1), False, [1, 1]),
        (slice(20, None), (0, 19), False, [1, 3]),
    ],
)
def test_first_rows_that_differ_from_the_rest_read_either_way(faulty, named, certain, statuses, capsys):
    values = np.random.default_rng(0).normal(size=ROWS)
    values[faulty] += 40
    (incident,) = diagnose(timed(values)).incidents
    assert ((incident.first_row, incident.last_row), incident.certain) == (named, certain)
    timed(values).to_csv("metrics.csv")
    assert [main(["diagnose", "metrics.csv", "--fail-on", what]) for what in ("incident", "ongoing")] == statuses
    assert ("Uncertain" in capsys.readouterr().out) != certain


@pytest.mark.parametrize("kind", ["light tail", "cycle"])
def test_a_rise_from_the_first_row_is_neither_an_incident_nor_healthy(kind):
    draw, spoil = KINDS[kind]
    timed(spoil(draw(np.random.default_rng(0), ROWS), np.linspace(0, 1, ROWS))).to_csv("metrics.csv")
    diagnosis = diagnose("metrics.csv")
    assert (diagnosis.incidents, diagnosis.conclusive, "Nothing is wrong" in str(diagnosis)) == ([], False, False)
    assert diagnosis.questions[0].endswith("metric 0")
    assert main(["diagnose", "metrics.csv", "--fail-on", "incident"]) == 3


@pytest.mark.parametrize("share", [0.93, 0.97])
@pytest.mark.parametrize("fault", ["step", "leak"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_in_nearly_every_row_never_passes_for_health(kind, fault, share):
    draw, spoil = KINDS[kind]
    timed(spoil(draw(np.random.default_rng(1), ROWS), heights(fault, share)[0])).to_csv("metrics.csv")
    assert main(["diagnose", "metrics.csv", "--fail-on", "ongoing"]) in (1, 3)


def test_the_restart_that_ends_a_leak_is_not_the_fault():
    diagnosis = diagnose(timed(np.random.default_rng(0).normal(np.arange(ROWS) % 500 / 10)))
    assert (diagnosis.incidents, diagnosis.conclusive) == ([], False)


def wave(rng, rows):
    return np.sin(2 * np.pi * (np.linspace(0, rng.uniform(0.1, 2.5), rows) + rng.random()))


HEALTHY = {
    "random walk": lambda rng, rows: rng.normal(size=rows).cumsum(),
    "noisy walk": lambda rng, rows: rng.normal(size=rows).cumsum() + 3 * rng.normal(size=rows),
    "wandering": lambda rng, rows: lfilter([1], [1, -0.98], rng.normal(size=rows)),
    "slow cycle": lambda rng, rows: 30 * wave(rng, rows) + rng.normal(size=rows),
    "counter": lambda rng, rows: rng.poisson(20 + 15 * wave(rng, rows)).cumsum(),
    "growth": lambda rng, rows: np.linspace(0, rng.uniform(3, 60), rows) + rng.normal(size=rows),
}


@pytest.mark.parametrize("kind", HEALTHY)
def test_at_most_one_healthy_file_in_twenty_has_an_incident(kind):
    files = [HEALTHY[kind](np.random.default_rng(seed), (100, DAY, 1000)[seed % 3]) for seed in range(20)]
    assert sum(bool(diagnose(timed(values)).incidents) for values in files) <= 1


def week(kind, first_day, days, zone):
    steps = first_day * DAY + np.arange(days * DAY) + 12 * zone
    quiet, load = steps // DAY % 7 > 4, -np.cos(2 * np.pi * steps / DAY)
    level = {
        "quieter": (100 + 60 * load) * np.where(quiet, 0.4, 1),
        "closed": 20 + 80 * load.clip(min=0) * ~quiet,
        "no daily shape": np.where(quiet, 40, 100),
    }[kind]
    return timed(level + np.random.default_rng(days).normal(0, 2, len(steps)), first_day * DAY)


@pytest.mark.parametrize(("first_day", "days", "zone"), [(0, 7, 0), (4, 3, 0), (5, 7, 0), (4, 4, 9), (0, 21, -8)])
@pytest.mark.parametrize("kind", ["quieter", "closed", "no daily shape"])
def test_a_weekend_is_healthy_but_a_fault_in_it_is_not(kind, first_day, days, zone):
    frame = week(kind, first_day, days, zone)
    assert not diagnose(frame).incidents
    noon = (5 - first_day) * DAY + DAY // 2 - 12 * zone
    frame.iloc[noon : noon + 10] += 300
    (incident,) = diagnose(frame).incidents
    assert (incident.first_row, incident.last_row) == (noon, noon + 9)
    assert incident.evidence[0].usual == pytest.approx(incident.evidence[0].during - 300, abs=8)


def test_a_drop_that_only_meets_a_weekend_is_a_fault_and_one_at_its_midnight_a_question():
    values = np.random.default_rng(0).normal(100, 2, 7 * DAY)
    for first in (3 * DAY, 5 * DAY + 100):
        assert spans(diagnose(timed(values - 60 * (np.arange(7 * DAY) >= first)))) == [(first, 7 * DAY - 1)]
    assert not diagnose(week("no daily shape", 0, 7, 0)).conclusive


def test_one_working_day_is_a_question_but_a_spike_in_it_is_a_fault():
    values = np.random.default_rng(0).normal(60 * np.sin(2 * np.pi * (np.arange(DAY) / DAY - 0.3)).clip(min=0))
    diagnosis = diagnose(timed(values))
    assert (diagnosis.incidents, diagnosis.conclusive) == ([], False)
    values[150] += 100
    assert any(first <= 150 <= last for first, last in spans(diagnose(timed(values))))


@pytest.mark.parametrize("unit", [1, 300, 0.1])
def test_an_uptime_is_healthy(unit):
    assert not diagnose(timed(np.arange(600) * float(unit))).incidents
