"""Chimera (Lazaridou et al. 2017): rate a made-up word against probes, as people did."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fsldep.core.vocabulary import UNKNOWN
from fsldep.corpus.download import fetch
from fsldep.corpus.opening import read_numbered_lines
from fsldep.evaluation.benchmarks.base import Benchmark, Split, bad_line
from fsldep.evaluation.predictions import DetailedScores, Predictions
from fsldep.evaluation.statistics import Scores, cosines, estimate_mean, spearman
from fsldep.fewshot import FewShotMethod, episodes
from fsldep.space import VectorSpace
from fsldep.uses.names import MADE_UP_NOUN

LENGTHS = (2, 4, 6)  # the sentences in a trial


class Trial(NamedTuple):
    """Some sentences about one chimera, and how similar people found it to each probe word."""

    name: str  # its id in the file
    sentences: list[str]
    probes: list[str]
    ratings: np.ndarray


def read_trials(path: Path) -> list[Trial]:
    """Read one of the published files, which has a trial on each line."""
    trials = []
    for number, line in read_numbered_lines(path):
        try:
            name, passage, probes, ratings = line.strip().split("\t")
            rated = list(zip(probes.split(","), map(float, ratings.split(",")), strict=True))
        except ValueError:
            expected = "id, sentences, probes and ratings, with tabs"
            raise bad_line(path, f"line {number}", expected) from None
        sentences = [part.strip() for part in passage.split("@@") if part.strip()]
        words, values = zip(*rated, strict=True)
        trials.append(Trial(name, sentences, [*map(str.strip, words)], np.array(values)))
    return trials


class Chimera(Benchmark):
    """Scores the mean over trials of Spearman's correlation between cosines and ratings.

    A trial counts if two or more of its probes are known. A chimera has no spelling, so no method
    is given one. Trials with the same probes are of one chimera, and are resampled together.
    """

    name, language, has_dev = "chimera", "en", True

    def locate(self, dev: bool) -> None:
        fetch("chimera")

    def targets(self) -> Iterable[str]:
        return [MADE_UP_NOUN]

    def load(self, split: Split) -> Scores:
        self.lengths = {f"chimera/l{length}": _Trials(length, split) for length in LENGTHS}
        self.contexts = self.lengths["chimera/l2"].contexts
        return {key: trials.coverage for key, trials in self.lengths.items()}

    def score(self, space: VectorSpace, method: FewShotMethod) -> Scores:
        scores: Scores = {}
        predictions = []
        for key, trials in self.lengths.items():
            if trials.rated:
                scores[key], predicted = trials.score(space, method)
                predictions.append(predicted)
        return DetailedScores(scores, predictions)


class _Trials:
    """The trials of one split that have the same number of sentences."""

    def __init__(self, length: int, split: Split) -> None:
        part = "train" if split.dev else "test"
        trials = read_trials(fetch("chimera") / f"dataset.l{length}.fixed.{part}.txt")
        sentences = [sentence for trial in trials for sentence in trial.sentences]
        name = f"chimera-l{length}-{part}"
        targets = [MADE_UP_NOUN] * len(sentences)
        self.contexts = split.contexts(name, sentences, targets, tokenised=True)

        self.rated = []  # for each trial that counts, its known probes' rows and their ratings
        self.chimeras = []  # and a label for its chimera
        self.names = []  # and its id
        self.groups = []  # and its sentences
        start = 0
        for trial in trials:
            probes = split.vocabulary.ids(trial.probes)
            known = probes != UNKNOWN
            if known.sum() >= 2:
                self.rated.append((probes[known], trial.ratings[known]))
                self.chimeras.append(",".join(sorted(trial.probes)))
                self.names.append(trial.name)
                self.groups.append(range(start, start + len(trial.sentences)))
            start += len(trial.sentences)
        self.episodes = episodes(self.groups, len(sentences))
        total = sum(len(trial.probes) for trial in trials)
        self.coverage = sum(len(probes) for probes, _ in self.rated) / max(1, total)

    def score(self, space: VectorSpace, method: FewShotMethod) -> tuple[float, Predictions]:
        vectors = method(space, self.contexts, self.episodes)
        probes, ratings = map(np.concatenate, zip(*self.rated, strict=True))
        sizes = np.array([len(own) for own, _ in self.rated])
        trial_of = np.repeat(np.arange(len(sizes)), sizes)  # for each probe
        predicted = cosines(method.table(space)[probes], vectors[trial_of])
        correlations = np.empty(len(vectors))
        for size in np.unique(sizes):  # trials with equally many probes are scored together
            alike = sizes[trial_of] == size
            pair = (each[alike].reshape(-1, size) for each in (predicted, ratings))
            correlations[sizes == size] = spearman(*pair)
        outcomes = {
            "word": np.array(self.names)[trial_of],
            "probe": [space.words[row] for row in probes],
            "rating": ratings,
            "cosine": predicted,
        }
        score = estimate_mean(correlations, np.array(self.chimeras), method.device)
        return score, Predictions(self.contexts, self.groups, vectors, outcomes, trial_of)
