"""A word is found in each kind of input, however its text was typeset or cut into tokens."""

from conftest import PARSER

from fsldep.parsing.spacy_parser import SpacyParser
from fsldep.uses.finding import Finder, Use, find_uses
from fsldep.uses.requests import Request, parse_requests


def find(word, given):
    options = {"language": None, "workers": 1, "check_parser": lambda: None}
    (examples,) = parse_requests([Request(word, given)], SpacyParser(PARSER), **options)
    return [" ".join(parse.words) for parse in examples.parses]


def test_a_marked_use_is_kept_if_its_word_has_a_curly_apostrophe():
    word = "wug\u2019a"
    assert find(word, Use("The bird sang.", 4, 8)) == [f"The {word} sang ."]


def test_a_docs_token_is_found_where_no_space_sets_it_off():
    doc = SpacyParser(PARSER).pipeline()("He took 5mg daily.")
    assert find("mg", doc) == ["He took 5 mg daily ."]
    assert find("5mg", doc) == ["He took 5mg daily ."]


def test_a_token_is_found_however_it_is_typeset():
    word = "o\u2019clock"
    assert find_uses(f"at six {word}", Finder([word], tokenised=True))
