"""Sets of sentences about known words, over the whole range of what users bring."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fsldep.core.sentence import Sentence
from fsldep.inference.content import read_empty_sentences
from fsldep.parsing.interface import Parser
from fsldep.space import VectorSpace
from fsldep.uses.finding import MADE_UP_NOUN, Finder, find_uses, respell_uses
from fsldep.uses.parsing import parse_uses

MAX_SENTENCES = 32  # in a trial
_SHORT = 2, 6  # tokens that a shortened sentence keeps on each side of the word: from, and below
_CHANGED = 0.1  # the share of a sentence's words that differ between its repetitions


class WordTrial(NamedTuple):
    word: str
    sentences: list[Sentence]
    informative: bool = True  # whether they are about the word
    is_whole: bool = False  # whether they are all its sentences, unchanged


class TrialMaker:
    """Makes trials from `examples`, which has sentences for some words that the space knows.

    The `parser` is for the empty sentences. Without one, each of their words depends on the next
    toward the slot, so that a corpus that is parsed already needs no parser.
    """

    def __init__(
        self,
        space: VectorSpace,
        examples: Mapping[str, Sequence[Sentence]],
        parser: Parser | None = None,
    ) -> None:
        self.space, self.examples, self.random = space, examples, np.random.default_rng(0)
        self.sentences = [(word, each) for word, own in examples.items() for each in own]
        self.tokens = [token for _, each in self.sentences for token in each.words]
        # If only useless sets were large, a large set would seem useless.
        self.most = min(MAX_SENTENCES, max(map(len, examples.values())))
        self.empty = _parse_empty_sentences(parser) if space.language == "en" else []

    def __iter__(self) -> Iterator[WordTrial]:
        """For each word: all its sentences, some, one, a poor set, and two that say nothing."""
        poor = [self._shorten, self._repeat, self._repeat_short]
        useless = [self._shuffle, self._randomise, self._mix]
        if self.empty:
            useless += [self._empty, self._empty]
        for at, (word, own) in enumerate(self.examples.items()):
            for size in sorted({len(own), self._draw_size(len(own)), 1}):
                yield WordTrial(word, self._draw(own, size), is_whole=size == len(own))
            yield WordTrial(
                word, poor[at % len(poor)](word, self._draw(own, self._draw_size(len(own))))
            )
            for spoil in self._draw(useless, 2):
                yield WordTrial(word, spoil(word, self._draw_frames(word)), informative=False)

    def _draw_frames(self, word: str) -> list[Sentence]:
        """Any words' sentences, with this word in their place. Some sets are shortened, so that a
        sentence's length does not tell whether it is informative."""
        drawn = self._draw(self.sentences, self._draw_size(self.most))
        frames = [_replace(sentence, other, word) for other, sentence in drawn]
        return self._shorten(word, frames) if self.random.random() < 0.3 else frames

    def _draw_size(self, most: int) -> int:
        """Each doubling of the size is as likely as the next."""
        return min(most, round((1.4 * most) ** self.random.random()))

    def _draw(self, items: Sequence, count: int) -> list:
        return [items[at] for at in self.random.choice(len(items), count, count > len(items))]

    def _shorten(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        return [_crop(each, word, int(self.random.integers(*_SHORT))) for each in sentences]

    def _repeat(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        """One sentence again and again with a few words changed, as a template gives."""
        copies = sentences[:1] * (1 + self._draw_size(MAX_SENTENCES // 2))
        return [self._overwrite(each, word, self.tokens, _CHANGED) for each in copies]

    def _repeat_short(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        return self._repeat(word, self._shorten(word, sentences))

    def _shuffle(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        """Tokens from anywhere in the examples."""
        return [self._overwrite(each, word, self.tokens, 1) for each in sentences]

    def _randomise(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        """Any of the space's words, or of its commoner ones."""
        words = self.space.words[: round(len(self.space.words) ** self.random.uniform(0.6, 1.2))]
        return [self._overwrite(each, word, words, 1) for each in sentences]

    def _mix(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        """Other words' sentences. A few of those could not be told from a word's own."""
        return sentences if len(sentences) >= 8 else self._shuffle(word, sentences)

    def _empty(self, word: str, sentences: list[Sentence]) -> list[Sentence]:
        return [_replace(s, MADE_UP_NOUN, word) for s in self._draw(self.empty, len(sentences))]

    def _overwrite(
        self, sentence: Sentence, word: str, choices: Sequence[str], share: float
    ) -> Sentence:
        """Put random choices in place of a share of the tokens, but not of the word."""
        tokens = list(sentence.words)
        for at in np.flatnonzero(self.random.random(len(tokens)) < share):
            if tokens[at].lower() != word.lower():
                tokens[at] = choices[int(self.random.integers(len(choices)))]
        return sentence._replace(words=tokens)


def _parse_empty_sentences(parser: Parser | None) -> list[Sentence]:
    finder = Finder([MADE_UP_NOUN])
    texts = [respell_uses(find_uses(text, finder), MADE_UP_NOUN) for text in read_empty_sentences()]
    if parser:
        return list(parse_uses(parser, texts, [MADE_UP_NOUN] * len(texts)))
    chains = []
    for tokens in (re.findall(r"[\w']+|\S", uses[0].text) for uses in texts):
        places = np.arange(len(tokens))
        heads = places + np.sign(tokens.index(MADE_UP_NOUN) - places)
        chains.append(Sentence(tokens, heads.tolist(), ["dep"] * len(tokens)))
    return chains


def _replace(sentence: Sentence, old: str, new: str) -> Sentence:
    return sentence._replace(words=[new if t.lower() == old.lower() else t for t in sentence.words])


def _crop(sentence: Sentence, word: str, reach: int) -> Sentence:
    """Keep `reach` tokens on each side of the word. Those that lose their heads share one root."""
    slot = next((at for at, t in enumerate(sentence.words) if t.lower() == word.lower()), 0)
    kept = slice(start := max(0, slot - reach), slot + reach + 1)
    heads = np.array(sentence.heads[kept]) - start
    is_root = (heads < 0) | (heads >= len(heads)) | (heads == np.arange(len(heads)))
    heads[is_root] = is_root.argmax()
    return Sentence(sentence.words[kept], heads.tolist(), sentence.labels[kept])
