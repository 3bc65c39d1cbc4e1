"""Workers on this machine. They start clean on every system, and need no `__main__` guard in the user's script."""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..detectors.registry import METHODS
from . import worker_process
from .workers import Pool, Worker, WorkerDiedError, thread_limits

_START = """
import sys
lifeline, early, *sys.path = sys.argv[1:]
del sys.argv[1:]
from {module} import serve
serve(int(lifeline), early.split())
"""


class LocalWorker(Worker):
    """`early` names modules to import while it waits for its first call."""

    def __init__(self, environment: dict[str, str], early: tuple[str, ...] = ()) -> None:
        self._expired = False
        self._stopping = threading.Lock()
        theirs, self._lifeline = os.pipe()
        windows = sys.platform == "win32"
        code = _START.format(module=worker_process.__name__)
        arguments = [str(os.getpid() if windows else theirs), " ".join(early), *map(str, sys.path)]
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", code, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment,
            start_new_session=not windows,
            pass_fds=() if windows else (theirs,),
        )
        os.close(theirs)
        threading.Thread(target=self._bury, daemon=True).start()

    def _bury(self) -> None:
        """A process that it forked would keep its pipes open, and a call would wait for that one."""
        self._process.wait()
        worker_process.kill_group(self._process.pid)

    def _expire(self) -> None:
        self._expired = True
        self._kill()

    def _kill(self) -> None:
        if self._process.poll() is None:
            worker_process.kill_family(self._process.pid)
        self._process.wait()

    def send(self, action: str, arguments: tuple[Any, ...], timeout: float | None) -> Any:
        timer = threading.Timer(timeout or 0, self._expire)
        if timeout is not None:
            timer.start()
        try:
            pickle.dump((action, arguments), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            if self._expired:
                raise TimeoutError from None
            raise WorkerDiedError(f"exit code {self._process.returncode}") from None
        finally:
            timer.cancel()

    def stop(self) -> None:
        with self._stopping:
            if self._lifeline >= 0:
                self._kill()
                os.close(self._lifeline)
                self._lifeline = -1
                for pipe in (self._process.stdin, self._process.stdout):
                    with suppress(OSError):
                        pipe.close()


def _gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them. A method that wants one has had torch imported."""
    torch = sys.modules.get("torch")
    count = torch.cuda.device_count() if torch else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(number) for number in range(count)]


class LocalPool(Pool):
    """`workers` processes, or as many as the cores hold at `threads` each."""

    def __init__(self, workers: int | None, threads: int) -> None:
        self._workers, self._threads = workers, threads
        self._warm: dict[str | None, LocalWorker] = {}

    @cached_property
    def size(self) -> int:  # type: ignore[override]
        import loky  # it knows a container's limit, and takes long to import

        return self._workers or max(1, loky.cpu_count() // self._threads)

    def warm_up(self, name: str | None) -> None:
        """Start the worker for this built-in method, or for one of the user's, so that it is loaded when needed."""
        own = (METHODS[name].module, *METHODS[name].imports) if name else ()
        modules = (f"{__package__}.scoring", *own)
        self._warm[name] = LocalWorker(thread_limits(self._threads), modules)

    def start_scorer(self, slot: int, name: str | None, gpu: bool) -> Worker:
        environment = thread_limits(self._threads)
        if gpu and len(gpus := _gpus()) > 1:
            return LocalWorker(environment | {"CUDA_VISIBLE_DEVICES": gpus[slot % len(gpus)]})
        return self._warm.pop(name, None) or LocalWorker(environment)

    def start_grader(self) -> Worker:
        return LocalWorker(thread_limits(1))

    def close(self) -> None:
        while self._warm:
            self._warm.popitem()[1].stop()
