"""Turn a corpus into CoNLL-U, with the tags and trees of a parser that fsldep trained."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

from fsldep.core.sentence import Sentences
from fsldep.corpus.formats import conllu
from fsldep.corpus.formats.treebanks import list_tagged, read_tag, replace_parses, to_conllu
from fsldep.corpus.opening import open_text
from fsldep.corpus.readers import Piece, Reader
from fsldep.corpus.sources import list_sources
from fsldep.errors import FsldepError
from fsldep.parsing.neural.parser import TransitionParser


def make_conllu_jobs(
    parser: TransitionParser, path: Path, reader: Reader, format: str, keep_tags: bool
) -> Iterator[Callable[[], str]]:
    """Yield jobs for `Workers`, each of which returns the next piece of the output.

    With `keep_tags`, the input must be CoNLL-U, and its own tags are used in place of the tagger's.
    """
    for source in list_sources(path, format, reader, "Give"):
        file = source.fetch()
        if source.format == "conllu":
            for text, line in _cut_conllu(file, reader.encoding):
                yield partial(_annotate_conllu, parser, text, str(file), line, keep_tags)
        elif keep_tags:
            raise FsldepError(f"--keep-tags is for CoNLL-U, and {file} is {source.format}.")
        else:
            for piece in reader.pieces(file, source.format):
                yield partial(_annotate_piece, parser, piece)


def _cut_conllu(path: Path, encoding: str) -> Iterator[tuple[str, int]]:
    """Yield a file's pieces with their first lines' numbers. The last ends in a blank line."""
    with open_text(path, encoding) as file:
        for (text, line), (_, next_line) in pairwise(
            chain(conllu.read_pieces(file, path), [("", 0)])
        ):
            is_last = next_line == 0
            if is_last and text.strip():
                text = text.rstrip() + "\n\n"
            yield text, line


def _annotate_piece(parser: TransitionParser, piece: Piece) -> str:
    """Parse a piece of any format but CoNLL-U. A piece that came parsed keeps only its tokens."""
    content = piece()
    if isinstance(content, Sentences):
        return to_conllu(list_tagged(parser.analyse_tokens([parse.words for parse in content])))
    return to_conllu(list_tagged(parser.analyse_text(content)))


def _annotate_conllu(
    parser: TransitionParser, text: str, name: str, first_line: int, keep_tags: bool
) -> str:
    """Put new tags and trees into some CoNLL-U, and keep its tokens and its other lines."""
    sentences: list[list[str]] = []
    tags = []
    for line, position, fields in conllu.read_rows(text, name, first_line):
        if position == 1:
            sentences.append([])
        sentences[-1].append(fields[1])
        if keep_tags:
            tags.append(read_tag(fields, name, line))
    treebank = parser.analyse_tokens(sentences, tags if keep_tags else None)
    return replace_parses(text, list_tagged(treebank), keep_tags)
