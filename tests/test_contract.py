"""What every registered detector must do."""

import copy
import pickle
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from checkpoints import make
from sklearn.base import clone
from support import waves, with_fault

from shad_datasets import list_detectors
from shad_datasets.detectors.look_ahead import looks_ahead
from shad_datasets.detectors.registry import METHODS
from shad_datasets.metrics import auc_roc

TRAIN = [waves(500, 1), waves(400, 2)]
FAULT = slice(180, 192)
TEST = with_fault(waves(300, 3), FAULT, 1)
NAMES = list("abcdef")
# These compare a row with the last few, and so see a fault's edges and not its length.
SEE_ONLY_JUMPS = ["deep_point", "spectral_residual"]
# These judge a row only beside the others of its window, so every window has its high scores. Whether they find the
# planted fault is a matter of the seed, in their authors' code too. Their formulas are checked in test_networks.py.
CONTRASTIVE = [name for name, method in METHODS.items() if method.family == "contrastive"]
# Its training is a contest, with no loss that falls.
NEVER_SETTLES = ["dcdetector"]
# These go by ranks, to which one far value counts no more than each metric's ordinary peaks. pyod's
# own get an AUC-ROC of 0.71 to 0.95 on the planted fault, and place it up to 6 rows early.
BY_RANK = ["copod", "ecod"]
# These rank the causes of a known fault, and give every row the same score.
ONLY_RANK = [name for name, method in METHODS.items() if method.family == "root cause"]


def quick(name, **params):
    return make(name, **params | ({"epochs": 1} if "epochs" in METHODS[name].tiny else {}))


@cache
def fitted(name):
    return make(name).fit([pd.DataFrame(values, columns=NAMES) for values in TRAIN])


@pytest.fixture(params=list_detectors())
def name(request):
    return request.param


def test_a_finite_value_for_each_row_and_cell(name):
    scores, blame = fitted(name).score(TEST), fitted(name).attribute(TEST)
    assert (scores.shape, blame.shape) == ((300,), (300, 6))
    assert np.isfinite(scores).all()
    assert np.isfinite(blame).all()


def test_the_seed_decides_and_refitting_forgets(name):
    first = quick(name, seed=1).fit(TRAIN).score(TEST)
    # Now and then two fits by SciPy's `leastsq` differ from the seventh digit on.
    slack = 1e-4 if name in ("arima", "sarima") else 0
    again = quick(name, seed=1).fit(waves(300, 7, metrics=3)).fit(TRAIN).score(TEST)
    np.testing.assert_allclose(again, first, rtol=0, atol=slack)
    # MCD's random starts all reach the same optimum on data this clean.
    seed_matters = METHODS[name].random and name not in ("mcd", *ONLY_RANK)
    assert np.allclose(quick(name, seed=2).fit(TRAIN).score(TEST), first, rtol=0, atol=slack) != seed_matters


@pytest.mark.parametrize("scaling", ["metric", "row", "none"])
def test_input_is_neither_changed_nor_kept(name, scaling):
    train, test = TRAIN[0] / 1e4, TEST.values / 1e4
    train[5, 0] = test[7, 1] = np.nan
    copies = train.copy(), test.copy()
    detector = quick(name, scaling=scaling).fit([train])
    scores = detector.score(test)
    detector.attribute(test)
    np.testing.assert_array_equal(np.vstack((train, test)), np.vstack(copies))
    train[:] = 0
    np.testing.assert_array_equal(detector.score(test), scores)


def test_pickling_and_cloning(name):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted(name))).score(TEST), fitted(name).score(TEST))
    with pytest.raises(ValueError, match="not fitted"):
        clone(fitted(name)).score(TEST)


@pytest.mark.parametrize("name", SEE_ONLY_JUMPS)
def test_a_planted_spike_is_found_and_blamed(name):
    scores, attribute = make(name).fit_examine(with_fault(waves(300, 3), slice(180, 181), 1))
    assert scores.argmax() in (180, 181)
    assert attribute()[180].argmax() == 1


@pytest.mark.parametrize(
    "name",
    [name for name in METHODS if not METHODS[name].trivial and name not in SEE_ONLY_JUMPS + ONLY_RANK],
)
def test_a_planted_fault_is_found_and_blamed(name):
    evidence = [fitted(name).examine(TEST)]
    if any(setting.fit_on == "test" for setting in METHODS[name].settings.values()):
        # With few clusters, or the fault would get one of its own.
        few = {"n_clusters": 2} if "n_clusters" in make(name).get_params() else {}
        evidence.append(make(name, **few).fit_examine(TEST))
    for scores, attribute in evidence:
        assert attribute()[FAULT].mean(axis=0).argmax() == 1
        if name in CONTRASTIVE:
            continue
        # To an isolation tree, a value far outside the training range is no stranger than the range's edge.
        assert auc_roc(TEST.labels, scores) > (0.7 if name in BY_RANK else 0.8 if name == "iforest" else 0.9)
        assert abs(np.convolve(scores, np.ones(12), "valid").argmax() - FAULT.start) <= (6 if name in BY_RANK else 3)


@pytest.mark.parametrize(
    "name", [name for name, method in METHODS.items() if "epochs" in method.tiny and name not in NEVER_SETTLES]
)
def test_training_helps(name):
    healthy = waves(300, 4)
    untrained, trained = make(name, epochs=0).fit(TRAIN), fitted(name)
    start = untrained.validation_losses_[0]
    assert min(trained.validation_losses_) < start - 0.2 * abs(start)
    if name in CONTRASTIVE:
        return

    def contrast(detector):
        """How much more a series stands out once time and the metrics' relations are shuffled out of it."""
        return (
            detector.score(np.random.default_rng(0).permuted(healthy, axis=0)).mean() / detector.score(healthy).mean()
        )

    assert contrast(trained) > 1.1 * contrast(untrained)


def test_ordinary_oddities(name):
    values = waves(300, 5)
    values[:, 0], values[:, 1], values[:, 2], values[:, 3] = 0.1, values[:, 4], np.arange(300), np.nan
    values[[0, 50, 51, 299], 5] = np.nan
    for train in (values, np.full((300, 6), 0.3), np.arange(300.0), np.full((300, 2), np.nan)):
        detector = quick(name)
        for evidence in (detector.fit_examine(train), detector.examine(np.nan_to_num(train) + 1e9)):
            assert evidence.scores.shape == (300,)
            assert np.isfinite(evidence.scores).all()
            assert np.isfinite(evidence.attribute()).all()


def test_named_columns_are_matched(name):
    frame, detector = pd.DataFrame(TEST.values, columns=NAMES), fitted(name)
    np.testing.assert_array_equal(detector.score(frame[NAMES[::-1]]), detector.score(frame))
    np.testing.assert_array_equal(detector.attribute(frame[NAMES[::-1]])[:, ::-1], detector.attribute(frame))
    with pytest.raises(ValueError, match="lacks the metric a"):
        detector.score(frame.rename(columns={"a": "z"}))
    with pytest.raises(ValueError, match=r"5 metrics, but .* 6"):
        detector.score(TEST.values[:, :5])


def test_a_short_series_is_scored_or_refused(name):
    if getattr(fitted(name), "window", 1) > 3:
        with pytest.raises(ValueError, match="3 rows, fewer than the window"):
            fitted(name).score(TEST.values[:3])
    else:
        assert np.isfinite(fitted(name).score(TEST.values[:3])).sum() == 3


CAUSAL = [name for name, method in METHODS.items() if method.can_be_causal]


@cache
def causal(name):
    """A network trains alike either way, so it is not trained again."""
    if "epochs" in METHODS[name].tiny:
        return copy.copy(fitted(name)).set_params(causal=True)
    return make(name, causal=True).fit([pd.DataFrame(values, columns=NAMES) for values in TRAIN])


def assert_alike(found, expected):
    """Single precision rounds otherwise in batches of another size."""
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4 * np.abs(expected).mean())


def test_it_looks_ahead_as_declared(name):
    # The declaration is for the default horizon, of one row.
    detector = make(name, horizon=1, shot="zero").fit(TRAIN) if "horizon" in METHODS[name].tiny else fitted(name)
    assert looks_ahead(detector.score, TEST, detector.score(TEST)) is METHODS[name].looks_ahead


def test_it_is_causal_as_declared(name):
    if METHODS[name].can_be_causal:
        scores = causal(name).score(TEST)
        assert looks_ahead(causal(name).score, TEST, scores) is False
        if not METHODS[name].trivial and name not in CONTRASTIVE:
            assert scores[FAULT].max() > np.quantile(scores[100 : FAULT.start], 0.95)
    else:
        assert METHODS[name].looks_ahead or name in ONLY_RANK
        with pytest.raises(ValueError, match="cannot be causal: it "):
            make(name, causal=True)


@pytest.mark.parametrize("name", CAUSAL)
def test_a_stream_equals_the_batch_however_the_rows_are_cut(name):
    rng = np.random.default_rng(CAUSAL.index(name))
    for smooth, longest in ((False, 4), (True, 200)):
        values, detector = TEST.values.copy(), copy.copy(causal(name)).set_params(smooth=smooth)
        values[rng.random(values.shape) < 0.01] = values[:3, 2] = values[50:60] = np.nan
        cuts = np.unique([0, 1, 2, *np.cumsum(rng.geometric(1 / longest, 12)).clip(max=300), 185, 186, 300])
        stream, parts, saved_at = detector.stream(), [], rng.choice(cuts[:-1], 2)
        for start, stop in pairwise(cuts):
            stream = pickle.loads(pickle.dumps(stream)) if start in saved_at else stream
            parts.append(stream.examine(values[start:stop]))
        whole = detector.examine(values)
        assert_alike(np.concatenate([part.scores for part in parts]), whole.scores)
        assert_alike(np.concatenate([part.attribute() for part in parts]), whole.attribute())


@pytest.mark.parametrize("name", CAUSAL)
def test_a_stream_does_not_grow(name):
    stream, sizes = causal(name).stream(), []
    for _ in range(2):
        stream.score(TEST)
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[1] < sizes[0] + 100
