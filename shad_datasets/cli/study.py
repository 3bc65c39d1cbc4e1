"""`shad study`"""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any

from .options import add_command, given
from .run import add_work_options

WORK_OPTIONS = ("timeout", "workers", "threads", "ray")


def register(commands: Any) -> None:
    summary = "go from nothing to the three studies of SHAD's paper, a board and a submission"
    example = "shad study --dry-run\n  shad study --models models.toml"
    parser = add_command(commands, "study", summary, example, execute)
    parser.add_argument("--dry-run", action="store_true", help="say what it will cost, and do nothing")
    parser.add_argument("--models", metavar="FILE", help="TOML with the language models to ask (default: none)")
    parser.add_argument("--submit", dest="repo", metavar="REPO", help="open the pull request (default: only check it)")
    parts = "of detection, interpretation, board and submission (default: all)"
    parser.add_argument("--only", dest="parts", type=lambda text: text.split(","), metavar="A,B", help=parts)
    parser.add_argument("--detectors", metavar="A,B", help="(default: the paper's 18, and random)")
    removal = "to run without the affected metrics, with one seed, or none (default: the three of Table 13)"
    parser.add_argument("--removal", metavar="A,B", help=removal)
    parser.add_argument("--repeats", type=int, metavar="N", help="of each question (default: 5, as for --seeds)")
    parser.add_argument("--fold", choices=("dev", "frozen", "paper"), help="paper is its 144 series for interpretation")
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--data", metavar="PATH", help="(default: ./shad, which is downloaded if it is absent)")
    data.add_argument("--source", metavar="DIR_OR_URL", help="a copy of SHAD's release, to prepare ./shad from")
    add_study_options(parser)


def add_study_options(parser: argparse.ArgumentParser) -> None:
    """Where a study writes, and how it works."""
    parser.add_argument("--results", default="results", metavar="DIR", help="rows and transcripts (default: results)")
    parser.add_argument("--out", default="study", metavar="DIR", help="the pages and their figures (default: study)")
    add_work_options(parser)


def work_options(options: argparse.Namespace) -> dict[str, Any]:
    """Those that were given, as `run` takes them."""
    return given(options, "seeds", *WORK_OPTIONS)


def execute(options: argparse.Namespace) -> int:
    from ..study.plan import make_plan
    from ..study.whole import Study

    sys.path.append(str(Path.cwd()))  # for the user's own detectors
    what = given(options, "parts", "detectors", "removal", "seeds", "models", "repeats", "fold")
    where = given(options, "data", "source", "results", "out", "repo")
    study = Study(make_plan(**what, **where, work=given(options, *WORK_OPTIONS)), partial(print, flush=True))
    study.announce()
    return 0 if options.dry_run else study.run()
