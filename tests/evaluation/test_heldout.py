"""The ranks of held-out words, which the benchmark and the choice of a default method share."""

import numpy as np
import pytest
from conftest import PARSER, space_of

from fsldep.core.sentence import Sentence, Sentences
from fsldep.corpus.training import Heldout
from fsldep.evaluation.benchmarks import HeldoutWords, Split
from fsldep.evaluation.benchmarks.heldout import rank_heldout
from fsldep.fewshot import Additive
from fsldep.parsing.spacy_parser import SpacyParser
from fsldep.uses import parsing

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


@pytest.mark.parametrize(("language", "shown"), [("en", "blicket"), ("de", "Blicket")])
def test_the_sentences_can_be_parsed_again_with_a_made_up_word(language, shown, monkeypatch):
    sentences = [each._replace(words=[each.words[0].title(), "e"]) for each in HELDOUT.sentences]
    heldout = HELDOUT._replace(sentences=Sentences.pack(sentences))
    texts, parse = [], parsing.parse_texts
    monkeypatch.setattr(
        parsing, "parse_texts", lambda p, given, **kw: texts.extend(given) or parse(p, given, **kw)
    )
    monkeypatch.setattr(SpacyParser, "language", lambda _: language)
    benchmark = HeldoutWords(reparse=True)
    benchmark.load(Split(SPACE.vocabulary, SpacyParser(PARSER), heldout, disguise=True))
    assert [text.split() for text in texts] == [[shown, "e"]] * 8
    assert benchmark.score(SPACE, METHOD)["heldout/1/mrr"] == pytest.approx(1 / 2)
