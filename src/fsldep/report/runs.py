"""Compare runs in tables and plots, and send that report to a folder or to W&B."""

import re
from collections.abc import Iterable, Sequence
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup
from matplotlib.figure import Figure
from PIL import Image

from fsldep.core.files import read_json, write_json
from fsldep.errors import FsldepError
from fsldep.evaluation.record import Record
from fsldep.evaluation.suite import DEV
from fsldep.migrations import list_unlisted_report
from fsldep.report.items import Differences, break_down, find_differences, read_items
from fsldep.report.output import render, render_pdf, render_png, render_svg, write_output
from fsldep.report.plots import make_plots
from fsldep.report.rows import compare_with_baseline, compare_with_leaders, pool_rows
from fsldep.report.summary import find_papers_best, summarise
from fsldep.report.tables import ReportTable, escape_markdown

if TYPE_CHECKING:
    import wandb

_BROKEN_DOWN_ROWS = 24  # the best ones, to which their baselines are added
_SHOWN_COMPARISONS = 4  # for each benchmark, whose differing items are listed

_LIST = ".files.json"  # in a report's folder, with the names of the files that it wrote


class Report(NamedTuple):
    """The tables and the named plots that compare some runs."""

    title: str  # which names the splits
    summary: list[ReportTable]
    plots: dict[str, Figure]
    breakdowns: list[ReportTable]
    differences: list[tuple[ReportTable, Differences]]

    @property
    def tables(self) -> list[ReportTable]:
        """All the tables, with the summary first."""
        return [*self.summary, *self.breakdowns, *(table for table, _ in self.differences)]

    def html(self) -> str:
        """Give the whole report as one page, which needs no other file."""
        return render(
            "runs.html",
            title=self.title,
            tables=self.summary,
            plots={name: render_svg(figure) for name, figure in self.plots.items()},
            breakdowns=self.breakdowns,
            differences=[
                (table, [Markup(case.picture.svg()) for case in differing.cases])
                for table, differing in self.differences
            ],
        )


def make_report(records: Sequence[Record], *, dev: bool, against: str | None = None) -> Report:
    """Compare runs on the development splits, or on the test splits beside the paper's scores.

    The paired tests set every row `against` a named one, or else each tier's best against the rest.
    """
    rows = pool_rows(records, DEV if dev else "")
    paper = {} if dev else find_papers_best()
    if against is None or not rows:
        comparisons = compare_with_leaders(rows)
    else:
        comparisons = compare_with_baseline(rows, against)

    best = rows[-_BROKEN_DOWN_ROWS:]
    shown = {*best, *(pair.second for pair in comparisons if against and pair.first in best)}
    by_benchmark = read_items([row for row in rows if row in shown], "dev" if dev else "test")
    breakdowns: list[ReportTable] = []
    differences = []
    for benchmark, items in by_benchmark.items():
        breakdowns += break_down(benchmark, items, comparisons)
        found = (find_differences(benchmark, items, pair) for pair in reversed(comparisons))
        for number, differing in enumerate(islice(filter(None, found), _SHOWN_COMPARISONS), 1):
            differences.append((differing.tabulate(f"{benchmark}_differences_{number}"), differing))
    summary, plots = summarise(rows, comparisons, paper), make_plots(rows, paper)
    title = f"Report on the {'development' if dev else 'test'} splits"
    return Report(title, summary, plots, breakdowns, differences)


def format_markdown(tables: Iterable[ReportTable]) -> str:
    """Give tables as Markdown, each under its caption."""
    return "\n\n".join(f"{escape_markdown(each.caption)}\n\n{each.markdown()}" for each in tables)


def write_report(report: Report, folder: Path) -> Path:
    """Write the report in all its forms, and return the path of its page.

    Only an earlier report's files are replaced. Those of them that are not written again are
    deleted, since they would be out of date.
    """
    files: dict[str, str | bytes] = {"report.html": report.html()}
    for name, figure in report.plots.items():
        files[f"{name}.png"] = render_png(figure)
        files[f"{name}.svg"] = render_svg(figure)
        files[f"{name}.pdf"] = render_pdf(figure)
    for table in report.tables:
        files[f"tables/{table.name}.csv"] = table.csv()
        files[f"tables/{table.name}.tex"] = f"% {report.title}\n{table.latex()}"
    pictures = [f"![{name}]({name}.png)" for name in report.plots]
    links = [f"- [{escape_markdown(name)}]({name})" for name in files]
    details = format_markdown(report.tables[len(report.summary) :])
    parts = [
        f"# {report.title}",
        format_markdown(report.summary),
        *pictures,
        details,
        "\n".join(links),
    ]
    files = {"report.md": "\n\n".join(filter(None, parts)) + "\n"} | files

    if folder.is_file():
        raise FsldepError(f"{folder} is a file. Give a folder as --out.")
    earlier = _list_earlier_files(folder)
    for name in files:
        if name not in earlier and (folder / name).exists():
            raise FsldepError(
                f"{folder / name} is not from an earlier report. Choose another --out."
            )
    for name in earlier - files.keys():
        (folder / name).unlink(missing_ok=True)
    write_json(folder / _LIST, list(files))
    for name, content in files.items():
        write_output(folder / name, content)
    return folder / "report.html"


def _list_earlier_files(folder: Path) -> set[str]:
    """Name the files of the report that is in a folder, if there is one."""
    try:
        listed = read_json(folder / _LIST)
    except (FileNotFoundError, ValueError):
        return list_unlisted_report(folder)
    return {name for name in listed if re.fullmatch(r"(tables/)?[\w-]+\.\w+", name)}


def log_report(run: "wandb.Run", report: Report) -> None:
    """Add the tables and plots to a W&B run."""
    import wandb  # which is slow to import

    logged: dict[str, object] = {}
    for name, figure in report.plots.items():  # W&B takes a Figure only if pyplot was imported
        logged[name] = wandb.Image(Image.open(BytesIO(render_png(figure))))
    for table in report.tables:
        logged[table.name] = wandb.Table(
            columns=[*table.headings], data=[[*map(str, row)] for row in table.rows]
        )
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
