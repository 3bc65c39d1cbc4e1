"""What a model is shown of a series."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib.util import find_spec
from typing import Literal, get_args

import numpy as np

from ..analysis.diagnosis import diagnose
from ..data.series import Series
from .picture import draw_series

Representation = Literal["catch22", "image", "description", "evidence"]
REPRESENTATIONS = get_args(Representation)
# The file that each is stored as. A description starts from the picture.
SUFFIXES = {"catch22": "csv", "image": "png", "description": "png", "evidence": "txt"}
# Raise one whenever a model would be shown something else. Its stored replies are then asked, and paid for, again.
VERSIONS = {"catch22": 1, "image": 1, "description": 1, "evidence": 4}
_LEAST_ROWS = 10  # Catch22's C code reads past the end of shorter series


def select_metrics(series: Series, patterns: Sequence[str] | str | None) -> Series:
    """The values, names and spacing of the metrics that match any pattern, such as `store1-*`, and nothing else."""
    names = series.names or ()
    patterns = patterns.split(",") if isinstance(patterns, str) else patterns or ["*"]
    matches = [{column for column, name in enumerate(names) if fnmatchcase(name, p.strip())} for p in patterns]
    if not all(matches):
        raise ValueError(f"no metric matches {patterns[matches.index(set())]!r}; names look like {names[-1]}")
    elapsed = None if series.timestamps is None else series.timestamps - series.timestamps[0]
    return Series("", series.values, names, elapsed).metrics(sorted(set().union(*matches)))


def check_representation(name: str) -> None:
    if name not in REPRESENTATIONS:
        raise ValueError(f"unknown representation {name!r}; there are: {', '.join(REPRESENTATIONS)}")
    if name == "catch22" and find_spec("pycatch22") is None:
        raise ImportError("catch22 needs the catch22 extra (GPL): in the checkout, run pip install '.[catch22]'")


def catch22_table(series: Series) -> str:
    """The 22 features with mean and spread, as CSV with a line for each metric. Blanks are counted and dropped."""
    import pycatch22

    features = pycatch22.catch22_all(np.sin(np.arange(50.0)).tolist(), catch24=True)["names"]
    lines = [",".join(["metric", "blank_rows", *features])]
    for name, column in zip(series.names or (), series.values.T):
        known = column[~np.isnan(column)]
        if len(known) >= _LEAST_ROWS and np.ptp(known) > 1e-9 * abs(known[0]):
            values = pycatch22.catch22_all(known.tolist(), catch24=True)["values"]
        else:
            moments = [known.mean(), known.std(ddof=1)] if len(known) > 1 else []
            values = [np.nan] * (len(features) - len(moments)) + moments
        cells = ("" if np.isnan(value) else f"{value:.4g}" for value in values)
        lines.append(",".join([name, str(len(column) - len(known)), *cells]))
    return "\n".join(lines)


def represent(series: Series, representation: Representation) -> bytes:
    """What a model is shown of a series, for use in another harness.

    Args:
        series: One of SHAD's, as `load_series` gives it.
        representation: `image`; `catch22` for a table of features; `evidence` for what `diagnose` finds, without its
            verdicts; or `description`, which starts from the image.

    Returns:
        A PNG for `image` and `description`, and else UTF-8 text.

    Example:
        >>> from shad_datasets.data.simulate import simulate
        >>> from shad_datasets.probes.representations import represent
        >>> series = load_series(simulate("release", series=2))[0]
        >>> represent(series.metrics([0, 1]), "image")[1:4]
        b'PNG'
    """
    check_representation(representation)
    if representation == "evidence":
        return diagnose(series).account(5, verdicts=False).encode()
    return catch22_table(series).encode() if representation == "catch22" else draw_series(series)
