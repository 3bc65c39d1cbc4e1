"""What a study is to do, and what it has to leave out on this machine."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from inspect import signature
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..data.series import Series, Source, Task
from ..detectors.registry import METHODS
from ..errors import check_known
from ..probes.chat import clean_endpoint
from ..probes.probing import probe
from ..probes.representations import check_representation
from ..running.entries import make_entries
from ..running.protocols import get_protocol
from ..running.specs import expand_specs

PARTS = ("detection", "interpretation", "board", "submission")
PAPERS_DETECTORS = "shad_paper,random"
REMOVAL_DETECTORS = "kmeans,cnn,omni_anomaly"  # those of the paper's Table 13
LEVELS = (0, 1, 2)
_REPRESENTATIONS = ("catch22", "image", "description", "evidence")
_SET_BY_THE_STUDY = {"data", "api_key", "representation", "level", "out", "dry_run"}


@dataclass(frozen=True)
class Model:
    """A language model to ask.

    Attributes:
        settings: Keywords of `probe`, with at least `model` and `endpoint`.
        representations: What it is shown.
        key_env: The environment variable that holds its key.
        size: Billions of parameters.
    """

    settings: dict[str, Any]
    representations: Sequence[str]
    key_env: str | None = None
    size: float | None = None

    @property
    def name(self) -> str:
        return self.settings["model"]

    def key(self) -> str | None:
        if self.key_env and not os.environ.get(self.key_env):
            # Not quoted back, in case the key itself was written there.
            raise ValueError(f"the key_env of {self.name} is not set; it names a variable, such as MISTRAL_API_KEY")
        return os.environ[self.key_env] if self.key_env else None

    def probes(self) -> Iterator[dict[str, Any]]:
        """The keywords of `probe` for each representation and level."""
        for representation, level in product(self.representations, LEVELS):
            yield self.settings | {"representation": representation, "level": level}


@dataclass
class Plan:
    """The options of `shad study`, which describes them. `work` holds keywords of `run`, such as `workers`."""

    data: str = "shad"
    source: str | None = None
    results: str = "results"
    out: str = "study"
    parts: Sequence[str] = PARTS
    fold: str | None = None
    seeds: int | Sequence[int] = 5
    repeats: int = 5
    repo: str | None = None
    work: dict[str, Any] = field(default_factory=dict)
    detectors: list[str] = field(default_factory=list)
    removal: list[str] = field(default_factory=list)
    models: list[Model] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @property
    def detection_fold(self) -> str | None:
        """The paper's 144 series include every anomalous one."""
        return None if self.fold == "paper" else self.fold


def make_plan(
    detectors: str | None = None, removal: str | None = None, models: str | None = None, **options: Any
) -> Plan:
    """Check the options. A default that needs a missing extra is left out, while one that was asked for is refused."""
    plan = Plan(**options)
    for part in plan.parts:
        check_known(part, PARTS, "part")
    if "detection" in plan.parts:
        plan.detectors = _chosen(detectors, PAPERS_DETECTORS)
        plan.removal = [] if removal == "none" else _chosen(removal, REMOVAL_DETECTORS)
        _check_detectors([*plan.detectors, *plan.removal], plan.seeds)
        planned = {*plan.detectors, *plan.removal}
        defaults = expand_specs(REMOVAL_DETECTORS) if removal is None else []
        defaults += expand_specs(PAPERS_DETECTORS) if detectors is None else []
        if absent := sorted(set(defaults) - planned):
            plan.left_out.append(f"the networks {', '.join(absent)}: install the torch extra")
    if "interpretation" in plan.parts:
        if models is None:
            plan.left_out.append("language models: name them and their endpoints in a file, and pass it as --models")
        else:
            plan.models = [_model(table, models, plan) for table in _model_tables(models)]
    return plan


def _chosen(given: str | None, default: str) -> list[str]:
    if given is not None:
        return expand_specs(given)
    return [name for name in expand_specs(default) if all(map(find_spec, METHODS[name].modules))]


def _check_detectors(detectors: list[str], seeds: int | Sequence[int]) -> None:
    """As a run would, but before the download."""
    blank = Series("blank", np.zeros((2, 2)))
    make_entries(detectors, get_protocol("shad"), Source("shad", [Task([blank], [blank])]), seeds)


def _model_tables(path: str) -> list[dict[str, Any]]:
    try:
        tables = tomllib.loads(Path(path).read_text("utf-8-sig")).get("model")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not isinstance(tables, list) or not all(
        isinstance(table, dict) and isinstance(table.get("model"), str) and isinstance(table.get("endpoint"), str)
        for table in tables
    ):
        raise ValueError(f"{path}: it needs a [[model]] table, with model and endpoint, for each model")
    return tables


def _model(table: dict[str, Any], path: str, plan: Plan) -> Model:
    settings: dict[str, Any] = {"repeats": plan.repeats, "fold": plan.fold} | table
    key_env, size, shown = (settings.pop(name, None) for name in ("key_env", "size", "representations"))
    if shown is None:
        shown = [name for name in _REPRESENTATIONS if name != "catch22" or find_spec("pycatch22")]
        if "catch22" not in shown:
            plan.left_out.append(f"the catch22 representation for {table['model']}: install the catch22 extra")
    shown = [shown] if isinstance(shown, str) else shown
    known = [*sorted(set(signature(probe).parameters) - _SET_BY_THE_STUDY), "key_env", "size", "representations"]
    try:
        for name in table:
            check_known(name, known, "key")
        for name in shown:
            check_representation(name)
        clean_endpoint(table["endpoint"])
        if not isinstance(size, int | float | None):
            raise ValueError("size is a number of billions of parameters, such as 24")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return Model(settings, shown, key_env, size)
