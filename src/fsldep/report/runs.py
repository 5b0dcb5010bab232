"""Compare runs in tables and plots, and send that report to a folder or to W&B."""

import re
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from fsldep.errors import FsldepError
from fsldep.evaluation.benchmarks.heldout import SIZES
from fsldep.evaluation.record import Record
from fsldep.evaluation.statistics import Estimate, Scores, compute_paired_p
from fsldep.evaluation.suite import DEV, is_builtin_score
from fsldep.report.output import render_png, write_output
from fsldep.report.rows import TIERS, ReportRow, Tier, pool_rows
from fsldep.report.scores import SIMILARITY_TITLES

if TYPE_CHECKING:
    import wandb

# Table 1 of Preda and Emerson 2022. Its column "L3" is the four-sentence trial.
PAPER_COLUMNS = {
    "dn/mrr": "DN MRR",
    "dn/median_rank": "DN median",
    **{f"chimera/l{n}": f"Chimera {n}" for n in (2, 4, 6)},
    **{f"crw/{n}": f"CRW {n}" for n in (1, 2, 4, 8, 16)},
}
PAPER = {
    ("skipgram", "additive"): ".010 5312 .12 .19 .20 .11 .12 .13 .15 .15",
    ("skipgram", "dep_additive"): ".021 4007 .13 .20 .21 .12 .13 .14 .15 .16",
    ("depskipgram", "additive"): ".023 4671 .14 .21 .21 .11 .14 .15 .16 .17",
    ("depskipgram", "dep_additive"): ".027 3785 .16 .21 .23 .12 .15 .16 .17 .18",
    ("depmatrix", "additive"): ".017 3367 .13 .23 .25 .15 .17 .20 .22 .22",
    ("depmatrix", "dep_additive"): ".034 3140 .14 .26 .29 .18 .20 .22 .24 .25",
    ("depmatrix", "dm_additive"): ".019 3163 .15 .24 .31 .16 .20 .20 .21 .22",
}

_HELDOUT_COLUMNS = {f"heldout/{size}/mrr": f"heldout {size} MRR" for size in SIZES}
_ENOUGH_COVERAGE = 0.8  # a score on a smaller share of its benchmark's items is marked
_IN_THE_SLOT = {True: "made-up word", False: "real word", None: ""}  # by `ReportRow.disguised`
_BASELINES = ("chance_mrr", "constant_crw")
_SHARES = ("coverage/", "seen")  # how the keys begin that are shown as percentages
_COUNTS = {"vocabulary_size": "Words", "coverage/heldout/words": "Held-out words"}
_SPACE_HEADINGS = SIMILARITY_TITLES | _COUNTS | {"seen_crw": "CRW's rare words seen"}

_PLOTTED_ROWS = 10  # the best ones; more could not be told apart
_BAR_KEYS = ("dn/mrr", "chimera/l2", "chimera/l4", "chimera/l6", "crw/1", "crw/4", "crw/16")
_PAPER_LABEL = "the paper's best"

_REPORT_OPENING = "# Report\n\n.*: means over seeds"  # by which an earlier report is recognised


class ReportTable(NamedTuple):
    """A table whose cells are text already. W&B shows it under its `name`."""

    name: str
    caption: str
    headings: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        """Give the table as Markdown, without its caption."""
        rows = [self.headings, ["---"] * len(self.headings), *self.rows]
        return "\n".join(f"| {' | '.join(map(_escape_markdown, row))} |" for row in rows)


class Report(NamedTuple):
    """The tables and the named plots that compare some runs."""

    tables: list[ReportTable]
    plots: dict[str, Figure]

    def markdown(self) -> str:
        """Give all the tables as Markdown, each under its caption."""
        return "\n\n".join(
            f"{_escape_markdown(table.caption)}\n\n{table.markdown()}" for table in self.tables
        )


def make_report(records: Sequence[Record], *, dev: bool) -> Report:
    """Compare runs on the development splits, or on the test splits beside the paper's scores."""
    rows = pool_rows(records, DEV if dev else "")
    paper = {} if dev else _find_papers_best()
    return Report(_make_tables(rows, paper), _make_plots(rows, paper))


def write_report(report: Report, folder: Path) -> Path:
    """Write report.md and its plots, and return its path. Only an earlier report is replaced."""
    page = folder / "report.md"
    pictures = {folder / f"{name}.png": figure for name, figure in report.plots.items()}
    if not (page.is_file() and re.match(_REPORT_OPENING, page.read_text("utf-8", "replace"))):
        for path in [page, *pictures]:
            if path.exists():
                raise FsldepError(f"{path} is not from an earlier report. Choose another --out.")
    for path, figure in pictures.items():
        write_output(path, render_png(figure))
    links = [f"![{path.stem}]({path.name})" for path in pictures]
    write_output(page, "\n\n".join(["# Report", report.markdown(), *links]) + "\n")
    return page


def log_report(run: "wandb.Run", report: Report) -> None:
    """Add the tables and plots to a W&B run."""
    import wandb  # which is slow to import

    logged: dict[str, object] = {}
    for name, figure in report.plots.items():  # W&B takes a Figure only if pyplot was imported
        logged[name] = wandb.Image(Image.open(BytesIO(render_png(figure))))
    for table in report.tables:
        logged[table.name] = wandb.Table(columns=[*table.headings], data=table.rows)
    run.log({f"report/{name}": value for name, value in logged.items()})


def send_report(report: Report, project: str, folder: Path) -> None:
    """Log the report as a new run of a W&B project, whose local files go into `folder`."""
    import wandb  # which is slow to import

    try:
        with wandb.init(project=project, job_type="report", dir=str(folder)) as run:
            log_report(run, report)
    except wandb.Error as error:
        raise FsldepError(
            f"W&B did not take the report ({str(error).splitlines()[0]}). Run `wandb login`, or "
            "set WANDB_MODE=offline."
        ) from error


def _find_papers_best() -> Scores:
    """Take the best score in each column of the paper's table."""
    columns = zip(*(map(float, row.split()) for row in PAPER.values()), strict=True)
    return {
        key: min(column) if key.endswith("rank") else max(column)
        for key, column in zip(PAPER_COLUMNS, columns, strict=True)
    }


def _make_tables(rows: Sequence[ReportRow], paper: Scores) -> list[ReportTable]:
    """Make each tier's tables of scores and of paired tests, and then one of the spaces."""
    present = {key for row in rows for key in row.scores}
    columns = {
        k: heading for k, heading in (PAPER_COLUMNS | _HELDOUT_COLUMNS).items() if k in present
    }
    columns |= {key: key for key in sorted(present) if not is_builtin_score(key)}
    tables = []
    for tier in TIERS.values():
        if own := [row for row in rows if row.tier == tier]:
            beside = paper if tier.name == "context" else {}  # the paper's methods read no more
            tables.append(_tabulate_scores(tier, own, columns, beside))
            tables.append(_tabulate_leads(tier, own, columns | {"mean": "Mean"}))
    tables.append(_tabulate_spaces(rows))
    return [table for table in tables if table.rows]


def _tabulate_scores(
    tier: Tier, rows: Sequence[ReportRow], columns: dict[str, str], paper: Scores
) -> ReportTable:
    """List each row's scores, under any that the paper has. `columns` maps keys to headings."""
    lines = []
    if columns.keys() & paper.keys():
        best = [_format_score(paper, key) for key in columns]
        lines.append(["Preda and Emerson, best of each column", "", "", "", *best])
    for row in rows:
        about = [row.label, str(row.seeds), str(row.backgrounds), _IN_THE_SLOT[row.disguised]]
        lines.append(about + [_format_with_coverage(row, key) for key in columns])
    caption = (
        f"{tier.title}: means over seeds, with 95% bootstrap intervals over the items. A score "
        f"on under {_ENOUGH_COVERAGE:.0%} of the items says so."
    )
    headings = ["Method", "Seeds", "Backgrounds", "In the slot", *columns.values()]
    return ReportTable(tier.name, caption, headings, lines)


def _tabulate_leads(tier: Tier, rows: Sequence[ReportRow], columns: dict[str, str]) -> ReportTable:
    """Test the best row, which is the last, against each other that was scored on its items."""
    *others, best = rows
    lines = [
        [row.label, *(_format_lead(best, row, key) for key in columns)]
        for row in others
        if row.vocabulary == best.vocabulary
    ]
    caption = f"The lead of {best.label}, with two-sided p from the paired bootstrap."
    return ReportTable(f"{tier.name}_paired", caption, ["Over", *columns.values()], lines)


def _tabulate_spaces(rows: Sequence[ReportRow]) -> ReportTable:
    """List each kind of space once, under the name of its best row."""
    present = {key for row in rows for key in row.of_space if key not in _BASELINES}
    keys = sorted(present, key=lambda key: (key.startswith(_SHARES), key))
    labels = {}
    for row in rows:
        cells = tuple(_format_space_score(row.of_space, key) for key in keys)
        if cells:
            labels[row.model, cells] = row.label
    lines = [[label, *cells] for (_, cells), label in labels.items()]
    headings = [_SPACE_HEADINGS.get(key, key.replace("coverage/", "Coverage of ")) for key in keys]
    caption = "The spaces, with their own scores and the share of each benchmark that they cover."
    return ReportTable("spaces", caption, ["The space of", *headings], lines)


def _format_number(value: float, key: str = "", sign: str = "") -> str:
    """Write a rank as a whole number, and anything else as in ".123"."""
    digits = 0 if key.endswith("rank") else 3
    return re.sub(r"^([-+]?)0\.", r"\1.", f"{value:{sign}.{digits}f}")


def _format_score(scores: Scores, key: str) -> str:
    """Write a score with its interval, if it has one."""
    if key not in scores:
        return ""
    score = scores[key]
    if not isinstance(score, Estimate):
        return _format_number(score, key)
    low, high = (_format_number(end, key) for end in score.interval)
    return f"{_format_number(score, key)} ({low}, {high})"


def _format_with_coverage(row: ReportRow, key: str) -> str:
    """Write a score, and the share of the items that it is on if that is low."""
    score = _format_score(row.scores, key)
    of_benchmark = row.of_space.get(f"coverage/{key.partition('/')[0]}", 1)
    coverage = row.of_space.get(f"coverage/{key}", of_benchmark)
    return f"{score} on {coverage:.0%}" if score and coverage < _ENOUGH_COVERAGE else score


def _format_space_score(scores: Scores, key: str) -> str:
    if key not in scores:
        return ""
    if key in _COUNTS:
        return f"{scores[key]:,.0f}"
    return f"{scores[key]:.0%}" if key.startswith(_SHARES) else _format_score(scores, key)


def _format_lead(best: ReportRow, other: ReportRow, key: str) -> str:
    """Write the difference between two rows' scores, with its p."""
    ours, theirs = best.scores.get(key), other.scores.get(key)
    if not isinstance(ours, Estimate) or not isinstance(theirs, Estimate):
        return ""
    lead = _format_number(ours - theirs, key, sign="+")
    return f"{lead} (p {_format_number(compute_paired_p(ours, theirs))})"


def _escape_markdown(text: str) -> str:
    """Keep users' paths and settings as text. An underscore within a word needs no escape."""
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def _make_plots(rows: Sequence[ReportRow], paper: Scores) -> dict[str, Figure]:
    """Draw the best rows in each plot for which they have scores."""
    best = list(reversed(rows[-_PLOTTED_ROWS:]))
    plots = {"crw": _plot_crw, "dn_ranks": _plot_dn_ranks, "beside_paper": _plot_beside_paper}
    figures = {}
    for name, plot in plots.items():
        figure = Figure(figsize=(9, 5), layout="constrained")
        axes = figure.subplots()
        plot(axes, best, paper)
        drawn, _ = axes.get_legend_handles_labels()
        if drawn:
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="y", alpha=0.25)
            legend = figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
            for text in legend.get_texts():
                text.set_parse_math(False)
            figures[name] = figure
    return figures


def _plot_crw(axes: Axes, rows: Sequence[ReportRow], paper: Scores) -> None:
    """Plot CRW's score against the number of sentences, with an interval for each tier's best."""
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
    if paper:
        curve = _read_crw_curve(paper)
        axes.plot(list(curve), list(curve.values()), "ks-", markersize=3, label=_PAPER_LABEL)
    if (constant := rows[0].of_space.get("constant_crw")) is not None:
        axes.axhline(constant, color="grey", linestyle=":", label="one vector for all words")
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
