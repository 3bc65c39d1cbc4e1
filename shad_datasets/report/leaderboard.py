"""The leaderboard and the explorer, with the recorded baselines that ship in the package."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..data.aliases import Data, Place, Places, as_path
from ..results.recorded import recorded_folder
from .site.build import write_site
from .site.gather import as_list, gather


def leaderboard(
    results: Places | None = None,
    data: Data | Sequence[Data] | None = None,
    out: Place = "site",
    *,
    baselines: bool = True,
) -> Path:
    """Write the leaderboard as a static site, which needs no server.

    Args:
        results: A results folder, or a list of them.
        data: A data set or a list of them, for the explorer. The site then holds an exact copy of their series.
        out: The site's folder. Only one that this package wrote is ever replaced.
        baselines: Also show the recorded results.

    Returns:
        The site's first page.

    Example:
        >>> data = generate_anomalies(series=2, rows=400)
        >>> rows = run("zscore", data, out="results", workers=0)
        >>> leaderboard("results", data, baselines=False).as_posix()
        'site/index.html'
    """
    return write_site(gather(as_list(results), as_list(data), recorded_folder() if baselines else None), as_path(out))
