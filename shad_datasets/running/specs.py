"""Read what users type to name things: `knn(n_neighbors=10)`, or `module:name`."""

import ast
import importlib
import inspect
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ..detectors.adapters import find_pyod
from ..detectors.registry import GROUPS, candidates

# Text that needs no quotes, such as `row` or `amazon/chronos-bolt-tiny`
_BARE = re.compile(r"[A-Za-z_]\w*([-/][A-Za-z_]\w*)*")


def split_specs(text: str) -> list[str]:
    """`a,b(x=1,y=2)` as its two detectors."""
    specs, depth = [""], 0
    for letter in text:
        depth += (letter in "([") - (letter in ")]")
        if letter == "," and not depth:
            specs.append("")
        else:
            specs[-1] += letter
    return [spec.strip() for spec in specs if spec.strip()]


def _value(node: ast.expr, source: str) -> Any:
    if isinstance(node, ast.List):
        return [_value(item, source) for item in node.elts]
    if isinstance(node, ast.BinOp) and _BARE.fullmatch(text := ast.get_source_segment(source, node) or ""):
        return text
    if isinstance(node, ast.Name):
        return {"true": True, "false": False}.get(node.id, node.id)
    return ast.literal_eval(node)


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """`knn(n_neighbors=10, scaling=row)` as a name and parameters. A bare word is text."""
    name, bracket, rest = spec.partition("(")
    if not bracket:
        return name.strip(), {}
    try:
        call = ast.parse(source := f"f({rest}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args or not isinstance(call.func, ast.Name):
            raise ValueError
        return name.strip(), {str(keyword.arg): _value(keyword.value, source) for keyword in call.keywords}
    except (SyntaxError, ValueError):
        raise ValueError(f"cannot read {spec!r}; write parameters as in knn(n_neighbors=10, scaling=row)") from None


def find_object(name: str) -> Any:
    """What `module:name` names. `pyod:Name` is any of pyod's detectors."""
    module, _, attribute = name.partition(":")
    if module == "pyod":
        return find_pyod(attribute)
    try:
        imported = importlib.import_module(module)
    except ModuleNotFoundError as error:
        # One that the module itself lacks is a fault in it, and keeps its traceback.
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise ValueError(f"cannot load {name}: {error}") from None
    if not hasattr(imported, attribute):
        raise ValueError(f"cannot load {name}: {module} has no {attribute!r}")
    return getattr(imported, attribute)


def is_factory(found: Any) -> bool:
    return inspect.isclass(found) or inspect.isfunction(found)


def format_spec(name: str, params: dict[str, Any]) -> str:
    """What `parse_spec` reads back."""
    quoted = {
        key: repr(value) for key, value in params.items() if isinstance(value, str) and not _BARE.fullmatch(value)
    }
    shown = ", ".join(f"{key}={value}" for key, value in sorted((params | quoted).items()))
    return f"{name}({shown})" if shown else name


def as_label(typed: str, labels: Collection[str]) -> str:
    """The label of a method as it was typed for `--detectors`, such as `knn(smooth=true)`. Other text stays."""
    if typed not in labels:
        with suppress(ValueError):
            if (label := format_spec(*parse_spec(typed))) in labels:
                return label
    return typed


def search_grid(params: dict[str, Any]) -> dict[str, list[Any]]:
    return {name: values for name, values in params.items() if isinstance(values, list)}


def search_candidates(spec: Any) -> list[str]:
    """The detectors among which a search chooses, or none if `spec` is no search."""
    if not isinstance(spec, str) or "[" not in spec:
        return []
    name, params = parse_spec(spec)
    return [format_spec(name, params | chosen) for chosen in candidates(grid)] if (grid := search_grid(params)) else []


def expand_specs(text: str) -> list[str]:
    """Each detector that the text names, on its own or in a group."""
    return [one for spec in split_specs(text) for one in GROUPS.get(spec, [spec])]
