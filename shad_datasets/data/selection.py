"""Choose series by their characteristics or their anomaly type, and metrics by their names."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from .aliases import Words
from .characteristics import CUT_OFFS, characteristics
from .series import ANOMALY_TYPES, Series, Source, Task


def _checked(given: Words, known: Iterable[str], kind: str) -> list[str]:
    words = sorted(word.strip().lower() for word in (given.split(",") if isinstance(given, str) else given or ()))
    if unknown := [word for word in words if word not in known]:
        raise ValueError(f"unknown {kind} {unknown[0]!r}; there are: {', '.join(known)}")
    return words


def select(source: Source, having: Words = None, anomaly_type: Words = None) -> Source:
    """The test series that have all these characteristics and one of these types, as a data set of its own."""
    flags = _checked(having, CUT_OFFS, "characteristic")
    types = _checked(anomaly_type, ANOMALY_TYPES, "anomaly type")
    if types and not any(series.anomaly_type for series in source.test):
        raise ValueError(f"{source.name} has no anomaly types; TAB's metadata and generated series give them")

    def wanted(series: Series) -> bool:
        typed = not types or series.anomaly_type in types
        return typed and (not flags or set(flags) <= set(characteristics(series).flags))

    tasks = [Task(task.train, test) for task in source.tasks if (test := list(filter(wanted, task.test)))]
    if not tasks:
        raise ValueError(f"{source.name} has no test series with {' and '.join(flags + types)}")
    return replace(source, name="-".join([source.name, *flags, *types]), tasks=tasks)


def change_series(source: Source, change: Callable[[Series], Series]) -> Source:
    """The source with each series changed. One that tasks share is changed once, and stays shared."""
    changed = {series: change(series) for series in source}
    tasks = [Task([changed[one] for one in task.train], [changed[one] for one in task.test]) for task in source.tasks]
    return replace(source, tasks=tasks)


def positions_of(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where these metrics are among the names. `cpu` also stands for each `cpu{...}` that has labels."""
    by_name = defaultdict(list)
    for position, name in enumerate(names if wanted else ()):
        for spelling in {name.lower(), name.lower().partition("{")[0]}:
            by_name[spelling].append(position)
    if absent := [metric for metric in wanted if metric.lower() not in by_name]:
        raise ValueError(f"the metric {absent[0]} is missing; it has {', '.join(names[:20])}")
    return list(dict.fromkeys(position for metric in wanted for position in by_name[metric.lower()]))


def keep_metrics(source: Source, wanted: Sequence[str]) -> Source:
    """The source with only these metrics."""

    def keep(series: Series) -> Series:
        try:
            return series.metrics(positions_of(wanted, series.names or ()))
        except ValueError as error:
            raise ValueError(f"series {series.id}: {error}") from None

    return change_series(source, keep)
