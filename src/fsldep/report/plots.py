"""A report's plots. Each tier has its own kind of line."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fsldep.evaluation.bootstrap import Estimate
from fsldep.report.paper import papers_best
from fsldep.report.rows import Row

_LINES = 10  # the best rows; more could not be told apart
_BARS = ("dn/mrr", "chimera/l2", "chimera/l4", "chimera/l6", "crw/1", "crw/4", "crw/16")


def plots(rows: Sequence[Row], *, paper: bool) -> dict[str, Figure]:
    """Those for which there are scores."""
    best = list(reversed(rows[-_LINES:]))
    figures = {}
    for name, draw in {"crw": _crw, "dn_ranks": _dn_ranks, "beside_paper": _bars}.items():
        figure = Figure(figsize=(9, 5), layout="constrained")
        axes = figure.subplots()
        draw(axes, best, paper)
        if axes.get_legend_handles_labels()[0]:
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="y", alpha=0.25)
            legend = figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
            for text in legend.get_texts():
                text.set_parse_math(False)
            figures[name] = figure
    return figures


def _style(index: int, row: Row) -> dict[str, Any]:
    return {"color": f"C{index}", "linestyle": row.tier.line, "label": row.label}


def _interval(score: float) -> tuple[float, float]:
    return score.interval if isinstance(score, Estimate) else (score, score)


def _by_size(scores: dict[str, float]) -> dict[int, float]:
    return {2**power: scores[key] for power in range(12) if (key := f"crw/{2**power}") in scores}


def _crw(axes: Axes, rows: Sequence[Row], paper: bool) -> None:
    rows = [row for row in rows if "crw/1" in row.scores]
    if not rows:
        return
    for index, row in enumerate(rows):
        curve = _by_size(row.scores)
        axes.plot(list(curve), list(curve.values()), marker="o", markersize=3, **_style(index, row))
        if not any(other.tier == row.tier for other in rows[:index]):
            low, high = zip(*map(_interval, curve.values()), strict=True)
            axes.fill_between(list(curve), low, high, color=f"C{index}", alpha=0.12, linewidth=0)
    if paper:
        curve = _by_size(papers_best())
        axes.plot(list(curve), list(curve.values()), "ks-", markersize=3, label="the paper's best")
    if (constant := rows[0].of_space.get("constant_crw")) is not None:
        axes.axhline(constant, color="grey", linestyle=":", label="one vector for all words")
    sizes = sorted({size for row in rows for size in _by_size(row.scores)})
    axes.set_xscale("log", base=2)
    axes.set_xticks(sizes, map(str, sizes))
    axes.set(title="CRW, with the leaders' 95% intervals", xlabel="Sentences", ylabel="Spearman")


def _dn_ranks(axes: Axes, rows: Sequence[Row], paper: bool) -> None:
    for index, row in enumerate(rows):
        if len(row.dn_ranks):
            axes.ecdf(row.dn_ranks, **_style(index, row))
    axes.set(
        title="DN", xscale="log", xlabel="Rank", ylabel="Share of words at that rank or better"
    )


def _bars(axes: Axes, rows: Sequence[Row], paper: bool) -> None:
    keys = [key for key in _BARS if any(key in row.scores for row in rows)]
    if not paper or not keys:
        return
    width = 0.85 / (len(rows) + 1)
    places = np.arange(len(keys)) - width * len(rows) / 2
    axes.bar(
        places, [papers_best()[key] for key in keys], width, color="k", label="the paper's best"
    )
    for index, row in reversed(list(enumerate(rows))):
        places = places + width
        scores = [row.scores.get(key, np.nan) for key in keys]
        look: dict[str, Any] = {"color": f"C{index}", "hatch": row.tier.hatch}
        axes.bar(places, scores, width, label=row.label, **look)
        axes.vlines(places, *zip(*map(_interval, scores), strict=True), color="k", linewidth=0.7)
    axes.set_xticks(range(len(keys)), keys)
    axes.set(title="The paper beside these runs, on other corpora and vocabularies", ylabel="Score")
