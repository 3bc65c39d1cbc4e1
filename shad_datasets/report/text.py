"""Tables as text, for a terminal or a Markdown page."""

import re

import pandas as pd

SIMULATED = "SIMULATED data: these figures say nothing about a method's quality"


def plain(text: object) -> str:
    """Text that cannot break a line or steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def _cells(name: object, values: pd.Series) -> list[str]:
    """A column's heading and values."""
    decimals = {"seconds": 2, "peak_memory_mb": 0}.get(str(name), 3)
    return ["-" if pd.isna(v) else f"{v:.{decimals}f}" if isinstance(v, float) else plain(v) for v in (name, *values)]


def as_text(table: pd.DataFrame) -> str:
    columns = []
    for name, values in table.items():
        cells, justify = _cells(name, values), str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
        width = max(map(len, cells))
        columns.append([justify(text, width) for text in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns))


def markdown_text(text: object) -> str:
    # An underscore within a word is no markup.
    return re.sub(r"[\\`*|<>\[\]&~$]|\b_|_\b", r"\\\g<0>", plain(text))


def markdown_lines(lines: list[list[str]]) -> str:
    """From cells that are Markdown already, the heading first."""
    heading, *body = lines
    return "\n".join(f"| {' | '.join(line)} |" for line in (heading, ["---"] * len(heading), *body))


def markdown_table(table: pd.DataFrame) -> str:
    """A DataFrame as a Markdown table, in which names stay text whatever they hold.

    Args:
        table: Such as some columns of `rank`. Its index is left out.

    Returns:
        The table's lines. Figures have three decimals, and a missing one is a dash.

    Example:
        >>> print(markdown_table(pd.DataFrame({"detector": ["knn", "lof"], "vus_pr": [1 / 3, None]})))
        | detector | vus_pr |
        | --- | --- |
        | knn | 0.333 |
        | lof | - |
    """
    columns = [[markdown_text(cell) for cell in _cells(*item)] for item in table.items()]
    return markdown_lines([list(line) for line in zip(*columns)])
