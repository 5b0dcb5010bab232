"""Read and write CoNLL-U with its tags, which a parser learns from and predicts."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from fsldep.core.sentence import Sentence, Sentences
from fsldep.core.text import BYTE_ORDER_MARK, to_nfc
from fsldep.corpus.folders import find_files
from fsldep.corpus.formats import conllu
from fsldep.corpus.opening import open_text
from fsldep.errors import FsldepError
from fsldep.parsing.neural.treebank import Tag, Treebank

MAX_TREE = 1000  # tokens in a sentence to learn from; lifting its arcs takes cubic time


def read_treebank(path: Path, encoding: str, key: str) -> Treebank:
    """Read a file or a folder, in which every sentence must be one tree and every word have a tag.
    Errors name the setting `key`."""
    parts, tags = [], []
    tag_ids: dict[Tag, int] = {}
    for name in find_files(path, f"Set {key} to"):
        with open_text(name, encoding) as file:
            for text, first_line in conllu.read_pieces(file, name):
                rows = list(conllu.read_rows(text, str(name), first_line))
                parts.append(conllu.build_parses(rows, str(name)))
                _check_trees(rows, name)
                for line, _, fields in rows:
                    tags.append(tag_ids.setdefault(read_tag(fields, name, line), len(tag_ids)))
    if not tags:
        raise FsldepError(f"{path}, line 1: there are no trees. Set {key} to a CoNLL-U treebank.")
    return Treebank(Sentences.join(parts), np.array(tags), list(tag_ids))


def _check_trees(rows: list[tuple[int, int, list[str]]], name: Path) -> None:
    """Refuse a sentence that a parser cannot learn from: one with two roots, or a very long one."""
    roots = 0
    for line, position, fields in rows:
        if position == 1:
            roots = 0
        if int(fields[6]) in (0, position):
            roots += 1
        if roots > 1:
            raise conllu.bad_sentence(name, line, "the sentence has a second root")
        if position > MAX_TREE:
            cause = f"the sentence is past a treebank's limit of {MAX_TREE} tokens"
            raise conllu.bad_sentence(name, line, cause)


def read_tag(fields: list[str], name: object, line: int) -> Tag:
    """Return a word's UPOS and XPOS, of which it must have at least one."""
    universal, specific = fields[3].strip().upper() or "_", fields[4].strip() or "_"
    if universal == specific == "_":
        raise conllu.bad_sentence(name, line, "the word has no tag in UPOS or XPOS")
    return universal, specific


def list_tagged(treebank: Treebank) -> Iterator[tuple[Sentence, list[Tag]]]:
    """Yield each sentence of a treebank with its words' tags."""
    starts, tags = treebank.sentences.starts.tolist(), treebank.tags.tolist()
    for parse, start, end in zip(treebank.sentences, starts, starts[1:], strict=False):
        yield parse, [treebank.tag_names[tag] for tag in tags[start:end]]


def _format_words(parse: Sentence, tags: list[Tag]) -> Iterator[list[str]]:
    """Yield the ten columns of each word in a sentence."""
    for index, (word, head, label, tag) in enumerate(zip(*parse, tags, strict=True)):
        head = 0 if head == index else head + 1
        form = " ".join(word.split()) or "_"  # spaCy may make a token of a line break
        yield [str(index + 1), form, "_", *tag, "_", str(head), label, "_", "_"]


def to_conllu(parses: Iterable[tuple[Sentence, list[Tag]]]) -> str:
    """Write sentences and their tags as CoNLL-U."""
    blocks = ("".join("\t".join(row) + "\n" for row in _format_words(*each)) for each in parses)
    return "".join(f"{block}\n" for block in blocks)


def replace_parses(text: str, parses: Iterable[tuple[Sentence, list[Tag]]], keep_tags: bool) -> str:
    """Put new tags and arcs into CoNLL-U. The enhanced graph is removed, as it would contradict
    them."""
    new = (row for each in parses for row in _format_words(*each))
    lines = []
    for line in to_nfc(text).split("\n"):
        fields = line.lstrip(BYTE_ORDER_MARK).strip().split("\t")
        if fields[0].isdecimal():
            row = next(new)
            fields[6:9] = row[6:9]  # HEAD, DEPREL and DEPS
            if not keep_tags:
                fields[3:5] = row[3:5]  # UPOS and XPOS
        if fields[0].startswith("#") or "." not in fields[0]:  # an empty node's ID is like 8.1
            lines.append("\t".join(fields))
    return "\n".join(lines)
