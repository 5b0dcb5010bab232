"""Embedding regression: test whether a word's use goes with covariates of its texts.

Where groups differ in topic or style, so do the sentences around every word. So each word is also
compared with *control words*: ordinary words, which show how much any word differs.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fsldep.analysis.clusters import Clustering
from fsldep.analysis.design import (
    SPARE_CLUSTERS,
    find_dependent_column,
    fit_regression,
    name_terms,
    split_into_groups,
)
from fsldep.analysis.embedding import MatrixEmbedder
from fsldep.analysis.formula import DesignMatrix, Model, UntestableError, list_possible_columns
from fsldep.analysis.groups import describe_groups
from fsldep.analysis.regression import LEVEL, Regression
from fsldep.analysis.settings import CompareOptions
from fsldep.analysis.study import (
    Study,
    add_p_values,
    check_options,
    count_ordinary_words,
    require_results,
    skip_word,
)
from fsldep.analysis.table import TableSource, TextTable
from fsldep.analysis.texts import ALL_TEXT, Concordance, list_distinct_words
from fsldep.space import VectorSpace

MIN_USES = 5  # of a tested word
_MIN_CONTROLS = round(1 / LEVEL) - 1  # with fewer, `p_controls` cannot be a finding
COLUMNS = ["word", "term", "comparison", "uses", "clusters", "effect", "debiased", "low", "high"]
COLUMNS += ["p", "p_uncorrected", "p_controls"]

# A *cell* is a combination of the covariates' groups, such as women of one party.
_MIN_CONTROL_USES = 5
_MAX_CONTROL_USES = 100  # that are embedded for a control word, shared among the cells
_MIN_IN_CELL = 10  # however many cells there are
_CANDIDATES = 4  # words that are considered for each control word that is wanted
_ENOUGH = 0.75  # a candidate with this share of the uses that are wanted is as good as any


def compare(
    space: VectorSpace,
    source: TableSource,
    listed: str | Sequence[str] | None,
    formula: str,
    given: CompareOptions,
) -> pd.DataFrame:
    """Test each term of the formula for each word. `Space.compare` explains the arguments."""
    options = check_options(given, CompareOptions, space, source)
    listed = list_distinct_words(listed, space.language)
    table = TextTable(source, list_possible_columns(formula), options)
    model = Model(formula, table)
    study = Study(space, table, model.columns, options, whole=not listed)
    words = study.find_uses(listed)

    skipped: dict[str, str] = {}
    for uses in words:  # which takes a moment, while embedding them may take minutes
        try:
            if len(uses.places) >= MIN_USES:
                model.check_size(model.covariates(uses.rows))
        except UntestableError as cause:
            skip_word(skipped, uses.word, cause, quietly=len(words) == 1)
    testable = [uses for uses in words if uses.word not in skipped]

    controls = Controls(study, testable, model, options["controls"])
    rows, groups = [], []
    for uses, vectors in study.embed_uses(testable):
        try:
            rows += _test_word(study, uses, vectors, model, controls)
        except UntestableError as cause:
            skip_word(skipped, uses.word, cause, quietly=len(words) == 1)
        else:
            groups += _describe_covariates(study, uses, vectors, model)
    require_results(rows, skipped)
    add_p_values(rows)
    found = {(row["word"], name) for row in rows if row["p"] < LEVEL for name in row["sources"]}
    for group in groups:
        group["differs"] = (group["word"], group["column"]) in found
    findings = _state_findings(rows)
    return study.conclude(
        rows, COLUMNS, findings, groups=groups, skipped=skipped, formula=model.text
    )


def _test_word(
    study: Study, uses: Concordance, vectors: np.ndarray, model: Model, controls: "Controls"
) -> list[dict[str, Any]]:
    """Make a word's row for each term, with the permutations' `statistics` in place of p.

    A term may be tested under several clusterings. Its effect is from the first, and its interval
    spans those of all.
    """
    if len(vectors) < MIN_USES:
        raise UntestableError(
            f"it has too few uses beside known words: {len(vectors)}, of {MIN_USES} needed"
        )
    covariates = model.covariates(uses.rows)
    design = model.design(covariates)
    comparisons = name_terms(design, covariates)
    rows = {}
    for clusterings, terms in _group_terms_by_clusterings(study, design).items():
        fits = [
            fit_regression(
                design, vectors, each.label_uses(uses), covariates, each.unit, each.remedy
            )
            for each in clusterings
        ]
        effects = [each.effects(sandwich=isinstance(study.embed, MatrixEmbedder)) for each in fits]
        draws = study.permutations, study.seed
        statistics = [each.permute([[at] for at in terms], *draws) for each in fits]
        counts, as_large = controls.rank(uses, design, fits[0], clusterings[0])
        for place, at in enumerate(terms):
            rows[at] = {
                "word": uses.word,
                "term": design.terms[at],
                "comparison": comparisons[at],
                "uses": len(vectors),
                "clusters": min(len(each.labels) for each in fits),
                "effect": effects[0].effect[at],
                "debiased": effects[0].debiased[at],
                "low": min(each.low[at] for each in effects),
                "high": max(each.high[at] for each in effects),
                "p_controls": (as_large[at] + 1) / (counts[at] + 1) if counts[at] else np.nan,
                "controls": counts[at],
                "controls_as_large": as_large[at],
                "sources": design.sources[at],
                "statistics": [each[place] for each in statistics],
                "least_p": max(each.find_least_p([at], *draws) for each in fits),
            }
    return [rows[at] for at in sorted(rows)]


def _group_terms_by_clusterings(
    study: Study, design: DesignMatrix
) -> dict[tuple[Clustering, ...], list[int]]:
    """Group the design's columns, but for the intercept, by the clusterings that test them."""
    terms = defaultdict(list)
    for at, (term, sources) in enumerate(zip(design.terms, design.sources, strict=True)):
        if term != "Intercept":
            terms[study.dependence.select(sources or study.dependence.clusterings)].append(at)
    return terms


def _state_findings(rows: list[dict[str, Any]]) -> list[str]:
    """Say in sentences what the rows show, beginning with words that stand out from controls."""
    found = [row for row in rows if row["p"] < LEVEL]
    found.sort(key=lambda row: np.nan_to_num(row["p_controls"], nan=1))
    sentences = [_state_difference(row, len(found)) for row in found]
    if rest := sum(row["least_p"] < LEVEL <= row["p"] for row in rows):
        sentences.append(f"No difference is shown in {rest:,} of {len(rows):,} test(s).")
    return sentences


def _state_difference(row: dict[str, Any], findings: int) -> str:
    """Say how one finding compares with its controls.

    Among many `findings`, one may stand out from its controls by chance, so more is asked of each.
    """
    if row["word"] == ALL_TEXT:
        return f"The texts differ ({row['comparison']})."
    word, comparison, controls = repr(row["word"]), row["comparison"], row["controls"]
    if controls < _MIN_CONTROLS and not row["controls_as_large"]:
        return (
            f"{word} differs ({comparison}). Whether it differs more than ordinary words do is not "
            f"known, as that takes {_MIN_CONTROLS} control words and it has {controls}."
        )
    counted = f"Of {controls} control words, {row['controls_as_large']} differ as much"
    if row["p_controls"] * findings <= LEVEL:
        return f"{word} differs more than ordinary words do ({comparison}). {counted}."
    if row["p_controls"] <= LEVEL:
        return (
            f"{word} may differ more than ordinary words do ({comparison}). {counted}, but among "
            f"{findings} findings that can happen by chance."
        )
    return f"{word} differs, but not clearly more than ordinary words do ({comparison}). {counted}."


def _describe_covariates(
    study: Study, uses: Concordance, vectors: np.ndarray, model: Model
) -> list[dict[str, Any]]:
    """Describe a word's uses in each group of each covariate. Each cluster weighs the same."""
    described = []
    for name, values in model.covariates(uses.rows).items():
        if groups := split_into_groups(values):
            clusters = pd.Series(study.dependence.select([name])[0].label_uses(uses))
            weights = 1 / clusters.groupby(clusters).transform("size").to_numpy()
            found = describe_groups(study, uses, vectors, groups, weights)
            described += [{"word": uses.word, "column": name} | each for each in found]
    return described


class Controls:
    """Chooses and embeds up to `count` control words for each tested word.

    They are of about its frequency. Each has a sample of uses that is spread over the groups as the
    tested word's are.
    """

    def __init__(
        self, study: Study, words: Sequence[Concordance], model: Model, count: int
    ) -> None:
        self.study, self.model = study, model
        words = [uses for uses in words if count and uses.word != ALL_TEXT and len(uses.places)]
        self.samples = self._choose_controls(words, count) if words else {}
        wanted = defaultdict(list)
        for sample in (each for own in self.samples.values() for each in own):
            wanted[sample.word].append(sample.places)
        merged = [
            Concordance(word, np.unique(np.vstack(own), axis=0)) for word, own in wanted.items()
        ]
        self.embedded = {uses.word: (uses, vectors) for uses, vectors in study.embed_uses(merged)}

    def _choose_controls(
        self, words: Sequence[Concordance], count: int
    ) -> dict[str, list[Concordance]]:
        """Give each tested word its control words, each with its sample of uses."""
        counts = count_ordinary_words(self.study, [uses.word for uses in words], _MIN_CONTROL_USES)
        names = np.array([*counts], object)
        octaves = np.log2([*counts.values()])
        candidates = {}
        for uses in words:
            # Rounding lets words of like frequency share their controls, which saves parsing.
            distances = np.abs(octaves - np.ceil(np.log2(len(uses.places))))
            candidates[uses.word] = names[distances.argsort(kind="stable")[: _CANDIDATES * count]]
        searched = sorted(set().union(*candidates.values()))
        found = dict(zip(searched, self.study.texts.search(searched), strict=True))
        cells = self._number_cells()
        return {
            uses.word: self._sample_best_matches(
                uses, [found[w] for w in candidates[uses.word]], cells, count
            )
            for uses in words
        }

    def _number_cells(self) -> np.ndarray:
        """Give each row of the table a number for its combination of the covariates' groups."""
        rows = np.array(self.study.texts.rows)
        cells = np.zeros(len(self.study.texts.texts), np.int64)
        for _, values in self.model.covariates(rows).items():
            if groups := [*split_into_groups(values).values()]:
                cells[rows] = pd.factorize(cells[rows] * len(groups) + np.argmax(groups, 0))[0]
        return cells

    def _sample_best_matches(
        self, uses: Concordance, candidates: list[Concordance], cells: np.ndarray, count: int
    ) -> list[Concordance]:
        """Sample the candidates that can best match the word's number of uses in each cell."""
        own = np.bincount(cells[uses.rows], minlength=cells.max() + 1)
        limits = np.minimum(own, max(_MIN_IN_CELL, _MAX_CONTROL_USES // int(np.count_nonzero(own))))

        def shortfall(other: Concordance) -> float:
            available = np.bincount(cells[other.rows], minlength=len(limits))
            return max(0, _ENOUGH - np.minimum(available, limits).sum() / limits.sum())

        chosen = sorted(candidates, key=shortfall)[:count]
        return [
            each.among(each.sample(cells[each.rows], limits, self.study.seed)) for each in chosen
        ]

    def rank(
        self, uses: Concordance, design: DesignMatrix, fitted: Regression, clustering: Clustering
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compare a word's debiased effects with those of its controls.

        Each group is first centred on the mean of all these words. Returns for each term the number
        of controls, and how many of them differ at least as much.
        """
        coefficients, noises = [fitted.coefficients], [_measure_noise(fitted)]
        for matrix, vectors, clusters in self._list_regression_inputs(uses, design, clustering):
            partial = _fit_what_is_possible(matrix, vectors, clusters)
            if partial:
                columns, control = partial
                coefficients.append(np.full_like(coefficients[0], np.nan))
                noises.append(np.zeros_like(noises[0]))
                coefficients[-1][columns] = control.coefficients
                noises[-1][columns] = _measure_noise(control)
        centred = np.array(coefficients) - np.nanmean(coefficients, 0)
        effects = (centred**2).sum(2) - noises  # (words, terms)
        return np.isfinite(effects[1:]).sum(0), (effects[1:] >= effects[0]).sum(0)

    def _list_regression_inputs(
        self, uses: Concordance, design: DesignMatrix, clustering: Clustering
    ) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Give each control's rows under the word's own design, with their vectors and clusters."""
        samples = self.samples.get(uses.word)
        if not samples:
            return []
        chosen, vectors = [], []
        for sample in samples:
            known, all_vectors = self.embedded[sample.word]
            among = np.isin(known.keys, sample.keys)
            chosen.append(known.among(among))
            vectors.append(all_vectors[among])
        rows = np.concatenate([each.rows for each in chosen])
        covariates, own = self.model.covariates(rows), self.model.covariates(uses.rows)
        matrix = self.model.extend(design, own, covariates)
        usable = np.isfinite(matrix).all(1)
        ends = np.cumsum([len(each) for each in vectors])[:-1]
        parts = zip(chosen, vectors, np.split(matrix, ends), np.split(usable, ends), strict=True)
        return [
            (own_matrix[kept], own_vectors[kept], clustering.label_uses(each)[kept])
            for each, own_vectors, own_matrix, kept in parts
        ]


def _measure_noise(fitted: Regression) -> np.ndarray:
    """Measure what noise adds to each term's effect."""
    effects = fitted.effects()
    return effects.effect - effects.debiased


def _fit_what_is_possible(
    matrix: np.ndarray, vectors: np.ndarray, clusters: np.ndarray
) -> tuple[np.ndarray, Regression] | None:
    """Fit a control word without the groups in which it has fewer than two clusters.

    Returns a mask of the columns that are left, with the fit, or None if no fit is possible.
    """
    columns = np.array([len(np.unique(clusters[column != 0])) > 1 for column in matrix.T])
    rows = ~matrix[:, ~columns].any(1)
    matrix, vectors, clusters = matrix[rows][:, columns], vectors[rows], clusters[rows]
    if (
        len(np.unique(clusters)) < columns.sum() + SPARE_CLUSTERS
        or find_dependent_column(matrix) is not None
    ):
        return None
    fitted = Regression(matrix, vectors, clusters)
    return (columns, fitted) if fitted.find_lone_cluster() is None else None
