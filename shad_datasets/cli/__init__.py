"""The `shad` command: argument parsing and printing. Each command imports what it needs only when it runs."""

import argparse
import atexit
import gc
import io
import logging
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .. import __version__
from . import (
    audit,
    compare,
    demo,
    diagnose,
    grade,
    leaderboard,
    listing,
    prepare,
    probe,
    publish,
    recommend,
    run,
    show,
    study,
    submit,
)

_COMMANDS = (
    demo,
    prepare,
    run,
    probe,
    grade,
    compare,
    diagnose,
    listing,
    show,
    audit,
    recommend,
    study,
    leaderboard,
    publish,
    submit,
)


class _Once(argparse.Action):
    """argparse would keep the last of several values without a word."""

    def __call__(
        self, parser: argparse.ArgumentParser, options: argparse.Namespace, value: Any, flag: Any = None
    ) -> None:
        if self.dest == "data" and getattr(options, self.dest) is not None:
            parser.error("this command takes one --data")
        setattr(options, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see `{self.prog} --help`\n")


def _collect_less() -> None:
    """For a process of our own. Python's search for garbage among the libraries takes a fifth of a short command."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        _collect_less()
    parser = _Parser(prog="shad", description="Benchmark time-series anomaly detection.")
    parser.add_argument("--version", action="version", version=f"shad-datasets {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        command.register(commands)
    options = parser.parse_args((sys.argv[1:] if arguments is None else arguments) or ["--help"])
    return guarded(lambda: options.execute(options))


def _explain(error: Exception) -> int:
    """A mistake gets one line. A crash keeps its traceback, and one in the user's code goes on to their debugger."""
    import bdb
    import traceback

    from ..errors import is_refusal
    from ..running.user_modules import is_users

    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    in_users_code = any(is_users(frame.f_globals.get("__spec__")) for frame in frames[2:])
    if is_refusal(error) and not (in_users_code and isinstance(error, OSError)):
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        print("error:", re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", cause).strip(), file=sys.stderr)
        return 2
    if in_users_code or isinstance(error, SyntaxError | bdb.BdbQuit):
        raise error
    traceback.print_exception(error)
    print("This is a bug in shad-datasets, and no mistake of yours. Please report it.", file=sys.stderr)
    return 70


def guarded(execute: Callable[[], int | None]) -> int:
    """Run a command with its notes on standard error, and answer a mistake with one line and a non-zero status."""
    log, handler = logging.getLogger("shad_datasets"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the console cannot show must not end a run
    try:
        status = execute() or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MemoryError:
        print("error: out of memory; take fewer series or metrics, or fewer --workers", file=sys.stderr)
        return 2
    except Exception as error:
        return _explain(error)
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept; repeat the command to go on.", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
