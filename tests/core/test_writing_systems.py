"""Words are words in every script and typeface."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import spacy
import toy
from conftest import config, corpus_of, space_of, write
from hypothesis import given
from hypothesis import strategies as st

import fsldep
from fsldep.core.sentence import Sentence
from fsldep.core.text import fold_text
from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.readers import Reader
from fsldep.corpus.settings import DataSettings
from fsldep.corpus.sources import read_corpus
from fsldep.corpus.training import TrainingCorpus
from fsldep.migrations import choose_word_rules
from fsldep.parsing.languages import guess_language, list_stop_words
from fsldep.runtime.config import read_settings
from fsldep.runtime.corpus import CorpusPlan
from fsldep.uses.files import read_requests

PLAIN = """The wug isn't the king's "first" government."""
TYPESET = [
    "The wug isn\u2019t the king\u2019s \u201cfirst\u201d government.",
    """The wug isn\u02bct the king's "\ufb01rst" govern\xadment.""",
    """\ufeffThe \u200ewug\u200e isn't the \uff4bing's "fir\u017ft" govern\u200bment.""",
    """The \U0001d430\U0001d42e\U0001d420 isn't\xa0the king's "first" government\u2060.""",
]
KNOWN = ["n't", "king", "'s", "first", "government", "is", "the"]
CAT, DRINKS, MILK = "बिल्ली", "पीती", "दूध"


def space_with(words, **changes):
    vectors = np.random.default_rng(0).normal(size=(len(words), 8))
    space = space_of(dict(zip(words, vectors, strict=True)))
    return fsldep.Space.of(replace(space, **changes))


def flat(words):
    return Sentence(words, [0] * len(words), ["root"] + ["dep"] * (len(words) - 1))


@pytest.mark.parametrize("text", TYPESET)
def test_typesetting_changes_no_vector_and_makes_no_new_word(text, tmp_path):
    space = space_with(KNOWN)
    assert np.array_equal(space.infer("wug", text).vector, space.infer("wug", PLAIN).vector)
    assert [r.word for r in space.harvest(write(tmp_path / "a", text), min_count=1)] == ["wug"]


def test_a_space_stored_with_typeset_words_finds_them_either_way():
    old = space_with(["n\u2019t", "king", "\u2019s", "\ufb01rst", "govern\xadment", "is", "the"])
    expected = space_with(KNOWN).infer("wug", PLAIN).vector
    assert np.array_equal(old.infer("wug", TYPESET[0]).vector, expected)
    both = space_with(["first", "\ufb01rst"])
    assert [both.row("first"), both.row("\ufb01rst")] == [0, 1]


def test_a_parse_and_a_word_may_be_typeset_too():
    space = space_with(KNOWN)
    result = space.infer("o\u2019wug", flat(["o'wug", "\ufb01rst"]))
    assert (result.word, result.sentences) == ("o\u2019wug", ["o\u2019wug first"])
    assert space.extended([result]).row("o'wug") == len(KNOWN)


def test_a_vocabulary_merges_typeset_forms_but_for_a_run_of_the_first_release(tmp_path):
    corpus = corpus_of(tmp_path, [flat(["first", "first", "\ufb01rst"])], min_count=2)
    assert Vocabulary.build(
        [("\u0640", 1), ("a", 1)], min_count=1, lowercase=True, stop_words=[]
    ).words == ["a"]
    assert (corpus.vocabulary.counts.tolist(), corpus.rows.tolist()) == ([3], [0, 0])
    rules = choose_word_rules({"folded words": False})
    old = TrainingCorpus(corpus.store, min_count=2, lowercase=True, heldout_words=0, rules=rules)
    assert (old.vocabulary.counts.tolist(), old.rows.tolist()) == ([2], [0, -1])


@given(st.text())
def test_folding_twice_is_folding_once(text):
    assert fold_text(fold_text(text)) == fold_text(text)


@pytest.mark.parametrize(
    "word", ["m\xb2", "\u0645\u06cc\u200c\u0631\u0648\u0645", "Hawai\u02bbi", CAT]
)
def test_signs_with_a_meaning_stay(word):
    assert fold_text(word) == word


@pytest.mark.parametrize("word", [CAT, "பூனை", "বিড়াল", "قِطَّة", "חָתוּל"])
@pytest.mark.parametrize("parsed", [False, True])
def test_harvest_keeps_vowel_signs_in_their_word(tmp_path, word, parsed):
    words = [word, MILK, DRINKS, "।"]
    text = toy.to_conllu([flat(words)] * 2) if parsed else " ".join(words * 2)
    for listed in (None, [word]):
        (found,) = space_with([MILK, DRINKS]).harvest(
            write(tmp_path / "a", text), listed, min_count=2
        )
        assert (found.word, found.status, len(found.sentences)) == (fold_text(word), "ok", 2)


def test_words_with_vowel_signs_are_held_out(tmp_path):
    words = [f"{letter}ि" for letter in "कखगघचछजझ"]
    assert corpus_of(tmp_path, [flat(words)] * 400, heldout_words=2).heldout.words


def test_chinese_is_cut_by_its_own_tokeniser(tmp_path):
    nlp = spacy.blank("zh")  # which makes a token of each character
    nlp.add_pipe("parser").add_label("dep")
    nlp.initialize()
    nlp.to_disk(tmp_path / "zh")
    space = space_with([*"我的在喝牛奶"], parser=str(tmp_path / "zh"))
    path = write(tmp_path / "a.txt", "我的小猫在喝牛奶。我在喝牛奶。\n标题\n")
    assert space.harvest(path, ["小猫"])[0].status != "word_not_found"
    assert {r.word for r in space.harvest(path, min_count=1)} == {*"小猫标题"}
    assert list(read_corpus(path, Reader(min_words=8))) == ["我的小猫在喝牛奶。我在喝牛奶。"]


def test_harvest_proposes_no_half_of_a_contraction(tmp_path):
    path = write(tmp_path / "a", "The wug won't, the king can\u2019t.")
    assert [r.word for r in space_with(KNOWN).harvest(path, min_count=1)] == ["wug"]


@pytest.mark.parametrize(("language", "wiki"), [("nb", "no"), ("nn", "nn"), ("pt-BR", "pt")])
def test_wikipedia_is_found_by_its_own_code(language, wiki):
    data = read_settings(
        config("data=wikipedia", f"data.language={language}"), DataSettings, "data"
    )
    assert CorpusPlan(data).source().subset == f"20231101.{wiki}"


def test_norwegian_is_found_by_spacys_code():
    assert guess_language(Path("no_bokmaal-ud-dev.conllu")) == "nb"
    assert list_stop_words("no") == list_stop_words("nb")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.conllu", "# id = 1\n" + toy.to_conllu(toy.corpus(2))),
        ("a.conllu", toy.to_conllu(toy.corpus(2))),
        ("a.txt", "Wugs bite.\n"),
        ("a.jsonl", '{"text": "Wugs bite."}\n'),
        ("a.gml", "[1] |Wugs bite.\n"),
    ],
    ids=range(5),
)
def test_files_that_were_joined_with_their_byte_order_marks(tmp_path, name, text):
    joined = list(read_corpus(write(tmp_path / name, f"\ufeff{text}" * 2), Reader()))
    assert joined == list(read_corpus(write(tmp_path / name, text * 2), Reader()))


def test_inputs_that_were_joined(tmp_path):
    path = write(tmp_path / "a.tsv", "\ufeffword\tsentence\nwug\tWugs.\n" * 2 + "\ufeffwug\tMore.")
    assert [each[:2] for each in read_requests(path)] == [("wug", ["Wugs.", "Wugs.", "More."])]
