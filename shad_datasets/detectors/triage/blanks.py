"""Which blank cells are evidence."""

from typing import NamedTuple

import numpy as np

from ...metrics.events import find_events

_ORDINARY_SHARE = 0.02
_MOST_ORDINARY_ROWS = 20
_OUTAGE_WEIGHT = 0.2


class BlankHabits(NamedTuple):
    """For each metric: what a blank weighs, how long a run of them must be to count, and if it ever has a value."""

    weights: np.ndarray
    ordinary_rows: np.ndarray
    reported: np.ndarray

    @classmethod
    def of(cls, blank: np.ndarray, excused: np.ndarray, alone: bool) -> "BlankHabits":
        """From healthy rows. A series judged `alone` may hold the fault, so a metric's longest outage is left out."""
        shares, longest = np.zeros((2, blank.shape[1]))
        for column in np.flatnonzero(blank.any(axis=0)):
            runs = find_events(blank[:, column])
            # A metric that starts to report late has had no outage.
            outages = runs.lengths * (runs.starts > 0)
            lengths = np.delete(runs.lengths, outages.argmax()) if alone and outages.max() >= 3 else runs.lengths
            shares[column], longest[column] = lengths.sum() / len(blank), lengths.max(initial=0)
        weights = np.log(_ORDINARY_SHARE / (shares + 1e-4)) / np.log(_ORDINARY_SHARE / 1e-4)
        ordinary = np.where(longest > 0, np.minimum(2 * longest + 2, _MOST_ORDINARY_ROWS), 0)
        return cls(np.where(excused, 0, weights.clip(0, 1)).astype(np.float32), ordinary, ~blank.min(axis=0))

    def minding_outages(self, excused: np.ndarray) -> "BlankHabits":
        """The same, but a long run counts even in a metric that is often blank, if that is only ever briefly."""
        brief = (self.weights == 0) & (self.ordinary_rows < _MOST_ORDINARY_ROWS) & ~excused
        return self._replace(
            weights=np.where(brief, np.float32(_OUTAGE_WEIGHT), self.weights),
            ordinary_rows=np.where(brief, _MOST_ORDINARY_ROWS, self.ordinary_rows),
        )

    def unexpected(self, blank: np.ndarray) -> np.ndarray:
        """Each blank's weight."""
        weights = blank * self.weights
        for column in np.flatnonzero(self.ordinary_rows * weights.any(axis=0)):
            ordinary = int(self.ordinary_rows[column])
            for start, stop in zip(*find_events(blank[:, column])):
                if stop - start <= ordinary:
                    weights[start:stop, column] = 0
        return weights
