"""Cut running text into passages that are cheap to parse, without parsing it."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from fsldep.core.sentence import Sentence
from fsldep.core.text import SENTENCE_BREAK, fold_text
from fsldep.parsing.interface import Parser

MAX_TOKENS, MARGIN = 100, 20


class Passage(NamedTuple):
    source: str | Sentence
    tokens: list[str]
    own: range  # the tokens at which an occurrence is this passage's, and not a neighbour's
    starts: list[int]  # each token's offset in `text`

    @property
    def text(self) -> str:
        return self.source if isinstance(self.source, str) else " ".join(self.source.words)

    def is_attached(self, token: int) -> bool:
        """Whether there is such a token, and it follows the one before it with no space."""
        if not 0 < token < len(self.tokens):
            return False
        return self.starts[token - 1] + len(self.tokens[token - 1]) == self.starts[token]


def passages(content: str | Sentence, parser: Parser) -> Iterator[Passage]:
    """Sentences. One over MAX_TOKENS is cut at any full stop, and then into overlapping parts."""
    if isinstance(content, Sentence):
        words = [fold_text(word) or word for word in content.words]
        starts = list(accumulate((len(word) + 1 for word in words[:-1]), initial=0))
        yield Passage(content._replace(words=words), words, range(len(words)), starts)
        return
    for text in SENTENCE_BREAK.split(content):
        tokens = parser.tokenise(text)
        stops = [at for at, (_, token) in enumerate(tokens, 1) if token in (".", "!", "?")]
        cuts = sorted({0, *(stops if len(tokens) > MAX_TOKENS else ()), len(tokens)})
        for start, end in pairwise(cuts):
            yield from _windows(text, tokens[start:end])


def _windows(text: str, tokens: list[tuple[int, str]]) -> Iterator[Passage]:
    step = MAX_TOKENS if len(tokens) <= MAX_TOKENS else MAX_TOKENS - 2 * MARGIN
    for start in range(0, len(tokens), step):
        before = min(start, MARGIN)
        part = tokens[start - before : start + step + MARGIN]
        source = text[part[0][0] : part[-1][0] + len(part[-1][1])]
        starts = [offset - part[0][0] for offset, _ in part]
        own = range(before, min(before + step, len(part)))
        yield Passage(source, [token for _, token in part], own, starts)
