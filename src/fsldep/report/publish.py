"""Send a report to a folder or to W&B."""

import re
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from PIL import Image

from fsldep.core.files import atomic
from fsldep.errors import FsldepError
from fsldep.evaluation.record import Record
from fsldep.evaluation.suite import DEV
from fsldep.report.plots import plots
from fsldep.report.rows import pooled_rows
from fsldep.report.tables import ReportTable, markdown, tables

_OUR_PAGE = "# Report\n\n.*: means over seeds"


class Report(NamedTuple):
    tables: list[ReportTable]
    plots: dict[str, Figure]


def make_report(records: Sequence[Record], *, dev: bool) -> Report:
    """The paper's figures are for the test splits, so they stand only beside those."""
    rows = pooled_rows(records, DEV if dev else "")
    return Report(tables(rows, paper=not dev), plots(rows, paper=not dev))


def write_report(report: Report, folder: Path) -> Path:
    page = folder / "report.md"
    ours = page.is_file() and re.match(_OUR_PAGE, page.read_text("utf-8", "replace"))
    for path in () if ours else [page, *(folder / f"{name}.png" for name in report.plots)]:
        if path.exists():
            raise FsldepError(f"{path} is not from an earlier report. Choose another --out.")
    for name, figure in report.plots.items():
        with atomic(folder / f"{name}.png") as scratch:
            figure.savefig(scratch, format="png", dpi=110)
    pictures = [f"![{name}]({name}.png)" for name in report.plots]
    with atomic(page) as scratch:
        text = "\n\n".join(["# Report", markdown(report.tables), *pictures])
        scratch.write_text(text + "\n", encoding="utf-8")
    return page


def log_report(run: Any, report: Report) -> None:
    import wandb

    logged: dict[str, Any] = {}
    for name, figure in report.plots.items():  # W&B takes a Figure only if pyplot was imported
        figure.savefig(picture := BytesIO(), format="png", dpi=110)
        logged[name] = wandb.Image(Image.open(picture))
    logged |= {t.name: wandb.Table(columns=[*t.headings], data=t.rows) for t in report.tables}
    run.log({f"report/{name}": value for name, value in logged.items()})
