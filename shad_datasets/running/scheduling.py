"""Keep every core busy: threads hand jobs to scorers, and what those give back to graders.

Graders are workers of their own, as they hold the labels, which no method's process may.
"""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle
from typing import Any

from ..data.series import Series
from ..results.figures import Judge
from ..results.rows import Row
from .entries import Entry
from .jobs import Job, Scored, Slot
from .provenance import Present
from .seeding import generators_kept
from .workers import Pool, Worker, WorkerDiedError

Judged = tuple[Scored, Row]

_BATCH = 16
# Grading a series costs about as much as 5,000 further rows of it. A grader is worth starting for 200 such series.
_ROWS_PER_SERIES, _ROWS_PER_GRADER = 5000, 1_000_000


def _judged(batch: list[Scored], judge_all: Callable[[list[Any]], list[Row]]) -> list[Judged]:
    good = [one.for_grading() for one in batch if not one.report.failed]
    verdicts = iter(judge_all(good) if good else ())
    return [(one, Row(status="failed") if one.report.failed else next(verdicts)) for one in batch]


def perform_here(jobs: list[Job], judge: Judge, present: Present, threads: int) -> Iterator[list[Judged]]:
    """All in this process and thread, where a debugger can follow."""
    from threadpoolctl import threadpool_limits

    slot = Slot(0, None, present, None)
    with threadpool_limits(threads), generators_kept():
        for job in jobs:
            for scored in slot.perform(job):
                yield _judged([scored], judge.judge_all)


class _Waiting:
    """The jobs that are left. A slot keeps to its method, then takes one that nobody has, and only then helps out."""

    def __init__(self, jobs: list[Job]) -> None:
        self._lock = threading.Lock()
        self._by_entry: dict[Entry | None, deque[Job]] = {}
        for job in jobs:
            self._by_entry.setdefault(job.entry, deque()).append(job)
        self._untaken = deque(self._by_entry)

    def take(self, entry: Entry | None) -> Job | None:
        with self._lock:
            if not self._by_entry.get(entry):
                longest = max(self._by_entry, key=lambda one: len(self._by_entry[one]))
                entry = self._untaken.popleft() if self._untaken else longest
            return self._by_entry[entry].popleft() if self._by_entry[entry] else None


class Scheduler:
    """Iterate over it for batches of judged series. An empty one comes now and then while none finishes."""

    def __init__(self, jobs: list[Job], judge: Judge, pool: Pool, present: Present, timeout: float | None) -> None:
        self._judge, self._pool, self._waiting = judge, pool, _Waiting(jobs)
        size = pool.size if len(jobs) > 1 else 1
        self._slots = [Slot(number, pool, present, timeout) for number in range(min(size, len(jobs)))]
        rows = [_ROWS_PER_SERIES + len(series) for job in jobs for series in job.test]
        self._expected, wanted = len(rows), min(sum(rows) // _ROWS_PER_GRADER, len(rows))
        self._grader_count = min(wanted, pool.size) if wanted > 1 else 1
        self._graders: list[Worker] = []
        room = 8 * max(len(self._slots), self._grader_count)
        self._scored: list[queue.Queue[Scored]] = [queue.Queue(room) for _ in range(self._grader_count)]
        self._usual_queue = dict(zip(dict.fromkeys(one for job in jobs for one in job.test), cycle(self._scored)))
        self._judged: queue.Queue[list[Judged] | BaseException] = queue.Queue(maxsize=4 * self._grader_count)
        self._stopping = threading.Event()

    def _put(self, destination: queue.Queue[Any], item: Any) -> None:
        while not self._stopping.is_set():
            with suppress(queue.Full):
                return destination.put(item, timeout=0.2)

    def _queue_for(self, series: Series) -> queue.Queue[Scored]:
        """A series stays with one grader, which then has its chance levels, unless that would leave another idle."""
        usual = self._usual_queue[series]
        return next((other for other in self._scored if other.empty()), usual) if usual.full() else usual

    def _feed(self, slot: Slot) -> None:
        while not self._stopping.is_set() and (job := self._waiting.take(slot.entry)):
            for scored in slot.perform(job):
                self._put(self._queue_for(scored.series), scored)
        slot.close()

    def _grade(self, scored: queue.Queue[Scored]) -> None:
        worker: Worker | None = None

        def judge_elsewhere(work: list[Any]) -> Any:
            nonlocal worker
            for _ in range(2):
                with suppress(WorkerDiedError):
                    if worker is None and not self._stopping.is_set():
                        self._graders.append(worker := self._pool.start_grader())
                        worker.create(Judge, self._judge.grading)
                    if worker is not None:
                        return worker.call("judge_all", work)
                worker = None
            return self._judge.judge_all(work)

        while not self._stopping.is_set():
            batch = []
            with suppress(queue.Empty):
                batch.append(scored.get(timeout=0.2))
                while len(batch) < _BATCH and sum(len(one.series) for one in batch) < _ROWS_PER_GRADER // 10:
                    batch.append(scored.get_nowait())
            if batch:
                self._put(
                    self._judged, _judged(batch, judge_elsewhere if self._grader_count > 1 else self._judge.judge_all)
                )

    def _start(self, work: Callable[..., None], *arguments: Any) -> None:
        def reporting() -> None:
            try:
                work(*arguments)
            except BaseException as error:
                self._put(self._judged, error)

        threading.Thread(target=reporting, daemon=True).start()

    def __iter__(self) -> Iterator[list[Judged]]:
        for slot in self._slots:
            self._start(self._feed, slot)
        for scored in self._scored:
            self._start(self._grade, scored)
        while self._expected:
            try:
                batch = self._judged.get(timeout=0.5)
            except queue.Empty:
                batch = []
            if isinstance(batch, BaseException):
                raise batch
            self._expected -= len(batch)
            yield batch

    def close(self) -> None:
        """End every worker, finished or not."""
        self._stopping.set()
        for slot in self._slots:
            slot.close()
        for grader in self._graders:
            grader.stop()
