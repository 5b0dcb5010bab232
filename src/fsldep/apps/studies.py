"""The commands `compare` and `change`, most of whose options are in `analysis/settings.py`.

As in `commands.py`, slow libraries are imported only when a command runs.
"""

import sys
from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

import fsldep
from fsldep.analysis.settings import ChangeOptions, CompareOptions, list_options, spell_out_options
from fsldep.apps.arguments import (
    AllowPickle,
    Command,
    Json,
    Limit,
    Parser,
    Source,
    Workers,
    name_option,
    number_option,
    path_argument,
    path_option,
)

Table = Annotated[Path, path_argument("TABLE", "CSV, TSV, Excel, Parquet or JSON Lines.")]


def _run_study(
    name: str,
    source: str,
    table: Path,
    *,
    words: Annotated[
        list[str] | None, name_option("Words or phrases, or a file of them.", "WORD...")
    ] = None,
    no_cluster: Annotated[
        bool, Option("--no-cluster", help="Count every use as independent, as conText does.")
    ] = False,
    workers: Workers = None,
    json: Json = False,
    out: Annotated[Path | None, path_option("Write the results, as .csv.")] = None,
    limit: Limit = None,
    parser: Parser = None,
    allow_pickle: AllowPickle = False,
    **options: Any,
) -> None:
    """Call the space's method of this name with the `options`, and show its results.

    The other keyword arguments are the options that the commands add, or whose default they change.
    """
    from fsldep.core.locations import check_apart, check_new
    from fsldep.report.output import render_csv, write_output
    from fsldep.report.study import print_study, print_study_as_json
    from fsldep.space.formats.load import list_inputs
    from fsldep.uses.files import choose_word_list_sheet

    if no_cluster:
        if options["cluster"] is not None:
            raise BadParameter("give either --cluster or --no-cluster")
        options["cluster"] = False
    outputs = [out, options["report"]]  # which are checked first, as loading may take minutes
    sheet = choose_word_list_sheet(options["sheet"], table)
    listed = _list_words(words, outputs, options["encoding"], sheet, any_file=name == "change")
    check_new(out, [".csv"], overwrite=options["overwrite"])
    check_apart(outputs, [table, options["matrix"], *list_inputs(source, parser)])
    space = fsldep.load(source, limit=limit, parser=parser, allow_pickle=allow_pickle)
    results = getattr(space, name)(table, listed, workers=workers, **options)

    if out:
        cells = results.astype(object).where(results.notna(), None).to_numpy()
        write_output(out, render_csv(results.columns, cells))
    if json:
        print_study_as_json(results)
    else:
        print_study(results)
    for path in filter(None, outputs):
        print(f"Wrote {path}", file=sys.stderr)


def _list_words(
    given: list[str] | None,
    outputs: list[Path | None],
    encoding: str,
    sheet: str | None,
    *,
    any_file: bool,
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
        return read_words(path, encoding, sheet)
    return [word.strip() for each in given for word in each.split(",") if word.strip()]


def _add_options(options: type) -> Callable[[Command], Command]:
    """Make a decorator that shows Typer the options of `_run_study`, and a study's own."""
    own = signature(_run_study).parameters
    parameters = [each for each in own.values() if each.kind == each.KEYWORD_ONLY]
    for name, _, (default, placeholder, help, *_) in list_options(options):
        if name in own:
            continue
        annotation: object
        if placeholder == "N":
            annotation = Annotated[int, number_option(help)]
        elif placeholder == "FILE":
            annotation = Annotated[Path, path_option(help)]
        elif placeholder:
            annotation = Annotated[str, name_option(help, placeholder)]
        else:
            annotation = Annotated[bool, Option(f"--{name.replace('_', '-')}", help=help)]
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )

    def decorate(command: Command) -> Command:
        spell_out_options(command, parameters)
        return command

    return decorate


@_add_options(CompareOptions)
def compare(
    source: Source,
    table: Table,
    formula: Annotated[str, name_option('The covariates, as in "party + year".', "TERMS")],
    **options: Any,
) -> None:
    """Test whether groups use a word differently.

    \b
    examples:
      fsldep compare glove.txt talks.csv --words tax "health care" --formula "party + year"
      fsldep compare spacy:en_core_web_lg poll.xlsx --text answer --formula group --report out.html
      fsldep compare glove.txt talks.csv --words tax --formula party --matrix A.txt --no-cluster
    """
    _run_study("compare", source, table, formula=formula, **options)


@_add_options(ChangeOptions)
def change(
    source: Source,
    table: Table,
    by: Annotated[str, name_option("The column of periods, or of corpora.", "COLUMN")],
    **options: Any,
) -> None:
    """Rank words by their change between periods.

    \b
    examples:
      fsldep change spacy:en_core_web_lg letters.csv --by decade --report change.html
      fsldep change spacy:en_core_web_lg letters.csv --by decade --words words.txt --json
    """
    _run_study("change", source, table, by=by, **options)
