"""`shad publish`"""

import argparse
from typing import Any

from .leaderboard import add_results, given_or_present
from .options import add_command, given


def register(commands: Any) -> None:
    summary = "upload the data set, the evaluate modules, the results and the leaderboard to the Hub"
    parser = add_command(commands, "publish", summary, "shad publish my-org --dry-run", execute)
    parser.add_argument("namespace", metavar="ORG", help="your user name or organisation on the Hub")
    parser.add_argument("--data", metavar="DIR", help="a folder that `shad prepare` wrote (default: ./shad)")
    add_results(parser)
    parser.add_argument("--name", help="of the data set on the Hub (default: that of its folder)")
    parts = "of dataset, results, leaderboard and metrics, which is the evaluate modules (default: all)"
    parser.add_argument("--only", dest="parts", metavar="A,B", help=parts)
    parser.add_argument("--public", action="store_true", help="let anyone read it (default: private)")
    parser.add_argument("--overwrite", action="store_true", help="replace files on the Hub that differ")
    parser.add_argument("--method-repos", action="store_true", help="also a model repository for each method's record")
    parser.add_argument("--benchmark", action="store_true", help="also eval.yaml, once the Hub lists shad-datasets")
    parser.add_argument("--dry-run", action="store_true", help="build it all and list it; needs no token or network")


def execute(options: argparse.Namespace) -> None:
    from ..hub.publishing import publish

    switches = ("public", "overwrite", "method_repos", "benchmark", "dry_run")
    settings = given(options, "namespace", "data", "name", "parts", *switches)
    print(*publish(results=given_or_present(options.results, "results"), **settings), sep="\n")
    if not options.public:
        print("New repositories are private; --public opens them.")
