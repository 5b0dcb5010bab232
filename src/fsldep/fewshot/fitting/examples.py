"""The sentences in which each fitting target occurs."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from fsldep.core.sentence import Sentence, Sentences, concatenate_ranges
from fsldep.core.vocabulary import UNKNOWN, Vocabulary, is_punctuation
from fsldep.corpus.store import Store
from fsldep.fewshot import Contexts
from fsldep.fewshot.learned.method import Schedule

_KEPT = 512  # about so many occurrences of a word at most, so that memory does not grow with text
_MAX_TOKENS = 100
_NO_SLOT = 0.01  # the share of sentences whose target goes unmarked


def mark_reserved(vocabulary: Vocabulary, reserved: Collection[str]) -> np.ndarray:
    """The rows that have one of these words as any of their keys, in any letter case."""
    lowered = {vocabulary.normalise(word).lower() for word in reserved}
    marked = np.zeros(len(vocabulary) + 1, bool)  # UNKNOWN finds the last
    marked[[row for key, row in vocabulary.keys.items() if key.lower() in lowered]] = True
    marked[vocabulary.ids(reserved)] = True
    return marked[:-1]


def _sample(odds: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Up to `count` indices, without replacement: the first to finish a race at these rates."""
    keys = random.exponential(size=len(odds)) / odds
    return np.argpartition(keys, min(count, len(odds)) - 1)[:count]


class TargetSentences:
    """A reserved word is no target, and as a context it counts as unknown, in any letter case.
    So nothing that is fitted depends on its vector. No sentence of `unseen` is read."""

    def __init__(
        self,
        store: Store,
        vocabulary: Vocabulary,
        reserved: Collection[str],
        schedule: Schedule,
        unseen: Iterable[Sentence] = (),
    ) -> None:
        self.store, self.schedule = store, schedule
        self.reserved = mark_reserved(vocabulary, reserved)
        rows = vocabulary.ids(store.words)
        self.rows = np.where(self.reserved[rows], UNKNOWN, rows)  # for each of the store's words
        self.counted = np.array([not is_punctuation(word) for word in store.words], bool)

        known = self.rows != UNKNOWN
        counts = np.bincount(self.rows[known], store.counts[known], len(vocabulary))
        wanted = (counts >= schedule.min_count) & ~vocabulary.is_stop_word
        chances = np.append(wanted * _KEPT / counts.clip(1), 0)[self.rows].astype(np.float32)
        occurrences = self._occurrences(chances, _Matcher(store.words, unseen))
        words, *found = map(np.concatenate, zip(*occurrences, strict=True))
        order = np.argsort(words, kind="stable")
        self.shards, self.sentences, self.subjects = (each[order] for each in found)
        self.targets, self.starts, self.counts = np.unique(
            words[order], return_index=True, return_counts=True
        )

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Distinct indices into `targets`. A frequent word's vector makes the better lesson."""
        return _sample((self.counts / _KEPT) ** self.schedule.count_power, count, random)

    def _occurrences(
        self, chances: np.ndarray, unseen: "_Matcher"
    ) -> Iterator[tuple[np.ndarray, ...]]:
        random = np.random.default_rng(0)
        is_subject = np.array([label.startswith("nsubj") for label in self.store.labels])
        for index, shard in enumerate(self.store.shards):
            words = shard.tokens["word"]
            at = np.flatnonzero(random.random(len(words), np.float32) < chances[words])
            sentences = np.searchsorted(shard.starts, at, side="right") - 1
            usable = ((shard.lengths <= _MAX_TOKENS) & ~unseen.found_in(shard))[sentences]
            at, sentences = at[usable], sentences[usable].astype(np.int32)
            opens = is_subject[shard.tokens["label"][at]] & (at - shard.starts[sentences] < 2)
            yield self.rows[words[at]], np.full(len(at), index, np.int16), sentences, opens

    def sentences_of(self, chosen: np.ndarray, random: np.random.Generator) -> Sentences:
        """`schedule.sentences` random ones for each of `targets[chosen]`."""
        picks = np.concatenate([self._pick(target, random) for target in chosen])
        return self._read(self.shards[picks], self.sentences[picks])

    def occurs(self, chosen: np.ndarray, sentences: Sentences) -> np.ndarray:
        """Which tokens of those sentences are their own target."""
        targets = np.repeat(self.targets[chosen], self.schedule.sentences)
        return self.rows[sentences.tokens["word"]] == np.repeat(targets, sentences.lengths)

    def around(self, chosen: np.ndarray, sentences: Sentences, slots: np.ndarray) -> Contexts:
        words, targets = sentences.tokens["word"], self.targets[chosen]
        targets = np.repeat(targets, self.schedule.sentences)
        return Contexts.around(slots, sentences, targets, self.rows[words], self.counted[words])

    def contexts(
        self, chosen: np.ndarray, random: np.random.Generator, sentences: Sentences | None = None
    ) -> Contexts:
        """The given sentences or else new ones, with noise."""
        sentences = self.sentences_of(chosen, random) if sentences is None else sentences
        schedule, tokens, occurs = self.schedule, sentences.tokens, self.occurs(chosen, sentences)
        slots = occurs & np.repeat(random.random(len(sentences)) > _NO_SLOT, sentences.lengths)
        dropped = occurs | (random.random(len(tokens)) < schedule.word_dropout)
        wrong = np.flatnonzero(random.random(len(tokens)) < schedule.arc_noise)
        tokens["label"][wrong] = random.choice(tokens["label"], len(wrong))
        return self.around(chosen, sentences, slots).without(dropped)

    def _pick(self, target: int, random: np.random.Generator) -> np.ndarray:
        start, count = self.starts[target], self.counts[target]
        odds = 1 + self.schedule.subject_boost * self.subjects[start : start + count]
        wanted = self.schedule.sentences
        return start + np.resize(random.permutation(_sample(odds, wanted, random)), wanted)

    def _read(self, shards: np.ndarray, indices: np.ndarray) -> Sentences:
        parts, lengths = [], np.zeros(len(indices), np.int64)
        for index in np.unique(shards):
            own = np.flatnonzero(shards == index)
            taken = self.store.shards[index].take(indices[own])
            lengths[own] = taken.lengths
            parts.append((own, taken.tokens))
        starts = np.append(0, lengths.cumsum())
        tokens = np.empty(starts[-1], parts[0][1].dtype)
        for own, read in parts:
            tokens[concatenate_ranges(starts[own], lengths[own])] = read
        return Sentences(tokens, starts, self.store.words, self.store.labels)


class _Matcher:
    """Finds some sentences in any corpus, by the sum of a random number for each word."""

    def __init__(self, words: list[str], sought: Iterable[Sentence]) -> None:
        ids = {word: index for index, word in enumerate(words)}
        self.codes = np.random.default_rng(0).integers(2**63, size=len(words), dtype=np.uint64)
        present = (each.words for each in sought if all(word in ids for word in each.words))
        sums = [self.codes[[ids[word] for word in each]].sum() for each in present]
        self.sums = np.array(sums, np.uint64)

    def found_in(self, shard: Sentences) -> np.ndarray:
        sums = np.add.reduceat(self.codes[shard.tokens["word"]], shard.starts[:-1])
        return np.isin(sums, self.sums)
