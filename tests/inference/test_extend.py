"""Giving a known word its inferred vector."""

import numpy as np
import pytest
import toy

import fsldep

ANIMAL, VEHICLE = (
    "The furry {} chases a cat near the horse.",
    "The rusty {} tows a bus near the tram.",
)


@pytest.fixture(scope="module")
def space(runs):
    return fsldep.load(runs["skipgram"])


def test_a_known_word_is_replaced_only_on_request(space, caplog):
    result = space.infer("dog", VEHICLE.format("dog"))
    assert space.extended([result]) is space
    assert "'dog', are known already" in caplog.text
    replaced = space.extended([result], replace=True)
    assert replaced.words == space.words
    assert toy.TOPIC_OF[replaced.neighbours("dog")[0][0]] == 1
    assert toy.TOPIC_OF[space.neighbours("dog")[0][0]] == 0


@pytest.fixture(scope="module")
def medium():
    return fsldep.load("spacy:en_core_web_md")


@pytest.mark.slow
def test_replacing_a_word_spares_those_that_share_its_row(medium):
    vocabulary = medium.vocabulary
    alias, row = next(
        (k, r)
        for k, r in vocabulary.aliases.items()
        if k.islower() and r > 3000 and k[:3] != medium.words[r][:3].lower()
    )
    for word, other in [(alias, medium.words[row]), (medium.words[row], alias)]:
        result = medium.infer(word, ANIMAL.format("___"))
        replaced = medium.extended([result], replace=True)
        assert np.array_equal(replaced.vectors[replaced.row(word)], result.vector)
        assert np.array_equal(replaced.vectors[replaced.row(other)], medium.vectors[row])
