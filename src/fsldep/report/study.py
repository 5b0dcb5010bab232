"""A study's results as one page that needs no other file, and as CSV."""

import csv
from collections.abc import Sequence
from importlib.resources import files
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment
from markupsafe import Markup
from matplotlib.figure import Figure

from fsldep.analysis.regression import LEVEL
from fsldep.core.files import atomic
from fsldep.report.figure import printable
from fsldep.report.word_map import inline_svg

_FIGURES, _DRAWN, _COURSES, _LISTED = 12, 40, 10, 200


def cell(value: Any) -> str:
    """A value as a reader sees it. A missing number is empty."""
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.3g}"
    return printable(str(value))


def for_reading(results: pd.DataFrame) -> pd.DataFrame:
    """Without a term's name in the formula, for which there are words, and without the measures
    that noise alone makes large."""
    return results.drop(columns=["term", "effect", "change"], errors="ignore")


def _interval_figure(
    rows: pd.DataFrame, measure: str, label: str, colours: Sequence[str]
) -> Figure:
    """Draw each word's measure as a dot, and its interval as a line."""
    figure = Figure(figsize=(8, 1.5 + 0.28 * len(rows)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(rows))
    axes.set_yticks(places, [cell(word)[:60] for word in rows.word], parse_math=False)
    axes.set(xlabel=label, ylim=(len(rows) - 0.4, -0.6))
    axes.spines[["top", "right"]].set_visible(False)
    axes.axvline(0, color="k", linewidth=0.7)
    axes.hlines(places, rows.low, rows.high, colours)
    axes.scatter(rows[measure], places, color=colours)
    return figure


def effects_figure(comparison: str, rows: pd.DataFrame) -> Figure:
    """Draw one comparison's effects, since those of another may be in other units."""
    shown = rows.head(_DRAWN)
    label = "Debiased effect, with its 95% interval\nBlue: p < .05. Red: p_controls \u2264 .05 too."
    colours = np.select([shown.p >= LEVEL, shown.p_controls <= LEVEL], ["0.6", "C3"], "C0")
    figure = _interval_figure(shown, "debiased", label, colours.tolist())
    figure.suptitle(cell(comparison)[:90], parse_math=False)
    return figure


def shift_figure(results: pd.DataFrame) -> Figure:
    shown, label = results.head(_DRAWN), "Shift, with its 95% interval\nBlue: p < .05."
    colours = np.where(shown.p < LEVEL, "C0", "0.6")
    return _interval_figure(shown, "shift", label, colours.tolist())


def course_figure(results: pd.DataFrame) -> Figure:
    figure, periods = Figure(figsize=(8, 4), layout="constrained"), results.attrs["periods"]
    axes, words, lines = figure.subplots(), results.head(_COURSES).word.tolist(), []
    for course in map(results.attrs["courses"].get, words):
        lines += axes.plot([*map(periods.index, course)], [*course.values()], marker="o")
    axes.set_xticks(
        range(len(periods)), [cell(p)[:30] for p in periods], parse_math=False, rotation=45
    )
    axes.set(ylabel="Shift from the word's first period")
    legend = figure.legend(
        lines, [cell(w)[:30] for w in words], loc="outside right upper", frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def write_page(results: pd.DataFrame, path: Path) -> None:
    about = results.attrs
    if "formula" in about:
        comparisons = [*results.groupby("comparison", sort=False)][:_FIGURES]
        title, figures = f"Uses by {about['formula']}", [*starmap(effects_figure, comparisons)]
    else:
        title, figures = "Change between periods", [shift_figure(results)]
        if len(about["periods"]) > 2:
            figures.append(course_figure(results))
    environment = Environment(
        autoescape=True,
        trim_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else cell(value),
    )
    template = (files("fsldep.report") / "templates" / "study.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        about,
        title=title,
        figures=[Markup(inline_svg(figure)) for figure in figures],
        table=for_reading(results),
        limit=_LISTED,
    )
    with atomic(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def write_csv(results: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def safe(value: Any) -> Any:
        if pd.isna(value):
            return ""
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky else value

    with atomic(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        rows = ([*map(safe, row)] for row in results.itertuples(False))
        csv.writer(file).writerows([list(results.columns), *rows])
