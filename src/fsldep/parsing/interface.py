"""What fsldep asks of a dependency parser, and how it finds one."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Protocol

from fsldep.core.cuda import choose_cupy_package, list_cards
from fsldep.core.sentence import MAX_SENTENCE_TOKENS, Sentence, Sentences
from fsldep.core.text import UNSPACED, fold_text
from fsldep.errors import FsldepError
from fsldep.parsing.locations import FAST, find_parser_folder, is_installed
from fsldep.parsing.neural.parser import TransitionParser
from fsldep.parsing.spacy_parser import SpacyParser

# Two sets of labels are of one scheme if they share this much of the smaller set. spaCy's English
# labels and UD's share about 0.6.
_SHARED_LABELS = 0.8
_LABELS_SHOWN = 5
FOREIGN_LABELS = 0.15  # the share of unknown labels at which a parse seems to be of another scheme

# A long line is cut after a sentence if possible, else at a space, else anywhere.
_UP_TO_LIMIT = f".{{1,{MAX_SENTENCE_TOKENS - 1}}}"
_PIECE = re.compile("|".join(_UP_TO_LIMIT + end for end in ("$", "(?:[.!?] |\u3002)", " ", "")))
# spaCy's tokeniser takes quadratic time over a run of punctuation without a space.
MAX_WORD = 200  # characters
_LONG_RUN = re.compile(f"[^ {UNSPACED}]{{{MAX_WORD}}}(?=[^ ])")


def split_paragraphs(line: str) -> list[str]:
    """Make a line ready to parse: plain letters, single spaces, and pieces of bounded length."""
    runs = fold_text(line).split()
    if max(map(len, runs), default=0) > MAX_WORD:
        runs = [run if run.isalnum() else _LONG_RUN.sub(r"\g<0> ", run) for run in runs]
    return [piece.strip() for piece in _PIECE.findall(" ".join(runs))]


class Parser(Protocol):
    """A dependency parser. It loads its model on first use, so it is cheap to send to a worker."""

    @property
    def name(self) -> str:
        """The name or folder from which `find_parser` gives this parser again."""

    def identity(self) -> str:
        """Return the model's name and version without loading it, or fail if it is missing."""

    def language(self) -> str:
        """Return the code of the language that it parses."""

    def labels(self) -> list[str]:
        """List the dependency labels that it can give, in lower case."""

    def can_use_gpu(self) -> bool:
        """Whether the libraries are installed with which it would parse on a GPU."""

    def tokenise(self, text: str) -> list[tuple[int, str]]:
        """List the tokens that `parse_each` would find, each after its offset in the text."""

    def split_text(self, texts: Iterable[str]) -> Sentences:
        """Cut texts from `split_paragraphs` into its tokens, and into sentences, with no parse."""

    def parse_each(self, texts: Iterable[str]) -> list[list[Sentence]]:
        """Tokenise, split and parse texts from `split_paragraphs`, giving each one's sentences."""

    def parse_text(self, texts: Iterable[str]) -> Sentences:
        """Parse texts as `parse_each` does, and return all their sentences end to end."""

    def parse_tokens(self, sentences: Sequence[Sequence[str]]) -> Sentences:
        """Parse without changing the tokens or the sentence breaks."""


def find_parser(name: str, *, gpu: bool = False) -> Parser:
    """Find `fast`, an installed spaCy pipeline, or a folder from `train-parser` or from spaCy."""
    folder = find_parser_folder(name)
    is_users = folder or Path(name, "meta.json").is_file()
    if name == FAST or (name == "fast" and not is_users):
        return TransitionParser(FAST, gpu)
    if folder and not is_installed(name):
        return TransitionParser(str(folder), gpu)
    return SpacyParser(str(Path(name).expanduser()) if name.startswith("~") else name, gpu)


def advise_on_speed(parser: Parser) -> str:
    """Name a faster way than parsing with this parser, or return "" if there is none."""
    if not isinstance(parser, SpacyParser) or parser.gpu:
        return ""
    advice = "A parser from `fsldep distil` takes a fraction of that."
    if parser.language() == "en":
        advice = "With data.parser=fast it takes a fraction of that."
    if list_cards() and not parser.can_use_gpu():
        advice += f" After `pip install {choose_cupy_package()}`, spaCy would parse on the GPU."
    return advice


def keep_usable_gpus(parser: Parser, gpus: Sequence[int]) -> Sequence[int]:
    """Give these GPUs' indices if the parser can use them, and otherwise none."""
    return gpus if gpus and parser.can_use_gpu() else ()


def measure_unknown_labels(arcs: Collection[str], known: Collection[str]) -> float:
    """Measure the share of some arcs' labels that are not among the known ones."""
    known = set(known)
    return sum(label not in known for label in arcs) / max(1, len(arcs))


def check_labels(parser: Parser, labels: Collection[str], owner: str) -> None:
    """Refuse a parser whose labels are of another scheme than those of a space or a corpus."""
    if not labels:
        return
    ours, theirs = _drop_subtypes(parser.labels()), _drop_subtypes(labels)
    if len(ours & theirs) < _SHARED_LABELS * min(len(ours), len(theirs)):
        only_ours = ", ".join(sorted(ours - theirs)[:_LABELS_SHOWN])
        only_theirs = ", ".join(sorted(theirs - ours)[:_LABELS_SHOWN])
        raise FsldepError(
            f"The parser {parser.name} and {owner} have different sets of labels: only the parser "
            f"has {only_ours}, and only {owner} has {only_theirs}. Set data.parser or --parser to "
            "a parser with those labels. `fsldep train-parser` makes one from a treebank."
        )


def _drop_subtypes(labels: Iterable[str]) -> set[str]:
    """Turn labels such as nmod:poss into nmod."""
    return {label.partition(":")[0] for label in labels}
