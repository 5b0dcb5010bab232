"""A space that travels to another machine, or into a spaCy pipeline."""

import shutil

import numpy as np
import pytest
import spacy
from conftest import PARSER, command, write
from gensim.models import KeyedVectors

import fsldep

ANIMAL, VEHICLE = (
    "The furry {} chases a cat near the horse.",
    "The rusty {} tows a bus near the tram.",
)


@pytest.fixture(scope="module")
def space(runs):
    return fsldep.load(runs["skipgram"])


def test_a_space_carries_a_parser_that_is_a_folder(runs, tmp_path):
    spacy.load(PARSER).to_disk(tmp_path / "mine")
    space = fsldep.load(runs["skipgram"], parser=str(tmp_path / "mine"))
    expected = space.infer("wug", ANIMAL.format("wug")).vector
    space.save(tmp_path / "saved")
    shutil.rmtree(tmp_path / "mine")
    moved = (tmp_path / "saved").rename(tmp_path / "elsewhere")
    assert str(tmp_path) not in (moved / "space.json").read_text()
    assert np.array_equal(fsldep.load(moved).infer("wug", ANIMAL.format("wug")).vector, expected)


@pytest.fixture(scope="module")
def medium():
    return fsldep.load("spacy:en_core_web_md")


@pytest.mark.slow
def test_terms_work_in_the_users_own_pipeline(medium, tmp_path):
    terms = ["Q-linked", "wug marrow", "Zorvomegaly"]
    results = medium.infer_many(
        {
            term: text.format(term)
            for term, text in zip(terms, [ANIMAL, VEHICLE, "{} is a disease."], strict=True)
        }
    )
    medium.extended(results).export(tmp_path / "out", "spacy")
    before, after = spacy.load("en_core_web_md"), spacy.load(tmp_path / "out")
    text = "Ada Lovelace wrote to Charles Babbage from London in 1843."
    then, now = (
        [(t.tag_, t.dep_, t.ent_type_, *t.vector) for t in nlp(text)] for nlp in (before, after)
    )
    assert then == now
    doc = after("A Q-linked (wug marrow) zorvomegaly.")
    for term, result in zip(["Q-linked", "wug marrow", "zorvomegaly"], results, strict=True):
        span = doc.char_span(start := doc.text.index(term), start + len(term))
        assert np.array_equal(span.vector, result.vector)


def test_a_new_term_keeps_its_vector_before_a_full_stop(space, tmp_path):
    terms = ["WUG7A", "WUG-T", "Q-linked", "Mr", "Z.Q.", "Z.Q"]
    results = space.infer_many({term: ANIMAL.format(term) for term in terms})
    space.extended(results).export(tmp_path / "out", "spacy")
    nlp = spacy.load(tmp_path / "out")
    for result in results[:3]:
        _, token, stop, _ = nlp(f"See {result.word}. Then")
        assert (token.text, stop.text) == (result.word, ".")
        assert np.array_equal(token.vector, result.vector)
    for abbreviation in ("Mr.", "Z.Q."):  # of which one has a rule, and the other a vector
        assert nlp(f"{abbreviation} Smith")[0].text == abbreviation


@pytest.mark.slow
def test_a_pipeline_with_other_vectors_is_refused_and_one_with_none_is_extended(space, tmp_path):
    with pytest.raises(fsldep.FsldepError, match="has other vectors"):
        space.export(tmp_path / "a", "spacy", pipeline="en_core_web_md")
    space.export(tmp_path / "b", "spacy", pipeline=PARSER)
    (token,) = spacy.load(tmp_path / "b")("dog")
    assert (token.tag_, token.vector.tolist()) == ("NN", space.vectors[space.row("dog")].tolist())


def test_an_export_reports_what_it_wrote(tmp_path, capsys):
    rows = [f"{word} {at + 1} 1 0" for at, word in enumerate(["Paris", "cat", "horse"])]
    space = fsldep.load(write(tmp_path / "vectors.txt", "\n".join(rows)))
    space.extended(space.infer("Wug", ANIMAL.format("Wug"))).save(tmp_path / "space")
    command("export", tmp_path / "space", tmp_path / "out.kv")
    keys = KeyedVectors.load(str(tmp_path / "out.kv")).index_to_key
    assert keys[3:] == ["Wug", "wug"]
    assert "Wrote 5 vectors" in capsys.readouterr().out
