"""What several commands have in common."""

import argparse
from collections.abc import Callable
from typing import Any

from .reading import add_reading

GRADING_OPTIONS = ("window", "thresholds", "threshold", "ndcg_k", "pooling")


def add_command(
    commands: Any, name: str, summary: str, example: str, execute: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"example:\n  {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(execute=execute)
    return parser


def number_or_name(text: str) -> int | float | str:
    try:
        return int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError:
        return text


def add_grading(parser: argparse.ArgumentParser) -> None:
    add_reading(parser)
    parser.add_argument("--protocol", help="shad, tab, online or module:name (default: shad for SHAD, tab elsewhere)")
    parser.add_argument("--fold", help="only one fold: SHAD's dev or frozen, or a collection's tuning or evaluation")
    parser.add_argument("--out", metavar="DIR", help="the results folder (default: results)")
    group = parser.add_argument_group("grading (changing it needs no refit)")
    group.add_argument("--window", type=int, metavar="ROWS", help="the widest VUS buffer (default: 25)")
    group.add_argument(
        "--thresholds",
        type=number_or_name,
        metavar="N",
        help="VUS thresholds, or all (default: 250, if those can see a perfect detector)",
    )
    group.add_argument("--threshold", type=number_or_name, metavar="RULE", help="for alarms: a rule or a number")
    group.add_argument("--ndcg-k", type=number_or_name, metavar="K", help="relevant (default), all, or a depth")
    group.add_argument("--pooling", choices=("mean", "max"), help="of attributions over a segment (default: mean)")
    add_rank_by(parser)


def add_rank_by(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", choices=("group", "characteristic", "type"), help="also break the results down")
    add_ranking(parser)


def add_ranking(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rank-by", metavar="MEASURE", help="(default: vus_pr, or top1 on data that is faulty throughout)"
    )
    parser.add_argument(
        "--no-look-ahead", dest="look_ahead", action="store_false", help="rank only methods that use no later rows"
    )


def given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options that were set, so that defaults stay with the functions that own them."""
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def print_results(results: Any, options: argparse.Namespace | None = None, *sources: Any) -> int:
    """Print the ranked tables, as the options of `add_rank_by` ask. The status is 1 if any row failed."""
    from ..report.terminal import report

    ranking = {} if options is None else {"metric": options.rank_by, "by": options.by, "look_ahead": options.look_ahead}
    print(report(results, sources=[source for source in sources if source is not None], **ranking))
    return int((results["status"] == "failed").any())


def print_answers(answers: Any) -> int:
    from ..report.answers import report_answers

    print(report_answers(answers))
    return int((answers["status"] == "failed").any())
