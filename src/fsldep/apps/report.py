"""Turn folders of runs into tables and plots."""

from argparse import Namespace

from fsldep.errors import FsldepError
from fsldep.report.publish import Report, log_report, make_report, write_report
from fsldep.report.rows import find_records
from fsldep.report.tables import markdown


def main(arguments: Namespace) -> None:
    report = make_report(find_records(arguments.runs), dev=arguments.dev)
    if not report.tables:
        other = "leave out --dev" if arguments.dev else "add --dev"
        raise FsldepError(
            f"These runs have no few-shot scores on that split. For the other, {other}."
        )
    page = write_report(report, arguments.out or arguments.runs[0] / "report")
    print(f"{markdown(report.tables)}\n\nThe tables and plots are in {page}")
    if arguments.wandb:
        _send(report, arguments.wandb, str(page.parent))


def _send(report: Report, project: str, folder: str) -> None:
    import wandb

    try:
        with wandb.init(project=project, job_type="report", dir=folder) as run:
            log_report(run, report)
    except wandb.Error as error:
        raise FsldepError(
            f"W&B did not take the report ({str(error).splitlines()[0]}). Run `wandb login`, or "
            "set WANDB_MODE=offline."
        ) from error
