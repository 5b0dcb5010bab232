"""Read CoNLL-U's columns ID, FORM, HEAD and DEPREL.

Other CoNLL formats with dependencies are first rewritten, line by line, as CoNLL-U.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple, Self, TextIO

import numpy as np

from fsldep.core.sentence import (
    MAX_SENTENCE_TOKENS,
    TOKEN,
    Sentence,
    Sentences,
    concatenate_ranges,
    intern,
)
from fsldep.core.text import BYTE_ORDER_MARK, to_nfc
from fsldep.corpus import opening
from fsldep.corpus.formats.refused import refuse_by_start
from fsldep.errors import FsldepError

_PIECE_CHARACTERS = 2_000_000
_DIGITS = 40  # of a number that are read, since `int` refuses one with thousands of digits
_FIRST_ID = re.compile(r"1|1-\d+|0\.\d+")
_NUMBER = re.compile(r"\d{1,9}")
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # multiword ranges and empty nodes
_START_CHARACTERS = 8192  # by which another format is recognised

_COLUMNS = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC"
_COLUMNS_BY_COUNT = {
    7: "ID FORM LEMMA XPOS NER HEAD DEPREL",  # CoreNLP's
    8: "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL",  # CoNLL-X without the projective columns
    10: _COLUMNS,  # and CoNLL-X
}
_COLUMNS_2009 = "ID FORM LEMMA PLEMMA XPOS PPOS FEATS PFEAT HEAD PHEAD DEPREL PDEPREL FILLPRED PRED"
_DECLARED = re.compile(r"^\ufeff?# *global\.columns *= *(.*)", re.MULTILINE)  # CoNLL-U Plus
_FIRST_WORD = re.compile(r"^[\ufeff ]*(?!\d+[-.]\d)[^#\s\ufeff].*", re.MULTILINE)
_NEEDED = {"ID", "FORM", "HEAD", "DEPREL"}


class Dialect(NamedTuple):
    """The columns of a CoNLL format, and what separates them."""

    columns: list[str]
    separator: str | None  # None stands for any spaces

    @classmethod
    def recognise(cls, start: str) -> Self | None:
        """Tell the dialect from a file's declaration or its first word. Return None unless that
        word has the ID 1, and a number where its head belongs."""
        if not (first := _FIRST_WORD.search(start)):
            return None
        separator = "\t" if "\t" in first[0] else None
        fields = first[0].strip().split(separator)
        if declared := _DECLARED.search(start):
            columns = declared[1].upper().split()
        elif len(fields) >= len(_COLUMNS_2009.split()):
            columns = _COLUMNS_2009.split()
        else:
            columns = _COLUMNS_BY_COUNT.get(len(fields), "").split()
        named = dict(zip(columns, fields, strict=False))
        head = named.get("PHEAD" if named.get("HEAD") == "_" else "HEAD", "")
        is_word = named.keys() >= _NEEDED and named["ID"] == "1" and head.isdecimal()
        return cls(columns, separator) if is_word else None

    def rewrite(self, text: str) -> str:
        """Return a text in this dialect as CoNLL-U."""
        if self == (_COLUMNS.split(), "\t"):
            return text
        return "\n".join(map(self._rewrite_line, text.split("\n")))

    def _rewrite_line(self, line: str) -> str:
        """Rewrite a word's line. One with too few or too many columns stays as it is, for the
        reader to refuse."""
        fields = line.lstrip("\ufeff").strip().split(self.separator)
        extra = len(fields) - len(self.columns)  # CoNLL-2009 has one for each predicate
        if extra < 0 or (extra and "PRED" not in self.columns) or fields[0].startswith("#"):
            return line
        named = dict(zip(self.columns, fields, strict=False))
        if named["HEAD"] == "_" and "PHEAD" in named:  # a parser's output
            named |= {"HEAD": named["PHEAD"], "DEPREL": named["PDEPREL"], "XPOS": named["PPOS"]}
        return "\t".join(named.get(name, "_") for name in _COLUMNS.split())


def read_pieces(file: TextIO, name: object) -> Iterator[tuple[str, int]]:
    """Yield runs of whole sentences as CoNLL-U, each with the number of its first line."""
    dialect = None
    for text, line in _cut_at_sentences(file, name):
        if line == 1:
            dialect = Dialect.recognise(text)
            if not dialect:
                _refuse_other_format(text, name)
        yield dialect.rewrite(text) if dialect else text, line


def _refuse_other_format(text: str, name: object) -> None:
    """Refuse a file that does not begin with word 1, or has no row of ten columns. It is another
    format, and not CoNLL-U with a broken line."""
    lines = enumerate(text.replace(BYTE_ORDER_MARK, "").split("\n"), 1)
    rows = {n: line.strip().split("\t") for n, line in lines if line.strip()[:1] not in ("", "#")}
    if not rows:
        return
    first = min(rows)
    if not (_FIRST_ID.fullmatch(rows[first][0]) and any(len(row) == 10 for row in rows.values())):
        refuse_by_start(PurePath(str(name)), text.lstrip()[:_START_CHARACTERS])
        raise FsldepError(
            f"{name}, line {first}: this is neither CoNLL-U, which has 10 columns and counts "
            "words from 1, nor another CoNLL format that fsldep reads. Convert it, or name its "
            "columns in a first line such as `# global.columns = ID FORM HEAD DEPREL`."
        )


def _cut_at_sentences(file: TextIO, name: object) -> Iterator[tuple[str, int]]:
    """Cut a file before lines with the ID 1. Each piece comes with the number of its first line."""
    rest, line = "", 1
    while more := file.read(_PIECE_CHARACTERS):
        text = rest + more
        if len(text) > opening.MAX_LINE and "\n" not in text:
            raise opening.line_too_long(name, line)
        # With no sentence start in so much text, pass it all on, for `read` to name the fault.
        cut = text.rfind("\n1\t") + 1 or text.rfind("\n1 ") + 1 or text.rfind("\n") + 1
        if len(more) < _PIECE_CHARACTERS:
            cut = len(text)
        yield text[:cut], line
        rest, line = text[cut:], line + text.count("\n", 0, cut)
    if rest:
        yield rest, line


def bad_sentence(name: object, line: int, cause: str) -> FsldepError:
    return FsldepError(f"{name}, line {line}: {cause}. Correct or remove that sentence.")


def read_rows(text: str, name: str, first_line: int = 1) -> Iterator[tuple[int, int, list[str]]]:
    """Yield each word's line, ID and columns. A sentence begins at ID 1, so blank lines do not
    matter."""
    last = 0
    for line, content in enumerate(to_nfc(text).split("\n"), first_line):
        fields = content.lstrip(BYTE_ORDER_MARK).strip().split("\t")
        if not fields[0] or fields[0][0] == "#":
            continue
        if len(fields) != 10:
            cause = f"CoNLL-U has 10 columns separated by tabs, not {len(fields)}"
            raise bad_sentence(name, line, cause)
        if not fields[0].isdecimal():
            if _NOT_A_WORD.fullmatch(fields[0]):
                continue
            raise bad_sentence(name, line, f"the ID {fields[0]!r} is not a number")
        position = int(fields[0][:_DIGITS])
        if position != 1 and position != last + 1:
            raise bad_sentence(name, line, f"the ID is {position}, where {last + 1} should follow")
        if position > MAX_SENTENCE_TOKENS:
            cause = f"the sentence is past the limit of {MAX_SENTENCE_TOKENS} tokens"
            raise bad_sentence(name, line, cause)
        last = position
        yield line, position, fields


def read(text: str, name: str, first_line: int = 1) -> Sentences:
    """Read the parses in a piece of CoNLL-U, and check that they are trees."""
    return _read_columns(text) or build_parses(read_rows(text, name, first_line), name)


def _read_columns(text: str) -> Sentences | None:
    """Read well-formed CoNLL-U a column at a time, which is several times as fast as by rows.

    For anything else it returns None. The reader of rows then mends that, or names its line.
    """
    import pyarrow as pa
    from pyarrow import compute, csv

    def encode(name: str) -> tuple[np.ndarray, list[str]]:
        column = table[name].combine_chunks().dictionary_encode()
        return np.asarray(column.indices), column.dictionary.to_pylist()

    def read_numbers(name: str) -> np.ndarray:
        """Give -1 for a multiword range or an empty node, and -2 for any other non-number."""
        indices, cells = encode(name)
        others = [-1 if _NOT_A_WORD.fullmatch(cell) else -2 for cell in cells]
        numbers = [
            int(c) if _NUMBER.fullmatch(c) else o for c, o in zip(cells, others, strict=True)
        ]
        return np.array(numbers, np.int64)[indices]

    if "\r" in text:  # at which Arrow would end a line
        return None
    wanted = dict.fromkeys([*_NEEDED, "MISC"], pa.string())
    try:
        table = csv.read_csv(
            pa.py_buffer(to_nfc(text).encode()),
            csv.ReadOptions(column_names=_COLUMNS.split(), use_threads=False),
            csv.ParseOptions(
                delimiter="\t",
                quote_char=False,
                invalid_row_handler=lambda row: "skip" if row.text[:1] == "#" else "error",
            ),
            csv.ConvertOptions(column_types=wanted, include_columns=[*wanted], check_utf8=False),
        )
    except (pa.ArrowInvalid, UnicodeError):
        return None
    if (
        not len(table)
        or compute.index(compute.utf8_trim_whitespace(table["MISC"]), "").as_py() >= 0
    ):
        return None
    ids = read_numbers("ID")
    if (ids == -1).any():
        table, ids = table.filter(ids != -1), ids[ids != -1]
    starts = np.append(np.flatnonzero(ids == 1), len(ids))
    lengths = np.diff(starts)
    if not np.array_equal(ids, concatenate_ranges(np.ones_like(lengths), lengths)):
        return None

    heads = read_numbers("HEAD")
    words, names = encode("FORM")
    labels, spellings = encode("DEPREL")
    is_root = np.array([label.lower() == "root" for label in spellings], bool)[labels]
    is_wrong = (heads < 0) | (heads > np.repeat(lengths, lengths)) | ((heads == ids) & ~is_root)
    if is_wrong.any() or "_" in spellings or lengths.max(initial=0) > MAX_SENTENCE_TOKENS:
        return None
    label_ids: dict[str, int] = {}
    tokens = np.empty(len(ids), TOKEN)
    tokens["word"] = words
    tokens["head"] = np.where(heads == 0, 0, heads - ids)
    tokens["label"] = intern(map(str.lower, spellings), label_ids)[labels]
    parses = Sentences(tokens, starts, names, list(label_ids))
    return None if len(_find_cyclic_tokens(parses)) else parses


def build_parses(word_rows: Iterable[tuple[int, int, list[str]]], name: str) -> Sentences:
    """Make parses of the rows from `read_rows`, and check that they are trees."""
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
            raise bad_sentence(
                name, line, f"HEAD {fields[6]!r} with DEPREL {fields[7]!r} is not a parse"
            )
        head = int(fields[6][:_DIGITS])
        if head == position and fields[7].lower() != "root":  # as spaCy marks a root
            raise bad_sentence(name, line, "the word is its own head, where a root has HEAD 0")
        words.append(fields[1])
        heads.append((head or position) - 1)
        labels.append(fields[7].lower())
        lines.append(line)

    start = 0
    for sentence in sentences:
        if (head := max(sentence.heads)) >= len(sentence.heads):
            line = lines[start + sentence.heads.index(head)]
            raise bad_sentence(
                name, line, f"HEAD is {head + 1} in a sentence of {len(sentence.heads)} words"
            )
        start += len(sentence.heads)
    packed = Sentences.pack(sentences)
    if len(cyclic := _find_cyclic_tokens(packed)):
        raise bad_sentence(name, lines[cyclic[0]], "the heads form a cycle")
    return packed


def _find_cyclic_tokens(sentences: Sentences) -> np.ndarray:
    """Return the tokens whose heads never lead to a root. Each step doubles the distance
    climbed."""
    ancestors = sentences.heads
    for _ in range(int(sentences.lengths.max(initial=0)).bit_length()):
        ancestors = ancestors[ancestors]
    return np.flatnonzero(sentences.tokens["head"][ancestors])
