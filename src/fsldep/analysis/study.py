"""What `compare` and `change` share: setting up a study, and making its results."""

import logging
import re
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

import numpy as np
import pandas as pd
from pydantic import Field

from fsldep.analysis.clusters import Clustering, Dependence, find_dependence
from fsldep.analysis.embedding import MatrixEmbedder, MethodEmbedder
from fsldep.analysis.forms import find_forms
from fsldep.analysis.regression import LEVEL, compute_p_values, correct_p_values
from fsldep.analysis.settings import MATRIX_WINDOW, StudyOptions, list_options
from fsldep.analysis.table import TableSource, TextTable
from fsldep.analysis.texts import Concordance, Texts
from fsldep.core.locations import check_apart, check_new
from fsldep.core.settings import Count, Flag, Name, Natural, check_value
from fsldep.core.vocabulary import CAPITALISED_NOUNS
from fsldep.errors import FsldepError
from fsldep.fewshot.registry import choose_default_method, prepare_method
from fsldep.space import VectorSpace
from fsldep.space.fits import EARLIER, LOST, read_priorities
from fsldep.space.formats.load import list_space_inputs
from fsldep.uses.finding import match_wildcard
from fsldep.uses.inflections import check_lemmas, drop_part_of_speech, stem

log = logging.getLogger(__name__)

_Options = TypeVar("_Options", bound=StudyOptions)

# How an option of each type is checked. A method or a matrix is checked where it is used.
_CHECKED_TYPES: dict[object, object] = {
    bool: Flag,
    str: Name,
    str | None: Name | None,
    int: Count,
    int | None: Count | None,
    str | bool | None: Annotated[Flag | Name, Field(union_mode="left_to_right")] | None,
    str | PathLike[str] | None: Path | None,
}

_TOGETHER = 100_000  # uses that are embedded at once, if they are of several words
_SHOWN_CAUSES = 3  # of words that were left out, if there is no result at all


def check_options(
    given: _Options, kind: type[_Options], space: VectorSpace, source: TableSource
) -> _Options:
    """Check the options that a user gave, before any slow work, and fill in the defaults."""
    options = {}
    for name, annotation, option in list_options(kind):
        checked_type = Natural if option.may_be_zero else _CHECKED_TYPES.get(annotation, Any)
        options[name] = check_value(name, given.get(name, option.default), checked_type)
        if option.maximum and options[name] > option.maximum:
            raise FsldepError(f"{name} is past the limit of {option.maximum:,}.")
    if unknown := sorted(given.keys() - options.keys()):
        raise FsldepError(f"{unknown[0]} is not a setting. Check its spelling.")
    if options["matrix"] is not None and (options["method"] is not None or options["model"]):
        raise FsldepError("A matrix is a method of its own. Give one or the other.")
    if options["report"]:
        report = options["report"].expanduser()
        check_new(report, [".html"], overwrite=options["overwrite"])
        files = [each for each in (source, options["matrix"]) if isinstance(each, str | PathLike)]
        inputs = [*list_space_inputs(space), *(Path(file).expanduser() for file in files)]
        check_apart([report], inputs)
    if options["inflections"]:
        check_lemmas(space.language)
    return cast(_Options, options)


def _choose_method_for_words(space: VectorSpace) -> str:
    """Choose dep_alacarte if the space holds it, as it has the most power in benchmarks/power.py.

    A fit of it that lost to the space's default gives way to that.
    """
    priority = read_priorities(space.fits).get("dep_alacarte")
    if priority is None:
        return "dep_additive"
    if priority != LOST:
        return "dep_alacarte"
    earlier = f"dep_alacarte{EARLIER}"
    return earlier if earlier in space.fits else choose_default_method(space)


class Study:
    """A table's texts, with how their uses are embedded and which of them are independent.

    `covariates` are the columns to be tested. `whole` says that no word was listed, so that each
    whole text may be a use.
    """

    def __init__(
        self,
        space: VectorSpace,
        table: TextTable,
        covariates: dict[str, pd.Series],
        options: StudyOptions,
        *,
        whole: bool = False,
    ) -> None:
        self.space, self.options = space, options
        self.permutations, self.seed = options["permutations"], options["seed"]
        self._about_forms: list[str] = []  # sentences that go with the results

        cluster = options["cluster"]
        named = {cluster: table.labels(cluster)} if isinstance(cluster, str) and cluster else {}
        kept = table.find_complete_rows(covariates | named)
        self.texts = Texts(table, kept, tokenised=options["tokenised"])
        if named or cluster is False:
            clustering = Clustering.by(*named.popitem()) if named else Clustering(None)
            self.dependence = Dependence({name: [clustering] for name in covariates})
        else:
            # Two people may well give the same short answer, but not the same text about a word.
            ignored = self.texts.marks or (table.find(options["text"]) if whole else [])
            self.dependence = find_dependence(table, covariates, kept, ignored)

        self.embed: MethodEmbedder | MatrixEmbedder
        window = options["window"]
        if options["matrix"] is None:
            model = options["model"]
            # A network needs a slot, which a whole text does not have.
            default = "dep_additive" if whole else _choose_method_for_words(space)
            chosen = options["method"] or (None if model else default)
            method = prepare_method(space, chosen, model)
            self.embed = MethodEmbedder(space, method, window, options["workers"])
        else:
            self.embed = MatrixEmbedder(space, options["matrix"], window or MATRIX_WINDOW)

    def find_uses(self, words: Sequence[str]) -> list[Concordance]:
        """Find each word's uses, and those of its inflections if the options say so."""
        found, self._about_forms = find_forms(
            self.texts, words, self.space.language, inflections=self.options["inflections"]
        )
        return found

    def embed_uses(self, words: Sequence[Concordance]) -> Iterator[tuple[Concordance, np.ndarray]]:
        """Yield each word's uses with their vectors. Uses that get no vector are left out."""
        sizes = np.array([len(uses.places) for uses in words])
        batch_of = (sizes.cumsum() - sizes) // _TOGETHER
        for batch in np.unique(batch_of):
            own = [words[at] for at in np.flatnonzero(batch_of == batch).tolist()]
            parts = np.split(self.embed(self.texts, own), sizes[batch_of == batch].cumsum()[:-1])
            for uses, vectors in zip(own, parts, strict=True):
                known = np.asarray(vectors.any(1))
                yield uses.among(known), vectors if known.all() else vectors[known]

    def list_covariates(self, row: int) -> dict[str, str]:
        """Give a row's cells in the columns that are tested or clustered by, but for its text."""
        table, clusterings = self.texts.table, self.dependence.clusterings
        names = [*clusterings, *(each.column for each in self.dependence.select(clusterings))]
        names = [n for n in names if n and table.find(n) != table.find(table.text_column)]
        cells = {name: table.labels(name).iloc[row] for name in names}
        return {name: cell for name, cell in cells.items() if isinstance(cell, str)}

    def conclude(
        self,
        rows: list[dict[str, Any]],
        columns: list[str],
        findings: list[str],
        warnings: Sequence[str] = (),
        design: Sequence[str] = (),
        **about: object,
    ) -> pd.DataFrame:
        """Make the table of results, and write the page if the options ask for one.

        Its `attrs` hold all else that is known of the results, including `about`. Among their
        findings, the `warnings` that undermine a finding come first. `design` has further
        sentences about how the study was made.
        """
        before = [*self.dependence.warnings, *warnings]
        after = _describe_weak_tests(rows)
        for caveat in before + after:
            log.warning(caveat)
        results = pd.DataFrame(rows, columns=columns)
        results.attrs = {
            "findings": before + findings + after,
            "design": [*design, *self._about_forms, *self._describe_design(len(rows))],
            "method": self.embed.name,
            **about,
        }
        if self.options["report"]:
            from fsldep.report.study import write_page  # which imports Matplotlib

            write_page(results, Path(self.options["report"]).expanduser(), LEVEL)
        return results

    def _describe_design(self, tests: int) -> list[str]:
        """Say in sentences what was studied, what counts as independent, and how p was found."""
        rows = np.array(self.texts.rows)
        covariates: dict[tuple[Clustering, ...], list[str]] = {}
        for name in self.dependence.clusterings:
            covariates.setdefault(self.dependence.select([name]), []).append(name)
        sentences = [
            f"There are {len(rows):,} texts, one in each row. The vectors are by {self.embed.name}."
        ]
        for (first, *others), names in covariates.items():
            sentences.append(f"For {', '.join(names)}, {first.describe(rows)}.")
            sentences += [f"A finding must also hold where {c.describe(rows)}." for c in others]
        correction = f", and is corrected for {tests:,} tests" if tests > 1 else ""
        return [*sentences, f"p is from {self.permutations:,} permutations{correction}."]


def add_p_values(rows: list[dict[str, Any]]) -> None:
    """Give each row `p` and `p_uncorrected`.

    A row's `statistics` are from one or more tests, all of which a finding must pass.
    """
    statistics = np.array([each for row in rows for each in row["statistics"]])
    firsts = np.cumsum([0, *(len(row["statistics"]) for row in rows[:-1])])
    for name, find in [("p", correct_p_values), ("p_uncorrected", compute_p_values)]:
        for row, p in zip(rows, np.maximum.reduceat(find(statistics), firsts), strict=True):
            row[name] = p


def _describe_weak_tests(rows: list[dict[str, Any]]) -> list[str]:
    """Give a sentence about the tests that could not show any difference, if there are any."""
    weak = [row for row in rows if min(row["least_p"], row["p"]) >= LEVEL]
    if not weak:
        return []
    return [
        "There are too few clusters for p to reach .05, however large the difference, in "
        f"{len(weak):,} of {len(rows):,} test(s). For example, {weak[0]['word']!r} has "
        f"{weak[0]['clusters']}."
    ]


def skip_word(skipped: dict[str, str], word: str, cause: object, *, quietly: bool = False) -> None:
    """Record why a word has no result."""
    skipped[word] = f"{word!r} was left out, as {cause}."
    if not quietly:
        log.warning(skipped[word])


def require_results(rows: Sequence[object], skipped: dict[str, str]) -> None:
    """Fail if every word was left out, and give the first few causes."""
    if not rows:
        raise FsldepError(" ".join(["There is no result.", *[*skipped.values()][:_SHOWN_CAUSES]]))


def count_ordinary_words(study: Study, tested: Sequence[str], min_count: int) -> dict[str, int]:
    """Count the texts' words, but for stop words, names, and any form or part of a tested word.

    A name may well stand for another person in each group.
    """
    texts, language = study.texts, study.space.language
    parts = [part for word in tested for part in re.split(r"[\s-]+", drop_part_of_speech(word))]

    def list_stems(word: str) -> set[str]:
        return {stem(word.lower(), language), stem(word.capitalize(), language)}

    barred = {each for part in parts for each in list_stems(part)}
    patterns = [part for part in parts if "*" in part]
    return {
        word: count
        for word, count in texts.frequent(study.space.vocabulary, min_count).items()
        if barred.isdisjoint(list_stems(word))
        and not any(match_wildcard(pattern, word) for pattern in patterns)
        and (language in CAPITALISED_NOUNS or not texts.is_capitalised(word))
    }
