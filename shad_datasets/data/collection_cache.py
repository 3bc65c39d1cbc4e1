"""Download a public data set once, check it, and keep it in the user's cache."""

import logging
import re
import shutil
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from .atomic_files import work_folder
from .collections import COLLECTIONS, Collection, Remote
from .download import DamagedArchiveError, cache_folder, download, mirrored, unpack, url_key
from .formats.folders import stem
from .formats.options import ReadOptions
from .formats.registry import FORMATS
from .formats.table import read_table
from .selection import change_series
from .series import Source
from .splits import split_source

log = logging.getLogger(__name__)

_FOLD_LISTS = ".folds"  # hidden, so that the lists are not read as series


def load_collection(name: str) -> Source:
    """The cache gets a data set only once it has been read and checked."""
    entry = COLLECTIONS[name]
    folder = cache_folder() / "collections" / f"{name}-{url_key(repr(entry.files))}"
    if folder.is_dir():
        try:
            return _read(name, entry, folder)
        except ValueError as error:
            raise ValueError(f"{error}. Delete {folder} to get it again") from None

    log.warning("Getting %s from %s\nLicence: %s\nCite: %s", name, entry.files[0].url, entry.licence, entry.citation)
    with work_folder(folder) as work:
        (new := work / name).mkdir()
        fetched = [_fetch(name, remote) for remote in entry.files]
        try:
            for remote, file in zip(entry.files, fetched):
                _place(entry, remote, file, new)
            source = _read(name, entry, new)
        except ValueError as error:
            # Never a file that the user had to fetch with a browser.
            for remote, file in zip(entry.files, fetched):
                if not remote.by_hand:
                    file.unlink(missing_ok=True)
            raise ValueError(f"{error}. Nothing was kept; try again, or pass a copy's folder with --data") from None
        try:
            new.rename(folder)
        except OSError:
            if not folder.is_dir():  # else another process was quicker
                raise
    return source


def _file_name(remote: Remote) -> str:
    return PurePosixPath(urlsplit(remote.url).path).name


def download_place(remote: Remote) -> Path:
    """Where a file is kept. One that is already there is not downloaded."""
    name = "download.zip" if remote.by_hand else _file_name(remote)
    return cache_folder() / "downloads" / f"{url_key(remote.url)[:8]}-{name}"


def _fetch(name: str, remote: Remote) -> Path:
    if (target := download_place(remote)).is_file():
        return target
    by_hand = f"Download {remote.url} yourself and save it as {target}, or pass a copy's folder with --data"
    if remote.by_hand:
        target.parent.mkdir(parents=True, exist_ok=True)
        raise FileNotFoundError(f"{name}: its host needs a browser. {by_hand}")
    download(mirrored(remote.url), target, by_hand)
    return target


def _place(entry: Collection, remote: Remote, file: Path, folder: Path) -> None:
    if remote.members is None:
        target = folder / _FOLD_LISTS if _file_name(remote) in entry.folds.values() else folder
        target.mkdir(exist_ok=True)
        shutil.copyfile(file, target / _file_name(remote))
        return
    members = re.compile(remote.members)
    origin = str(file) if remote.by_hand else remote.url
    unpack(file, folder, origin, lambda member: found[1] if (found := members.fullmatch(member)) else None)
    if not any(folder.iterdir()):
        raise DamagedArchiveError(f"{origin}: it holds none of the files that it should")


def _read(name: str, entry: Collection, folder: Path) -> Source:
    source = FORMATS[entry.format].read(folder, ReadOptions(published=True, part=entry.part))
    if entry.fingerprint and (found := split_source(source).fingerprint) != entry.fingerprint:
        raise ValueError(f"{name}: its content has the fingerprint {found}, not {entry.fingerprint}, so it was altered")
    unread = source.unread
    if entry.series and (absent := entry.series - len(source.test) - len(unread)) > 0:
        unread += (f"{name}: {absent} of its {entry.series} series are not in the download",)
    folds = {
        stem(Path(file)): fold
        for fold, listing in entry.folds.items()
        for file in read_table(folder / _FOLD_LISTS / listing).text("file_name")
    }
    if folds:
        source = change_series(source, lambda series: replace(series, fold=folds.get(series.id)))
    return replace(source, name=name, unread=unread)
