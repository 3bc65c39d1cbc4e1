"""From one series' labels and a method's output to its figures. It needs NumPy alone, so graders start quickly."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import xxhash

from ..data.series import LabelSet, Series
from ..detectors.smoothing import CausalSmoother, smooth_scores
from ..errors import check_known
from ..metrics import METRIC_KEYS, NotScorableError, all_metrics, chance_levels, find_threshold, oracle_metrics, vus_pr
from ..metrics.causes import mean_cause_metrics
from ..metrics.checks import as_numbers, as_vector, finite, whole_number
from ..metrics.detection import DEFAULT_WINDOW
from ..metrics.explanation import POOLINGS, Cutoff, check_options, mean_ndcg, pool_segments
from ..metrics.thresholds import ORACLE_METRICS, check_rule, score_quantiles
from ..metrics.volume import REFERENCE_THRESHOLDS, Thresholds
from .blame import reduce_blame
from .rows import Pool, Row

REFERENCE_VUS = f"vus_pr_{REFERENCE_THRESHOLDS}"
# The figures on a series' main labels. A further label set repeats most of them behind its prefix.
METRIC_COLUMNS = (
    *METRIC_KEYS,
    "smoothed_vus_pr",
    *(f"oracle_{key}" for key in ORACLE_METRICS),
    *(f"{key}_chance" for key in METRIC_KEYS),
)
NO_LABELS = "the series has no labels, so no measures; load_results(scores=True) has its scores"
ALL_FAULTY = (
    "labels hold only one class (all 1), so there is nothing to detect; "
    "grading its explanation needs a labelled cause, and attributions from the method"
)


@dataclass(frozen=True)
class Grading:
    """All that decides a figure once the scores exist. Changing it needs no refit.

    `thresholds="auto"` is the reference's 250, unless these could not see a perfect detector on some series.
    `causal` is for a board on which nothing may use later rows, the standard smoothing included.
    """

    window: int = DEFAULT_WINDOW
    thresholds: Thresholds | Literal["auto"] = "auto"
    threshold: str | float = "auto"
    ndcg_k: Cutoff = "relevant"
    pooling: str = "mean"
    causal: bool = False

    def __post_init__(self) -> None:
        whole_number(self.window, "window", 0)
        if self.thresholds not in ("all", "auto"):
            whole_number(self.thresholds, 'thresholds, if not "all" or "auto",', 2)
        check_rule(self.threshold)
        if self.causal and str(self.threshold).startswith("test"):
            raise ValueError(f"the threshold rule {self.threshold} looks ahead; online, give a train_ rule or a number")
        check_options(self.ndcg_k, self.pooling)

    def changed(self, **options: Any) -> "Grading":
        for option in options:
            check_known(option, self.as_dict(), "option", TypeError)
        return replace(self, **options)

    def as_dict(self) -> dict[str, Any]:
        """As a result row holds it. `causal` belongs to the protocol, and is there only if it is set."""
        options = {name: value for name, value in asdict(self).items() if name != "causal" or value}
        return {name: value.item() if hasattr(value, "item") else value for name, value in options.items()}


class Truth(NamedTuple):
    """All that grading needs of a series."""

    id: str
    shape: tuple[int, ...]
    label_sets: dict[str, LabelSet]
    owners: tuple[str, ...]  # each metric's component, or else its own name
    components: tuple[str | None, ...] | None = None

    @classmethod
    def of(cls, series: Series) -> "Truth":
        names = series.names or tuple(f"metric {number}" for number in range(series.values.shape[1]))
        owners = tuple(component or name for component, name in zip(series.components or names, names))
        return cls(series.id, series.values.shape, series.label_sets, owners, series.components)


class Output(NamedTuple):
    """What a method gave for one series, unchecked."""

    scores: Any
    attributions: Any = None
    train_scores: Any = None


def raw_output(truth: Truth, output: Output) -> Row:
    """Check a method's output, and reduce it to what regrading needs. A flaw in it is a ValueError."""
    scores = finite(as_vector(output.scores, "scores"), "scores")
    if len(scores) != truth.shape[0]:
        raise ValueError(f"unequal lengths: {truth.shape[0]} rows but {len(scores)} scores")
    row: Row = {"scores": scores}
    if output.train_scores is not None:
        row["train_quantiles"] = score_quantiles(output.train_scores)
    if output.attributions is not None:
        attributions = as_numbers(output.attributions, "attributions")
        if attributions.shape != truth.shape:
            raise ValueError(f"attributions must have shape {truth.shape}, not {attributions.shape}")
        attributions = finite(attributions, "attributions")
        # Whole, they would be as large as the data. NDCG needs only each labelled segment's pool.
        row["attributions"] = [
            Pool(clock=prefix, pooling=pooling, values=pool_segments(by_metric, attributions, pooling).ravel())
            for prefix, (_, by_metric) in truth.label_sets.items()
            if by_metric is not None and by_metric.any()
            for pooling in POOLINGS
        ]
        row["blame"] = reduce_blame(attributions, truth.owners) if truth.shape[1] > 1 else None
    return row


class Judge:
    """Grades outputs on the series of one data set. `grading` has its number of thresholds settled."""

    def __init__(self, grading: Grading) -> None:
        self.grading = grading
        self._thresholds: Any = grading.thresholds
        self._chances: dict[tuple[str, str], dict[str, float]] = {}

    def judge_all(self, work: list[tuple[Truth, Output, bool]]) -> list[Row]:
        """Check, reduce and grade fresh outputs."""
        rows: list[Row] = []
        for truth, output, smoothed in work:
            try:
                raw = raw_output(truth, output)
            except ValueError as error:
                rows.append({"status": "failed", "error": str(error)})
            else:
                rows.append(raw | self.judge(truth, raw, smoothed))
        return rows

    def judge(self, truth: Truth, raw: Row, smoothed: bool) -> Row:
        """The status and figures of a checked output. `smoothed` says that it has had the standard smoothing."""
        pools = [np.asarray(pool["values"]) for pool in raw.get("attributions") or ()]
        row: Row = {"scores_hash": xxhash.xxh3_64_hexdigest(np.concatenate([raw["scores"], *pools]).data)}
        try:
            return row | self._graded(truth, raw, smoothed) | Row(status="ok")
        except NotScorableError as error:
            return row | Row(status="not_scorable", error=str(error))
        except ValueError as error:
            return row | Row(status="failed", error=str(error))

    def _graded(self, truth: Truth, raw: Row, smoothed: bool) -> Row:
        if "" not in truth.label_sets:
            raise NotScorableError(NO_LABELS)
        if truth.label_sets[""].labels.all():
            return self._faulty_throughout(truth, raw)
        scores, window = raw["scores"], self.grading.window
        threshold = find_threshold(scores, self.grading.threshold, raw.get("train_quantiles"))
        smoothing = CausalSmoother() if self.grading.causal else smooth_scores
        smooth = scores if smoothed else smoothing(scores)
        figures = oracle_metrics(truth.label_sets[""].labels, scores)
        for prefix, (labels, _) in truth.label_sets.items():
            # In a further label set, a very short fault can fall wholly into a gap.
            if prefix and labels.min() == labels.max():
                continue
            values = all_metrics(labels, scores, scores > threshold.value, window, thresholds=self._thresholds)
            values["smoothed_vus_pr"] = vus_pr(labels, smooth, window, thresholds=self._thresholds)
            if self._thresholds == "all":
                values[REFERENCE_VUS] = vus_pr(labels, scores, window)
            if (truth.id, prefix) not in self._chances:
                self._chances[truth.id, prefix] = chance_levels(labels, window)
            values |= {f"{key}_chance": level for key, level in self._chances[truth.id, prefix].items()}
            values |= self._explanation(truth, prefix, raw)
            figures |= {prefix + key: value for key, value in values.items()}
        return {"figures": figures, "threshold_rule": threshold.rule, "threshold": threshold.value}

    def _faulty_throughout(self, truth: Truth, raw: Row) -> Row:
        """Such a series has nothing to detect, but its fault can be explained."""
        if "ndcg" not in (figures := self._explanation(truth, "", raw)):
            raise NotScorableError(ALL_FAULTY)
        return {"figures": figures}

    def _explanation(self, truth: Truth, prefix: str, raw: Row) -> dict[str, float]:
        labels = truth.label_sets[prefix].dimension_labels
        if labels is None or not labels.any() or labels.shape[1] == 1:
            return {}
        relevant = pool_segments(labels, labels, "max")

        def figures(blame: np.ndarray) -> dict[str, float]:
            by_component = mean_cause_metrics(relevant, blame, truth.components) if truth.components else {}
            return {"ndcg": mean_ndcg(relevant, blame, self.grading.ndcg_k), **by_component}

        values = {f"{key}_chance": level for key, level in figures(np.zeros(relevant.shape)).items()}
        for pool in raw.get("attributions") or ():
            if (pool["clock"], pool["pooling"]) == (prefix, self.grading.pooling):
                values |= figures(finite(np.reshape(pool["values"], relevant.shape), "attributions"))
        return values
