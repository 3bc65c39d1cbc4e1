"""Every built-in method, as data. Listing them imports none of them."""

import copy
import math
from difflib import get_close_matches
from itertools import product
from typing import TYPE_CHECKING, Any, TypeAlias

from .causes.methods import CAUSES
from .classical.methods import CLASSICAL, ON_TEST
from .method import Method
from .neural.methods import NEURAL

if TYPE_CHECKING:
    from .base import Detector

OwnDetector: TypeAlias = object
"""An object with `fit` and `score`, a pyod or scikit-learn outlier estimator, a River detector, or a `Detector`."""

MAX_CANDIDATES = 256

_TRIAGE_TUNED_ON = ("asd", "smd", "skab", "jumpstarter", "nab", "cloud-monitoring", "petshop", "nezha", "shad")

METHODS = {
    "random": Method("trivial:Random", "trivial", "", ON_TEST, trivial=True),
    "position": Method("trivial:Position", "trivial", "", ON_TEST, random=False, trivial=True),
    "blanks": Method("trivial:Blanks", "trivial", "", ON_TEST, random=False, trivial=True),
    "zscore": Method("trivial:ZScore", "trivial", "", random=False, trivial=True),
    "difference": Method("trivial:Difference", "trivial", "", ON_TEST, random=False, trivial=True),
    "triage": Method(
        "triage.detector:Triage",
        "telemetry",
        "",
        random=False,
        ours=True,
        smooths=True,
        looks_ahead=True,
        tuned_on=_TRIAGE_TUNED_ON,
        imports=("scipy.fft", "scipy.linalg", "scipy.ndimage"),
    ),
    **CLASSICAL,
    **NEURAL,
    **CAUSES,
}

# Names that stand for several detectors. `shad_paper` is Table 12 of SHAD's paper.
GROUPS = {
    "shad_paper": [
        *("knn", "lof", "hbos", "pca", "kmeans", "iforest", "cblof", "robust_pca", "ocsvm", "mcd", "autoencoder"),
        *("cnn", "lstm_ad", "usad", "omni_anomaly", "timesnet", "fits", "anomaly_transformer"),
    ],
    "classical": list(CLASSICAL),
    "neural": [name for name, method in NEURAL.items() if method.extra == "torch"],
    "pretrained": [name for name, method in NEURAL.items() if method.extra == "pretrained"],
    "trivial": [name for name, method in METHODS.items() if method.trivial and name not in CAUSES],
    "root_cause": list(CAUSES),
}


def list_detectors() -> list[str]:
    """The built-in methods. None of them is imported.

    Returns:
        The names that `get_detector` and `run` know, also of those that need an extra which is not installed.

    Example:
        >>> "knn" in list_detectors()
        True
    """
    return list(METHODS)


def find_method(name: str) -> Method:
    if name not in METHODS:
        nearest = get_close_matches(name.lower(), METHODS, n=1, cutoff=0.5)
        raise ValueError(
            f"unknown detector {name!r}; " + (f"did you mean {nearest[0]!r}?" if nearest else "see `shad list`")
        )
    return METHODS[name]


def candidates(grid: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Every combination of these values of parameters."""
    if not 0 < math.prod(map(len, grid.values())) <= MAX_CANDIDATES:
        raise ValueError(f"a search takes from 1 to {MAX_CANDIDATES} combinations of parameters")
    return [dict(zip(grid, values)) for values in product(*grid.values())]


def get_detector(name: str | OwnDetector, **params: object) -> "Detector":
    """A new, unfitted detector.

    Args:
        name: One of `list_detectors()`, or `pyod:Name`, or your own object with `fit` and `score`.
        **params: Its parameters. Every detector takes `smooth`, `causal`, `scaling` and `seed`. For an object of your
            own, these four are all; give it the others when you make it.

    Returns:
        A `Detector`, with its class's own defaults. A run gives it the protocol's settings instead.

    Example:
        >>> get_detector("knn", n_neighbors=10, smooth=True)
        KNN(n_neighbors=10, smooth=True)
    """
    from .adapters import adapt, find_pyod

    if not isinstance(name, str):
        detector, name = copy.copy(adapt(name)), type(name).__name__
    elif name.startswith("pyod:"):
        own = {key: params.pop(key) for key in list(params) if key not in ("smooth", "causal", "scaling", "seed")}
        kind = find_pyod(name.removeprefix("pyod:"))
        try:
            detector = adapt(kind(**own))
        except TypeError as error:  # a parameter that it lacks, or needs
            raise ValueError(f"cannot make {name}: {error}; see pyod's documentation for its parameters") from error
    elif "(" in name:
        raise ValueError(f"get_detector takes parameters as keywords, and not in the name {name!r}")
    else:
        detector = find_method(name).load(name)()
    if params and (unknown := sorted(set(params) - set(detector.get_params()))):
        raise ValueError(f"{name} has no parameter {unknown[0]!r}; it has {', '.join(detector.get_params())}")
    detector.set_params(**params).check_parameters()
    return detector
