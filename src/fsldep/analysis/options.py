"""From the arguments of `Space.compare` and `Space.change` to their results."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field

from fsldep.analysis import change as changes
from fsldep.analysis import compare as comparisons
from fsldep.analysis.clusters import Clustering, Dependence, find_dependence
from fsldep.analysis.design import Model
from fsldep.analysis.embedding import ByMatrix, ByMethod, Embedder
from fsldep.analysis.study import Study
from fsldep.analysis.table import TextTable, complete
from fsldep.analysis.texts import Texts, listed
from fsldep.core.files import check_apart, check_new
from fsldep.core.settings import Count, Flag, Name, Natural, check_value
from fsldep.errors import FsldepError
from fsldep.fewshot.registry import choose_default_method, prepare_method
from fsldep.space import VectorSpace
from fsldep.space.fits import LOST, read_priorities
from fsldep.space.formats.load import list_space_inputs
from fsldep.uses.inflections import check_lemmas

MAX_PERMUTATIONS, MAX_CONTROLS = 100_000, 1000
_WINDOW = 6  # with a matrix


class Options(BaseModel, frozen=True, extra="forbid"):
    """What both take. `Space.compare` explains them."""

    text: Name = "text"
    cluster: None | Flag | Name = Field(None, union_mode="left_to_right")  # noqa: RUF036
    method: Any = None
    matrix: Any = None
    window: Count | None = None
    tokenised: Flag = False
    inflections: Flag = False
    permutations: Count = 1000
    seed: Natural = 0
    encoding: Name = "utf-8"
    workers: Count | None = 1
    report: Path | None = None
    overwrite: Flag = False

    def model_post_init(self, context: Any) -> None:
        if self.matrix is not None and self.method is not None:
            raise FsldepError("A matrix is a method of its own. Give one or the other.")
        if self.permutations > MAX_PERMUTATIONS:
            raise FsldepError(f"permutations is past the limit of {MAX_PERMUTATIONS:,}.")
        check_new(self.report and self.report.expanduser(), [".html"], overwrite=self.overwrite)


def compare(
    space: VectorSpace, source: Any, words: Any, formula: str, controls: int, given: dict[str, Any]
) -> pd.DataFrame:
    options, words = _check_options(space, source, given), listed(words)
    if (controls := check_value("controls", controls, Natural)) > MAX_CONTROLS:
        raise FsldepError(f"controls is past the limit of {MAX_CONTROLS:,}.")
    model = Model(formula, table := TextTable(source, options.encoding))
    usual = _default_for_words(space) if words else "dep_additive"  # a network needs a slot
    study = _study(space, table, model.columns, options, usual, whole=not words)
    uses = study.texts.of(words, space.language if options.inflections else None)
    return _reported(comparisons.compare(study, uses, model, controls), options)


def change(
    space: VectorSpace,
    source: Any,
    words: Any,
    by: str,
    min_count: int,
    max_uses: int,
    given: dict[str, Any],
) -> pd.DataFrame:
    options, words = _check_options(space, source, given), listed(words)
    min_count, max_uses = (
        check_value("min_count", min_count, Count),
        check_value("max_uses", max_uses, Count),
    )
    values = (table := TextTable(source, options.encoding)).covariate(by)
    study = _study(space, table, {str(by): values}, options, "dep_additive")
    names, periods = changes.periods_of(values, str(by))
    if not words and not study.texts.marked:
        words = [*study.texts.frequent(space.vocabulary, min_count)]
        if not words:
            raise FsldepError(f"No word but stop words occurs {min_count} times. Lower min_count.")
    uses = study.texts.of(words, space.language if options.inflections else None)
    return _reported(changes.change(study, uses, names, periods, max_uses), options)


def _default_for_words(space: VectorSpace) -> str:
    """The parse network has the most power in benchmarks/power.py. But a fit of it that lost to
    the space's default gives way to that."""
    if (priority := read_priorities(space.fits).get("dep_alacarte")) is None:
        return "dep_additive"
    return choose_default_method(space) if priority == LOST else "dep_alacarte"


def _check_options(space: VectorSpace, source: Any, given: dict[str, Any]) -> Options:
    options = check_value("", given, Options)
    named = (each for each in (source, options.matrix) if isinstance(each, str | PathLike))
    inputs = [*list_space_inputs(space), *(Path(each).expanduser() for each in named)]
    check_apart([options.report and options.report.expanduser()], inputs)
    if options.inflections:
        check_lemmas(space.language)
    return options


def _study(
    space: VectorSpace,
    table: TextTable,
    covariates: dict[str, pd.Series],
    options: Options,
    usual: str,
    *,
    whole: bool = False,
) -> Study:
    """`usual` is the default method, and `whole` says that no word was listed."""
    table.cells(options.text)  # which names the columns, if it is none of them
    named = {}
    if isinstance(options.cluster, str) and options.cluster:
        named[options.cluster] = table.labels(options.cluster)
    kept = complete(covariates | named, len(table))
    texts = Texts(table, options.text, kept, tokenised=options.tokenised)
    if named:
        by_column = Clustering.by(*named.popitem())
        dependence = Dependence({name: [by_column] for name in covariates})
    elif options.cluster is False:
        alone = Clustering(None)
        dependence = Dependence({name: [alone] for name in covariates})
    else:
        # Two people may well give the same short answer, but not the same text about a word.
        ignored = texts.marks or (table.find(options.text) if whole else [])
        dependence = find_dependence(table, covariates, kept, ignored)
    embed: Embedder
    if options.matrix is None:
        method = prepare_method(space, options.method or usual)
        embed = ByMethod(space, method, options.window, options.workers)
    else:
        embed = ByMatrix(space, options.matrix, options.window or _WINDOW)
    return Study(space, texts, embed, dependence, options.permutations, options.seed)


def _reported(results: pd.DataFrame, options: Options) -> pd.DataFrame:
    if options.report:
        from fsldep.report.study import write_page  # which imports Matplotlib

        write_page(results, options.report.expanduser())
    return results
