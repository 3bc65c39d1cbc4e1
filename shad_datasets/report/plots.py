"""Figures that compare detectors."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import MaxNLocator

from ..results.statistics import TEST
from .text import plain

INK, ACCENT = "#1f4e79", "#c2571a"
_LONGEST_LABEL = 70


def _label(name: object) -> str:
    """A letter that the font lacks is written as its code point."""
    font = get_font(findfont(FontProperties()))
    text = "".join(letter if font.get_char_index(ord(letter)) else f"<U+{ord(letter):04X}>" for letter in plain(name))
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 30]}...{text[-27:]}"


def titled_figure(title: str, simulated: bool, size: tuple[float, float]) -> Figure:
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(
        f"SIMULATED data. {title}" if simulated else title, color=ACCENT if simulated else "black", parse_math=False
    )
    return figure


def box_plots(
    panels: Mapping[str, tuple[pd.DataFrame, float]], names: list[str], metric: str, simulated: bool
) -> Figure:
    """For each data set its figures as series by method, and its chance level. `names` are the methods, top first."""
    title = f"{metric} over series (bar: median, diamond: mean, dashes: chance)"
    width = 1 + 0.07 * min(max(map(len, names)), _LONGEST_LABEL) + 2.6 * len(panels)
    figure = titled_figure(title, simulated, (max(width, 7), 1.3 + 0.25 * len(names)))
    every = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (dataset, (values, chance)) in zip(every, panels.items()):
        if len(values.columns):
            axes.boxplot(
                [values[name].dropna() for name in values],
                positions=[names.index(name) for name in values],
                widths=0.6,
                manage_ticks=False,
                orientation="horizontal",
                showmeans=True,
                medianprops={"color": INK, "linewidth": 2},
                meanprops={"marker": "D", "markersize": 4, "markerfacecolor": ACCENT, "markeredgecolor": ACCENT},
                flierprops={"markersize": 3},
            )
        axes.axvline(chance, color="grey", linestyle="--", linewidth=1)
        axes.set_title(_label(dataset), parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    every[0].set_yticks(range(len(names)), list(map(_label, names)), parse_math=False)
    every[0].set_ylim(len(names) - 0.5, -0.5)
    return figure


def critical_difference(ranks: pd.Series, cliques: list[tuple[int, int]], title: str, simulated: bool) -> Figure:
    """Mean ranks, best first, with a bar under each run of methods from its first to its last place."""
    count, half = len(ranks), (len(ranks) + 1) // 2
    width = 5 + 0.15 * min(max(map(len, ranks.index)), _LONGEST_LABEL)
    figure = titled_figure(title, simulated, (max(width, 8), 1.6 + 0.25 * (half + len(cliques) / 2)))
    axes = figure.add_subplot()
    for level, ends in enumerate(cliques, 1):
        axes.plot(ranks.iloc[list(ends)], [-level / 2] * 2, color=ACCENT, linewidth=3, marker="s", zorder=3)
    for place, (name, rank) in enumerate(ranks.items()):
        left = place < half
        depth, edge = -len(cliques) / 2 - 1 - (place if left else count - 1 - place), 1 if left else count
        axes.plot([rank, rank, edge], [0, depth, depth], color=INK, linewidth=0.8, clip_on=False)
        text = f" {_label(name)} ({rank:.1f}) "
        axes.text(edge, depth, text, ha="right" if left else "left", va="center", parse_math=False)
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.xaxis.tick_top()
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlim=(1, count), ylim=(None, 0), yticks=[])
    axes.set_xlabel(f"A bar joins methods of which no two differ in their mean:\n{TEST}", fontsize=8)
    return figure
