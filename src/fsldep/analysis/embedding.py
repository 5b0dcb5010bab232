"""Give each use of a word a vector, by a few-shot method or by a user's matrix.

Calling either embedder gives (uses, dim), with the uses of one word after another. A use with no
known word around it gets zeros.
"""

import copy
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from fsldep.analysis.texts import ALL_TEXT, Concordance, Texts
from fsldep.core.progress import show_progress
from fsldep.core.sentence import Sentences, intern
from fsldep.core.text import find_sentence
from fsldep.core.vocabulary import UNKNOWN
from fsldep.corpus.formats.rows import Layout
from fsldep.corpus.tables import read_table
from fsldep.corpus.workers import Workers
from fsldep.errors import FsldepError
from fsldep.fewshot import Additive, FewShotMethod, episodes
from fsldep.parsing.interface import Parser, check_labels, find_parser
from fsldep.space import VectorSpace, unit
from fsldep.uses.contexts import Contexts
from fsldep.uses.finding import REACH, Use, count_reach_characters, disguise_use
from fsldep.uses.inflections import drop_part_of_speech
from fsldep.uses.names import MADE_UP_NOUN
from fsldep.uses.parsing import parse_texts, parse_uses

_JOB_USES = 2000  # that one worker parses at a time
_CHUNK_USES = 50_000  # whose contexts are in memory at a time


class MethodEmbedder:
    """Gives unit vectors by a few-shot method, which sees a made-up word in the use's place."""

    def __init__(
        self, space: VectorSpace, method: FewShotMethod, window: int | None, workers: int | None
    ) -> None:
        if isinstance(method, Additive) and method.whiten_sum == "auto":
            # Whitening finds a word's own vector better, but its noise costs the tests power.
            method = copy.copy(method)
            method.whiten_sum = False
        self.space = space.trained
        self.method = method
        self.name = method.name
        self.window = window
        self.workers = workers
        self.parser = find_parser(space.parser)
        if method.table(self.space).shape != self.space.vectors.shape:
            raise FsldepError(f"{method.name} must give vectors of the space's own width.")
        check_labels(self.parser, method.labels(self.space), f"the space's {method.name}")

    def __call__(self, texts: Texts, words: Sequence[Concordance]) -> np.ndarray:
        whole = any(uses.word == ALL_TEXT for uses in words)
        if whole and (self.window or self.method.language_model):
            subject = "A window" if self.window else self.name
            raise FsldepError(f"{subject} needs a word. Name one, or do without it.")
        names = [drop_part_of_speech(uses.word) for uses in words for _ in uses.rows]
        places = np.concatenate([uses.places for uses in words])
        parts = [slice(at, at + _JOB_USES) for at in range(0, len(names), _JOB_USES)]
        jobs = (self._plan_parsing(texts, places[part], whole=whole) for part in parts)
        vectors = np.zeros((len(names), self.space.vectors.shape[1]), np.float32)
        done = show_progress(Workers(self.workers).run(jobs), "Embedding", len(parts), leave=False)
        for part, (parses, sizes) in zip(parts, done, strict=True):
            targets = np.repeat(names[part], sizes).tolist()
            contexts = Contexts.build_disguised(
                parses, targets, self.space.vocabulary, self.space.language
            )
            groups = np.split(np.arange(len(parses)), np.cumsum(sizes)[:-1])
            found = self.method(
                self.space, contexts, episodes(groups, len(parses)), [""] * len(sizes)
            )
            vectors[part] = unit(found)
        return vectors

    def _plan_parsing(
        self, texts: Texts, places: np.ndarray, *, whole: bool
    ) -> Callable[[], tuple[Sentences, list[int]]]:
        """Make a job for a worker. It returns the parses, and how many of them each use has."""
        uses = [texts.get_use(place) for place in places.tolist()]
        if whole:
            return partial(_parse_whole, self.parser, [use.text for use in uses], texts.tokenised)
        reach = self.window or REACH
        if not texts.tokenised:  # the parser would spend most of its time on other sentences
            uses = [_crop_to_sentence(use, count_reach_characters(reach)) for use in uses]
        disguised = [disguise_use(use, self.space.language, reach) for use in uses]
        return partial(_parse_disguised, self.parser, disguised, texts.tokenised)


def _crop_to_sentence(use: Use, characters: int) -> Use:
    first, last = find_sentence(*use, characters)
    return Use(use.text[first:last], use.start - first, use.end - first)


def _parse_disguised(
    parser: Parser, texts: list[list[Use]], tokenised: bool
) -> tuple[Sentences, list[int]]:
    words = [MADE_UP_NOUN] * len(texts)
    return parse_uses(parser, texts, words, tokenised=tokenised), [1] * len(texts)


def _parse_whole(parser: Parser, texts: list[str], tokenised: bool) -> tuple[Sentences, list[int]]:
    by_text = parse_texts(parser, texts, tokenised=tokenised)
    return Sentences.pack(chain.from_iterable(by_text)), [len(each) for each in by_text]


class MatrixEmbedder:
    """Multiplies a matrix by the mean vector of the known tokens within `window` places of a use.

    As in Rodriguez, Spirling and Stewart 2023, unknown tokens keep their places, and the word's
    other uses are context like any other token.
    """

    name = "matrix"

    def __init__(self, space: VectorSpace, matrix: ArrayLike | PathLike[str], window: int) -> None:
        self.space, self.window = space.trained, window
        self.matrix = _load_matrix(matrix, space.vectors.shape[1])

    def __call__(self, texts: Texts, words: Sequence[Concordance]) -> np.ndarray:
        space = self.space
        places = np.concatenate([uses.places for uses in words])
        parser = None if texts.tokenised else find_parser(space.parser)

        @lru_cache(maxsize=1)  # the uses are taken in the order of their rows
        def tokenise(row: int) -> tuple[list[int], list[str]]:
            text = texts.texts[row]
            if parser:
                found = [(at, token) for at, token in parser.tokenise(text) if token.strip()]
            else:
                found = [(match.start(), match[0]) for match in re.finditer(r"\S+", text)]
            return [at for at, _ in found], [token for _, token in found]

        def find_context(row: int, start: int, end: int) -> list[str]:
            starts, tokens = tokenise(row)
            if start == end:  # the whole text
                return tokens
            first, last = max(0, bisect_right(starts, start) - 1), bisect_left(starts, end)
            return tokens[max(0, first - self.window) : first] + tokens[last : last + self.window]

        vectors = np.empty((len(places), len(self.matrix)), np.float32)
        order = np.argsort(places[:, 0], kind="stable")
        for at in range(0, len(places), _CHUNK_USES):
            chunk = order[at : at + _CHUNK_USES]
            contexts = [find_context(*place) for place in places[chunk].tolist()]
            ids: dict[str, int] = {}
            columns = intern((token for each in contexts for token in each), ids)
            rows = space.vocabulary.ids(ids)
            known = (rows != UNKNOWN)[columns]
            bounds = np.cumsum([0, *map(len, contexts)])
            counts = csr_array((known.astype(float), columns, bounds), (len(contexts), len(ids)))
            means = counts @ space.vectors[rows].astype(float) / counts.sum(1).clip(1)[:, None]
            vectors[chunk] = means @ self.matrix.T
        return vectors


def _load_matrix(source: ArrayLike | PathLike[str], dim: int) -> np.ndarray:
    """Return a user's square matrix, which is an array, or the path of a .npy file or a table."""
    name = "The matrix"
    try:
        if isinstance(source, str | PathLike):
            path = Path(source).expanduser()
            name = str(path)
            source = np.load(path) if path.suffix.lower() == ".npy" else _read_cells(path, dim)
        matrix = np.asarray(source, float)
    except (ValueError, TypeError, EOFError) as error:
        raise FsldepError(f"{name} is not a table of numbers ({str(error)[:100]}).") from None
    if matrix.shape != (dim, dim) or not np.isfinite(matrix).all():
        raise FsldepError(
            f"{name} must hold {dim} by {dim} finite numbers, as the space has {dim} dimensions, "
            f"and its shape is {matrix.shape}."
        )
    return matrix


def _read_cells(path: Path, dim: int) -> list[list[str]]:
    """Read a matrix from a table. Its headings and row names may be numbers too, so they are known
    only by making one row or column too many."""
    table = read_table(path, lambda first, second: False, Layout(loose=True)).align()
    rows = [row.list_texts() for row in table.rows]
    if len(rows) == dim + 1 and len(rows[0]) in (dim, dim + 1):
        rows = rows[1:]
    if all(len(row) == dim + 1 for row in rows):
        rows = [row[1:] for row in rows]
    return [[cell.replace(",", ".") for cell in row] for row in rows]
