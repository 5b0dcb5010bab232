"""A vector for each use of a word. One with nothing to go on gets zeros."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array
from tqdm import tqdm

from fsldep.analysis.texts import ALL_TEXT, Concordance, Texts
from fsldep.core.sentence import Sentences, intern
from fsldep.core.text import find_sentence
from fsldep.core.vocabulary import UNKNOWN
from fsldep.corpus.formats import tables
from fsldep.corpus.workers import run_jobs
from fsldep.errors import FsldepError
from fsldep.fewshot import FewShotMethod, episodes
from fsldep.parsing.interface import Parser, check_labels, find_parser
from fsldep.space import VectorSpace, unit
from fsldep.uses.contexts import Contexts
from fsldep.uses.finding import MADE_UP_NOUN, REACH, Use, count_reach_characters, disguise_use
from fsldep.uses.inflections import drop_part_of_speech
from fsldep.uses.parsing import parse_texts, parse_uses

_JOB, _CHUNK = 2000, 50_000  # uses


class Embedder(Protocol):
    name: str

    def __call__(self, texts: Texts, words: Sequence[Concordance]) -> np.ndarray:
        """(all their uses, dim)"""


class ByMethod:
    """Unit vectors from a few-shot method, which sees a made-up word in the use's place."""

    def __init__(
        self, space: VectorSpace, method: FewShotMethod, window: int | None, workers: int | None
    ) -> None:
        self.space, self.method, self.name = space.trained, method, method.name
        self.window, self.workers, self.parser = window, workers, find_parser(space.parser)
        if method.table(self.space).shape != self.space.vectors.shape:
            raise FsldepError(f"{method.name} must give vectors of the space's own width.")
        check_labels(self.parser, method.labels(self.space), f"the space's {method.name}")

    def __call__(self, texts: Texts, words: Sequence[Concordance]) -> np.ndarray:
        whole = any(uses.word == ALL_TEXT for uses in words)
        if whole and (self.window or self.method.language_model):
            needy = "A window" if self.window else self.name
            raise FsldepError(f"{needy} needs a word. Name one, or do without it.")
        names = [drop_part_of_speech(uses.word) for uses in words for _ in uses.rows]
        places = np.concatenate([uses.places for uses in words])
        starts = range(0, len(names), _JOB)
        jobs = (self._plan_parsing(texts, places[at : at + _JOB], whole=whole) for at in starts)
        vectors = np.zeros((len(names), self.space.vectors.shape[1]), np.float32)
        done = tqdm(
            run_jobs(jobs, self.workers), "Embedding", len(starts), leave=False, disable=None
        )
        for at, (parses, sizes) in zip(starts, done, strict=True):
            own = np.repeat(names[at : at + _JOB], sizes).tolist()
            contexts = Contexts.build_disguised(
                parses, own, self.space.vocabulary, self.space.language
            )
            groups = np.split(np.arange(len(parses)), np.cumsum(sizes)[:-1])
            found = self.method(
                self.space, contexts, episodes(groups, len(parses)), [""] * len(sizes)
            )
            vectors[at : at + _JOB] = unit(found)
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
        disguised = [disguise_use(use, reach) for use in uses]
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


class ByMatrix:
    """A @ the mean vector of the known tokens within `window` places (Rodriguez, Spirling and
    Stewart 2023). Unknown tokens keep their places, and the word is context like any other."""

    name = "matrix"

    def __init__(self, space: VectorSpace, matrix: Any, window: int) -> None:
        self.space, self.window = space.trained, window
        self.matrix = _matrix(matrix, space.vectors.shape[1])

    def __call__(self, texts: Texts, words: Sequence[Concordance]) -> np.ndarray:
        space, places = self.space, np.concatenate([uses.places for uses in words])
        parser = None if texts.tokenised else find_parser(space.parser)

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
