"""CoNLL-U with its tags: treebanks to learn from, and parses to write."""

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
    """A file or a folder, in which every sentence is one tree and every word has a tag."""
    parts, tags, names = [], [], dict[Tag, int]()
    for name in find_files(path, f"Set {key} to"):
        with open_text(name, encoding) as file:
            for text, first_line in conllu.pieces(file, name):
                rows = list(conllu.rows(text, str(name), first_line))
                parts.append(conllu.parses(rows, str(name)))
                rooted = False
                for line, position, fields in rows:
                    is_root, rooted = int(fields[6]) in (0, position), rooted and position > 1
                    if is_root and rooted:
                        raise conllu.fault(name, line, "the sentence has a second root")
                    if position > MAX_TREE:
                        cause = f"the sentence is past a treebank's limit of {MAX_TREE} tokens"
                        raise conllu.fault(name, line, cause)
                    rooted |= is_root
                    tags.append(names.setdefault(tag_of(fields, name, line), len(names)))
    if not tags:
        raise FsldepError(f"{path}, line 1: there are no trees. Set {key} to a CoNLL-U treebank.")
    return Treebank(Sentences.join(parts), np.array(tags), list(names))


def tag_of(fields: list[str], name: object, line: int) -> Tag:
    universal, specific = fields[3].strip().upper() or "_", fields[4].strip() or "_"
    if universal == specific == "_":
        raise conllu.fault(name, line, "the word has no tag in UPOS or XPOS")
    return universal, specific


def tagged(treebank: Treebank) -> Iterator[tuple[Sentence, list[Tag]]]:
    starts, tags = treebank.sentences.starts.tolist(), treebank.tags.tolist()
    for parse, start, end in zip(treebank.sentences, starts, starts[1:], strict=False):
        yield parse, [treebank.tag_names[tag] for tag in tags[start:end]]


def columns(parse: Sentence, tags: list[Tag]) -> Iterator[list[str]]:
    for index, (word, head, label, tag) in enumerate(zip(*parse, tags, strict=True)):
        head = 0 if head == index else head + 1
        form = " ".join(word.split()) or "_"  # spaCy may make a token of a line break
        yield [str(index + 1), form, "_", *tag, "_", str(head), label, "_", "_"]


def to_conllu(parses: Iterable[tuple[Sentence, list[Tag]]]) -> str:
    blocks = ("".join("\t".join(row) + "\n" for row in columns(*each)) for each in parses)
    return "".join(f"{block}\n" for block in blocks)


def with_parses(text: str, parses: Iterable[tuple[Sentence, list[Tag]]], keep_tags: bool) -> str:
    """CoNLL-U with new tags and arcs. The enhanced graph, which would contradict them, goes."""
    new = (row for each in parses for row in columns(*each))
    lines = []
    for line in to_nfc(text).split("\n"):
        fields = line.lstrip(BYTE_ORDER_MARK).strip().split("\t")
        if fields[0].isdecimal():
            row = next(new)
            fields[3:5], fields[6:9] = fields[3:5] if keep_tags else row[3:5], row[6:9]
        if fields[0].startswith("#") or "." not in fields[0]:
            lines.append("\t".join(fields))
    return "\n".join(lines)
