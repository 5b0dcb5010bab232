"""Contextual Rare Words (Khodak et al. 2018), and its development set (Schick and Schütze 2019)."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from torch import Tensor
from torch.nn.functional import normalize

from fsldep.core.settings import Count, check_arguments
from fsldep.core.vocabulary import UNKNOWN, compute_noise_distribution
from fsldep.corpus.download import fetch, find_local
from fsldep.corpus.opening import read_numbered_lines
from fsldep.errors import FsldepError
from fsldep.evaluation.benchmarks.base import Benchmark, Split
from fsldep.evaluation.benchmarks.pairs import read_pairs
from fsldep.evaluation.predictions import DetailedScores, Predictions
from fsldep.evaluation.statistics import Estimate, Scores, cosines, estimate_spearman
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.fewshot.tensors import to_tensor
from fsldep.space import VectorSpace
from fsldep.uses.parsing import has_parsed

_FILES = {False: ("crw", "CRW-562.txt"), True: ("crw-dev", "CRW-550.txt")}  # by whether it is dev
_LISTED_SIZES = (1, 2, 4)  # of the runs whose predictions are kept, from the first draw
_FEW_SENTENCES = 5000  # which are parsed in seconds


def draw_sentences(pool: int, draws: int) -> dict[int, np.ndarray]:
    """Cut a shuffled pool into disjoint runs of 1, 2, 4, ... sentences, once for each draw.

    Returns for each size the sentences' indices, as (draws, size).
    """
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(pool), (draws, 1)), axis=1)
    sizes = [2**power for power in range((pool + 1).bit_length() - 1)]
    return {size: orders[:, size - 1 : 2 * size - 1] for size in sizes}


def draw_other_words(words: int, draws: int) -> np.ndarray:
    """Give each word the index of another, anew in each draw, as (words, draws)."""
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(words), (draws, 1)), axis=1)
    others = np.empty_like(orders)
    np.put_along_axis(others, orders, np.roll(orders, 1, axis=1), axis=1)  # the one before it
    return others.T


def list_rare_words() -> list[str]:
    """List the words that a background model must not see.

    They are all of CRW's rare words, and those of its development set that no test pair needs as
    its known word.
    """
    (known, rare, _), (_, dev, _) = (read_pairs(fetch(name) / f) for name, f in _FILES.values())
    return sorted({*rare} | ({*dev} - {*known}))


class ContextualRareWords(Benchmark):
    """Scores Spearman's correlation over all pairs, for each number of sentences.

    A pair counts if its frequent word is known. The ratings go with properties of that word, so a
    method can score well above 0 without reading anything. Two controls show how well: one vector
    for all rare words, and the method's vectors from other words' sentences. A *margin* is the
    lead over the better of the two.

    Args:
        sentences: The size of each rare word's pool.
        dev_sentences: The same in the development split.
        draws: How often each pool is cut into runs.
    """

    name, language, has_dev = "crw", "en", True
    contexts: Contexts

    def __init__(
        self, *, sentences: Count = 255, dev_sentences: Count = 63, draws: Count = 20
    ) -> None:
        given = {"sentences": sentences, "dev_sentences": dev_sentences, "draws": draws}
        check_arguments("benchmark.crw", type(self), given)
        self.pools, self.draws = {False: sentences, True: dev_sentences}, draws
        self._texts: list[str] = []  # the pools, from when they are read until they are parsed

    def locate(self, dev: bool) -> None:
        fetch(_FILES[dev][0])

    def is_slow_to_load(self, split: Split) -> bool:
        self._texts = self._read_text(split.dev)  # which refuses too large a pool before training
        name, count = _FILES[split.dev][0], len(self._texts)
        return count > _FEW_SENTENCES and not has_parsed(name, split.parser, count)

    def _read_text(self, dev: bool) -> list[str]:
        """Read the pools of a split's rare words, which are in alphabetical order."""
        name, file = _FILES[dev]
        folder = fetch(name)
        paths = (folder / "context" / f"{w}.txt" for w in np.unique(read_pairs(folder / file)[1]))
        return [line for path in paths for line in _read_pool(path, self.pools[dev])]

    @classmethod
    def targets(cls) -> Iterable[str]:
        words: list[str] = []
        for name, file in _FILES.values():
            if folder := find_local(name):
                words += read_pairs(folder / file)[1]
        return words

    def load(self, split: Split) -> Scores:
        name, file = _FILES[split.dev]
        pool = self.pools[split.dev]
        frequent, rare, ratings = read_pairs(fetch(name) / file)
        words, rare_of_pair = np.unique(rare, return_inverse=True)
        self.words = words.tolist()
        targets = np.repeat(words, pool).tolist()
        texts, self._texts = self._texts or self._read_text(split.dev), []
        self.contexts = split.contexts(name, texts, targets, tokenised=True)

        rows = split.vocabulary.ids(frequent)
        known = rows != UNKNOWN
        self.frequent = rows[known]  # for each pair that counts, a row of the vocabulary
        self.rare = rare_of_pair[known]  # and an index into `words`
        self.ratings = ratings[known]
        self.runs = draw_sentences(pool, self.draws)
        self.donors = draw_other_words(len(words), self.draws)
        self.seen = float((split.vocabulary.ids(self.words) != UNKNOWN).mean())
        return {"crw": float(known.mean())}

    def score(self, space: VectorSpace, method: FewShotMethod) -> Scores:
        if len(self.ratings) < 2:
            return {}
        device, count = method.device, len(self.words)
        codes = to_tensor(device, method.encode(space, self.contexts)).unflatten(0, (count, -1))
        frequent = normalize(to_tensor(device, method.table(space)[self.frequent]), eps=1e-30)
        donors = to_tensor(device, self.donors, np.int64)[:, :, None]
        constant = self._score_constant(space)
        scores: Scores = {}
        predictions = []
        for size, chosen in self.runs.items():
            marks = np.eye(codes.shape[1], dtype=np.float32)[chosen].sum(1)  # (draws, pool)
            sums = to_tensor(device, marks) @ codes  # (rare words, draws, features)
            vectors = self._decode(method, sums)
            # The control's vectors are decoded anew only if a word's own spelling plays a part.
            if method.spelling:
                swapped = self._decode(method, sums.take_along_dim(donors, 0))
            else:
                swapped = vectors.take_along_dim(donors, 0)
            predicted = self._compute_cosines(vectors, frequent)
            score, shuffled = (
                estimate_spearman(each, self.ratings, self.rare, device)
                for each in (predicted, self._compute_cosines(swapped, frequent))
            )
            scores[f"crw/{size}"] = score
            scores[f"crw/shuffled/{size}"] = shuffled
            scores[f"crw/margin/{size}"] = score.subtract(max(constant, shuffled))
            if size in _LISTED_SIZES:
                first_draw = vectors[:, 0].cpu().numpy().copy()
                predictions.append(self._describe_draw(space, chosen[0], first_draw, predicted[0]))
        return DetailedScores(scores, predictions)

    def _decode(self, method: FewShotMethod, sums: Tensor) -> Tensor:
        """Turn sums of codes into unit vectors, as (rare words, draws, width)."""
        spellings = np.repeat(self.words, self.draws).tolist()
        vectors = method.decode(sums.flatten(0, 1).cpu().numpy(), spellings)
        return normalize(to_tensor(sums.device, vectors), eps=1e-30).unflatten(0, sums.shape[:2])

    def _compute_cosines(self, vectors: Tensor, frequent: Tensor) -> np.ndarray:
        """Compute each pair's cosine in each draw, as (draws, pairs)."""
        rare = vectors[to_tensor(vectors.device, self.rare, np.int64)]
        return (rare @ frequent[:, :, None])[..., 0].T.cpu().numpy()

    def _describe_draw(
        self, space: VectorSpace, chosen: np.ndarray, vectors: np.ndarray, predicted: np.ndarray
    ) -> Predictions:
        """Describe the pairs of one draw, in which `chosen` are the places in each word's pool."""
        pool = len(self.contexts) // len(self.words)
        sentences = pool * np.arange(len(self.words))[:, None] + chosen
        outcomes = {
            "word": np.array(self.words)[self.rare],
            "probe": [space.words[row] for row in self.frequent],
            "rating": self.ratings,
            "cosine": predicted,
        }
        return Predictions(self.contexts, sentences.tolist(), vectors, outcomes, self.rare)

    def score_space(self, space: VectorSpace) -> Scores:
        """Score one vector for all words, and give the share of rare words that the space has."""
        if len(self.ratings) < 2:
            return {}
        return {"constant_crw": self._score_constant(space), "seen_crw": self.seen}

    def _score_constant(self, space: VectorSpace) -> Estimate:
        """Score the best of some means of the vocabulary, with either sign, as every word's vector.

        The means weigh the words alike, as in Eq. 5, and by their counts. Centring makes one of
        them 0, but the others still tell rare words from frequent ones.
        """
        counts = space.vocabulary.counts
        weights = np.array([np.ones(len(counts)), compute_noise_distribution(counts), counts])
        means = (weights / weights.sum(1, keepdims=True)).astype(np.float32) @ space.vectors
        if space.whitening:  # methods can still add the mean that was taken away
            means[1] = space.whitening.offset
        frequent = space.vectors[self.frequent]
        return max(
            estimate_spearman(cosines(frequent, mean), self.ratings, self.rare)
            for mean in (*means, *-means)
        )


def _read_pool(path: Path, size: int) -> list[str]:
    """Read a fixed random sample of one rare word's sentences."""
    sentences = [line for _, line in read_numbered_lines(path)]
    if len(sentences) < size:
        raise FsldepError(
            f"{path} has {len(sentences)} sentences, not {size}. "
            "Lower evaluation.crw_sentences or evaluation.crw_dev_sentences."
        )
    chosen = np.random.default_rng(0).permutation(len(sentences))[:size]
    return [sentences[index] for index in np.sort(chosen)]
