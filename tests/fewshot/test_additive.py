import dataclasses

import numpy as np
import pytest
from conftest import LEARNED, METHODS, config, poison, space_of
from scipy.linalg import fractional_matrix_power

import fsldep
from fsldep.core.sentence import Sentence, Sentences
from fsldep.core.vocabulary import compute_noise_distribution
from fsldep.fewshot import Additive, Contexts, DependencyAdditive, MatrixAdditive, episodes
from fsldep.fewshot.additive import compute_window_weights
from fsldep.runtime.config import build
from fsldep.space import unit

OFF = {"threshold": None, "window": None, "negatives": 0, "vectors": "target", "pooling": "sum"}
PRINTED_PATHS = {"max_path": None, "renormalise": False, "decay": 0}

# wug <-nsubj- burned -dobj-> town
BURNED = Sentence(
    ["The", "Wug", ",", "burned", "town"],
    [1, 3, 3, 3, 3],
    ["det", "nsubj", "punct", "root", "dobj"],
)
VECTORS = {"the": [9, 9], "burned": [1, 0], "town": [0, 1]}
A, B = np.array([[1, 2], [0, 1]]), np.array([[0, 1], [3, 0]])  # AB is not BA
UNUSED = np.full((2, 2), 7)
SPACE = space_of(
    VECTORS,
    counts=[81, 16, 1],
    stop_words=["the"],
    labels=["dobj", "nsubj"],
    matrices=[B, UNUSED, UNUSED, A],  # dobj, dobj^-1, nsubj, nsubj^-1
    context_vectors=[[9, 9], [2, 0], [0, 5]],
)


def infer(method, *sentences, space=SPACE, word="wug"):
    contexts = Contexts.build(Sentences.pack(sentences), [word] * len(sentences), space.vocabulary)
    return method(space, contexts, episodes([range(len(sentences))], len(sentences)), [word])[0]


def test_equation_3():
    weights = SPACE.vocabulary.subsampling_weights(4 / 98)
    assert weights == pytest.approx([2 / 9, 1 / 2, 1])


def test_equation_4():
    assert compute_window_weights(np.array([1, 2, 5, 6, 9]), 5) == pytest.approx(
        [1, 0.8, 0.2, 0, 0]
    )


def test_equation_5():
    assert compute_noise_distribution(SPACE.vocabulary.counts) == pytest.approx(
        [27 / 36, 8 / 36, 1 / 36]
    )


def test_equations_6_and_7():
    mean = np.array([27 * 9 + 8, 27 * 9 + 1]) / 36
    expected = 0.5 * 1 * ([1, 0] - 2 * mean) + 1 * 0.8 * ([0, 1] - 2 * mean)
    method = Additive(**OFF | {"threshold": 4 / 98, "window": 5, "negatives": 2})
    assert infer(method, BURNED) == pytest.approx(expected)


def test_equation_7s_mean_is_over_the_other_words_when_the_target_is_known():
    mean = np.array([27 * 9, 27 * 9 + 1]) / 28
    method = Additive(**OFF | {"negatives": 2})
    assert infer(method, BURNED, word="burned") == pytest.approx([0, 1] - 2 * mean)


def test_equation_8():
    assert infer(DependencyAdditive(floor=1, **OFF), BURNED) == pytest.approx([2, 1.5])
    assert infer(DependencyAdditive(floor=3, **OFF), BURNED) == pytest.approx([4, 3.5])


def test_equation_10():
    expected = A @ [1, 0] + A @ B @ [0, 1]
    assert infer(MatrixAdditive(**PRINTED_PATHS, **OFF), BURNED) == pytest.approx(expected)


def test_equation_10_takes_the_mean_away_before_the_matrices():
    mean = np.array([27 * 9 + 8, 27 * 9 + 1]) / 36
    method = MatrixAdditive(**PRINTED_PATHS, **OFF | {"negatives": 1})
    assert infer(method, BURNED) == pytest.approx(A @ ([1, 0] - mean) + A @ B @ ([0, 1] - mean))


def test_a_cased_space_still_masks_the_target_in_any_case():
    cased = dataclasses.replace(SPACE.vocabulary, words=["Wug", "burned", "town"], lowercase=False)
    contexts = Contexts.build(Sentences.pack([BURNED]), ["wug"], cased)
    assert contexts.words.tolist() == [-1, -1, -1, 1, 2]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"max_path": 1}, [1, 0]),
        ({"decay": 1}, [1.5, 0]),
        ({"vectors": "both"}, [2, 0, 7, 0]),
    ],
)
def test_options_of_equation_10(change, expected):
    assert infer(MatrixAdditive(**PRINTED_PATHS | OFF | change), BURNED) == pytest.approx(expected)


def test_renormalising_keeps_each_words_length():
    grown = dataclasses.replace(SPACE, matrices=10 * SPACE.matrices)
    method = MatrixAdditive(**PRINTED_PATHS | OFF | {"renormalise": True})
    assert infer(method, BURNED, space=grown) == pytest.approx([2, 0])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, [2, 2]),
        ({"pooling": "mean"}, [0.5, 0.5]),
        ({"vectors": "context"}, [4, 10]),
        ({"vectors": "both"}, [2, 2, 4, 10]),
    ],
)
def test_vectors_and_pooling(change, expected):
    assert infer(Additive(**OFF | change), BURNED, BURNED) == pytest.approx(expected)


def test_distances_go_to_the_nearest_occurrence_in_the_same_sentence():
    chain = Sentence(["wug", "a", "b", "c", "WUG"], [0, 0, 1, 2, 3], ["dep"] * 5)
    lacking = Sentence(["a", "b"], [0, 0], ["dep"] * 2)
    contexts = Contexts.build(Sentences.pack([chain, lacking]), ["wug"] * 2, SPACE.vocabulary)
    assert contexts.text_distance.tolist() == [0, 1, 2, 1, 0, -1, -1]
    assert contexts.tree_distance.tolist() == [0, 1, 2, 1, 0, -1, -1]


@pytest.mark.parametrize(
    "method",
    [
        Additive(**OFF | {"window": 1}),
        DependencyAdditive(floor=0, **OFF),
        MatrixAdditive(**OFF, max_path=1, renormalise=True, decay=1),
    ],
)
def test_a_sentence_with_no_slot_counts_without_position_weights(method):
    assert infer(method, BURNED, word="dax") == pytest.approx([1, 1])


@pytest.fixture(params=METHODS + LEARNED)
def method(request):
    return build(config(f"fewshot={request.param}").fewshot[request.param])


@pytest.fixture
def trained(learned_run):
    return fsldep.load(learned_run)


def test_a_targets_stored_vector_is_never_read(method, trained):
    word, sentences = trained.heldout.words[0], list(trained.heldout.sentences)[:4]
    poisoned = poison(trained, [word])
    expected = infer(method, *sentences, space=trained, word=word)
    assert expected.any()
    assert np.array_equal(infer(method, *sentences, space=poisoned, word=word), expected)


def test_a_batch_gives_what_each_word_gives_alone(method, trained):
    words, sentences = trained.heldout
    contexts = Contexts.build(sentences, np.repeat(words, 4).tolist(), trained.vocabulary)
    groups = np.arange(len(sentences)).reshape(-1, 4)
    batched = method(trained, contexts, episodes(groups, len(sentences)), words)
    for word, group, vector in zip(words, groups, batched, strict=True):
        alone = infer(method, *(sentences[i] for i in group), space=trained, word=word)
        assert vector == pytest.approx(alone, abs=1e-5)


def test_no_known_context_word_gives_zero_unless_spelling_is_read(method, trained):
    words = [",", "passes", "zzz"] if method.name in LEARNED else ["the", "passes", "zzz"]
    unknown = Sentence(words, [1, 1, 1], ["det", "root", "dep"])
    assert infer(method, unknown, space=trained, word="passes").any() == method.spelling


@pytest.fixture(scope="module")
def imported():
    """Another tool's vectors, which vary far more along their first axis."""
    vectors = np.random.default_rng(0).normal(size=(400, 3)) * [5, 1, 1]
    named = {"burned": [1, 1, 0]} | {f"w{row}": each for row, each in enumerate(vectors)}
    return dataclasses.replace(space_of(named, context_vectors=[*named.values()]), corpus="")


def test_a_sum_of_another_tools_vectors_is_whitened(imported):
    common = unit(imported.vectors[::2]).astype(float)
    expected = [1, 1, 0] @ fractional_matrix_power(np.cov(common.T), -0.5)
    assert unit(infer(Additive(**OFF), BURNED, space=imported)) == pytest.approx(unit(expected))
    small = dataclasses.replace(space_of({"burned": [1, 1, 0], "w": [9, 0, 1]}), corpus="")
    for space, settings in [
        (imported, {"whiten_sum": False}),
        (imported, {"vectors": "context"}),
        (dataclasses.replace(imported, corpus="ours"), {}),
        (small, {}),
    ]:
        assert infer(Additive(**OFF | settings), BURNED, space=space) == pytest.approx([1, 1, 0])
    with pytest.raises(fsldep.FsldepError, match="needs vectors=target"):
        Additive(whiten_sum=True, vectors="both")


@pytest.mark.parametrize("word", ["w0", "w1"])
def test_whitening_a_sum_does_not_read_the_targets_vector(imported, word):
    sentence = BURNED._replace(words=["The", word, ",", "burned", "town"])
    spaces = imported, poison(imported, [word])
    clean, poisoned = (infer(Additive(), sentence, space=each, word=word) for each in spaces)
    assert (clean == poisoned).all()
