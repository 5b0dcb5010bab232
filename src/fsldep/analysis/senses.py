"""Group a word's uses into senses, and give each sense's share of each period.

A *sense* here is a group of uses whose vectors have little in common with the other groups'. It may
also be a topic or a fixed phrase. The periods play no part in finding the groups.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

from fsldep.analysis.groups import describe_groups
from fsldep.analysis.study import Study
from fsldep.analysis.texts import Concordance
from fsldep.core.text import is_alphabetic
from fsldep.evaluation.change import compute_group_means
from fsldep.space import unit
from fsldep.space.whitening import Whitening
from fsldep.uses.inflections import drop_part_of_speech, stem

_FIRST_GROUPS = 10  # which are then merged
_LINKED = 1000  # uses from which those start, since Ward's method takes quadratic time
_MIN_USES, _MIN_SHARE = 8, 0.05  # of a sense
# The next four were chosen on every second word of DWUG EN, and on merged pairs of German nouns.
_ALIKE = 0.3  # two groups are one sense if cosines between them reach this share of those within
_SLACK = 0.015  # is added to both, or any cut through uses with little in common would give senses
_OWN_SLACK = 0.03  # is added as well if all ordinary uses stand beside the word
_DAMPED = 2  # a direction is damped if ordinary words vary more along it than this times the mean
_BESIDE = 500  # characters, within which two uses mostly share their topic
_MIN_COHESION = 1e-3  # the mean cosine within a group counts as at least this
_ROUNDS = 20  # of k-means
_NAME_WORDS = 3
_COMMON = 20_000  # the words that can name a sense; rarer ones are often names or misspellings
_OWN_WEIGHT = 2  # an example should be plainly of its sense, and not just far from the others


def compute_damping(ordinary: np.ndarray, rows: np.ndarray, own_rows: np.ndarray) -> np.ndarray:
    """Make a matrix that shrinks the directions along which the uses of all words vary most.

    Those are mostly grammar and style. A German noun's gender would make all its senses seem alike.

    Args:
        ordinary: The vectors of some uses of ordinary words.
        rows: The table's row of each.
        own_rows: Those that have the word whose senses are sought. They differ by its senses, so
            only the variation within each of them counts.
    """
    groups = np.unique(np.where(np.isin(rows, own_rows), rows, -1), return_inverse=True)[1]
    sizes = np.bincount(groups)[groups]
    if not (sizes > 1).any():
        return np.eye(ordinary.shape[1])
    deviations = ordinary - pd.DataFrame(ordinary).groupby(groups).mean().to_numpy()[groups]
    unbiased = (deviations * np.sqrt(sizes / (sizes - 1).clip(1))[:, None])[sizes > 1]
    whitening = Whitening.fit(unbiased, np.ones(len(unbiased)), 1, _DAMPED)
    return whitening.matrix if whitening else np.eye(ordinary.shape[1])


def choose_slack(ordinary: Concordance, uses: Concordance) -> float:
    """Choose what is added to a word's cosines, by how many ordinary uses stand beside its own.

    Those share its topic. So centring by them takes away some of what its uses have in common.
    """
    keys = np.sort(uses.keys)
    first, last = (keys.searchsorted(ordinary.keys + reach) for reach in (-_BESIDE, _BESIDE))
    return _SLACK + _OWN_SLACK * np.count_nonzero(first < last) / max(len(first), 1)


def find_senses(vectors: np.ndarray, slack: float = _SLACK) -> np.ndarray:
    """Number each use's sense from 0, the largest first. The vectors are centred, with length 1.

    Ward's method and k-means cut the uses into small groups. The two most alike are merged until no
    two are alike, and any that is too small joins the one most like it.
    """
    least = max(_MIN_USES, _MIN_SHARE * len(vectors))
    count = min(_FIRST_GROUPS, int(len(vectors) / least))
    if count < 2:
        return np.zeros(len(vectors), int)
    sample = vectors[:: len(vectors) // _LINKED + 1]
    linked = _renumber(fcluster(linkage(sample, "ward"), count, "maxclust"))
    means = _compute_means(sample, linked)
    for _ in range(_ROUNDS):
        groups = _assign_to_nearest(vectors, means)
        means = _compute_means(vectors, groups)
    while groups.max() > 0:
        likeness, sizes = _measure_likeness(vectors, groups, slack), np.bincount(groups)
        if likeness.max() >= _ALIKE:
            merged = likeness.max(1).argmax()
        elif sizes.min() < least:
            merged = sizes.argmin()
        else:
            break
        groups = _renumber(np.where(groups == merged, likeness[merged].argmax(), groups))
    return groups


def _renumber(groups: np.ndarray) -> np.ndarray:
    """Number the groups from 0, the largest first."""
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[places]


def _compute_means(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return compute_group_means(vectors, groups, groups.max() + 1)


def _assign_to_nearest(vectors: np.ndarray, means: np.ndarray) -> np.ndarray:
    return _renumber((vectors @ means.T - (means**2).sum(1) / 2).argmax(1))


def _measure_likeness(vectors: np.ndarray, groups: np.ndarray, slack: float) -> np.ndarray:
    """Divide the mean cosine between each two groups by the geometric mean of those within them."""
    means, sizes = _compute_means(vectors, groups), np.bincount(groups)
    between = means @ means.T
    within = (sizes * between.diagonal() - 1) / (sizes - 1).clip(1)  # without a use's own cosine
    within = within.clip(_MIN_COHESION)
    likeness = (between + slack) / (np.sqrt(np.outer(within, within)) + slack)
    np.fill_diagonal(likeness, -np.inf)
    return likeness


class SenseDescriber:
    """Finds the senses of a study's words, and puts them into words.

    `words` has all the uses of each. `ordinary` has some of ordinary words, with their `vectors`.
    """

    def __init__(
        self, study: Study, words: Sequence[Concordance], ordinary: Concordance, vectors: np.ndarray
    ) -> None:
        self.all_uses = {uses.word: uses for uses in words}
        self.ordinary, self.ordinary_vectors = ordinary, vectors
        self.study, vocabulary = study, study.space.trained.vocabulary
        common = vocabulary.list_commonest_rows()[:_COMMON]
        names = [vocabulary.words[row] for row in common]
        self.words = [
            each for each in names if is_alphabetic(each) and not vocabulary.is_stop(each)
        ]
        self.vectors = unit(study.space.vectors[vocabulary.ids(self.words)])

    def describe(
        self, uses: Concordance, vectors: np.ndarray, periods: Mapping[str, np.ndarray]
    ) -> list[dict[str, Any]]:
        """Describe each sense of a word as `describe_groups` does. `periods` marks the uses.

        A sense also gets a `name`, its `counts` and `shares` of each period's uses, and the `rows`
        of its own, counting from 1. `too_few` says that the word has too few uses for two senses.
        """
        every = self.all_uses[uses.word]
        damping = compute_damping(self.ordinary_vectors, self.ordinary.rows, every.rows)
        senses = find_senses(unit(vectors @ damping), choose_slack(self.ordinary, every))
        groups = {str(sense + 1): senses == sense for sense in range(senses.max() + 1)}
        weights = np.ones(len(vectors))
        described = describe_groups(self.study, uses, vectors, groups, weights, _OWN_WEIGHT)
        names = self._name_senses(drop_part_of_speech(uses.word), _compute_means(vectors, senses))
        for sense, name, own in zip(described, names, groups.values(), strict=True):
            sense["name"] = name
            sense["counts"] = {period: int(own[here].sum()) for period, here in periods.items()}
            sense["shares"] = {period: float(own[here].mean()) for period, here in periods.items()}
            sense["rows"] = (uses.rows[own] + 1).tolist()
            sense["too_few"] = len(vectors) < 2 * _MIN_USES
        return described

    def _name_senses(self, word: str, means: np.ndarray) -> list[str]:
        """Name each by its nearest common words. No word stands twice, in any of its forms."""
        language = self.study.space.language
        taken, names = {stem(word, language)}, []
        for mean in means:
            chosen: list[str] = []
            for row in np.argsort(-(self.vectors @ mean), kind="stable"):
                if (key := stem(self.words[row], language)) not in taken:
                    taken.add(key)
                    chosen.append(self.words[row])
                if len(chosen) == _NAME_WORDS:
                    break
            names.append(", ".join(chosen))
        return names
