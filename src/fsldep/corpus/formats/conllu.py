"""CoNLL-U, of which we read the columns ID, FORM, HEAD and DEPREL."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import TextIO

import numpy as np

from fsldep.core.sentence import MAX_SENTENCE_TOKENS, Sentence, Sentences
from fsldep.core.text import BYTE_ORDER_MARK, to_nfc
from fsldep.corpus import opening
from fsldep.corpus.formats.dialects import Dialect
from fsldep.corpus.formats.refused import refuse_by_start
from fsldep.errors import FsldepError

_PIECE_CHARACTERS = 2_000_000
_DIGITS = 40  # that are read of a number, since `int` refuses thousands
_FIRST_ID = re.compile(r"1|1-\d+|0\.\d+")
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # multiword ranges and empty nodes


def pieces(file: TextIO, name: object) -> Iterator[tuple[str, int]]:
    """Runs of whole sentences as CoNLL-U, each with the number of its first line."""
    dialect = None
    for text, line in _pieces(file, name):
        if line == 1 and not (dialect := Dialect.of(text)):
            _check_kind(text, name)
        yield dialect.as_conllu(text) if dialect else text, line


def _check_kind(text: str, name: object) -> None:
    """If it begins with no word 1, or has no row of ten columns, it is no broken CoNLL-U."""
    lines = enumerate(text.replace(BYTE_ORDER_MARK, "").split("\n"), 1)
    found = [(n, line.strip().split("\t")) for n, line in lines if line.strip()[:1] not in "#"]
    if found and not (_FIRST_ID.fullmatch(found[0][1][0]) and any(len(r) == 10 for _, r in found)):
        refuse_by_start(PurePath(str(name)), text.lstrip()[:8192])
        raise FsldepError(
            f"{name}, line {found[0][0]}: this is neither CoNLL-U, which has 10 columns and counts "
            "words from 1, nor another CoNLL format that fsldep reads. Convert it, or name its "
            "columns in a first line such as `# global.columns = ID FORM HEAD DEPREL`."
        )


def _pieces(file: TextIO, name: object) -> Iterator[tuple[str, int]]:
    rest, line = "", 1
    while more := file.read(_PIECE_CHARACTERS):
        text = rest + more
        if len(text) > opening.MAX_LINE and "\n" not in text:
            raise opening.too_long(name, line)
        # With no sentence start in so much text, pass it all on, for `read` to name the fault.
        cut = text.rfind("\n1\t") + 1 or text.rfind("\n1 ") + 1 or text.rfind("\n") + 1
        if len(more) < _PIECE_CHARACTERS:
            cut = len(text)
        yield text[:cut], line
        rest, line = text[cut:], line + text.count("\n", 0, cut)
    if rest:
        yield rest, line


def fault(name: object, line: int, cause: str) -> FsldepError:
    return FsldepError(f"{name}, line {line}: {cause}. Correct or remove that sentence.")


def rows(text: str, name: str, first_line: int = 1) -> Iterator[tuple[int, int, list[str]]]:
    """Each word's line, ID and columns. A sentence begins at ID 1, so blank lines do not matter."""
    last = 0
    for line, content in enumerate(to_nfc(text).split("\n"), first_line):
        fields = content.lstrip(BYTE_ORDER_MARK).strip().split("\t")
        if not fields[0] or fields[0][0] == "#":
            continue
        if len(fields) != 10:
            raise fault(name, line, f"CoNLL-U has 10 columns separated by tabs, not {len(fields)}")
        if not fields[0].isdecimal():
            if _NOT_A_WORD.fullmatch(fields[0]):
                continue
            raise fault(name, line, f"the ID {fields[0]!r} is not a number")
        position = int(fields[0][:_DIGITS])
        if position != 1 and position != last + 1:
            raise fault(name, line, f"the ID is {position}, where {last + 1} should follow")
        if position > MAX_SENTENCE_TOKENS:
            cause = f"the sentence is past the limit of {MAX_SENTENCE_TOKENS} tokens"
            raise fault(name, line, cause)
        last = position
        yield line, position, fields


def read(text: str, name: str, first_line: int = 1) -> Sentences:
    """Read and check parses."""
    return parses(rows(text, name, first_line), name)


def parses(word_rows: Iterable[tuple[int, int, list[str]]], name: str) -> Sentences:
    """The same from `rows`."""
    sentences: list[Sentence] = []
    words: list[str] = []
    heads: list[int] = []
    labels: list[str] = []
    lines: list[int] = []
    for line, position, fields in word_rows:
        if position == 1:
            words, heads, labels = [], [], []
            sentences.append(Sentence(words, heads, labels))
        if not lines and fields[6] == fields[7] == "_":
            raise FsldepError(
                f"{name}, line {line}: HEAD '_' with DEPREL '_' is not a parse. If the file has "
                "only tokens, parse it with `fsldep parse`, or give the plain text."
            )
        if not fields[6].isdecimal() or fields[7] == "_":
            raise fault(name, line, f"HEAD {fields[6]!r} with DEPREL {fields[7]!r} is not a parse")
        head = int(fields[6][:_DIGITS])
        if head == position and fields[7].lower() != "root":  # as spaCy marks a root
            raise fault(name, line, "the word is its own head, where a root has HEAD 0")
        words.append(fields[1])
        heads.append((head or position) - 1)
        labels.append(fields[7].lower())
        lines.append(line)

    start = 0
    for sentence in sentences:
        if (head := max(sentence.heads)) >= len(sentence.heads):
            line = lines[start + sentence.heads.index(head)]
            raise fault(
                name, line, f"HEAD is {head + 1} in a sentence of {len(sentence.heads)} words"
            )
        start += len(sentence.heads)
    packed = Sentences.pack(sentences)
    if len(cyclic := _never_reach_a_root(packed)):
        raise fault(name, lines[cyclic[0]], "the heads form a cycle")
    return packed


def _never_reach_a_root(sentences: Sentences) -> np.ndarray:
    ancestors = sentences.heads
    for _ in range(int(sentences.lengths.max(initial=0)).bit_length()):
        ancestors = ancestors[ancestors]
    return np.flatnonzero(sentences.tokens["head"][ancestors])
