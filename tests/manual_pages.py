"""Read the manual's pages: their blocks of code, as a script that does what a reader would, and their links."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
_BLOCK = re.compile(r"^(?:<!-- (not run|file): (\S.*?) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_RUNNABLE = ("python", "bash", "sh")


class Block(NamedTuple):
    line: int  # of its first line of code
    language: str
    code: str
    mark: str | None  # `not run` or `file`
    detail: str | None  # the reason, or the file's name


def blocks(text):
    return [
        Block(text.count("\n", 0, found.start(4)) + 1, found[3], found[4], found[1], found[2])
        for found in _BLOCK.finditer(text)
    ]


def script(text):
    """A page as one Python program, in which each block keeps its line number. Empty if nothing runs."""
    lines = []
    for block in blocks(text):
        if block.mark == "file":
            step = [f"__import__('pathlib').Path({block.detail!r}).write_text({block.code!r}, encoding='utf-8')"]
        elif block.mark == "not run" or block.language not in _RUNNABLE:
            continue
        elif block.language == "python":
            step = block.code.splitlines()
        else:
            step = [f"__import__('subprocess').run(['bash', '-euxo', 'pipefail', '-c', {block.code!r}], check=True)"]
        lines += [""] * (block.line - 1 - len(lines)) + step
    return "\n".join(lines)


def _prose(path):
    return _BLOCK.sub("", path.read_text(encoding="utf-8"))


def anchors(path):
    """Those that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.+)$", _prose(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", re.sub(r"\]\(.*?\)", "", one).lower()).replace(" ", "-") for one in headings}


def broken_links(path):
    """The links and pictures of a page that lead to no file, or to no heading in it."""
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", _prose(path))):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if re.match(r"\w+:", link):
            continue
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    return broken
