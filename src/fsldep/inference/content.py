"""Tell from its words alone whether a text says anything."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fsldep.core.vocabulary import UNKNOWN
from fsldep.fewshot import Contexts
from fsldep.space import VectorSpace, ready, unit

# The vocabulary is cut into bands of frequency, each as large as all before it.
_FIRST_BAND, _BAND_SAMPLE = 1000, 400  # words
_SPREAD_BANDS = 3  # the first bands, which hold most words of a text
_FUNCTION_WORDS = 50  # the commonest words count as stop words, as a language may have no list
_EMPTY_WORDS = 300  # the commonest words stand for empty sentences in a language that has none


class Content(NamedTuple):
    """What some sentences' content words say. Those are known words but for function words."""

    words: int = 0  # the distinct ones
    share: float = 0  # of the known tokens
    variety: float = 0  # the distinct ones' share of their tokens
    rarity: float = 0  # the mean log of their rows
    emptiness: float = 0  # their mean cosine to the words of sentences that say nothing
    pairs: int = 0  # of them within one sentence
    cohesion: float = 0  # those pairs' mean cosine, in standard deviations of that of random words


class ContentWords:
    """Those of each of some sentences."""

    def __init__(self, space: VectorSpace, contexts: Contexts) -> None:
        known = contexts.counted & (contexts.words != UNKNOWN)
        self.known = np.bincount(contexts.sentence[known], minlength=len(contexts))
        self.rows = _drop_function_words(space, np.unique(contexts.words[known]))
        tokens = np.isin(contexts.words, self.rows)
        self.tokens = np.bincount(contexts.sentence[tokens], minlength=len(contexts))
        places = contexts.sentence[tokens], self.rows.searchsorted(contexts.words[tokens])
        marks = csr_array((np.ones(tokens.sum(), bool), places), (len(contexts), len(self.rows)))
        self.columns = np.split(marks.indices, marks.indptr[1:-1])  # each one's, among `rows`

        vectors, spread = _centre_by_frequency(space, self.rows, contexts.targets)
        self.empty_direction = _find_empty_direction(space, contexts.targets)
        self.emptiness = vectors @ self.empty_direction
        # The square of a sum of vectors, less their own squares, is twice the sum of their cosines.
        squares = ((marks @ vectors) ** 2).sum(1) - marks @ (vectors**2).sum(1)
        self.cosine_sums = squares / 2 / spread

    def measure(self, sentences: list[int]) -> Content:
        if not (tokens := self.tokens[sentences].sum()):
            return Content()
        own = [self.columns[at] for at in sentences]
        distinct = np.unique(np.concatenate(own))
        pairs = sum(len(each) * (len(each) - 1) // 2 for each in own)
        return Content(
            words=len(distinct),
            share=tokens / self.known[sentences].sum(),
            variety=len(distinct) / tokens,
            rarity=np.log1p(self.rows[distinct]).mean(),
            emptiness=self.emptiness[distinct].mean(),
            pairs=pairs,
            cohesion=self.cosine_sums[sentences].sum() / max(1, pairs),
        )


@cache
def read_empty_sentences() -> Sequence[str]:
    """English sentences that say nothing about the word in their slot. A model wrote them."""
    return (ready.FOLDER / "empty_sentences.txt").read_text(encoding="utf-8").splitlines()


def _find_empty_direction(space: VectorSpace, targets: np.ndarray) -> np.ndarray:
    """The unit vector in which the words of sentences that say nothing differ from other words.
    The rows of the `targets` play no part."""
    words = space.words[:_EMPTY_WORDS]
    if space.language == "en":
        words = re.findall("[a-z]{2,}", " ".join(read_empty_sentences()).lower())
    rows = space.vocabulary.ids(words)
    rows = _drop_function_words(space, rows[(rows != UNKNOWN) & ~np.isin(rows, targets)])
    return unit(_centre_by_frequency(space, rows, targets)[0].sum(0))


def _drop_function_words(space: VectorSpace, rows: np.ndarray) -> np.ndarray:
    rows = rows[rows >= min(_FUNCTION_WORDS, len(space.words) // 100)]
    return rows[np.array([not space.vocabulary.is_stop(space.words[row]) for row in rows], bool)]


def _centre_by_frequency(
    space: VectorSpace, rows: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, float]:
    """Some words' unit vectors, less what all words of about their frequency share.

    Also returns the standard deviation of the cosine between two random words that are centred so.
    The rows of the `targets` play no part in either.
    """
    doublings = _FIRST_BAND * 2 ** np.arange(32)
    bounds = np.array([0, *doublings[doublings < len(space.words) / 1.5], len(space.words)])
    centres, centred = np.zeros((len(bounds) - 1, space.vectors.shape[1]), np.float32), []
    for band, (start, stop) in enumerate(pairwise(bounds)):
        sample = np.setdiff1d(np.arange(start, stop, (stop - start) // _BAND_SAMPLE + 1), targets)
        vectors = unit(space.vectors[sample])
        centres[band] = vectors.sum(0) / max(1, len(sample))
        centred.append(unit(vectors - centres[band]))
    common = np.vstack(centred[:_SPREAD_BANDS])
    cosines = (common[::2] @ common[1::2].T).ravel()
    spread = max(float(cosines.std()), 1e-3) if len(cosines) else 1.0
    return unit(unit(space.vectors[rows]) - centres[bounds.searchsorted(rows, "right") - 1]), spread
