"""Divide series into training and test rows, or into single metrics."""

from dataclasses import replace
from numbers import Integral, Real

import numpy as np

from .aliases import Split
from .series import LabelSet, Series, Source, Task


def cut(series: Series, training_rows: int) -> Task:
    if not 0 <= training_rows < len(series):
        raise ValueError(f"series {series.id}: {training_rows} training rows leave none of its {len(series)} to test")
    train = [replace(series.rows(0, training_rows), split="train")] if training_rows else []
    return Task(train, [replace(series.rows(training_rows, None), split="test")])


def _whole(task: Task) -> list[Series] | None:
    """The series that a task was cut from, or None if its training series are recordings of their own."""
    if not task.train:
        return task.test
    train, test = task.train[0], task.test[0]
    if len(task.train) > 1 or len(task.test) > 1 or (train.id, len(train)) != (test.id, test.first_row):
        return None
    pairs = zip(train.row_arrays(), test.row_arrays())
    return [train.with_row_arrays([None if last is None else np.concatenate([first, last]) for first, last in pairs])]


def parse_split(split: Split) -> Split:
    """`own`, `none`, a share or a number of rows, also from the text that result rows hold."""
    if split in (None, "own", "none"):
        return split
    if isinstance(split, str) and split.replace(".", "", 1).isdigit():
        split = int(split) if split.isdigit() else float(split)
    if isinstance(split, Real) and (0 < split < 1 or (isinstance(split, Integral) and split > 1)):
        return split
    raise ValueError(f"a split is own, none, a share between 0 and 1, or a number of training rows, not {split!r}")


def split_source(source: Source, split: Split = None) -> Source:
    """The source as it is graded. By default it keeps its own split, and without one is cut in half.

    A share or a number gives the training rows of each series. With `none`, each whole series is graded.
    """
    split = parse_split(split)
    if split in (None, "own"):
        if source.split is not None:
            return source
        split = 0.5
    if str(split) == source.split:
        return source
    tasks = []
    for task in source.tasks:
        if split == "none":
            tasks.append(Task([], [replace(series, split="test") for series in _whole(task) or task.test]))
        elif (whole := _whole(task)) is None:
            raise ValueError(f"{source.name} has training series of its own, so its split can only be own or none")
        else:
            share = float(str(split))
            tasks += [cut(series, int(share if share > 1 else share * len(series))) for series in whole]
    return replace(source, tasks=tasks, split=str(split))


def _single(series: Series, name: str | int) -> Series:
    if isinstance(name, str) and name not in (series.names or ()):
        raise ValueError(f"series {series.id} lacks the metric {name}")
    one = series.metrics([(series.names or ()).index(name) if isinstance(name, str) else name])
    labels = one.labels if one.dimension_labels is None else one.dimension_labels[:, 0]
    others = {
        account: LabelSet(by_row if by_metric is None else by_metric[:, 0], by_metric)
        for account, (by_row, by_metric) in one.other_labels.items()
    }
    return replace(one, id=f"{series.id}/{name}", annotation=None, labels=labels, other_labels=others)


def single_metrics(source: Source) -> Source:
    """A series for each metric. It takes that metric's labels where there are any, and else those of the series."""
    tasks = []
    for task in source.tasks:
        first = [*task.test, *task.train][0]
        for name in first.names or range(first.values.shape[1]):
            tasks.append(Task(*([_single(series, name) for series in part] for part in (task.train, task.test))))
    return replace(source, name=f"{source.name}-univariate", tasks=tasks)
