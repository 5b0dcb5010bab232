"""What must hold for any input."""

import io
import unicodedata

import numpy as np
import pytest
import toy
from hypothesis import assume, given
from hypothesis import strategies as st

from fsldep import FsldepError
from fsldep.core.sentence import Sentence
from fsldep.corpus.formats import conllu, wiki
from fsldep.space.formats import word2vec

letters = st.characters(categories=["L", "N", "P", "S"], exclude_characters="⌊⌋¦")
words = st.text(letters, min_size=1, max_size=6).map(lambda w: unicodedata.normalize("NFC", w))


@st.composite
def parses(draw):
    order = draw(st.permutations(range(draw(st.integers(1, 8)))))
    heads = dict.fromkeys(order, order[0])
    heads |= {token: draw(st.sampled_from(order[:i])) for i, token in enumerate(order) if i}
    forms = [draw(words | st.just("a b")) for _ in order]
    labels = [draw(st.sampled_from(["obj", "nmod:poss"])) for _ in order]
    return Sentence(forms, [heads[token] for token in sorted(order)], labels)


@given(st.lists(parses(), max_size=5), st.sampled_from(["\n", "\r\n"]), st.integers(400, 900))
def test_conllu_gives_back_any_trees_however_it_is_cut(trees, ending, size):
    file = io.StringIO(toy.to_conllu(trees).replace("\n", ending), newline=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(conllu, "_PIECE_CHARACTERS", size)
        pieces = list(conllu.read_pieces(file, "name"))
    assert [parse for text, line in pieces for parse in conllu.read(text, "name", line)] == trees


@given(parses(), st.data())
def test_damaged_conllu_gives_trees_or_names_a_line(tree, data):
    text = toy.to_conllu([tree])
    at = data.draw(st.integers(0, len(text)))
    text = text[:at] + data.draw(st.text("0129\t\n_#-.²٣", max_size=3)) + text[at + 1 :]
    try:
        found = conllu.read(text, "name")
    except FsldepError as error:
        assert str(error).startswith("name, line ")
    else:
        heads = found.heads
        for _ in heads:
            heads = found.heads[heads]
        assert (found.heads[heads] == heads).all()


def element(parts):
    kind, children, attributes = parts
    markup = "".join(markup for markup, _ in children) + "".join(f"¦{a}" for a, _ in attributes)
    return f"⌊{kind}{markup}{kind}⌋", "" if kind in "δ=" else "".join(t for _, t in children)


markups = st.recursive(
    words.filter(lambda word: "mg" not in word).map(lambda word: (word, word)),
    lambda inner: st.tuples(
        st.sampled_from(">/#λδ="), st.lists(inner, max_size=3), st.lists(inner, max_size=2)
    ).map(element),
    max_leaves=8,
)


@given(st.lists(markups, max_size=3))
def test_gml_shows_the_text_and_nothing_else(pairs):
    assert wiki.strip_gml("".join(markup for markup, _ in pairs)) == "".join(t for _, t in pairs)


@given(st.text("⌊⌋¦λ=> a", max_size=20))
def test_broken_gml_invents_nothing(markup):
    rest = iter(markup)
    assert all(character in rest for character in wiki.strip_gml(markup))


numbers = st.floats(allow_nan=False, allow_infinity=False, width=32)
tables = st.integers(1, 4).flatmap(
    lambda dim: st.dictionaries(
        words, st.lists(numbers, min_size=dim, max_size=dim).filter(any), min_size=1, max_size=5
    )
)


@given(tables, st.booleans())
def test_any_vectors_survive_word2vecs_formats(tmp_path_factory, table, binary):
    path, rows = tmp_path_factory.getbasetemp() / "vectors", np.array([*table.values()], "f4")
    path.write_bytes(
        b"".join(word2vec.encode(zip(table, rows, strict=True), *rows.shape, binary=binary))
    )
    read = word2vec.read_binary if binary else word2vec.read_text
    assume(any(map(str.isalpha, table)))  # a file with no plain word is refused
    space = read(path, None).space(model="", parser="", language="xx")
    assert np.array_equal(space.vectors[space.vocabulary.ids(table)], rows)


@given(st.text("ab 012.e-\n\t", max_size=30))
def test_any_text_gives_finite_vectors_or_a_clear_error(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "vectors").write_text(text)
    try:
        space = word2vec.read_text(path, None).space(model="", parser="", language="xx")
    except FsldepError as error:
        assert str(path) in str(error)
    else:
        assert np.isfinite(space.vectors).all()
        assert len(space.words) == len(space.vectors) > 0
