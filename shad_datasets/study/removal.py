"""The study that SHAD's paper proposes: can a fault still be detected without the metrics that it hit?"""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from ..data.series import Source, Task
from ..running.runner import run


def run_without_affected(detectors: list[str], source: Source, **options: Any) -> pd.DataFrame:
    """Rows for each series with its labelled metrics removed, from it and from the training series.

    A trained method is fitted again for each distinct set of metrics. A series with none left is left out.
    """
    parts = []
    for task in source.tasks:
        by_kept = defaultdict(list)
        for series in task.test:
            if series.dimension_labels is not None and options.get("fold") in (None, series.fold):
                by_kept[tuple(np.flatnonzero(~series.dimension_labels.any(axis=0)).tolist())].append(series)
        # One at a time, since each holds its own copy of the training data.
        for kept, test in by_kept.items():
            if kept:
                reduced = Task(*([series.metrics(list(kept)) for series in part] for part in (task.train, test)))
                parts.append(
                    run(detectors, Source(f"{source.name}-without-affected", [reduced], source.protocol), **options)
                )
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
