"""Each method against an independent implementation, or its own mechanism."""

import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.cluster import KMeans
from sklearn.covariance import MinCovDet
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.svm import OneClassSVM
from support import need_module, waves

from shad_datasets import get_detector
from shad_datasets.detectors import registry
from shad_datasets.detectors.classical.clustering import find_centres
from shad_datasets.detectors.classical.mmpad import usual_window
from shad_datasets.detectors.inputs import Scale, fill_missing
from shad_datasets.detectors.windows import Windows, centred_means
from shad_datasets.metrics import auc_roc


def cloud(rows, metrics, seed=0):
    return np.random.default_rng(seed).standard_t(5, size=(rows, metrics))


def test_filling_goes_forward_then_backward_then_to_zero():
    values = np.array([[np.nan, 1, np.nan], [2, np.nan, np.nan], [np.nan, 3, np.nan]])
    assert fill_missing(values).tolist() == [[2, 1, 0], [2, 1, 0], [2, 3, 0]]


def test_rounding_noise_is_not_scaled_up():
    values = np.full((1000, 2), [0.1, 0.0095]) + np.random.default_rng(0).choice([0, 1e-17], (1000, 2))
    assert np.abs(Scale.of(values).apply(values)).max() < 1e-12


def test_no_window_crosses_series():
    assert Windows(np.zeros((12, 1)), 3, [5, 2, 5]).starts.tolist() == [0, 1, 2, 7, 8, 9]


@pytest.mark.parametrize("stride", [1, 3, 5])
def test_windows_map_back_to_their_own_rows(stride):
    values = cloud(23, 2)
    windows = Windows(values, 5)
    np.testing.assert_allclose(windows.mean_per_cell(windows.take, stride), values)


def test_means_over_some_windows_and_over_centred_ones():
    windows = Windows(np.zeros((6, 1)), 4)
    assert windows.mean_per_row(np.array([1.0, 3.0]), np.array([0, 2])).tolist() == [1, 1, 2, 2, 3, 3]
    assert centred_means(np.arange(6.0)[:, None], 3)[:, 0].tolist() == [1, 1, 2, 3, 4, 4]


@pytest.mark.parametrize("metrics", [3, 40])
def test_neighbours_agree_with_scikit_learn(metrics):
    train, test = cloud(400, metrics) + 1e4, cloud(100, metrics, 1) + 1e4
    search = NearestNeighbors(n_neighbors=7, algorithm="ball_tree").fit(train)
    knn = get_detector("knn", n_neighbors=7, scaling="none")
    np.testing.assert_allclose(knn.fit_score(train), search.kneighbors()[0].mean(axis=1), rtol=1e-9)
    distances, indices = search.kneighbors(test)
    np.testing.assert_allclose(knn.score(test), distances.mean(axis=1), rtol=1e-9)
    np.testing.assert_allclose(knn.attribute(test), ((test[:, None] - train[indices]) ** 2).mean(axis=1), atol=1e-9)
    theirs = LocalOutlierFactor(7, novelty=True, algorithm="ball_tree").fit(train)
    lof = get_detector("lof", n_neighbors=7, scaling="none")
    np.testing.assert_allclose(lof.fit_score(train), -theirs.negative_outlier_factor_, rtol=1e-8)
    np.testing.assert_allclose(lof.score(test), -theirs.score_samples(test), rtol=1e-8)


def test_hbos_agrees_with_pyod():
    from pyod.models.hbos import HBOS

    train, test = cloud(500, 4).round(1), cloud(300, 4, 1).round(1) * 2
    ours = get_detector("hbos", **registry.METHODS["hbos"].settings["tab"].params).fit(train).score(test)
    assert np.ptp(ours - HBOS(tol=0.1).fit(train).decision_function(test)) < 1e-9


@pytest.mark.parametrize("protocol", ["shad", "tab"])
@pytest.mark.parametrize("name", ["hbos", "iforest"])
@pytest.mark.parametrize(("usual", "jump"), [(0, 50), (0, 1e-3), (7.3, -1), (1e9, 1e9 + 50)])
def test_a_jump_in_a_metric_that_was_flat_is_rare(name, protocol, usual, jump):
    train, test = cloud(500, 4), cloud(300, 4, 1).clip(-1, 1)
    train[:, 2] = test[:, 2] = usual
    test[100:140, 2] = jump
    scores, attribute = get_detector(name, **registry.METHODS[name].settings[protocol].params).fit(train).examine(test)
    assert auc_roc(test[:, 2] == jump, scores) > 0.95
    assert attribute()[100:140].mean(axis=0).argmax() == 2


def test_to_a_forest_a_value_is_rarer_the_further_it_is_outside_the_range():
    train, test = cloud(500, 4), np.outer([20, 40, 80], [1, 0, 0, 0])
    assert (np.diff(get_detector("iforest", window=1).fit(train).score(test)) > 0).all()
    assert np.ptp(get_detector("iforest", window=1, outside="edge").fit(train).score(test)) == 0


@pytest.mark.parametrize("name", ["copod", "ecod"])
def test_the_tail_methods_are_pyods(name):
    train, test = cloud(200, 4) ** 2, cloud(50, 4, 1)
    theirs = getattr(import_module(f"pyod.models.{name}"), name.upper())().fit(train)
    ours = get_detector(name, scaling="none")
    np.testing.assert_allclose(ours.fit_score(train), theirs.decision_scores_)
    np.testing.assert_allclose(ours.score(test), theirs.decision_function(test))
    np.testing.assert_allclose(ours.attribute(test), theirs.O[200:])


@pytest.mark.parametrize("metrics", [3, 40])
def test_neighbours_and_clusters_agree_with_pyod(metrics):
    train, test = cloud(400, metrics), cloud(100, metrics, 1)
    train[:60] += 9
    for name, own in {"knn": {}, "lof": {}, "cblof": {"random_state": 0}}.items():
        theirs = getattr(import_module(f"pyod.models.{name}"), name.upper())(**own).fit(train)
        ours = get_detector(name, **registry.METHODS[name].settings["tab"].params).fit(train)
        np.testing.assert_allclose(ours.score(test), theirs.decision_function(test), rtol=1e-6)


@pytest.mark.parametrize(("share", "place"), [(0.0, 0), (0.7, 2), (1.0, 3)])
def test_mmpad_is_the_kth_neighbour_at_a_quantile_of_the_metrics(share, place):
    values = cloud(150, 4).cumsum(axis=0)
    values[40:70, 1] = 3.0
    windows = np.lib.stride_tricks.sliding_window_view(values, 8, axis=0)
    standard = (windows - windows.mean(axis=2, keepdims=True)) / np.maximum(windows.std(axis=2, keepdims=True), 1e-6)
    alike = np.sort(np.einsum("imt,jmt->ijm", standard, standard) / 8, axis=2)[:, :, place]
    for nearest, row in enumerate(alike):
        for _ in range(3):
            row[max(0, nearest - 4) : nearest + 4] = -np.inf
            nearest = row.argmax()
    ours = get_detector("mmpad", window=8, n_neighbors=3, share=share).fit_score(values)
    np.testing.assert_allclose(ours, Windows(values, 8).mean_per_row(1 - alike.max(axis=1)), atol=1e-5)


@pytest.mark.parametrize(("share", "flat"), [(0.0, 1), (0.7, 8)])
def test_flat_metrics_do_not_decide_mmpads_scores(share, flat):
    values = cloud(150, 3).cumsum(axis=0)
    detector = get_detector("mmpad", window=8, n_neighbors=3, share=share)
    expected = detector.fit_score(values)
    assert not detector.notes_
    np.testing.assert_allclose(detector.fit_score(np.c_[values, np.ones((150, flat))]), expected, atol=1e-6)
    assert "flat metrics" in detector.notes_[0]


def test_mmpad_says_when_it_runs_out_of_neighbours():
    detector = get_detector("mmpad", window=20).fit(cloud(40, 2))
    for _ in range(2):
        assert detector.score(cloud(40, 2)).min() > 0
    assert detector.notes_ == ["too few rows for 15 neighbours; some windows took their last"]
    with pytest.raises(ValueError, match="no neighbour"):
        detector.score(cloud(30, 2))


def test_loops_compile_where_no_cache_can_be_written():
    from shad_datasets.detectors.compiling import compiler

    # numba has no place to cache a function without a file, just as with folders that cannot be written.
    assert compiler()(eval("lambda x: x + 1"))(1) == 2


def test_mmpad_takes_the_period_as_its_window_and_finds_a_fault_that_repeats():
    values = np.sin(2 * np.pi * np.arange(1600) / 80) + 0.05 * cloud(1600, 1)[:, 0]
    assert (usual_window(values), usual_window(np.zeros(500))) == (80, 125)
    values[400:440] = values[1200:1240] = -values[400:440]
    values[1120:1320] = values[320:520]
    nearest, fifth = (get_detector("mmpad", n_neighbors=count).fit_score(values) for count in (1, 5))
    assert nearest[420] < np.median(nearest)
    assert fifth[420] > 10 * np.median(fifth)


@pytest.mark.parametrize("seed", range(5))
def test_kmeans_finds_scikit_learns_clusters(seed):
    points = cloud(600, 5)
    theirs = KMeans(6, random_state=seed, tol=0).fit(points).cluster_centers_
    np.testing.assert_allclose(find_centres(points, 6, seed)[0], theirs, atol=1e-9)


def test_counts_are_capped_with_a_note():
    assert get_detector("cblof").fit(cloud(3, 2)).notes_ == ["n_clusters capped at 3 (from 4)"]
    assert get_detector("kmeans").fit(cloud(6, 2)).notes_ == [
        "window capped at 3 (from 40)",
        "n_clusters capped at 4 (from 10)",
    ]


def test_isolation_forest_agrees_with_scikit_learn():
    points = cloud(1000, 4)
    ours = get_detector("iforest", window=1, n_estimators=600, max_features=1.0).fit_score(points)
    theirs = [-IsolationForest(n_estimators=600, random_state=s).fit(points).score_samples(points) for s in range(3)]
    between_own_seeds = np.abs(theirs - np.roll(theirs, 1, axis=0)).mean()
    assert np.abs(ours - theirs).mean() < 1.25 * between_own_seeds


@pytest.mark.parametrize("metrics", [6, 300])
def test_pca_leaves_what_the_components_do_not_explain(metrics):
    points = cloud(100, metrics)
    centred = points - points.mean(axis=0)
    _, spread, axes = np.linalg.svd(centred, full_matrices=False)
    kept = axes[: np.searchsorted((spread**2).cumsum(), 0.5 * (spread**2).sum()) + 1]
    ours = get_detector("pca", window=1, variance=0.5, scaling="none").fit_score(points)
    np.testing.assert_allclose(ours, ((centred - centred @ kept.T @ kept) ** 2).sum(axis=1))


def test_robust_pca_recovers_the_sparse_part():
    rng = np.random.default_rng(0)
    sparse = 10.0 * (rng.random((200, 60)) < 0.03)
    values = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 60)) + sparse
    detector = get_detector("robust_pca", scaling="none", tolerance=1e-7)
    np.testing.assert_allclose(detector.fit_examine(values).attribute(), sparse, atol=1e-3)
    np.testing.assert_allclose(detector.attribute(values[:50]), sparse[:50], atol=1e-3)


def test_ocsvm_agrees_with_scikit_learn_and_does_not_saturate():
    train, test = cloud(300, 4), cloud(100, 4, 1)
    theirs = -OneClassSVM(nu=0.1, gamma="auto").fit(train).decision_function(test)
    np.testing.assert_allclose(
        get_detector("ocsvm", scaling="none", output="decision").fit(train).score(test), theirs, atol=1e-3
    )
    assert (np.diff(get_detector("ocsvm").fit(train).score(np.ones((3, 4)) * [[100], [200], [300]])) > 0).all()


def test_mcd_ignores_contamination():
    points = np.random.default_rng(0).normal(size=(600, 4)) @ cloud(4, 4)
    points[:80] += 6
    theirs = MinCovDet(support_fraction=0.8, random_state=0).fit(points).dist_
    assert spearmanr(get_detector("mcd", ridge=1e-8).fit_score(points), theirs).statistic > 0.99


@pytest.mark.parametrize("name", ["cnn", "lstm_ad"])
def test_forecasters_do_not_look_ahead(name):
    need_module("torch")
    detector, values = get_detector(name, window=16, epochs=1).fit(waves(300, 0)), waves(100, 1)
    changed = values.copy()
    changed[60:] *= 3
    np.testing.assert_allclose(detector.score(changed)[:60], detector.score(values)[:60], rtol=1e-5)


def test_usads_decoders_pull_against_each_other():
    need_module("torch")
    import torch

    network = get_detector("usad", window=8, epochs=1).fit(waves(300, 0)).network_
    (first, firsts), (second, seconds) = network.objectives(torch.randn(4, 8, 6), epoch=10**6)
    assert first.item() == pytest.approx(-second.item(), rel=1e-3)
    assert set(firsts) & set(seconds) == set(network.encoder.parameters())
    authors = get_detector("usad", window=8, epochs=0, hidden=None).fit(waves(300, 0)).network_
    assert [layer.out_features for layer in authors.encoder[::2]] == [24, 12, 5]


def test_timesnet_scores_do_not_depend_on_the_batch():
    need_module("torch")
    detector, values = get_detector("timesnet", window=16, epochs=1).fit(waves(300, 0)), waves(400, 1)
    values[100:] = np.random.default_rng(0).permutation(values[100:])
    np.testing.assert_allclose(detector.score(values)[:48], detector.score(values[:64])[:48], rtol=1e-3)


def test_the_trainer_stops_early_keeps_the_best_and_leaves_the_global_seed():
    need_module("torch")
    import torch

    state, values = torch.get_rng_state(), cloud(100, 30)
    detector = get_detector("autoencoder", epochs=500, learning_rate=0.03).fit(values)
    assert len(detector.validation_losses_) < 500
    assert detector.score(values[80:]).mean() / 30 == pytest.approx(min(detector.validation_losses_[1:]), abs=2e-4)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("knnn", {}, "did you mean 'knn'"),
        ("IForrest", {}, "did you mean 'iforest'"),
        ("knn", {"k": 3}, "no parameter 'k'.*n_neighbors"),
        ("knn", {"n_neighbors": 0}, "whole number of at least 1"),
        ("knn", {"scaling": "rows"}, "one of metric, row, none"),
    ],
)
def test_mistakes(name, params, message):
    with pytest.raises(ValueError, match=message):
        get_detector(name, **params)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr("shad_datasets.detectors.method.find_spec", lambda _: None)
    with pytest.raises(ImportError, match=r"pip install '\.\[torch\]'"):
        get_detector("usad")


def test_classical_detectors_import_no_torch():
    code = "import sys, shad_datasets as s; s.list_detectors(); s.get_detector('knn'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
    assert len(registry.GROUPS["shad_paper"]) == 18


def test_the_light_detectors_import_nothing_heavy():
    code = (
        "import sys, numpy, shad_datasets as s\n"
        "for name in ('knn', 'lof', 'hbos', 'pca'): s.get_detector(name).fit_score(numpy.random.rand(300, 12))\n"
        "print([name for name in ('sklearn', 'scipy.stats', 'pyod') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_parameters_in_a_name_are_pointed_to_keywords():
    with pytest.raises(ValueError, match="as keywords"):
        get_detector("knn(n_neighbors=3)")


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_a_unit_at_either_end_of_a_floats_range_changes_no_score(unit):
    train, test = waves(200, 0), waves(100, 1)
    expected = get_detector("zscore").fit(train).score(test)
    np.testing.assert_allclose(get_detector("zscore").fit(unit * train).score(unit * test), expected)
