"""The main loop of a local worker process, which answers pickled calls on its standard input."""

import gc
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from importlib import import_module
from typing import Any

import psutil


class Host:
    """Makes one object, and calls its methods."""

    def create(self, kind: type, *arguments: Any) -> None:
        self._hosted = kind(*arguments)

    def call(self, method: str, *arguments: Any) -> Any:
        return getattr(self._hosted, method)(*arguments)


def kill_family(pid: int) -> None:
    """End a worker with all that it started: its descendants, and its process group, where orphans stay."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.Error):
                if member.pid != os.getpid():
                    member.kill()
    kill_group(pid)


def kill_group(pid: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def _end_with_the_parent(lifeline: int) -> None:
    """`lifeline` is a pipe that closes when the parent ends, however it does. On Windows it is the parent's id."""
    worker = os.getpid()
    if sys.platform == "win32":
        parent = psutil.Process(lifeline)
        threading.Thread(target=lambda: (parent.wait(), kill_family(worker), os._exit(1)), daemon=True).start()
    elif not os.fork():
        # A thread could not do this: native code may hold the interpreter's lock for as long as it likes.
        os.closerange(0, 3)
        os.read(lifeline, 1)
        kill_family(worker)
        os._exit(1)


def serve(lifeline: int, early: list[str]) -> None:
    """Import the `early` modules, then answer calls until there are no more."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is left to the parent
    _end_with_the_parent(lifeline)
    calls, answers, host = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), Host()
    # What a method prints or reads must not touch the calls.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    gc.disable()  # imports leave no garbage, and looking for some would take a tenth of their time
    for module in early:
        with suppress(ImportError):  # the parent says which extra is missing
            import_module(module)
    gc.freeze()
    gc.enable()
    while calls.peek(1):
        action, arguments = pickle.load(calls)
        answer = getattr(host, action)(*arguments)
        del arguments  # a large series need not outlive its use
        sys.stdout.flush()
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        del answer
