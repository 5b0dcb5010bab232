"""Control words: ordinary words, which show how much any word differs between groups of texts.

Where groups differ in topic or style, so do the sentences around every word. A word is of interest
only if it differs more than that.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fsldep.analysis.clusters import Clustering
from fsldep.analysis.design import DesignMatrix, Model, find_dependent_column, split_into_groups
from fsldep.analysis.regression import Regression
from fsldep.analysis.study import Study
from fsldep.analysis.texts import ALL_TEXT, Concordance
from fsldep.uses.inflections import drop_part_of_speech, stem

_MIN_COUNT = 5  # uses of a control word
_MAX_USES = 100  # that are embedded for a control word, shared among the cells of the design
_MIN_IN_CELL = 10  # however many cells there are
_CAPITALISED_NOUNS = ("de", "lb")  # languages in which a capital does not mark a name
_CANDIDATES = 4  # for each control word that is wanted
_ENOUGH = 0.75  # a candidate with this share of the uses that are wanted is as good as any


def ordinary_words(study: Study, tested: Sequence[str], min_count: int) -> dict[str, int]:
    """The counts of the texts' words, but for stop words, names, and any form or part of a tested
    word. A name may well stand for another person in each group."""
    texts, language = study.texts, study.space.language
    parts = (part for word in tested for part in re.split(r"[\s-]+", drop_part_of_speech(word)))
    barred = {stem(part, language) for part in parts}
    return {
        word: count
        for word, count in texts.frequent(study.space.vocabulary, min_count).items()
        if stem(word, language) not in barred
        and (language in _CAPITALISED_NOUNS or not texts.is_capitalised(word))
    }


class Controls:
    """For each tested word, up to `count` words of about its frequency, each with a sample of
    uses that is spread over the groups as the tested word's are."""

    def __init__(
        self, study: Study, words: Sequence[Concordance], model: Model, count: int
    ) -> None:
        self.study, self.model = study, model
        words = [uses for uses in words if count and uses.word != ALL_TEXT and len(uses.places)]
        self.samples = self._choose(words, count) if words else {}
        wanted = defaultdict(list)
        for sample in (each for own in self.samples.values() for each in own):
            wanted[sample.word].append(sample.places)
        merged = [
            Concordance(word, np.unique(np.vstack(own), axis=0)) for word, own in wanted.items()
        ]
        self.embedded = {uses.word: (uses, vectors) for uses, vectors in study.embed_uses(merged)}

    def _choose(self, words: Sequence[Concordance], count: int) -> dict[str, list[Concordance]]:
        counts = ordinary_words(self.study, [uses.word for uses in words], _MIN_COUNT)
        names, octaves = np.array([*counts], object), np.log2([*counts.values()])
        candidates = {}
        for uses in words:
            # Rounding lets words of like frequency share their controls, which saves parsing.
            distances = np.abs(octaves - np.ceil(np.log2(len(uses.places))))
            candidates[uses.word] = names[distances.argsort(kind="stable")[: _CANDIDATES * count]]
        searched = sorted(set().union(*candidates.values()))
        found = dict(zip(searched, self.study.texts.search(searched), strict=True))
        cells = self._cells()
        return {
            uses.word: self._match(uses, [found[w] for w in candidates[uses.word]], cells, count)
            for uses in words
        }

    def _cells(self) -> np.ndarray:
        """For each row of the table, a number for its combination of the covariates' groups."""
        rows = np.array(self.study.texts.rows)
        cells = np.zeros(len(self.study.texts.texts), np.int64)
        for _, values in self.model.covariates(rows).items():
            if groups := [*split_into_groups(values).values()]:
                cells[rows] = pd.factorize(cells[rows] * len(groups) + np.argmax(groups, 0))[0]
        return cells

    def _match(
        self, uses: Concordance, candidates: list[Concordance], cells: np.ndarray, count: int
    ) -> list[Concordance]:
        """Sample the candidates that can best match the word's number of uses in each cell."""
        own = np.bincount(cells[uses.rows], minlength=cells.max() + 1)
        limits = np.minimum(own, max(_MIN_IN_CELL, _MAX_USES // int(np.count_nonzero(own))))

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
        """Compare a word's debiased effects with its controls', once each group is centred on the
        mean of all these words.

        Returns for each term the number of controls, and how many of them differ at least as much.
        """
        coefficients, noises = [fitted.coefficients], [_noise(fitted)]
        for matrix, vectors, clusters in self._regressors(uses, design, clustering):
            if partial := _fit_what_is_possible(matrix, vectors, clusters):
                columns, control = partial
                coefficients.append(np.full_like(coefficients[0], np.nan))
                noises.append(np.zeros_like(noises[0]))
                coefficients[-1][columns] = control.coefficients
                noises[-1][columns] = _noise(control)
        centred = np.array(coefficients) - np.nanmean(coefficients, 0)
        effects = (centred**2).sum(2) - noises  # (words, terms)
        return np.isfinite(effects[1:]).sum(0), (effects[1:] >= effects[0]).sum(0)

    def _regressors(
        self, uses: Concordance, design: DesignMatrix, clustering: Clustering
    ) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each control's rows of the word's own design, with their vectors and their clusters."""
        if not (samples := self.samples.get(uses.word)):
            return []
        chosen, vectors = [], []
        for sample in samples:
            known, all_vectors = self.embedded[sample.word]
            among = np.isin(known.keys, sample.keys)
            chosen.append(known.among(among))
            vectors.append(all_vectors[among])
        rows = np.concatenate([each.rows for each in chosen])
        covariates, own = self.model.covariates(rows), self.model.covariates(uses.rows)
        matrix = self.model.evaluate(design.spec, covariates).matrix
        usable = np.isfinite(matrix).all(1)
        for name in own.select_dtypes("category"):
            usable &= covariates[name].isin(own[name].unique()).to_numpy()
        ends = np.cumsum([len(each) for each in vectors])[:-1]
        parts = zip(chosen, vectors, np.split(matrix, ends), np.split(usable, ends), strict=True)
        return [(x[kept], y[kept], clustering.of(each)[kept]) for each, y, x, kept in parts]


def _noise(fitted: Regression) -> np.ndarray:
    """What noise adds to each term's effect."""
    effects = fitted.effects()
    return effects.effect - effects.debiased


def _fit_what_is_possible(
    matrix: np.ndarray, vectors: np.ndarray, clusters: np.ndarray
) -> tuple[np.ndarray, Regression] | None:
    """A control may lack a small group. Fit it without such groups, and mark the columns left."""
    columns = np.array([len(np.unique(clusters[column != 0])) > 1 for column in matrix.T])
    rows = ~matrix[:, ~columns].any(1)
    matrix, vectors, clusters = matrix[rows][:, columns], vectors[rows], clusters[rows]
    if len(np.unique(clusters)) < columns.sum() + 2 or find_dependent_column(matrix) is not None:
        return None
    fitted = Regression(matrix, vectors, clusters)
    return (columns, fitted) if fitted.lone_cluster() is None else None
