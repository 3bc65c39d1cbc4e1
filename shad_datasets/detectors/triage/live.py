"""Causal `triage`: from what a reference showed to a follower of one series."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..evidence import Evidence
from . import live_step
from .counters import as_rates
from .findings import Findings
from .live_step import BAND, COURSE, CYCLES, FOUND, KNOWN, LEARNT, RECENT, VIEWS, Knowledge, Memory, Settings
from .model import Model, Recording
from .robust import typical_peak

_REHEARSED_ROWS = 3000


def _known(model: Model, sizes: np.ndarray, settings: Settings) -> np.ndarray:
    known, habits = np.zeros(len(model.weights), KNOWN), model.habits
    weights = model.weights**settings.company
    known["centre"], known["deviation"] = model.units
    known["weight"], known["size"], known["counter"] = weights / weights.mean(), sizes, model.counters
    known["most_repeats"], known["restless"] = model.stillness, model.traits.restless
    known["blank_weight"], known["most_blanks"], known["reported"] = habits
    known["steady_low"], known["steady_high"] = -np.inf, np.inf
    if (spiky := model.healthy.spiky).any():
        low, high, margin = model.healthy.middle
        known["steady_low"][spiky], known["steady_high"][spiky] = (low - margin)[0], (high + margin)[0]
    if "forecast" in model.forecasts:
        known["low"], known["high"] = model.forecasts["forecast"].bounds
    return known


def _bands(model: Model) -> np.ndarray:
    healthy = model.healthy
    single, lasting = healthy.single, healthy.lasting or healthy.single
    by_phase = (healthy.profile, *single, *lasting)
    any_phase = (healthy.expected(None), *single.at_any_phase(), *lasting.at_any_phase())
    bands = np.zeros((len(healthy.profile) + 1, len(model.weights)), BAND)
    for name, own, widest in zip(BAND.names or (), by_phase, any_phase):
        bands[name][:-1], bands[name][-1:] = own, widest
    return bands


def _cycle_axis(profile: np.ndarray) -> np.ndarray:
    """The profile's first principal component, scaled so that the cycle swings along it with a deviation of 1."""
    swings = (profile - profile.mean(axis=0)).astype(np.float64)
    if len(profile) == 1:
        return swings[0]
    axis = np.linalg.svd(swings, full_matrices=False)[2][0]
    return np.asarray(axis / ((swings @ axis).std() + 1e-9))


def _settings(model: Model, settings: Settings) -> Settings:
    """Less the parts that are left out."""
    weights = tuple(0.0 if view in model.without else weight for view, weight in zip(VIEWS, settings.weights))
    settings = settings._replace(weights=weights, far_weight=0.0 if "far" in model.without else settings.far_weight)
    return settings._replace(decay=0.0, background_weight=0.0) if "time" in model.without else settings


class LiveModel:
    """A `Model` that has also followed the end of its reference, so that a stream starts as if it had been running.

    Attributes:
        routine: The height that its alarms reached again and again in those rows.
        floor: The least score of a row with a plain fault, so that an outage stays above the threshold.
    """

    def __init__(self, model: Model, reference: list[Recording], settings: Settings | None = None) -> None:
        self.model, self.settings, self.floor = model, _settings(model, settings or Settings()), 0.0
        healthy, metrics = model.healthy, len(model.weights)
        profile, cyclic = healthy.profile, len(healthy.profile) > 1
        longest = max(reference, key=lambda one: len(one.values))
        end = longest.last(max(_REHEARSED_ROWS, CYCLES * len(profile)))
        standard = model.standard(end.bridged(as_rates(end.values, model.counters)))
        places = healthy.places(standard, end.clock)

        sizes = {view: model.sizes.get(view, np.ones(metrics)) for view in VIEWS}
        if places is not None:
            sizes["cycle"] = (standard - profile[places]).std(axis=0)
        forecast, axis = model.forecasts.get("forecast"), _cycle_axis(profile)
        self.knowledge = Knowledge(
            metrics=_known(model, np.column_stack(list(sizes.values())), self.settings),
            bands=_bands(model),
            forecast=np.array(forecast.weights if forecast else np.empty((0, metrics)), np.float64, order="C"),
            relations=np.array(
                model.relations.weights if model.relations else np.empty((0, metrics)), np.float64, order="C"
            ),
            axis=axis,
            shape=np.tile(profile @ axis, 2),
            period=float(healthy.period.rows) if cyclic and healthy.period else 1.0,
        )
        learnt, course = np.zeros(metrics, LEARNT), np.zeros(1, COURSE)
        learnt["square"] = self.knowledge.metrics["size"] ** 2
        course["position"] = (0 if places is None else places[0]) - 1
        self._start = Memory(course, learnt, self._no_rows(), self._usual_cycles(), np.zeros(len(profile)))

        rehearsal = self.follower()
        _, (_, alarms) = rehearsal.take(np.array(end.values, order="C"))
        self.routine = float(typical_peak(alarms[:, None])[0])
        reached, course = rehearsal.memory.course[0], np.zeros(1, COURSE)
        # Until its rows say otherwise, a stream goes on from where the reference ended.
        course["position"] = reached["position"] + reached["shift"]
        course["nearby"] = reached["nearby"]
        course["background"] = course["calm_background"] = reached["calm_background"]
        self._start = rehearsal.memory._replace(course=course, recent=self._no_rows(), misfits=np.zeros(len(profile)))

    def _no_rows(self) -> np.ndarray:
        recent = np.zeros(len(self.model.weights), RECENT)
        recent["reading"] = recent["total"] = np.nan
        return recent

    def _usual_cycles(self) -> np.ndarray:
        return np.repeat(self.model.healthy.profile[:, :, None], CYCLES, axis=2).astype(np.float32)

    def follower(self, seen: bool = False) -> "LiveFollower":
        """For a new series or, if `seen`, for the reference itself, whose last cycles must not be their own guide."""
        memory = copy.deepcopy(self._start)
        if seen:
            memory = memory._replace(cycles=self._usual_cycles())
            memory.learnt["drift"] = 0
        return LiveFollower(self, memory)

    def findings(self, found: np.ndarray, pooled: np.ndarray) -> Findings:
        """From what `LiveFollower.take` gave."""
        arrays: dict[str, Any] = {name: np.ascontiguousarray(found[name]) for name in FOUND.names or ()}
        return self.model.findings(causal=True, scores=pooled[0], alarms=pooled[1], **arrays)


@dataclass(eq=False)
class LiveFollower:
    live: LiveModel
    memory: Memory
    interval: float | None = None  # the seconds between the reference's rows

    def skip(self, rows: float, following: np.ndarray) -> None:
        """Let so many rows go by unseen, before the `following` one."""
        model, recent = self.live.model, self.memory.recent
        self.memory.course["position"] += rows
        recent["age"] += max(rows, 0)
        if abs(rows) >= live_step.RECENT_ROWS / 2:
            # The rows before the break forecast nothing, so the first after it stands in for them.
            known = ~(np.isnan(following) | model.counters)
            recent["standard"][known] = model.units.apply(following[None])[0, known, None]

    def forget_totals(self) -> None:
        """Let each counter start afresh, so that the next row has no rate."""
        self.memory.recent["total"] = np.nan

    def limit_drift(self) -> None:
        """Let the healthy range move by no more than its margin, so that a slow leak shows in the end."""
        margin, learnt = self.live.knowledge.bands[-1]["lasting_margin"], self.memory.learnt
        learnt["drift"] = learnt["drift"].clip(-margin, margin)

    def take(self, values: np.ndarray, elapsed: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """What is found in each cell of the next rows, and their scores and alarms. See `live_step.advance`."""
        live, found, pooled = self.live, np.empty(values.shape, FOUND), np.empty((2, len(values)))
        live_step.advance(values, elapsed, live.knowledge, self.memory, live.settings, live.floor, found, pooled)
        return found, pooled

    def set_clock(self, seconds: float, elapsed: float) -> None:
        """Give the time of the next row, which comes `elapsed` rows later. It tells the phase of a daily cycle."""
        healthy, course = self.live.model.healthy, self.memory.course
        interval, start = healthy.clock
        if healthy.period and healthy.period.by_clock and interval and start is not None:
            course["position"] = round((seconds - start) / interval) - elapsed
            course["shift"], course["by_clock"] = 0, True

    def __call__(self, values: np.ndarray) -> Evidence:
        found, pooled = self.take(values)
        return Evidence(pooled[0], lambda: self.live.findings(found, pooled).attributions())
