"""Rank methods for a new series by how they did on similar ones."""

import copy
from collections.abc import Mapping
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..data.characteristics import CUT_OFFS, MAX_ROWS, characteristics
from ..data.series import Series
from ..detectors.inputs import Scale, fill_missing
from ..errors import check_known
from ..results.recorded import recorded_folder
from ..results.store import load_results

Features: TypeAlias = "Mapping[str, float] | pd.Series"
Rule: TypeAlias = Literal["best overall", "characteristics", "texture", "both"]

NEIGHBOURS = 20
_LEAST_ROWS = 16
_TEXTURE = ("log_metrics", "autocorrelation", "log_kurtosis", "distinct_share")
RULE: Rule = "characteristics"
_KEY = ["dataset", "series"]


class Advice(NamedTuple):
    """Which methods to try first, and what speaks for them.

    Attributes:
        methods: A row for each `detector`, best first: its mean `vus_pr` on the series in `evidence`, its `worst`, its
            `wins`, and the CPU `seconds` and `peak_memory_mb` that one series cost.
        evidence: A row for each recorded series that counts, with its `chance` level, the `best` method on it and that
            one's `vus_pr`. Its `distance` from your series is blank where all series count.
        features: What was measured of your series, by name.

    Example:
        >>> list(recommend(np.random.default_rng(0).normal(size=(200, 3))).evidence)
        ['dataset', 'series', 'distance', 'chance', 'best', 'vus_pr']
    """

    methods: pd.DataFrame
    evidence: pd.DataFrame
    features: dict[str, float]


def texture(series: Series) -> dict[str, float]:
    """How many metrics there are, and how smooth, spiky and finely graded they are. No label goes into it."""
    values = fill_missing(series.values[-MAX_ROWS:])
    found = dict.fromkeys(_TEXTURE, 0.0) | {"log_metrics": float(np.log(values.shape[1]))}
    if (varying := values[:, values.std(axis=0) > 1e-10 * np.abs(values.mean(axis=0))]).size:
        scores = Scale.of(varying).apply(varying)
        found["autocorrelation"] = float(np.mean(scores[1:] * scores[:-1]))
        found["log_kurtosis"] = float(np.log(np.mean((scores**2) ** 2, axis=0)).mean())
        found["distinct_share"] = float(np.mean(np.diff(np.sort(varying, axis=0), axis=0) > 0))
    return found


class Advisor:
    """What `recommend` knows: real results, and the features of the series that they are on.

    Args:
        results: Result rows. Yardsticks, reduced runs and simulated data are left out.
        described: A row for each series, with its `dataset`, its id as `series`, and its `Advisor.features`.

    Example:
        >>> series = Series("mine", np.random.default_rng(0).normal(size=(200, 3)))
        >>> advisor = Advisor.recorded().without("nab")
        >>> len(advisor.advise(series, "texture").evidence)
        20
        >>> advisor.merits(Advisor.features(series)).is_monotonic_decreasing
        True
    """

    # The features in which each rule measures similarity. Without any, all series count.
    RULES: ClassVar[dict[Rule, tuple[str, ...]]] = {
        "best overall": (),
        "characteristics": tuple(CUT_OFFS),
        "texture": _TEXTURE,
        "both": (*CUT_OFFS, *_TEXTURE),
    }

    def __init__(self, results: pd.DataFrame, described: pd.DataFrame) -> None:
        unfit = results[["simulated", "trivial", "reduced"]].any(axis=1)
        rows = results[(results["status"] == "ok") & ~unfit]
        cpu_seconds = rows["fit_cpu_seconds"] + rows["score_cpu_seconds"]
        rows = rows.assign(seconds=cpu_seconds.fillna(rows["fit_seconds"] + rows["score_seconds"]))
        self._cells = rows.groupby([*_KEY, "detector"])[["vus_pr", "seconds", "peak_memory_mb"]].mean().unstack()
        self.vus_pr = self._cells["vus_pr"]
        chance = rows.groupby(_KEY)["vus_pr_chance"].mean().rename("chance")
        self.series = described.set_index(_KEY).join(chance, how="inner")

    @classmethod
    def recorded(cls) -> "Advisor":
        """Read the results that ship with the package.

        Returns:
            The advisor that `recommend` uses.
        """
        folder = recorded_folder() / "tab"
        return cls(load_results(folder), pd.read_csv(folder / "features.csv", dtype={"series": str}))

    @staticmethod
    def features(series: Series) -> dict[str, float]:
        """Describe a series without its labels.

        Args:
            series: Any series.

        Returns:
            All that any rule measures similarity in, by name.
        """
        return characteristics(series)._asdict() | texture(series)

    def without(self, dataset: str) -> "Advisor":
        """Leave out a data set, to see how good the advice would be for it.

        Args:
            dataset: Its name in the results.

        Returns:
            An advisor that has never seen it.
        """
        rest = copy.copy(self)
        rest.series = self.series.drop(dataset, level="dataset")
        return rest

    def _nearest(self, own: Features, rule: Rule) -> pd.DataFrame:
        if not (names := list(self.RULES[rule])):
            return self.series.assign(distance=np.nan)
        gaps = (self.series[names] - [own[name] for name in names]) / self.series[names].std().replace(0, 1)
        return self.series.assign(distance=np.sqrt((gaps**2).mean(axis=1))).nsmallest(NEIGHBOURS, "distance")

    def merits(self, own: Features, rule: Rule = RULE) -> pd.Series:
        """Rank the methods for a series of which only the features are at hand.

        Args:
            own: What `features` gives.
            rule: As for `advise`.

        Returns:
            The mean VUS-PR, best first, of the methods that ran on all the series that count.
        """
        return self.vus_pr.loc[self._nearest(own, rule).index].dropna(axis=1).mean().sort_values(ascending=False)

    def advise(self, series: Series, rule: Rule = RULE) -> Advice:
        """Rank the methods for a series.

        Args:
            series: At least 16 rows. It needs no labels.
            rule: `best overall` counts all recorded series. `characteristics`, `texture` and `both` count the 20 that
                are nearest in those features.

        Returns:
            The methods, and the recorded series that speak for them.
        """
        check_known(rule, self.RULES, "rule")
        if len(series) < _LEAST_ROWS:
            raise ValueError(f"{len(series)} rows are too few to compare; give at least {_LEAST_ROWS}")
        own = texture(series) if set(self.RULES[rule]) <= set(_TEXTURE) else self.features(series)
        nearest = self._nearest(own, rule)
        names, cells = self.merits(own, rule).index, self._cells.loc[nearest.index]
        scores = cells["vus_pr"][names]
        methods = pd.DataFrame(
            {
                "vus_pr": scores.mean(),
                "worst": scores.min(),
                "wins": scores.eq(scores.max(axis=1), axis=0).sum(),
                "seconds": cells["seconds"][names].median(),
                "peak_memory_mb": cells["peak_memory_mb"][names].max(),
            }
        )
        evidence = nearest[["distance", "chance"]].assign(best=scores.idxmax(axis=1), vus_pr=scores.max(axis=1))
        return Advice(methods.reset_index(), evidence.reset_index(), own)
