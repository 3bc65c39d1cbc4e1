"""The part of a results folder that leaves this machine. The same rows always give the same files."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ..data.atomic_files import MANIFEST, slug
from ..probes.transcripts import Transcript, Transcripts
from ..results.hashing import digest
from ..results.store import with_raw_output, write_rows
from ..results.tables import IDENTITY, shareable
from .uploads import Files


def public_key(transcript: Transcript) -> str:
    """Its key once it is published, which changes when the question is asked again."""
    return digest(transcript["key"], transcript["written"])


def _public(transcript: Transcript) -> Transcript:
    """A server's address may be private."""
    endpoint = transcript["endpoint"]
    hidden = f"server-{digest(endpoint)[:6]}" if "://" in endpoint else endpoint
    return transcript | {"endpoint": hidden, "key": public_key(transcript)}


def write_bundle(rows: pd.DataFrame, transcripts: Iterable[Transcript], folder: Path) -> None:
    """`rows` are from `read_history`. Users' own measures stay behind, since nobody else can recompute them."""
    for (dataset, detector, *_), part in rows.groupby(["dataset", *IDENTITY, "protocol", "seed"], dropna=False):
        whole = sorted(map(shareable, with_raw_output(part)), key=lambda row: row["key"])
        name = digest([(row["key"], row["written"]) for row in whole])
        write_rows(whole, folder / slug(dataset) / slug(detector) / f"{name}.parquet")
    # The error of a failed call may quote a private address.
    Transcripts(folder).put_bundled(_public(one) for one in transcripts if one["status"] == "ok")


def files_in(folder: Path, prefix: str = "", pattern: str = "*") -> Files:
    paths = sorted(path for path in folder.rglob(pattern) if path.is_file() and path.name != MANIFEST)
    return {prefix + path.relative_to(folder).as_posix(): path for path in paths}
