"""Sentences that are kept out of training or of a fit, to test few-shot methods."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from fsldep.core.sentence import Sentence, Sentences
from fsldep.core.text import is_alphabetic
from fsldep.core.vocabulary import UNKNOWN, Vocabulary
from fsldep.corpus.store import Store

SENTENCES_PER_WORD = 4
_MIN_COUNT = 5 * SENTENCES_PER_WORD  # so that enough is left to train the word's vector
_MAX_SHARE = 0.05  # of the corpus's sentences
_MAX_TARGET_SHARE = 0.1  # of the words that a fit could learn from
_MIN_TOKENS = 6


class Heldout(NamedTuple):
    """SENTENCES_PER_WORD sentences for each word, in the words' order."""

    words: list[str]
    sentences: Sentences

    def take(self, places: np.ndarray) -> "Heldout":
        """The words at these indices, with their sentences."""
        sentences = SENTENCES_PER_WORD * places[:, None] + np.arange(SENTENCES_PER_WORD)
        words = [self.words[place] for place in places]
        return Heldout(words, self.sentences.take(sentences.ravel()))

    def by_word(self) -> dict[str, list[Sentence]]:
        sentences = iter(self.sentences)
        return {word: [*islice(sentences, SENTENCES_PER_WORD)] for word in self.words}


def hold_out(
    store: Store,
    vocabulary: Vocabulary,
    rows: np.ndarray,
    word_count: int,
    is_word: Callable[[str], bool],
) -> tuple[Heldout, list[np.ndarray]]:
    """Choose the test. Also returns the chosen sentences' indices in each shard.

    `rows` maps the store's words to the vocabulary's. The choice ignores the run's seed, so all
    runs on a corpus with one vocabulary take the same test.
    """
    random = np.random.default_rng(0)
    middle = _middle_frequency(_word_rows(vocabulary, _MIN_COUNT, is_word))
    candidates = random.permutation(middle)[: min(word_count, _word_limit(store))]
    return _choose_sentences(store, vocabulary, rows, candidates, random)


def hold_out_for_fit(
    store: Store,
    vocabulary: Vocabulary,
    *,
    reserved: np.ndarray,
    seen: np.ndarray,
    word_counts: tuple[int, int],
    target_count: int,
    kept_targets: int,
) -> Heldout:
    """Choose words on which to test a fit, for vectors that are trained already.

    It takes a share of the words that the fit could learn from, those of middle frequency first.
    It makes up the number with words that are too rare to learn from, which cost the fit nothing.

    Args:
        store: The fit's corpus.
        vocabulary: The space's.
        reserved: Marks the rows that the fit leaves alone. They are not chosen.
        seen: Marks the rows that an earlier fit learned from. They are not chosen either.
        word_counts: How many words are wanted at least and at most. There may be fewer.
        target_count: How often a word must occur for the fit to learn from it.
        kept_targets: So many such words are left to the fit.
    """
    random, (least, most) = np.random.default_rng(0), word_counts
    most = min(most, _word_limit(store))
    rows = _rows_without_aliases(store, vocabulary)
    counts = np.bincount(rows[rows != UNKNOWN], store.counts[rows != UNKNOWN], len(vocabulary))
    counted = replace(vocabulary, counts=counts)

    words = _word_rows(counted, SENTENCES_PER_WORD, is_alphabetic)
    is_target = counts[words] >= target_count
    is_free = ~reserved[words] & ~seen[words]
    frequent = random.permutation(words[is_free & is_target])
    is_middle = np.isin(frequent, _middle_frequency(words[counts[words] >= _MIN_COUNT]))
    frequent = np.concatenate([frequent[is_middle], frequent[~is_middle]])
    spare = max(0, (is_target & ~reserved[words]).sum() - kept_targets)
    share = max(least, int(_MAX_TARGET_SHARE * len(frequent)))
    rare = random.permutation(words[is_free & ~is_target])

    # Twice as many are tried, since a rare word may have too few sentences that are long enough.
    candidates = np.concatenate([frequent[: min(share, spare)], rare])[: 2 * most]
    found, _ = _choose_sentences(store, counted, rows, candidates, random)
    return found.take(np.arange(min(most, len(found.words))))


def sample_sentences(
    store: Store, vocabulary: Vocabulary, words: list[str], most: int
) -> dict[str, list[Sentence]]:
    """Up to `most` random sentences for each of these known words that the corpus has."""
    rows, random = _rows_without_aliases(store, vocabulary), np.random.default_rng(0)
    counted = vocabulary.with_counts(store.words, store.counts)
    places: dict[int, dict[tuple[int, int], None]] = {}
    for row, place in _occurrences(store, counted, rows, vocabulary.ids(words), random, 2 * most):
        places.setdefault(row, {})[place] = None
    return {
        vocabulary.words[row]: [store.shards[shard][index] for shard, index in [*own][:most]]
        for row, own in places.items()
    }


def _rows_without_aliases(store: Store, vocabulary: Vocabulary) -> np.ndarray:
    """The row of each of the store's words, or UNKNOWN where it only shares another word's row,
    since a sentence with it would have no slot for that word."""
    rows = vocabulary.ids(store.words)
    for index in np.flatnonzero(rows != UNKNOWN):
        word, owner = store.words[index], vocabulary.words[rows[index]]
        if vocabulary.normalise(word).lower() != vocabulary.normalise(owner).lower():
            rows[index] = UNKNOWN
    return rows


def _word_rows(
    vocabulary: Vocabulary, min_count: int, is_word: Callable[[str], bool]
) -> np.ndarray:
    """The rows of the words that occur so often and are not stop words, in order."""
    usable = np.flatnonzero((vocabulary.counts >= min_count) & ~vocabulary.is_stop_word)
    return np.array([row for row in usable if is_word(vocabulary.words[row])], np.int64)


def _middle_frequency(rows: np.ndarray) -> np.ndarray:
    """All but the commonest tenth and the rarest quarter."""
    return rows[len(rows) // 10 : len(rows) * 3 // 4]


def _word_limit(store: Store) -> int:
    """The most words whose sentences the corpus can spare."""
    return int(_MAX_SHARE * store.sentence_count / SENTENCES_PER_WORD)


def _choose_sentences(
    store: Store,
    vocabulary: Vocabulary,
    rows: np.ndarray,
    candidates: np.ndarray,
    random: np.random.Generator,
) -> tuple[Heldout, list[np.ndarray]]:
    """The candidates that have enough sentences, and those sentences' indices in each shard."""
    places: dict[int, list[tuple[int, int]]] = {row: [] for row in candidates.tolist()}
    taken: set[tuple[int, int]] = set()
    for row, place in _occurrences(store, vocabulary, rows, candidates, random):
        if len(places[row]) < SENTENCES_PER_WORD and place not in taken:
            places[row].append(place)
            taken.add(place)

    complete = {row: found for row, found in places.items() if len(found) == SENTENCES_PER_WORD}
    chosen = np.array(list(complete.values()), dtype=np.int64).reshape(-1, 2)
    sentences: list[Sentence] = [store.shards[shard][index] for shard, index in chosen]
    heldout = Heldout([vocabulary.words[row] for row in complete], Sentences.pack(sentences))
    left_out = [np.sort(chosen[chosen[:, 0] == shard, 1]) for shard in range(len(store.shards))]
    return heldout, left_out


def _occurrences(
    store: Store,
    vocabulary: Vocabulary,
    rows: np.ndarray,
    candidates: np.ndarray,
    random: np.random.Generator,
    count: int = _MIN_COUNT,
) -> Iterator[tuple[int, tuple[int, int]]]:
    """About `count` (word, (shard, sentence)) for each candidate, in random order."""
    wanted = np.isin(rows, candidates)
    found = []
    for index, shard in enumerate(store.shards):
        positions = np.flatnonzero(wanted[shard.tokens["word"]])
        words = rows[shard.tokens["word"][positions]]
        sentences = np.searchsorted(shard.starts, positions, side="right") - 1
        keep = random.random(len(words)) * vocabulary.counts[words] < count
        keep &= shard.lengths[sentences] >= _MIN_TOKENS
        found.append(np.column_stack([words, np.full(len(words), index), sentences])[keep])
    for row, index, sentence in random.permutation(np.concatenate(found)).tolist():
        yield row, (index, sentence)
