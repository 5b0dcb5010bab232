"""The spaCy component's vectors in a Doc that is copied, sliced or retokenised."""

import pickle

import numpy as np
import pytest
import spacy
from conftest import write
from spacy.tokens import Doc
from spacy.vectors import Vectors

WORDS = ["cat", "dog", "bus", "tram", "car"]
WIDE = np.eye(5, dtype=np.float32) + 1  # the pipeline's
NARROW = np.arange(1, 16, dtype=np.float32).reshape(5, 3) ** 2  # the component's own space


@pytest.fixture(params=["the pipeline's vectors", "a narrower space", "a space alone"])
def nlp(request, tmp_path):
    nlp, config = spacy.blank("en"), {"method": "additive"}
    if request.param != "a space alone":
        keys = [nlp.vocab.strings.add(word) for word in WORDS]
        nlp.vocab.vectors = Vectors(data=WIDE.copy(), keys=keys)
    if request.param != "the pipeline's vectors":
        rows = [" ".join([word, *map(str, row)]) for word, row in zip(WORDS, NARROW, strict=True)]
        config["space"] = str(write(tmp_path / "v.txt", "\n".join(rows)))
    nlp.add_pipe("fsldep", config=config)
    return nlp


def read(nlp, text):
    """A Doc with a parse, so that the component loads no parser."""
    words = text.split()
    labels = ["ROOT"] + ["dep"] * (len(words) - 1)
    return nlp(Doc(nlp.vocab, words, heads=[0] * len(words), deps=labels))


def known(nlp, word):
    return (NARROW if nlp.get_pipe("fsldep").source else WIDE)[WORDS.index(word)]


def vectors(tokens):
    return np.array([token.vector for token in tokens])


def merge(doc, start, end):
    with doc.retokenize() as retokeniser:
        retokeniser.merge(doc[start:end])


@pytest.mark.filterwarnings("ignore:.*W007")
@pytest.mark.parametrize("copy_user_data", [False, True])
def test_a_span_as_a_doc_keeps_its_vectors(nlp, copy_user_data):
    doc = read(nlp, "bus cat wug dog tram")
    span = doc[1:4]
    copy = span.as_doc(copy_user_data=copy_user_data)
    assert np.array_equal(vectors(copy), vectors(span))
    assert np.array_equal(copy[0].vector, known(nlp, "cat"))
    assert all(token.has_vector for token in copy) and copy.has_vector and copy[:1].has_vector
    assert copy.vector_norm == pytest.approx(span.vector_norm)
    assert copy.similarity(doc[0]) == pytest.approx(span.similarity(doc[0]))


def test_reading_a_spans_copy_again_leaves_the_whole_doc_alone(nlp):
    doc = read(nlp, "bus cat wug dog tram")
    before = vectors(doc)
    again = nlp(doc[2:4].as_doc(copy_user_data=True))
    assert not np.allclose(again[0].vector, before[2])
    assert np.array_equal(vectors(doc[:].as_doc()), before)


def test_joined_copies_of_spans_give_no_word_anothers_vector(nlp):
    doc = read(nlp, "bus cat wug dog car")
    parts = [doc[1:3].as_doc(copy_user_data=True), doc[4:].as_doc(copy_user_data=True)]
    joined = nlp.get_pipe("fsldep").restore(Doc.from_docs(parts))
    assert np.array_equal(vectors(joined), vectors(doc)[[1, 2, 4]])


def test_joined_docs_keep_their_own_vectors_for_the_same_new_word(nlp):
    docs = [read(nlp, "cat wug"), read(nlp, "tram wug")]
    joined = nlp.get_pipe("fsldep").restore(Doc.from_docs(docs))
    assert np.array_equal(vectors(joined), np.vstack([*map(vectors, docs)]))


@pytest.mark.parametrize("way", ["itself", "as_doc", "pickle"])
def test_a_merged_token_has_the_mean_of_its_parts(nlp, way):
    doc = read(nlp, "bus cat wug dog tram")
    expected = doc[1:3].vector
    doc = doc[:].as_doc() if way == "as_doc" else doc
    doc = pickle.loads(pickle.dumps(doc)) if way == "pickle" else doc
    assert doc.vector_norm > 0  # which spaCy remembers
    merge(doc, 1, 3)
    assert doc[1].vector == pytest.approx(expected)
    assert doc.vector_norm == pytest.approx(np.linalg.norm(doc.vector))


@pytest.mark.parametrize("nlp", ["a narrower space"], indirect=True)
def test_the_pipelines_own_table_gets_a_merged_token_as_without_the_component(nlp):
    merge(read(nlp, "bus cat dog"), 1, 3)
    assert nlp.vocab.get_vector("cat dog") == pytest.approx(WIDE[:2].mean(0))


def test_a_split_tokens_parts_have_their_own_vectors(nlp):
    doc = read(nlp, "bus cartram dog")
    with doc.retokenize() as retokeniser:
        retokeniser.split(doc[1], ["car", "tram"], heads=[doc[0], doc[0]])
    assert np.array_equal(vectors(doc), [known(nlp, token.text) for token in doc])


def test_a_doc_that_an_earlier_release_saved_is_restored(nlp):
    doc = nlp.make_doc("cat wug")
    for token in doc:
        token._.fsldep_vector = known(nlp, "bus")
    restored = nlp.get_pipe("fsldep").restore(doc)
    assert np.array_equal(restored[1].vector, known(nlp, "bus"))
