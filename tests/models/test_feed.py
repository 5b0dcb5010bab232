"""The triples and negatives that each feed makes, and the blocks that it makes them from."""

from collections import Counter

import numpy as np
import pytest
import torch
from conftest import MODELS, config, corpus_of
from hypothesis import given
from hypothesis import strategies as st

from fsldep.core.sentence import Sentence, list_directed_labels
from fsldep.core.vocabulary import compute_noise_distribution
from fsldep.models.datamodule import TripleDataModule
from fsldep.models.feed.arcs import ArcFeed, make_two_arc_triples
from fsldep.models.feed.base import NegativeSampler
from fsldep.models.feed.blocks import Blocks, read_blocks, read_packed, unpack
from fsldep.models.feed.extended import ExtendedArcFeed
from fsldep.models.feed.labelled import LabelledContextFeed, PrepositionFolder
from fsldep.models.feed.windows import JointFeed, WindowFeed
from fsldep.runtime.config import build

PLAIN = {"subsample": None, "tile_size": 4, "shared_negatives": 3}
SPACY = Sentence(
    ["Owls", "hunt", "at", "night", "."],
    [1, 1, 1, 2, 1],
    ["nsubj", "root", "prep", "pobj", "punct"],
)
UD = Sentence(SPACY.words, [1, 1, 3, 1, 1], ["nsubj", "root", "case", "obl:tmod", "punct"])


def list_triples(batch):
    """List each (target, context, label) as the kernels see it, through the tiles."""
    tiles = zip(batch.starts.tolist(), batch.sizes.tolist(), batch.labels.tolist(), strict=True)
    targets, contexts = batch.targets.tolist(), batch.contexts.tolist()
    return [
        (targets[i], contexts[i], label) for at, size, label in tiles for i in range(at, at + size)
    ]


def read_whole(corpus):
    (block,) = read_blocks(corpus)
    return block


def test_each_arc_gives_two_triples_but_root_and_punctuation_none(tmp_path):
    odd = Sentence(["Go", "x"], [0, 0], ["root", "punct"])
    corpus = corpus_of(tmp_path, [SPACY, odd])
    words, labels = corpus.vocabulary.words, list_directed_labels(corpus.store.labels)
    found = list_triples(ArcFeed(corpus, **PLAIN)(read_whole(corpus)))
    assert sorted(f"{words[t]} {labels[d]} {words[c]}" for t, c, d in found) == [
        "at pobj night",
        "at prep^-1 hunt",
        "hunt nsubj owls",
        "hunt prep at",
        "night pobj^-1 at",
        "owls nsubj^-1 hunt",
    ]


@pytest.mark.parametrize("parse", [SPACY, UD])
def test_folded_prepositions_and_windows_come_after_the_arcs(tmp_path, parse):
    corpus = corpus_of(tmp_path, [parse] * 500)
    block, words = read_whole(corpus), corpus.vocabulary.words
    arcs = Counter(list_triples(ArcFeed(corpus, **PLAIN)(block)))
    feed = ExtendedArcFeed(corpus, fold_prepositions=True, window=1, **PLAIN)
    found = Counter(list_triples(feed(block)))
    assert arcs <= found

    labels = [*list_directed_labels([*corpus.store.labels, "prep_at"]), "window"]
    further = {f"{words[t]} {labels[d]} {words[c]}": n for (t, c, d), n in (found - arcs).items()}
    assert feed.label_count == len(labels)
    assert further.pop("hunt prep_at night") == further.pop("night prep_at^-1 hunt") == 500
    near = [("owls", "hunt"), ("hunt", "at"), ("at", "night")]
    both_ways = [f"{a} window {b}" for pair in near for a, b in (pair, pair[::-1])]
    assert further == pytest.approx(dict.fromkeys(both_ways, 250), rel=0.2)


def test_windows_close_over_dropped_tokens_and_stay_in_their_sentence(tmp_path):
    flat = [Sentence(s.split(), [0] * 3, ["dep"] * 3) for s in ("a , b", "c d e")]
    corpus = corpus_of(tmp_path, flat)
    found = list_triples(WindowFeed(corpus.vocabulary, window=1, **PLAIN)(read_whole(corpus)))
    pairs = sorted("abcde"[t] + "abcde"[c] for t, c, _ in found)
    assert pairs == ["ab", "ba", "cd", "dc", "de", "ed"]


def test_a_window_reaches_each_distance_as_often_as_equation_4_says(tmp_path):
    corpus = corpus_of(tmp_path, [Sentence(list("abcdef"), [0] * 6, ["dep"] * 6)] * 3000)
    found = Counter(
        list_triples(WindowFeed(corpus.vocabulary, window=4, **PLAIN)(read_whole(corpus)))
    )
    shares = [found[0, distance, 0] / 3000 for distance in range(6)]
    assert shares == pytest.approx([0, 1, 0.75, 0.5, 0.25, 0], abs=0.03)


def test_subsampling_and_negatives_follow_equations_3_and_5(tmp_path):
    common, rare = (Sentence([word] * 2, [0, 0], ["root", "dep"]) for word in "ab")
    corpus = corpus_of(tmp_path, [common] * 8000 + [rare] * 500)
    batch = ArcFeed(corpus, **PLAIN | {"subsample": 4 / 17, "shared_negatives": 20})(
        read_whole(corpus)
    )
    assert (batch.targets == 0).sum() == pytest.approx(2 * 8000 * 0.5**2, rel=0.06)
    assert (batch.targets == 1).sum() == 2 * 500
    assert (batch.negatives == 1).float().mean() == pytest.approx(1 / (1 + 16**0.75), abs=0.01)


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=40))
def test_the_alias_table_is_exactly_equation_5(counts):
    sampler = NegativeSampler(np.array(counts))
    kept = sampler.probabilities.clamp(max=1).numpy()
    shares = kept + np.bincount(sampler.aliases, 1 - kept, len(counts))
    assert shares / len(counts) == pytest.approx(
        compute_noise_distribution(np.array(counts)), abs=1e-6
    )


@pytest.mark.parametrize("parse", [SPACY, UD])
def test_prepositions_fold_alike_in_both_schemes(tmp_path, parse):
    corpus = corpus_of(tmp_path, [parse])
    folder = PrepositionFolder(corpus)
    block = folder(read_whole(corpus))
    assert block.heads.tolist() == [1, 0, 0, -2, -3]
    assert folder.labels[block.labels[3]] == "prep_at"


def test_labelled_contexts_tell_roles_apart_and_drop_rare_ones(tmp_path):
    subject, thing = (Sentence(["owls", "hunt"], [1, 1], [d, "root"]) for d in ("nsubj", "dobj"))
    corpus = corpus_of(tmp_path, [subject, subject, thing])
    for min_count, expected in [(1, [1, 1, 2, 2]), (2, [2, 2])]:
        feed = LabelledContextFeed(corpus, min_count=min_count, fold_prepositions=False, **PLAIN)
        assert (
            sorted(Counter(c for _, c, _ in list_triples(feed(read_whole(corpus)))).values())
            == expected
        )


def test_two_arc_contexts_by_hand_reach_over_a_dropped_word(tmp_path):
    corpus = corpus_of(tmp_path, [SPACY])
    block, words, labels = read_whole(corpus), corpus.vocabulary.words, corpus.store.labels

    def found(*kept):
        usable = torch.tensor([1, 1, 1, 1, 0]).bool()
        kinds = ["grandchild", "grandparent", "sibling"]
        columns = (
            c.tolist() for c in make_two_arc_triples(block, usable, torch.tensor(kept).bool())
        )
        named = zip(*columns, strict=True)
        return {f"{words[t]} {kinds[d % 3]} {labels[d // 3]} {words[c]}" for t, c, d in named}

    over_at = {"hunt grandchild pobj night", "night grandparent prep hunt"}
    assert found(1, 1, 0, 1, 0) == over_at
    assert found(1, 1, 1, 1, 0) == over_at | {"owls sibling prep at", "at sibling nsubj owls"}


def test_a_joint_batch_has_both_kinds_of_triple_each_with_its_own_negatives(tmp_path):
    corpus = corpus_of(tmp_path, [SPACY] * 5)
    block, words = read_whole(corpus), len(corpus.vocabulary)
    arcs = LabelledContextFeed(corpus, min_count=1, fold_prepositions=True, two_arcs=True, **PLAIN)
    batch = JointFeed(corpus.vocabulary, arcs, window=1, **PLAIN)(block)
    expected = list_triples(WindowFeed(corpus.vocabulary, window=1, **PLAIN)(block))
    expected += [(target, words + context, 1) for target, context, _ in list_triples(arcs(block))]
    assert Counter(list_triples(batch)) == Counter(expected)
    assert ((batch.negatives >= words) == (batch.labels[:, None] == 1)).all()


@pytest.mark.parametrize(("ranks", "loaders"), [(1, 0), (2, 2), (5, 0)])
def test_an_epoch_holds_each_arc_once_in_a_new_order(toy_corpus, ranks, loaders):
    feed = ArcFeed(toy_corpus, **PLAIN)
    data = TripleDataModule(toy_corpus, feed, block_tokens=3000, loaders=loaders, seed=0)
    epochs = [[], []]
    for loader in [data.loader(rank, ranks) for rank in range(ranks)]:
        assert len(loader) == len(data.loader(0, ranks))
        for epoch, seen in enumerate(epochs):
            loader.sampler.set_epoch(epoch)
            seen += [triple for batch in loader for triple in list_triples(batch)]
    assert epochs[0] != epochs[1]
    assert (
        Counter(epochs[0])
        == Counter(epochs[1])
        == Counter(list_triples(feed(read_whole(toy_corpus))))
    )


def test_a_block_is_about_the_size_asked_for(toy_corpus):
    blocks = Blocks(toy_corpus, 4000, seed=0)
    sizes = [len(blocks[0, number].tokens) for number in range(blocks.count)]
    assert np.allclose(sizes, 4000, rtol=0.1)


@pytest.mark.parametrize("model", MODELS)
def test_a_batch_depends_on_seed_epoch_and_number_alone(toy_corpus, model):
    feed = build(config(f"model={model}", "model.subsample=0.01").model).make_feed(toy_corpus)

    def batch(seed, key):
        torch.seed()
        made = feed(unpack(Blocks(toy_corpus, 4000, seed)[key], torch.from_numpy(toy_corpus.rows)))
        return list_triples(made), made.negatives.tolist()

    first = batch(0, (1, 2))
    assert first == batch(0, (1, 2))
    assert first not in [batch(1, (1, 2)), batch(0, (0, 2)), batch(0, (1, 3))]


@pytest.mark.parametrize("model", MODELS)
def test_a_block_with_nothing_left_gives_an_empty_batch(toy_corpus, model):
    feed = build(config(f"model={model}").model).make_feed(toy_corpus)
    block = read_whole(toy_corpus)
    assert list_triples(feed(block._replace(words=torch.full_like(block.words, -1)))) == []
    empty = unpack(
        read_packed(toy_corpus, np.empty((0, 3), int), 0), torch.from_numpy(toy_corpus.rows)
    )
    assert list_triples(feed(empty)) == []
