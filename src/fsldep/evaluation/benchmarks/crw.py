"""Contextual Rare Words (Khodak et al. 2018), and its development set (Schick and Schütze 2019)."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from torch.nn.functional import normalize

from fsldep.core.settings import Count, check_arguments
from fsldep.core.vocabulary import UNKNOWN, compute_noise_distribution
from fsldep.corpus.download import fetch, find_local
from fsldep.corpus.opening import read_numbered_lines
from fsldep.errors import FsldepError
from fsldep.evaluation.benchmarks.base import Benchmark, Split
from fsldep.evaluation.benchmarks.pairs import read_pairs
from fsldep.evaluation.statistics import Scores, cosines, estimate_spearman
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.fewshot.tensors import to_tensor
from fsldep.space import VectorSpace

_FILES = {False: ("crw", "CRW-562.txt"), True: ("crw-dev", "CRW-550.txt")}  # by whether it is dev


def draw_sentences(pool: int, draws: int) -> dict[int, np.ndarray]:
    """Cut a shuffled pool into disjoint runs of 1, 2, 4, ... sentences, once for each draw.

    Returns for each size the sentences' indices, as (draws, size).
    """
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(pool), (draws, 1)), axis=1)
    sizes = [2**power for power in range((pool + 1).bit_length() - 1)]
    return {size: orders[:, size - 1 : 2 * size - 1] for size in sizes}


def list_rare_words() -> list[str]:
    """List the words that a background model must not see.

    They are all of CRW's rare words, and those of its development set that no test pair needs as
    its known word.
    """
    (known, rare, _), (_, dev, _) = (read_pairs(fetch(name) / f) for name, f in _FILES.values())
    return sorted({*rare} | ({*dev} - {*known}))


class ContextualRareWords(Benchmark):
    """Scores Spearman's correlation over all pairs, for each number of sentences.

    A pair counts if its frequent word is known.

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

    def locate(self, dev: bool) -> None:
        fetch(_FILES[dev][0])

    @classmethod
    def targets(cls) -> Iterable[str]:
        words: list[str] = []
        for name, file in _FILES.values():
            if folder := find_local(name):
                words += read_pairs(folder / file)[1]
        return words

    def load(self, split: Split) -> Scores:
        name, file = _FILES[split.dev]
        folder = fetch(name)
        pool = self.pools[split.dev]
        frequent, rare, ratings = read_pairs(folder / file)
        words, rare_of_pair = np.unique(rare, return_inverse=True)
        self.words = words.tolist()
        targets = np.repeat(words, pool).tolist()
        text = [line for w in words for line in _read_pool(folder / "context" / f"{w}.txt", pool)]
        self.contexts = split.contexts(name, text, targets, tokenised=True)

        rows = split.vocabulary.ids(frequent)
        known = rows != UNKNOWN
        self.frequent = rows[known]  # for each pair that counts, a row of the vocabulary
        self.rare = rare_of_pair[known]  # and an index into `words`
        self.ratings = ratings[known]
        self.runs = {  # size -> (draws, pool), marking the sentences that each draw takes
            size: np.eye(pool, dtype=np.float32)[chosen].sum(1)
            for size, chosen in draw_sentences(pool, self.draws).items()
        }
        self.seen = float((split.vocabulary.ids(self.words) != UNKNOWN).mean())
        return {"crw": float(known.mean())}

    def score(self, space: VectorSpace, method: FewShotMethod) -> Scores:
        if len(self.ratings) < 2:
            return {}
        device, count = method.device, len(self.words)
        scores: Scores = {}
        codes = to_tensor(device, method.encode(space, self.contexts)).unflatten(0, (count, -1))
        frequent = normalize(to_tensor(device, method.table(space)[self.frequent]), eps=1e-30)
        for size, runs in self.runs.items():
            sums = (to_tensor(device, runs) @ codes).flatten(0, 1).cpu().numpy()
            spellings = np.repeat(self.words, len(runs)).tolist()
            vectors = normalize(to_tensor(device, method.decode(sums, spellings)), eps=1e-30)
            vectors = vectors.unflatten(0, (count, -1))  # (rare words, draws, width)
            rare = vectors[to_tensor(device, self.rare, np.int64)]
            predicted = (rare @ frequent[:, :, None])[..., 0].T.cpu().numpy()  # (draws, pairs)
            scores[f"crw/{size}"] = estimate_spearman(predicted, self.ratings, self.rare, device)
        return scores

    def score_space(self, space: VectorSpace) -> Scores:
        """Score a baseline, and give the share of the rare words that the space has vectors for.

        The baseline gives all rare words one vector, the negated mean of Eq. 7. Ratings go with a
        property of the frequent word, so a score near this one says nothing about the rare word.
        """
        if len(self.ratings) < 2:
            return {}
        noise = compute_noise_distribution(space.vocabulary.counts).astype(np.float32)
        predicted = cosines(space.vectors[self.frequent], -noise @ space.vectors)
        baseline = estimate_spearman(predicted, self.ratings, self.rare)
        return {"constant_crw": baseline, "seen_crw": self.seen}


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
