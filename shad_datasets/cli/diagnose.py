"""`shad diagnose`"""

import argparse
import json
from pathlib import Path
from typing import Any

from .options import add_command, given, print_answers
from .reading import READING_OPTIONS, add_reading

_SETTINGS = ("sensitivity", "detector", "alert")


def register(commands: Any) -> None:
    example = "shad diagnose today.csv --reference last_week.csv --picture today.png\n  shad diagnose --data shad"
    parser = add_command(commands, "diagnose", "say when, where and what, for a file with no labels", example, execute)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("file", nargs="?", metavar="FILE", help="a CSV or Parquet table")
    what.add_argument("--data", metavar="PATH", help="instead, answer the five questions about every series of SHAD")
    parser.add_argument("--reference", metavar="PATH", help="healthy data with the same metrics: three rows or more")
    parser.add_argument("--hierarchy", metavar="FILE", help="a table with the columns metric and component")
    parser.add_argument("--calls", metavar="FILE", help="the call graph: a table with the columns caller and callee")
    parser.add_argument("--alert", metavar="METRIC", help="the metric that raised an alert, to find what is behind it")
    parser.add_argument("--sensitivity", type=float, metavar="X", help="2 finds more, and 0.5 less (default: 1)")
    parser.add_argument("--detector", metavar="NAME", help="the method that says when, such as knn (default: triage)")
    parser.add_argument(
        "--fail-on",
        choices=("incident", "ongoing"),
        help="exit with 1 if there is such an incident, and with 3 if the rows cannot tell",
    )
    parser.add_argument(
        "--follow",
        action="store_true",
        help="read rows as they arrive, from a growing FILE or standard input; print JSON as incidents open and close",
    )
    parser.add_argument("--json", action="store_true", help="print JSON, with every incident")
    parser.add_argument("--picture", type=Path, metavar="FILE", help="also draw it, as PNG, SVG or PDF")
    add_reading(parser, splits=False)
    group = parser.add_argument_group("with --data")
    group.add_argument("--level", type=int, choices=(0, 1, 2), help="the board to stand on (default: 0)")
    group.add_argument("--fold", choices=("dev", "frozen", "paper"), help="paper is its study's 144 series")
    group.add_argument("--out", metavar="DIR", help="the results folder (default: results)")


def _pairs(path: str, first: str, second: str) -> list[tuple[str, str]]:
    from ..data.formats.table import read_table

    table = read_table(Path(path))
    return list(zip(table.text(first), table.text(second)))


def execute(options: argparse.Namespace) -> int:
    board = given(options, "level", "fold", "out")
    if not (options.file or options.data or options.follow):
        raise ValueError("give a FILE, or --data, or --follow to read standard input")
    if options.data:
        from ..probes.triage_answers import diagnose_all

        if (
            options.json
            or options.follow
            or given(options, "reference", "hierarchy", "calls", "picture", "fail_on", *_SETTINGS, *READING_OPTIONS)
        ):
            raise ValueError("--data takes only --level, --fold and --out; the other options are for one FILE")
        return print_answers(diagnose_all(options.data, **board))
    if board:
        raise ValueError(f"--{next(iter(board))} goes with --data; for one FILE, use --json or --picture")

    from ..analysis.diagnosis import diagnose
    from ..report.diagnosis import describe_diagnosis, draw_diagnosis

    hierarchy = dict(_pairs(options.hierarchy, "metric", "component")) if options.hierarchy else None
    calls = _pairs(options.calls, "caller", "callee") if options.calls else None
    if options.follow:
        from .follow import follow

        return follow(options, hierarchy, calls)
    diagnosis = diagnose(
        options.file,
        options.reference,
        hierarchy=hierarchy,
        calls=calls,
        **given(options, *_SETTINGS, *READING_OPTIONS),
    )
    if options.picture:
        draw_diagnosis(diagnosis, options.picture)
    print(json.dumps(diagnosis.to_dict(), indent=1) if options.json else describe_diagnosis(diagnosis))
    if not options.fail_on:
        return 0
    if any(incident.ongoing or options.fail_on == "incident" for incident in diagnosis.incidents):
        return 1
    settled = diagnosis.conclusive and not diagnosis.questions and all(one.certain for one in diagnosis.incidents)
    return 0 if settled else 3
