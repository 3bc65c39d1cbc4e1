"""Download a file, and unpack an archive, within limits and never in part."""

import hashlib
import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from gzip import BadGzipFile
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import urlsplit

import platformdirs
import requests
from tqdm.auto import tqdm

from .atomic_files import atomic_file

MAX_BYTES = 16 * 2**30


class DamagedArchiveError(ValueError):
    pass


def cache_folder() -> Path:
    return Path(os.environ.get("SHAD_CACHE") or platformdirs.user_cache_path("shad-datasets"))


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def display_name(source: str) -> str:
    """The source without the credentials or signature that a URL may carry."""
    parts = urlsplit(source) if is_url(source) else None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}" if parts else source


def mirrored(url: str) -> str:
    """Where a public data set's file comes from: its own host, or the mirror in `SHAD_MIRROR`."""
    mirror = os.environ.get("SHAD_MIRROR")
    return f"{mirror.rstrip('/')}/{url.partition('://')[2]}" if mirror else url


def url_key(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()[:16]


def download(url: str, target: Path, advice: str) -> None:
    """Write `target` whole, or not at all. `advice` ends the message of a failure."""
    try:
        with requests.get(url, stream=True, timeout=60) as response:
            response.raise_for_status()
            # GitHub builds an archive as it sends it, and then gives no length.
            size = int(response.headers.get("Content-Length", 0))
            with (
                atomic_file(target) as partial_file,
                partial_file.open("wb") as file,
                tqdm(desc="Downloading", total=size or None, unit="B", unit_scale=True, disable=None) as progress,
            ):
                for chunk in response.iter_content(2**20):
                    progress.update(file.write(chunk))
                    if max(size, file.tell()) > MAX_BYTES:
                        raise ValueError(f"{display_name(url)}: it is over the limit of {MAX_BYTES // 2**30} GiB")
    except requests.RequestException as error:
        raise ConnectionError(f"{display_name(url)}: {_cause(error)}. {advice}") from None


def _cause(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the download was cut short"
    return f"the download failed ({type(error).__name__})"


def _members(archive: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | None]]]:
    """Each member's name and size, and a way to open it. Links cannot be opened."""
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                yield info.filename, info.file_size, partial(zipped.open, info)
        return
    with tarfile.open(archive) as tarred:
        for member in tarred:
            if member.isdir():
                continue
            yield member.name, member.size, partial(tarred.extractfile, member) if member.isfile() else lambda: None
        # tarfile takes a cut between two members for the end. A whole archive ends in blocks of zeros,
        # and reading them makes gzip verify its checksum.
        if not tarred.fileobj.read(2**20):
            raise EOFError


def unpack(archive: Path, folder: Path, origin: str, place_of: Callable[[str], str | None]) -> None:
    """`place_of` gives a member's path within `folder`, or None for one that is not wanted."""
    total, zipped = 0, zipfile.is_zipfile(archive)
    try:
        for name, size, open_member in tqdm(_members(archive), desc="Unpacking", unit=" files", disable=None):
            path = PurePosixPath(name.replace("\\", "/"))
            wanted = place_of(path.as_posix()) if "__MACOSX" not in path.parts and not name.endswith("/") else None
            if path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:", name) or (wanted and ":" in name):
                raise DamagedArchiveError(f"{origin}: its member {name!r} points outside the archive's folder")
            # A zip archive's other members are never unpacked, but a tar archive's are, to be passed over.
            if (total := total + (size if wanted or not zipped else 0)) > MAX_BYTES:
                raise ValueError(f"{origin}: it unpacks to more than the limit of {MAX_BYTES // 2**30} GiB")
            if wanted:
                if (content := open_member()) is None:
                    raise DamagedArchiveError(f"{origin}: its member {name!r} is a link, not a file")
                with content, atomic_file(folder / wanted) as target, target.open("wb") as file:
                    shutil.copyfileobj(content, file)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, BadGzipFile):
        raise DamagedArchiveError(f"{origin}: it is cut short, damaged, or not a zip or tar archive") from None
