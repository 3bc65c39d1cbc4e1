"""Stored calls to a model, and the representations that they were shown.

A probe writes a JSON file for each call. For the Hub they are bundled, as compressed JSON Lines.
"""

import io
import json
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import xxhash

from ..data.aliases import Place, as_path
from ..data.atomic_files import atomic_file, slug
from ..data.series import Series
from ..results.hashing import digest
from .representations import SUFFIXES, VERSIONS, Representation, represent
from .vendors import reply_failure

Transcript = dict[str, Any]

FORMAT_VERSION = 1

_BUNDLE = ".jsonl.zst"
_MOST_PER_BUNDLE = 5000
_MOST_BUNDLE_BYTES = 2**30  # unpacked; 5,000 of the longest prompts take a quarter of it


def _parse(text: bytes, path: Path) -> Transcript:
    try:
        transcript = json.loads(text)
        newer = transcript["format_version"] > FORMAT_VERSION
        # A withheld reply may be stored as "ok", so its response decides.
        if not newer and "response" in transcript and (failure := reply_failure(transcript["response"])):
            transcript |= {"status": "failed", "error": str(failure)}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ValueError(f"{path}: this transcript is damaged; delete it, and a probe will ask again") from None
    if newer:
        raise ValueError(f"{path}: its format is newer than this shad-datasets; upgrade it")
    return transcript


def _read(path: Path) -> Transcript:
    return _parse(path.read_bytes(), path)


def _read_bundle(path: Path) -> Iterator[Transcript]:
    try:
        with io.BufferedReader(pa.input_stream(path, compression="zstd")) as file:
            left = _MOST_BUNDLE_BYTES
            while line := file.readline(left + 1):
                if (left := left - len(line)) < 0:
                    raise ValueError(f"{path}: it unpacks to more than the limit of {_MOST_BUNDLE_BYTES:,} bytes")
                yield _parse(line, path)
    except (OSError, pa.ArrowException):
        raise ValueError(f"{path}: this bundle of transcripts is damaged; delete it, or fetch it again") from None


def is_transcript_file(name: str) -> bool:
    """Whether `Transcripts` reads this path within a results folder."""
    return name.startswith("transcripts/") and name.endswith((".json", _BUNDLE))


class Transcripts:
    """The `transcripts` and `representations` of a results folder."""

    def __init__(self, folder: Place) -> None:
        self.folder = as_path(folder)
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def __iter__(self) -> Iterator[Transcript]:
        yield from map(_read, sorted(self.folder.glob("transcripts/**/*.json")))
        for path in sorted(self.folder.glob(f"transcripts/**/*{_BUNDLE}")):
            yield from _read_bundle(path)

    def get(self, key: str) -> Transcript | None:
        path = self.folder / "transcripts" / f"{key}.json"
        return _read(path) if path.exists() else None

    def put(self, transcript: Transcript) -> Transcript:
        with atomic_file(self.folder / "transcripts" / f"{transcript['key']}.json") as path:
            path.write_text(json.dumps({"format_version": FORMAT_VERSION, **transcript}, indent=1), encoding="utf-8")
        return transcript

    def put_bundled(self, transcripts: Iterable[Transcript]) -> None:
        """Store them in a folder for each model, in a few files that are named by their content."""
        groups = defaultdict(list)
        # Calls on one series have nearly the same prompt, and compress well side by side.
        for one in sorted(transcripts, key=lambda one: (one["series"], one["key"])):
            groups[one["settings"]["model"], one["representation"]].append(one)
        for (model, _), group in groups.items():
            for first in range(0, len(group), _MOST_PER_BUNDLE):
                part = group[first : first + _MOST_PER_BUNDLE]
                target = self.folder / "transcripts" / slug(model) / (digest([one["key"] for one in part]) + _BUNDLE)
                with atomic_file(target) as path, pa.output_stream(path, compression="zstd") as file:
                    for one in part:
                        file.write(json.dumps({"format_version": FORMAT_VERSION, **one}).encode() + b"\n")

    def representation(self, series: Series, name: Representation) -> tuple[str, bytes]:
        """Its file within the folder, and its content. It is computed once for all models, levels and repeats."""
        arrays = (series.values, *(() if series.timestamps is None else [series.timestamps]))
        content = [xxhash.xxh3_64_hexdigest(array.tobytes()) for array in arrays]
        file = f"representations/{digest(content, series.names, VERSIONS[name])}.{SUFFIXES[name]}"
        with self._locks[file]:
            if not (self.folder / file).exists():
                with atomic_file(self.folder / file) as path:
                    path.write_bytes(represent(series, name))
        return file, (self.folder / file).read_bytes()
