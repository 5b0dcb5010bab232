"""Measure a word's sentences: how well they agree, and how much their words say.

Both go into the confidence. Sentences that disagree also get a warning of two senses.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fsldep.core.vocabulary import CAPITALISED_NOUNS, UNKNOWN
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.fewshot.additive import compute_means_of_others
from fsldep.space import VectorSpace, ready, unit

_COMPARED = 64  # of a word's sentences; any further ones are not measured
_ROUNDING = 1e-3  # two codes are the same if they differ by less than this share of their length
_SHARED = 0.6  # near copies share more than this of their words, by Dice's coefficient
_CLOSE = 0.8  # and the cosine between their own vectors is above this
_COMMON = 10_000  # words, whose mean is taken from each sentence's vector before a comparison

# Two groups of sentences count as two senses if the mean cosine between the groups is well below
# that within the looser group. The gap that is needed depends on the smaller group's size.
_GAP_BY_SIZE = {2: 0.2, 4: 0.18, 16: 0.15}
_APART = 0.6  # the cosine between them must also be under this share of that within
_MIN_SENSE_SIZE, _MIN_SENSE_SHARE = 2, 0.2  # of the word's sentences

# The vocabulary is cut into bands of frequency, each as large as all before it.
_FIRST_BAND, _BAND_SAMPLE = 1000, 400  # words
_SPREAD_BANDS = 3  # the first bands, which hold most words of a text
_FUNCTION_WORDS = 50  # the commonest words count as stop words, as a language may have no list
_LAST_BAND = 1.5  # a band begins only if the vocabulary is this many times as large as its start
_EMPTY_WORDS = 300  # the commonest words stand for empty sentences in a language that has none


class Evidence(NamedTuple):
    """How many sentences a word's vector rests on, and how well they agree."""

    sentences: Sequence[int] = ()  # the distinct ones that gave the method any information
    agreement: float = 0  # the mean cosine between the vectors that the sentences give alone
    senses: Sequence[list[int]] = ()  # two groups of sentences that disagree


def measure_evidence(
    space: VectorSpace,
    method: FewShotMethod,
    contexts: Contexts,
    codes: np.ndarray,
    groups: Sequence[Sequence[int]],
) -> list[Evidence]:
    """Measure the evidence in each group of sentences, from the `codes` that the method gave."""
    compared = sorted({at for group in groups if len(group) > 1 for at in group[:_COMPARED]})
    if not compared:
        return [Evidence([at for at in group if codes[at].any()]) for group in groups]
    table = method.table(space)
    alone = np.zeros((len(codes), table.shape[1]), np.float32)  # each sentence's own vector
    names = ["" if method.spelling else contexts.names[at] for at in compared]
    alone[compared] = unit(method.decode(codes[compared], names))
    centres = _compute_centres(table, contexts.targets[compared])
    alone[compared] = unit(alone[compared] - centres)
    words = contexts.mark_words()
    found = []
    for group in groups:
        informative = [at for at in group[:_COMPARED] if codes[at].any()]
        used = _drop_copies(informative, words, codes, alone)
        if len(used) > 1:
            cosines = alone[used] @ alone[used].T
            senses = [[used[at] - group[0] for at in half] for half in _find_two_senses(cosines)]
            found.append(Evidence(used, _average_off_diagonal(cosines), senses))
        else:
            found.append(Evidence(used))
    return found


def _drop_copies(
    sentences: list[int], words: csr_array, codes: np.ndarray, vectors: np.ndarray
) -> list[int]:
    """Drop each sentence that is a copy of an earlier one, and so is no more evidence.

    A copy differs only in what the method does not read, or is close in both words and vector.
    Words alone would merge "a kind of sparrow" with "a kind of guitar". Vectors alone would merge
    different sentences that agree, which are the best evidence.
    """
    if len(sentences) < 2:
        return sentences
    are_close = vectors[sentences] @ vectors[sentences].T > _CLOSE
    are_alike = _match_codes(codes[sentences]) | (are_close & _match_words(words[sentences]))
    are_copies = np.tril(are_alike, -1).any(1)
    return [at for at, is_copy in zip(sentences, are_copies, strict=True) if not is_copy]


def _match_words(marks: csr_array) -> np.ndarray:
    """Tell for each pair of sentences whether they share many of their words."""
    shared = (marks.astype(np.int32) @ marks.T).toarray()
    sizes = shared.diagonal()
    return shared > _SHARED * np.add.outer(sizes, sizes) / 2


def _match_codes(codes: np.ndarray) -> np.ndarray:
    """Tell for each pair of codes whether they are equal, but for a matrix product's rounding."""
    codes = codes.astype(np.float64)
    products = codes @ codes.T
    squares = products.diagonal()
    return squares[:, None] + squares - 2 * products < _ROUNDING**2 * squares


def _compute_centres(table: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each target, average the other common words' unit vectors, which is what all share."""
    common = unit(table[:_COMMON])
    return compute_means_of_others(common, np.where(targets < len(common), targets, UNKNOWN))


def _average_off_diagonal(cosines: np.ndarray) -> float:
    return float((cosines.sum() - cosines.trace()) / (len(cosines) * (len(cosines) - 1)))


def _find_two_senses(cosines: np.ndarray) -> Sequence[np.ndarray]:
    """Split sentences along their first principal axis. Give both halves if they disagree."""
    if len(cosines) < 2 * _MIN_SENSE_SIZE or not np.isfinite(cosines).all():
        return ()
    centred = cosines - cosines.mean(0) - cosines.mean(1)[:, None] + cosines.mean()
    side = np.linalg.eigh(centred)[1][:, -1] > 0
    first, second = np.flatnonzero(side == side[0]), np.flatnonzero(side != side[0])
    smaller = min(len(first), len(second))
    if smaller < max(_MIN_SENSE_SIZE, _MIN_SENSE_SHARE * len(side)):
        return ()
    within = min(_average_off_diagonal(cosines[np.ix_(half, half)]) for half in (first, second))
    between = float(cosines[np.ix_(first, second)].mean())
    needed_gap = np.interp(smaller, [*_GAP_BY_SIZE], [*_GAP_BY_SIZE.values()])
    # The gap alone will not do: sentences that nearly repeat make tight groups within one sense.
    if within - between > needed_gap and between < _APART * within:
        return first, second
    return ()


class Content(NamedTuple):
    """Statistics of some sentences' content words: the known words that are no function words."""

    words: int = 0  # how many distinct content words there are
    share: float = 0  # of the known tokens that are content words
    variety: float = 0  # distinct content words for each of their tokens
    rarity: float = 0  # the mean log of their rows, which are in order of frequency
    emptiness: float = 0  # their mean cosine to the words of sentences that say nothing
    pairs: int = 0  # how many pairs of them stand within one sentence
    cohesion: float = 0  # those pairs' mean cosine, in standard deviations of that of random words


class ContentWords:
    """Finds the content words of many sentences at once, so that any group can be measured."""

    def __init__(self, space: VectorSpace, contexts: Contexts) -> None:
        known = contexts.counted & (contexts.words != UNKNOWN)
        self.known = np.bincount(contexts.sentence[known], minlength=len(contexts))
        self.rows = _drop_function_words(space, np.unique(contexts.words[known]))
        tokens = known & np.isin(contexts.words, self.rows)  # punctuation may share a word's row
        self.tokens = np.bincount(contexts.sentence[tokens], minlength=len(contexts))
        places = contexts.sentence[tokens], self.rows.searchsorted(contexts.words[tokens])
        marks = csr_array((np.ones(tokens.sum(), bool), places), (len(contexts), len(self.rows)))
        self.columns = np.split(marks.indices, marks.indptr[1:-1])  # each sentence's, in `rows`

        vectors, spread = _centre_by_frequency(space, self.rows, contexts.targets)
        self.empty_direction = _find_empty_direction(space, contexts.targets)
        self.emptiness = vectors @ self.empty_direction
        # The square of a sum of vectors, less their own squares, is twice the sum of their cosines.
        squares = ((marks @ vectors) ** 2).sum(1) - marks @ (vectors**2).sum(1)
        self.cosine_sums = squares / 2 / spread

    def measure(self, sentences: list[int]) -> Content:
        """Compute the statistics of the sentences at these indices, taken together."""
        tokens = self.tokens[sentences].sum()
        if not tokens:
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
def read_empty_sentences(language: str) -> Sequence[str]:
    """Read sentences that say nothing about the word in their slot, if the language has any.

    A model wrote them.
    """
    path = ready.FOLDER / "empty_sentences" / f"{language}.txt"
    return path.read_text(encoding="utf-8").splitlines() if path.is_file() else []


def _find_empty_direction(space: VectorSpace, targets: np.ndarray) -> np.ndarray:
    """Find the direction in which the words of sentences that say nothing differ from others.

    The rows of the `targets` play no part.
    """
    text = " ".join(read_empty_sentences(space.language))
    if space.language not in CAPITALISED_NOUNS:
        text = text.lower()
    words = re.findall(r"[^\W\d_]{2,}", text) or space.words[:_EMPTY_WORDS]
    rows = space.vocabulary.ids(words)
    rows = _drop_function_words(space, rows[(rows != UNKNOWN) & ~np.isin(rows, targets)])
    return unit(_centre_by_frequency(space, rows, targets)[0].sum(0))


def _drop_function_words(space: VectorSpace, rows: np.ndarray) -> np.ndarray:
    commonest = min(_FUNCTION_WORDS, len(space.words) // 100)  # at most 1% of a small vocabulary
    rows = rows[rows >= commonest]
    return rows[np.array([not space.vocabulary.is_stop(space.words[row]) for row in rows], bool)]


def _centre_by_frequency(
    space: VectorSpace, rows: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, float]:
    """Give some words' unit vectors, less what all words of about their frequency share.

    Also returns the standard deviation of the cosine between two random words that are centred so.
    The rows of the `targets` play no part in either.
    """
    doublings = _FIRST_BAND * 2 ** np.arange(32)
    bounds = np.array([0, *doublings[doublings < len(space.words) / _LAST_BAND], len(space.words)])
    centres = np.zeros((len(bounds) - 1, space.vectors.shape[1]), np.float32)
    centred = []
    for band, (start, stop) in enumerate(pairwise(bounds)):
        sample = np.setdiff1d(np.arange(start, stop, (stop - start) // _BAND_SAMPLE + 1), targets)
        vectors = unit(space.vectors[sample])
        centres[band] = vectors.sum(0) / max(1, len(sample))
        centred.append(unit(vectors - centres[band]))
    common = np.vstack(centred[:_SPREAD_BANDS])
    cosines = (common[::2] @ common[1::2].T).ravel()
    spread = max(float(cosines.std()), 1e-3) if len(cosines) else 1.0
    bands = bounds.searchsorted(rows, "right") - 1
    return unit(unit(space.vectors[rows]) - centres[bands]), spread
