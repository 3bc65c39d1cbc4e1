"""`shad recommend`"""

import argparse
from typing import Any

from .options import add_command, given
from .reading import READING_OPTIONS, add_reading


def register(commands: Any) -> None:
    summary = "rank methods by their results on the real series most like yours"
    parser = add_command(commands, "recommend", summary, "shad recommend my_metrics.csv", execute)
    parser.add_argument("file", metavar="FILE", help="a CSV or Parquet table; it needs no labels")
    parser.add_argument("--top", type=int, default=10, metavar="N", help="how many methods to show (default: 10)")
    add_reading(parser, splits=False)


def execute(options: argparse.Namespace) -> None:
    from ..analysis.advice import Advisor
    from ..data.loading import load_one
    from ..metrics.checks import whole_number
    from ..report.inventory import describe_advice

    top = whole_number(options.top, "--top", 1)
    series, advisor = load_one(options.file, **given(options, *READING_OPTIONS)), Advisor.recorded()
    advice = advisor.advise(series)
    print(describe_advice(advice, advisor.merits(advice.features, "best overall").idxmax(), top))
