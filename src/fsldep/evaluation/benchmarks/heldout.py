"""A test like DN from the corpus itself: find a word from sentences that training never saw."""

import logging
from collections.abc import Iterable

import numpy as np

from fsldep.core.settings import Flag, check_value
from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.training import SENTENCES_PER_WORD, Heldout
from fsldep.evaluation.benchmarks.base import Benchmark, Split
from fsldep.evaluation.predictions import DetailedScores, Predictions
from fsldep.evaluation.statistics import Scores, rank_true_words, score_ranks
from fsldep.fewshot import Contexts, FewShotMethod, episodes
from fsldep.space import VectorSpace

log = logging.getLogger(__name__)

SIZES = (1, 2, 4)  # the sentences in an episode

Ranks = dict[int, np.ndarray]  # for each of those sizes: (words, episodes)


def compute_chance_mrr(word_count: int) -> float:
    """Compute the mean reciprocal rank that a random guess gets among so many words."""
    return float(np.mean(1 / np.arange(1, word_count + 1)))


class HeldoutWords(Benchmark):
    """Scores the ranks of the held-out words, of which every second is for development.

    All of a word's sentences count at each size: four episodes of one, two of two, and one of four.

    Args:
        reparse: Whether the sentences are parsed again as other benchmarks' are, with a made-up
            word in the slot. The corpus's own parses saw the word.
    """

    name, has_dev = "heldout", True
    contexts: Contexts

    def __init__(self, *, reparse: Flag = False) -> None:
        self.reparse = check_value("benchmark.heldout.reparse", reparse, Flag)

    def targets(self) -> Iterable[str]:
        return ()  # the corpus has them, and they are always reserved

    def load(self, split: Split) -> Scores:
        self.contexts, sentences = _build_contexts(split.heldout, split.vocabulary)
        if self.reparse and split.heldout.words:
            texts = [" ".join(sentence.words) for sentence in split.heldout.sentences]
            self.contexts = split.contexts(self.name, texts, self.contexts.names, tokenised=True)
        self.sentences = sentences[1::2] if split.dev else sentences[::2]
        if not (split.heldout.words or split.dev):
            log.warning(
                "There is no heldout score, since no sentences were kept from this space's "
                "training. Other tools' vectors have none, nor has a very small corpus, nor a run "
                "with data.heldout_words=0."
            )
        return {"heldout/words": len(self.sentences)}

    def score(self, space: VectorSpace, method: FewShotMethod) -> Scores:
        if not len(self.sentences):
            return {}
        rows = self.contexts.targets[self.sentences[:, 0]]
        scores: Scores = {}
        by_size, predictions = _rank_episodes(space, method, self.contexts, self.sentences)
        for size, ranks in by_size.items():
            gold = np.repeat(rows, ranks.shape[1])
            scores |= score_ranks(f"heldout/{size}", ranks.ravel(), gold, method.device)
        return DetailedScores(scores, [predictions])


def rank_heldout(space: VectorSpace, method: FewShotMethod, heldout: Heldout) -> Ranks:
    """Rank each word's true vector, as inferred from each one, two and four of its sentences.

    Every method gets the same episodes, and has the last rank where it gives no vector. One that
    reads spelling sees the words, as it sees a user's, but gets no episode without a sentence.
    """
    ranks, _ = _rank_episodes(space, method, *_build_contexts(heldout, space.vocabulary))
    return ranks


def _build_contexts(heldout: Heldout, vocabulary: Vocabulary) -> tuple[Contexts, np.ndarray]:
    """Build the contexts, and give each word's indices in them, as (words, SENTENCES_PER_WORD)."""
    targets = [word for word in heldout.words for _ in range(SENTENCES_PER_WORD)]
    contexts = Contexts.build(heldout.sentences, targets, vocabulary)
    return contexts, np.arange(len(targets)).reshape(-1, SENTENCES_PER_WORD)


def _rank_episodes(
    space: VectorSpace, method: FewShotMethod, contexts: Contexts, sentences: np.ndarray
) -> tuple[Ranks, Predictions]:
    """Cut each row of `sentences` into episodes of every size, and rank their words."""
    groups = [group for size in SIZES for group in sentences.reshape(-1, size)]
    firsts = [group[0] for group in groups]
    words = [contexts.names[first] for first in firsts]
    vectors = method(space, contexts, episodes(groups, len(contexts)), words)
    ranks = rank_true_words(vectors, contexts.targets[firsts], method.table(space), method.device)
    sizes = np.array([len(group) for group in groups])
    by_size = {size: ranks[sizes == size].reshape(len(sentences), -1) for size in SIZES}
    return by_size, Predictions(contexts, groups, vectors, {"word": words, "rank": ranks})
