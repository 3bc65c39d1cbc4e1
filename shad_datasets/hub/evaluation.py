"""What the `evaluate` modules share: taking one series or several, and never joining them unasked."""

import inspect
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import datasets
import evaluate
import numpy as np
import pyarrow as pa

from ..data.arrow_lists import from_lists, to_lists
from ..metrics.checks import NotScorableError, as_numbers

# `evaluate.combine` hands every keyword to every module, so each accepts the others' and uses its own.
_OPTIONS = {"window", "thresholds", "threshold", "train_scores", "k", "pooling", "components"}

_JOIN_HINT = ". If the batches are parts of one series, pass join=True"

_CITATION = """@inproceedings{stanzione2026shad,
  title = {Detect, Explain, Interpret: An End-to-End Benchmark for Time Series Anomaly Detection,
           Explainability and Interpretability},
  author = {Stanzione, Roberto and Barbe, Jules and Parrino, Magali and Fourmann, J{\\'e}r{\\'e}mie and Boniol, Paul},
  booktitle = {NeurIPS, Evaluations and Datasets Track},
  year = {2026}
}"""


def _depth(values: Any) -> int:
    if str(getattr(values, "dtype", "object")) != "object":
        return len(values.shape)
    if hasattr(values, "columns"):
        return 2
    if isinstance(values, str | bytes | dict) or not hasattr(values, "__len__"):
        return 0
    return 1 + _depth(next(iter(values), 0))


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    if unknown := sorted(set(options) - _OPTIONS - {"per_series", "join"}):
        raise TypeError(f"unknown option {unknown[0]!r}; there are: per_series, join, {', '.join(sorted(_OPTIONS))}")
    return options


class SeriesMetric(evaluate.Metric, ABC):
    """A module whose example is one whole series. A subclass supplies `measure`."""

    dimensions: ClassVar[int] = 1  # of one series

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        # `evaluate.load` passes on any keyword, and its base class would drop ours without a word.
        inherited = inspect.signature(evaluate.Metric.__init__).parameters
        self._load_options = _checked({name: value for name, value in keywords.items() if name not in inherited})
        super().__init__(*arguments, **keywords)

    @abstractmethod
    def measure(self, labels: np.ndarray, scores: np.ndarray) -> dict[str, float]:
        """The figures of one series. Further parameters are the module's options."""

    @cached_property
    def _own_options(self) -> set[str]:
        return set(inspect.signature(self.measure).parameters)

    def _info(self) -> evaluate.MetricInfo:
        feature = datasets.Value("float64")
        for _ in range(self.dimensions):
            feature = datasets.List(feature)
        return evaluate.MetricInfo(
            description=inspect.getdoc(self),
            citation=_CITATION,
            inputs_description=inspect.getdoc(self.measure),
            features=datasets.Features(predictions=feature, references=feature),
        )

    def _split(self, values: Any, name: str) -> list[np.ndarray]:
        depth = _depth(values)
        # A model's (time, 1) output is one series, not a batch of one-row series.
        column = self.dimensions == 1 and getattr(values, "shape", ())[1:] == (1,)
        arrays = [as_numbers(one, name) for one in (values if depth > self.dimensions and not column else [values])]
        if self.dimensions == 1:
            arrays = [one[:, 0] if one.shape[1:] == (1,) else one for one in arrays]
        if any(one.ndim > self.dimensions for one in arrays):
            raise ValueError(f"{name} must be one series or a list of series, of {self.dimensions} dimension(s) each")
        return [np.array(one, dtype=np.float64, ndmin=self.dimensions, copy=None) for one in arrays]

    def _batch(self, predictions: Any, references: Any) -> dict[str, list[np.ndarray]]:
        scores, labels = self._split(predictions, "predictions"), self._split(references, "references")
        if len(scores) != len(labels):
            raise ValueError(f"{len(scores)} series of predictions but {len(labels)} of references")
        return {"predictions": scores, "references": labels}

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:  # type: ignore[override]
        """Add one series, or a list of series."""
        batch = self._batch(predictions, references)
        if self.writer is None:
            self.selected_feature_format = self.features
            self._init_writer()
        # The inherited method visits every number in Python; these go to Arrow as whole buffers.
        self.writer.write_table(pa.table({name: to_lists(arrays) for name, arrays in batch.items()}))

    def add(self, *, prediction: Any = None, reference: Any = None, **named: Any) -> None:
        """Add one series."""
        # `combine` calls this with the plural names.
        self.add_batch(**{"predictions": prediction, "references": reference, **named})

    def _finalize(self) -> None:
        if self.writer is None and self.process_id == 0:
            raise ValueError("there is nothing to compute: pass predictions and references, or call add_batch first")
        super()._finalize()
        self.info.format = "arrow"

    def compute(self, *, predictions: Any = None, references: Any = None, **options: Any) -> dict[str, Any] | None:
        """The mean over series. `per_series=True` gives lists; `join=True` takes the batches as parts of one series."""
        options = self._load_options | _checked(options)
        if self.writer is None and self.num_process == 1 and predictions is not None and references is not None:
            # With nothing to gather, the way through `evaluate`'s cache file would only take 6 ms.
            batch = self._batch(predictions, references)
            return self._measure_all(batch["references"], batch["predictions"], **options)
        result = super().compute(predictions=predictions, references=references, **options)
        if isinstance(result, Exception):
            raise result
        return result

    def _compute(self, predictions: pa.ChunkedArray, references: pa.ChunkedArray, **options: Any) -> Any:
        try:
            return self._measure_all(from_lists(references), from_lists(predictions), **options)
        except ValueError as error:
            return error  # raised by `compute`, once `evaluate` has released its lock and removed its file

    def _measure_all(
        self,
        labels: list[np.ndarray],
        scores: list[np.ndarray],
        per_series: bool = False,
        join: bool = False,
        **options: Any,
    ) -> dict[str, Any]:
        if not labels:
            raise ValueError("there is nothing to compute: the batch holds no series")
        own = {name: value for name, value in options.items() if name in self._own_options}
        pairs = [(np.concatenate(labels), np.concatenate(scores))] if join else list(zip(labels, scores))
        results = []
        for index, pair in enumerate(pairs):
            try:
                results.append(self.measure(*pair, **own))
            except ValueError as error:
                if len(pairs) == 1:
                    raise
                hint = _JOIN_HINT if isinstance(error, NotScorableError) else ""
                raise type(error)(f"series {index}: {error}{hint}") from None
        lists = {key: [result[key] for result in results] for key in results[0]}
        return lists if per_series else {key: float(np.mean(values)) for key, values in lists.items()}
