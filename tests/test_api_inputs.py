"""Input that the docstrings allow, in forms that are easily overlooked."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import toy_source, waves

from shad_datasets import Search, Series, compare, generate_anomalies, get_detector, prepare, publish, run
from shad_datasets.metrics import all_metrics
from shad_datasets.probes.representations import represent

TIMES = pd.date_range("2026-03-01 12:00", periods=3, freq="min", tz="UTC")


@pytest.mark.parametrize(
    "times",
    [TIMES, TIMES.tz_convert("Asia/Tokyo"), TIMES.tz_localize(None), list(TIMES), [one.isoformat() for one in TIMES]],
)
def test_a_series_takes_times_in_any_zone_and_form(times):
    series = Series("a", [1, 2, 3], timestamps=times)
    assert list(series.to_frame().index) == list(TIMES)
    assert series.seconds_per_row() == 60


@pytest.mark.parametrize("times", [TIMES[:2], [1, 2, 3], ["01/02/26"] * 3])
def test_times_that_are_too_few_or_ambiguous_are_refused(times):
    with pytest.raises(ValueError, match="series a: timestamps must"):
        Series("a", [1, 2, 3], timestamps=times)


def test_a_smoothed_search_smooths():
    search = Search(build=lambda params: get_detector("hbos", **params), grid={"n_bins": [5]}, smooth=True)
    expected = get_detector("hbos", n_bins=5, smooth=True).fit(waves(300, 0)).score(waves(100, 1))
    np.testing.assert_array_equal(search.fit(waves(300, 0)).score(waves(100, 1)), expected)


def test_a_mistake_is_named():
    with pytest.raises(ValueError, match="no anomaly type"):
        generate_anomalies([])
    with pytest.raises(ValueError, match="needs both"):
        all_metrics([0, 1], [0, 1], attributions=[[0, 1], [1, 0]])
    with pytest.raises(ValueError, match="unknown representation"):
        represent(toy_source().test[0], "catch-22")


def test_a_tilde_is_the_home_folder(monkeypatch, tmp_path):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    assert prepare("~/data", toy_source(2)) == tmp_path / "home/data/toy"
    assert len(publish("org", "~/data/toy", parts="dataset", dry_run=True)) == 1
    run("zscore", "~/data/toy", out="~/results", workers=0)
    assert list(compare("~/results").table["detector"]) == ["zscore"]
    assert not Path("~").exists()
