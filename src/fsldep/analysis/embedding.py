"""A vector for each use of a word. One with nothing to go on gets zeros."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array
from tqdm import tqdm

from fsldep.analysis.uses import ALL_TEXT, Texts, Uses
from fsldep.core.sentence import Sentences, intern
from fsldep.core.text import find_sentence
from fsldep.core.vocabulary import UNKNOWN
from fsldep.corpus.formats import tables
from fsldep.corpus.workers import run_jobs
from fsldep.errors import FsldepError
from fsldep.fewshot import FewShotMethod, episodes
from fsldep.fewshot.marked import REACH, Marked, plain_word, use_contexts
from fsldep.fewshot.parses import of_uses
from fsldep.parsing.interface import Parser, check_labels, paragraphs, parser_named
from fsldep.space import VectorSpace, unit

_JOB, _CHUNK = 2000, 50_000  # uses
_WORD_LENGTH = 15  # characters, which few words have on average


class Embedder(Protocol):
    name: str

    def __call__(self, texts: Texts, words: Sequence[Uses]) -> np.ndarray:
        """(all their uses, dim)"""


class ByMethod:
    """Unit vectors from a few-shot method, which sees a made-up word in the use's place."""

    def __init__(
        self, space: VectorSpace, method: FewShotMethod, window: int | None, workers: int | None
    ) -> None:
        self.space, self.method, self.name = space.trained, method, method.name
        self.window, self.workers, self.parser = window, workers, parser_named(space.parser)
        if method.table(self.space).shape != self.space.vectors.shape:
            raise FsldepError(f"{method.name} must give vectors of the space's own width.")
        check_labels(self.parser, method.labels(self.space), f"the space's {method.name}")

    def __call__(self, texts: Texts, words: Sequence[Uses]) -> np.ndarray:
        whole = any(uses.word == ALL_TEXT for uses in words)
        if whole and (self.window or self.method.language_model):
            needy = "A window" if self.window else self.name
            raise FsldepError(f"{needy} needs a word. Name one, or do without it.")
        names = [plain_word(uses.word) for uses in words for _ in uses.rows]
        places = np.concatenate([uses.places for uses in words])
        starts, parse = (
            range(0, len(names), _JOB),
            partial(_parsed, self.parser, texts.tokenised, whole),
        )
        jobs = (
            partial(parse, [*self._shown(texts, places[at : at + _JOB], whole)]) for at in starts
        )
        vectors = np.zeros((len(names), self.space.vectors.shape[1]), np.float32)
        done = tqdm(
            run_jobs(jobs, self.workers), "Embedding", len(starts), leave=False, disable=None
        )
        for at, (parses, sizes) in zip(starts, done, strict=True):
            own = np.repeat(names[at : at + _JOB], sizes).tolist()
            contexts = use_contexts(own, parses, self.space.vocabulary, self.space.language)
            groups = np.split(np.arange(len(parses)), np.cumsum(sizes)[:-1])
            found = self.method(
                self.space, contexts, episodes(groups, len(parses)), [""] * len(sizes)
            )
            vectors[at : at + _JOB] = unit(found)
        return vectors

    def _shown(self, texts: Texts, places: np.ndarray, whole: bool) -> Iterator[str]:
        for row, start, end in places.tolist():
            text = texts.texts[row]
            if whole:
                yield text
                continue
            reach, first, last = self.window or REACH, 0, len(text)
            if not texts.tokenised:  # the parser would spend most of its time on other sentences
                first, last = find_sentence(text, start, end, _WORD_LENGTH * max(reach, REACH))
            yield Marked.at("", text[first:last], start - first, end - first, reach).disguised


def _parsed(
    parser: Parser, tokenised: bool, whole: bool, texts: list[str]
) -> tuple[Sentences, list[int]]:
    """The sentences, and how many each text has."""
    if not whole:
        parses = (
            parser.parse_tokens([*map(str.split, texts)]) if tokenised else of_uses(parser, texts)
        )
        return parses, [1] * len(texts)
    pieces = [paragraphs(text) for text in texts]
    flat = [piece for own in pieces for piece in own]
    each = iter(
        [[p] for p in parser.parse_tokens([*map(str.split, flat)])]
        if tokenised
        else parser.parse_each(flat)
    )
    by_text = [[sentence for _ in own for sentence in next(each)] for own in pieces]
    return Sentences.pack(s for own in by_text for s in own), [*map(len, by_text)]


class ByMatrix:
    """A @ the mean vector of the known tokens within `window` places (Rodriguez, Spirling and
    Stewart 2023). Unknown tokens keep their places, and the word is context like any other."""

    name = "matrix"

    def __init__(self, space: VectorSpace, matrix: Any, window: int) -> None:
        self.space, self.window = space.trained, window
        self.matrix = _matrix(matrix, space.vectors.shape[1])

    def __call__(self, texts: Texts, words: Sequence[Uses]) -> np.ndarray:
        space, places = self.space, np.concatenate([uses.places for uses in words])
        parser = None if texts.tokenised else parser_named(space.parser)

        @lru_cache(maxsize=1)  # the uses are taken in the order of their rows
        def tokens(row: int) -> tuple[list[int], list[str]]:
            text = texts.texts[row]
            found = (
                [(at, token) for at, token in parser.tokenise(text) if token.strip()]
                if parser
                else [(match.start(), match[0]) for match in re.finditer(r"\S+", text)]
            )
            return [at for at, _ in found], [token for _, token in found]

        def context(row: int, start: int, end: int) -> list[str]:
            starts, own = tokens(row)
            if start == end:  # the whole text
                return own
            first, last = max(0, bisect_right(starts, start) - 1), bisect_left(starts, end)
            return own[max(0, first - self.window) : first] + own[last : last + self.window]

        vectors = np.empty((len(places), len(self.matrix)), np.float32)
        order = np.argsort(places[:, 0], kind="stable")
        for at in range(0, len(places), _CHUNK):
            chunk = order[at : at + _CHUNK]
            contexts, ids = (
                [context(*place) for place in places[chunk].tolist()],
                dict[str, int](),
            )
            columns = intern((token for each in contexts for token in each), ids)
            rows = space.vocabulary.ids(ids)
            known, bounds = (rows != UNKNOWN)[columns], np.cumsum([0, *map(len, contexts)])
            counts = csr_array((known.astype(float), columns, bounds), (len(contexts), len(ids)))
            means = counts @ space.vectors[rows].astype(float) / counts.sum(1).clip(1)[:, None]
            vectors[chunk] = means @ self.matrix.T
        return vectors


def _matrix(source: Any, dim: int) -> np.ndarray:
    name, cells = "The matrix", source
    try:
        if isinstance(source, str | Path):
            name = str(path := Path(source).expanduser())
            cells = np.load(path) if path.suffix.lower() == ".npy" else _numbers(path, dim)
        matrix = np.asarray(cells, float)
    except (ValueError, TypeError, EOFError) as error:
        raise FsldepError(f"{name} is not a table of numbers ({str(error)[:100]}).") from None
    if matrix.shape != (dim, dim) or not np.isfinite(matrix).all():
        raise FsldepError(
            f"{name} must hold {dim} by {dim} finite numbers, as the space has {dim} dimensions, "
            f"and its shape is {matrix.shape}."
        )
    return matrix


def _numbers(path: Path, dim: int) -> list[list[str]]:
    """Less any headings and row names, which R and pandas write."""
    rows = [cells for _, cells in tables.typed_rows(path)]
    rows = rows[1:] if len(rows) == dim + 1 and len(rows[0]) in (dim, dim + 1) else rows
    rows = [row[1:] for row in rows] if all(len(row) == dim + 1 for row in rows) else rows
    return [[cell.replace(",", ".") for cell in row] for row in rows]
