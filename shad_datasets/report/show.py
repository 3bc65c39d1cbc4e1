"""One series with its labels and each method's scores, as a page or as a figure."""

from __future__ import annotations

import logging
import operator
import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from ..analysis.diagnosis import diagnose
from ..data.aliases import Data, Place, Places, SourceOptions, as_path
from ..data.atomic_files import atomic_file, read_manifest, slug
from ..data.formats.containers import STANDARD_INPUT
from ..data.loading import load_source
from ..data.series import Source
from ..errors import check_known
from ..results.boards import Board, boards
from ..results.rows import Row
from ..running.specs import as_label, split_specs
from .cases import Case, Track, cases_of, tracks_of
from .site.build import series_page
from .site.gather import Gathered, as_list, gather, left_out
from .site.page import GENERATOR
from .site.score_boards import score_board_id
from .text import plain
from .wording import variant

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)

DIAGNOSIS = "diagnosis"
_MOST_INCIDENTS = 5  # that are told in words
_MOST_METHODS = 12
_OF_THE_SERIES = ("split", "split_column", "univariate", "having", "anomaly_type")  # and not of its reference
_SIGNATURES = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}  # where each format says who wrote it


def names_file(series: Any, data: Any) -> bool:
    """Whether what was given in place of an id is the data itself."""
    if data is not None or not isinstance(series, str | os.PathLike):
        return False
    path = Path(series).expanduser()
    return path == STANDARD_INPUT or path.exists() or bool(path.suffix)


def _check_target(out: Path) -> None:
    if out.suffix.lower() not in (".html", *_SIGNATURES):
        raise ValueError(f"{out}: name a .html, .pdf, .svg or .png file")
    if out.name in read_manifest(out.resolve().parent).get("files", ()):
        raise FileExistsError(f"{out}: it is part of a site; choose another --out")
    if out.exists() and GENERATOR.encode() not in out.read_bytes():
        raise FileExistsError(f"{out}: it exists, and `shad show` did not write it; choose another --out")


def _boards(gathered: Gathered, protocol: str | None) -> tuple[Source, list[Board]]:
    """The form of the data that has most results, and its boards, the fullest first."""
    rows = gathered.results[gathered.results["data_fingerprint"].isin(gathered.sources)]
    if protocol is not None:
        if rows.empty:
            raise ValueError(f"there are no results on this data, so none of the protocol {protocol!r}")
        check_known(protocol, sorted(rows["protocol"].unique()), "protocol")
        rows = rows[rows["protocol"] == protocol]
    found = sorted(boards(rows), key=lambda board: -len(board.names))
    fingerprint = found[0].about["data_fingerprint"] if found else next(iter(gathered.sources))
    return gathered.sources[fingerprint], [one for one in found if one.about["data_fingerprint"] == fingerprint]


def _case(source: Source, id: str | None) -> Case:
    cases = cases_of(source)
    if id is not None and id not in cases:
        nearest = get_close_matches(id, cases, cutoff=0)
        raise ValueError(f"{source.name} has no series {id!r}; the nearest ids are {', '.join(nearest)}")
    return cases[next(iter(cases)) if id is None else id]


def _in_other_sets(gathered: Gathered, source: Source, id: str) -> list[str]:
    """Sentences on results that are filed under a folder, where one of its files is shown alone."""
    rows = gathered.results
    names = rows["dataset"][(rows["series"] == id) & (rows["dataset"] != source.name)]
    return [
        plain(f"{name} has results on a series {id}. To see them, name that id and give the whole of {name} as --data.")
        for name in sorted(set(names))
    ]


def _diagnosis(case: Case, reference: Any, reading: Mapping[str, Any]) -> list[Track]:
    """What `diagnose` makes of the graded rows."""
    table_options = {name: value for name, value in reading.items() if name not in _OF_THE_SERIES}
    try:
        found = diagnose(case.graded or case.whole, reference, **table_options)
    except ValueError as error:
        if reference is not None:
            raise
        log.info("Note: the series is shown without a diagnosis: %s", error)
        return []
    row = Row(status="not_scorable", scores=found.scores, threshold=found.threshold, figures={})
    start = case.training.stop
    incidents = [(start + one.first_row, start + one.last_row + 1) for one in found.incidents]
    strongest = sorted(zip(found.incidents, incidents), key=lambda pair: -pair[0].score)[:_MOST_INCIDENTS]
    remarks = [f"Incidents found: {len(incidents):,}.", *(f"Note: {note}." for note in found.notes)]
    for one, (first, stop) in sorted(strongest, key=lambda pair: pair[1]):
        remarks.append(f"Rows {first:,} to {stop - 1:,}: {'; '.join(map(str, one.evidence[:2]))}")
    return [Track(DIAGNOSIS, "", row, incidents, remarks)]


def _rows(case: Case, rows: tuple[int | None, int | None] | None) -> range:
    first, last = case.rows[0], case.rows[-1]
    if rows is None:
        return case.rows
    start, end = (
        usual if given is None else operator.index(given) for given, usual in zip(rows, (first, last), strict=True)
    )
    if not first <= start <= end <= last:
        raise ValueError(f"rows {start} to {end} are not a range within the series, which has rows {first} to {last}")
    return range(start, end + 1)


def _keep(case: Case, methods: Sequence[str] | str) -> None:
    """Leave the case with only these methods, in this order, on the boards that have them all."""
    known = sorted({track.method for tracks in case.tracks.values() for track in tracks})
    if not known:
        raise ValueError(f"no method has results on the series {case.whole.id}, so none can be chosen")
    wanted = list(methods) if not isinstance(methods, str) else [methods] if methods in known else split_specs(methods)
    wanted = [as_label(name, known) for name in wanted]
    for name in wanted:
        check_known(name, known, "method")
    for board, tracks in list(case.tracks.items()):
        by_name = {track.method: track for track in tracks}
        if set(wanted) <= set(by_name):
            case.tracks[board] = [by_name[name] for name in dict.fromkeys(wanted)]
        else:
            del case.tracks[board]
    if not case.tracks:
        raise ValueError("these methods were run under different protocols or gradings, which a figure never mixes")


def _figure(case: Case, found: list[Board], rows: range, chosen: bool) -> Figure:
    """Of the first board. Unless the user has `chosen` its methods, it shows the best."""
    from .case_figure import case_figure

    board, tracks = next(iter(case.tracks.items()), ("", []))
    scored = [track for track in tracks if track.row.get("scores") is not None]
    for track in tracks:
        if track.row.get("scores") is None:
            problem = f"{track.method} has no scores on this series: {track.row.get('error') or 'none were stored'}"
            if chosen:
                raise ValueError(problem)
            log.info("Note: %s", problem)
    if not chosen:
        scored = sorted(scored, key=lambda track: -track.row["figures"].get("vus_pr", 0))[:_MOST_METHODS]
    setting = next((variant(one.rows) for one in found if score_board_id(one.rows) == board), "")
    if len(case.tracks) > 1:
        log.info("Note: the figure shows one board (%s); --protocol or --methods chooses another", setting)
    return case_figure(case, scored, rows, setting)


class _Choices(SourceOptions, total=False):
    rows: tuple[int | None, int | None] | None
    methods: Sequence[str] | str | None
    protocol: str | None
    reference: Data | None


@overload
def show(
    series: Place | int | None = None,
    data: Data | None = None,
    results: Places | None = None,
    *,
    figure: Literal[True],
    **choices: Unpack[_Choices],
) -> Figure: ...
@overload
def show(
    series: Place | int | None = None,
    data: Data | None = None,
    results: Places | None = None,
    out: Place | None = None,
    **choices: Unpack[_Choices],
) -> Path: ...
def show(  # type: ignore[misc]
    series: Place | int | None = None,
    data: Data | None = None,
    results: Places | None = None,
    out: Place | None = None,
    *,
    rows: tuple[int | None, int | None] | None = None,
    methods: Sequence[str] | str | None = None,
    protocol: str | None = None,
    reference: Data | None = None,
    figure: bool = False,
    **reading: Unpack[SourceOptions],
) -> Path | Figure:
    """Show one series with its labels and each method's scores.

    Args:
        series: Its id, by default the first that is graded. Without `data`, it may be a file. A series that has
            neither labels nor results is shown with what `diagnose` finds in it.
        data: Anything that `load_source` takes; by default `./shad`.
        results: A results folder, or a list of them.
        out: A `.html` page, or a `.pdf`, `.svg` or `.png` figure; by default `<data>-<id>.html`.
        rows: The first and the last row to show, counted in the file from 0. None is an open end. A page opens
            on these, and holds all rows.
        methods: Only these, in this order. By default a page has all, and a figure the best 12.
        protocol: Only results of this protocol. A figure never mixes two, and by default takes the fullest.
        reference: Healthy data. With it, the page or figure shows the diagnosis against it, and no stored results.
        figure: Return a matplotlib figure, and write nothing.
        **reading: The keywords of `load_source`, such as `split` or `time_column`.

    Returns:
        The file that was written, or the figure.

    Example:
        >>> data = generate_anomalies("seasonal", series=2, rows=400)
        >>> rows = run("zscore", data, out="results", workers=0)
        >>> show("seasonal-1", data, "results", "case.html", rows=(200, 399)).name
        'case.html'
    """
    if figure and out is not None:
        raise ValueError("figure=True writes nothing; leave out `out`, or call savefig on the figure")
    if names_file(series, data):
        series, data = None, series
    loaded = load_source("shad" if data is None else data, **reading)
    gathered = gather(as_list(results) if reference is None else [], [loaded])
    source, found = _boards(gathered, protocol)
    case = _case(source, None if series is None else str(series))
    shown, notes = _rows(case, rows), left_out(gathered, source)
    if not found:
        notes += _in_other_sets(gathered, source, case.whole.id)
    for note in notes:
        log.warning("Note: %s", note)
    for board in found:
        if tracks := [track for _, track in tracks_of(board, [case.whole.id])]:
            case.tracks[score_board_id(board.rows)] = tracks
    if case.graded is not None and (reference is not None or (not found and case.whole.labels is None)):
        case.tracks[DIAGNOSIS] = _diagnosis(case, reference, reading)
    if methods is not None:
        _keep(case, methods)
    if figure:
        return _figure(case, found, shown, methods is not None)

    name, id = slug(source.name), slug(case.whole.id)
    out = as_path(out or (f"{name}.html" if name == id else f"{name}-{id}.html"))
    _check_target(out)
    suffix = out.suffix.lower()
    with atomic_file(out) as path:
        if suffix == ".html":
            view = {} if rows is None else {"rows": f"{shown[0]}-{shown[-1]}"}
            path.write_bytes(series_page(case, source, gathered, found, view))
        else:
            drawn = _figure(case, found, shown, methods is not None)
            drawn.savefig(path, format=suffix[1:], dpi=drawn.dpi, metadata={_SIGNATURES[suffix]: GENERATOR})
    return out
