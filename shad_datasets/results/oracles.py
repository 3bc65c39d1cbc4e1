"""What choosing a search's parameters on the test labels would give, as TAB reports it."""

import json
from collections.abc import Iterator

import numpy as np

from ..detectors.registry import candidates
from .boards import Board
from .method_id import MethodId
from .standings import Standings


def _is_candidate(method: MethodId, search: MethodId) -> bool:
    grid = search.grid
    same_code = (method.origin, method.name) == (search.origin, search.name) and (
        method.name or method.code == search.code
    )
    chosen = all(method.params.get(name) in values for name, values in grid.items())
    return bool(same_code) and chosen and {**method.params, **grid, "searched": sorted(grid)} == search.params


def searches(board: Board) -> dict[str, np.ndarray]:
    """For each search whose candidates were all run too, which of the board's methods they are."""
    if not any("searched" in json.loads(params) for params in board.rows["params"].unique()):
        return {}
    firsts = board.rows.drop_duplicates("detector").sort_values("detector")
    methods = [MethodId.of(row) for row in firsts.to_dict("records")]
    found = {}
    for search in (method for method in methods if method.grid):
        tried = np.array([_is_candidate(method, search) for method in methods])
        if tried.sum() >= len(candidates(search.grid)):
            found[search.label] = tried
    return found


def oracle_picks(found: dict[str, np.ndarray], standings: Standings) -> Iterator[tuple[str, int]]:
    """Each of these `searches` whose candidates are all ranked, with the position of the best."""
    for label, tried in found.items():
        if standings.ranked[tried].all() and (best := standings.best_of(tried)) is not None:
            yield label, best
