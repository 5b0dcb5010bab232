"""What the parser is given grows with the input, and no faster. benchmarks/growth.py times it."""

import itertools

import pytest
import spacy
from conftest import write

import fsldep
from fsldep.inference.passages import MAX_TOKENS
from fsldep.parsing.interface import MAX_WORD, split_paragraphs
from fsldep.parsing.spacy_parser import SpacyParser

WORDS = ["zq" + "".join(letters) for letters in itertools.product("abcdefghij", repeat=2)]


@pytest.fixture
def space(runs):
    return fsldep.load(runs["skipgram"])


@pytest.fixture
def parsed(monkeypatch):
    texts, parse = [], SpacyParser.parse_each
    monkeypatch.setattr(
        SpacyParser, "parse_each", lambda self, t: texts.extend(t) or parse(self, t)
    )
    return texts


@pytest.mark.parametrize("end", [".", ""])
def test_harvest_parses_a_transcript_in_short_parts_and_counts_once(space, parsed, tmp_path, end):
    line = " ".join(f"the {word} chases a cat{end}" for word in WORDS)
    results = space.harvest(path := write(tmp_path / "a.txt", line), min_count=1)
    assert sorted((each.word, each.status) for each in results) == [(word, "ok") for word in WORDS]
    assert sum(map(len, parsed)) < 2 * len(line)
    assert max(len(text.split()) for text in parsed) <= MAX_TOKENS
    assert not space.harvest(path, min_count=2)
    assert all(each.status == "ok" for each in space.harvest(path, [f"{w} chases" for w in WORDS]))


def test_words_that_share_a_text_share_its_parse(space, parsed):
    text = "The zqa chases a zqb near the horse."
    assert [each.status for each in space.infer_many({"zqa": text, "zqb": text})] == ["ok"] * 2
    assert parsed == [text]


def test_the_component_reads_only_near_each_word(runs, parsed):
    nlp = spacy.blank("en")
    nlp.add_pipe("fsldep", config={"space": str(runs["skipgram"])})
    assert nlp("a cat bites " * 300 + "the wug")[-1].has_vector
    assert 0 < len(parsed[0].split()) <= MAX_TOKENS


@pytest.mark.parametrize("sign", ["!", "(", "'s", "\U0001f600"])
def test_the_tokeniser_gets_no_long_run_of_signs(sign):
    (text,) = split_paragraphs(line := "A wug" + sign * 5000)
    assert max(map(len, text.split())) <= MAX_WORD
    assert text.replace(" ", "") == line.replace(" ", "")


def test_max_sentences_holds_where_the_parser_finds_several_in_a_passage(space, tmp_path):
    path = write(tmp_path / "a.txt", "The wug bit a cat. the wug chased a horse.\n" * 8)
    assert len(space.harvest(path, ["wug"], max_sentences=12)[0].sentences) == 12
