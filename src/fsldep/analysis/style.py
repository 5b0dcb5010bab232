"""A period's style: what the sentences around all its words have in common."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsldep.analysis.clusters import Clustering
from fsldep.analysis.controls import ordinary_words
from fsldep.analysis.study import Study
from fsldep.analysis.texts import Concordance
from fsldep.space import unit

_USES_IN_PERIOD, _USES_IN_ALL = 1000, 10_000  # at most
_MANY_WORDS = 20  # so many tested words may be in the sample, as no one of them has much weight


class Sample(NamedTuple):
    """Random uses of ordinary words."""

    uses: Concordance
    vectors: np.ndarray


def draw_sample(study: Study, tested: Sequence[str], periods: np.ndarray) -> Sample:
    """Embed about as many uses from each period. `periods` has a number for each row."""
    words = ordinary_words(study, tested if len(tested) < _MANY_WORDS else [], min_count=1)
    rows = np.array(study.texts.rows)
    present = np.unique(periods[rows])
    most, drawn = min(_USES_IN_PERIOD, _USES_IN_ALL // len(present)), []
    for period in present:
        drawn += study.texts.draw_uses(rows[periods[rows] == period], words, most, study.seed)
    embedded = [*study.embed_uses(drawn)]
    if not embedded:
        return Sample(Concordance("", np.zeros((0, 3), np.int64)), np.zeros((0, 0)))
    places = np.vstack([uses.places for uses, _ in embedded])
    return Sample(Concordance("", places), np.vstack([vectors for _, vectors in embedded]))


class Styles:
    """Each period's centre, which is the mean of the sample's vectors there. Each cluster weighs
    the same in it, and a period with fewer than two has no centre."""

    def __init__(self, sample: Sample, periods: np.ndarray, clustering: Clustering) -> None:
        self.means: dict[int, pd.DataFrame] = {}  # by period, the mean vector of each cluster
        self.centres: dict[int, np.ndarray] = {}
        self.residues: dict[int, np.ndarray] = {}  # the mean that scaling to length 1 brings back
        own = periods[sample.uses.rows]
        for period in np.unique(own).tolist():
            clusters = clustering.of(sample.uses)[own == period]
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
        _, of, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
        for period in self.means.keys() & {*periods.tolist()}:
            here, means = periods == period, self.means[period]
            labels, members = np.unique(clusters[here], return_inverse=True)
            owners = pd.Index(labels).get_indexer(means.index)
            owners[owners < 0] = np.arange((owners < 0).sum()) % len(labels)
            parts = np.zeros((len(labels), vectors.shape[1]))
            np.add.at(parts, owners, (means.to_numpy() - self.centres[period]) / len(means))
            weights = np.bincount(members, 1 / sizes[of[here]])  # those of the regression
            parts *= (weights.sum() / weights)[:, None] / max(lengths[here].mean(), 1e-30)
            result[here] -= self.residues[period] + parts[members]
        return result
