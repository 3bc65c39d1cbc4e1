"""What `diagnose` must do on any series, tried on generated ones."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from shad_datasets import diagnose, get_detector
from shad_datasets.cli import main

DAY = 288
KINDS = ("noise", "daily", "wandering", "skewed", "counts")


def healthy(rows, seed, first=7 * DAY):
    """One metric of each kind, every five minutes from a Monday. The noise of the first two has a deviation of 1."""
    rng, steps = np.random.default_rng([seed, first]), first + np.arange(rows)
    noise = rng.normal(size=(4, rows))
    values = [
        50 + noise[0],
        100 - 30 * np.cos(2 * np.pi * steps / DAY) + noise[1],
        20 + lfilter([0.45], [1, -0.9], noise[2]),
        np.exp(0.4 * noise[3]),
        rng.poisson(3, rows),
    ]
    return pd.DataFrame(np.transpose(values), pd.Timestamp("2026-03-02") + pd.to_timedelta(5 * steps, "min"), KINDS)


def week(seed):
    return healthy(7 * DAY, seed, first=0)


def shifted(frame, metric, first, rows, by):
    frame = frame.copy()
    frame.iloc[first : first + rows, frame.columns.get_loc(metric)] += by
    return frame


def spans(diagnosis):
    return [(one.first_row, one.last_row) for one in diagnosis.incidents]


def meets(diagnosis, first, rows):
    return any(start < first + rows and first <= end for start, end in spans(diagnosis))


@pytest.fixture(params=["reference", "alone"])
def reference_for(request):
    return week if request.param == "reference" else lambda seed: None


@pytest.mark.parametrize("seed", range(5))
def test_a_larger_or_longer_fault_is_never_found_less(seed, reference_for):
    frame, reference, sign = healthy(2 * DAY, seed), reference_for(seed), (-1) ** seed
    found = np.array(
        [
            [
                meets(diagnose(shifted(frame, KINDS[seed], 200, rows, sign * size), reference), 200, rows)
                for rows in (1, 12, 240)
            ]
            for size in (2, 7, 20, 60, 1e3, 1e300)
        ]
    ).astype(int)
    assert (np.diff(found, axis=0) >= 0).all()
    assert (np.diff(found, axis=1) >= 0).all()
    assert found[3:].all()


def test_a_fault_does_not_set_the_scale_of_another(reference_for):
    frame = shifted(shifted(healthy(3 * DAY, 0), "noise", 100, 200, 1e9), "noise", 600, 5, 25)
    assert spans(diagnose(frame, reference_for(0))) == [(100, 299), (600, 604)]


@pytest.mark.parametrize("metric", KINDS)
@pytest.mark.parametrize(("first", "rows"), [(287, 1), (0, 1), (100, 40), (30, 258), (0, 250), (0, 288)])
def test_a_reference_defines_what_is_healthy(metric, first, rows):
    frame, reference = shifted(healthy(DAY, 1), metric, first, rows, 90), week(1)
    (incident,) = diagnose(frame, reference).incidents
    assert (incident.first_row, incident.last_row) == (first, first + rows - 1)
    assert (incident.ongoing, incident.evidence[0].metric) == (first + rows == DAY, metric)


def test_the_scores_of_a_long_outage_are_not_inverted():
    scores = get_detector("triage").fit([week(0)]).score(shifted(healthy(DAY, 0), "noise", 60, DAY, 90))
    assert scores[100:].min() > scores[:30].max()


@pytest.mark.parametrize("seed", range(4))
def test_a_small_offset_is_no_incident(seed):
    frame = healthy(DAY, seed) + (-1) ** seed * np.array([2, 4, 2, 0.5, 2])
    assert not diagnose(frame, week(seed)).incidents


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rows", [40, 4 * DAY])
def test_units_offsets_and_the_order_of_columns_change_nothing(seed, rows, reference_for):
    rng, reference = np.random.default_rng(seed), reference_for(seed)
    frame = shifted(healthy(rows, seed), KINDS[seed], 3 * rows // 4, 5, 60)
    units, order = 10.0 ** rng.choice([-290, -9, 0, 6, 290], 5), list(rng.permutation(KINDS))
    offsets = units * rng.choice([-1e3, 0, 1e9], 5)
    plain = diagnose(frame, reference)
    other = diagnose((frame * units + offsets)[order], None if reference is None else reference * units + offsets)
    assert spans(other) == spans(plain) != []
    assert other.incidents[0].evidence[0].metric == plain.incidents[0].evidence[0].metric
    np.testing.assert_allclose(other.scores, plain.scores, rtol=0.02, atol=0.02)
    json.dumps(other.to_dict(), allow_nan=False)


@pytest.mark.parametrize("seed", range(10))
def test_evidence_is_true_of_the_rows_named(seed, reference_for):
    rng, clean = np.random.default_rng(seed), healthy(4 * DAY, seed)
    frame = shifted(clean, KINDS[seed % 5], rng.integers(50, 900), rng.choice([1, 3, 30, 200]), rng.choice([-80, 80]))
    incidents = diagnose(frame, reference_for(seed)).incidents
    assert incidents
    for incident in incidents:
        rows = slice(incident.first_row, incident.last_row + 1)
        for sign in incident.evidence:
            own = frame[sign.metric].to_numpy()[rows]
            if sign.change == "erratic":
                assert sign.during in own
            else:
                assert sign.during == pytest.approx(np.median(own))
                assert sign.change == ("higher" if sign.during > sign.usual else "lower")
            assert abs(sign.usual - clean[sign.metric][rows].median()) < 6


def test_at_most_one_healthy_file_in_twenty_has_an_incident(reference_for):
    sizes = np.random.default_rng(0).choice([100, DAY, 2 * DAY, 7 * DAY], 60)
    assert (
        sum(bool(diagnose(healthy(rows, seed), reference_for(seed)).incidents) for seed, rows in enumerate(sizes)) <= 3
    )


@pytest.mark.parametrize("with_times", [True, False])
def test_a_peak_that_never_comes(with_times):
    frame, reference = healthy(DAY, 0), week(0)
    frame["daily"] = frame["noise"].to_numpy()[::-1] + 20
    if not with_times:
        frame, reference = frame.reset_index(drop=True), reference.reset_index(drop=True)
    (incident,) = diagnose(frame, reference).incidents
    assert incident.first_row < DAY / 2 < incident.last_row
    assert (incident.evidence[0].metric, incident.evidence[0].change) == ("daily", "lower")


def test_the_clock_places_a_short_file_in_the_cycle():
    night, noon = healthy(12, 0), healthy(12, 0, first=7 * DAY + 140)
    assert not diagnose(night, week(0)).incidents
    assert not diagnose(noon, week(0)).incidents
    assert spans(diagnose(night.set_axis(noon.index), week(0))) == [(0, 11)]


def test_a_quiet_weekend_is_usual_and_a_quiet_weekday_is_not():
    frame = healthy(28 * DAY, 0, first=0)
    frame.loc[frame.index.day_of_week > 4, "daily"] = frame["noise"] + 20
    reference, saturday, tuesday = frame[: 21 * DAY], frame[26 * DAY : 27 * DAY], frame[22 * DAY : 23 * DAY]
    assert not diagnose(frame).incidents
    assert not diagnose(saturday, reference).incidents
    assert not diagnose(saturday, reference[: 7 * DAY]).incidents
    assert diagnose(saturday.set_axis(tuesday.index), reference).incidents


def test_a_nightly_job_is_usual():
    frame = healthy(14 * DAY, 0, first=0)
    frame.loc[np.arange(len(frame)) % DAY // 3 == 10, "noise"] += 40
    assert not diagnose(frame).incidents
    assert not diagnose(frame[-DAY:], frame[: 7 * DAY]).incidents


def test_a_drop_within_a_single_days_range():
    (incident,) = diagnose(shifted(healthy(DAY, 0), "daily", 120, 40, -50)).incidents
    assert (incident.first_row, incident.last_row, incident.evidence[0].change) == (120, 159, "lower")
    assert incident.evidence[0].usual == pytest.approx(128, abs=4)


def test_counters_are_rates_and_may_restart(reference_for):
    def counted(frame):
        return None if frame is None else frame.assign(counts=frame["counts"].cumsum())

    frame, reference = counted(healthy(DAY, 0)), counted(reference_for(0))
    assert not diagnose(shifted(frame, "counts", 150, DAY, -frame["counts"].iloc[150]), reference).incidents
    (incident,) = diagnose(counted(shifted(healthy(DAY, 0), "counts", 120, 20, 60)), reference).incidents
    sign = incident.evidence[0]
    assert (incident.first_row, incident.last_row, sign.change) == (120, 139, "faster")
    assert (sign.during, sign.usual) == pytest.approx((63, 3), abs=1)


def test_a_gauge_that_freezes(reference_for):
    frame = healthy(DAY, 0)
    frame.iloc[120:180, 0] = frame.iloc[120, 0]
    (incident,) = diagnose(frame, reference_for(0)).incidents
    assert (incident.first_row, incident.last_row, incident.evidence[0].change) == (120, 179, "frozen")


def test_absent_rows(reference_for):
    frame = healthy(2 * DAY, 0)
    (incident,) = diagnose(frame.drop(frame.index[[30, 31, *range(120, 168)]]), reference_for(0)).incidents
    assert (incident.start, incident.end) == ("2026-03-09T10:00:00Z", "2026-03-09T13:55:00Z")
    assert str(incident.evidence[0]) == "every metric is absent for 48 rows"


def test_metrics_that_vanish_or_appear():
    frame = shifted(healthy(DAY, 0), "noise", 100, 5, 50).rename(columns={"noise": "fresh"})
    diagnosis = diagnose(frame, week(0), hierarchy={"noise": "old", "fresh": "new"})
    gone, burst = diagnosis.incidents
    assert (gone.evidence[0].metric, gone.evidence[0].change, gone.ongoing) == ("noise", "vanished", True)
    assert (gone.components, burst.components) == ({"old": 0}, {"new": 100})
    assert "fresh" in diagnosis.notes[0]


def test_a_metric_that_the_reference_leaves_blank_is_still_judged():
    frame = shifted(healthy(DAY, 0), "noise", 100, 5, 50)
    assert spans(diagnose(frame, week(0).assign(noise=np.nan))) == [(100, 104)]


def test_a_file_at_another_pace_than_its_reference():
    assert not diagnose(healthy(DAY, 0)[::12], week(0)).incidents


def test_a_short_file_is_not_declared_healthy_and_its_first_rows_may_be_the_fault():
    diagnosis = diagnose(healthy(10, 0)[["noise"]])
    assert (diagnosis.conclusive, "too few to judge" in str(diagnosis)) == (False, True)
    assert spans(diagnose(shifted(healthy(40, 0)[["noise"]], "noise", 2, 12, 80))) == [(2, 13)]


def test_sensitivity():
    frame = shifted(healthy(DAY, 0), "noise", 100, 1, 11)
    assert [meets(diagnose(frame, week(0), sensitivity=own), 100, 1) for own in (0.3, 2)] == [False, True]
    with pytest.raises(ValueError, match="above 0"):
        diagnose(frame, sensitivity=0)


@pytest.mark.parametrize("detector", ["knn", "zscore", "pca"])
def test_another_detector_says_when(detector, reference_for):
    frame = shifted(healthy(2 * DAY, 0), "noise", 100, 3, 80)
    diagnosis = diagnose(frame, reference_for(0), detector=detector)
    strongest = max(diagnosis.incidents, key=lambda one: one.score)
    assert strongest.first_row <= 101 <= strongest.last_row
    assert strongest.evidence[0].metric == "noise"
    assert not np.allclose(diagnosis.scores, diagnose(frame, reference_for(0)).scores)


def test_the_exit_status_and_the_times_in_the_picture(tmp_path):
    frames = {"well": healthy(2 * DAY, 0), "short": healthy(10, 0)[["noise"]]}
    frames |= {"over": shifted(frames["well"], "noise", 99, 9, 50), "on": shifted(frames["well"], "noise", 568, 9, 50)}
    for name, frame in frames.items():
        frame.to_csv(name + ".csv")
    for options, statuses in (
        ([], [0, 0, 0, 0]),
        (["--fail-on=incident"], [0, 3, 1, 1]),
        (["--fail-on=ongoing"], [0, 3, 0, 1]),
    ):
        assert [main(["diagnose", name + ".csv", *options]) for name in frames] == statuses
    assert main(["diagnose", "over.csv", "--picture", "over.svg"]) == 0
    assert "12:00" in (tmp_path / "over.svg").read_text()


def test_a_wide_file():
    values = np.random.default_rng(0).normal(size=(200, 2000))
    values[150:160, 1234] += 40
    (incident,) = diagnose(pd.DataFrame(values, columns=[f"web{n // 4}.m{n % 4}" for n in range(2000)])).incidents
    assert (incident.first_row, incident.last_row, list(incident.components)) == (150, 159, ["web308"])


def test_an_audit_of_data_without_labels(capsys):
    shifted(healthy(DAY, 0), "noise", 100, 9, 50).assign(idle=0.0).to_csv("plain.csv")
    assert main(["audit", "--data", "plain.csv", "--json"]) == 0
    figures = {check["check"]: check["figure"] for check in json.loads(capsys.readouterr().out)}
    assert (figures["suspected anomalies"], figures["constant metrics"]) == (9 / DAY, 1)


@pytest.mark.parametrize(
    ("name", "reference", "expected"),
    [
        ("cpu_pinned", None, [(200, 219)]),
        ("spike", None, [(450, 450)]),
        ("offset_1e12", None, [(1700, 1719)]),
        ("day_healthy", "week", []),
        ("day_long_outage", "week", [(30, 287)]),
        ("day_all_faulty", "week", [(0, 287)]),
        ("day_last_row", "week", [(287, 287)]),
        ("day_noon_drop", "week", [(120, 156)]),
        ("day_frozen", "week", [(120, 180)]),
        ("day_gap", "week", [(119, 120)]),
        ("counters_burst", "counters_week", [(120, 140)]),
        ("counters_reset", "counters_week", []),
    ],
)
def test_the_shared_cases(shared, name, reference, expected):
    folder = shared / "cases/diagnose"
    assert spans(diagnose(folder / f"{name}.csv", reference and folder / f"{reference}.csv")) == expected


def timed(values, first=0):
    """One or more metrics, every five minutes from so many rows after a Monday's midnight."""
    times = pd.Timestamp("2026-03-02") + pd.to_timedelta(5 * (first + np.arange(len(values))), "min")
    return pd.DataFrame(values, times).add_prefix("metric ")


AWKWARD = {
    "rare errors": lambda rng, shape: rng.poisson(0.01, shape),
    "bursts of errors": lambda rng, shape: (rng.random(shape) < 0.03) * rng.geometric(0.5, shape),
    "counter of rare errors": lambda rng, shape: rng.poisson(0.03, shape).cumsum(axis=0),
    "lognormal": lambda rng, shape: rng.lognormal(0, 1.2, shape),
    "pareto": lambda rng, shape: rng.pareto(2, shape),
    "student": lambda rng, shape: rng.standard_t(3, shape),
}


@pytest.mark.parametrize("learnt", [0, 100, 300])
def test_heavy_tails_and_rare_errors_are_healthy(learnt):
    raised = 0
    for seed, draw in enumerate(10 * list(AWKWARD.values())):
        frame = timed(draw(np.random.default_rng(seed), (learnt + 300, 3)))
        raised += bool(diagnose(frame[learnt:], frame[:learnt] if learnt else None).incidents)
    assert raised <= 3


@pytest.mark.parametrize("learnt", [0, 300])
@pytest.mark.parametrize("kind", AWKWARD)
def test_luck_excuses_no_fault_in_them(kind, learnt):
    frame = timed(AWKWARD[kind](np.random.default_rng(0), (learnt + 600, 2)).astype(float))
    reference, frame = frame[:learnt] if learnt else None, frame[learnt:]
    spikes = frame
    for row in (50, 170, 400, 470):
        spikes = shifted(spikes, "metric 0", row, 600 if "counter" in kind else 1, 1e5)
    diagnosis = diagnose(spikes, reference)
    assert all(meets(diagnosis, row, 1) for row in (50, 170, 400, 470))
    lasting = np.full(40, 15.0)
    assert meets(
        diagnose(shifted(frame, "metric 0", 560, 40, lasting.cumsum() if "counter" in kind else lasting), reference),
        560,
        40,
    )


def test_errors_that_come_far_more_often_than_in_the_reference():
    errors = np.zeros(8 * DAY)
    errors[7 * DAY + np.array([5, 40, 90, 160, 200, 270])] = 1
    assert diagnose(timed(errors)[7 * DAY :], timed(errors)[: 7 * DAY]).incidents


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("learnt", [0, 900])
def test_a_heavy_tail_does_not_hide_a_lasting_shift(seed, learnt):
    latency = np.random.default_rng(seed).lognormal(size=learnt + 900)
    latency[-300:] *= 10
    frame = timed(latency)
    (incident,) = diagnose(frame[learnt:], frame[:learnt] if learnt else None).incidents
    assert (incident.first_row, incident.ongoing) == (pytest.approx(600, abs=10), True)
    assert (incident.evidence[0].usual, incident.evidence[0].during) == pytest.approx((1, 10), rel=0.5)


@pytest.mark.parametrize("metric", ["noise", "daily", "skewed"])
@pytest.mark.parametrize("fault", ["zero", "frozen", "blank"])
def test_a_metric_that_is_dead_for_most_of_a_file_is_not_its_own_reference(metric, fault):
    frame = healthy(3 * DAY, 0)
    frame.loc[frame.index[150:], metric] = {"zero": 0, "frozen": frame[metric].iloc[150], "blank": np.nan}[fault]
    (incident,) = diagnose(frame).incidents
    assert (incident.first_row, incident.ongoing, incident.evidence[0].metric) == (150, True, metric)


def test_a_fault_in_one_cycle_has_no_echo_in_the_others():
    assert spans(diagnose(shifted(healthy(3 * DAY + 40, 0), "daily", 0, 80, 500))) == [(0, 79)]


def traffic(days, seed, zone=0):
    """A daily cycle that falls to 40% for the weekend of users so many hours east of the clock."""
    steps = np.arange(days * DAY) + 12 * zone
    level = (100 - 60 * np.cos(2 * np.pi * steps / DAY)) * np.where(steps // DAY % 7 > 4, 0.4, 1)
    return timed(level * np.random.default_rng(seed).normal(1, 0.04, len(steps)))


@pytest.mark.parametrize("zone", [-8, 0, 2, 9])
@pytest.mark.parametrize(("learnt", "days"), [(0, 7), (0, 10), (4, 8), (7, 14)])
def test_a_first_weekend_is_healthy_but_an_outage_in_it_is_not(learnt, days, zone):
    frame = traffic(days, days, zone)
    reference, frame = frame[: learnt * DAY] if learnt else None, frame[learnt * DAY :]
    assert not diagnose(frame, reference).incidents
    noon = (5 - learnt) % 7 * DAY + DAY // 2 - 12 * zone
    frame.iloc[noon : noon + 30] = 0
    assert spans(diagnose(frame, reference)) == [(noon, noon + 29)]


def test_the_calendar_excuses_no_weekday_no_flat_line_and_nothing_that_the_reference_denies():
    frame = traffic(7, 0)
    assert "weekend" in diagnose(frame).notes[0]
    assert diagnose(frame.shift(-2, "D")).incidents
    assert diagnose(shifted(frame, "metric 0", 5 * DAY, 2 * DAY, -0.99 * frame["metric 0"][5 * DAY :])).incidents
    assert diagnose(frame.shift(14, "D"), pd.concat([frame[: 4 * DAY], frame[: 4 * DAY].shift(4, "D")])).incidents


@pytest.mark.parametrize("first", range(0, DAY, 48))
def test_a_reference_of_some_hours_leaves_room_for_the_rest_of_the_day(first):
    reference, frame = healthy(96, 0, first)[["noise", "daily"]], healthy(DAY, 0, first + 96)[["noise", "daily"]]
    assert not diagnose(frame, reference).incidents
    assert spans(diagnose(shifted(frame, "daily", 100, 40, -60), reference)) == [pytest.approx((100, 139), abs=2)]


@pytest.mark.parametrize("detector", ["knn", "iforest", "difference"])
def test_another_detector_neither_flags_noise_nor_misses_a_plain_fault(detector):
    frame = timed(np.random.default_rng(0).normal(size=800))
    assert not diagnose(frame[:400], detector=detector).incidents
    assert spans(diagnose(frame[400:] + 40, frame[:400], detector=detector)) == [(0, 399)]
