"""A fit's pool: the sentences that are parsed again with a made-up word."""

import numpy as np
import pytest

import fsldep
from fsldep.corpus.store import Store, store_folder
from fsldep.fewshot.fitting.episodes import EpisodeBatches
from fsldep.fewshot.fitting.examples import Pool, TargetSentences
from fsldep.fewshot.learned import DependencyALaCarte
from fsldep.uses import parsing


def examples_for(space, method):
    return TargetSentences(Store(store_folder(space.corpus)), space.vocabulary, [], method.schedule)


def test_the_pools_parser_never_sees_a_target(runs, monkeypatch):
    space, method = fsldep.load(runs["skipgram"]), DependencyALaCarte(fit={"pool_words": 9})
    shown, parse = [], parsing.parse_texts
    monkeypatch.setattr(
        parsing, "parse_texts", lambda p, texts, **kw: shown.extend(texts) or parse(p, texts, **kw)
    )
    pool = Pool(examples := examples_for(space, method), space, method, parse=True)
    targets = np.repeat(examples.targets[pool.chosen], 8)
    assert len(shown) == len(pool.sentences) == 9 * 8
    for text, sentence, row in zip(shown, pool.sentences, targets, strict=True):
        hidden = ["blicket" if w.lower() == space.words[row] else w.lower() for w in sentence.words]
        assert "blicket" in hidden
        assert text.lower().split() == hidden
    assert (
        {text[0].isupper() for text in shown}
        == {text[-1] in ".?" for text in shown}
        == {True, False}
    )


def test_the_pool_gives_its_share_of_the_batches_and_mostly_late_ones(runs):
    schedule = {"pool_words": 2, "pool_share": 0.25, "epochs": 100, "sentences": 1}
    space, method = fsldep.load(runs["skipgram"]), DependencyALaCarte(fit=schedule)
    pool = Pool(examples := examples_for(space, method), space, method, parse=True)
    batches = EpisodeBatches(examples, space, method.network(space), 0, pool)
    early, late = np.array_split([len(batches[i].rows) == 2 for i in range(len(batches))], 2)
    assert early.mean() < 0.1
    assert (early.mean() + late.mean()) / 2 == pytest.approx(0.25, abs=0.07)
