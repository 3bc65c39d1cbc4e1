"""A protocol says how methods are set up and how their output is graded."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypedDict, Unpack, get_args

from ..data.aliases import Split
from ..data.series import Source
from ..data.splits import parse_split, split_source
from ..detectors.method import Method, Setting
from ..errors import check_known
from ..metrics.explanation import Cutoff, Pooling
from ..metrics.volume import Thresholds
from ..results.figures import Grading
from .specs import find_object, is_factory

_PAPERS = ("shad", "tab")

Shot = Literal["zero", "few", "full"]


class GradingOptions(TypedDict, total=False):
    """The keywords that change how scores are graded. None of them needs a refit.

    Attributes:
        window: The widest buffer of `vus_pr` and `vus_roc`, in rows; by default 25.
        thresholds: How many they use, or `all`. The default, `auto`, is 250 unless these cannot see a perfect detector.
        threshold: What turns scores into alarms: a number, or a rule of `find_threshold`; by default `auto`.
        ndcg_k: Where `ndcg` cuts its rankings; by default at the number of `relevant` metrics.
        pooling: How a fault's attributions are pooled over its rows; by default their `mean`.
    """

    window: int
    thresholds: Thresholds | Literal["auto"]
    threshold: str | float
    ndcg_k: Cutoff
    pooling: Pooling


class ProtocolOptions(GradingOptions, total=False):
    """The keywords that change a protocol: those of `GradingOptions`, and these attributes of `Protocol`."""

    settings: str
    split: Split
    shot: Shot | None
    overlap: bool | None
    oracle: bool


@dataclass(frozen=True)
class Protocol:
    """How methods are set up, and how their output is graded. A subclass may override either method.

    Attributes:
        name: What results call it.
        settings: `shad` or `tab`: the paper whose parameters the built-in methods get.
        grading: The `GradingOptions`, as attributes. `get_protocol` changes them.
        split: `own`, `none`, or a share or a number of training rows. By default data without a split is cut in half.
        shot: `zero`, `few` or `full`: how much a network is trained. By default each has its usual mode.
        overlap: If False, a network's test windows lie side by side.
        oracle: Also run each candidate of a parameter search, so that the best on the test labels can be reported.

    Example:
        >>> protocol = Protocol("mine", settings="tab", split=0.25)
        >>> len(protocol.tasks(generate_anomalies(series=1, rows=400)).test[0])
        300
    """

    name: str
    settings: str = "shad"
    grading: Grading = field(default_factory=Grading)
    split: Split = None
    shot: Shot | None = None
    overlap: bool | None = None
    oracle: bool = False

    def __post_init__(self) -> None:
        # A subclass that chooses the settings itself may call them what it likes.
        if type(self).setting is Protocol.setting:
            check_known(self.settings, _PAPERS, "settings")
        if self.shot is not None:
            check_known(self.shot, get_args(Shot), "shot")
        parse_split(self.split)
        for name in ("overlap", "oracle"):
            if getattr(self, name) not in (True, False, None):
                raise ValueError(f"{name} must be True or False, not {getattr(self, name)!r}")

    @property
    def causal(self) -> bool:
        """Whether nothing may use later rows, as under `online`. A method that looks ahead then fails."""
        return self.grading.causal

    def tasks(self, source: Source) -> Source:
        """Divide a data set into what is trained on and what is graded.

        Args:
            source: The data set, as it was loaded.

        Returns:
            The same data, split as `split` says.
        """
        return split_source(source, self.split)

    def setting(self, method: Method) -> Setting:
        """Say how a built-in method is run.

        Args:
            method: Its entry in the registry, with its `family`, its `paper` and each paper's `settings`.

        Returns:
            Its `params`, and whether it is `fit_on` the `train`ing series or on each `test` series.

        Example:
            >>> from dataclasses import replace
            >>> class Alone(Protocol):
            ...     def setting(self, method):
            ...         return replace(super().setting(method), fit_on="test")
            >>> run("zscore", generate_anomalies(series=1), Alone("alone"), out=None, workers=0)["fit_on"].tolist()
            ['test']
        """
        return method.settings.get(self.settings, Setting())


PROTOCOLS = {name: Protocol(name, settings=name) for name in _PAPERS}
PROTOCOLS["online"] = Protocol("online", settings="tab", grading=Grading(causal=True))


def get_protocol(protocol: str | Protocol, **options: Unpack[ProtocolOptions]) -> Protocol:
    """A protocol, with any of its options changed.

    Args:
        protocol: `shad`, `tab`, `online`, the `module:name` of your own, or a Protocol.
        **options: Such as `split`, `shot` or `window`.

    Returns:
        A new Protocol, for `run` or `grade`.

    Example:
        >>> protocol = get_protocol("online", split=0.3, window=10)
        >>> protocol.causal, protocol.grading.window
        (True, 10)
    """
    if isinstance(protocol, str) and ":" in protocol:
        name, found = protocol, find_object(protocol)
        protocol = found() if is_factory(found) else found
        if not isinstance(protocol, Protocol):
            raise ValueError(f"{name} is not a shad_datasets.Protocol")
    if not isinstance(protocol, Protocol):
        check_known(protocol, PROTOCOLS, "protocol")
        protocol = PROTOCOLS[protocol]
    changeable = [option.name for option in fields(protocol) if option.name not in ("name", "grading")]
    for option in options:
        check_known(option, [*changeable, *protocol.grading.as_dict()], "option", TypeError)
    own: dict[str, Any] = {name: value for name, value in options.items() if name in changeable}
    grading = {name: value for name, value in options.items() if name not in own}
    return replace(protocol, grading=protocol.grading.changed(**grading), **own)
