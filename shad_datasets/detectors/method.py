"""What is known about a method without importing it."""

from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .base import Detector

_EXTRAS = {"pretrained": ("torch", "transformers", "chronos"), "ttm": ("torch", "transformers", "tsfm_public")}
_OWN_ENVIRONMENT = "an environment of its own: in a new one, in the checkout, run pip install . -r requirements-ttm.txt"


@dataclass(frozen=True)
class Setting:
    """How a paper runs a method: on the `train`ing series or on each `test` series, and with which parameters."""

    fit_on: str = "train"
    params: dict[str, Any] = field(default_factory=dict)
    univariate: dict[str, Any] = field(default_factory=dict)  # what differs for a source of single metrics


@dataclass(frozen=True)
class Method:
    """A class's own defaults are the sizes of SHAD's paper or, for a method that is not in it, of TAB's."""

    target: str
    family: str
    paper: str
    settings: dict[str, Setting] = field(default_factory=dict)
    random: bool = True  # whether the seed matters
    extra: str | None = None
    trivial: bool = False  # a yardstick, which is not expected to find faults
    tiny: dict[str, Any] = field(default_factory=dict)  # sizes for the contract tests
    shots: tuple[str, ...] = ("full",)
    licence: str = "Apache-2.0"  # of the code and any weights
    ours: bool = False  # made by this package's authors, who also run its boards
    smooths: bool = False  # it smooths its own scores
    looks_ahead: bool = False  # whether, fitted and then scored with its defaults, it uses later rows
    can_be_causal: bool = True
    tuned_on: tuple[str, ...] = ()  # the data sets whose labels chose its defaults
    # Slow modules that it loads on first use. A worker imports them beforehand, as they are not the method's time.
    imports: tuple[str, ...] = ()

    @property
    def supervision(self) -> str:
        """`semi-supervised` if it learns from series taken to be normal, `unsupervised` if it can do without them."""
        alone = self.shots[0] == "zero" or any(setting.fit_on == "test" for setting in self.settings.values())
        return "unsupervised" if alone else "semi-supervised"

    @property
    def module(self) -> str:
        """The full name of the module that defines it."""
        return f"{__package__}.{self.target.partition(':')[0]}"

    @property
    def modules(self) -> tuple[str, ...]:
        """What must be installed for it to load."""
        return _EXTRAS.get(self.extra, (self.extra,)) if self.extra else ()

    def load(self, name: str) -> type["Detector"]:
        if not all(map(find_spec, self.modules)):
            advice = f"the {self.extra} extra: in the checkout, run pip install '.[{self.extra}]'"
            raise ImportError(f"{name} needs {_OWN_ENVIRONMENT if self.extra == 'ttm' else advice}")
        kind: type[Detector] = getattr(import_module(self.module), self.target.partition(":")[2])
        return kind
