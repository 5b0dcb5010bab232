"""The contract that every benchmark meets."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fsldep.core.sentence import MAX_SENTENCE_TOKENS
from fsldep.core.text import fold_text
from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.training import Heldout
from fsldep.errors import FsldepError
from fsldep.evaluation.statistics import Scores
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.parsing.interface import Parser
from fsldep.space import VectorSpace
from fsldep.uses.finding import SLOT, Finder, Use, find_uses, respell_uses
from fsldep.uses.names import MADE_UP_NOUN, spell_made_up_word
from fsldep.uses.parsing import parse_uses_once


@dataclass(frozen=True)
class Split:
    """What a benchmark gets when it is loaded: the vocabulary, the parser, and which split."""

    vocabulary: Vocabulary
    parser: Parser
    heldout: Heldout
    dev: bool = False  # the development split, or else the test split
    disguise: bool = False  # whether the parser gets a made-up noun in the target's place
    gpus: Sequence[int] = ()  # the indices of the CUDA devices that parse

    def contexts(
        self,
        name: str,
        sentences: Sequence[str],
        targets: Sequence[str],
        *,
        tokenised: bool = False,
    ) -> Contexts:
        """Parse sentences, or find them in the cache.

        Args:
            name: For the cache's file and the progress bar.
            sentences: Each has its target, or ___ in its place.
            targets: A word or phrase for each sentence.
            tokenised: Whether spaces separate the tokens already. Then no sentence is split.
        """
        if not tokenised:
            sentences = [_check_length(fold_text(sentence)) for sentence in sentences]
        finders = {word: Finder([word], tokenised=tokenised) for word in set(targets)}
        shown = [MADE_UP_NOUN] * len(targets) if self.disguise else targets
        language, texts = self.parser.language(), []
        for sentence, target in zip(sentences, targets, strict=True):
            uses = find_uses(sentence, finders[target])
            written = next((use.form for use in uses if not SLOT.fullmatch(use.form)), target)
            word = spell_made_up_word(written, language) if self.disguise else target
            spelling = f" {word} " if tokenised else word  # a slot may stick to a token there
            uses = respell_uses(uses, spelling, only_slots=not self.disguise)
            texts.append(uses or [Use(sentence, 0, 0)])
        parses = parse_uses_once(
            name, self.parser, texts, shown, tokenised=tokenised, whole=True, gpus=self.gpus
        )
        return Contexts.build(parses, targets, self.vocabulary, shown)


def _check_length(sentence: str) -> str:
    if len(sentence) >= MAX_SENTENCE_TOKENS:
        limit = f"the limit of {MAX_SENTENCE_TOKENS:,} characters"
        raise FsldepError(f"The sentence {sentence[:40]!r}... is past {limit}. Shorten it.")
    return sentence


class Benchmark(ABC):
    """A test of few-shot methods (`score`), of the space itself (`score_space`), or of both.

    Each split gets its own copy of the object, on which `load` is called once.
    """

    name = ""  # its key in the config
    language: str | None = None  # it is skipped for a corpus in any other
    has_dev = False  # whether it has a development split
    contexts: Contexts | None = None  # the sentences that methods get, once it is loaded

    def locate(self, dev: bool) -> None:
        """Find a split's files. This is quick, so that a mistake shows before any long work."""
        return

    def is_slow_to_load(self, split: Split) -> bool:
        """Whether `load` would parse for so long that a run should train its vectors first."""
        return False

    @abstractmethod
    def targets(self) -> Iterable[str]:
        """List the words that methods must infer, in any split. No method is fitted on them."""

    @abstractmethod
    def load(self, split: Split) -> Scores:
        """Read the items. Returns the share of them that the vocabulary covers, by name."""

    def score(self, space: VectorSpace, method: FewShotMethod) -> Scores:
        """Score one method. In metrics.json, these scores stand under the method's name.

        If they are `DetailedScores`, a run also writes their items to predictions/NAME.csv.
        """
        return {}

    def score_space(self, space: VectorSpace) -> Scores:
        """Score the space's own vectors, with no method."""
        return {}


class OwnFiles(Benchmark):
    """A benchmark that a user gives as a `path`, and perhaps a `dev_path`."""

    def __init__(self, path: str | None, dev_path: str | None) -> None:
        given = {False: path, True: dev_path}  # by whether it is the development split
        self.paths = {dev: Path(str(each)).expanduser() for dev, each in given.items() if each}
        self.has_dev = bool(dev_path)

    def path(self, dev: bool) -> Path:
        if dev not in self.paths:
            raise FsldepError(f"benchmark.{self.name}.path is not set. Give it a file.")
        return self.paths[dev]


def bad_line(
    path: Path, place: str, expected: str, remedy: str = "Correct or restore the file"
) -> FsldepError:
    """Make the error for a place in a benchmark's file that is not as expected."""
    return FsldepError(f"{path}, {place}: expected {expected}. {remedy}.")
