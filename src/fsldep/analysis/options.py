"""Check the arguments of `Space.compare` and `Space.change`, and set up and run the study."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar, cast

import pandas as pd
from pydantic import Field

from fsldep.analysis import change as changes
from fsldep.analysis import compare as comparisons
from fsldep.analysis.clusters import Clustering, Dependence, find_dependence
from fsldep.analysis.design import Model
from fsldep.analysis.embedding import Embedder, MatrixEmbedder, MethodEmbedder
from fsldep.analysis.regression import LEVEL
from fsldep.analysis.settings import (
    MATRIX_WINDOW,
    ChangeOptions,
    CompareOptions,
    StudyOptions,
    list_options,
)
from fsldep.analysis.study import Study
from fsldep.analysis.table import TextTable, find_complete_rows
from fsldep.analysis.texts import Texts, list_distinct_words
from fsldep.core.locations import check_apart, check_new
from fsldep.core.settings import Count, Flag, Name, Natural, check_value
from fsldep.errors import FsldepError
from fsldep.fewshot.registry import choose_default_method, prepare_method
from fsldep.space import VectorSpace
from fsldep.space.fits import LOST, read_priorities
from fsldep.space.formats.load import list_space_inputs
from fsldep.uses.inflections import check_lemmas

TableSource: TypeAlias = str | PathLike[str] | pd.DataFrame
_Options = TypeVar("_Options", bound=StudyOptions)

# How an option of each type is checked. A method or a matrix is checked where it is used.
_CHECKED_TYPES: dict[object, object] = {
    bool: Flag,
    str: Name,
    int: Count,
    int | None: Count | None,
    str | bool | None: Annotated[Flag | Name, Field(union_mode="left_to_right")] | None,
    str | PathLike[str] | None: Path | None,
}


def compare(
    space: VectorSpace,
    source: TableSource,
    words: str | Sequence[str] | None,
    formula: str,
    given: CompareOptions,
) -> pd.DataFrame:
    """Do what `Space.compare` describes."""
    options = _complete_options(given, CompareOptions)
    _check_study(space, source, options)
    words = list_distinct_words(words)
    table = TextTable(source, options["encoding"])
    model = Model(formula, table)
    usual = _choose_method_for_words(space) if words else "dep_additive"  # a network needs a slot
    study = _make_study(space, table, model.columns, options, usual, whole=not words)
    uses = study.texts.of(words, space.language if options["inflections"] else None)
    results = comparisons.compare(study, uses, model, options["controls"])
    _write_report(results, options)
    return results


def change(
    space: VectorSpace,
    source: TableSource,
    words: str | Sequence[str] | None,
    by: str,
    given: ChangeOptions,
) -> pd.DataFrame:
    """Do what `Space.change` describes."""
    options = _complete_options(given, ChangeOptions)
    _check_study(space, source, options)
    words = list_distinct_words(words)
    table = TextTable(source, options["encoding"])
    values = table.covariate(by)
    study = _make_study(space, table, {str(by): values}, options, "dep_additive")
    names, periods = changes.index_periods(values, str(by))
    if not words and not study.texts.marked:
        min_count = options["min_count"]
        words = [*study.texts.frequent(space.vocabulary, min_count)]
        if not words:
            raise FsldepError(f"No word but stop words occurs {min_count} times. Lower min_count.")
    uses = study.texts.of(words, space.language if options["inflections"] else None)
    results = changes.change(study, uses, names, periods, options["max_uses"])
    _write_report(results, options)
    return results


def _complete_options(given: _Options, kind: type[_Options]) -> _Options:
    """Check each option by its type and its limits, and fill in the defaults."""
    options = {}
    for name, annotation, option in list_options(kind):
        checked_type = Natural if option.may_be_zero else _CHECKED_TYPES.get(annotation, Any)
        options[name] = check_value(name, given.get(name, option.default), checked_type)
        if option.maximum and options[name] > option.maximum:
            raise FsldepError(f"{name} is past the limit of {option.maximum:,}.")
    if unknown := sorted(given.keys() - options.keys()):
        raise FsldepError(f"{unknown[0]} is not a setting. Check its spelling.")
    return cast(_Options, options)


def _check_study(space: VectorSpace, source: TableSource, options: StudyOptions) -> None:
    """Refuse options that cannot work together, and a report that would replace an input."""
    if options["matrix"] is not None and options["method"] is not None:
        raise FsldepError("A matrix is a method of its own. Give one or the other.")
    if options["report"]:
        report = Path(options["report"]).expanduser()
        check_new(report, [".html"], overwrite=options["overwrite"])
        files = [each for each in (source, options["matrix"]) if isinstance(each, str | PathLike)]
        inputs = [*list_space_inputs(space), *(Path(file).expanduser() for file in files)]
        check_apart([report], inputs)
    if options["inflections"]:
        check_lemmas(space.language)


def _choose_method_for_words(space: VectorSpace) -> str:
    """Choose dep_alacarte if the space holds it, as it has the most power in benchmarks/power.py.

    A fit of it that lost to the space's default gives way to that.
    """
    priority = read_priorities(space.fits).get("dep_alacarte")
    if priority is None:
        return "dep_additive"
    return choose_default_method(space) if priority == LOST else "dep_alacarte"


def _make_study(
    space: VectorSpace,
    table: TextTable,
    covariates: dict[str, pd.Series],
    options: StudyOptions,
    usual: str,
    *,
    whole: bool = False,
) -> Study:
    """Gather the texts, their clusters and the way to embed their uses.

    `usual` is the default method, and `whole` says that no word was listed.
    """
    table.cells(options["text"])  # if there is no such column, the error lists those that exist
    named = {}
    if isinstance(options["cluster"], str) and options["cluster"]:
        named[options["cluster"]] = table.labels(options["cluster"])
    kept = find_complete_rows(covariates | named, len(table))
    texts = Texts(table, options["text"], kept, tokenised=options["tokenised"])
    if named:
        by_column = Clustering.by(*named.popitem())
        dependence = Dependence({name: [by_column] for name in covariates})
    elif options["cluster"] is False:
        alone = Clustering(None)
        dependence = Dependence({name: [alone] for name in covariates})
    else:
        # Two people may well give the same short answer, but not the same text about a word.
        ignored = texts.marks or (table.find(options["text"]) if whole else [])
        dependence = find_dependence(table, covariates, kept, ignored)
    embed: Embedder
    if options["matrix"] is None:
        method = prepare_method(space, options["method"] or usual)
        embed = MethodEmbedder(space, method, options["window"], options["workers"])
    else:
        embed = MatrixEmbedder(space, options["matrix"], options["window"] or MATRIX_WINDOW)
    return Study(space, texts, embed, dependence, options["permutations"], options["seed"])


def _write_report(results: pd.DataFrame, options: StudyOptions) -> None:
    if options["report"]:
        from fsldep.report.study import write_page  # which imports Matplotlib

        write_page(results, Path(options["report"]).expanduser(), LEVEL)
