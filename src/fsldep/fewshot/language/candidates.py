"""Which of a language model's guesses may stand for a target."""

from collections.abc import Sequence

import numpy as np

from fsldep.core.sentence import intern
from fsldep.core.vocabulary import UNKNOWN, is_punctuation, normalise
from fsldep.space import VectorSpace
from fsldep.uses.contexts import Contexts, Text
from fsldep.uses.inflections import stem

_STEM = 4  # letters


def _kin_keys(word: str, language: str) -> tuple[str, str]:
    """Two words count as forms of one if they share their first letters, or their lemma."""
    return normalise(word, lowercase=True)[:_STEM], stem(word, language)


def _may_lack_space(text: Text) -> bool:
    """Whether the first slot begins the text or follows punctuation, such as a quotation mark.

    A token without a leading space is then a word. Elsewhere it would end the word before it.
    """
    if not text.slots:
        return False
    return text.slots[0] == 0 or is_punctuation(text.tokens[text.slots[0] - 1])


class Candidates:
    """The model's whole words that the space has, less its stop words."""

    def __init__(
        self, spaced_words: Sequence[str], unspaced_words: Sequence[str], space: VectorSpace
    ) -> None:
        """Both lists have an entry for each of the model's tokens: the word that it is after a
        space, and the word that it is only without one. The entry is "" where there is none."""
        words = [a or b for a, b in zip(spaced_words, unspaced_words, strict=True)]
        self.is_spaced = np.array([bool(word) for word in spaced_words])  # by token
        self.language, self.words, vocabulary = space.language, space.words, space.vocabulary
        rows = vocabulary.ids(words)
        self.rows = np.where(vocabulary.is_stop_word[rows], UNKNOWN, rows)  # by token
        self.rows[[not word for word in words]] = UNKNOWN
        self._ids: dict[str, int] = {}
        usable = np.flatnonzero(self.rows != UNKNOWN).tolist()
        # A row's own word may not be the token's, where the token is an alias.
        own = [words[token] for token in usable], [space.words[row] for row in self.rows[usable]]
        self.keys = np.full((len(words), 4), -1, np.int32)
        self.keys[usable] = np.hstack([self._keys(each) for each in own])

    def _keys(self, words: Sequence[str]) -> np.ndarray:
        keys = (key for word in words for key in _kin_keys(word, self.language))
        return intern(keys, self._ids).reshape(-1, 2)

    def of(self, guesses: np.ndarray, contexts: Contexts) -> np.ndarray:
        """Each guess's row: (sentences, guesses). It is UNKNOWN for the target, its aliases and
        its inflections, for a word's ending, and throughout a sentence that has no slot."""
        names = contexts.names or [self.words[t] if t != UNKNOWN else "" for t in contexts.targets]
        distinct, name_of = np.unique(np.array(names, object), return_inverse=True)
        own, rows = self._keys(distinct.tolist())[name_of], self.rows[guesses]
        barred = rows == contexts.targets[:, None]
        may_lack_space = np.array([_may_lack_space(text) for text in contexts.texts()])
        barred |= ~(self.is_spaced[guesses] | may_lack_space[:, None])
        for column, keys in enumerate(self.keys.T):
            barred |= keys[guesses] == own[:, column % 2, None]
        slots = np.bincount(contexts.sentence, contexts.tree_distance == 0, len(contexts))
        return np.where(barred | (slots == 0)[:, None], UNKNOWN, rows)
