"""A study's folder: a Markdown page with its figures, and the rows that they were made from."""

from pathlib import Path

import pandas as pd

from ..report import text
from ..report.comparison import compare
from ..report.text import markdown_table
from ..results.store import save_summary

SIMULATED = f"{text.SIMULATED}."


class Page:
    """Collects the parts of `README.md`. It replaces no other README than a study's."""

    def __init__(self, folder: str) -> None:
        self.folder, self.parts = Path(folder), list[str]()
        if (self.folder / "README.md").exists() and not (self.folder / "results.parquet").exists():
            raise FileExistsError(
                f"{self.folder / 'README.md'}: it is not a study's page, and would be lost; pass --out"
            )

    def add_table(self, heading: str, table: pd.DataFrame, note: str = "") -> None:
        self.parts += [f"## {heading}", note, markdown_table(table)]

    def add_comparison(self, heading: str, rows: pd.DataFrame, metric: str) -> None:
        """The ranked table, box plots and the critical-difference diagram."""
        comparison = compare(rows, metric=metric)
        self.parts += [f"## {heading}", comparison.to_markdown()]
        figures = {"box_plot": comparison.box_plots()}
        if comparison.table["rank"].count() > 1:
            figures["critical_difference"] = comparison.plot()
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, figure in figures.items():
            figure.savefig(self.folder / f"{metric}_{name}.png", dpi=100, bbox_inches="tight")
            self.parts.append(f"![{name.replace('_', ' ')}]({metric}_{name}.png)")

    def save(self, rows: pd.DataFrame, command: str) -> Path:
        warning = SIMULATED if rows["simulated"].any() else ""
        parts = [f"# {rows['dataset'].iloc[0]}", warning, f"Made by `{command}`.", *self.parts]
        save_summary(rows, self.folder / "results.parquet")
        (self.folder / "README.md").write_text("\n\n".join(filter(None, parts)) + "\n", encoding="utf-8")
        return self.folder / "README.md"
