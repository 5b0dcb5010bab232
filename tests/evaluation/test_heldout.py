"""The ranks of held-out words, which the benchmark and the choice of a default method share."""

import numpy as np
import pytest
from conftest import space_of

from fsldep.core.sentence import Sentence, Sentences
from fsldep.corpus.training import Heldout
from fsldep.evaluation.benchmarks import HeldoutWords, Split
from fsldep.evaluation.benchmarks.heldout import rank_heldout
from fsldep.fewshot import Additive

SPACE = space_of({"east": [1, 0], "north": [0, 1], "e": [1, -0.1], "n": [-0.1, 1]})
METHOD = Additive(negatives=0, threshold=None)
CONTEXTS = {"east": "eeen", "north": "ennn"}  # the one other word of each sentence
HELDOUT = Heldout(
    list(CONTEXTS),
    Sentences.pack(
        Sentence([word, other], [0, 0], ["root", "dep"])
        for word, others in CONTEXTS.items()
        for other in others
    ),
)


def test_each_word_has_a_row_of_ranks_for_each_size():
    """One context word is nearest to itself. Two different ones tie the two targets."""
    ranks = rank_heldout(SPACE, METHOD, HELDOUT)
    assert {size: each.tolist() for size, each in ranks.items()} == {
        1: [[2, 2, 2, 3], [3, 2, 2, 2]],
        2: [[2, 2], [2, 2]],
        4: [[1], [1]],
    }


@pytest.mark.parametrize("dev", [False, True])
def test_the_benchmark_scores_the_same_ranks_for_every_second_word(dev):
    heldout = HELDOUT._replace(sentences=HELDOUT.sentences.take(np.array([0, 1, 2, 3, 5, 5, 6, 7])))
    benchmark = HeldoutWords()
    benchmark.load(Split(SPACE.vocabulary, None, heldout, dev))
    scores = benchmark.score(SPACE, METHOD)
    for size, ranks in rank_heldout(SPACE, METHOD, heldout).items():
        assert scores[f"heldout/{size}/mrr"] == pytest.approx(np.mean(1 / ranks[int(dev)]))
