"""Books with wrapped lines, Markdown, and files that are no prose at all."""

import re
import textwrap

import pytest
from conftest import write

from fsldep import FsldepError
from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import read_corpus

SENTENCES = [
    "The keeper of the old lighthouse climbed the long stair each night before the light failed.",
    "Nobody in the village could remember a night on which the well-known lamp had stayed dark.",
    "When the fog came in from the sea, he rang a bell until the last of the boats had come home.",
    "Mr. Holm said that it was enough.",
]
PARAGRAPHS = [" ".join(SENTENCES[at:] + SENTENCES[:at]) for at in range(4)]


def read(folder, content, name="a.txt", format="auto"):
    return [text.strip() for text in read_corpus(write(folder / name, content), Reader(), format)]


@pytest.mark.parametrize("width", [40, 70, 100])
@pytest.mark.parametrize(("indent", "between"), [("", "\n\n"), ("    ", "\r\n\r\n")])
def test_wrapped_lines_are_joined(tmp_path, width, indent, between):
    book = between.join(textwrap.fill(each, width, initial_indent=indent) for each in PARAGRAPHS)
    assert read(tmp_path, book) == PARAGRAPHS
    assert len(read(tmp_path, book, format="lines")) > 2 * len(PARAGRAPHS)


@pytest.mark.parametrize("edit", [str, str.lower, lambda line: line.lower().rstrip(".")])
def test_a_sentence_on_each_line_stays_so(tmp_path, edit):
    lines = [edit(sentence) for sentence in SENTENCES * 5]
    assert read(tmp_path, "\n".join(lines)) == lines


def test_one_full_stop_does_not_make_a_book_of_captions(tmp_path):
    lines = [f"a small dog number {at} runs over the green grass" for at in range(30)]
    lines.insert(9, "it was very good. we liked it")
    assert read(tmp_path, "\n".join(lines)) == lines


def test_a_double_spaced_book_is_joined(tmp_path):
    book = "\n\n".join(textwrap.fill(each, 70) for each in PARAGRAPHS)
    assert read(tmp_path, book.replace("\n", "\n\n")) == PARAGRAPHS


def test_a_word_that_a_typesetter_divided_is_whole(tmp_path):
    book = "\n\n".join(textwrap.fill(each, 70) for each in PARAGRAPHS)
    divided = re.sub(r"\n(befo|the lig|reme)", r" \1-\n", book, count=1)
    assert divided != book
    assert read(tmp_path, divided) == PARAGRAPHS


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
def test_the_marks_of_markdown_are_not_words(tmp_path, name):
    page = (
        "# The *wug*\n\nA **wug** is a\n[bird](https://example.org/a).\n\n```\nx = 1\n```\n- One\n"
    )
    assert read(tmp_path, page, name) == ["The wug", "A wug is a bird.", "One"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("".join(f"w{at} 0.{at} -0.25 1.5\n" for at in range(30)), "numbers or code"),
        ("wug\ndax\nfep\n" * 20, "just one word"),
        ("id,body\n1,A wug sang.\n2,A dax fell.\n", "is a table"),
        ("\\documentclass{article}\n\\begin{document}\nA wug.", "LaTeX"),
        ("The/DT wug/NN saw/VBD a/DT big/JJ dax/NN ./. It/PRP", "word/TAG"),
        ("#!/bin/sh\necho a wug\n", "a program"),
    ],
)
def test_what_is_no_prose_is_refused_unless_the_user_insists(tmp_path, content, cause):
    with pytest.raises(FsldepError, match=f"{cause}.*--format text"):
        read(tmp_path, content)
    assert read(tmp_path, content, format="text")


def test_a_table_is_read_as_one_whatever_its_suffix(tmp_path):
    assert read(tmp_path, "id\ttext\n1\tA wug sang.\n2\tNA\n") == ["A wug sang."]
