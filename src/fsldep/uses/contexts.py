"""Sentences about target words, with each token's place relative to the target."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from fsldep.core.sentence import Sentence, Sentences, find_tree_paths, intern
from fsldep.core.vocabulary import UNKNOWN, Vocabulary, is_punctuation
from fsldep.uses.finding import match_wildcard
from fsldep.uses.inflections import stem
from fsldep.uses.names import MADE_UP_NOUN

NO_SLOT = -1  # both distances, in a sentence that lacks its target
SLOT_TOKEN = "___"
_MASKED = -1  # in `Contexts.written`, for a token that methods must not see


class Text(NamedTuple):
    """A sentence as it was written, with SLOT_TOKEN for each occurrence of the target."""

    tokens: list[str]
    slots: list[int]  # their places; none in a sentence that lacks its target


@dataclass(frozen=True)
class Contexts:
    """What a few-shot method reads: sentences, each about one target word.

    The arrays after `targets` run over the tokens of all the sentences. A *slot* is an occurrence
    of the target, and both distances go to the nearest slot.
    """

    targets: np.ndarray  # (sentences,) the target's row in the vocabulary, or UNKNOWN
    sentence: np.ndarray  # the sentence that the token is in
    words: np.ndarray  # its row in the vocabulary; UNKNOWN at each occurrence of the target
    text_distance: np.ndarray  # m in Eq. 4, not counting punctuation
    tree_distance: np.ndarray  # d in Eq. 8
    toward: np.ndarray  # the next token on the tree's path to the target
    arc: np.ndarray  # the label from that token to this one, in `list_directed_labels`
    labels: list[str]
    head: np.ndarray  # the offset to the token's head, which is 0 at a root
    label: np.ndarray  # that of the arc from its head, in `labels`
    counted: np.ndarray  # false for punctuation
    written: np.ndarray  # the token's index in `strings`, which `texts` reads
    strings: list[str]
    names: Sequence[str] = ()  # each sentence's target, only so that a method can avoid it

    @classmethod
    def build(
        cls,
        sentences: Sentences,
        targets: Sequence[str],
        vocabulary: Vocabulary,
        shown: Sequence[str] | None = None,
    ) -> Self:
        """Find each sentence's slots, and look up its other words.

        Args:
            sentences: Their parses.
            targets: One word for each sentence, which is matched in any letter case. Any other word
                that shares its row is hidden.
            vocabulary: It gives the words their rows.
            shown: The words that stand in the slots, if those are not the targets themselves.
        """
        words = sentences.tokens["word"]
        sought = targets if shown is None else shown
        forms = [vocabulary.normalise(word).lower() for word in [*sentences.words, *sought]]
        form_ids = np.unique(np.array(forms, dtype=object), return_inverse=True)[1].astype(np.int32)
        slots = form_ids[words] == np.repeat(form_ids[len(sentences.words) :], sentences.lengths)
        counted = np.array([not is_punctuation(word) for word in sentences.words], bool)[words]
        rows = vocabulary.ids(sentences.words)[words]
        target_rows = vocabulary.ids(targets)
        aliases = (rows == np.repeat(target_rows, sentences.lengths)) & (rows != UNKNOWN)
        contexts = cls.around(slots, sentences, target_rows, rows, counted).without(aliases)
        return replace(contexts, names=targets)

    @classmethod
    def build_disguised(
        cls, sentences: Sentences, targets: Sequence[str], vocabulary: Vocabulary, language: str
    ) -> Self:
        """Build them from sentences that have a made-up word in place of one use of the target.

        Any other occurrence of the target in a sentence is hidden, however it is inflected, and so
        is any word that its wildcard matches.
        """
        contexts = cls.build(sentences, targets, vocabulary, [MADE_UP_NOUN] * len(targets))
        ids: dict[str, int] = {}
        target_stems = intern((stem(word, language) for word in targets), ids)
        word_stems = intern((stem(word, language) for word in sentences.words), ids)
        token_stems = word_stems[sentences.tokens["word"]]
        hidden = token_stems == np.repeat(target_stems, sentences.lengths)
        for pattern in {target for target in targets if "*" in target}:
            matches = np.array([match_wildcard(pattern, word) for word in sentences.words], bool)
            is_own = np.repeat([target == pattern for target in targets], sentences.lengths)
            hidden |= is_own & matches[sentences.tokens["word"]]
        return contexts.without(hidden)

    @classmethod
    def around(
        cls,
        slots: np.ndarray,
        sentences: Sentences,
        targets: np.ndarray,
        rows: np.ndarray,
        counted: np.ndarray,
    ) -> Self:
        """Measure each token's distances to the slots, which are marked already.

        `targets` has a row for each sentence. `slots`, `rows` and `counted` have a value for each
        token.
        """
        labels = sentences.tokens["label"].astype(np.int16)
        sentence = np.repeat(np.arange(len(sentences), dtype=np.int32), sentences.lengths)
        distance, toward, inverse = find_tree_paths(sentences.heads, slots)
        return cls(
            targets=targets,
            sentence=sentence,
            words=np.where(slots, UNKNOWN, rows),
            text_distance=_measure_text_distances(sentence, slots, np.cumsum(counted | slots)),
            tree_distance=distance,
            toward=toward,
            arc=np.where(inverse, 2 * labels[toward] + 1, 2 * labels),
            labels=sentences.labels,
            head=sentences.tokens["head"],
            label=labels,
            counted=counted | slots,
            written=np.where(slots, _MASKED, sentences.tokens["word"]),
            strings=sentences.words,
        )

    def texts(self) -> list[Text]:
        """Give each sentence's tokens with their capitals and punctuation, but not its target."""
        texts = [Text([], []) for _ in range(len(self))]
        columns = self.sentence, self.written, self.tree_distance == 0
        for sentence, string, is_slot in zip(*(each.tolist() for each in columns), strict=True):
            tokens, slots = texts[sentence]
            if is_slot:
                slots.append(len(tokens))
                tokens.append(SLOT_TOKEN)
            elif string != _MASKED:
                tokens.append(self.strings[string])
        return texts

    def parses(self) -> list[Sentence]:
        """Give each sentence's parse, with SLOT_TOKEN for its target and for any hidden token."""
        parses = []
        for start, stop in pairwise(self.sentence.searchsorted(np.arange(len(self) + 1))):
            written = self.written[start:stop].tolist()
            words = [SLOT_TOKEN if each == _MASKED else self.strings[each] for each in written]
            heads = np.arange(stop - start) + self.head[start:stop]
            labels = [self.labels[label] for label in self.label[start:stop].tolist()]
            parses.append(Sentence(words, heads.tolist(), labels))
        return parses

    def mark_words(self) -> csr_array:
        """Mark which words each sentence has, in any letter case, as (sentences, words).

        Its target and its punctuation are left out.
        """
        tokens = self.counted & (self.written != _MASKED)
        columns = intern((text.lower() for text in self.strings), {})[self.written[tokens]]
        marks = np.ones(len(columns), bool)
        return csr_array((marks, (self.sentence[tokens], columns)), (len(self), len(self.strings)))

    def without(self, tokens: np.ndarray) -> Self:
        """Hide some tokens. They keep their places in the tree, but have no row and no text."""
        words, written = self.words.copy(), self.written.copy()
        words[tokens], written[tokens] = UNKNOWN, _MASKED
        return replace(self, words=words, written=written)

    def __len__(self) -> int:
        return len(self.targets)

    def part(self, start: int, stop: int) -> Self:
        """Take the sentences from `start` up to `stop`."""
        tokens = slice(*self.sentence.searchsorted(np.array([start, stop], self.sentence.dtype)))
        of_tree = ("tree_distance", "arc", "head", "label")
        same = ("words", "text_distance", "counted", "written", *of_tree)
        return replace(
            self,
            targets=self.targets[start:stop],
            names=self.names[start:stop],
            sentence=self.sentence[tokens] - start,
            toward=self.toward[tokens] - tokens.start,
            **{name: getattr(self, name)[tokens] for name in same},
        )


def episodes(groups: Iterable[Sequence[int] | np.ndarray], sentence_count: int) -> csr_array:
    """Make a 0/1 matrix with a row for each vector to infer, which marks its sentences."""
    members = [np.asarray(group, np.int64) for group in groups]
    ends = np.cumsum([0, *map(len, members)])
    columns = np.concatenate([np.empty(0, np.int64), *members])
    ones = np.ones(len(columns), np.float32)
    return csr_array((ones, columns, ends), shape=(len(members), sentence_count))


def _measure_text_distances(
    sentence: np.ndarray, slots: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """Count the `places` from each token to the nearest slot of its sentence, or give NO_SLOT."""
    distances = np.full(len(slots), NO_SLOT, np.int32)
    positions = np.flatnonzero(slots)
    if len(positions):
        passed = np.cumsum(slots, dtype=np.int32)
        for neighbour in (passed - 1, passed):  # the slot before, then the slot after
            slot = positions.take(neighbour, mode="clip")
            gap = np.abs(places - places[slot])
            nearer = (sentence[slot] == sentence) & ((distances == NO_SLOT) | (gap < distances))
            distances[nearer] = gap[nearer]
    return distances
