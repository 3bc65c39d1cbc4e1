import evaluate
import numpy as np
import pandas as pd
import pytest
from support import awkward_case, need_module

from shad_datasets.metrics import all_metrics, ndcg, vus_pr, vus_roc

LABELS, SCORES = awkward_case(1)[:2]
OTHER_LABELS, OTHER_SCORES = awkward_case(2)[:2]


@pytest.fixture(autouse=True)
def _beside_the_modules(_own_folder, prepared, monkeypatch):
    monkeypatch.chdir(prepared.parent)


def tensor(values):
    need_module("torch")
    import torch

    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.Series, lambda values: values[:, None], tensor])
@pytest.mark.parametrize("function", [vus_pr, vus_roc])
def test_one_series(function, form):
    result = evaluate.load(function.__name__).compute(predictions=form(SCORES), references=form(LABELS), window=7)
    assert result == {function.__name__: function(LABELS, SCORES, 7)}


def test_precision_is_kept():
    assert evaluate.load("vus_pr").compute(predictions=[1, 1 + 1e-12, 1], references=[0, 1, 0], window=0) == {
        "vus_pr": 1
    }


def test_series_are_never_joined_unasked():
    module, apart = evaluate.load("vus_pr"), [vus_pr(LABELS, SCORES), vus_pr(OTHER_LABELS, OTHER_SCORES)]
    batch = {"predictions": [SCORES, OTHER_SCORES], "references": [LABELS, OTHER_LABELS]}
    assert module.compute(**batch) == {"vus_pr": np.mean(apart)}
    module.add_batch(predictions=SCORES, references=LABELS)
    module.add(prediction=OTHER_SCORES, reference=OTHER_LABELS)
    assert module.compute(per_series=True) == {"vus_pr": apart}
    for start in range(0, len(LABELS), 16):
        module.add_batch(predictions=SCORES[start : start + 16], references=LABELS[start : start + 16])
    assert module.compute(join=True) == {"vus_pr": apart[0]}


def test_one_call_needs_no_cache_file_and_leaves_its_input(tmp_path):
    module, scores = evaluate.load("all_metrics", cache_dir=str(tmp_path)), SCORES.copy()
    at_once = module.compute(predictions=scores, references=LABELS)
    assert not list(tmp_path.rglob("*.arrow*"))
    assert (scores == SCORES).all()
    module.add_batch(predictions=scores, references=LABELS)
    assert list(tmp_path.rglob("*.arrow*"))
    assert module.compute() == at_once


def test_a_last_batch_joins_the_earlier_ones():
    module = evaluate.load("vus_pr")
    module.add_batch(predictions=SCORES, references=LABELS)
    both = module.compute(predictions=OTHER_SCORES, references=OTHER_LABELS, per_series=True)
    assert both == {"vus_pr": [vus_pr(LABELS, SCORES), vus_pr(OTHER_LABELS, OTHER_SCORES)]}


def test_combine():
    combined = evaluate.combine(["vus_pr", "vus_roc"])
    combined.add_batch(predictions=[SCORES], references=[LABELS])
    combined.add(prediction=SCORES, reference=LABELS)
    assert combined.compute(window=3, k=5) == {
        "vus_pr": vus_pr(LABELS, SCORES, 3),
        "vus_roc": vus_roc(LABELS, SCORES, 3),
    }


def test_options_given_to_load_hold_until_compute_overrides_them():
    narrow, given = evaluate.load("vus_pr", window=3), {"predictions": SCORES, "references": LABELS}
    assert narrow.compute(**given) == {"vus_pr": vus_pr(LABELS, SCORES, 3)} != {"vus_pr": vus_pr(LABELS, SCORES)}
    assert narrow.compute(**given, window=7) == {"vus_pr": vus_pr(LABELS, SCORES, 7)}
    both = evaluate.combine([narrow, evaluate.load("vus_roc", window=9)])
    both.add_batch(**given)
    assert both.compute() == {"vus_pr": vus_pr(LABELS, SCORES, 3), "vus_roc": vus_roc(LABELS, SCORES, 9)}
    with pytest.raises(TypeError, match="unknown option 'windw'"):
        evaluate.load("vus_pr", windw=3)


def test_separate_rankings_are_series_of_one_row():
    batch = {"predictions": [[[0.9, 0.1]], [[0.8, 0.2]]], "references": [[[1, 0]], [[0, 1]]], "per_series": True}
    assert evaluate.load("ndcg").compute(**batch) == {"ndcg": [1, 0]}
    assert evaluate.load("root_cause").compute(**batch)["top1"] == [1, 0]


def test_the_whole_set():
    result = evaluate.load("all_metrics").compute(predictions=SCORES, references=LABELS, threshold=0.5)
    assert result == all_metrics(LABELS, SCORES, SCORES > 0.5)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame, tensor])
def test_ndcg(form):
    rng, module = np.random.default_rng(0), evaluate.load("ndcg")
    labels, blame = rng.random((30, 5)) < 0.1, rng.random((30, 5))
    assert module.compute(predictions=form(blame), references=form(labels), k=2) == {"ndcg": ndcg(labels, blame, k=2)}
    module.add_batch(predictions=[form(blame), form(blame[:20, :4])], references=[labels, labels[:20, :4]])
    module.add(prediction=[0.1, 0.9], reference=[0, 1])
    assert module.compute(per_series=True)["ndcg"] == [ndcg(labels, blame), ndcg(labels[:20, :4], blame[:20, :4]), 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"predictions": [0.1, 0.2], "references": [0, 0.7]}, "0 or 1"),
        ({"predictions": [0, 1], "references": [0.1, 0.7]}, "swapped"),
        ({"predictions": [0.1, np.nan], "references": [0, 1]}, "NaN"),
        ({"predictions": [0.1], "references": [0, 1]}, "unequal lengths"),
        ({"predictions": [[1, 2], [1, 2]], "references": [[0, 1], [0, 0]]}, "series 1: .*one class"),
        ({"predictions": [[1, 2], [1, 2]], "references": [0, 1]}, "2 series of predictions but 1"),
        ({"predictions": [0.1, 0.2], "references": [0, 1], "windw": 3}, "unknown option 'windw'"),
        ({}, "nothing to compute"),
        ({"predictions": np.empty((0, 5)), "references": np.empty((0, 5))}, "nothing to compute"),
    ],
)
def test_bad_input_leaves_the_module_usable(arguments, message):
    module = evaluate.load("vus_pr")
    with pytest.raises((ValueError, TypeError), match=message):
        module.compute(**arguments)
    assert module.compute(predictions=SCORES, references=LABELS) == {"vus_pr": vus_pr(LABELS, SCORES)}


def test_root_cause_ranks_components():
    module = evaluate.load("root_cause")
    figures = module.compute(predictions=[0.2, 0.9, 0.4], references=[0, 0, 1], components=["web", "web", "db"])
    assert figures == {"top1": 0, "top3": 1, "mrr": 0.5}
