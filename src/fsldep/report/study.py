"""Show the results of `compare` and `change`: on the terminal, as JSON or CSV, or as a page.

The results are a DataFrame, whose `attrs` hold the findings, the design and the groups.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fsldep.report.output import (
    format_cell,
    print_lines,
    print_table,
    render,
    render_svg,
    write_output,
)

# How much the terminal shows.
_PRINTED_ROWS = 50
_PRINTED_WORDS = 5  # whose groups are described
_TABLE_WIDTH = 100  # a narrower table would be unreadable

# How much the page shows.
_LISTED_ROWS = 200
_DRAWN_COMPARISONS = 12
_DRAWN_WORDS = 40  # in a figure of intervals
_DRAWN_COURSES = 10
_DRAWN_SENSES = 20  # words whose senses get a figure

_GREY, _BLUE, _RED = "0.6", "C0", "C3"

Sense = dict[str, Any]  # as `SenseDescriber` gives it


def print_study(results: pd.DataFrame) -> None:
    """Print the findings, the first rows, the design, and the groups of words that differ."""
    about = results.attrs
    shown = _keep_readable_columns(results).head(_PRINTED_ROWS)
    print_lines(*about["findings"][:_PRINTED_ROWS])
    if "comparison" in shown:
        for comparison, rows in shown.groupby("comparison", sort=False):
            print_lines("", comparison)
            _print_rows(rows.drop(columns="comparison"))
    else:
        print()
        _print_rows(shown)
    if len(results) > _PRINTED_ROWS:
        print(
            f"These are the first {_PRINTED_ROWS} of {len(results):,} rows. "
            "--json and --out have all."
        )
    print_lines("", *about["design"])

    groups = [group for group in about["groups"] if group["differs"]]
    words = list(dict.fromkeys(group["word"] for group in groups))[:_PRINTED_WORDS]
    senses = _collect_senses(results)
    for word in words:
        for group in (each for each in groups if each["word"] == word):
            name = " ".join(filter(None, [group.get("column"), group["group"]]))
            print_lines(
                "",
                f"{word}, {name} ({group['uses']:,} uses)",
                f"  nearest: {', '.join(group['nearest'])}",
                f"  separating: {', '.join(group['separating'])}",
                f"  typical: {group['typical'][0]}",
            )
        if word in senses:
            _print_senses(word, senses[word])


def _collect_senses(results: pd.DataFrame) -> dict[str, list[Sense]]:
    """Gather the senses by word. Only `change` finds any."""
    by_word: dict[str, list[Sense]] = {}
    for sense in results.attrs.get("senses", ()):
        by_word.setdefault(sense["word"], []).append(sense)
    return by_word


def _print_senses(word: str, senses: list[Sense]) -> None:
    if len(senses) == 1:
        print_lines("", _explain_single_sense(senses[0]))
        return
    for sense in senses:
        print_lines(
            "",
            f"{word}, sense {sense['group']}: {sense['name']} ({sense['uses']:,} uses)",
            f"  shares by period: {_list_shares(sense)}",
            f"  typical: {sense['typical'][0]}",
        )


def _explain_single_sense(sense: Sense) -> str:
    if sense["too_few"]:
        return f"There are too few uses of {sense['word']} to tell senses apart."
    return f"No separate senses of {sense['word']} were found."


def _list_shares(sense: Sense) -> str:
    shares, counts = sense["shares"], sense["counts"]
    return "; ".join(f"{shares[period]:.0%} ({counts[period]:,}) in {period}" for period in shares)


def _print_rows(rows: pd.DataFrame) -> None:
    cells = rows.itertuples(index=False)
    print_table(list(rows.columns), cells, left=["word"], wrapped=["word"], min_width=_TABLE_WIDTH)


def _keep_readable_columns(results: pd.DataFrame) -> pd.DataFrame:
    """Drop `term`, which `comparison` puts in words, and the measures that noise makes large."""
    return results.drop(columns=["term", "effect", "change"], errors="ignore")


def print_study_as_json(results: pd.DataFrame) -> None:
    """Print one JSON object for each row, with null for a missing value."""
    for row in results.astype(object).where(results.notna(), None).to_dict("records"):
        print(json.dumps(row, ensure_ascii=False))


def write_page(results: pd.DataFrame, path: Path, level: float) -> None:
    """Write one HTML page that needs no other file. A p under `level` is drawn as a finding."""
    about = results.attrs
    if "formula" in about:
        title = f"Uses by {about['formula']}"
        comparisons = list(results.groupby("comparison", sort=False))[:_DRAWN_COMPARISONS]
        figures = [_draw_effects(rows, comparison, level) for comparison, rows in comparisons]
    else:
        title = "Change between periods"
        figures = [_draw_shifts(results, level)]
        if len(about["periods"]) > 2:
            figures.append(_draw_courses(results))
    senses = _collect_senses(results)
    drawn = [word for word, own in senses.items() if len(own) > 1][:_DRAWN_SENSES]
    page = render(
        "study.html",
        **about,
        senses_by_word=senses,
        explain_single_sense=_explain_single_sense,
        list_shares=_list_shares,
        sense_figures={word: render_svg(_draw_senses(senses[word])) for word in drawn},
        title=title,
        figures=[render_svg(figure) for figure in figures],
        table=_keep_readable_columns(results),
        limit=_LISTED_ROWS,
    )
    write_output(path, page)


def _draw_effects(rows: pd.DataFrame, comparison: str, level: float) -> Figure:
    """Draw one comparison's effects, since those of another may be in other units."""
    shown = rows.head(_DRAWN_WORDS)
    label = "Debiased effect, with its 95% interval\nBlue: p < .05. Red: p_controls \u2264 .05 too."
    colours = np.select([shown.p >= level, shown.p_controls <= level], [_GREY, _RED], _BLUE)
    figure = _draw_intervals(shown, "debiased", label, colours.tolist())
    figure.suptitle(format_cell(comparison)[:90], parse_math=False)
    return figure


def _draw_shifts(results: pd.DataFrame, level: float) -> Figure:
    """Draw the shifts of the words that lead the ranking."""
    shown = results.head(_DRAWN_WORDS)
    label = "Shift, with its 95% interval\nBlue: p < .05."
    return _draw_intervals(shown, "shift", label, np.where(shown.p < level, _BLUE, _GREY).tolist())


def _draw_intervals(rows: pd.DataFrame, measure: str, label: str, colours: Sequence[str]) -> Figure:
    """Draw each word's measure as a dot, and its interval as a line."""
    figure = Figure(figsize=(8, 1.5 + 0.28 * len(rows)), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(rows))
    axes.set_yticks(places, [format_cell(word)[:60] for word in rows.word], parse_math=False)
    axes.set(xlabel=label, ylim=(len(rows) - 0.4, -0.6))  # the first word is at the top
    axes.spines[["top", "right"]].set_visible(False)
    axes.axvline(0, color="k", linewidth=0.7)
    axes.hlines(places, rows.low, rows.high, colours)
    axes.scatter(rows[measure], places, color=colours)
    return figure


def _draw_courses(results: pd.DataFrame) -> Figure:
    """Draw how far each of the leading words has moved from its first period."""
    periods = results.attrs["periods"]
    words = results.head(_DRAWN_COURSES).word.tolist()
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    lines = []
    for word in words:
        course = results.attrs["courses"][word]
        places = [periods.index(period) for period in course]
        lines += axes.plot(places, list(course.values()), marker="o")
    axes.set(ylabel="Shift from the word's first period")
    _label_periods_and_series(figure, periods, lines, words)
    return figure


def _draw_senses(senses: list[Sense]) -> Figure:
    """Draw a bar for each period, which is divided by the shares of a word's senses."""
    periods = [*senses[0]["shares"]]
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    bars, bottom = [], np.zeros(len(periods))
    for sense in senses:
        percentages = 100 * np.array([*sense["shares"].values()])
        bars.append(axes.bar(range(len(periods)), percentages, bottom=bottom))
        bottom += percentages
    axes.set(xlabel="Period", ylabel="Share of the period's uses (%)", ylim=(0, 100))
    names = [f"Sense {sense['group']}: {sense['name']}" for sense in senses]
    _label_periods_and_series(figure, periods, bars[::-1], names[::-1])  # as they are stacked
    return figure


def _label_periods_and_series(
    figure: Figure, periods: Sequence[str], series: Sequence[Any], names: Sequence[str]
) -> None:
    """Write the periods under a figure's axes, and a legend beside them, all as plain text."""
    ticks = [format_cell(period)[:30] for period in periods]
    figure.axes[0].set_xticks(range(len(periods)), ticks, parse_math=False, rotation=45)
    labels = [format_cell(name)[:45] for name in names]
    legend = figure.legend(series, labels, loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
