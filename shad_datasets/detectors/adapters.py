"""Run detectors that were not written for this package."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import check_known
from ..metrics.checks import as_vector, whole_number
from .base import Detector, Evidence, one_of
from .following import Follower
from .inputs import parts_of

SEED_NAMES = ("seed", "random_state")


def _seed_name(detector: Any) -> str | None:
    return next((name for name in SEED_NAMES if name in getattr(detector, "__dict__", ())), None)


class Adapter(Detector):
    """Puts the `wrapped` object under the contract."""

    wrapped: Any = None

    _known_causal = False

    def _fresh(self, copied: Any) -> Any:
        if name := _seed_name(copied):
            setattr(copied, name, self.seed)
        return copied


class Estimator(Adapter):
    """A pyod or scikit-learn outlier estimator, applied to single rows."""

    past_rows = 0

    def _fit(self, values: np.ndarray, lengths: list[int]) -> None:
        from sklearn.base import clone

        self.fitted_ = self._fresh(clone(self.wrapped))
        if hasattr(self.fitted_, "novelty"):
            self.fitted_.novelty = True  # without it, LocalOutlierFactor refuses new rows
        self.fitted_.fit(values.copy())
        self.rows_ = values

    def _examine(self, values: np.ndarray, seen: bool) -> Evidence:
        fitted, own_rows = self.fitted_, values is self.rows_
        if _is_pyod(fitted):
            return Evidence(fitted.decision_scores_ if own_rows else fitted.decision_function(values.copy()), None)
        # scikit-learn scores normality, so the sign turns.
        if own_rows and hasattr(fitted, "negative_outlier_factor_"):
            return Evidence(-fitted.negative_outlier_factor_, None)
        return Evidence(-fitted.score_samples(values.copy()), None)


@dataclass(eq=False)
class _Updating:
    """Has a user's detector score each row, and only then learn from it."""

    model: Any

    def _step(self, row: np.ndarray) -> Evidence:
        scores = as_vector(np.atleast_1d(self.model.score(row.copy())), "scores")
        if len(scores) != 1:
            raise ValueError(
                f"a detector with an update method is given one row at a time, but gave {len(scores)} scores"
            )
        blame = np.array(self.model.attribute(row.copy()), ndmin=2) if hasattr(self.model, "attribute") else None
        self.model.update(row.copy())
        return Evidence(scores.copy(), None if blame is None else lambda: blame)

    def __call__(self, values: np.ndarray) -> Evidence:
        return Evidence.joined([self._step(row) for row in values[:, None]])


class Plain(Adapter):
    """Any object with `fit(list of arrays)` and `score(array)`, and perhaps `attribute` and `fit_score`.

    To stream, it has `past_rows`, the earlier rows that a score needs, or `update(array)`, which learns from a row.
    """

    scaling: str = one_of("none", "metric", "row")

    @property
    def handles_missing(self) -> bool:  # type: ignore[override]
        return bool(getattr(self.wrapped, "handles_missing", False))

    @property
    def past_rows(self) -> int | None:
        declared = getattr(self.fitted_, "past_rows", None)
        return None if declared is None else whole_number(declared, "past_rows", 0)

    @property
    def _updates(self) -> bool:
        return callable(getattr(self.wrapped, "update", None))

    @property
    def _streams(self) -> bool:
        return self._updates or self.past_rows is not None

    def _follower(self, seen: bool) -> Follower:
        return _Updating(copy.deepcopy(self.fitted_)) if self._updates else super()._follower(seen)

    def _fit(self, values: np.ndarray, lengths: list[int]) -> None:
        self.fitted_, self.rows_ = self._fresh(copy.deepcopy(self.wrapped)), values
        self.own_scores_ = None
        if self._fitted_alone and not self.causal and hasattr(self.fitted_, "fit_score"):
            self.own_scores_ = self.fitted_.fit_score(values.copy())
        else:
            self.fitted_.fit([part.copy() for part in parts_of(values, lengths)])

    def _examine(self, values: np.ndarray, seen: bool) -> Evidence:
        known = values is self.rows_ and self.own_scores_ is not None
        scores = self.own_scores_ if known else self.fitted_.score(values.copy())
        attribute = getattr(self.fitted_, "attribute", None)
        return Evidence(as_vector(scores, "scores"), attribute and (lambda: attribute(values.copy())))


@dataclass(eq=False)
class _Learning:
    """Has a River detector score each row, and only then learn from it."""

    model: Any
    names: Sequence[Any]

    def __call__(self, values: np.ndarray) -> Evidence:
        scores = []
        for row in values.tolist():
            features = dict(zip(self.names, row))
            scores.append(self.model.score_one(features))
            self.model.learn_one(features)
        return Evidence(as_vector(scores, "scores"), None)


class River(Adapter):
    """A River detector or pipeline: any object with `score_one(dict)` and `learn_one(dict)`. It is always causal."""

    scaling: str = one_of("none", "metric", "row")
    causal: bool = True

    _known_causal = True

    def _fit(self, values: np.ndarray, lengths: list[int]) -> None:
        self.fitted_, self.keys_ = (
            self._fresh(copy.deepcopy(self.wrapped)),
            self.names_ or range(self.n_metrics_),
        )
        for row in values.tolist():
            self.fitted_.learn_one(dict(zip(self.keys_, row)))

    def _follower(self, seen: bool) -> Follower:
        return _Learning(copy.deepcopy(self.fitted_), self.keys_)

    def _examine(self, values: np.ndarray, seen: bool) -> Evidence:
        return self._follower(seen)(values)


def _is_pyod(detector: Any) -> bool:
    return any(kind.__module__.startswith("pyod.") for kind in type(detector).__mro__)


@cache
def _pyod_modules() -> dict[str, str]:
    """The module of each detector, by its name. Reading the files spares importing those that need torch."""
    spec = find_spec("pyod")
    assert spec is not None and spec.origin is not None, "pyod is a dependency"
    pattern = re.compile(r"^class ([A-Z]\w*)\(\w*(?:Detector|GAAL|LSTM)\w*\)", re.MULTILINE)
    files = sorted(Path(spec.origin).with_name("models").glob("*.py"), reverse=True)
    return {name: file.stem for file in files for name in pattern.findall(file.read_text(encoding="utf-8"))}


def find_pyod(name: str) -> Any:
    """One of pyod's detector classes, such as `LOF`."""
    known = {own.lower(): own for own in _pyod_modules() if not own.startswith("Base")}
    check_known(name.lower(), known, "pyod detector")
    name = known[name.lower()]
    try:
        return getattr(import_module(f"pyod.models.{_pyod_modules()[name]}"), name)
    except ModuleNotFoundError as error:
        raise ImportError(f"pyod's {name} needs the package {error.name}") from None


def adapt(detector: Any) -> Detector:
    """`detector` under the contract."""
    if isinstance(detector, Detector):
        return detector
    own_seed = getattr(detector, _seed_name(detector) or "", None)
    seed = own_seed if isinstance(own_seed, int) else 0
    if _is_pyod(detector) or hasattr(type(detector), "score_samples"):
        return Estimator(wrapped=detector, seed=seed)
    if all(callable(getattr(detector, name, None)) for name in ("fit", "rank_components")):
        from .causes.own import ComponentRanker

        return ComponentRanker(wrapped=detector, seed=seed)
    if all(callable(getattr(detector, name, None)) for name in ("fit", "score")):
        return Plain(wrapped=detector, seed=seed)
    if all(callable(getattr(detector, name, None)) for name in ("learn_one", "score_one")):
        return River(wrapped=detector, seed=seed)
    raise TypeError(f"{type(detector).__name__} is no detector: it needs fit and score, or to be an outlier estimator")
