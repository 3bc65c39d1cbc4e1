"""Get the SHAD release as a folder, from a folder, an archive or a URL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..atomic_files import work_folder
from ..download import DamagedArchiveError, cache_folder, display_name, download, is_url, mirrored, unpack, url_key

COMMIT = "593af1bcbecc9a3cef3d22cb51a930bf5f94a975"
RELEASE_URL = f"https://github.com/scality/shad/archive/{COMMIT}.zip"

_WANTED = re.compile(r"(?:[^/]+/)?(?:Dataset/[^/]+/[^/]+\.csv|Annotations/[^/]+\.xml|LICENSE)", re.IGNORECASE)
_ADVICE = "Pass a copy of the release with --source, or try `shad demo`, which needs no download"


def release_path(source: str) -> Path:
    """Where a copy of the release lies, or will once it is downloaded."""
    return cache_folder() / f"release-{url_key(source)}" if is_url(source) else Path(source).expanduser()


@contextmanager
def open_release(source: str) -> Iterator[Path]:
    """A folder that holds the release. An archive is unpacked for as long as the context lasts."""
    path = release_path(source)
    if is_url(source) and not path.exists():
        download(mirrored(source) if source == RELEASE_URL else source, path, _ADVICE)
    if path.is_dir():
        yield path
        return
    if not path.exists():
        raise FileNotFoundError(f"{source}: there is no such folder or archive")
    # Beside the downloads, since the system's temporary folder is often small or held in memory.
    with work_folder(cache_folder() / "unpacked") as folder:
        try:
            unpack(path, folder, display_name(source), lambda name: name if _WANTED.fullmatch(name) else None)
        except DamagedArchiveError as error:
            if is_url(source):
                path.unlink()
                raise DamagedArchiveError(f"{error}. {_ADVICE}") from None
            raise
        yield folder
