"""Build the manual from pages that are written to be read in the repository.

The site has the repository's own layout, so every relative link works in both.
"""

import posixpath
import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File, Files
from pymdownx.slugs import slugify

ROOT = Path(__file__).parents[2]
_LINK = re.compile(r"\]\(([^)#:\s]+)[^):]*\)")
# A row of an API page's table: a name, linked to the file that defines it
_ENTRY = re.compile(r"^\| \[`(\w+)`\]\(\.\./\.\./(shad_datasets/[\w/]+?)(?:/__init__)?\.py\)(.*)", re.MULTILINE)
_FIRST = ("index", "tutorials/benchmark", "tutorials/diagnose", "tutorials/shad", "api/README")
_SECTIONS = {"Tutorials": "docs/tutorials", "Guides": "docs", "Findings": "docs/findings", "Python API": "docs/api"}


def on_config(config):
    """Give headings the anchors that git hosts give them, and list the pages, so that a new one needs no entry."""
    config.mdx_configs["toc"]["slugify"] = slugify(case="lower")
    first = [f"docs/{name}.md" for name in _FIRST]
    for title, folder in _SECTIONS.items():
        pages = sorted(f"{folder}/{path.name}" for path in (ROOT / folder).glob("*.md"))
        if pages:
            config.nav.append({title: sorted(pages, key=lambda page: page not in first)})
    config.nav += ["CHANGELOG.md", "CONTRIBUTING.md"]


def _linked(page):
    """The repository's files that a page links to."""
    text = _ENTRY.sub("", (ROOT / page).read_text(encoding="utf-8"))
    targets = (posixpath.normpath(posixpath.join(posixpath.dirname(page), link)) for link in _LINK.findall(text))
    return [target for target in targets if not target.startswith(("../", "/")) and (ROOT / target).is_file()]


def on_files(files, config):
    """Move the pages under `docs/`, and add the files outside it that they link to."""
    own = [file for file in files.documentation_pages() if file.src_dir == config.docs_dir]
    left = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", *(f"docs/{file.src_uri}" for file in own)]
    found = set()
    while left:
        if (path := left.pop()) not in found:
            found.add(path)
            left += _linked(path) if path.endswith(".md") else []
    theme = [file for file in files if file.src_dir != config.docs_dir]
    return Files(theme + [File(path, str(ROOT), config.site_dir, use_directory_urls=False) for path in sorted(found)])


def on_page_markdown(markdown, page, **_):
    """Put each name's docstring under an API page's table, and link the table to it."""
    if not page.file.src_uri.startswith("docs/api/"):
        return markdown
    directives = []

    def link_to_docstring(entry):
        name, file, rest = entry.groups()
        path = f"{file.replace('/', '.')}.{name}"
        # Nobody calls the constructor of a class that is only returned.
        constructor = not rest.endswith(" returns |")
        directives.append(f"\n::: {path}\n    options: {{merge_init_into_class: {constructor}}}\n")
        return f"| [`{name}`](#{path}){rest}"

    markdown = _ENTRY.sub(link_to_docstring, markdown)
    return markdown + "".join(directives)


class DoctestExamples(griffe.Extension):
    """Only a section called "Examples" is shown as a Python session. Ours are called "Example"."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = re.sub(r"^Example:$", "Examples:", obj.docstring.value, flags=re.MULTILINE)
