"""Plot the best rows of a report."""

import re
from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fsldep.evaluation.benchmarks.heldout import SIZES
from fsldep.evaluation.statistics import Estimate, Scores
from fsldep.report.rows import ReportRow

_PLOTTED_ROWS = 10  # the best ones; more could not be told apart
_BAR_KEYS = ("dn/mrr", "chimera/l2", "chimera/l4", "chimera/l6", "crw/1", "crw/4", "crw/16")
_LEGEND_WIDTH = 58  # characters in a line, so that two columns fit
_LINE_HEIGHT = 0.2  # inches
_PAPER_LABEL = "the paper's best"


def make_plots(rows: Sequence[ReportRow], paper: Scores) -> dict[str, Figure]:
    """Draw the best rows in each plot for which they have scores."""
    best = list(reversed(rows[-_PLOTTED_ROWS:]))
    plots = {
        "crw": _plot_crw,
        "dn_ranks": _plot_dn_ranks,
        "heldout": _plot_heldout,
        "beside_paper": _plot_beside_paper,
    }
    figures = {}
    for name, plot in plots.items():
        figure = Figure(figsize=(9, 4), layout="constrained")
        axes = figure.subplots()
        plot(axes, best, paper)
        drawn, labels = axes.get_legend_handles_labels()
        if drawn:
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="y", alpha=0.25)
            labels = [fill(label, _LEGEND_WIDTH) for label in labels]
            lines = sum(label.count("\n") + 1 for label in labels)
            figure.set_figheight(4 + _LINE_HEIGHT * lines / 2)
            legend = figure.legend(
                drawn, labels, loc="outside lower center", ncols=2, frameon=False, fontsize=8
            )
            for text in legend.get_texts():
                text.set_parse_math(False)
            figures[name] = figure
    return figures


def _plot_crw(axes: Axes, rows: Sequence[ReportRow], paper: Scores) -> None:
    """Plot CRW's score against the number of sentences, and each space's constant.

    Each tier's best row gets its interval.
    """
    rows = [row for row in rows if "crw/1" in row.scores]
    if not rows:
        return
    for index, row in enumerate(rows):
        curve = _read_crw_curve(row.scores)
        (line,) = axes.plot(list(curve), list(curve.values()), marker="o", markersize=3)
        line.set(color=f"C{index}", linestyle=row.tier.line, label=row.label)
        if all(better.tier != row.tier for better in rows[:index]):
            low, high = _list_intervals(list(curve.values()))
            axes.fill_between(list(curve), low, high, color=f"C{index}", alpha=0.12, linewidth=0)
        constant = row.of_space.get("constant_crw")
        if constant is not None and all(better.spaces != row.spaces for better in rows[:index]):
            label = f"the constant of {row.space_label}"
            axes.axhline(constant, color=f"C{index}", linestyle=":", linewidth=1, label=label)
    if paper:
        curve = _read_crw_curve(paper)
        axes.plot(list(curve), list(curve.values()), "ks-", markersize=3, label=_PAPER_LABEL)
    sizes = sorted({size for row in rows for size in _read_crw_curve(row.scores)})
    axes.set_xscale("log", base=2)
    axes.set_xticks(sizes, map(str, sizes))
    axes.set(title="CRW, with the leaders' 95% intervals", xlabel="Sentences", ylabel="Spearman")


def _plot_dn_ranks(axes: Axes, rows: Sequence[ReportRow], paper: Scores) -> None:
    """Plot how the ranks of DN's words are distributed. The paper does not give that."""
    for index, row in enumerate(rows):
        if len(row.dn_ranks):
            axes.ecdf(row.dn_ranks, color=f"C{index}", linestyle=row.tier.line, label=row.label)
    axes.set(
        title="DN", xscale="log", xlabel="Rank", ylabel="Share of words at that rank or better"
    )


def _plot_heldout(axes: Axes, rows: Sequence[ReportRow], paper: Scores) -> None:
    """Plot the held-out words' MRR against the number of sentences. The paper has no such test."""
    for index, row in enumerate(rows):
        if "heldout/1/mrr" in row.scores:
            scores = [row.scores[f"heldout/{size}/mrr"] for size in SIZES]
            (line,) = axes.plot(SIZES, scores, marker="o", markersize=3, label=row.label)
            line.set(color=f"C{index}", linestyle=row.tier.line)
            axes.vlines(SIZES, *_list_intervals(scores), color=f"C{index}", alpha=0.4)
    axes.set_xticks(SIZES)
    axes.set(title="Held-out words, with 95% intervals", xlabel="Sentences", ylabel="MRR")


def _plot_beside_paper(axes: Axes, rows: Sequence[ReportRow], paper: Scores) -> None:
    """Plot a group of bars for each of the main scores, with the paper's first."""
    keys = [key for key in _BAR_KEYS if any(key in row.scores for row in rows)]
    if not paper or not keys:
        return
    width = 0.85 / (len(rows) + 1)  # which leaves a gap between the groups
    places = np.arange(len(keys)) - width * len(rows) / 2
    axes.bar(places, [paper[key] for key in keys], width, color="k", label=_PAPER_LABEL)
    for index, row in reversed(list(enumerate(rows))):
        places = places + width
        scores = [row.scores.get(key, np.nan) for key in keys]
        axes.bar(places, scores, width, label=row.label, color=f"C{index}", hatch=row.tier.hatch)
        axes.vlines(places, *_list_intervals(scores), color="k", linewidth=0.7)
    axes.set_xticks(range(len(keys)), keys)
    axes.set(title="The paper beside these runs, on other corpora and vocabularies", ylabel="Score")


def _read_crw_curve(scores: Scores) -> dict[int, float]:
    """Give CRW's scores by their number of sentences, in order."""
    sizes = sorted(int(key.removeprefix("crw/")) for key in scores if re.fullmatch(r"crw/\d+", key))
    return {size: scores[f"crw/{size}"] for size in sizes}


def _list_intervals(scores: Sequence[float]) -> tuple[list[float], list[float]]:
    """Give the low ends and the high ends. A score without an interval is both of its own."""
    ends = [score.interval if isinstance(score, Estimate) else (score, score) for score in scores]
    return [low for low, _ in ends], [high for _, high in ends]
