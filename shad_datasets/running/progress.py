"""A progress bar for runs that take long enough to need one."""

import time
from typing import Any

_QUIET_SECONDS = 0.5


class Progress:
    """It appears, in a terminal or a notebook, after a moment. A shorter run is spared the import of tqdm."""

    def __init__(self, name: str, rows: int) -> None:
        self._name, self._rows, self._done = name, rows, 0
        self._started = time.monotonic()
        self._bar: Any = None

    def advance(self, rows: int) -> None:
        self._done += rows
        if self._bar is not None:
            self._bar.update(rows)
        elif time.monotonic() - self._started >= _QUIET_SECONDS:
            from tqdm.auto import tqdm

            self._bar = tqdm(None, self._name, self._rows, unit=" rows", initial=self._done, smoothing=0, disable=None)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
