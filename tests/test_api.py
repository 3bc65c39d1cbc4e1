"""Every public name is on an API page, is documented and typed, and has examples that run."""

import doctest
import inspect
import re
from dataclasses import is_dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, is_typeddict

import numpy as np
import pandas as pd
import pytest
import yaml
from support import need_module

import shad_datasets
from shad_datasets import metrics

ROOT = Path(__file__).parents[1]
PAGES = "".join(page.read_text(encoding="utf-8") for page in sorted(ROOT.glob("docs/api/*.md")))
MODULES = {
    name: file.removesuffix("/__init__").replace("/", ".")
    for name, file in re.findall(r"^\| \[`(\w+)`\]\(\.\./\.\./([\w/]+)\.py\)", PAGES, re.MULTILINE)
}
RETURNED = re.findall(r"^\| \[`(\w+)`.* returns \|$", PAGES, re.MULTILINE)
_SETTINGS = yaml.safe_load((ROOT / "mkdocs.yml").read_text(encoding="utf-8"))["plugins"][-1]["mkdocstrings"]
HIDDEN = re.compile("|".join(rule.removeprefix("!") for rule in _SETTINGS["handlers"]["python"]["options"]["filters"]))


def load(name):
    if re.search("neural|window_dataset", MODULES[name]):
        need_module("transformers" if MODULES[name].endswith("weights") else "torch")
    return getattr(import_module(MODULES[name]), name)


def is_function_or_class(thing):
    """And not a constant, an alias or a set of keywords."""
    return (inspect.isfunction(thing) or inspect.isclass(thing)) and thing is not object and not is_typeddict(thing)


def members(thing):
    """A class's public methods and properties, but for those that it has from another library."""
    names = [name for name in dir(thing) if not HIDDEN.search(name)] if inspect.isclass(thing) else []
    found = {name: getattr(thing, name) for name in names}
    properties = {name: one for name, one in found.items() if isinstance(one, property | cached_property)}
    methods = {name: one for name, one in found.items() if getattr(one, "__module__", None) and inspect.isroutine(one)}
    ours = (thing.__module__.partition(".")[0], "shad_datasets")
    return {name: one for name, one in methods.items() if one.__module__.startswith(ours)} | properties


def section(doc, *titles):
    return "\n".join(re.findall(rf"^(?:{'|'.join(titles)}):\n((?:(?: .*)?(?:\n|$))+)", doc, re.MULTILINE))


def gaps(thing, class_doc="", only_returned=False):
    """What the documentation of a function, a method or a class lacks. A class's example may stand for a method's."""
    doc = inspect.getdoc(thing) or ""
    if isinstance(thing, property | cached_property):
        return [] if doc else ["a docstring"]
    is_class, found = inspect.isclass(thing), []
    described = section(doc, "Args", "Attributes")
    if is_class:
        described += "".join(section(inspect.getdoc(base) or "", "Attributes") for base in thing.__mro__[1:])
    # A constructor counts if it is ours and users call it. The fields of a record always do.
    is_record = is_dataclass(thing) or hasattr(thing, "_fields")
    has_constructor = getattr(thing.__init__, "__module__", "").startswith("shad_datasets")
    unmade = is_class and not is_record and (only_returned or not has_constructor)
    signature = inspect.signature(thing) if not unmade else inspect.Signature()
    for name, parameter in signature.parameters.items():
        if name != "self" and not re.search(rf"^ +\**{name}: \S", described, re.MULTILINE):
            found.append(f"a description of {name}")
        if name != "self" and parameter.annotation is parameter.empty:
            found.append(f"a type for {name}")
    # Only the values of a dict of parameters or of columns have no one type.
    if re.search(r"\bAny\b", re.sub(r"dict\[str, (typing\.)?Any\]", "", str(signature))):
        found.append("a type in place of Any")
    if not is_class and signature.return_annotation not in (None, "None") and not section(doc, "Returns", "Yields"):
        found.append("its result")
    examples = section(doc, "Example", "Examples")
    if "+SKIP" in examples or (">>>" not in examples and f".{thing.__name__}(" not in class_doc):
        found.append("an example that runs")
    return found


def test_every_public_name_is_on_an_api_page():
    assert {*shad_datasets.__all__, "Windows", *metrics.__all__} - set(MODULES) == set()
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py")]:
        for names in re.findall(r"^from shad_datasets\S* import ([\w, ]+)$", page.read_text(encoding="utf-8"), re.M):
            assert set(names.split(", ")) - set(MODULES) == set(), page


@pytest.mark.parametrize("name", MODULES)
def test_a_public_name_is_documented_and_typed(name):
    if is_function_or_class(thing := load(name)):
        assert thing.__module__ == MODULES[name]
        docs = "".join(inspect.getdoc(kind) or "" for kind in getattr(thing, "__mro__", ()))
        lacking = {name: gaps(thing, only_returned=name in RETURNED)}
        lacking |= {member: gaps(one, docs) for member, one in members(thing).items()}
        assert {member: found for member, found in lacking.items() if found} == {}
    else:
        assert re.search(rf"^(class )?{name}\b", inspect.getsource(import_module(MODULES[name])), re.MULTILINE)


def test_each_kind_of_gap_is_found():
    def careless(first: list[Any], second) -> int:
        """Args:
            first: Described.

        Example:
            >>> careless([], 2)  # doctest: +SKIP
        """

    assert gaps(careless)[-5:] == [
        "a description of second",
        "a type for second",
        "a type in place of Any",
        "its result",
        "an example that runs",
    ]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_run(name, request, monkeypatch, tmp_path):
    thing = load(name)
    docs = [one.__doc__ or "" for one in (thing, *members(thing).values())] if is_function_or_class(thing) else []
    scope = {own: getattr(module, own) for module in (shad_datasets, metrics) for own in module.__all__}
    for number, doc in enumerate(docs):
        if "MODEL_URL" in doc:
            monkeypatch.setenv("MODEL_URL", request.getfixturevalue("server").url)
        if "Logged in to the Hub" in doc:
            request.getfixturevalue("hub")
        (tmp_path / str(number)).mkdir()
        monkeypatch.chdir(tmp_path / str(number))
        examples, report = doctest.DocTestParser().get_doctest(doc, scope | {"np": np, "pd": pd}, name, None, 0), []
        result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(examples, out=report.append)
        assert not result.failed, "".join(report)
