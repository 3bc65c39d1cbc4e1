"""What a board is and what it shows, in words. The terminal, `compare` and the site all say the same."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..metrics.volume import REFERENCE_THRESHOLDS
from ..results.figures import REFERENCE_VUS, Grading
from ..results.oracles import oracle_picks
from ..results.standings import Standings
from ..results.statistics import TEST
from .text import SIMULATED, plain

_MOST_NAMES = 12


def grading_of(rows: pd.DataFrame) -> dict[str, Any]:
    """The grading options that a user would have to give to get these rows."""
    defaults, options = Grading().as_dict(), json.loads(rows["grading"].iloc[0])
    if rows["auto_thresholds"].any():
        del options["thresholds"]
    return {name: value for name, value in options.items() if value != defaults.get(name, value)}


def variant(rows: pd.DataFrame) -> str:
    """What sets a board apart from others on its data set."""
    first, parts = rows.iloc[0], []
    parts += [f"protocol {first['protocol']}", f"{rows['series'].nunique()} series"]
    if pd.notna(first["split"]) and first["split"] != "own":
        parts.append(f"split {first['split']}")
    if rows["fold"].nunique() == 1:
        parts.append(f"fold {first['fold']}")
    usual = Grading(thresholds=REFERENCE_THRESHOLDS).as_dict()
    options = json.loads(first["grading"]).items()
    parts += [f"{name} {value}" for name, value in options if value != usual.get(name, value)]
    return plain(", ".join(parts))


def title(rows: pd.DataFrame) -> str:
    heading = f"{plain(rows['dataset'].iloc[0])}, {variant(rows)}"
    return f"{heading}\n{SIMULATED}" if rows["simulated"].any() else heading


def board_notes(rows: pd.DataFrame) -> list[str]:
    """What a reader must know of how a whole board was graded."""
    notes = []
    if rows["auto_thresholds"].any() and json.loads(rows["grading"].iloc[0])["thresholds"] == "all":
        notes.append(
            f"VUS uses every threshold here: on some series the usual {REFERENCE_THRESHOLDS} cannot see a perfect "
            f"detector. {REFERENCE_VUS} has the usual figure."
        )
    if unread := rows["unread_files"].max():
        notes.append(f"{unread} of the data's files could not be read, so the set is incomplete and nothing is ranked.")
    return notes


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def verdicts(standings: Standings, names: Sequence[str], trivial: np.ndarray) -> list[str]:
    """Whether the lead is significant, and which methods beat the best yardstick."""
    order = [int(one) for one in np.argsort(standings.ranks, kind="stable")[: standings.ranked.sum()]]
    if len(order) < 2:
        return []
    testable, sentences = standings.estimate.spread.series > 1, []
    leader, rivals = names[order[0]], [names[one] for one in order[1:] if not standings.beats[order[0], one]]
    if not testable:
        sentences.append("One series cannot show whether a lead is significant.")
    elif rivals:
        sentences.append(f"The lead of {leader} is not significant over {listed(rivals)} ({TEST}).")
    else:
        sentences.append(f"The lead of {leader} is significant over every other method ({TEST}).")
    if (yardstick := standings.best_of(trivial)) is not None and not trivial[order].all():
        kinds: dict[str, list[str]] = {"Beat it": [], "Ahead, but not significantly": [], "Do not beat it": []}
        for one in (one for one in order if not trivial[one]):
            ahead = standings.ranks[one] < standings.ranks[yardstick]
            kind = (
                "Beat it"
                if standings.beats[one, yardstick]
                else "Ahead, but not significantly"
                if ahead
                else "Do not beat it"
            )
            kinds[kind].append(names[one])
        said = " ".join(f"{kind}: {listed(members)}." for kind, members in kinds.items() if members)
        sentences.append(f"The best trivial method is {names[yardstick]}. {said}")
    return list(map(plain, sentences))


def oracle_notes(searches: dict[str, np.ndarray], standings: Standings, names: Sequence[str], metric: str) -> list[str]:
    """For each search whose candidates were all run too, what TAB would report."""
    return [
        f"Oracle: the test labels would pick {names[best]} for {search}, at {metric} {standings.means[best]:.3f}."
        for search, best in oracle_picks(searches, standings)
    ]
