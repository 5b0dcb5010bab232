"""What fsldep asks of a dependency parser, and how it finds one."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Protocol

from fsldep.core.sentence import MAX_SENTENCE_TOKENS, Sentence, Sentences
from fsldep.core.text import UNSPACED, fold_text
from fsldep.errors import FsldepError
from fsldep.parsing.installed import is_installed
from fsldep.parsing.neural.manifest import parser_folder
from fsldep.parsing.neural.parser import TransitionParser
from fsldep.parsing.spacy_parser import SpacyParser

_SHARED_LABELS = 0.8  # of the smaller set; spaCy's English labels and UD's share about 0.6
FOREIGN_LABELS = 0.15  # the share of arcs at which a parse seems to be of another scheme

# A long line is cut after a sentence if possible, else at a space, else anywhere.
_UP_TO_LIMIT = f".{{1,{MAX_SENTENCE_TOKENS - 1}}}"
_PIECE = re.compile("|".join(_UP_TO_LIMIT + end for end in ("$", "(?:[.!?] |\u3002)", " ", "")))
# spaCy's tokeniser takes quadratic time over a run of signs without a space.
MAX_WORD = 200  # characters
_LONG_RUN = re.compile(f"[^ {UNSPACED}]{{{MAX_WORD}}}(?=[^ ])")


def split_paragraphs(line: str) -> list[str]:
    """A line as the parser should see it: plain letters, single spaces, bounded length."""
    line = " ".join(
        run if len(run) <= MAX_WORD or run.isalnum() else _LONG_RUN.sub(r"\g<0> ", run)
        for run in fold_text(line).split()
    )
    return [piece.strip() for piece in _PIECE.findall(line)]


class Parser(Protocol):
    """Light, so that it can be sent to a worker. It loads its model on first use."""

    @property
    def name(self) -> str:
        """From which `find_parser` gives it again."""

    def identity(self) -> str:
        """Its name and version, found without loading it. Fails if it is not there."""

    def language(self) -> str: ...

    def labels(self) -> list[str]: ...

    def tokenise(self, text: str) -> list[tuple[int, str]]:
        """The tokens that `parse_each` would find, each with its offset in the text."""

    def parse_each(self, texts: Iterable[str]) -> list[list[Sentence]]:
        """Tokenise, split and parse what `paragraphs` returned. Gives each text's sentences."""

    def parse_text(self, texts: Iterable[str]) -> Sentences:
        """The same, end to end."""

    def parse_tokens(self, sentences: Sequence[Sequence[str]]) -> Sentences:
        """Parse without changing the tokens or the sentence breaks."""


def find_parser(name: str, *, gpu: bool = False) -> Parser:
    """An installed spaCy pipeline, or else a folder from `fsldep train-parser` or from spaCy."""
    if (folder := parser_folder(name)) and not is_installed(name):
        return TransitionParser(str(folder), gpu)
    return SpacyParser(str(Path(name).expanduser()) if name.startswith("~") else name, gpu)


def measure_unknown_labels(arcs: Collection[str], known: Collection[str]) -> float:
    """The share of some arcs' labels that are not among the known ones."""
    known = set(known)
    return sum(label not in known for label in arcs) / max(1, len(arcs))


def check_labels(parser: Parser, labels: Collection[str], owner: str) -> None:
    """Refuse a parser whose labels are of another scheme than those of a space or a corpus."""
    if not labels:
        return
    ours, theirs = ({name.partition(":")[0] for name in each} for each in (parser.labels(), labels))
    if len(ours & theirs) < _SHARED_LABELS * min(len(ours), len(theirs)):
        raise FsldepError(
            f"The parser {parser.name} and {owner} have different sets of labels: only the parser "
            f"has {', '.join(sorted(ours - theirs)[:5])}, and only {owner} has "
            f"{', '.join(sorted(theirs - ours)[:5])}. Set data.parser or --parser to a parser with "
            "those labels. `fsldep train-parser` makes one from a treebank."
        )
