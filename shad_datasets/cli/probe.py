"""`shad probe`"""

import argparse
import os
from typing import Any

from .options import add_command, given, print_answers

_OPTIONS = (
    *("data", "endpoint", "model", "representation", "level", "repeats", "out", "fold", "metrics"),
    *("temperature", "max_tokens", "concurrency", "timeout", "retries", "check_tokens", "dry_run"),
)


def register(commands: Any) -> None:
    example = "shad probe --endpoint https://api.mistral.ai/v1 --model mistral-large-latest --key-env MISTRAL_API_KEY"
    parser = add_command(commands, "probe", "ask a language model five questions about each series", example, execute)
    parser.add_argument("--data", metavar="PATH", help="(default: ./shad)")
    parser.add_argument("--endpoint", required=True, metavar="URL", help="of an OpenAI-compatible server")
    parser.add_argument("--model", required=True)
    parser.add_argument("--key-env", metavar="NAME", help="the environment variable with the key (default: send none)")
    parser.add_argument("--representation", metavar="R", help="catch22, image (default), description or evidence")
    parser.add_argument("--level", type=int, choices=(0, 1, 2), help="1 tells whether there is a fault, 2 also where")
    parser.add_argument("--repeats", type=int, metavar="N", help="(default: 1; the paper has 5)")
    parser.add_argument("--fold", choices=("dev", "frozen", "paper"), help="paper is its study's 144 series")
    parser.add_argument("--metrics", metavar="A,B", help="show only the metrics that match, such as 'store1-*,s3_*'")
    parser.add_argument("--out", metavar="DIR", help="the results folder (default: results)")
    parser.add_argument("--dry-run", action="store_true", help="count the calls and tokens, and ask nothing")
    group = parser.add_argument_group("requests")
    group.add_argument("--temperature", type=float, help="(default: the server's)")
    group.add_argument("--max-tokens", type=int, metavar="N", help="(default: the server's)")
    group.add_argument("--concurrency", type=int, metavar="N", help="calls at once (default: 4)")
    group.add_argument("--timeout", type=float, metavar="SECONDS", help="for one request (default: 600)")
    group.add_argument("--retries", type=int, metavar="N", help="(default: 4)")
    group.add_argument(
        "--no-token-check",
        dest="check_tokens",
        action="store_false",
        help="go on when the server seems to drop the image or cut the prompt",
    )


def read_key(variable: str | None) -> str | None:
    if variable and not os.environ.get(variable):
        # Not quoted back, in case the key itself was typed here.
        raise ValueError("the key's environment variable is not set; give its name, such as MISTRAL_API_KEY")
    return os.environ[variable] if variable else None


def execute(options: argparse.Namespace) -> int:
    from ..probes.probing import Cost, probe

    result = probe(**given(options, *_OPTIONS), api_key=None if options.dry_run else read_key(options.key_env))
    if isinstance(result, Cost):
        print(result)
        return 0
    return print_answers(result)
