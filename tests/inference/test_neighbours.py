"""A result's neighbours, and its warning of two senses."""

import dataclasses

import numpy as np
import pytest
import toy
from conftest import space_of

import fsldep
from fsldep.core.vocabulary import Vocabulary


@pytest.fixture(scope="module")
def space(runs):
    return fsldep.load(runs["skipgram"])


CASED = {"Cat": [1, 0], "cat": [9, 1], "it": [8, 1], "Dog": [7, 1], "dog": [6, 1], "mat": [0, 1]}


def test_neighbours_are_distinct_words_that_could_stand_in_the_slot():
    vocabulary = Vocabulary([*CASED], np.ones(6), False, frozenset(["it"]))
    space = fsldep.Space.of(dataclasses.replace(space_of(CASED), vocabulary=vocabulary))
    assert [*dict(space.neighbours("cat"))] == ["Dog", "mat"]
    assert [*dict(space.neighbours([1, 0], 2))] == ["Cat", "Dog"]
    assert len(space.neighbours("cat", raw=True)) == 5
    result = space.infer("wug", "A wug saw a cat.", fsldep.fewshot.Additive(negatives=0))
    assert [*dict(result.neighbours())] == ["Dog", "mat"]
    assert [*dict(result.neighbours(2, raw=True))] == ["cat", "it"]
    with pytest.raises(fsldep.FsldepError, match="vector of 2 finite numbers"):
        space.neighbours([1, 2, 3])


def test_a_sentences_words_are_passed_over_however_many_they_are():
    vectors = {f"w{chr(97 + i // 26)}{chr(97 + i % 26)}": [1, i / 400] for i in range(400)}
    space, words = fsldep.Space.of(space_of(vectors)), [*vectors]
    parse = toy.Sentence(["wug", *words[:-2]], [0] * 399, ["dep"] * 399)
    result = space.infer("wug", parse, fsldep.fewshot.Additive(negatives=0))
    assert [*dict(result.neighbours())] == words[-2:]


def test_two_senses_are_pointed_out(space):
    rng = toy.random.Random(1)  # with which no sentence is a copy of another
    one, two = ([toy.sentence(rng, t, "wug") for t in topics] for topics in ([0] * 6, [0, 1] * 3))
    assert not space.infer("wug", one).message
    assert "two senses: 1, 3, 5 against 2, 4, 6" in space.infer("wug", two).message


@pytest.mark.parametrize(
    ("language", "expected"),
    [("de", ["essen", "gründen", "Hausarzt"]), ("en", ["hausarzt", "essen", "gründen"])],
)
def test_a_german_noun_comes_with_its_capital_and_a_verb_without(language, expected):
    """The noun "Essen" is near but hardly commoner, and "Gründen" is commoner but far."""
    counts = {"hausarzt": 1, "essen": 30, "gründen": 2, "Hausarzt": 20, "Essen": 60, "Gründen": 50}
    space = space_of(
        {word: [1, 9 if word == "Gründen" else at / 9] for at, word in enumerate(counts)}
    )
    vocabulary = Vocabulary([*counts], np.array([*counts.values()]), False, frozenset())
    space = dataclasses.replace(space, vocabulary=vocabulary, language=language)
    assert [*dict(space.neighbours([1, 0]))] == expected
    assert [*dict(space.neighbours([1, 0], raw=True))] == [*counts]


def test_a_word_with_a_stray_hyphen_gives_way_to_its_proper_form():
    counts = {"Wagen-": 1, "Kut\xadsche": 1, "-isch": 1, "Wagen": 20, "Kutsche": 20}
    space = space_of({str(at): [1, at / 9] for at in range(len(counts))})
    vocabulary = Vocabulary([*counts], np.array([*counts.values()]), False, frozenset())
    space = dataclasses.replace(space, vocabulary=vocabulary, language="de")
    assert [*dict(space.neighbours([1, 0]))] == ["-isch", "Wagen", "Kutsche"]
    assert "Wagen-" not in dict(space.neighbours("Wagen"))
