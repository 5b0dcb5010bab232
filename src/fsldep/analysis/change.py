"""Semantic change: rank words by how much their use differs between periods.

A period's *style* is what the sentences around all its words have in common. It is measured on
ordinary words, and does not count as a change in any one word.
"""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from fsldep.analysis.clusters import Clustering
from fsldep.analysis.formula import UntestableError
from fsldep.analysis.groups import describe_groups
from fsldep.analysis.periods import find_periods
from fsldep.analysis.regression import LEVEL, Regression
from fsldep.analysis.senses import SenseDescriber
from fsldep.analysis.settings import ChangeOptions
from fsldep.analysis.study import (
    Study,
    add_p_values,
    check_options,
    count_ordinary_words,
    require_results,
    skip_word,
)
from fsldep.analysis.table import TableSource, TextTable
from fsldep.analysis.texts import Concordance, list_distinct_words
from fsldep.core.vocabulary import CAPITALISED_NOUNS
from fsldep.errors import FsldepError
from fsldep.evaluation.change import measure_period_distances
from fsldep.space import VectorSpace, unit

log = logging.getLogger(__name__)

MIN_TEXTS = 3  # in a period
COLUMNS = ["word", "shift", "low", "high", "p", "p_uncorrected", "uses", "clusters", "change"]
_DESCRIBED = 100  # the first words of the ranking, whose periods and senses are described
_NAMED = 20  # words in the finding

_USES_IN_PERIOD, _USES_IN_ALL = 1000, 10_000  # at most, in the sample that measures styles
_MANY_WORDS = 20  # so many tested words may be in the sample, as no one of them has much weight


def change(
    space: VectorSpace,
    source: TableSource,
    listed: str | Sequence[str] | None,
    by: str,
    given: ChangeOptions,
) -> pd.DataFrame:
    """Test and rank some words. `Space.change` explains the arguments."""
    options = check_options(given, ChangeOptions, space, source)
    listed = list_distinct_words(listed, space.language)
    table = TextTable(source, [str(by)], options)
    column, values, names, periods = find_periods(table, str(by), options["bin"])
    study = Study(space, table, {column: values}, options)
    if listed or study.texts.marked:
        words = study.find_uses(listed)
    else:
        words = _find_frequent_words(study, options["min_count"])
    return _rank_words(study, words, names, periods, options["max_uses"])


def _find_frequent_words(study: Study, min_count: int) -> list[Concordance]:
    """Find the uses of each word that has so many, but for stop words."""
    texts = study.texts
    listed = [*texts.frequent(study.space.vocabulary, min_count)]
    if study.space.language in CAPITALISED_NOUNS:
        listed = [each.title() if texts.is_capitalised(each) else each for each in listed]
    found = study.find_uses(listed) if listed else []
    words = [uses for uses in found if len(uses.places) >= min_count]
    if not words:
        raise FsldepError(f"No word but stop words occurs {min_count} times. Lower min_count.")
    return words


def _rank_words(
    study: Study, words: Sequence[Concordance], names: list[str], periods: np.ndarray, max_uses: int
) -> pd.DataFrame:
    """Make the results. `periods` has an index into `names` for each row of the table."""
    sample = _draw_style_sample(study, [uses.word for uses in words], periods)
    clusterings = study.dependence.select(study.dependence.clusterings)
    styles = {each: _Styles(sample, periods, each) for each in clusterings}
    samples = [uses.among(uses.sample(periods[uses.rows], max_uses, study.seed)) for uses in words]
    rows = []
    skipped: dict[str, str] = {}
    many = len(words) > _DESCRIBED
    for uses, vectors in study.embed_uses(samples):
        try:
            kept = _keep_full_periods(uses, periods[uses.rows], clusterings)
        except UntestableError as cause:
            skip_word(skipped, uses.word, cause, quietly=many or len(words) == 1)
        else:
            rows.append(_test_word(study, uses.among(kept), vectors[kept], periods, styles))
    require_results(rows, skipped)
    if skipped and many:
        log.warning(f"Left out {len(skipped):,} words with too few uses in two periods.")

    add_p_values(rows)
    rows.sort(key=lambda row: (row["p"] >= LEVEL, -row["shift"]))
    tested = {period for row in rows for period in row["course"]}
    lacking = sorted(tested - styles[clusterings[0]].centres.keys())
    warnings = []
    if lacking:
        warnings.append(
            f"The period {names[lacking[0]]!r} has too few other words to measure its style, so a "
            "change may be one that all words share."
        )
    describer = SenseDescriber(study, words, sample.uses, sample.vectors)
    groups, senses = _describe_words(describer, rows[:_DESCRIBED], names, periods)
    return study.conclude(
        rows,
        COLUMNS,
        [_state_finding(rows)],
        warnings,
        _describe_sampling(names, samples, rows),
        groups=groups,
        senses=senses,
        courses={row["word"]: {names[p]: d for p, d in row["course"].items()} for row in rows},
        periods=names,
        skipped=skipped,
    )


def _describe_sampling(
    names: list[str], samples: Sequence[Concordance], rows: list[dict[str, Any]]
) -> list[str]:
    """Say in sentences which periods there are, and how many of the tested words' uses count."""
    sentences = [f"The periods are, in order: {'; '.join(names)}."]
    full = {period for row in rows for period in row["course"]}
    if thin := [name for period, name in enumerate(names) if period not in full]:
        sentences.append(f"No word has enough uses to be tested in: {'; '.join(thin)}.")
    tested = {row["word"]: row["uses"] for row in rows}
    sampled = sum(len(uses.places) for uses in samples if uses.word in tested)
    if unused := sampled - sum(tested.values()):
        sentences.append(
            f"{unused:,} of {sampled:,} uses were left out. A use needs a known word near it, and "
            f"a period needs the word in {MIN_TEXTS} texts and two clusters."
        )
    return sentences


class _Shift(NamedTuple):
    """How far a word's mean vector moves between periods, beyond noise."""

    shift: float
    low: float  # of its 95% interval
    high: float
    course: list[float]  # the shift from its first period to each


class _StyleSample(NamedTuple):
    """Random uses of ordinary words, from which the periods' styles are measured."""

    uses: Concordance
    vectors: np.ndarray


def _draw_style_sample(study: Study, tested: Sequence[str], periods: np.ndarray) -> _StyleSample:
    """Embed about as many uses from each period. `periods` has a number for each row."""
    words = count_ordinary_words(study, tested if len(tested) < _MANY_WORDS else [], min_count=1)
    rows = np.array(study.texts.rows)
    present = np.unique(periods[rows])
    most = min(_USES_IN_PERIOD, _USES_IN_ALL // len(present))
    drawn = []
    for period in present:
        drawn += study.texts.draw_uses(rows[periods[rows] == period], words, most, study.seed)
    embedded = [*study.embed_uses(drawn)]
    if not embedded:
        nothing = np.zeros((0, study.space.vectors.shape[1]))
        return _StyleSample(Concordance("", np.zeros((0, 3), np.int64)), nothing)
    places = np.vstack([uses.places for uses, _ in embedded])
    return _StyleSample(Concordance("", places), np.vstack([vectors for _, vectors in embedded]))


class _Styles:
    """Each period's style as a centre, which is the mean of the sample's vectors in that period.

    Each cluster weighs the same in it, and a period with fewer than two has no centre.
    """

    def __init__(self, sample: _StyleSample, periods: np.ndarray, clustering: Clustering) -> None:
        self.means: dict[int, pd.DataFrame] = {}  # by period, the mean vector of each cluster
        self.centres: dict[int, np.ndarray] = {}
        self.residues: dict[int, np.ndarray] = {}  # the mean that scaling to length 1 brings back
        own = periods[sample.uses.rows]
        for period in np.unique(own).tolist():
            clusters = clustering.label_uses(sample.uses)[own == period]
            if len(np.unique(clusters)) > 1:
                vectors = sample.vectors[own == period]
                self.means[period] = pd.DataFrame(vectors).groupby(clusters).mean()
                self.centres[period] = centre = self.means[period].to_numpy().mean(0)
                scaled = pd.DataFrame(unit(vectors - centre)).groupby(clusters).mean()
                self.residues[period] = scaled.to_numpy().mean(0)
        self.overall = np.mean([*self.centres.values()], 0) if self.centres else 0

    def centre(self, vectors: np.ndarray, periods: np.ndarray) -> np.ndarray:
        """Take each use's period's centre from it, or else the centre of all."""
        centred = vectors - self.overall
        for period, centre in self.centres.items():
            centred[periods == period] = vectors[periods == period] - centre
        return centred

    def remove(self, vectors: np.ndarray, periods: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """Centre a word's uses and scale them to length 1, with the centres' noise.

        A centre's error would shift all of a period's uses alike, and so pass for a change. So
        each of the word's clusters takes its own part of the ordinary words' deviations from the
        centre, with those of its own texts among them. The parts cancel in the period's mean, and
        show in its standard error.
        """
        centred = self.centre(vectors, periods)
        result, lengths = unit(centred), np.linalg.norm(centred, axis=1)
        _, cluster_of, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
        for period in self.means.keys() & {*periods.tolist()}:
            here, means = periods == period, self.means[period]
            labels, members = np.unique(clusters[here], return_inverse=True)
            # Each of the sample's clusters goes to that cluster of the word, or to each in turn.
            owners = pd.Index(labels).get_indexer(means.index)
            owners[owners < 0] = np.arange((owners < 0).sum()) % len(labels)
            parts = np.zeros((len(labels), vectors.shape[1]))
            np.add.at(parts, owners, (means.to_numpy() - self.centres[period]) / len(means))
            weights = np.bincount(members, 1 / sizes[cluster_of[here]])  # those of the regression
            parts *= (weights.sum() / weights)[:, None] / max(lengths[here].mean(), 1e-30)
            result[here] -= self.residues[period] + parts[members]
        return result


def _keep_full_periods(
    uses: Concordance, periods: np.ndarray, clusterings: Sequence[Clustering]
) -> np.ndarray:
    """Mark the uses in those periods that have enough of them to be tested."""

    def count_in_period(labels: np.ndarray) -> np.ndarray:
        """For each use, count the distinct labels in its period."""
        return pd.Series(labels).groupby(periods).transform("nunique").to_numpy()

    kept = count_in_period(uses.rows) >= MIN_TEXTS
    if len(np.unique(periods[kept])) < 2:
        raise UntestableError(
            f"it has too few uses: two periods must each have it in {MIN_TEXTS} texts"
        )
    for clustering in clusterings:
        kept &= count_in_period(clustering.label_uses(uses)) > 1
        if len(np.unique(periods[kept])) < 2:
            raise UntestableError(
                "it has too few clusters: two periods must each have it in two, and each "
                f"{clustering.unit} is one{clustering.remedy}"
            )
    return kept


def _test_word(
    study: Study,
    uses: Concordance,
    vectors: np.ndarray,
    periods: np.ndarray,
    styles: dict[Clustering, _Styles],
) -> dict[str, Any]:
    """Make a word's row, with the permutations' `statistics` in place of p.

    Taking away the periods' styles would make a word seem to change if it alone stayed the same. So
    a change counts only as far as it shows both with them and without them.
    """
    own = periods[uses.rows]
    present, places = np.unique(own, return_inverse=True)
    design = np.column_stack([np.ones(len(own)), own[:, None] == present[1:]])
    fits, shifts = [], []
    for clustering, style in styles.items():
        clusters = clustering.label_uses(uses)
        versions = unit(vectors - style.overall), style.remove(vectors, own, clusters)
        both = [Regression(design, each, clusters) for each in versions]
        fits += both
        shifts.append(min(map(_measure_shift, both)))
    term = [*range(1, len(present))]  # all the periods' coefficients are tested together
    draws = study.permutations, study.seed
    centred = unit(next(iter(styles.values())).centre(vectors, own))
    apart = measure_period_distances(centred, places, len(present))
    return {
        "word": uses.word,
        "shift": shifts[0].shift,
        "low": min(each.low for each in shifts),
        "high": max(each.high for each in shifts),
        "uses": len(vectors),
        "clusters": min(len(each.labels) for each in fits),
        "change": float(apart[np.triu_indices(len(present), 1)].max()),
        "course": dict(zip(present.tolist(), shifts[0].course, strict=True)),
        "statistics": [each.permute([term], *draws)[0] for each in fits],
        # This does not depend on the vectors, so one fit for each clustering will do.
        "least_p": max(each.find_least_p(term, *draws) for each in fits[::2]),
        "kept": uses,
        "centred": centred,
    }


def _measure_shift(fitted: Regression) -> _Shift:
    """Measure half the squared distance between the two periods' means that lie farthest apart.

    That is multiplied by the share of all periods' spread that is not noise. Debiasing the one pair
    alone would leave the luck that made it the farthest.
    """
    count = fitted.k
    offsets = np.diag([0.0] + [1.0] * (count - 1))  # each period's mean less the first period's
    contrasts = np.zeros((count, count, count))
    contrasts[0] = offsets - offsets.mean(0)
    contrasts[1:, 0] = offsets[1:]
    effect, debiased, low, high = fitted.effects(contrasts)
    farthest = pdist(offsets @ fitted.coefficients, "sqeuclidean").max() / 2
    scale = farthest / max(effect[0], 1e-30)
    course = [0.0, *(debiased[1:] / 2).tolist()]
    return _Shift(scale * debiased[0], scale * low[0], scale * high[0], course)


def _state_finding(rows: list[dict[str, Any]]) -> str:
    """Say in a sentence which words are shown to change."""
    changed = [row["word"] for row in rows if row["p"] < LEVEL]
    if not changed:
        return "No word is shown to change, so the order of the words may be chance."
    named = ", ".join(changed[:_NAMED]) + (" and others" if len(changed) > _NAMED else "")
    return f"The use of {len(changed):,} of {len(rows):,} word(s) changes: {named}."


def _describe_words(
    describer: SenseDescriber, rows: list[dict[str, Any]], names: list[str], periods: np.ndarray
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Describe some words' periods, and their senses."""
    groups, senses, study = [], [], describer.study
    for row in rows:
        uses, vectors = row["kept"], row["centred"]
        own = periods[uses.rows]
        marks = {names[period]: own == period for period in np.unique(own)}
        about = {"word": row["word"], "differs": bool(row["p"] < LEVEL)}
        weights = np.ones(len(vectors))
        groups += [about | each for each in describe_groups(study, uses, vectors, marks, weights)]
        senses += [about | each for each in describer.describe(uses, vectors, marks)]
    return groups, senses
