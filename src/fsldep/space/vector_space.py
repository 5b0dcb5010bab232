"""Trained vectors, with all that few-shot methods need to place new words among them."""

import hashlib
from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fsldep.core.sentence import Sentences
from fsldep.core.settings import Count, check_value
from fsldep.core.vocabulary import UNKNOWN, Vocabulary
from fsldep.corpus.heldout import Heldout
from fsldep.errors import FsldepError
from fsldep.space.fits import Fit, FitFolder
from fsldep.space.search import Nearest, Neighbours, distinct, search

# The parts that only some spaces have, as messages name them.
CONTEXT_VECTORS = "context vectors"
MATRICES = "dependency matrices"

MAX_DIM = 20_000


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale to length 1 along the last axis. Zeros stay zeros."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(norms > 0, norms, 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorSpace:
    vocabulary: Vocabulary = field(repr=False)
    vectors: np.ndarray = field(repr=False)  # (words, dim)
    context_vectors: np.ndarray | None = field(default=None, repr=False)  # (words, dim)
    matrices: np.ndarray | None = field(default=None, repr=False)  # (2 * labels, dim, dim)
    labels: list[str] = field(repr=False)  # `directed_labels` of these name the matrices
    heldout: Heldout = field(default=Heldout([], Sentences.pack([])), repr=False)
    model: str
    parser: str
    language: str
    corpus: str  # the store's fingerprint
    fingerprint: str = ""  # of the words and vectors as first made; fitted methods are tied to it
    fits: Mapping[str, Fit] = field(default_factory=dict, repr=False)  # by method
    folder: Path | None = None  # where it was loaded from, which may be a copy in the cache
    source: Path | None = None  # the user's vector file, archive or folder; never stored
    inferred: int = 0  # so many of the last words were added by few-shot inference

    def __post_init__(self) -> None:
        if not self.fingerprint:
            digest = hashlib.sha256("\n".join(self.words).encode())
            digest.update(np.ascontiguousarray(self.vectors).data)
            object.__setattr__(self, "fingerprint", digest.hexdigest()[:20])

    @property
    def words(self) -> list[str]:
        return self.vocabulary.words

    @cached_property
    def method_cache(self) -> dict[str, Any]:
        """The methods that were prepared for this space, by name, with their loaded networks."""
        return {}

    @property
    def parts(self) -> frozenset[str]:
        optional = {CONTEXT_VECTORS: self.context_vectors, MATRICES: self.matrices}
        return frozenset(name for name, array in optional.items() if array is not None)

    @cached_property
    def trained(self) -> Self:
        """The space without its inferred words, which are never used to infer others."""
        if not self.inferred:
            return self
        kept, vocabulary = slice(-self.inferred), self.vocabulary
        words, counts = self.words[kept], vocabulary.counts[kept]
        aliases = {key: row for key, row in vocabulary.aliases.items() if row < len(words)}
        return replace(
            self,
            vocabulary=replace(vocabulary, words=words, counts=counts, aliases=aliases),
            vectors=self.vectors[kept],
            context_vectors=None if self.context_vectors is None else self.context_vectors[kept],
            inferred=0,
        )

    def with_words(self, words: list[str], vectors: np.ndarray, counts: list[int]) -> Self:
        """A copy that also has these inferred words, which are normalised and new."""
        vocabulary, contexts = self.vocabulary, self.context_vectors
        all_counts = np.append(vocabulary.counts, counts).astype(np.int64)
        return replace(
            self,
            vocabulary=replace(vocabulary, words=self.words + words, counts=all_counts),
            vectors=np.vstack([self.vectors, vectors]),
            context_vectors=None
            if contexts is None
            else np.pad(contexts, [(0, len(words)), (0, 0)]),
            inferred=self.inferred + len(words),
        )

    def with_fit(self, name: str, fitted: Fit) -> Self:
        """A copy that also holds this method. The others are still read only when wanted."""
        return replace(self, fits=ChainMap({name: fitted}, self.fits))  # type: ignore[arg-type]

    def describe_fit(self, method: str) -> str:
        """Where a fit that it holds is from, in words."""
        place = f"the fit in {FitFolder(self.folder).folder}" if self.folder else "its own fit"
        return self.fits[method].origin or place

    def row(self, word: str) -> int:
        (row,) = self.vocabulary.ids([word])
        if row == UNKNOWN:
            raise FsldepError(f"{word!r} is not among the space's {len(self.words):,} words.")
        return row

    def neighbours(
        self, word: str | ArrayLike, count: int = 10, *, raw: bool = False
    ) -> Neighbours:
        """The nearest words, with their cosines.

        Args:
            word: One that the space knows, or a vector.
            count: How many to give.
            raw: Keep every letter case of a word, and stop words. Otherwise those are given only
                for a word that is a stop word itself.
        """
        if isinstance(word, str):
            vector, name = self.vectors[self.row(word)], word
        else:
            vector, name = self._checked(word), ""
        if raw:
            return self.nearest(vector[None], [name], count)[0]
        return self.find_distinct_neighbours(
            vector, name, count, stop_words=self.vocabulary.is_stop(name)
        )

    def find_distinct_neighbours(
        self,
        vector: np.ndarray,
        word: str,
        count: int,
        avoided: Collection[str] = (),
        *,
        stop_words: bool = False,
        found: Nearest | None = None,
    ) -> Neighbours:
        """The distinct words near a word's vector. `found` is a search that was made already."""
        count = check_value("count", count, Count)
        found = found or self.search_nearest(vector[None], [word], 4 * count + 50)[0]
        kept = distinct(self.vocabulary, found, [word, *avoided], stop_words=stop_words)
        if len(kept) >= count or len(found.rows) >= len(self.words) - 1:
            return kept[:count]
        (wider,) = self.search_nearest(vector[None], [word], 4 * len(found.rows) + count)
        return self.find_distinct_neighbours(
            vector, word, count, avoided, stop_words=stop_words, found=wider
        )

    def nearest(self, vectors: np.ndarray, words: Sequence[str], count: int) -> list[Neighbours]:
        """The raw list for each of some vectors, leaving out the word that goes with it."""
        return [
            [(self.words[row], float(cosine)) for row, cosine in zip(*each[:2], strict=True)]
            for each in self.search_nearest(vectors, words, check_value("count", count, Count))
        ]

    def search_nearest(
        self, vectors: np.ndarray, words: Sequence[str], count: int
    ) -> list[Nearest]:
        own, queries = self.vocabulary.ids(words), unit(vectors).astype(np.float32)
        return list(search(self.vectors, self._lengths, queries, own, count))

    def _checked(self, given: ArrayLike) -> np.ndarray:
        dim = self.vectors.shape[1]
        with suppress(TypeError, ValueError):
            vector = np.asarray(given, np.float32)
            if vector.shape == (dim,) and np.isfinite(vector).all() and vector.any():
                return vector
        raise FsldepError(f"Give a word, or a vector of {dim} finite numbers that are not all 0.")

    @cached_property
    def _lengths(self) -> np.ndarray:
        lengths = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
        return np.where(lengths > 0, lengths, 1)
