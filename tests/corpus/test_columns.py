"""The columnar reader of CoNLL-U gives what the reader of rows does, or leaves the text to it."""

import toy
from hypothesis import given, settings
from hypothesis import strategies as st

from fsldep import FsldepError
from fsldep.corpus.formats import conllu

LINES = toy.to_conllu(toy.corpus(3)).split("\n")
CELLS = ["", " ", "_", "0", "1", "2", "3", "99", "-1", "1-2", "2.1", "9" * 30, "ROOT", "e\u0301"]
CELLS += ['"', "#", "a b", "\ufeff1", "\r", "\t", "\n", "\u0663", "NA", "null"]
RANGE = "\t".join(["1-2", "du", *"_" * 8])
EDITS = st.tuples(st.integers(0, len(LINES) - 1), st.integers(0, 9), st.sampled_from(CELLS))


def outcome(read):
    try:
        found = read()
    except FsldepError as error:
        return str(error)
    return found.words, found.labels, found.tokens.tolist(), found.starts.tolist()


@settings(max_examples=600)
@given(edits=st.lists(EDITS, max_size=2))
def test_any_edit_gives_the_same_parses_or_the_same_error(edits):
    rows = [line.split("\t") for line in LINES]
    for line, column, cell in edits:
        rows[line][column % len(rows[line])] = cell
    text = "\n".join(map("\t".join, rows))
    by_rows = outcome(lambda: conllu.build_parses(conllu.read_rows(text, "file"), "file"))
    assert outcome(lambda: conllu.read(text, "file")) == by_rows


def test_a_treebanks_comments_ranges_and_quotes_need_no_reader_of_rows(monkeypatch):
    monkeypatch.delattr(conllu, "read_rows")
    parses = [each._replace(words=['"', "NA", *each.words[2:]]) for each in toy.sentences(2)]
    text = "".join(f'# text = "\n{RANGE}\n{toy.to_conllu([each])}' for each in parses)
    assert list(conllu.read(text, "file")) == parses
