import ast
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

import shad_datasets

LAYERS = ["metrics", "data", "detectors", "results", "running", "analysis", "probes", "report", "hub", "study", "cli"]
BELOW_ALL = {"__version__", "resources", "errors"}


def upward_imports(code, package):
    """What `code`, a module of `package`, imports from a later layer or from the front door, which leads to all."""
    allowed = {*BELOW_ALL, *LAYERS[: LAYERS.index(package.split(".")[1]) + 1]}
    imported = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            imported += [f"{module}.{alias.name}" for alias in node.names]
    ours = [[*name.split("."), ""] for name in imported if name.split(".")[0] == "shad_datasets"]
    return [".".join(parts[:-1]) for parts in ours if parts[1] not in allowed]


def test_imports_run_one_way():
    root = Path(shad_datasets.__file__).parent
    for path in root.glob("*/**/*.py"):
        package = ".".join(path.parent.relative_to(root.parent).parts)
        assert not upward_imports(path.read_text(encoding="utf-8"), package), path


@pytest.mark.parametrize(
    "code",
    [
        "from ..hub.prepare import prepare",
        "from .. import hub",
        "from .. import run",
        "import shad_datasets",
        "import shad_datasets.cli.run",
        "from shad_datasets import report",
        "def late():\n    from shad_datasets.running.runner import run",
    ],
)
def test_each_way_of_importing_upwards_is_caught(code):
    assert upward_imports(code, "shad_datasets.data")


def test_the_studies_use_only_what_a_user_may():
    public = {name: import_module(name).__all__ for name in ("shad_datasets", "shad_datasets.metrics")}
    # They also share the command line, and the page and options of `shad study`.
    public["shad_datasets"] = [*public["shad_datasets"], "cli"]
    public["shad_datasets.study.page"] = ["Page"]
    public["shad_datasets.cli.study"] = ["add_study_options", "work_options"]
    for path in (Path(__file__).parents[1] / "baselines").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("shad_datasets"):
                assert {alias.name for alias in node.names} <= set(public.get(node.module, ())), path
