"""The catalog, the registry, the readers and the simulator."""

import csv
import os
import shutil
from collections import Counter
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from support import need

from shad_datasets import load_series, load_source
from shad_datasets.data.shad.annotations import read_annotation
from shad_datasets.data.shad.catalog import CATALOG, NAMES, component_columns, current_name
from shad_datasets.data.shad.experiments import experiments
from shad_datasets.data.simulate import simulate
from shad_datasets.metrics import ndcg, ndcg_chance

DISK = "Dataset/Single Disk/1773343796.csv"


def test_catalog():
    assert Counter(metric.level for metric in CATALOG) == {"platform": 17, "s3": 13, "server": 57, "device": 84}
    assert component_columns(1, "g2disk01") == [89, 110, 131, 152]
    assert len(component_columns(3)) == 47


def test_legacy_names():
    assert current_name("s1-root-disk_read_bytes") == "store2-root-disk_read_bytes"
    assert current_name("label_s0-errors_sent") == "label_store1-errors_sent"
    assert current_name("s3_errors_5xx") == "s3_errors_5xx"


def test_registry():
    runs = experiments().values()
    assert sorted(Counter(run.group for run in runs).values()) == [10, 11, 11, 11, 14, 16, 16, 17, 26, 83]
    flags = Counter(flag for run in runs for flag in run.flags)
    assert (flags["permanent_disk_loss"], flags["unplanned_crash"], flags["broken_telemetry"]) == (8, 2, 16)
    single_disk = [run.id for run in runs if run.group == "Single Disk" and run.fold == "dev"]
    assert single_disk == ["1773343796", "1773603342"]


def test_registry_agrees_with_the_real_labels(shared):
    for row in pd.read_csv(shared / "shad" / "labels.csv", dtype={"id": str}).itertuples():
        run = experiments()[row.id]
        assert (run.group, "broken_telemetry" in run.flags) == (row.group, row.broken_telemetry)
        columns = {column for fault in run.faults for column in component_columns(fault.store, fault.disk)}
        if "labels_conflict_with_registry" not in run.flags:
            assert len(columns) == row.n_labeled_dimensions
            assert 0 <= min(fault.onset_minutes for fault in run.faults) + 5 - int(row.segments.split("-")[0]) <= 65


@pytest.mark.parametrize(
    ("id", "events"),
    [
        ("1773343796", [(210, 90, 1, "g2disk01", None)]),
        (
            "1773429588",
            [(240, None, 1, "g1disk01", None), (248, 30, 2, "g1disk02", None), (260, 55, 3, "g2disk01", None)],
        ),
        ("1774026268", [(480, 180, 2, None, "1000ms")]),
        ("1774656169", [(360, 60, 1, None, None)]),
    ],
)
def test_real_annotations(shared, id, events):
    read = read_annotation(shared / "shad" / "excerpts" / "Annotations" / f"{id}.xml", id)
    assert [astuple(event)[:5] for event in read.annotation.events] == events
    assert (read.id, read.simulated, read.unknown_elements) == (id, False, set())


def test_entities_are_never_read(tmp_path):
    (tmp_path / "secret").write_text("classified")
    path = tmp_path / "1.xml"
    path.write_text(
        f'<!DOCTYPE d [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]><dataset><id>&e;</id></dataset>'
    )
    with pytest.raises(ValueError, match="DOCTYPE"):
        read_annotation(path, "1.xml")


def test_launch_labels_line_up_with_the_fault(release):
    (series,) = (one for one in load_series(release) if one.group == "Single Disk")
    blank = np.isnan(series.values[:, NAMES.index("store1-g2disk01-disk_read_bytes")])
    assert np.count_nonzero(blank != series.other_labels["launch"].labels) <= 4
    assert np.count_nonzero(blank != series.labels) >= 14
    np.testing.assert_array_equal(
        series.other_labels["launch"].dimension_labels.any(axis=1), series.other_labels["launch"].labels
    )


def test_columns_are_selected_by_name(small_release):
    before = load_source(small_release).fingerprint
    frame = pd.read_csv(small_release / DISK, dtype=str)
    frame[frame.columns[::-1]].to_csv(small_release / DISK, index=False)
    assert load_source(small_release).fingerprint == before


def test_surprises_are_flags(small_release):
    frame = pd.read_csv(small_release / DISK, dtype=str)
    frame.assign(extra=1, label=1).iloc[[1, 0, *range(2, 500)]].to_csv(small_release / DISK, index=False)
    xml = small_release / "Annotations" / "1773343796.xml"
    xml.write_text(xml.read_text().replace("<type>Disk", "<mood/><type>Server"))
    assert set(load_series(small_release, "anomalous")[0].flags) == {
        "unexpected_row_count",
        "unordered_timestamps",
        "unknown_columns",
        "unknown_xml_elements",
        "label_is_not_union",
        "annotation_conflicts_with_group",
    }


def test_a_lone_simulated_file_stays_marked(release, tmp_path):
    (tmp_path / "lone" / DISK).parent.mkdir(parents=True)
    shutil.copy(release / DISK, tmp_path / "lone" / DISK)
    source = load_source(tmp_path / "lone")
    assert (source.simulated, source.name) == (True, "shad-simulated")


def test_simulation_has_legacy_names_and_is_seeded(release, tmp_path):
    with max((release / "Dataset" / "Nominal").iterdir()).open() as file:
        assert "s0-errors_sent" in next(csv.reader(file))
    assert (simulate(tmp_path / "again", 2) / DISK).read_bytes() == (release / DISK).read_bytes()


def test_chance_levels_of_the_full_simulation(tmp_path):
    need(os.environ.get("SHAD_TEST_ALL"), "slow; set SHAD_TEST_ALL=1")
    expected = {"Single Disk": 0.023, "Simultaneous Disk": 0.070, "Asynchronous Disk": 0.051}
    expected |= {"Simultaneous SNode": 0.589, "Asynchronous SNode": 0.424}
    series, rng = load_series(simulate(tmp_path / "full")), np.random.default_rng(0)
    assert len(series) == 215
    assert {flag for one in series for flag in one.flags if "conflict" in flag or "unexpected" in flag} == set()
    for group in {one.group for one in series} - {"Nominal"}:
        labels = [one.dimension_labels for one in series if one.group == group]
        chance = np.mean([ndcg_chance(one) for one in labels])
        assert chance == pytest.approx(expected.get(group, 0.275), abs=0.03), group
        drawn = np.mean([ndcg(one, rng.random(one.shape)) for one in labels for _ in range(20)])
        assert drawn == pytest.approx(chance, abs=0.02), group
    shutil.rmtree(tmp_path / "full")


def write_smd(folder, causes):
    for part, text in {
        "train": "1,2\n3,4\n",
        "test": "1,2\n" * 5,
        "test_label": "0\n1\n1\n0\n0\n",
        "interpretation_label": causes,
    }.items():
        (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / part / "m.txt").write_text(text)
    return folder


@pytest.mark.parametrize("causes", ["1-2:2\n", "1-3:2\r\n\r\n"])
def test_smd_events_take_their_extent_from_the_labels(tmp_path, causes):
    (series,) = load_series(write_smd(tmp_path / "d", causes), "test")
    assert series.dimension_labels.tolist() == [[0, 0], [0, 1], [0, 1], [0, 0], [0, 0]]


def test_smd_metric_out_of_range(tmp_path):
    with pytest.raises(ValueError, match=r"m\.txt: line 1 .* 1 to 2"):
        load_series(write_smd(tmp_path / "d", "1-2:3\n"))
