"""Timers and table printing."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil


def best(function: Callable[[], object], budget: float = 1.0, least: int = 2) -> float:
    """The fastest call, of as many as fit in `budget` seconds."""
    times: list[float] = []
    while len(times) < least or sum(times) < budget:
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def python(*arguments: object, cwd: Path | str | None = None, stdin: IO[bytes] | None = None) -> tuple[float, float]:
    """Seconds, and peak MB of the process and its children together, of a Python command."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)], cwd=cwd, stdin=stdin, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{arguments} ended with status {process.returncode}")
    return time.perf_counter() - started, peak / 2**20


def shad(*arguments: object, cwd: Path | str | None = None, stdin: IO[bytes] | None = None) -> tuple[float, float]:
    return python("-m", "shad_datasets", *arguments, cwd=cwd, stdin=stdin)


def row(*cells: str | float) -> None:
    shown = (cell if isinstance(cell, str) else f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}" for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)


def heading(*names: str) -> None:
    print()
    row(*names)
    print("|" + "---|" * len(names))
