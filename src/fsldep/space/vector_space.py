"""Trained vectors, with what few-shot methods need of them, and the search for neighbours."""

from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fsldep.core.files import make_fingerprint
from fsldep.core.sentence import Sentences
from fsldep.core.settings import Count, check_value
from fsldep.core.vocabulary import CAPITALISED_NOUNS, UNKNOWN, Vocabulary, normalise
from fsldep.corpus.training import Heldout
from fsldep.errors import FsldepError
from fsldep.space.fits import Correction, Fit, FitFolder
from fsldep.space.whitening import Whitening

# The parts that only some spaces have, as messages name them.
CONTEXT_VECTORS = "context vectors"
MATRICES = "dependency matrices"

MAX_DIM = 20_000

_MAX_COSINES = 30_000_000  # that a search holds in memory at once
_SAMPLED_WORDS = 4000  # over which the cosines' mean and spread are taken
# Some neighbours are dropped as stop words or as other letter cases of one word. So a search asks
# for this many times as many as are wanted, and for some more.
_SEARCH_FACTOR, _SEARCH_MARGIN = 4, 50
# A neighbour is taken for a misspelling if its proper form is so many times commoner, and still has
# this share of its cosine. A German verb's noun is far from a verb's slot.
_PROPER_RATIO, _PROPER_COSINE = 4, 0.7

Neighbours = list[tuple[str, float]]  # words with their cosines, the nearest first


class Nearest(NamedTuple):
    """The rows that are nearest to one vector, and how its cosines to all words are spread."""

    rows: np.ndarray  # the nearest first
    cosines: np.ndarray
    mean: float
    spread: float  # the standard deviation


def fingerprint_vectors(words: Sequence[str], vectors: np.ndarray) -> str:
    """Hash words with their vectors."""
    return make_fingerprint("\n".join(words), vectors)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to length 1 along the last axis. Zeros stay zeros."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(norms > 0, norms, 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorSpace:
    """A vocabulary with its vectors, a record of their origin, and the methods fitted to them.

    A space never changes. `with_words` and `with_fit` return copies.

    If it has a `whitening`, that has been applied to `vectors`. The context vectors and the
    matrices are always as they were trained, so they go with `whitening.undo(vectors)`.
    """

    vocabulary: Vocabulary = field(repr=False)
    vectors: np.ndarray = field(repr=False)  # (words, dim)
    context_vectors: np.ndarray | None = field(default=None, repr=False)  # (words, dim)
    matrices: np.ndarray | None = field(default=None, repr=False)  # (2 * labels, dim, dim)
    whitening: Whitening | None = field(default=None, repr=False)
    labels: list[str] = field(repr=False)  # the matrices are in `list_directed_labels` order
    heldout: Heldout = field(default=Heldout([], Sentences.pack([])), repr=False)
    model: str
    parser: str
    language: str
    corpus: str  # the store's fingerprint
    fingerprint: str = ""  # a hash of the words and vectors as first made, which fits record
    fits: Mapping[str, Fit] = field(default_factory=dict, repr=False)  # by method
    correction: Correction | None = field(default=None, repr=False)  # from a harvest
    folder: Path | None = None  # where it was loaded from, which may be a copy in the cache
    source: Path | None = None  # the user's vector file, archive or folder; never stored
    inferred: int = 0  # so many of the last words were added by few-shot inference

    def __post_init__(self) -> None:
        if not self.fingerprint:
            object.__setattr__(self, "fingerprint", fingerprint_vectors(self.words, self.vectors))

    @property
    def words(self) -> list[str]:
        """The word of each row of `vectors`."""
        return self.vocabulary.words

    @cached_property
    def method_cache(self) -> dict[tuple[str, str | None], Any]:
        """The methods that were prepared for this space, by name and language model."""
        return {}

    @cached_property
    def sum_whitenings(self) -> dict[int, np.ndarray]:
        """The matrices that the additive methods have computed for this space."""
        return {}

    @property
    def parts(self) -> frozenset[str]:
        """Which of CONTEXT_VECTORS and MATRICES this space has."""
        optional = {CONTEXT_VECTORS: self.context_vectors, MATRICES: self.matrices}
        return frozenset(name for name, array in optional.items() if array is not None)

    @cached_property
    def trained(self) -> Self:
        """The space without its inferred words, which are never used to infer others."""
        if not self.inferred:
            return self
        vocabulary = self.vocabulary
        kept = slice(-self.inferred)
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
        """Copy the space with some inferred words added. They must be normalised and new."""
        vocabulary, contexts = self.vocabulary, self.context_vectors
        if contexts is not None:
            contexts = np.pad(contexts, [(0, len(words)), (0, 0)])
        all_counts = np.append(vocabulary.counts, counts).astype(np.int64)
        return replace(
            self,
            vocabulary=replace(vocabulary, words=self.words + words, counts=all_counts),
            vectors=np.vstack([self.vectors, vectors]),
            context_vectors=contexts,
            inferred=self.inferred + len(words),
        )

    def whiten(self, strength: float) -> Self:
        """Copy a newly trained space with its vectors centred and whitened."""
        whitening = Whitening.fit(self.vectors, self.vocabulary.counts, strength)
        if whitening is None:
            return self
        vectors = whitening.apply(self.vectors)
        return replace(self, vectors=vectors, whitening=whitening, fingerprint="")

    def with_fit(self, name: str, fitted: Fit) -> Self:
        """Copy the space with a fit added. Its other fits are still read only when wanted."""
        return replace(self, fits=ChainMap({name: fitted}, self.fits))  # type: ignore[arg-type]

    def describe_fit(self, method: str) -> str:
        """Say where the space's fit of a method comes from."""
        place = f"the fit in {FitFolder(self.folder).folder}" if self.folder else "its own fit"
        return self.fits[method].origin or place

    def row(self, word: str) -> int:
        """Look up a word's row, and raise an error if the space lacks the word."""
        (row,) = self.vocabulary.ids([word])
        if row == UNKNOWN:
            raise FsldepError(f"{word!r} is not among the space's {len(self.words):,} words.")
        return row

    def neighbours(
        self, word: str | ArrayLike, count: int = 10, *, raw: bool = False
    ) -> Neighbours:
        """Find the nearest words, with their cosines.

        Args:
            word: A word that the space knows, or a vector.
            count: How many to give.
            raw: Keep a word in every letter case and with stray hyphens, and keep stop words.
                Otherwise those are given only for a word that is a stop word itself.
        """
        if isinstance(word, str):
            vector, name = self.vectors[self.row(word)], word
        else:
            vector, name = self._check_vector(word), ""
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
        """Find the words nearest to a word's vector, each in only its nearest letter case.

        Args:
            vector: The word's vector.
            word: The word itself, which is left out in any letter case.
            count: How many neighbours to give.
            avoided: Further words to leave out.
            stop_words: Whether to keep stop words.
            found: The result of `search_nearest`, if the caller has it already.
        """
        count = check_value("count", count, Count)
        if found is None:
            (found,) = self.search_nearest(
                vector[None], [word], _SEARCH_FACTOR * count + _SEARCH_MARGIN
            )
        while True:
            kept = self._keep_distinct(vector, found, [word, *avoided], stop_words=stop_words)
            if len(kept) >= count or len(found.rows) >= len(self.words) - 1:
                return kept[:count]
            wider = _SEARCH_FACTOR * len(found.rows) + count
            (found,) = self.search_nearest(vector[None], [word], wider)

    def _keep_distinct(
        self, vector: np.ndarray, found: Nearest, avoided: Collection[str], *, stop_words: bool
    ) -> Neighbours:
        """Keep each found word once, in its nearest letter case, and drop the `avoided` ones."""
        seen = {normalise(word, True) for word in avoided}
        kept = []
        for word, cosine in self._name_rows(found):
            key = normalise(word, True)
            if key in seen or self._is_misspelt(word, cosine, vector):
                continue
            if stop_words or not self.vocabulary.is_stop(key):
                seen.add(key)
                kept.append((word, cosine))
        return kept

    def _is_misspelt(self, word: str, cosine: float, vector: np.ndarray) -> bool:
        """Whether a vector's neighbour has a stray hyphen, or is a noun without its due capital.

        "Wagen-" and "hausarzt" are such words.
        """
        plain = normalise(word, False).strip("-")
        forms = {plain, plain.title()} if self.language in CAPITALISED_NOUNS else {plain}
        own, *others = self.vocabulary.ids([word, *forms - {word}])
        counts = self.vocabulary.counts
        return any(
            counts[row] >= _PROPER_RATIO * counts[own]
            and unit(self.vectors[row]) @ unit(vector) >= _PROPER_COSINE * cosine
            for row in others
            if row not in (own, UNKNOWN)
        )

    def _name_rows(self, found: Nearest) -> Neighbours:
        words = [self.words[row] for row in found.rows.tolist()]
        return list(zip(words, found.cosines.tolist(), strict=True))

    def nearest(self, vectors: np.ndarray, words: Sequence[str], count: int) -> list[Neighbours]:
        """Find each vector's nearest words. Only the word that goes with it is left out."""
        count = check_value("count", count, Count)
        return [self._name_rows(found) for found in self.search_nearest(vectors, words, count)]

    def search_nearest(
        self, vectors: np.ndarray, words: Sequence[str], count: int
    ) -> list[Nearest]:
        """Find the `count` nearest rows for each vector, other than the row of its own word."""
        own_rows = self.vocabulary.ids(words)
        queries = unit(vectors).astype(np.float32)
        step = max(1, _MAX_COSINES // len(self.vectors))
        found = []
        for start in range(0, len(own_rows), step):
            products = queries[start : start + step] @ self.vectors.T
            for cosines, own_row in zip(products, own_rows[start:], strict=False):
                cosines /= self._lengths
                found.append(_select_nearest(cosines, own_row, count))
        return found

    def _check_vector(self, given: ArrayLike) -> np.ndarray:
        dim = self.vectors.shape[1]
        with suppress(TypeError, ValueError):
            vector = np.asarray(given, np.float32)
            if vector.shape == (dim,) and np.isfinite(vector).all() and vector.any():
                return vector
        raise FsldepError(f"Give a word, or a vector of {dim} finite numbers that are not all 0.")

    @cached_property
    def _lengths(self) -> np.ndarray:
        """Each vector's length, with 1 in place of 0 so that it can be divided by."""
        lengths = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
        return np.where(lengths > 0, lengths, 1)


def _select_nearest(cosines: np.ndarray, own_row: int, count: int) -> Nearest:
    """Select the rows with the highest cosines. Of two equal ones, the earlier row comes first."""
    if own_row != UNKNOWN:
        cosines[own_row] = 0  # so that a word's stored vector cannot affect its result
    # One more row is taken than is wanted, since the own row may be among them.
    best = np.sort(np.argpartition(-cosines, min(count, len(cosines) - 1))[: count + 1])
    best = best[np.argsort(-cosines[best], kind="stable")]
    best = best[best != own_row][:count]
    sample = cosines[:: len(cosines) // _SAMPLED_WORDS + 1]
    return Nearest(best, cosines[best], float(sample.mean()), float(sample.std()))
