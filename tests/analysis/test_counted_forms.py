"""The forms and letter cases that `compare` and `change` count, and what they say of those."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import space_of

import fsldep

NOUN, VERB, FIRST = "Er hat die Macht dazu", "Er macht es dazu", "Macht es dazu"
SPACE = fsldep.Space.of(space_of({"dazu": [1, 0], "es": [0, 1], "hat": [1, 1]}))


def study(texts, words, language="de", **options):
    """Run `change` on some texts, each of which is there so many times in both periods."""
    repeated = [text for text, count in texts.items() for _ in range(count)]
    rows = [(wave, f"{text} . {wave} {at}") for wave in "ab" for at, text in enumerate(repeated)]
    table = pd.DataFrame(rows, columns=["wave", "text"])
    space = replace(SPACE, language=language)
    return space.change(table, words, by="wave", matrix=np.eye(2), tokenised=True, **options)


def count_uses(*arguments, **options):
    """Give each word's uses in one period."""
    return (study(*arguments, **options).set_index("word").uses // 2).to_dict()


@pytest.mark.parametrize(
    ("language", "word", "uses"),
    [("de", "Macht", 5), ("de", "macht", 8), ("de", "Mach*", 8), ("en", "Macht", 8)],
)
def test_a_german_noun_is_not_its_twin_in_lower_case(language, word, uses):
    assert count_uses({NOUN: 5, VERB: 3}, [word], language) == {word: uses}


def test_the_uses_that_are_left_out_are_told(caplog):
    found = study({NOUN: 5, VERB: 3}, ["Macht"])
    note = "6 use(s) are left out, such as 'macht'"
    assert note in caplog.text
    assert note in " ".join(found.attrs["design"])
    assert "noun" not in " ".join(study({NOUN: 5}, ["Macht"]).attrs["design"])


def test_a_sentences_first_word_is_taken_for_the_commoner_twin():
    assert count_uses({NOUN: 5, VERB: 3, FIRST: 2}, ["Macht"]) == {"Macht": 7}
    assert count_uses({NOUN: 5, VERB: 6, FIRST: 2}, ["Macht"]) == {"Macht": 5}


def test_a_word_that_mostly_has_a_capital_to_open_a_sentence_is_no_noun():
    assert count_uses({NOUN: 1, VERB: 3, FIRST: 4}, ["Macht"]) == {"Macht": 8}
    assert count_uses({VERB: 3}, ["Macht"]) == {"Macht": 3}


def test_a_text_in_lower_case_does_not_tell_the_twins_apart():
    texts = {NOUN: 5, VERB: 3, "die SPD hat die macht dazu": 4}
    assert count_uses(texts, ["Macht"]) == {"Macht": 9}


def test_both_twins_may_be_listed():
    assert count_uses({NOUN: 5, VERB: 3}, ["Macht", "macht"]) == {"Macht": 5, "macht": 8}
    assert count_uses({NOUN: 5, VERB: 3}, ["Macht", "macht"], "en") == {"Macht": 8}


def test_a_noun_is_ranked_only_if_its_own_uses_reach_min_count():
    texts = {NOUN: 5, VERB: 3, "hat dazu es": 3}
    assert "Macht" in count_uses(texts, None, min_count=10)
    assert "Macht" not in count_uses(texts, None, min_count=12)


def test_the_inflections_that_count_are_listed_in_either_spelling_of_a_sharp_s():
    texts = {"Das Schloß dazu": 4, "Die Schlösser dazu": 3, "Das Schloss dazu": 1}
    design = study(texts, ["Schloss"], inflections=True).attrs["design"]
    assert "'Schloss' is there as Schloß (8), Schlösser (6), Schloss (2)." in design


def test_a_hint_about_a_missing_word_stays_with_the_results():
    design = study({NOUN: 5, "Die Häuser dazu": 3}, ["Macht", "Haus"]).attrs["design"]
    assert "'Haus' is there as 'Häuser'" in " ".join(design)
