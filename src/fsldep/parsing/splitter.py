"""Cut text into tokens and sentences by spaCy's rules, without a parse.

The result is that of spaCy's tokeniser and sentencizer, except that a very long sentence is cut. It
comes faster, since the tokeniser is asked only once about each *chunk*, which is what stands
between two spaces.
"""

import threading
from collections.abc import Callable, Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fsldep.core.sentence import TOKEN, UNPARSED, Sentences

if TYPE_CHECKING:
    from spacy.language import Language

_KEPT_CHUNKS = 1_000_000  # spaCy forgets no string, so past this many the pipeline is made anew
_LINE_BREAK = "\n"  # which is in no chunk, and so can stand between texts
# A longer sentence is taken for text without punctuation, and is cut into parts of a usual length.
_LONGEST_SENTENCE, _USUAL_SENTENCE = 250, 40


class SplitText(NamedTuple):
    """The tokens of several texts, end to end."""

    words: np.ndarray  # for each token, an index into `names`
    names: list[str]
    starts: np.ndarray  # where each sentence starts, and then the number of tokens
    sentence_counts: list[int]  # of each text

    def to_sentences(self) -> Sentences:
        """Give the sentences with no arcs: each token is a root with the label UNPARSED."""
        tokens = np.zeros(len(self.words), TOKEN)
        tokens["word"] = self.words
        return Sentences(tokens, self.starts, self.names, [UNPARSED])


class Splitter:
    """Cuts text into tokens and sentences. Threads may share it.

    Args:
        make_pipeline: Gives a new spaCy pipeline, of which only the tokeniser is used.
    """

    def __init__(self, make_pipeline: Callable[[], "Language"]) -> None:
        self._make_pipeline = make_pipeline
        self._lock = threading.Lock()
        self._start_afresh()

    def _start_afresh(self) -> None:
        from spacy.attrs import IS_PUNCT
        from spacy.tokenizer import Tokenizer

        self._nlp = nlp = self._make_pipeline()
        vocab: Any = nlp.vocab
        self._is_punctuation = vocab.lex_attr_getters[IS_PUNCT]
        vocab.lex_attr_getters = {}  # working out a new word's attributes takes longer than a parse
        self._line_break = nlp.vocab.strings.add(_LINE_BREAK)
        self._tokens: dict[str, list[int]] = {_LINE_BREAK: [self._line_break]}  # of each chunk
        # Some languages' tokens reach across spaces, as "EE. UU." does in Spanish.
        self._goes_by_chunks = isinstance(nlp.tokenizer, Tokenizer) and not any(
            len(rule.split()) > 1 for rule in nlp.tokenizer.rules
        )

    def tokenise(self, text: str) -> list[tuple[int, str]]:
        """List a text's tokens, each after its offset in the text."""
        with self._lock:
            return [(token.idx, token.text) for token in self._nlp.make_doc(text)]

    def split(self, texts: Iterable[str]) -> SplitText:
        """Cut texts from `split_paragraphs` into tokens and sentences."""
        from spacy.pipeline import Sentencizer

        with self._lock:
            if max(len(self._tokens), len(self._nlp.vocab)) > _KEPT_CHUNKS:
                self._start_afresh()
            hashes = self._hash_tokens(texts)
            is_break = hashes == self._line_break
            distinct, words = np.unique(hashes[~is_break], return_inverse=True)
            strings = self._nlp.vocab.strings
            names = [strings[each] for each in distinct.tolist()]
        breaks = np.flatnonzero(is_break)
        text_bounds = np.append(0, breaks - np.arange(len(breaks)))

        final_marks = set(Sentencizer.default_punct_chars)
        is_final = np.array([name in final_marks for name in names], bool)
        is_word = np.array([n.isalnum() or not self._is_punctuation(n) for n in names], bool)
        starts = _find_sentence_starts(is_final[words], (is_word & ~is_final)[words], text_bounds)
        starts = _cut_long_sentences(starts)
        return SplitText(words, names, starts, np.diff(starts.searchsorted(text_bounds)).tolist())

    def _hash_tokens(self, texts: Iterable[str]) -> np.ndarray:
        """Give spaCy's hash of each token, with that of a line break after each text."""
        if not self._goes_by_chunks:
            own = ([*self._tokenise_alone(text), self._line_break] for text in texts)
            return np.fromiter(chain.from_iterable(own), np.uint64)
        chunks: list[str] = []
        for text in texts:
            chunks += text.split()
            chunks.append(_LINE_BREAK)
        if new := list(set(chunks).difference(self._tokens)):
            found = iter(self._tokenise_alone(_LINE_BREAK.join([*new, ""])))
            self._tokens |= {chunk: [*iter(found.__next__, self._line_break)] for chunk in new}
        return np.fromiter(chain.from_iterable(map(self._tokens.__getitem__, chunks)), np.uint64)

    def _tokenise_alone(self, text: str) -> list[int]:
        return self._nlp.tokenizer(text).to_array("ORTH").tolist()


def _find_sentence_starts(
    is_final: np.ndarray, is_word: np.ndarray, text_bounds: np.ndarray
) -> np.ndarray:
    """Start a sentence with each text, and at the first word after a mark that ends a sentence."""
    marks_and_words = np.flatnonzero(is_final | is_word)
    before, after = marks_and_words[:-1], marks_and_words[1:]
    follows_mark = is_final[before] & is_word[after]
    before, after = before[follows_mark], after[follows_mark]
    in_one_text = text_bounds.searchsorted(before, "right") == text_bounds.searchsorted(
        after, "right"
    )
    return np.union1d(text_bounds, after[in_one_text])


def _cut_long_sentences(starts: np.ndarray) -> np.ndarray:
    """Add further starts, so that no sentence is longer than _LONGEST_SENTENCE."""
    long = np.flatnonzero(np.diff(starts) > _LONGEST_SENTENCE)
    cuts = [np.arange(starts[each], starts[each + 1], _USUAL_SENTENCE) for each in long]
    return np.unique(np.concatenate([starts, *cuts]))
