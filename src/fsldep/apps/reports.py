"""The commands that report on runs and on this machine. They are written as in `commands`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fsldep.apps.arguments import Overwrite, name_option, path_argument, path_option
from fsldep.errors import FsldepError


def report(
    runs: Annotated[list[Path], path_argument("RUNS", "Folders, which are searched at any depth.")],
    out: Annotated[
        Path | None, path_option("The default is report/ or report-dev/ in RUNS.", "FOLDER")
    ] = None,
    dev: Annotated[bool, Option("--dev", help="Use the development splits.")] = False,
    against: Annotated[
        str | None,
        name_option("The baseline of the paired tests: a row's label, model or method.", "ROW"),
    ] = None,
    wandb: Annotated[str | None, name_option("Send it to W&B as well.", "PROJECT")] = None,
) -> None:
    """Compare runs in tables and plots.

    \b
    examples:
      fsldep report runs/
      fsldep report runs/ --against additive
    """
    from fsldep.report.rows import find_records
    from fsldep.report.runs import format_markdown, make_report, send_report, write_report

    made = make_report(find_records(runs), dev=dev, against=against)
    if not made.tables:
        remedy = "leave out --dev" if dev else "add --dev"
        raise FsldepError(
            f"These runs have no few-shot scores on that split. For the other, {remedy}."
        )
    page = write_report(made, out or runs[0] / ("report-dev" if dev else "report"))
    print(f"{made.title}\n\n{format_markdown(made.summary)}")
    print(f"\nThe whole report, with its plots, is {page}")
    if wandb:
        send_report(made, wandb, page.parent)


def dashboard(
    project: Annotated[str, Argument(metavar="PROJECT", help="The runs' W&B project.")] = "fsldep",
    entity: Annotated[
        str | None, name_option("Its user or team. The default is yours.", "NAME")
    ] = None,
) -> None:
    """Add fsldep's dashboard to a W&B project.

    \b
    examples:
      fsldep dashboard my-project
    """
    from fsldep.report.dashboard import save_dashboard

    print(f"The dashboard is at {save_dashboard(project, entity)}")


def doctor(
    benchmark: Annotated[
        bool, Option("--benchmark", help="Check and time the GPU, in a few minutes.")
    ] = False,
    out: Annotated[
        Path | None, path_option("Where the benchmark writes. The default is gpu_check.json.")
    ] = None,
    overwrite: Overwrite = False,
    store: Annotated[
        Path | None,
        path_option("A prepared corpus for it. The default is 40M made-up tokens.", "FOLDER"),
    ] = None,
    interpret: Annotated[
        bool, Option("--interpret", help="Rehearse the benchmark on the CPU, at a tiny size.")
    ] = False,
) -> None:
    """Describe this machine, and say what to mend.

    \b
    examples:
      fsldep doctor
      fsldep doctor --benchmark --out gpu_check.json
    """
    if benchmark:
        from fsldep.diagnostics.gpu_check import run_gpu_check

        run_gpu_check(out or Path("gpu_check.json"), store, overwrite, interpret)
    elif out or store or interpret or overwrite:
        raise FsldepError("--out, --overwrite, --store and --interpret go with --benchmark.")
    else:
        _describe_machine()


def _describe_machine() -> None:
    """Print the facts about this machine. If anything needs mending, say so and exit with 1."""
    from fsldep.diagnostics.machine import examine

    findings = list(examine())
    for finding in findings:
        print(f"{finding.topic:<12} {finding.fact}")
    problems = [finding for finding in findings if finding.advice]
    print("\nTo do:" if problems else "\nNo problems found.")
    for finding in problems:
        print(f"- {finding.topic}: {finding.advice}")
    if problems:
        sys.exit(1)
