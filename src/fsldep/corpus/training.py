"""Split a store into the sentences that train vectors and those held out to test methods."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from fsldep.core.files import make_fingerprint
from fsldep.core.sentence import Sentence, Sentences, concatenate_ranges
from fsldep.core.text import is_alphabetic
from fsldep.core.vocabulary import UNKNOWN, WORD_RULES, Vocabulary, WordRules, normalise
from fsldep.corpus.store import Store

SENTENCES_PER_WORD = 4  # that are held out
_MIN_COUNT = 5 * SENTENCES_PER_WORD  # of a held-out word, so that enough is left to train it
_MAX_SHARE = 0.05  # of the corpus's sentences that are held out
_MAX_TARGET_SHARE = 0.1  # of the words that a fit could learn from that are held out
_MIN_TOKENS = 6  # in a held-out sentence

Place = tuple[int, int]  # a sentence's shard, and its index there


class TrainingCorpus:
    """A store as training reads it: through a vocabulary, and without the held-out sentences.

    Args:
        store: The prepared corpus.
        min_count: Rarer words are not in the vocabulary.
        lowercase: Whether the vocabulary merges letter cases.
        heldout_words: The most words for which sentences are held out.
        given: A vocabulary to use whole, with the corpus's counts, instead of building one.
        rules: How tokens become words.
        excluded: Words that count as unknown, in any letter case.
        parse: Parses the held-out sentences, if the store has no parses.
    """

    def __init__(
        self,
        store: Store,
        *,
        min_count: int,
        lowercase: bool,
        heldout_words: int,
        given: Vocabulary | None = None,
        rules: WordRules = WORD_RULES,
        excluded: Collection[str] = (),
        parse: Callable[[Sentences], Sentences] | None = None,
    ) -> None:
        self.store = store
        is_excluded = _mark_excluded(store.words, excluded)
        if given:
            self.vocabulary = given.with_counts(store.words, store.counts)
            rows = self.vocabulary.ids(store.words).tolist()
        else:
            counted = zip(store.words, store.counts.tolist(), strict=True)
            self.vocabulary = Vocabulary.build(
                compress(counted, ~is_excluded),
                min_count=min_count,
                lowercase=lowercase,
                stop_words=store.stop_words,
                to_key=rules.to_key,
            )
            keys = self.vocabulary.keys
            rows = [keys.get(rules.to_key(word, lowercase), UNKNOWN) for word in store.words]
        self.rows = np.array(rows, np.int32)  # for each of the store's words
        self.rows[is_excluded] = UNKNOWN
        self.heldout, self._left_out = hold_out(
            store, self.vocabulary, self.rows, heldout_words, rules.can_hold_out
        )
        if parse and self.heldout.words and not store.is_parsed:
            self.heldout = self.heldout._replace(sentences=parse(self.heldout.sentences))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the store, of its words' rows and of which sentences are held out."""
        name = f"{self.store.fingerprint} {len(self.vocabulary)}"
        return make_fingerprint(name, self.store.counts, self.rows, *self._gaps)

    def passages(self, tokens: int) -> np.ndarray:
        """Cut the corpus into passages, which are whole sentences of about `tokens` tokens in all.

        Each row is a passage's shard, its first sentence there, and the sentence after its last.
        """
        found = []
        for index, shard in enumerate(self.store.shards):
            cuts = np.searchsorted(shard.starts, np.arange(0, len(shard.tokens), tokens))
            cuts = np.unique(np.append(cuts, len(shard)))
            found.append(np.column_stack([np.full(len(cuts) - 1, index), cuts[:-1], cuts[1:]]))
        return np.concatenate(found)

    def extents(self, passages: np.ndarray) -> np.ndarray:
        """Find where each passage starts and ends among the tokens of all shards: (passages, 2)."""
        found = np.empty((len(passages), 2), np.int64)
        offset = 0
        for index, shard in enumerate(self.store.shards):
            own = passages[:, 0] == index
            found[own] = shard.starts[passages[own, 1:]].astype(np.int64) + offset
            offset += len(shard.tokens)
        return found

    def runs(self, extents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cut the held-out sentences out of some extents, and return the rest's starts and ends."""
        gap_starts, gap_ends = self._gaps
        first_gap, end_gap = gap_starts.searchsorted(extents).T
        gap_counts = end_gap - first_gap
        gaps = concatenate_ranges(first_gap, gap_counts)
        gaps_so_far = np.cumsum(gap_counts)
        # A run starts with its extent or after a gap, and ends at a gap or with its extent.
        starts = np.insert(gap_ends[gaps], gaps_so_far - gap_counts, extents[:, 0])
        ends = np.insert(gap_starts[gaps], gaps_so_far, extents[:, 1])
        return starts, ends

    @cached_property
    def _gaps(self) -> np.ndarray:
        """Where the held-out sentences start and end among all tokens: (2, sentences)."""
        passages = [
            (shard, sentence, sentence + 1)
            for shard, sentences in enumerate(self._left_out)
            for sentence in sentences.tolist()
        ]
        return self.extents(np.array(passages, np.int64).reshape(-1, 3)).T.copy()

    def read(self, passages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Read the passages' tokens, each as one int64, and their sentences' lengths.

        Held-out sentences are skipped. This only copies runs of memory, so that a few processes
        can keep a GPU busy.
        """
        tokens, lengths = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for index, start, stop in passages.tolist():
            shard, left_out = self.store.shards[index], self._left_out[index]
            low, high = left_out.searchsorted((start, stop))
            for gap in [*left_out[low:high].tolist(), stop]:
                starts = shard.starts[start : gap + 1]
                tokens.append(shard.tokens[starts[0] : starts[-1]].view(np.int64))
                lengths.append(starts[1:] - starts[:-1])
                start = gap + 1
        return np.concatenate(tokens), np.concatenate(lengths)


def _mark_excluded(words: list[str], excluded: Collection[str]) -> np.ndarray:
    """Mark each of the words that is among the excluded ones, in any letter case."""
    keys = {normalise(word, True) for word in excluded}
    if not keys:
        return np.zeros(len(words), bool)
    return np.array([normalise(word, True) in keys for word in words], bool)


class Heldout(NamedTuple):
    """Words to test methods on, with SENTENCES_PER_WORD sentences each, in the words' order."""

    words: list[str]
    sentences: Sentences

    def take(self, places: np.ndarray) -> "Heldout":
        """Select the words at some indices, with their sentences."""
        sentences = SENTENCES_PER_WORD * places[:, None] + np.arange(SENTENCES_PER_WORD)
        words = [self.words[place] for place in places]
        return Heldout(words, self.sentences.take(sentences.ravel()))

    def by_word(self) -> dict[str, list[Sentence]]:
        """Group the sentences by their words."""
        sentences = iter(self.sentences)
        return {word: [*islice(sentences, SENTENCES_PER_WORD)] for word in self.words}


def hold_out(
    store: Store,
    vocabulary: Vocabulary,
    rows: np.ndarray,
    word_count: int,
    is_word: Callable[[str], bool],
) -> tuple[Heldout, list[np.ndarray]]:
    """Choose the words and sentences that training leaves out, and their indices in each shard.

    `rows` maps the store's words to the vocabulary's. The choice ignores the run's seed, so all
    runs on a corpus with one vocabulary take the same test. Only tokens that pass `is_word` are
    tested.
    """
    random = np.random.default_rng(0)
    middle = _keep_middle_frequency(_list_testable_rows(vocabulary, _MIN_COUNT, is_word))
    candidates = random.permutation(middle)[: min(word_count, _count_spare_words(store))]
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
        vocabulary: The space's vocabulary.
        reserved: Marks the rows that the fit leaves alone. They are not chosen.
        seen: Marks the rows that an earlier fit learned from. They are not chosen either.
        word_counts: How many words are wanted at least and at most. There may be fewer.
        target_count: How often a word must occur for the fit to learn from it.
        kept_targets: How many of those frequent words must be left to the fit.
    """
    random = np.random.default_rng(0)
    least, most = word_counts
    most = min(most, _count_spare_words(store))
    rows = _find_rows_without_aliases(store, vocabulary)
    counts = np.bincount(rows[rows != UNKNOWN], store.counts[rows != UNKNOWN], len(vocabulary))
    counted = replace(vocabulary, counts=counts)

    words = _list_testable_rows(counted, SENTENCES_PER_WORD, is_alphabetic)
    is_target = counts[words] >= target_count
    is_free = ~reserved[words] & ~seen[words]
    frequent = random.permutation(words[is_free & is_target])
    is_middle = np.isin(frequent, _keep_middle_frequency(words[counts[words] >= _MIN_COUNT]))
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
    """Draw up to `most` random sentences for each of these known words that the corpus has."""
    random = np.random.default_rng(0)
    rows = _find_rows_without_aliases(store, vocabulary)
    counted = vocabulary.with_counts(store.words, store.counts)
    # Twice as many are drawn, since some are too short or hold their word twice.
    drawn = _draw_occurrences(store, counted, rows, vocabulary.ids(words), random, 2 * most)
    places: dict[int, dict[Place, None]] = {}  # for each row, an ordered set
    for row, place in drawn:
        places.setdefault(row, {})[place] = None
    return {
        vocabulary.words[row]: [store.shards[shard][index] for shard, index in [*own][:most]]
        for row, own in places.items()
    }


def _find_rows_without_aliases(store: Store, vocabulary: Vocabulary) -> np.ndarray:
    """Look up the row of each of the store's words, with UNKNOWN for an alias.

    An alias only shares another word's row, so a sentence with it has no slot for that word.
    """
    rows = vocabulary.ids(store.words)
    for index in np.flatnonzero(rows != UNKNOWN):
        word, owner = store.words[index], vocabulary.words[rows[index]]
        if vocabulary.normalise(word).lower() != vocabulary.normalise(owner).lower():
            rows[index] = UNKNOWN
    return rows


def _list_testable_rows(
    vocabulary: Vocabulary, min_count: int, is_word: Callable[[str], bool]
) -> np.ndarray:
    """List the rows of the words that occur `min_count` times or more, without stop words."""
    usable = np.flatnonzero((vocabulary.counts >= min_count) & ~vocabulary.is_stop_word)
    return np.array([row for row in usable if is_word(vocabulary.words[row])], np.int64)


def _keep_middle_frequency(rows: np.ndarray) -> np.ndarray:
    """Drop the commonest tenth and the rarest quarter of some rows, which are in that order."""
    return rows[len(rows) // 10 : len(rows) * 3 // 4]


def _count_spare_words(store: Store) -> int:
    """Count how many words' sentences the corpus can spare."""
    return int(_MAX_SHARE * store.sentence_count / SENTENCES_PER_WORD)


def _choose_sentences(
    store: Store,
    vocabulary: Vocabulary,
    rows: np.ndarray,
    candidates: np.ndarray,
    random: np.random.Generator,
) -> tuple[Heldout, list[np.ndarray]]:
    """Choose sentences for the candidate rows, and drop the candidates that have too few.

    No sentence serves two words. The chosen sentences' indices in each shard are returned too.
    """
    places: dict[int, list[Place]] = {row: [] for row in candidates.tolist()}
    taken: set[Place] = set()
    for row, place in _draw_occurrences(store, vocabulary, rows, candidates, random):
        if len(places[row]) < SENTENCES_PER_WORD and place not in taken:
            places[row].append(place)
            taken.add(place)

    complete = {row: found for row, found in places.items() if len(found) == SENTENCES_PER_WORD}
    chosen = np.array(list(complete.values()), dtype=np.int64).reshape(-1, 2)
    sentences: list[Sentence] = [store.shards[shard][index] for shard, index in chosen]
    heldout = Heldout([vocabulary.words[row] for row in complete], Sentences.pack(sentences))
    left_out = [np.sort(chosen[chosen[:, 0] == shard, 1]) for shard in range(len(store.shards))]
    return heldout, left_out


def _draw_occurrences(
    store: Store,
    vocabulary: Vocabulary,
    rows: np.ndarray,
    candidates: np.ndarray,
    random: np.random.Generator,
    count: int = _MIN_COUNT,
) -> Iterator[tuple[int, Place]]:
    """Draw about `count` occurrences of each candidate row, and yield them in random order."""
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
