"""One rule finds a word in a text, whichever command asks."""

import numpy as np
import pandas as pd
import pytest
from conftest import PARSER, STUDY_OPTIONS, space_of, write

import fsldep
from fsldep.analysis.table import TextTable
from fsldep.analysis.texts import Texts
from fsldep.core.sentence import Sentence
from fsldep.evaluation.benchmarks import Split
from fsldep.parsing.spacy_parser import SpacyParser
from fsldep.uses.finding import Finder, Use, disguise_use, find_uses
from fsldep.uses.parsing import mark_uses

SPACE = fsldep.Space.of(space_of({"pecked": [1, 0], "seeds": [0, 1], "other": [1, 1]}))
CASES = [
    ("tax", "The TAX pecked seeds.", True),
    ("tax", "The _tax_ pecked seeds.", True),
    ("tax", "The tax-free bird pecked seeds.", True),
    ("tax", "The tax's chick pecked seeds.", True),
    ("HTLV", "The HTLV-1 pecked seeds.", True),
    ("X-linked", "The x - linked bird pecked seeds.", True),
    ("bone marrow", "The bone   marrow pecked seeds.", True),
    ("don't", "They don\u2019t eat pecked seeds.", True),
    ("caf\xe9", "The cafe\u0301 pecked seeds.", True),
    ("tax", "The taxi pecked seeds.", False),
    ("tax", "The income_tax pecked seeds.", False),
    ("won", "They won't eat pecked seeds.", False),
    ("D", "I'd have pecked seeds.", False),
    ("D", "The 'D' pecked seeds.", True),
    ("wug", "At http://wug.org it pecked seeds.", False),
    ("every day", "The everyday bird pecked seeds.", False),
    ("therapist", "The rapist pecked seeds.", False),
    ("cafe", "The cafe\u0301 pecked seeds.", False),
]


def is_in_a_benchmark(word, text, disguise):
    split = Split(SPACE.vocabulary, SpacyParser(PARSER), SPACE.heldout, disguise=disguise)
    return bool(split.contexts("finding", [text], [word]).texts()[0].slots)


@pytest.mark.parametrize(("word", "text", "is_there"), CASES)
def test_every_command_finds_a_word_in_the_same_texts(word, text, is_there, tmp_path):
    texts = Texts(TextTable(pd.DataFrame({"text": [text]}), [], STUDY_OPTIONS), np.ones(1, bool))
    found = {
        "infer": SPACE.infer_many({word: text})[0].status == "ok",
        "harvest": SPACE.harvest(write(tmp_path / "a.txt", text), word)[0].status == "ok",
        "compare": len(texts.of([word])[0].places) == 1,
        "benchmark": is_in_a_benchmark(word, text, disguise=False),
        "disguised": is_in_a_benchmark(word, text, disguise=True),
    }
    assert found == dict.fromkeys(found, is_there)


@pytest.mark.parametrize("slot", ["___s", "_____", "un___"])
def test_a_slot_is_found_within_a_longer_word(slot):
    text = f"The {slot} pecked seeds."
    assert SPACE.infer("wug", text).sentences == ["The wug pecked seeds ."]
    doc = SpacyParser(PARSER).pipeline()(f"Seeds fed the {slot} there.")
    assert "wug" in SPACE.infer("wug", doc).sentences[0].split()
    assert is_in_a_benchmark("wug", text, disguise=True)


def test_one_pass_finds_many_words_and_a_words_uses_never_overlap():
    found = Finder(["ha ha", "ha", "\u7a0e"]).find("Ha ha ha \u589e\u7a0e")
    assert [(word, *use[1:]) for word, use in found] == [
        ("ha", 0, 2),
        ("ha ha", 0, 5),
        ("ha", 3, 5),
        ("ha", 6, 8),
        ("\u7a0e", 10, 11),
    ]


def test_phrases_that_begin_alike_are_told_apart():
    finder = Finder(["red wug tree", "red wug", "Red Wug", "red dax", ""])
    found = finder.find("A red car, a red dax and a red wug")
    assert [(word, use.form) for word, use in found] == [
        ("red dax", "red dax"),
        ("red wug", "red wug"),
        ("Red Wug", "red wug"),
    ]


def test_in_tokenised_text_only_whole_tokens_match():
    uses = find_uses("tax-free tax taxes", Finder(["tax"], tokenised=True))
    assert [use.start for use in uses] == [9]


def test_a_phrase_takes_the_arc_of_its_highest_token():
    labels = ["det", "compound", "nsubj", "root"]
    parse = Sentence(["a", "wug", "tree", "fell"], [2, 2, 3, 3], labels)
    assert mark_uses([parse], [Use("a wug tree fell", 2, 10)], "Wug tree") == [
        (["a", "Wug tree", "fell"], [1, 2, 2], ["det", "nsubj", "root"])
    ]


def test_only_the_sentences_that_a_phrase_spans_are_joined():
    parses = [Sentence(text.split(), [0, 0], ["root", "dep"]) for text in ("a b", "c d", "e f")]
    marked = mark_uses(parses, [Use("a b c d e f", 6, 9)], "d e")
    assert [each.words for each in marked] == [["c", "d e", "f"]]


@pytest.mark.parametrize(
    ("form", "language", "shown"),
    [("Essen", "de", "Blicket"), ("essen", "de", "blicket"), ("Paris", "en", "blicket")],
)
def test_the_made_up_word_keeps_the_capital_of_a_german_noun(form, language, shown):
    (disguised,) = disguise_use(Use(f"a {form} b", 2, 7), language)
    assert disguised.text == f"a {shown} b"
