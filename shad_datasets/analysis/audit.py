"""Measure how fit a data set is to be a benchmark."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from tqdm.auto import tqdm

from ..data.aliases import Data
from ..data.loading import load_source
from ..data.series import Series, Source
from ..data.splits import split_source
from ..detectors.triage.robust import ENOUGH_ROWS
from ..metrics import auc_roc
from ..metrics.events import find_events
from ..running.runner import run
from .diagnosis import diagnose, examine
from .reference import with_metrics_of
from .timeline import Timeline

MOST_LAG = 30
Check = tuple[str, float, bool, str]  # its name, its figure, whether that is a problem, and the finding in words


def _event_lags(labels: np.ndarray, evidence: np.ndarray) -> Iterator[int]:
    """For each event that shows, how many rows earlier its label would cover the most evidence."""
    floor, shifts = np.median(evidence), np.arange(-MOST_LAG, MOST_LAG + 1)
    running = np.concatenate([[0], np.cumsum(np.log1p(evidence) - np.log1p(floor))])
    for start, stop in zip(*find_events(labels == 1)):
        covered = running[(stop - shifts).clip(0, len(labels))] - running[(start - shifts).clip(0, len(labels))]
        # It shows if its rows hold three times the usual evidence. A near tie goes to the smaller shift.
        if covered.max() > np.log(3) * (stop - start):
            yield int(shifts[np.argmax(covered - 0.05 * np.abs(shifts))])


def _lag(source: Source, graded: list[Series]) -> Check:
    lags: list[int] = []
    events, wanted = 0, set(graded)
    for task in tqdm(source.tasks, "Timing the labels", disable=None, leave=False):
        for series in task.test:
            if series in wanted:
                findings, _ = examine(series, [with_metrics_of(series, one) for one in task.train])
                lags += _event_lags(np.asarray(series.labels), findings.cells.sum(axis=1))
                events += len(find_events(series.labels == 1).starts)
    if not lags:
        return "label lag", np.nan, False, f"none of the {events} events shows clearly enough to be timed"
    low, lag, high = np.quantile(lags, (0.25, 0.5, 0.75))
    same = sum(own * lag > 0 for own in lags)
    steady = abs(lag) >= 3 and binomtest(same, len(lags), alternative="greater").pvalue < 0.05
    verdict = f"labels run {abs(lag):g} rows {'late' if lag > 0 else 'early'}" if steady else "no steady lag"
    return (
        "label lag",
        lag,
        steady,
        f"{verdict}; quartiles {low:g} to {high:g}, on the {len(lags)} of {events} events that show",
    )


def _conflicts(source: Source) -> Check:
    found: Counter[str] = Counter()
    for series in source:
        causes = {flag for flag in series.flags if "conflict" in flag}
        if series.labels is not None and series.dimension_labels is not None:
            causes |= {"label_is_not_union"} if (series.labels != series.dimension_labels.max(axis=1)).any() else set()
        found.update([*causes, "any"] if causes else [])
    if not found and not any(series.annotation or series.dimension_labels is not None for series in source):
        return "label conflicts", np.nan, False, "there are no annotations or per-metric labels to compare with"
    count = found.pop("any", 0)
    causes_text = ", ".join(f"{cause} in {number}" for cause, number in sorted(found.items()))
    return "label conflicts", count, count > 0, f"{count} series: {causes_text}" if count else "none"


def _leak(graded: list[Series]) -> Check:
    counts = [np.isnan(series.values).sum(axis=1) for series in graded]
    if not any(own.any() for own in counts):
        return "blanks leak labels", 0.5, False, "no cell is blank"
    areas = np.array([auc_roc(np.asarray(series.labels), own) for series, own in zip(graded, counts)])
    telling = int(np.sum(np.abs(areas - 0.5) > 0.25))
    finding = f"AUC-ROC of the count of blanks; it is beyond 0.25 to 0.75 in {telling} of {len(graded)} series"
    return "blanks leak labels", areas.mean(), telling > 0.1 * len(graded), finding


def _suspected(series: list[Series]) -> tuple[float, int]:
    """The share of the rows that lie in incidents, and the number of those, with each series judged by itself."""
    judged = [one for one in series if len(one) >= ENOUGH_ROWS and not np.isnan(one.values).all()]
    rows = [found.last_row - found.first_row + 1 for one in judged for found in diagnose(one).incidents]
    return sum(rows) / sum(map(len, judged)) if judged else np.nan, len(rows)


def _training(source: Source) -> Check:
    name, train = "anomalies in training", source.train
    if not train:
        return name, np.nan, False, "there are no training rows"
    if all(series.labels is not None for series in train):
        counts = [int(np.asarray(series.labels).sum()) for series in train]
        finding = f"labelled share of the rows, in {np.count_nonzero(counts)} of {len(train)} series"
        return name, sum(counts) / sum(map(len, train)), any(counts), finding
    share, count = _suspected(train)
    return name, share, False, f"they have no labels; this share lies in {count} incidents that triage suspects"


def _trivial(source: Source) -> Iterator[Check]:
    rows = run("position,blanks,zscore", source, out=None, workers=0)
    if (rows["status"] == "failed").any():
        raise ValueError(f"a trivial score failed: {rows['error'][rows['status'] == 'failed'].iloc[0]}")
    for name, means in rows.groupby("detector")[["vus_pr", "vus_pr_chance"]].mean().iterrows():
        score, chance = means
        way = (score - chance) / (1 - chance)
        yield (
            f"trivial: {name}",
            score,
            way >= 0.25,
            f"VUS-PR; {max(way, 0):.0%} of the way from chance, {chance:.3f}, to 1",
        )


def _without_labels(source: Source) -> Iterator[Check]:
    """What can be said of data that cannot be graded: the state of its rows, and where labelling might start."""
    series = list(source)
    advice = (
        "no test series has both normal and anomalous labels, so no method can be ranked; name them with --label-column"
    )
    yield "labels", 0, True, advice
    blank = sum(int(np.isnan(one.values).sum()) for one in series) / sum(one.values.size for one in series)
    yield "blank cells", blank, False, "their share of all cells"
    still = sum(int(np.sum(~(np.fmax.reduce(one.values) > np.fmin.reduce(one.values)))) for one in series)
    yield "constant metrics", still, False, f"of {sum(one.values.shape[1] for one in series)}; they never change"
    absent = sum(int(Timeline.of(one).missing.sum()) for one in series)
    yield "absent rows", absent, False, "going by the timestamps, where there are any"
    share, count = _suspected(series)
    finding = f"this share of the rows lies in {count} incidents; `shad diagnose FILE` describes them"
    yield (
        "suspected anomalies",
        share,
        False,
        f"no series has the {ENOUGH_ROWS} rows that it takes" if np.isnan(share) else finding,
    )


def audit(data: Data = "shad") -> pd.DataFrame:
    """Check a data set for the flaws that make a benchmark mislead.

    Args:
        data: Anything that `load_source` takes. Data with no labels gets the checks that need none.

    Returns:
        A row for each `check`, with its `figure`, whether that is a `problem`, and the `finding` in words.

    Example:
        >>> frame = pd.DataFrame({"cpu": np.random.default_rng(0).normal(20, 1, 300), "cores": 8.0})
        >>> float(audit(frame).set_index("check")["figure"]["constant metrics"])
        1.0
    """
    whole = load_source(data)
    source = split_source(whole) if any(series.labels is not None for series in whole) else whole
    graded = [series for series in source.test if series.labels is not None and 0 < series.labels.mean() < 1]
    if graded:
        left = len(source.test) - len(graded)
        unscorable = (
            "series with one class",
            left,
            left > 0,
            f"of {len(source.test)} test series; no measure of detection can grade them",
        )
        checks = [
            _lag(source, graded),
            _conflicts(source),
            _leak(graded),
            _training(source),
            unscorable,
            *_trivial(source),
        ]
    elif source.test and all(series.labels is not None and series.labels.all() for series in source.test):
        finding = "each is faulty throughout, so only explanations are graded"
        checks = [("series with one class", len(source.test), False, finding), _conflicts(source)]
    else:
        checks = [*_without_labels(whole), _conflicts(source)]
    table = pd.DataFrame(checks, columns=["check", "figure", "problem", "finding"])
    return table.assign(dataset=source.name, simulated=source.simulated)
