"""Write the folders that `load_dataset("shad")` and `evaluate.load("vus_pr")` find."""

from __future__ import annotations

import hashlib
import json
import logging
import re
import shutil
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import pyarrow.parquet as pq
from huggingface_hub import DatasetCard

from ..data.aliases import Data, Place, SourceOptions, as_path
from ..data.atomic_files import check_replaceable, own_folder, read_manifest
from ..data.collections import COLLECTIONS, Collection
from ..data.download import display_name, is_url
from ..data.formats.containers import bare_path
from ..data.formats.folders import RARER_SUFFIXES, SUFFIXES
from ..data.formats.prepared import FORMAT_VERSION, TASKS_FORMAT_VERSION, is_prepared
from ..data.loading import is_shad, load_source, names_collection
from ..data.series import Source
from ..data.shad.download import RELEASE_URL, open_release
from ..data.shad.release import describe_findings, find_root
from ..data.simulate import simulate
from ..data.splits import split_source
from ..resources import resource
from .builder import Shad
from .features import FEATURES
from .standalone import evaluate_modules
from .task_dataset import tasks_card, write_tasks

log = logging.getLogger(__name__)

Files = dict[str, list[str]]  # by split

_SIMULATED_NOTICE = (
    "> **SIMULATED.** This folder holds generated stand-ins for SHAD's series, in the same format.\n"
    "> No figure measured on it says anything about a method's quality. The card below describes the real data.\n"
)


def prepare(
    out: Place = ".",
    source: Data | None = None,
    *,
    simulated: bool = False,
    series: int | None = None,
    name: str | None = None,
    **reading: Unpack[SourceOptions],
) -> Path:
    """Write a dataset's folder into `out`, with the `evaluate` modules beside it, and return that folder.

    Args:
        out: Where to write.
        source: A name from `list_datasets()`, anything else that `load_source` reads, or SHAD's release as a folder,
            an archive or a URL. Without one, SHAD's pinned release is downloaded.
        simulated: Generate stand-ins for SHAD's series instead.
        series: How many to generate; by default 215.
        name: Of the folder, for other data than SHAD; by default that of its source.
        **reading: The keywords of `load_source`.

    Returns:
        The folder, which `datasets.load_dataset` and `load_source` open.

    Example:
        >>> from datasets import load_dataset
        >>> folder = prepare(".", generate_anomalies(series=3, rows=400), name="waves")
        >>> len(load_dataset(str(folder))["test"])
        3
    """
    if simulated and source is not None:
        raise ValueError("choose either a source or simulated series, not both")
    if series is not None and not simulated:
        raise ValueError("the number of series can be chosen only for simulated data")
    out, modules = as_path(out), evaluate_modules()
    if isinstance(source, str) and source == "shad" and (not Path(source).exists() or is_prepared(Path(source))):
        source = None  # by name
    for module in modules:
        check_replaceable(out / module.name)
    if name or reading or not _is_release(source):
        if source is None:
            raise ValueError("a name and the reading options apply to other data than SHAD; give its source")
        target = _prepare_other(out, source, name, reading, {"shad", *(module.name for module in modules)})
    else:
        target = _prepare_shad(out / "shad", source, simulated, series)
    for module in modules:
        with own_folder(out / module.name) as folder:
            for file in (f"{module.name}.py", "README.md"):
                shutil.copyfile(module / file, folder / file)
    return target


def _is_release(source: Any) -> bool:
    if not isinstance(source, str | Path):
        return source is None
    path = Path(source).expanduser()
    if is_url(str(source)) or path.is_dir():
        return is_url(str(source)) or is_shad(path)
    return path.is_file() and bare_path(path).suffix.lower() not in SUFFIXES + RARER_SUFFIXES


def _prepare_other(out: Path, data: Any, name: str | None, reading: SourceOptions, taken: set[str]) -> Path:
    source = split_source(load_source(data, **reading))
    source = replace(source, name=name or re.sub(r"[^\w.-]+", "-", source.name).strip(".-"))
    if not re.fullmatch(r"\w[\w.-]*", source.name) or source.name.lower() in taken:
        raise ValueError(f"a dataset cannot be called {source.name!r}; give it a --name of letters, digits and dashes")
    target, manifest = out / source.name, {"simulated": source.simulated}
    with own_folder(target, manifest) as folder:
        _check_marks(target, source.simulated)
        files = _hashed(write_tasks(source, folder / "default"))
        _describe(folder, **manifest, format_version=TASKS_FORMAT_VERSION, layout="tasks", series_files=files)
        _save_card(tasks_card(source, _collection_of(data, source)), {"default": files}, folder)
    _report_written(len(list(source)), source.simulated, target)
    return target


def _collection_of(data: Any, source: Source) -> Collection | None:
    """The public data set that this is, by its name or by its content, for the card's licence and credit."""
    if names_collection(data):
        return COLLECTIONS[data.lower()]
    fingerprint = source.fingerprint
    return next((entry for entry in COLLECTIONS.values() if entry.fingerprint == fingerprint), None)


def _prepare_shad(target: Path, source: Data | None, simulated: bool, series: int | None) -> Path:
    manifest: dict[str, bool] = {}
    origin = "the simulation" if simulated else display_name(str(source or RELEASE_URL))
    with own_folder(target, manifest) as folder, TemporaryDirectory(dir=folder.parent) as work:
        given = simulate(Path(work) / "release", series) if simulated else source or RELEASE_URL
        with open_release(str(given)) as release:
            series_files = _build("default", release, origin, Path(work), folder)
            # The licence asks that every copy carries its text.
            if (licence := (find_root(release) or release) / "LICENSE").is_file():
                shutil.copyfile(licence, folder / "LICENSE")
        about = [
            row
            for name in chain(*series_files.values())
            for row in pq.read_table(folder / name, columns=["id", "flags", "simulated"]).to_pylist()
        ]
        marks = {row["simulated"] for row in about}
        if len(marks) > 1:
            raise ValueError(f"{origin}: simulated and real series are mixed; keep them apart")
        manifest["simulated"] = marks.pop()
        _check_marks(target, manifest["simulated"])
        findings = describe_findings({row["id"]: row["flags"] for row in about})
        _describe(folder, **manifest, series_files=series_files, findings=findings)
        # The other configurations start from the series just written, and not from the CSV files again.
        others = {name: _build(name, folder, origin, Path(work), folder) for name in FEATURES if name != "default"}
        _save_card(_shad_card(manifest["simulated"], findings), {"default": series_files, **others}, folder)
    _report_written(len(about), manifest["simulated"], target)
    for finding in findings:
        log.info("Note: %s", finding)
    return target


def _report_written(count: int, simulated: bool, target: Path) -> None:
    log.info("Wrote %d %s to %s", count, "SIMULATED series" if simulated else "series", target)


def _check_marks(target: Path, simulated: bool) -> None:
    if simulated and read_manifest(target).get("simulated") is False:
        raise FileExistsError(f"{target}: it holds real data, which simulated data never replaces; pass --out")


def _describe(folder: Path, **about: Any) -> None:
    description = {"format_version": FORMAT_VERSION, **about}
    (folder / "dataset.json").write_text(json.dumps(description, indent=1), encoding="utf-8")


def _build(config: str, source: Path, origin: str, work: Path, folder: Path) -> Files:
    """Build one configuration into `folder`."""
    builder = Shad(cache_dir=str(work), config_name=config, source=str(source), origin=origin)
    return _hashed(builder.write_parquet(folder / config))


def _hashed(paths: dict[str, Path]) -> Files:
    """Put a hash of each file in its name.

    `datasets` caches a local folder under its name and its card's file list, whatever the files hold. Without the
    hash, any two folders called "shad", one simulated and one real, would load as the same.
    """
    files = {}
    for split, path in paths.items():
        with path.open("rb") as file:
            name = f"{split}-{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}.parquet"
        path.rename(path.with_name(name))
        files[split] = [f"{path.parent.name}/{name}"]
    return files


def _save_card(card: DatasetCard, files: dict[str, Files], folder: Path) -> None:
    card.data["configs"] = [
        {
            "config_name": config,
            "default": config == "default",
            "data_files": [{"split": split, "path": names} for split, names in splits.items()],
        }
        for config, splits in files.items()
    ]
    card.save(folder / "README.md")


def _shad_card(simulated: bool, findings: list[str]) -> DatasetCard:
    card = DatasetCard.load(resource("DATASET_CARD.md"))
    if findings:
        card.text += "\n## This copy\n\n" + "".join(f"- {finding}.\n" for finding in findings)
    if simulated:
        card.data["pretty_name"] = "Simulated stand-in for SHAD"
        card.data["tags"] = [*card.data["tags"], "synthetic"]
        card.text = f"\n{_SIMULATED_NOTICE}{card.text}"
    return card
