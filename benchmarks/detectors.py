"""The cost of SHAD's 18 detectors beside TSB-AD's, on one thread, each trained once.

    python -m benchmarks.detectors PREPARED_FOLDER [DETECTOR ...]

At equal work both sides have TSB-AD's schedule: every training window in batches of 128, for the epochs that it ran on
ASD, and a scored window for every row. At default budgets each has its own, and ours never stops early. Either way, CPU
time is measured on part of the rows and multiplied up: linearly, but for the fitting of OCSVM, which is quadratic.

Sizes are TSB-AD's. What no parameter removes is left in, and counts against us: `autoencoder` validates, `cnn` has a
dense head, `lstm_ad` forecasts 120 rows of a window and not one, `usad` takes two steps for each batch, and
`omni_anomaly` has linked states, flows and a likelihood. Where a network is under 3 times as fast, "Matrix products" is
the share of each side's training that its products would take at this CPU's best rate.
"""

import copy
import sys
import warnings
from collections.abc import Callable
from functools import cache, partial
from time import process_time
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode
from TSB_AD import model_wrapper
from TSB_AD.evaluation.metrics import get_metrics

from examples.tsb_ad import TsbAd, tsb_ad_environment
from shad_datasets import Task, get_detector, grade, load_source
from shad_datasets.detectors.inputs import fill_missing

from .peer import NAMES, unfitted
from .timing import heading, row

BATCH = 128
TRAINING_SHARE = 0.8
# The rows that an epoch is timed on, and the epochs that TSB-AD ran on ASD before stopping.
NETWORKS = {
    "autoencoder": (16_000, 50),
    "cnn": (4_800, 23),
    "lstm_ad": (3_200, 49),
    "usad": (3_200, 10),
    "omni_anomaly": (3_200, 5),
    "timesnet": (1_280, 13),
    "fits": (1_280, 50),
    "anomaly_transformer": (320, 10),
}
# The rows that a fit is timed on, and the power of the rows that its cost grows with.
FITTED_ONCE = {"ocsvm": (8_000, 2), "mcd": (4_000, 1)}
# What lifts the limits of our classical methods.
UNLIMITED: dict[str, dict[str, Any]] = {
    "pca": {"max_windows": None},
    "robust_pca": {"tolerance": 1e-7},
    "ocsvm": {"max_rows": None},
    "mcd": {"max_rows": None},
}
# What gives a network TSB-AD's sizes, where its defaults do not. TSB-AD skips the first of the CNN's three layers.
SAME_SIZES: dict[str, dict[str, Any]] = {"cnn": {"channels": (32, 40)}}


class Cost(NamedTuple):
    """Seconds for the whole study."""

    fit: float
    score: float


class Study(NamedTuple):
    train: np.ndarray
    test: np.ndarray  # one of the test series
    count: int  # of those


def seconds(work: Callable[[], object], budget: float = 0.5) -> float:
    """The CPU time of the fastest call, of as many as fit in `budget` seconds."""
    times: list[float] = []
    while sum(times) < budget:
        started = process_time()
        work()
        times.append(process_time() - started)
    return min(times)


@cache
def best_rate() -> float:
    """Operations a second in a large matrix product."""
    matrix = torch.randn(1024, 1024)
    return 2 * 1024**3 / seconds(lambda: matrix @ matrix)


def product_seconds(work: Callable[[], object]) -> float:
    """The least time that the matrix products of this work could take, those of convolutions and RNNs too."""
    in_place = {torch.ops.aten.addmm_: lambda _, left, right, **options: 2 * left.numel() * right[1]}
    # oneDNN's LSTM would hide its products.
    with torch.backends.mkldnn.flags(enabled=False), FlopCounterMode(display=False, custom_mapping=in_place) as counter:
        work()
    return counter.get_total_flops() / best_rate()


def own_product_seconds(detector: Any) -> float:
    """For each training window, with its share of validation. Double precision keeps clear of our compiled loops."""
    detector = copy.deepcopy(detector)
    network, windows = detector.network_.double(), torch.randn(8, detector._span, detector.n_metrics_).double()
    with torch.no_grad():
        validation = product_seconds(partial(network.eval().loss, windows)) * (1 / TRAINING_SHARE - 1)
    network.train()
    return (product_seconds(partial(detector._step, windows, 2, [])) + validation) / len(windows)


def on_each_series(name: str, study: Study) -> tuple[Cost, Cost, Cost]:
    """TSB-AD's cost, ours at equal work and ours at default budgets, as for the two functions below."""
    theirs = partial(getattr(model_wrapper, f"run_{NAMES[name]}"), **TsbAd(NAMES[name]).params)
    with tsb_ad_environment():
        theirs(study.test[:200])  # imports, and numba's compilation
        peer = seconds(partial(theirs, study.test))
    equal, default = (
        seconds(partial(get_detector(name, **params).fit_score, study.test)) for params in (UNLIMITED.get(name, {}), {})
    )
    return Cost(0, study.count * peer), Cost(0, study.count * equal), Cost(0, study.count * default)


def fitted_once(name: str, study: Study) -> tuple[Cost, Cost, Cost]:
    rows, power = FITTED_ONCE[name]
    sample, growth = study.train[:: len(study.train) // rows][:rows], (len(study.train) / rows) ** power
    # An SVM's support vectors, and so the cost of scoring, grow with its training rows.
    scored = study.count * growth ** (1 - 1 / power)
    theirs, equal, default = unfitted(name, sample.shape[1]), get_detector(name, **UNLIMITED[name]), get_detector(name)
    with tsb_ad_environment():
        peer_fit = seconds(partial(theirs.fit, sample))
        peer = Cost(growth * peer_fit, scored * seconds(partial(theirs.decision_function, study.test)))
    return (
        peer,
        Cost(growth * seconds(partial(equal.fit, sample)), scored * seconds(partial(equal.score, study.test))),
        Cost(seconds(partial(default.fit, study.train)), study.count * seconds(partial(default.score, study.test))),
    )


def peer_network(name: str, train: np.ndarray, test: np.ndarray) -> tuple[float, float, Callable[[], float]]:
    """TSB-AD's seconds for each training window, with its share of validation, and for each scored window.

    The function gives `product_seconds` for each training window.
    """
    model = unfitted(name, train.shape[1])
    fewest = 1 if name == "autoencoder" else 0  # that one cannot do without an epoch
    # Its reconstructing networks take a window for every row, and its forecasters for every row that has a past.
    past = model.window_size if name in ("cnn", "lstm_ad") else 0
    windows = len(train) if name == "autoencoder" else TRAINING_SHARE * len(train) - past  # it holds nothing out

    def fit(epochs: int) -> None:
        model.epochs = model.num_epochs = epochs
        model.fit(train)

    @tsb_ad_environment()
    def products() -> float:
        return (product_seconds(partial(fit, fewest + 1)) - product_seconds(partial(fit, fewest))) / windows

    with tsb_ad_environment():
        # What an epoch adds to setting up. The first call also loads what is needed.
        setting_up = min(seconds(partial(fit, fewest)) for _ in range(2))
        epoch = seconds(partial(fit, fewest + 1), 2) - setting_up
        scoring = seconds(partial(model.decision_function, test))
    return epoch / windows, scoring / (len(test) - past), products


def own_epoch(detector: Any, train: list[np.ndarray]) -> float:
    """Our seconds for each training window, with its share of validation."""
    copy.copy(detector).set_params(epochs=1, windows_per_epoch=2).fit(train)  # loads the compiled loops
    setting_up = seconds(partial(detector.set_params(epochs=0).fit, train))
    return (seconds(partial(detector.set_params(epochs=1).fit, train), 1) - setting_up) / detector.trained_windows_


def network(name: str, study: Study) -> tuple[Cost, Cost, Cost, str]:
    """Also the shares of TSB-AD's training and of ours that matrix products take."""
    rows, epochs = NETWORKS[name]
    test = study.test[: min(rows, len(study.test))]
    peer_training, peer_scoring, peer_products = peer_network(name, study.train[:rows], test)
    windows = epochs * len(study.train) * (1 if name == "autoencoder" else TRAINING_SHARE)
    scored = study.count * len(study.test)

    # Four series to train on and one to validate on, with as many whole windows as TSB-AD takes.
    equal: Any = get_detector(
        name, batch_size=BATCH, windows_per_epoch=None, scoring_stride=1, **SAME_SIZES.get(name, {})
    )
    train, count = np.split(study.train[: 5 * (rows // 5 + equal._span - 1)], 5), int(TRAINING_SHARE * rows)
    training = own_epoch(equal, train)
    shares = ""
    if peer_training < 3 * training:
        shares = f"{peer_products() / peer_training:.0%} and {own_product_seconds(equal) / training:.0%}"
    scoring = seconds(partial(equal.score, test)) / (len(test) + equal._context - equal._span + 1)

    default: Any = get_detector(name)
    budget = default.epochs * default._epoch_size(int(TRAINING_SHARE * len(study.train)))
    default_training = own_epoch(
        default.set_params(windows_per_epoch=min(count, default.windows_per_epoch) // 2), train
    )
    return (
        Cost(windows * peer_training, scored * peer_scoring),
        Cost(windows * training, scored * scoring),
        Cost(budget * default_training, study.count * seconds(partial(default.score, study.test))),
        shares,
    )


def main(data: str, names: list[str]) -> None:
    (task,) = load_source(data).tasks
    series = task.test[7]
    # TSB-AD takes no blanks, so both sides get them filled.
    train = np.concatenate([fill_missing(one.values) for one in task.train])
    study, totals = Study(train, fill_missing(series.values), len(task.test)), np.zeros(3)
    sides = [f"{side} {part}, s" for side in ("TSB-AD", "Ours") for part in ("fit", "score")]
    heading("Detector", *sides, "Ratio at equal work", "Matrix products", "Ours at default budgets, s", "Ratio then")
    for name in names or NAMES:
        measure = network if name in NETWORKS else fitted_once if name in FITTED_ONCE else on_each_series
        theirs, equal, default, *shares = measure(name, study)
        row(
            f"`{name}`",
            *theirs,
            *equal,
            sum(theirs) / sum(equal),
            "".join(shares),
            sum(default),
            sum(theirs) / sum(default),
        )
        totals += sum(theirs), sum(equal), sum(default)

    scores = get_detector("knn").fit_score(series)
    their_grading = seconds(lambda: get_metrics(scores, series.labels.astype(int), 25))
    our_grading = seconds(lambda: grade({series.id: scores}, Task([], [series])))
    grading = np.array([their_grading, our_grading, our_grading]) * study.count * len(names or NAMES)
    heading("", "TSB-AD, s", "Ours at equal work, s", "Ratio", "Ours at default budgets, s", "Ratio")
    parts = {"The detectors": totals, "Grading": grading, "The whole study": totals + grading}
    for label, (theirs, equal, default) in parts.items():
        row(label, theirs, equal, theirs / equal, default, theirs / default)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1], sys.argv[2:])
