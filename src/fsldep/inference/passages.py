"""Cut running text into passages that are cheap to parse, without parsing it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from fsldep.core.sentence import Sentence
from fsldep.core.text import SENTENCE_BREAK
from fsldep.parsing.interface import Parser

MAX_TOKENS, MARGIN = 100, 20


class Passage(NamedTuple):
    source: str | Sentence
    tokens: list[str]
    own: range  # the tokens at which an occurrence is this passage's, and not a neighbour's
    attached: Sequence[bool] = ()  # whether each follows the last with no space, if that is known


def passages(content: str | Sentence, parser: Parser) -> Iterator[Passage]:
    """Sentences. One over MAX_TOKENS is cut at any full stop, and then into overlapping parts."""
    if isinstance(content, Sentence):
        yield Passage(content, list(content.words), range(len(content.words)))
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
        attached = [
            False,
            *(at + len(token) == later for (at, token), (later, _) in pairwise(part)),
        ]
        own = range(before, min(before + step, len(part)))
        yield Passage(source, [token for _, token in part], own, attached)
