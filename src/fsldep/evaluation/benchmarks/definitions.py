"""Find a known word from its definition, as in Definitional Nonce (Herbelot and Baroni 2017)."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fsldep.core.settings import Name
from fsldep.core.vocabulary import UNKNOWN, is_punctuation
from fsldep.corpus.download import fetch, find_local
from fsldep.corpus.formats.rows import BY_NAME, Cell, Layout
from fsldep.corpus.opening import read_numbered_lines
from fsldep.corpus.tables import read_table
from fsldep.errors import FsldepError
from fsldep.evaluation.benchmarks.base import OwnFiles, Split, bad_line
from fsldep.evaluation.predictions import DetailedScores, Predictions
from fsldep.evaluation.statistics import Scores, rank_true_words, score_ranks
from fsldep.fewshot import Contexts, FewShotMethod, episodes
from fsldep.space import VectorSpace

_HEADINGS = {"definition", "definitions", "gloss", "meaning", "sentence", "text"}


def _rate_headings(first: list[str], second: list[Cell]) -> int:
    return BY_NAME if len(first) > 1 and first[-1].lower() in _HEADINGS else 0


class Definitions(OwnFiles):
    """Infer each word from one sentence, and rank its trained vector among all words.

    Args:
        path: A table with a word and its definition in each row, and perhaps headings.
        dev_path: A second such table, for the development split.
    """

    name = "definitions"
    contexts: Contexts
    tokenised = False

    def __init__(self, *, path: Name | None = None, dev_path: Name | None = None) -> None:
        super().__init__(path, dev_path)

    def read(self, path: Path) -> list[tuple[str, str]]:
        """Read the words and their definitions."""
        table = read_table(path, _rate_headings, Layout(loose=True, max_cells=2))
        table, _ = table.align().drop_row_labels(text_columns=2)
        found = []
        for row in table.rows:
            cells = row.list_texts()
            if len(cells) != 2 or len(row.headings) > 2 or is_punctuation(cells[0]):
                remedy = "Leave out other columns, and put a tab between those two"
                raise bad_line(path, row.place, "two cells, a word and its definition", remedy)
            found.append((cells[0], cells[1]))
        if not found:
            raise FsldepError(f"{path} holds no definition.")
        return found

    def locate(self, dev: bool) -> None:
        self.read(self.path(dev))

    def targets(self) -> Iterable[str]:
        return [word for path in self.paths.values() for word, _ in self.read(path)]

    def load(self, split: Split) -> Scores:
        words, sentences = zip(*self.read(self.path(split.dev)), strict=True)
        name = f"{self.name}-{'train' if split.dev else 'test'}"
        self.contexts = split.contexts(name, sentences, words, tokenised=self.tokenised)
        self.covered = np.flatnonzero(self.contexts.targets != UNKNOWN)
        self.words = [words[index] for index in self.covered]
        return {self.name: len(self.covered) / len(words)}

    def score(self, space: VectorSpace, method: FewShotMethod) -> Scores:
        if not len(self.covered):
            return {}
        alone = episodes(self.covered[:, None], len(self.contexts))
        vectors = method(space, self.contexts, alone, self.words)
        gold = self.contexts.targets[self.covered]
        ranks = rank_true_words(vectors, gold, method.table(space), method.device)
        outcomes = {"word": self.words, "rank": ranks}
        predictions = Predictions(self.contexts, self.covered[:, None].tolist(), vectors, outcomes)
        return DetailedScores(score_ranks(self.name, ranks, gold, method.device), [predictions])


class DefinitionalNonce(Definitions):
    """The published benchmark: 1,000 words with the first sentences of their Wikipedia articles."""

    name = "dn"
    language = "en"
    tokenised = True

    def __init__(self) -> None:
        self.has_dev = True

    def path(self, dev: bool) -> Path:
        return fetch("dn") / f"n2v.definitional.dataset.{'train' if dev else 'test'}.txt"

    def read(self, path: Path) -> list[tuple[str, str]]:
        """Read a published file. It is not a table, since its quotation marks are tokens."""
        found = []
        for line, text in read_numbered_lines(path):
            word, _, sentence = text.strip().partition("\t")
            if not word.startswith("#"):
                if not sentence:
                    raise bad_line(path, f"line {line}", "a word, a tab and a sentence")
                found.append((word.strip(), sentence))
        return found

    def targets(self) -> Iterable[str]:
        paths = [self.path(dev) for dev in (False, True)] if find_local("dn") else []
        return [word for path in paths if path.exists() for word, _ in self.read(path)]
