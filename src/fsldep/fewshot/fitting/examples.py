"""Find and draw the corpus's sentences about the words on which a method is fitted."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fsldep.core.sentence import Sentence, Sentences, concatenate_ranges
from fsldep.core.vocabulary import UNKNOWN, Vocabulary, is_punctuation
from fsldep.corpus.store import Store
from fsldep.errors import FsldepError
from fsldep.fewshot import Contexts
from fsldep.fewshot.learned.method import LearnedMethod, Schedule
from fsldep.parsing.interface import check_labels, find_parser
from fsldep.space import VectorSpace
from fsldep.uses.finding import Use
from fsldep.uses.names import MADE_UP_NOUN, spell_made_up_word
from fsldep.uses.parsing import parse_uses_once

log = logging.getLogger(__name__)

_MAX_OCCURRENCES = 512  # about so many are kept for a word, so that memory does not grow with text
_MAX_TOKENS = 100  # longer sentences are not used
_OPENING = 2  # a subject among this many first tokens opens its sentence, as in a definition
_UNMARKED_SHARE = 0.01  # the share of sentences whose target goes unmarked

# The styles of the pool's sentences. A bare one has neither capitals nor punctuation.
_STYLES = _AS_WRITTEN, _LOWER_CASE, _BARE = range(3)


def mark_reserved(vocabulary: Vocabulary, reserved: Collection[str]) -> np.ndarray:
    """Mark the rows that have one of these words as any of their keys, in any letter case."""
    lowered = {vocabulary.normalise(word).lower() for word in reserved}
    marked = np.zeros(len(vocabulary) + 1, bool)  # UNKNOWN finds the last
    marked[[row for key, row in vocabulary.keys.items() if key.lower() in lowered]] = True
    marked[vocabulary.ids(reserved)] = True
    return marked[:-1]


def _sample_by_weight(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Draw up to `count` indices without replacement, in proportion to their weights."""
    waiting_times = random.exponential(size=len(weights)) / weights  # the shortest ones win
    return np.argpartition(waiting_times, min(count, len(weights)) - 1)[:count]


class TargetSentences:
    """An index of where each fitting target occurs in a corpus.

    A reserved word is no target, and as a context it counts as unknown, in any letter case. So
    nothing that is fitted depends on its vector. No sentence of `unseen` is read.

    The methods take `chosen`, which has indices into `targets`, and work on `schedule.sentences`
    consecutive sentences for each.
    """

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
        by_row = np.append(wanted * _MAX_OCCURRENCES / counts.clip(1), 0)  # UNKNOWN finds the 0
        keep_probabilities = by_row[self.rows].astype(np.float32)
        occurrences = self._find_occurrences(keep_probabilities, _SentenceSet(store.words, unseen))
        words, *found = map(np.concatenate, zip(*occurrences, strict=True))
        # The occurrences are sorted by word, so each target has one run of them.
        order = np.argsort(words, kind="stable")
        self.shards, self.sentences, self.subjects = (each[order] for each in found)
        self.targets, self.starts, self.counts = np.unique(
            words[order], return_index=True, return_counts=True
        )

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Draw distinct indices into `targets`. Frequent words have the better vectors to learn."""
        weights = (self.counts / _MAX_OCCURRENCES) ** self.schedule.count_power
        return _sample_by_weight(weights, count, random)

    def _find_occurrences(
        self, keep_probabilities: np.ndarray, unseen: "_SentenceSet"
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Sample the targets' occurrences in each shard.

        Yields their rows, their shards, their sentences, and whether each is an opening subject.
        """
        random = np.random.default_rng(0)
        is_subject = np.array([label.startswith("nsubj") for label in self.store.labels])
        for index, shard in enumerate(self.store.shards):
            words = shard.tokens["word"]
            at = np.flatnonzero(random.random(len(words), np.float32) < keep_probabilities[words])
            sentences = np.searchsorted(shard.starts, at, side="right") - 1
            usable = ((shard.lengths <= _MAX_TOKENS) & ~unseen.mark_members(shard))[sentences]
            at, sentences = at[usable], sentences[usable].astype(np.int32)
            is_early = at - shard.starts[sentences] < _OPENING
            opens = is_subject[shard.tokens["label"][at]] & is_early
            yield self.rows[words[at]], np.full(len(at), index, np.int16), sentences, opens

    def draw_sentences(self, chosen: np.ndarray, random: np.random.Generator) -> Sentences:
        """Draw random sentences for each chosen target."""
        picks = np.concatenate([self._pick_occurrences(target, random) for target in chosen])
        return self._read_sentences(self.shards[picks], self.sentences[picks])

    def mark_targets(self, chosen: np.ndarray, sentences: Sentences) -> np.ndarray:
        """Mark the tokens that are their own sentence's target."""
        targets = np.repeat(self.targets[chosen], self.schedule.sentences)
        return self.rows[sentences.tokens["word"]] == np.repeat(targets, sentences.lengths)

    def build_contexts(
        self, chosen: np.ndarray, sentences: Sentences, slots: np.ndarray
    ) -> Contexts:
        """Build the contexts of the chosen targets' sentences, around the marked `slots`."""
        words = sentences.tokens["word"]
        targets = np.repeat(self.targets[chosen], self.schedule.sentences)
        return Contexts.around(slots, sentences, targets, self.rows[words], self.counted[words])

    def build_noisy_contexts(
        self, chosen: np.ndarray, random: np.random.Generator, sentences: Sentences | None = None
    ) -> Contexts:
        """Build contexts with the schedule's noise, from the given sentences or else new ones."""
        sentences = self.draw_sentences(chosen, random) if sentences is None else sentences
        schedule, tokens = self.schedule, sentences.tokens
        is_target = self.mark_targets(chosen, sentences)
        is_marked = random.random(len(sentences)) > _UNMARKED_SHARE
        slots = is_target & np.repeat(is_marked, sentences.lengths)
        dropped = is_target | (random.random(len(tokens)) < schedule.word_dropout)
        wrong = np.flatnonzero(random.random(len(tokens)) < schedule.arc_noise)
        tokens["label"][wrong] = random.choice(tokens["label"], len(wrong))
        return self.build_contexts(chosen, sentences, slots).without(dropped)

    def _pick_occurrences(self, target: int, random: np.random.Generator) -> np.ndarray:
        """Draw a target's occurrences. They repeat only if it has too few."""
        start, count = self.starts[target], self.counts[target]
        weights = 1 + self.schedule.subject_boost * self.subjects[start : start + count]
        wanted = self.schedule.sentences
        picked = random.permutation(_sample_by_weight(weights, wanted, random))
        return start + np.resize(picked, wanted)

    def _read_sentences(self, shards: np.ndarray, indices: np.ndarray) -> Sentences:
        """Read sentences from the store in the given order, visiting each shard once."""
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


class _SentenceSet:
    """Recognises some sentences in a corpus, by the sum of a random number for each word."""

    def __init__(self, words: list[str], sought: Iterable[Sentence]) -> None:
        ids = {word: index for index, word in enumerate(words)}
        self.codes = np.random.default_rng(0).integers(2**63, size=len(words), dtype=np.uint64)
        present = (each.words for each in sought if all(word in ids for word in each.words))
        sums = [self.codes[[ids[word] for word in each]].sum() for each in present]
        self.sums = np.array(sums, np.uint64)

    def mark_members(self, shard: Sentences) -> np.ndarray:
        sums = np.add.reduceat(self.codes[shard.tokens["word"]], shard.starts[:-1])
        return np.isin(sums, self.sums)


class Pool:
    """A fixed set of examples, which are parsed again with a made-up word in the slot.

    A corpus's parses saw each target's spelling, and so give away its part of speech. A new word's
    parse does not. The pool is also all that a method `precompute`s for. It does not depend on the
    seed, so later fits find that work in the cache.

    Where the space's parser cannot be used, the corpus's parses are kept. That gets a warning if
    the network reads the `parse`. `gpus` are the indices of the CUDA devices that parse.
    """

    def __init__(
        self,
        examples: TargetSentences,
        space: VectorSpace,
        method: LearnedMethod,
        *,
        parse: bool,
        gpus: Sequence[int] = (),
    ) -> None:
        self.examples, self.gpus = examples, gpus
        random = np.random.default_rng(0)
        self.chosen = np.sort(examples.draw(examples.schedule.pool_words, random))
        self.sentences = examples.draw_sentences(self.chosen, random)
        try:
            check_labels(find_parser(space.parser), examples.store.labels, "the corpus")
        except FsldepError as error:
            if parse:
                log.warning(f"{method.name} is fitted on the corpus's own parses alone. {error}")
        else:
            self.sentences = self._parse_disguised(space, random)
        slots = examples.mark_targets(self.chosen, self.sentences)
        contexts = examples.build_contexts(self.chosen, self.sentences, slots)
        self.extras = method.precompute(space, contexts, examples.reserved)

    def draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw indices into `examples.targets`, and give their sentences' indices in the pool."""
        words = random.choice(len(self.chosen), min(count, len(self.chosen)), replace=False)
        each = self.examples.schedule.sentences
        places = np.arange(each) + each * words[:, None]
        return self.chosen[words], random.permuted(places, axis=1).ravel()

    def _parse_disguised(self, space: VectorSpace, random: np.random.Generator) -> Sentences:
        """Parse the sentences again, each in a random style and with a made-up word in the slot.

        People give text in all three styles, and a parser does worse on the plainer ones.
        """
        examples, given = self.examples, self.sentences
        styles = np.repeat(random.integers(len(_STYLES), size=len(given)), given.lengths)
        slots = examples.mark_targets(self.chosen, given)
        kept = (styles != _BARE) | examples.counted[given.tokens["word"]] | slots
        tokens = given.tokens[kept]
        starts = np.append(0, kept.cumsum())[given.starts]
        shown = []
        for word, style, is_slot in zip(tokens["word"], styles[kept], slots[kept], strict=True):
            token = given.words[word]
            if is_slot:
                token = spell_made_up_word(token, space.language)
            if style != _AS_WRITTEN:
                token = token.lower()
            shown.append("_".join(token.split()) or "_")  # a space would split the token
        texts = [[Use(" ".join(shown[a:b]), 0, 0)] for a, b in pairwise(starts.tolist())]
        words = [MADE_UP_NOUN] * len(texts)
        parses = parse_uses_once(
            "pool", find_parser(space.parser), texts, words, tokenised=True, gpus=self.gpus
        )
        # A label that the corpus lacks gets a further id, which networks do not tell apart.
        labels = {label: index for index, label in enumerate(given.labels)}
        again = parses.renumber({}, labels)
        tokens["head"], tokens["label"] = again["head"], again["label"]
        return replace(given, tokens=tokens, starts=starts, labels=list(labels))
