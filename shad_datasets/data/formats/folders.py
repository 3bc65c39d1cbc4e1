"""What every layout of files needs: listing them, reading each, and making tasks of the series."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path, PurePath
from typing import TypeVar

import pyarrow as pa

from ..atomic_files import MANIFEST
from ..series import Series, Source, Task
from ..splits import cut
from .columns import Recording
from .containers import STANDARD_INPUT, bare_path
from .delimited import head_of
from .limits import MAX_FILES

log = logging.getLogger(__name__)

Item = TypeVar("Item")

# Where two files differ only in their suffix, the earlier kind is read.
SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".npy", ".json")
# These are as often logs or models, so they count only in a folder without the others.
RARER_SUFFIXES = (".dat", ".out", ".pkl")
_NOTES = re.compile(r"(readme|licen[cs]e|notice|requirements)([-_].*)?", re.IGNORECASE)
_HIDDEN = (".", "__MACOSX", "__pycache__", "~$")
_RESULT_COLUMNS = {"format_version", "key", "detector"}
_MOST_REPORTED = 5


def in_order(files: Iterable[Path]) -> list[Path]:
    """Sorted alike on every system. Windows would sort paths without regard to case."""
    return sorted(files, key=lambda file: file.parts)


def _holds_no_data(folder: Path) -> bool:
    """Whether a folder is hidden, an environment, or our own work: transcripts, a site or a prepared module."""
    ours = folder.name == "transcripts" or (folder / MANIFEST).exists()
    return ours or folder.name.startswith(_HIDDEN) or (folder / "pyvenv.cfg").exists()


def _is_table(file: Path) -> bool:
    bare = bare_path(file)
    if file.name.startswith(_HIDDEN) or _NOTES.fullmatch(bare.stem) or not file.is_file():
        return False
    if bare.suffix.lower() == ".json":
        return file != bare or b'"resultType"' in head_of(file)
    if file.suffix.lower() == ".parquet":
        import pyarrow.parquet as pq

        try:
            return not set(pq.read_schema(file).names) >= _RESULT_COLUMNS
        except (pa.ArrowException, OSError, ValueError):
            return True  # its reader names the damage
    return True


def list_tables(path: Path) -> list[Path]:
    """The file itself, or the tables anywhere in a folder."""
    if not path.is_dir():
        return [path]
    found: list[Path] = []
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [name for name in subfolders if not _holds_no_data(Path(folder, name))]
        found += [Path(folder, name) for name in names if _suffix(PurePath(name)) in SUFFIXES + RARER_SUFFIXES]
        if len(found) > MAX_FILES:
            raise ValueError(f"{path}: it holds more than the limit of {MAX_FILES:,} tables; pass a folder within it")
    found = [file for file in in_order(found) if _is_table(file)]
    if not found:
        kinds = ", ".join(SUFFIXES + RARER_SUFFIXES)
        raise ValueError(f"{path}: it holds no data; series come from {kinds} files")
    by_id: dict[str, Path] = {}
    usual = sorted(
        (file for file in found if _suffix(file) in SUFFIXES), key=lambda file: SUFFIXES.index(_suffix(file))
    )
    for file in usual or found:
        by_id.setdefault(series_id(file, path), file)
    if left := in_order(set(found) - set(by_id.values())):
        log.warning("%s: %d other file(s) were not read, such as %s", path, len(left), left[0].relative_to(path))
    return in_order(by_id.values())


def _suffix(file: PurePath) -> str:
    return bare_path(file).suffix.lower()


def stem(file: PurePath) -> str:
    return bare_path(file).stem


def series_id(file: Path, root: Path) -> str:
    if file == STANDARD_INPUT:
        return "stdin"
    if file.parts[: len(root.parts)] != root.parts:
        raise ValueError(f"{file}: it does not lie in {root}")
    return "/".join((*file.parts[len(root.parts) : -1], stem(file)))


def source_name(path: Path) -> str:
    return path.resolve().name if path.is_dir() else series_id(path, path)


def read_each(
    files: Sequence[Path], root: Path, read: Callable[[Path], Item], overlap: bool = False
) -> tuple[list[Item], tuple[str, ...]]:
    """What could be read, and a "file: reason" for each file that could not. It is an error if none could.

    With `overlap`, Arrow parses one file while Python checks another, so `read` must keep nothing between files.
    """

    def attempt(file: Path) -> Item | Exception:
        try:
            return read(file)
        except (ValueError, OSError) as error:
            return error

    with ThreadPoolExecutor(2) as threads:
        outcomes = list((threads.map if overlap and len(files) > 1 else map)(attempt, files))
    found, unread, errors = [], [], []
    for file, outcome in zip(files, outcomes):
        if not isinstance(outcome, Exception):
            found.append(outcome)
        else:
            errors.append(outcome)
            # Results may be published, so the reason must not say where on this machine the data lies.
            name = file.relative_to(root).as_posix() if root in file.parents else file.name
            reason = str(outcome).removeprefix(f"{file}: ")
            for place in (root.resolve(), root):
                reason = reason.replace(f"{place}{os.sep}", "") if place.name else reason
            unread.append(f"{name}: {reason}")
    if errors and not found:
        raise errors[0]
    return found, tuple(unread)


def report_unread(source: Source) -> None:
    if source.unread:
        log.warning("%s is incomplete: %d file(s) could not be read", source.name, len(source.unread))
        for line in source.unread[:_MOST_REPORTED]:
            log.warning("  %s", line)


def report_notes(origin: object, recordings: Sequence[Recording]) -> None:
    """Give each note once, however many series it holds for."""
    ids = defaultdict(list)
    for recording in recordings:
        for note in recording.notes:
            ids[note].append(recording.series.id)
    for note, own in ids.items():
        others = f" and {len(own) - 1} more" if len(own) > 1 else ""
        log.warning("%s: %s", f"{own[0]}{others}" if len(recordings) > 1 else origin, note)


def assemble(name: str, recordings: Sequence[Recording], unread: tuple[str, ...] = ()) -> Source:
    """A task for each series, cut after its training rows. Where no series says, the protocol will."""
    if all(one.training_rows is None for one in recordings):
        return Source(name, [Task([], [one.series]) for one in recordings], split=None, unread=unread)
    return Source(name, [own_task(one) for one in recordings], unread=unread)


def own_task(recording: Recording) -> Task:
    series, rows = recording.series, recording.training_rows
    return cut(series, len(series) // 2 if rows is None else rows)


def checked(recording: Recording) -> Recording:
    """Refuse a series that its own split leaves nothing of, while that still costs only the one file."""
    if recording.training_rows is not None and recording.training_rows >= len(recording.series):
        own_task(recording)
    return recording


def shared_task(train: Sequence[Recording], test: Sequence[Recording]) -> Task:
    """A task whose series all lose a column that any of them set aside. It trains on columns in the test's order."""
    tested = (test[0].series.names or ()) if test else ()
    set_aside = {name for recording in (*train, *test) for name in recording.set_aside}

    def trimmed(series: Series, split: str) -> Series:
        kept = [position for position, name in enumerate(series.names or ()) if name not in set_aside]
        return replace(series.metrics(kept) if 0 < len(kept) < series.values.shape[1] else series, split=split)

    def aligned(series: Series) -> Series:
        names = series.names or ()
        if names == tested or set(names) != set(order := [name for name in tested if name not in set_aside]):
            return series
        return series.metrics([names.index(name) for name in order])

    training = [aligned(trimmed(one.series, "train")) for one in train]
    return Task(training, [trimmed(one.series, "test") for one in test])


def pair(train: Sequence[Recording], test: Sequence[Recording]) -> list[Task]:
    """A test series trains on its namesake or, if none has one, on all the training series."""
    named = {one.series.id: one for one in train}
    if any(one.series.id in named for one in test):
        return [shared_task([named[one.series.id]] if one.series.id in named else [], [one]) for one in test]
    return [shared_task(train, test)]
