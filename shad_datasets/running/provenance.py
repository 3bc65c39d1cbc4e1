"""What a method really loaded, and whether all of that is still the same.

A record maps items to versions. The items are `library:numpy`, `code:helper` for a module's source, `values:helper` for
what that module held in the user's process, `file:weights.npy`, `folder:` for a listing, `source:` for a module that
was run by its path, `variable:` for one of the environment, and `input` for the rest.
"""

import json
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, source_from_cache, spec_from_file_location
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

from ..results.hashing import Fingerprinter, digest, file_hash, module_hash, own_module_hash
from .user_modules import PACKAGE, Snapshot, is_users, library_version, spec_of, users_modules, value_hashes

Record = dict[str, str | None]

# This package's code that can change scores. The rest only carries them.
_OWN_CODE = tuple(
    f"{PACKAGE}.{part}" for part in ("detectors.", "data.", "metrics.", "running.scoring", "running.recipes")
)
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", str(Path(__file__).parents[1]) + os.sep)
_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
_EVENTS = {"open": "file", "os.listdir": "folder", "os.scandir": "folder"}
_LONGEST_PATH = 1024

_recording: list["Recorder"] = []


@cache
def _not_the_users() -> tuple[str, ...]:
    return (*_SYSTEM, *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")))


@cache
def _listen_for_files() -> None:
    """Python cannot remove such a hook, so there is one, which is idle unless something records."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and _recording and isinstance(path := arguments[0] or ".", str | os.PathLike):
            recorder = _recording.pop()  # or hashing the file would be recorded too
            try:
                writing = event == "open" and bool(arguments[2] & _WRITING)
                recorder.touched(_EVENTS[event], os.fspath(path), writing, sys._getframe(1))
            finally:
                _recording.append(recorder)

    _not_the_users()
    sys.addaudithook(hook)


_Environment: Any = type(os.environ)


class _WatchedEnvironment(_Environment):
    """Python has no audit event for this. `getenv`, `get` and `in` all come through here."""

    def __getitem__(self, name: str) -> str:
        if _recording and isinstance(name, str):
            _recording[-1].read_variable(name, sys._getframe(1))
        return str(super().__getitem__(name))


def _variable_version(name: str) -> str | None:
    """A hash, as the value may be a credential."""
    try:
        return digest(_Environment.__getitem__(os.environ, name))
    except KeyError:
        return None


def _path_version(kind: str, path: str) -> str | None:
    if kind == "folder":
        return (
            digest(sorted(one.name for one in Path(path).iterdir() if one.name != "__pycache__"))
            if Path(path).is_dir()
            else None
        )
    spec = spec_from_file_location("_", path) if kind == "source" else None
    return module_hash(spec) if spec else file_hash(Path(path))


class _TextCollector(Fingerprinter):
    """Gathers every text and path that an object or its code holds."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: set[str] = set()

    def __call__(self, thing: Any) -> str:
        if isinstance(thing, str | Path):
            self.texts.add(str(thing))
        return super().__call__(thing)

    def parts(self, thing: Any) -> Any:
        return thing.co_consts if isinstance(thing, CodeType) else super().parts(thing)


class Recorder:
    """In the process where a method runs. For a built-in method, the user's modules and files cannot matter."""

    def __init__(self, users_code: bool) -> None:
        self._users_code = users_code
        self._record: Record = {}
        self._seen: set[str] = set()
        self._written: set[str] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note the files and the environment variables that are read within the block."""
        if self._users_code:
            _listen_for_files()
            _recording.append(self)
            os.environ.__class__ = _WatchedEnvironment
        try:
            yield
        finally:
            _recording.clear()
            os.environ.__class__ = _Environment

    def read_variable(self, name: str, caller: FrameType) -> None:
        """Only the user's own reading counts. Libraries read settings, such as of threads, that differ in a worker."""
        while caller.f_back and caller.f_globals.get("__name__") in ("os", "collections.abc"):
            caller = caller.f_back
        spec = caller.f_globals.get("__spec__")
        if spec is None or is_users(spec):  # a script or a notebook has no spec
            self._record.setdefault(f"variable:{name}", _variable_version(name))

    def _add(self, kind: str, path: str) -> None:
        item = f"{kind}:{path}"
        if (
            item not in self._record
            and path not in self._written
            and not str(Path(path).absolute()).startswith(_not_the_users())
        ):
            self._record[item] = _path_version(kind, path)

    def touched(self, kind: str, path: str, writing: bool, caller: FrameType) -> None:
        """A file that the method writes is its own scratch, and no input."""
        module = caller.f_globals.get("__name__", "")
        if writing:
            self._written.add(path)
            self._record.pop(f"file:{path}", None)
        elif not module.startswith(_READERS_OF_CODE):
            self._add(kind, path)
        elif path.endswith((".py", ".pyc")) and type(caller.f_locals.get("self")) is SourceFileLoader:
            # A module that is run by its path, and so is never among those imported.
            self._add("source", source_from_cache(path) if "__pycache__" in path else path)

    def note_files_named_in(self, thing: Any) -> None:
        """Native code, such as a Parquet reader, opens files unseen. Those that the user's code names count anyway."""
        if self._users_code:
            (collector := _TextCollector())(thing)
            for text in collector.texts:
                if len(text) < _LONGEST_PATH and os.path.isfile(text):  # noqa: PTH113, as it never raises
                    self._add("file", text)

    def record(self) -> Record:
        """All that has been loaded so far."""
        for name in sys.modules.keys() - self._seen:
            self._seen.add(name)
            spec = spec_of(sys.modules.get(name))
            if spec is None or spec.name != name:
                continue
            if name.startswith(_OWN_CODE):
                self._record[f"code:{name}"] = own_module_hash(name)
            elif "." not in name and name != PACKAGE and (version := library_version(spec)):
                self._record[f"library:{name}"] = version
            elif self._users_code and is_users(spec):
                self._record[f"code:{name}"] = getattr(spec.loader, "code_hash", None) or module_hash(spec)
                self.note_files_named_in(getattr(spec.loader, "code", None))
        return dict(self._record)


# Modules are recorded by their code, so that a comment changes nothing.
_READERS_OF_CODE = (
    "importlib._bootstrap",
    "_frozen_importlib",
    "linecache",
    "tokenize",
    "zipimport",
    "importlib.metadata",
    PACKAGE,
)


def _find(name: str) -> ModuleSpec | None:
    try:
        return spec_of(sys.modules.get(name)) or find_spec(name)
    except Exception:  # finding a submodule runs its package, which may raise anything
        return None


class Present:
    """In the user's process: the version that each item has now."""

    def __init__(self) -> None:
        self._versions: Record = {}
        self._texts: dict[tuple[Any, ...], str] = {}

    @cached_property
    def _modules(self) -> dict[str, ModuleType]:
        return users_modules()

    @cached_property
    def snapshots(self) -> dict[str, Snapshot]:
        """To send with the user's own methods."""
        return {name: Snapshot.of(module) for name, module in self._modules.items()}

    def pin_values(self) -> None:
        """Take the values of the user's modules now, before a method that runs in this process can change them."""
        for name in self._modules:
            self._version(f"values:{name}")

    def _look_up(self, kind: str, name: str) -> str | None:
        if kind in ("file", "folder", "source"):
            return _path_version(kind, name)
        if kind == "variable":
            return _variable_version(name)
        if kind == "values":
            return digest(value_hashes(self._modules[name])) if name in self._modules else "as imported"
        if (spec := _find(name)) is None:
            return "absent"
        if kind == "library":
            return library_version(spec)
        return own_module_hash(name) if name.startswith(_OWN_CODE) else module_hash(spec)

    def _version(self, item: str) -> str | None:
        if item not in self._versions:
            kind, _, name = item.partition(":")
            self._versions[item] = self._look_up(kind, name)
        return self._versions[item]

    def complete(self, record: Record, input_hash: str) -> str:
        """A worker's record as a row keeps it, with what only this process knows."""
        key = (input_hash, *record.items())
        if key not in self._texts:
            modules = [item[5:] for item in record if item.startswith("code:") and not item[5:].startswith(_OWN_CODE)]
            values = {f"values:{name}": self._version(f"values:{name}") for name in modules}
            self._texts[key] = json.dumps(record | values | {"input": input_hash}, sort_keys=True)
        return self._texts[key]

    def holds(self, loaded: Any, input_hash: str) -> bool:
        """Whether a stored row was made from what there is now. One without a record is not known to be."""
        if not isinstance(loaded, str):
            return False
        record = json.loads(loaded)
        return record.pop("input") == input_hash and all(self._version(item) == record[item] for item in record)
