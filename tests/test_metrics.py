import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, ndcg_score, roc_auc_score
from support import awkward_case

from shad_datasets import metrics
from shad_datasets.metrics import NotScorableError, all_metrics, buffers, find_threshold, ndcg, volume, vus_pr, vus_roc

CASES = json.loads((Path(__file__).parent / "data" / "metric_cases.json").read_text(encoding="utf-8"))["cases"]
TWO_CLASS = [case for case in CASES if len(set(case["labels"])) == 2]
ONE_CLASS = [case for case in CASES if case not in TWO_CLASS]
TSB_AD_KEYS = {"VUS-PR": "vus_pr", "VUS-ROC": "vus_roc", "AUC-PR": "auc_pr", "AUC-ROC": "auc_roc"}
TAB_KEYS = {
    "Acc": "accuracy",
    **{
        f"{short}{letter}": f"{kind}{name}"
        for short, kind in (("", ""), ("R-", "range_"), ("Aff-", "affiliation_"))
        for letter, name in (("P", "precision"), ("R", "recall"), ("F1", "f1"))
    },
    "A-P": "auc_pr",
    "A-R": "auc_roc",
    "R-A-P": "tab_range_auc_pr",
    "R-A-R": "tab_range_auc_roc",
    "V-PR": "tab_vus_pr",
    "V-ROC": "tab_vus_roc",
}
SCORE_METRICS = [metrics.vus_pr, metrics.vus_roc, metrics.auc_pr, metrics.auc_roc, all_metrics]


def name(case):
    return case["name"]


def test_all_reference_cases_are_present():
    assert (len(TWO_CLASS), len(ONE_CLASS)) == (39, 3)


@pytest.mark.parametrize("summing", [buffers.soft_mass, buffers.sum_directly, buffers.sum_by_series])
@pytest.mark.parametrize("case", TWO_CLASS, ids=name)
def test_reference_values(case, summing, monkeypatch):
    monkeypatch.setattr(volume, "soft_mass", summing)
    ours = all_metrics(case["labels"], case["scores"], case["prediction"], window=case["window"])
    assert set(ours) ^ set(metrics.METRIC_KEYS) == {"ndcg", "top1", "top3", "mrr", "pa_f1_chance"}
    for tool, keys in (("tsb_ad", TSB_AD_KEYS), ("tab", TAB_KEYS)):
        for key, expected in case[tool].items():
            if expected is not None:
                assert ours[keys[key]] == pytest.approx(expected, abs=1e-9), (tool, key)
    assert vus_pr(case["labels"], case["scores"], window=case["window"]) == ours["vus_pr"]
    assert vus_roc(case["labels"], case["scores"], window=case["window"]) == ours["vus_roc"]


@pytest.mark.parametrize("function", SCORE_METRICS)
@pytest.mark.parametrize("case", ONE_CLASS, ids=name)
def test_one_class_raises(case, function):
    with pytest.raises(NotScorableError, match="one class"):
        function(case["labels"], case["scores"])


@pytest.mark.parametrize("seed", range(100))
def test_properties(seed):
    labels, scores, predictions, window = awkward_case(seed)
    for array in (labels, scores, predictions):
        array.flags.writeable = False
    values = all_metrics(labels, scores, predictions, window)
    shares = values | {"delay": values["delay"] / len(labels), "false_alarms": values["false_alarms"] / 1000}
    assert all(0 <= value <= 1 for key, value in shares.items() if predictions.any() or key != "affiliation_precision")
    # PATE's reference places thresholds between two scores, so it sees a little more than their order.
    bent = all_metrics(labels, np.exp(scores / 4) * 7 - 3, predictions, window) | {"pate": values["pate"]}
    assert bent == pytest.approx(values, nan_ok=True)
    assert values["auc_pr"] == pytest.approx(average_precision_score(labels, scores), abs=1e-12)
    assert values["auc_roc"] == pytest.approx(roc_auc_score(labels, scores), abs=1e-12)


@pytest.mark.parametrize("seed", range(30))
def test_block_size_and_summation_do_not_matter(seed, monkeypatch):
    case = awkward_case(seed)
    expected = all_metrics(*case)
    monkeypatch.setattr(volume, "_BLOCK_CELLS", 750)
    for summing in (buffers.sum_directly, buffers.sum_by_series):
        monkeypatch.setattr(volume, "soft_mass", summing)
        assert all_metrics(*case) == pytest.approx(expected, abs=1e-10, nan_ok=True)


@pytest.mark.parametrize("seed", range(30))
def test_every_threshold_equals_a_grid_finer_than_the_series(seed):
    labels, scores, _, window = awkward_case(seed)
    for function in (vus_pr, vus_roc):
        dense = function(labels, scores, window, thresholds=3 * len(labels))
        assert function(labels, scores, window, thresholds="all") == pytest.approx(dense, abs=1e-10)


def test_every_threshold_sees_an_event_that_the_grid_misses():
    labels = np.zeros(100_000)
    labels[500:510] = 1
    scores = labels + np.linspace(0, 0.5, len(labels))
    assert vus_pr(labels, scores, thresholds="all") == pytest.approx(1)
    assert vus_pr(labels, scores) < 0.2


@pytest.mark.parametrize("function", SCORE_METRICS)
@pytest.mark.parametrize(
    ("labels", "scores", "message"),
    [
        ([0, 1, 0], [0.1, np.nan, 0.3], "NaN or infinite.*row 1"),
        ([0, 1, 0], [0.1, 0.2, np.inf], "NaN or infinite.*row 2"),
        ([0, 1, 0], [0.1, None, 0.3], "NaN or infinite.*row 1"),
        ([0, 1, 0], [0.1, 0.2], "3 labels but 2 scores"),
        ([0.1, 0.7, 0.2], [0, 1, 0], "swapped"),
        ([0, 2, 0], [0.1, 0.2, 0.3], "row 1 holds 2"),
        ([0, np.nan, 1], [0.1, 0.2, 0.3], "row 1 holds nan"),
        ([[0, 1], [1, 0]], [[0.1, 0.2], [0.3, 0.4]], "one series"),
        ([0, 1], ["a", "b"], "real numbers"),
        ([], [], "no rows"),
    ],
)
def test_bad_input_says_why(function, labels, scores, message):
    with pytest.raises(ValueError, match=message):
        function(labels, scores)


@pytest.mark.parametrize("window", [-1, 2.5, "25", True, 10**9])
def test_bad_window(window):
    with pytest.raises(ValueError, match="window must be"):
        vus_pr([0, 1], [0.1, 0.2], window)


def test_silence_earns_no_f1():
    values = metrics.label_metrics([0, 1, 1, 0], [0, 0, 0, 0])
    assert np.isnan(values["affiliation_precision"])
    assert values["f1"] == values["range_f1"] == values["affiliation_f1"] == 0


@pytest.mark.parametrize("seed", range(40))
def test_ndcg_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    relevant = rng.permutation(np.arange(30) < rng.integers(1, 30))
    scores = rng.integers(0, rng.choice([1, 3, 1000]), 30)
    for ours, theirs in (("relevant", relevant.sum()), ("all", None), (5, 5), (99, 99)):
        assert ndcg(relevant, scores, k=ours) == pytest.approx(ndcg_score([relevant], [scores], k=theirs), abs=1e-12)


def test_ndcg_ranks_each_segment_on_its_own():
    labels = [[1, 0, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 1]]
    attributions = [[3, 0, 0], [3, 0, 0], [3, 8, 0], [0, 0, 99], [0, 1, 1], [0, 1, 1]]
    assert ndcg(labels, attributions) == 1
    assert ndcg(labels, attributions, pooling="max") == 0.5
    assert metrics.ndcg_chance(labels) == pytest.approx((1 / 3 + 2 / 3) / 2)


@pytest.mark.parametrize(
    ("labels", "attributions", "message"),
    [
        ([0, 0], [1, 2], "one class"),
        ([1, 1], [1, 2], "one class"),
        ([0, 1], [1, 2, 3], "shape"),
        ([0, 1], [1, np.nan], "NaN"),
        ([0.3, 0.2], [1, 0], "swapped"),
    ],
)
def test_bad_ndcg_input(labels, attributions, message):
    with pytest.raises(ValueError, match=message):
        ndcg(labels, attributions)


def test_random_scores_land_near_the_chance_level():
    labels = np.zeros(1030)
    labels[300:390] = 1
    rng = np.random.default_rng(0)
    mean = np.mean([vus_pr(labels, rng.random(len(labels))) for _ in range(200)])
    assert mean == pytest.approx(metrics.vus_pr_chance(labels), abs=0.01)


def test_threshold_rules():
    scores, train = [1, 2, 3, 4, 100], np.arange(101)
    assert find_threshold(scores, train_scores=train) == ("train_p99", 99)
    assert find_threshold(scores) == ("test_3mad", pytest.approx(3 + 3 * 1.4826))
    for ones in range(1, 10):
        alarms = np.arange(10) < ones
        assert all_metrics(alarms, alarms)["f1"] == 1
    assert find_threshold(scores, 7) == ("fixed", 7)
    with pytest.raises(ValueError, match="needs training scores"):
        find_threshold(scores, "train_p99")
    with pytest.raises(ValueError, match="unknown threshold rule"):
        find_threshold(scores, "best")


def test_oracle_finds_the_true_ratio():
    scores = np.arange(1000)
    assert metrics.oracle_metrics(scores >= 950, scores)["oracle_f1"] == 1


def test_import_is_light():
    code = "import sys, shad_datasets.metrics; print({'pandas', 'datasets', 'torch', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
