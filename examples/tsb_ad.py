"""Run TSB-AD's own detectors under this package's protocols, for those who want its exact numbers.

    cd examples && shad run --data ../shad --detectors "tsb_ad:TsbAd(name=KMeansAD),tsb_ad:TsbAd(name=CNN)"

`TSB_AD` must be importable; docs/extending.md says which version.
"""

import contextlib
import importlib
import io
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np


@contextlib.contextmanager
def tsb_ad_environment() -> Iterator[None]:
    """Silence TSB-AD, and bridge the three things that keep it from running on current libraries."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        stack.enter_context(mock.patch.object(np, "Inf", np.inf, create=True))
        for model in ("AE", "MCD", "OCSVM"):
            module = importlib.import_module(f"TSB_AD.models.{model}")
            stack.enter_context(mock.patch.object(module, "check_is_fitted", lambda *_: None))
        if not (torch := sys.modules["torch"]).cuda.is_available():
            stack.enter_context(mock.patch.object(torch.Tensor, "cuda", lambda tensor: tensor))
        yield


class TsbAd:
    """One of TSB-AD's multivariate detectors at its tuned settings. As in TSB-AD, it trains again for each series."""

    def __init__(self, name: str, **params: Any) -> None:
        from TSB_AD.HP_list import Optimal_Multi_algo_HP_dict
        from TSB_AD.model_wrapper import Unsupervise_AD_Pool

        self.name = name
        self.params = Optimal_Multi_algo_HP_dict[name] | params
        self.fit_on = "test" if name in Unsupervise_AD_Pool else "train"

    def fit(self, series: list[np.ndarray]) -> "TsbAd":
        self.train_ = np.concatenate(series)
        return self

    def score(self, values: np.ndarray) -> np.ndarray:
        # The run_<name> functions raise, where TSB-AD's dispatcher would return an error's text as the scores.
        function = getattr(importlib.import_module("TSB_AD.model_wrapper"), f"run_{self.name}")
        data = [values] if self.fit_on == "test" else [self.train_, values]
        with tsb_ad_environment():
            return function(*data, **self.params)
