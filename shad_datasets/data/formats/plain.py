"""A table or a folder of them, with a series in each, and with any training and label files beside them."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from ..series import Source
from .columns import Recording, to_series
from .containers import bare_path, open_table
from .file_names import TSB_AD, UCR, read_ucr, with_tsb_ad_name, with_tsb_uad_label
from .folders import (
    SUFFIXES,
    assemble,
    checked,
    in_order,
    list_tables,
    own_task,
    pair,
    read_each,
    report_notes,
    series_id,
    shared_task,
    source_name,
    stem,
)
from .labels import LABEL, MAYBE_LABEL, has_few_values
from .options import ReadOptions
from .tab import is_tab_table, read_tab_table
from .table import Table

log = logging.getLogger(__name__)

_HALVES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_PART_LAST = re.compile(r"(?P<id>.*[^/])[._-](?P<part>train|test)(ing)?", re.IGNORECASE)
_PART_FIRST = re.compile(r"(?P<folder>.*/)?(?P<part>train|test)(ing)?[._-](?P<id>[^/]+)", re.IGNORECASE)
_LABEL_FOLDERS = ("label", "labels", "test_label", "test_labels")
_LABEL_ENDINGS = ("_label", "_labels", "-label", "-labels", ".label", ".labels")


def from_table(table: Table, id: str, options: ReadOptions) -> Recording:
    return read_tab_table(table, id, options) if is_tab_table(table) else to_series(table, id, options)


def read_file(file: Path, id: str, options: ReadOptions, label_file: Path | None = None) -> Recording:
    """One table's series, with whatever its name says about it."""
    if file.suffix.lower() == ".txt" and (named := UCR.fullmatch(file.stem)):
        return checked(read_ucr(file, id, named))
    table = with_tsb_uad_label(open_table(file, options), bare_path(file).suffix.lower())
    if label_file:
        _add_labels(table, open_table(label_file, replace(options, header=None)), options)
    if named := TSB_AD.fullmatch(stem(file)):
        return checked(with_tsb_ad_name(from_table(table, id, replace(options, published=True)), named))
    recording = checked(from_table(table, id, options))
    return recording._replace(series=replace(recording.series, group=id.rpartition("/")[0] or None))


def read_training(file: Path, id: str, options: ReadOptions) -> Recording:
    table = open_table(file, options)
    # Healthy recordings often have no label column.
    labelled = (
        options.label_column in table if options.label_column else table.matching(LABEL) + table.matching(MAYBE_LABEL)
    )
    own = options if labelled else replace(options, label_column=None, anomalous=())
    return from_table(table, id, replace(own, split_column=None))


def _add_labels(table: Table, labels: Table, options: ReadOptions) -> None:
    labels.drop_blank_rows()
    if len(labels) != len(table):
        table.drop_blank_rows()
    if len(labels) != len(table):
        raise labels.error(f"it has {len(labels)} labels for the {len(table)} rows of {table.origin}")
    shared = [name for name in labels.names if labels.has_header and name in table]
    for name in shared:
        if not (labels.text(name) == table.text(name)).all():
            raise labels.error(f"its {name} is not that of {table.origin}, row for row; give both the same rows")
    own = [name for name in labels.names if name not in shared]
    for name in own:
        table.add("label" if len(own) == 1 and not options.label_column else name, labels[name])


def _label_files(files: list[Path]) -> dict[Path, Path]:
    """For `x.csv`, any `x_label.csv` among the files; for `test.csv`, also `labels.csv`."""
    by_name = {(file.parent, stem(file).lower()): file for file in files}
    found = {}
    for (folder, name), file in by_name.items():
        candidates = [name + ending for ending in _LABEL_ENDINGS] + (["label", "labels"] if name == "test" else [])
        if labels := next((by_name[folder, other] for other in candidates if (folder, other) in by_name), None):
            found[file] = labels
        elif _HALVES.get(folder.name.lower()) == "test":
            beside = (by_name.get((folder.with_name(other), name)) for other in _LABEL_FOLDERS)
            if labels := next(filter(None, beside), None):
                found[file] = labels
        elif name in ("x_train", "x_test") and (y := by_name.get((folder, f"y{name[1:]}"))) and _is_one_class_column(y):
            found[file] = y
    return found


def _is_one_class_column(file: Path) -> bool:
    try:
        table = open_table(file, ReadOptions())
    except ValueError:
        return False  # it is reported when it is read as a series
    return len(table.names) == 1 and has_few_values(table[table.names[0]])


def _part_of(id: str) -> tuple[str, str] | None:
    """For `x_test` or `test_x`, the series `x` and the part `test`."""
    if named := _PART_LAST.fullmatch(id):
        return named["id"], named["part"].lower()
    if named := _PART_FIRST.fullmatch(id):
        return (named["folder"] or "") + named["id"], named["part"].lower()
    return None


def _with_companions(file: Path) -> list[Path]:
    """A file that was given alone, and those beside it that hold its labels or its training rows."""
    if not file.is_file():
        return [file]
    name = stem(file).lower()
    wanted = {name + ending for ending in _LABEL_ENDINGS}
    beside = [other for other in file.parent.iterdir() if other.name.lower().startswith(name.removesuffix("test"))]
    beside = [other for other in beside if bare_path(other).suffix.lower() in SUFFIXES and other.is_file()]
    labelled = any(stem(other).lower() in wanted for other in beside)
    if name.endswith("test") and (labelled or _PART_LAST.fullmatch(name)):
        wanted.add(name.removesuffix("test") + "train")
    return [file, *(other for other in beside if stem(other).lower() in wanted)]


def read_plain(path: Path, options: ReadOptions) -> Source:
    files = list_tables(path) if path.is_dir() else _with_companions(path)
    root = path if path.is_dir() or len(files) == 1 else path.parent
    labels = _label_files(files)
    label_files = set(labels.values())
    ids = {file: series_id(file, root) for file in files if file not in label_files}
    tops = {file: id.partition("/")[0].lower() for file, id in ids.items()}
    tops = {file: _HALVES.get(top, top) for file, top in tops.items()}
    if "train" in tops.values() and set(tops.values()) != {"train"}:
        return _read_halves(path, root, tops, labels, options)

    parts = {part: file for file, id in ids.items() if (part := _part_of(id))}
    shared_ids = {file: id for (id, _), file in parts.items()}
    training = {
        file: parts[id, "train"] for (id, part), file in parts.items() if part == "test" and (id, "train") in parts
    }
    training_files = set(training.values())

    def read(file: Path) -> tuple[Recording | None, Recording]:
        if file not in training:
            return None, read_file(file, ids[file], options, labels.get(file))
        id = shared_ids[file]
        return read_training(training[file], id, options), read_file(file, id, options, labels.get(file))

    found, unread = read_each([file for file in ids if file not in training_files], root, read, overlap=True)
    report_notes(path, [test for _, test in found])
    if not training:
        return assemble(source_name(path), [test for _, test in found], unread)
    tasks = [own_task(test) if train is None else shared_task([train], [test]) for train, test in found]
    return Source(source_name(path), tasks, unread=unread)


def _read_halves(
    path: Path, root: Path, tops: dict[Path, str], labels: dict[Path, Path], options: ReadOptions
) -> Source:
    """A folder with `train` and `test`, each a file or a folder."""

    def own_id(file: Path) -> str:
        id = series_id(file, root)
        return id.partition("/")[2] or id if tops[file] in ("train", "test") else id

    training = [file for file, top in tops.items() if top == "train"]
    tested = [file for file, top in tops.items() if top == "test"] or [file for file in tops if tops[file] != "train"]
    if left := in_order(set(tops) - {*training, *tested}):
        log.warning("%s: only train and test were read, and not %s", path, left[0].relative_to(root))
    namesakes = {own_id(file): file for file in training}
    paired = any(own_id(file) in namesakes for file in tested)
    train = [] if paired else [read_training(file, own_id(file), options) for file in training]

    def read(file: Path) -> Recording:
        id = own_id(file)
        recording = read_file(file, id, options, labels.get(file))
        if id in namesakes:
            train.append(read_training(namesakes[id], id, options))
        return recording

    test, unread = read_each(tested, root, read)
    report_notes(path, test)
    return Source(source_name(path), pair(train, test), unread=unread)
