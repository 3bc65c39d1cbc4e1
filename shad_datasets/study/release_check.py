"""Set a copy of SHAD beside the counts that its authors published."""

from collections import Counter

import numpy as np
import pandas as pd

from ..data.series import Source
from ..data.shad.experiments import NOMINAL, experiments
from ..data.shad.release import describe_findings
from ..metrics.events import find_events

# From the release's catalogue, docs/data/catalog.json, at the pinned commit (Stanzione et al., 2026)
_PUBLISHED = {
    "rows": 221_364,
    "rows of anomalous series": 134_839,
    "labelled rows": 16_432,
    "labelled segments": 167,
    "labelled metrics, summed over series": 7_136,
    "anomalous series with over 1% of cells blank": 38,
    "anomalous series with no blank": 8,
}


def release_counts(source: Source) -> pd.DataFrame:
    """A row for each count, with what was `published` and what was `found` in this copy."""
    series = list(source)
    anomalous = [one for one in series if one.group != NOMINAL]
    labels = [np.asarray(one.labels) == 1 for one in series]
    blank_shares = np.array([np.isnan(one.values).mean() for one in anomalous])
    found = {
        "rows": sum(map(len, series)),
        "rows of anomalous series": sum(map(len, anomalous)),
        "labelled rows": sum(one.sum() for one in labels),
        "labelled segments": sum(len(find_events(one)[0]) for one in labels),
        "labelled metrics, summed over series": sum(np.any(one.dimension_labels, axis=0).sum() for one in series),
        "anomalous series with over 1% of cells blank": (blank_shares > 0.01).sum(),
        "anomalous series with no blank": (blank_shares == 0).sum(),
    }
    groups, found_groups = Counter(run.group for run in experiments().values()), Counter(one.group for one in series)
    lines = [("series", groups.total(), len(series))]
    lines += [(f"series in {group}", count, found_groups[group]) for group, count in groups.items()]
    lines += [(name, count, int(found[name])) for name, count in _PUBLISHED.items()]
    return pd.DataFrame(lines, columns=["count", "published", "found"])


def surprises(source: Source, counts: pd.DataFrame) -> list[str]:
    """A sentence for each way in which this copy is not the release as documented."""
    differing = counts[counts["published"] != counts["found"]]
    sentences = [
        f"{name}: {found:,} here, {published:,} published"
        for name, published, found in differing.itertuples(index=False)
        if not name.startswith("series in")  # the findings name the groups that lack series
    ]
    return sentences + describe_findings({one.id: list(one.flags) for one in source})
