"""The transition system, the networks and the two decoders."""

from collections import Counter

import numpy as np
import pytest
import torch
import toy
from hypothesis import given
from hypothesis import strategies as st
from test_properties import parses

from fsldep.core.sentence import Sentence, Sentences, find_tree_paths
from fsldep.parsing.neural import networks, transitions
from fsldep.parsing.neural.model import decode_on_gpu
from fsldep.parsing.neural.networks import list_affixes, make_windows
from fsldep.parsing.neural.training import ParserBatches, build_parser_model, score_parser
from fsldep.parsing.neural.treebank import Treebank, find_tag_ids

COMBINATIONS = ("concatenate", "sum", "average", "weighted")


def treebank_of(sentences):
    packed = Sentences.pack(sentences)
    tags = [(label.upper(), "_") for label in packed.labels]
    return Treebank(packed, packed.tokens["label"].astype(int), tags)


TREEBANK = treebank_of(toy.sentences(30))


def untrained(combine="concatenate", pretrained=None, treebank=TREEBANK):
    torch.manual_seed(0)
    tagger = {"hidden": 16, "window": 2, "combine": combine}
    return build_parser_model(
        treebank, "en", {"dim": 8, "tagger": tagger, "parser": {"hidden": 16}}, pretrained
    )


def test_the_oracle_and_its_features_by_hand():
    # He has good control . (Chen and Manning's Figure 2), where 5 is no token.
    seen, moves = transitions.run_oracle(
        np.array([0, 5]), np.array([1, 1, 3, 1, 1]), np.array([0, 9, 1, 2, 3])
    )
    nsubj, amod, dobj, punct = 1 + 2 * 0, 1 + 2 * 1, 2 + 2 * 2, 2 + 2 * 3
    assert moves.tolist() == [nsubj, transitions.SHIFT, amod, dobj, punct]
    stack, buffer, of_top, of_second = np.split(seen[3], [3, 6, 12])
    assert (stack.tolist(), buffer.tolist()) == ([3, 1, 5], [4, 5, 5])
    assert (of_top.tolist(), of_second.tolist()) == ([2, 5, 5, 5, 5, 5], [0, 5, 5, 5, 5, 5])


def test_a_crossing_arc_is_lifted_to_its_grandparent():
    # A hearing is scheduled on it: "on" moves from "hearing" to "scheduled".
    lifted = transitions.make_projective(np.array([0, 6]), np.array([1, 3, 3, 3, 1, 4]))
    assert lifted.tolist() == [1, 3, 3, 3, 3, 4]


@given(st.lists(parses(), min_size=1, max_size=3))
def test_the_oracles_moves_rebuild_any_tree_once_it_is_lifted(trees):
    packed = Sentences.pack(trees)
    wanted, size = transitions.make_projective(packed.starts, packed.heads), len(packed.tokens)
    labels = packed.tokens["label"].astype(np.int64)
    moves = iter(transitions.run_oracle(packed.starts, wanted, labels)[1])
    links, heads, found = transitions.make_links(size), np.arange(size), labels.copy()
    for following, end in zip(packed.starts, packed.starts[1:], strict=False):
        top = size
        for _ in range(2 * (end - following) - 1):
            move = transitions.SHIFT if links[transitions.BELOW, top] == size else next(moves)
            top, following = transitions.apply_move(move, links, heads, found, top, following)
    assert (heads.tolist(), found.tolist()) == (wanted.tolist(), labels.tolist())
    assert np.array_equal(transitions.make_projective(packed.starts, wanted), wanted)


def test_the_hidden_layer_cubes_the_concatenated_embeddings():
    network = untrained().network
    words, tags, labels = (torch.randint(5, (1, count)) for count in (18, 18, 12))
    parts = network.words(words), network.tags(tags), network.labels(labels)
    x = torch.cat([part.flatten() for part in parts])
    expected = network.output((network.hidden.weight @ x + network.hidden.bias) ** 3)
    torch.testing.assert_close(network(words, tags, labels)[0], expected)


@pytest.mark.parametrize("frequent", [0, 20, 1000])
def test_both_decoders_give_the_same_single_trees(monkeypatch, frequent):
    monkeypatch.setattr(networks, "FREQUENT_WORDS", frequent)
    model, random = untrained(), np.random.default_rng(0)
    model.network.hidden.weight.data *= 3
    model.network.output.bias.data[transitions.SHIFT] += 0.5
    names = [*TREEBANK.sentences.words, "unknown", "Wörds"]
    starts = np.cumsum([0, 1, 2, 9, 40, 1, 17])
    words = random.integers(len(names), size=starts[-1])
    found = model.analyse(words, names, starts)

    ids = model.lexicon.encode(names)[np.append(words, -1), 0]
    arrays = ids, np.append(found.tags, len(model.tags)), starts
    heads, labels = decode_on_gpu(model.network, *map(torch.from_numpy, arrays))
    assert heads.tolist() == found.sentences.heads.tolist()
    assert labels.tolist() == found.sentences.tokens["label"].tolist()
    assert len(set(labels.tolist())) > 4
    for parse in found.sentences:
        roots = np.array(parse.heads) == np.arange(len(parse.heads))
        assert roots.sum() == parse.labels.count("root") == 1
        assert find_tree_paths(np.array(parse.heads), roots).distance.min() == 0


def test_a_window_stays_in_its_sentence():
    found = make_windows(np.array([10, 11, 12]), np.array([0, 2, 3]), 1, no_token=-1)
    assert found.tolist() == [[10, -1, 11], [11, 10, -1], [12, -1, -1]]


@pytest.mark.parametrize(
    ("combine", "expected"),
    [
        ("concatenate", [1, 2, 3, 4, 7]),
        ("sum", [1, 16]),
        ("average", [1, 4]),
        ("weighted", [1, 11]),
    ],
)
def test_ways_to_combine_by_hand(combine, expected):
    tagger = untrained(combine).tagger
    if combine == "weighted":
        tagger.weights.data[:, 0] = torch.tensor([2, 0, 0, 1])
    assert (
        tagger.combine_window(torch.tensor([1.0, 2, 3, 4, 7])[None, :, None])[0].tolist()
        == expected
    )


@pytest.mark.parametrize("combine", COMBINATIONS)
def test_precomputed_tagging_equals_the_network(combine):
    model, sentences = untrained(combine), TREEBANK.sentences
    for parameter in model.tagger.parameters():
        parameter.data.normal_()
    rows = torch.from_numpy(model.lexicon.encode(sentences.words))
    around = torch.from_numpy(
        make_windows(sentences.tokens["word"], sentences.starts, 2, len(rows) - 1)
    )
    tags = model.tagger.tag(rows, around)
    assert tags.tolist() == model.tagger(rows[around]).argmax(1).tolist()
    assert len(tags.unique()) > 1


def test_an_unknown_pair_of_tags_falls_back_on_either_half():
    known = [("NOUN", "NN"), ("NOUN", "NNS"), ("_", "VB")]
    given = [("NOUN", "NNS"), ("X", "NNS"), ("NOUN", "_"), ("VERB", "VB"), ("X", "_"), ("_", "FW")]
    assert find_tag_ids(given, known).tolist() == [1, 1, 0, 2, 3, 3]


def test_affixes_and_shape():
    assert list_affixes("Über-42") == [
        "1>0",
        "2>00",
        "3>-00",
        "4>r-00",
        "1<ü",
        "2<üb",
        "3<übe",
        "=Xx-d",
    ]


def test_pretrained_words_keep_their_likeness_even_if_the_treebank_lacks_them():
    vectors = np.random.default_rng(0).normal(size=(40, 30)).astype(np.float32)
    vectors[1] = vectors[0]
    model = untrained(pretrained=(["dog", "Hound", *(f"w{'x' * n}" for n in range(38))], vectors))
    ids = torch.from_numpy(model.lexicon.encode(["dog", "hound", "wx"])[:-1, 0])
    dog, hound, other = torch.nn.functional.normalize(model.network.words(ids))
    assert dog @ hound > 0.95 > 0.8 > dog @ other


def test_an_epoch_holds_each_configuration_once(monkeypatch):
    monkeypatch.setattr("fsldep.parsing.neural.training._CHUNK_TOKENS", 70)
    examples = ParserBatches(TREEBANK, untrained(), batch_size=32, seed=0)
    batches = list(examples)
    assert len(batches) == len(examples) > 5
    moves = transitions.run_oracle(
        TREEBANK.sentences.starts, TREEBANK.sentences.heads, examples.labels
    )[1]
    assert Counter(torch.cat([batch[-1] for batch in batches]).tolist()) == Counter(moves.tolist())


def test_scores_by_hand(monkeypatch):
    gold = treebank_of([Sentence(["a", "b", "c", "new"], [1, 1, 1, 1], ["x", "root", "x", "x:y"])])
    found = treebank_of([Sentence(["a", "b", "c", "new"], [2, 1, 1, 1], ["x", "root", "x", "x"])])
    model = untrained(treebank=gold)
    monkeypatch.setattr(model, "analyse", lambda *given: found)
    result = score_parser(model, gold, gold_tags=True, subsets={"unknown": {"a", "b"}})
    assert result == {"uas": 75, "las": 50, "las_unknown": 50, "unknown_tokens": 2}
