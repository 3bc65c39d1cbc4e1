"""All that `triage` sees in a series."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from . import replicas
from .blame import SILENCE, Blame
from .hierarchy import Hierarchy, Path
from .norms import Norms
from .roles import Role, read_role
from .services import Services
from .traits import Traits
from .units import Units

_BLIND = 0.8


@dataclass(frozen=True, eq=False)
class Findings:
    """Arrays are `(row, metric)` unless they say otherwise."""

    scores: np.ndarray  # for each row, to rank it by
    alarms: np.ndarray  # to cut incidents by: pooled over nearby rows alone, with each metric's say limited
    cells: np.ndarray  # what each adds to its row's score
    faults: np.ndarray  # its blame, before that is pooled over components
    beyond: np.ndarray  # how far outside the healthy range it lies; over 1 is a plain fault
    blanks: np.ndarray  # those that healthy rows do not explain
    frozen: np.ndarray
    readings: np.ndarray  # the values, with rates for counters
    counters: np.ndarray  # for each metric, whether it is one
    standard: np.ndarray  # the readings in standard units
    levels: np.ndarray  # their moving means
    usual: np.ndarray  # the healthy level in standard units
    noise: np.ndarray  # for each metric, the gap from that which means nothing
    healthy_gaps: np.ndarray  # of some rows of the reference from their usual level; none if there is no reference
    units: Units
    hierarchy: Hierarchy | None
    peers: bool
    period: float | None  # the rows in a cycle
    short: bool  # whether the reference was too short for more than levels and blanks
    first_weekend: bool  # whether a weekend was taken to be quiet, with none to learn that from
    traits: Traits
    norms: Norms | None
    causal: bool
    untried: tuple[int, ...] = ()  # the columns that only the room for hours which the reference lacks lets pass
    alert: int | None = None  # the column of the metric that raised it

    def at(self, rows: np.ndarray) -> "Findings":
        """The same for only these rows."""
        by_row = {name: own for name, own in vars(self).items() if isinstance(own, np.ndarray) and own.ndim == 2}
        del by_row["healthy_gaps"]
        by_row |= {"scores": self.scores, "alarms": self.alarms}
        cut: dict[str, Any] = {name: own[rows] for name, own in by_row.items()}
        return replace(self, **cut)

    @cached_property
    def silence(self) -> dict[Path, np.ndarray]:
        """For each component and row, the share of its own metrics that are blank unexpectedly."""
        if not (hierarchy := self.hierarchy):
            return {}
        shares, counts = {}, np.array([read_role(name)[0] == Role.REQUESTS for name in hierarchy.quantities])
        for path in hierarchy.owners:
            own = np.array(hierarchy.own(path))
            # One that reports no requests has no latency to report. It is idle, and not silent.
            idle = (self.readings[:, own[counts[own]]] == 0).any(axis=1) & (not self.traits.catalogued)
            shares[path] = self.blanks[:, own].mean(axis=1) * ~idle
        if len({path[0] for path in shares}) < 2:
            return shares
        # When nearly all are silent it is the monitoring that failed, which points at none of them.
        seeing = np.mean(list(shares.values()), axis=0) <= _BLIND
        return {path: share * seeing for path, share in shares.items()}

    def _among_replicas(self, hierarchy: Hierarchy, silence: np.ndarray) -> Blame:
        strengths = SILENCE * silence
        if self.peers:
            levels = self.units.restore(np.where(np.isnan(self.readings), np.nan, self.levels))
            noise = self.noise * self.units.deviation
            signs = replicas.peer_strengths(hierarchy, levels, self.units.restore(self.usual), noise)
            # A causal level trails its metric, so a fresh fault would pass for chance.
            strengths += signs if self.causal else replicas.beyond_chance(signs)
        return Blame(hierarchy, strengths, np.sqrt(self.faults.sum(axis=1, dtype=np.float64)))

    @cached_property
    def blame(self) -> Blame | None:
        """None for a series without components."""
        if not (self.hierarchy and self.silence and self.norms):
            return None
        silence = np.transpose(list(self.silence.values()))
        if self.traits.catalogued:
            return self._among_replicas(self.hierarchy, silence)
        norms, gaps = self.norms if self.peers else self.norms._replace(peers=[]), self.standard - self.usual
        services = Services(self.hierarchy, norms, self.readings, self.traits.calls, self.alert)
        beyond = np.where(self.frozen | self.blanks, np.inf, self.beyond)
        strengths = services.strengths(gaps, beyond, silence, self.causal)
        return Blame(self.hierarchy, strengths, 0.1 + 0.9 * services.heed(gaps))

    def attributions(self) -> np.ndarray:
        if not self.blame:
            return self.faults
        # The metrics of a whole cluster show every fault, and are the cause of none.
        return self.blame.attributions(self.faults, unplaced=0.01 if self.traits.catalogued else 2)
