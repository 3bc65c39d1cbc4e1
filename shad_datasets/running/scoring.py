"""Fit and score one method, in a process that runs no other. It is sent values and names, and never a label."""

import bdb
import copy
import pickle
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from ..data.series import Series
from ..detectors.look_ahead import looks_ahead
from ..detectors.registry import METHODS
from ..errors import is_refusal
from ..results.credentials import find_secrets, redact
from ..results.failures import failure
from ..results.rows import Row
from .costs import MemoryMeter
from .provenance import Record, Recorder
from .recipes import BuiltIn, Recipe
from .seeding import networks_in, seed_globals
from .user_modules import Snapshot, watching_imports

_REDRAWN = "its untrained weights were drawn again for the seed; keep_weights = True keeps them"


@dataclass
class Report:
    """What one step gave. A step that failed has an `error` among its columns."""

    columns: Row = field(default_factory=Row)
    scores: Any = None
    attributions: Any = None
    train_scores: Any = None
    loaded: Record | None = None

    @property
    def failed(self) -> bool:
        return "error" in self.columns


class Scorer:
    """`raising` lets an exception of the user's own code through, for a debugger."""

    def __init__(self, users_code: bool, raising: bool = False) -> None:
        self._users_code, self._raising = users_code, raising
        self._recorder, self._memory = Recorder(users_code), MemoryMeter()
        self._snapshots: dict[str, Snapshot] = {}
        self._unfitted: dict[int, Any] = {}
        self._detector: Any = None
        self._seed = 0

    def _imported(self, module: ModuleType) -> None:
        if module.__name__ == "torch":  # imported only now, inside a method, so it was not seeded
            module.manual_seed(self._seed)
        elif module.__name__ in self._snapshots:
            self._snapshots[module.__name__].apply(module)

    @contextmanager
    def _step(self) -> Iterator[Report]:
        """A report to fill in. It gains the memory taken, what was loaded, and the reason if the block fails."""
        report = Report()
        try:
            with watching_imports(self._imported, ["torch"]), self._recorder.watching(), self._memory.watching():
                yield report
        except (Exception, SystemExit) as error:
            if isinstance(error, bdb.BdbQuit) or (self._raising and self._users_code):
                raise
            report.columns, report.scores = failure(error, self._detector), None
            if is_refusal(error) and not self._users_code:
                del report.columns["traceback"]
        report.columns |= self._memory.peaks()
        report.loaded = self._recorder.record()

    def load(self, recipe: Recipe | bytes, seed: int, path: list[str], snapshots: dict[str, Snapshot]) -> Report:
        """Import all that the method needs to be built, which is neither its time nor its memory."""
        sys.path[:] = dict.fromkeys([*path, *sys.path])
        self._snapshots, self._seed = snapshots, seed
        with self._step() as report:
            self._recipe: Recipe = pickle.loads(recipe) if isinstance(recipe, bytes) else recipe
            self._recorder.note_files_named_in(self._recipe.build(seed))
            if isinstance(self._recipe.maker, BuiltIn):
                for module in METHODS[self._recipe.maker.name].imports:
                    import_module(module)
        self._memory = MemoryMeter()
        return report

    def _fresh(self, seed: int) -> Any:
        if seed not in self._unfitted:
            self._unfitted = {seed: self._recipe.build(seed)}
        detector = copy.deepcopy(self._unfitted[seed])
        seed_globals(seed)
        return detector

    def _start_fit(self, seed: int) -> None:
        self._detector, self._seed = None, seed
        self._memory.restart()
        self._detector = self._fresh(seed)

    def _describe_fit(self, cpu_seconds: float) -> Row:
        fitted = getattr(self._detector, "best_", self._detector)
        own = getattr(fitted, "fitted_", fitted)
        weights = (
            {weight for network in networks_in(own) for weight in network.parameters()} if self._users_code else ()
        )
        sizes = [getattr(own, name, None) for name in ("trained_windows_", "n_parameters_")]
        windows, parameters = (int(size) if isinstance(size, int | np.integer) else None for size in sizes)
        return {
            "fit_seconds": self._detector.fit_seconds_,
            "fit_cpu_seconds": cpu_seconds,
            "trained_windows": windows,
            "n_parameters": parameters or sum(weight.numel() for weight in weights) or None,
        }

    def fit(self, seed: int, train: list[Series]) -> Report:
        """Fit a detector and keep it for `score`. The report has its scores on a sample of the training rows."""
        with self._step() as report:
            self._start_fit(seed)
            started = time.process_time()
            detector = self._detector.fit(train)
            report.columns = self._describe_fit(time.process_time() - started)
            report.train_scores = detector.training_scores()
        return report

    def _copy_of_fitted(self) -> Any:
        """A user's detector may learn as it scores. Each series gets it as it was fitted, whichever came before."""
        seed_globals(self._seed)
        if self._users_code:
            with self._memory.discounting(), suppress(Exception):  # it may hold a connection
                return copy.deepcopy(self._detector)
        return self._detector

    def score(self, seed: int, series: Series, alone: bool, explain: bool) -> Report:
        """Score a series with the kept detector or, if `alone`, with one that is fitted on that series."""
        with self._step() as report:
            if alone:
                self._start_fit(seed)
            detector = self._detector if alone else self._copy_of_fitted()
            started, cpu_started = time.perf_counter(), time.process_time()
            evidence = detector.fit_examine(series) if alone else detector.examine(series)
            attributions = evidence.attribute() if explain and evidence.attribute else None
            seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
            fitting = min(detector.fit_seconds_ / seconds, 1) if alone else 0
            report.columns = self._describe_fit(cpu_seconds * fitting) if alone else {}
            redrawn = getattr(self._recipe.maker, "draws_weights", False)
            notes = "; ".join(map(str, [*detector.notes_, *([_REDRAWN] if redrawn else [])]))
            report.columns |= Row(
                score_seconds=seconds * (1 - fitting),
                score_cpu_seconds=cpu_seconds * (1 - fitting),
                notes=redact(notes, find_secrets(detector) if self._users_code else ()) if notes else None,
            )
            report.scores, report.attributions = evidence.scores, attributions
        return report

    def looks_ahead(self, series: Series, alone: bool, scores: np.ndarray) -> bool | None:
        """Whether the `scores` that it just gave this series depend on later rows."""

        def score(prefix: Series) -> Any:
            return self._fresh(self._seed).fit_score(prefix) if alone else self._copy_of_fitted().score(prefix)

        with watching_imports(self._imported):
            return looks_ahead(score, series, scores) if scores.shape == (len(series),) else None
