"""The commands `compare` and `change`, most of whose options are in `analysis/settings.py`.

As in `commands.py`, slow libraries are imported only when a command runs.
"""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

import fsldep
from fsldep.analysis.settings import ChangeOptions, CompareOptions, list_options
from fsldep.apps.arguments import (
    AllowPickle,
    Command,
    Json,
    Limit,
    Parser,
    Source,
    Workers,
    path_argument,
    path_option,
    read_path,
)

if TYPE_CHECKING:
    import pandas as pd

Table = Annotated[Path, path_argument("TABLE", "CSV, TSV, Excel, Parquet or JSON Lines.")]
Words = Annotated[
    list[str] | None, Option(metavar="WORD...", help="Words or phrases, or a file of them.")
]
NoCluster = Annotated[
    bool, Option("--no-cluster", help="Count every use as independent, as conText does.")
]
CsvOut = Annotated[Path | None, path_option("Write the results, as .csv.")]


def _add_options(options: type) -> Callable[[Command], Command]:
    """Make a decorator that shows Typer a study's options in place of a command's `**options`.

    An option that the command declares itself stays as it is.
    """

    def decorate(command: Command) -> Command:
        *parameters, _ = inspect.signature(command).parameters.values()
        declared = {parameter.name for parameter in parameters}
        for name, _, option in list_options(options):
            if name in declared:
                continue
            kind = {"": bool, "N": int, "FILE": Path}.get(option.placeholder, str)
            described = Option(
                f"--{name.replace('_', '-')}",
                parser=read_path if kind is Path else None,
                metavar=option.placeholder or None,
                help=option.explanation,
            )
            parameters.append(
                inspect.Parameter(
                    name,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=option.default,
                    annotation=Annotated[kind, described],
                )
            )
        vars(command)["__signature__"] = inspect.Signature(parameters)
        return command

    return decorate


@_add_options(CompareOptions)
def compare(
    source: Source,
    table: Table,
    formula: Annotated[str, Option(metavar="TERMS", help='The covariates, as in "party + year".')],
    words: Words = None,
    no_cluster: NoCluster = False,
    workers: Workers = None,
    json: Json = False,
    out: CsvOut = None,
    limit: Limit = None,
    parser: Parser = None,
    allow_pickle: AllowPickle = False,
    **options: Any,
) -> None:
    """Test whether groups use a word differently.

    \b
    examples:
      fsldep compare glove.txt talks.csv --words tax "health care" --formula "party + year"
      fsldep compare spacy:en_core_web_lg poll.xlsx --text answer --formula group --report out.html
      fsldep compare glove.txt talks.csv --words tax --formula party --matrix A.txt --no-cluster
    """
    options["cluster"] = _choose_cluster(options["cluster"], no_cluster)
    listed = _list_words(words, [out, options["report"]], any_file=False)
    _check_study_outputs(source, parser, table, out, options)
    space = fsldep.load(source, limit=limit, parser=parser, allow_pickle=allow_pickle)
    results = space.compare(table, listed, formula=formula, workers=workers, **options)
    _show_study(results, out, options["report"], json)


@_add_options(ChangeOptions)
def change(
    source: Source,
    table: Table,
    by: Annotated[str, Option(metavar="COLUMN", help="The column of periods, or of corpora.")],
    words: Words = None,
    no_cluster: NoCluster = False,
    workers: Workers = None,
    json: Json = False,
    out: CsvOut = None,
    limit: Limit = None,
    parser: Parser = None,
    allow_pickle: AllowPickle = False,
    **options: Any,
) -> None:
    """Rank words by their change between periods.

    \b
    examples:
      fsldep change spacy:en_core_web_lg letters.csv --by decade --report change.html
      fsldep change spacy:en_core_web_lg letters.csv --by decade --words words.txt --json
    """
    options["cluster"] = _choose_cluster(options["cluster"], no_cluster)
    listed = _list_words(words, [out, options["report"]], any_file=True)
    _check_study_outputs(source, parser, table, out, options)
    space = fsldep.load(source, limit=limit, parser=parser, allow_pickle=allow_pickle)
    results = space.change(table, listed, by=by, workers=workers, **options)
    _show_study(results, out, options["report"], json)


def _choose_cluster(column: str | None, no_cluster: bool) -> str | bool | None:
    """Turn --cluster and --no-cluster into the one option `cluster`."""
    if no_cluster and column is not None:
        raise BadParameter("give either --cluster or --no-cluster")
    return False if no_cluster else column


def _list_words(
    given: list[str] | None, outputs: list[Path | None], *, any_file: bool
) -> list[str] | None:
    """Read the values of --words, which commas may separate too. One alone may be a file of words.

    Unless `any_file` is set, it must then have a folder or a known suffix, so that a word is not
    taken for a file that happens to have its name.
    """
    from fsldep.core.locations import check_apart
    from fsldep.corpus.formats.rows import table_format
    from fsldep.uses.files import read_words

    if not given:
        return None
    path = Path(given[0]).expanduser()
    named_as_file = path.suffix.lower() == ".txt" or table_format(path) or given[0] == "-"
    exists = path.is_file() and (any_file or path.name != given[0])
    if len(given) == 1 and (named_as_file or exists):
        check_apart(outputs, [path])
        return read_words(path)
    return [word.strip() for each in given for word in each.split(",") if word.strip()]


def _check_study_outputs(
    source: str, parser: str | None, table: Path, out: Path | None, options: dict[str, Any]
) -> None:
    """Refuse an output that would replace a file, before the space takes its time to load."""
    from fsldep.core.locations import check_apart, check_new
    from fsldep.space.formats.load import list_inputs

    check_new(out, [".csv"], overwrite=options["overwrite"])
    check_apart([out, options["report"]], [table, options["matrix"], *list_inputs(source, parser)])


def _show_study(results: "pd.DataFrame", out: Path | None, page: Path | None, json: bool) -> None:
    """Save the rows to `out` and print them. The study has written its `page` already."""
    from fsldep.report.study import print_study, print_study_as_json, write_csv

    if out:
        write_csv(results, out)
    if json:
        print_study_as_json(results)
    else:
        print_study(results)
    for path in filter(None, [out, page]):
        print(f"Wrote {path}", file=sys.stderr)
