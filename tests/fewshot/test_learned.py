"""The learned methods' parts, by hand, and what the fitted ones do."""

import subprocess
import sys

import numpy as np
import pytest
import torch
import toy
from conftest import LEARNED, metrics, space_of
from hypothesis import given
from hypothesis import strategies as st

import fsldep
from fsldep.core.sentence import Sentence, Sentences, list_directed_labels
from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.store import Store, store_folder
from fsldep.fewshot import Contexts, episodes
from fsldep.fewshot.fitting.episodes import EpisodeBatches
from fsldep.fewshot.fitting.examples import TargetSentences
from fsldep.fewshot.learned import DependencyALaCarte
from fsldep.fewshot.learned.alacarte import GatedFormContext, MeanContext
from fsldep.fewshot.learned.method import Episodes
from fsldep.fewshot.learned.relatives import Relatives
from fsldep.fewshot.learned.tokens import NO_ARC, take_nearest_tokens
from fsldep.fewshot.registry import restore_methods

LABELS = ["amod", "dobj", "nsubj"]
BURNED = Sentence(
    ["Red", "wug", ",", "burned", "old", "town"],
    [1, 3, 3, 3, 5, 3],
    ["amod", "nsubj", "punct", "root", "amod", "dobj"],
)
SPACE = space_of({"burned": [1, 0], "town": [0, 1], "old": [2, 2]}, [64, 16, 1], labels=LABELS)


def tokens_of(*sentences, width=6, parse=True):
    contexts = Contexts.build(Sentences.pack(sentences), ["wug"] * len(sentences), SPACE.vocabulary)
    return take_nearest_tokens(contexts, LABELS, width, parse=parse)


def test_what_a_network_sees_by_hand():
    tokens = tokens_of(BURNED)
    words = ["?", *(SPACE.words[row] for row in tokens.rows)]
    assert [words[i] for i in tokens.words[0, :5]] == ["?", "?", "burned", "old", "town"]
    assert tokens.real[0].tolist() == [True] * 5 + [False]
    assert tokens.offsets[0, :5].tolist() == [0, -1, 1, 2, 3]
    assert tokens.depths[0, :5].tolist() == [0, 1, 1, 3, 2]
    arcs = ["", *list_directed_labels(LABELS)]
    assert [arcs[i] for i in tokens.arcs[0, 3]] == ["nsubj^-1", "dobj", "amod"]
    assert [arcs[i] for i in tokens.arcs[0, 1]] == ["amod", "", "amod"]
    assert tokens.links[0, 3].tolist() == [2, 4, 2]


def test_a_long_sentence_keeps_the_words_nearest_its_target():
    assert tokens_of(BURNED, width=3).offsets.tolist() == [[0, -1, 1]]


def test_an_unknown_label_is_no_arc():
    tokens = tokens_of(BURNED._replace(labels=["strange"] * 6))
    assert (tokens.arcs == NO_ARC).all()


@st.composite
def trees(draw):
    order = draw(st.permutations(range(6)))
    heads = {token: order[draw(st.integers(0, max(0, i - 1)))] for i, token in enumerate(order)}
    labels = draw(st.lists(st.sampled_from(LABELS), min_size=6, max_size=6))
    return Sentence(BURNED.words, [heads[token] for token in range(6)], labels)


@given(trees())
def test_the_ablation_sees_nothing_of_the_tree(tree):
    seen = (tokens_of(sentence, width=4, parse=False) for sentence in (tree, BURNED))
    assert all(map(torch.equal, *seen))


@given(trees(), trees())
def test_a_sentence_looks_the_same_whatever_stands_beside_it(tree, other):
    alone, among = tokens_of(tree), tokens_of(other, tree, other)
    assert all(torch.equal(a[0], b[1]) for a, b in zip(alone[1:], among[1:], strict=True))


def test_the_mean_context_by_hand():
    network = MeanContext(SPACE, window=5, threshold=4 / 81)
    sums = network.encode(tokens_of(BURNED, BURNED)).sum(0)
    expected = (np.array([1, 0]) / 4 + np.array([0, 1]) / 2 + np.array([2, 2])) / (7 / 4)
    assert network.mean_context(sums).tolist() == pytest.approx(expected)


@torch.no_grad()
def test_the_form_context_gate_by_hand():
    network = GatedFormContext(SPACE, ngram_dim=4, window=5, threshold=None)
    network.ngrams.choose(["wug", "wugs", "wugged"])
    network.ngrams.table.weight.normal_()
    network.gate.weight.zero_()
    network.gate.bias.fill_(np.log(3))
    sums = network.encode(tokens_of(BURNED))[None]
    spelled, unspelled = network.forms(["wug"]), network.forms([""])
    form, context = network.ngrams(spelled)[0], network.map(network.mean_context(sums))
    assert torch.allclose(network.decode(sums, spelled), 0.75 * context + 0.25 * form)
    assert torch.allclose(network.decode(sums, unspelled), context)
    assert torch.allclose(network.decode(0 * sums, spelled), form)


def test_dep_alacartes_loss_by_hand():
    """The word is not its own negative. Its cosine is 0.6, and the other word's 0.8."""
    network = DependencyALaCarte(temperature=0.5, closeness=2).network(SPACE)
    batch = Episodes(torch.tensor([0]), None, None, torch.tensor([0, 1]))
    loss = network.losses(torch.tensor([[[0.6, 0.8]]]), batch)
    assert loss.item() == pytest.approx(np.log(1 + np.exp(1.6 - 1.2)) + 2 * 0.4)


def test_relatives_share_a_stem_and_are_never_the_word_itself():
    words = ["table", "friend", "Unfriendly", "friendly", "unfriendly", "fried"]
    rows = Relatives(Vocabulary(words, np.ones(6), False, frozenset())).find("UNFRIENDLY")[:, 0]
    assert [words[row] for row in rows if row >= 0] == ["friendly", "friend", "fried"]


def test_relatives_by_ending_come_after_those_by_stem_with_the_longest_ending_first():
    words = ["media", "tachycardia", "concordia", "levocardia", "myocardia", "cardia", "lardia"]
    vocabulary = Vocabulary(words, np.ones(7), False, frozenset())
    plain = Relatives(vocabulary).find("levocardia")
    found = Relatives(vocabulary, endings=True).find("levocardia")
    assert (found[: len(plain)] == plain).all()
    by_ending = [words[row] for row in found[len(plain) :, 0] if row >= 0]
    assert by_ending == ["myocardia", "tachycardia", "lardia", "concordia"]
    codes = Relatives(Vocabulary(["211.9"], np.ones(1), False, frozenset()), endings=True)
    assert (codes.find("e11.9") == -1).all()


@pytest.fixture
def infer(learned_run):
    space = fsldep.load(learned_run)
    methods = {method.name: method for method in restore_methods(space)}

    def infer(name, word, *sentences):
        contexts = Contexts.build(
            Sentences.pack(sentences), [word] * len(sentences), space.vocabulary
        )
        return methods[name](
            space, contexts, episodes([range(len(sentences))], len(sentences)), [word]
        )[0]

    return infer


def about(word, topic=0):
    return toy.sentence(toy.random.Random(0), topic, word)


@pytest.mark.parametrize("name", LEARNED)
def test_each_method_ranks_held_out_words_in_a_trained_space(learned_run, name):
    """test_planted.py has the tests that an unfitted network fails."""
    assert metrics(learned_run)[f"{name}/heldout/4/median_rank"] < 16


@pytest.mark.parametrize("name", LEARNED)
def test_only_a_method_that_says_so_reads_the_spelling(infer, name):
    spelling = name in ("form_context", "dep_alacarte_spelling")
    same = np.array_equal(*(infer(name, word, about(word)) for word in ("passes", "violins")))
    assert same != spelling
    assert infer(name, "passes").any() == spelling
    assert (infer(name, "Blicket", about("Blicket")) == infer(name, "qqq", about("qqq"))).all()


@pytest.mark.parametrize("name", LEARNED)
def test_punctuation_and_capitals_make_no_difference(infer, name):
    words, heads, labels = sentence = about("wug")
    bare = Sentence([word.lower() for word in words[:-1]], heads[:-1], labels[:-1])
    assert np.array_equal(infer(name, "wug", sentence), infer(name, "wug", bare))


@pytest.mark.parametrize("name", LEARNED)
def test_only_dep_alacarte_reads_the_parse(infer, name):
    flat = about("wug")._replace(heads=[0] * 10)
    same = np.array_equal(infer(name, "wug", about("wug")), infer(name, "wug", flat))
    assert same != (name in ("dep_alacarte", "dep_alacarte_spelling"))


def test_an_empty_sentence_weighs_less_than_an_informative_one(infer):
    empty = Sentence(["the", "wug", "near", "a"], [1, 1, 1, 2], ["det", "root", "prep", "det"])
    both = infer("dep_alacarte", "wug", about("wug"), empty)
    assert both @ infer("dep_alacarte", "wug", about("wug")) > both @ infer(
        "dep_alacarte", "wug", empty
    )


@pytest.mark.slow
def test_a_fitted_method_works_without_lightning(learned_run):
    code = f"""
import sys; sys.modules["lightning"] = None
import fsldep, fsldep.fewshot.registry
space = fsldep.load({str(learned_run)!r})
words, sentences = space.heldout
contexts = fsldep.fewshot.Contexts.build(sentences, words[:1] * len(sentences), space.vocabulary)
print(sum(m.encode(space, contexts).any() for m in fsldep.fewshot.registry.restore_methods(space)))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == str(len(LEARNED)), done.stderr


@pytest.mark.parametrize("parse", [True, False])
def test_a_sentence_that_repeats_its_target_changes_no_other(parse):
    repeating = Sentence(["wug", "old"] * 4, [0] * 8, ["amod"] * 8)
    alone, among = (tokens_of(*each, parse=parse) for each in ([BURNED], [BURNED, repeating]))
    assert all(torch.equal(a[0], b[0]) for a, b in zip(alone[1:], among[1:], strict=True))


def test_a_sentences_own_words_can_be_negatives_too():
    """The sentence has all three words, whose cosines are 0.6, 0.8 and 1.4 / 2^0.5."""
    network = DependencyALaCarte(temperature=1, closeness=0, near_rivals=0.5).network(SPACE)
    batch = Episodes(torch.tensor([0]), tokens_of(BURNED), None, torch.tensor([0]))
    loss = network.losses(torch.tensor([[[0.6, 0.8]]]), batch)
    assert loss.item() == pytest.approx(np.log(1 + np.exp([0, 0.2, 1.4 / 2**0.5 - 0.6]).sum() / 2))


@torch.no_grad()
def test_an_anchor_holds_the_spelling_and_leaves_a_word_with_none_alone(learned_run):
    space, sentences = fsldep.load(learned_run), [about("horses", 1)] * 16
    anchored = "dep_alacarte_spelling"
    fitted = space.fits[anchored]
    space = space.with_fit(anchored, fitted._replace(settings=fitted.settings | {"anchor": 1}))
    loose = space.with_fit("loose", fitted._replace(settings=fitted.settings | {"anchor": 0}))
    alone = space.infer("horses", method=anchored).vector
    assert (
        space.infer("horses", sentences, anchored).vector @ alone
        > loose.infer("horses", sentences, "loose").vector @ alone
    )
    unspelled = [loose.infer("qqq", about("qqq"), name).vector for name in (anchored, "loose")]
    assert unspelled[0] == pytest.approx(unspelled[1], abs=1e-5)


def test_a_share_of_the_fitting_targets_get_arbitrary_names(learned_run):
    space, method = (
        fsldep.load(learned_run),
        DependencyALaCarte(spelling=True, fit={"renaming": 0.3}),
    )
    examples = TargetSentences(
        Store(store_folder(space.corpus)), space.vocabulary, [], method.schedule
    )
    batches, random = (
        EpisodeBatches(examples, space, method.network(space), 0),
        np.random.default_rng(0),
    )
    names = [
        name
        for _ in range(500)
        if (name := batches._draw_spelling(0, random)) not in ("", space.words[0])
    ]
    assert len(names) / 500 == pytest.approx(0.3, abs=0.06)
    assert {name.isalpha() for name in names} == {True, False}
    assert np.mean([name in space.words for name in names]) == pytest.approx(0.4, abs=0.12)
