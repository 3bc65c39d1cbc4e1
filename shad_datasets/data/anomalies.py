"""TAB's six anomaly types, after Lai et al. (2021): put into a given series, or into generated ones."""

from collections.abc import Sequence

import numpy as np

from ..metrics.checks import whole_number
from .series import ANOMALY_TYPES, Series, Source
from .splits import cut

MAX_CELLS = 2**30
_POINT_TYPES = ("global", "contextual")


def _distort(column: np.ndarray, kind: str, start: int, length: int, rng: np.random.Generator) -> slice:
    """Change `column` in place from `start`, and return the rows that are now anomalous."""
    rows = slice(start, start + (1 if kind in _POINT_TYPES else length))
    low, middle, high = np.quantile(column, (0.02, 0.5, 0.98))
    spread, sign = column.std() or 1.0, rng.choice((-1, 1))
    if kind == "global":
        column[rows] = middle + sign * (np.abs(column - middle).max() + rng.uniform(1, 3) * spread)
    elif kind == "contextual":
        column[rows] = low if column[start] > middle else high
    elif kind == "shapelet":
        column[rows] = np.where(column[rows] > middle, high, low)
    elif kind == "seasonal":
        column[rows] = column.take(start + 3 * np.arange(length), mode="wrap")
    else:
        column[start:] += (
            sign * rng.uniform(2, 4) * spread * np.minimum(np.arange(1, len(column) - start + 1) / length, 1)
        )
    return rows


def inject(
    values: np.ndarray, kind: str, rng: np.random.Generator, first_row: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A copy of `(time, metric)` values with anomalies from `first_row` on, and the cells that they changed."""
    if kind not in ANOMALY_TYPES:
        raise ValueError(f"unknown anomaly type {kind!r}; there are: {', '.join(ANOMALY_TYPES)}")
    values, labels = values.copy(), np.zeros(values.shape, dtype=np.int8)
    # A trend moves the level for good, so it comes alone or last, and near the end.
    kinds = (
        [*rng.permutation(ANOMALY_TYPES[:4])[:2], "trend"] if kind == "mix" else [kind] * (1 if kind == "trend" else 3)
    )
    stretch = (len(values) - first_row) // 3
    length = min(max(2, stretch // 6), 100)
    if stretch < 2 * length:
        raise ValueError(f"{len(values) - first_row} rows are too few to put anomalies in; it takes 12")
    varying = np.flatnonzero(np.ptp(values, axis=0) > 0)
    metrics = varying if len(varying) else np.arange(values.shape[1])
    for position, own in enumerate(kinds, 3 - len(kinds)):
        start = first_row + position * stretch + int(rng.integers(stretch // 2, stretch - length + 1))
        for metric in rng.choice(metrics, -(-len(metrics) // 5), replace=False):
            labels[_distort(values[:, metric], own, start, length, rng), metric] = 1
    return values, labels


def generate_anomalies(
    types: str | Sequence[str] = ANOMALY_TYPES, series: int = 60, rows: int = 2000, metrics: int = 1, seed: int = 0
) -> Source:
    """Noisy waves with anomalies of known types, to see which types a method finds. They are marked as simulated.

    Args:
        types: Some of `global`, `contextual`, `shapelet`, `seasonal`, `trend` and `mix`, or `all`. The series take them
            in turn.
        series: How many to make.
        rows: In each. The first half is healthy, for training, and the second is graded.
        metrics: In each. An anomaly hits a fifth of them, rounded up.
        seed: The same seed gives the same series.

    Returns:
        A Source with a task for each series, labelled by row and by metric.

    Example:
        >>> source = generate_anomalies("trend,seasonal", series=3, rows=200)
        >>> [series.id for series in source.test]
        ['trend-0', 'seasonal-1', 'trend-2']
    """
    types = [kind.strip().lower() for kind in (types.split(",") if isinstance(types, str) else types)]
    types = list(ANOMALY_TYPES) if types == ["all"] else types
    if not types:
        raise ValueError(f"there is no anomaly type to generate; give some of {', '.join(ANOMALY_TYPES)}")
    whole_number(seed, "the seed", 0, 2**64)
    sizes = (
        whole_number(series, "series", 1),
        whole_number(rows, "rows", 24, MAX_CELLS),
        whole_number(metrics, "metrics", 1),
    )
    if np.prod(sizes, dtype=float) > MAX_CELLS:
        raise ValueError(f"series, rows and metrics multiply to more than the limit of {MAX_CELLS:,} values")
    tasks = []
    for index in range(series):
        rng, kind = np.random.default_rng([seed, index]), types[index % len(types)]
        values = np.arange(rows)[:, None] * (2 * np.pi / rng.uniform(20, 60)) + rng.uniform(0, 2 * np.pi, metrics)
        np.sin(values, out=values)
        values += rng.normal(0, 0.05, values.shape)
        values, cells = inject(values, kind, rng, rows // 2)
        whole = Series(
            f"{kind}-{index}",
            values,
            tuple(f"metric_{number + 1}" for number in range(metrics)),
            labels=cells.max(axis=1),
            dimension_labels=cells,
            simulated=True,
            anomaly_type=kind,
        )
        tasks.append(cut(whole, rows // 2))
    return Source("anomaly-types-simulated", tasks)
