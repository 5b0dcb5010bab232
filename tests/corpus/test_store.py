"""A store's shards, its vocabulary and its held-out sentences."""

import pickle
from collections import Counter

import numpy as np
import pytest
import torch
import toy
from conftest import prepared

from fsldep import FsldepError
from fsldep.core.vocabulary import UNKNOWN, Vocabulary
from fsldep.corpus import readers
from fsldep.corpus.training import SENTENCES_PER_WORD, TrainingCorpus
from fsldep.models.feed.blocks import read_packed, unpack


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("fsldep.corpus.store.SHARD_TOKENS", 100)
    (tmp_path / "in" / "deeper").mkdir(parents=True)
    for seed, name in enumerate(["a.conllu", "b.CONLLU", "deeper/c.txt"]):
        (tmp_path / "in" / name).write_text(toy.to_conllu(toy.sentences(20, seed)))
    (tmp_path / "in" / ".DS_Store").write_bytes(b"\0\1")
    return tmp_path / "in"


def test_a_folder_becomes_shards_with_one_numbering(folder):
    result = prepared(folder)
    expected = [parse for seed in range(3) for parse in toy.sentences(20, seed)]
    assert len(result.shards) == 3
    assert [parse for shard in result.shards for parse in shard] == expected
    counts = Counter(word for parse in expected for word in parse.words)
    assert dict(zip(result.words, result.counts, strict=True)) == counts
    assert len(pickle.dumps(result)) < 500


def test_a_store_is_reused_until_its_input_changes(folder, monkeypatch):
    first = prepared(folder)
    with monkeypatch.context() as patch:
        patch.delattr(readers.Reader, "pieces")
        assert prepared(folder).folder == prepared(first.folder).folder == first.folder
    (folder / "a.conllu").write_text(toy.to_conllu(toy.sentences(1)))
    assert prepared(folder).sentence_count == 41


@pytest.mark.slow
def test_two_workers_give_the_store_that_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "PIECE_CHARACTERS", 200)
    path = tmp_path / "text.txt"
    path.write_text("\n".join(" ".join(parse.words) for parse in toy.sentences(40)))
    results = []
    for workers in (1, 2):
        monkeypatch.setenv("FSLDEP_CACHE", str(tmp_path / str(workers)))
        results.append(list(prepared(path, workers=workers).shards[0]))
    assert results[0] == results[1]
    assert len(results[0]) == 40


def test_a_fault_in_a_worker_leaves_no_store(folder, tmp_path):
    (folder / "z.conllu").write_text("1\tbroken\n")
    with pytest.raises(FsldepError, match=r"z\.conllu, line 1"):
        prepared(folder, workers=2)
    assert not list((tmp_path / "cache").rglob("store.json"))


def test_a_cut_shard_is_named_as_damage(folder):
    shard = prepared(folder).folder / "00001.tokens.npy"
    shard.write_bytes(shard.read_bytes()[:-8])
    with pytest.raises(FsldepError, match="is damaged"):
        prepared(folder)


def test_the_vocabulary_merges_case_drops_punctuation_and_breaks_ties_by_spelling():
    counted = [("b", 2), ("The", 1), (",", 9), ("a", 2), ("the", 2), ("rare", 1)]
    vocabulary = Vocabulary.build(counted, min_count=2, lowercase=True, stop_words=[])
    assert (vocabulary.words, vocabulary.counts.tolist()) == (["the", "a", "b"], [3, 2, 2])
    assert vocabulary.ids(["THE", "rare"]).tolist() == [0, UNKNOWN]


def test_heldout_sentences_hold_their_word_and_never_reach_training(folder):
    for seed in range(3):
        (folder / f"more{seed}.conllu").write_text(toy.to_conllu(toy.sentences(400, 10 + seed)))
    corpus = TrainingCorpus(prepared(folder), min_count=1, lowercase=True, heldout_words=10)
    words, sentences = corpus.heldout
    assert len(sentences) == SENTENCES_PER_WORD * len(words) == 40
    assert all(words[i // SENTENCES_PER_WORD] in s.words for i, s in enumerate(sentences))

    def bag(parses):
        return Counter(tuple(corpus.vocabulary.ids(parse.words)) for parse in parses)

    block = unpack(read_packed(corpus, corpus.passages(50), 0), torch.from_numpy(corpus.rows))
    seen = Counter(map(tuple, np.split(block.words.numpy(), np.flatnonzero(block.first)[1:])))
    assert seen == bag(p for shard in corpus.store.shards for p in shard) - bag(sentences)
