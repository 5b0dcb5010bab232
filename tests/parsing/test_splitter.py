"""Tokens and sentences by rules, which must be spaCy's own."""

import string
from functools import cache, partial

import pytest
from conftest import PARSER
from hypothesis import given
from hypothesis import strategies as st

from fsldep.parsing import splitter
from fsldep.parsing.interface import find_parser
from fsldep.parsing.languages import make_blank_pipeline, make_quick_pipeline
from fsldep.parsing.splitter import Splitter

CHUNKS = 'wug Wugs, don\'t (e.g. U.S. well-known "so" 3.5km? ... end. Yes! ) $5 EE. UU. 猫。 a/b'
CHUNKS += " cannot Im km www.wug.org/a-b"
TEXTS = st.lists(st.lists(st.sampled_from(CHUNKS.split()), max_size=12).map(" ".join), max_size=5)


@cache
def ours_and_spacys(language):
    nlp = make_blank_pipeline(language)
    nlp.add_pipe("sentencizer")
    return Splitter(partial(make_quick_pipeline, language)), nlp


def sentences(split):
    return [each.words for each in split.to_sentences()]


@pytest.mark.parametrize("language", ["en", "es", "zh"])
@given(texts=TEXTS)
def test_tokens_and_sentences_are_those_of_spacy(language, texts):
    ours, nlp = ours_and_spacys(language)
    expected = [[[token.text for token in span] for span in doc.sents] for doc in nlp.pipe(texts)]
    split = ours.split(texts)
    assert sentences(split) == [each for own in expected for each in own]
    assert split.sentence_counts == [*map(len, expected)]


@given(word=st.text(string.ascii_letters, min_size=1, max_size=6))
def test_no_english_pattern_matches_in_plain_letters(word):
    tokeniser = ours_and_spacys("en")[1].tokenizer
    searches = [tokeniser.prefix_search, tokeniser.suffix_search, tokeniser.url_match]
    assert not any(search(word) for search in searches) and not tokeniser.find_infix(word)


def test_it_forgets_chunks_and_goes_on_alike(monkeypatch):
    monkeypatch.setattr(splitter, "_KEPT_CHUNKS", 3)
    ours = Splitter(partial(make_blank_pipeline, "en"))
    first = sentences(ours.split([CHUNKS]))
    assert sentences(ours.split(["One more."])) == [["One", "more", "."]]
    assert "wug" not in ours._tokens
    assert sentences(ours.split([CHUNKS])) == first


def test_text_without_punctuation_is_cut_into_sentences_that_a_fit_can_use():
    split = ours_and_spacys("en")[0].split(["Short. " + "wug " * 1000, "dax " * 200])
    assert [*map(len, sentences(split))] == [2, *[40] * 25, 200]
    assert split.sentence_counts == [26, 1]


def test_a_pipelines_own_tokeniser_is_used(tmp_path):
    nlp = make_blank_pipeline("en")
    nlp.tokenizer.add_special_case("wug-like", [{"ORTH": "wug-like"}])
    nlp.to_disk(tmp_path)
    text = ["A wug-like bird."]
    assert find_parser(str(tmp_path)).split_text(text)[0].words == ["A", "wug-like", "bird", "."]
    assert find_parser(PARSER).split_text(text)[0].words == ["A", "wug", "-", "like", "bird", "."]
