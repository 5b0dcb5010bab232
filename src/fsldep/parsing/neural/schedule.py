"""How the tagger or the parser is trained."""

from dataclasses import dataclass

from pydantic import ConfigDict

from fsldep.core.settings import Count, Fraction, NonNegative, Positive


@dataclass(frozen=True, kw_only=True)
class ParserSchedule:
    """In a config, these stand at tagger.fit and parser.fit. The defaults are the parser's."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    epochs: Count = 10
    batch_size: Count = 1024
    rate: Positive = 2e-3  # Adam's peak learning rate, from which it falls to 0
    l2: NonNegative = 1e-6
    dropout: Fraction = 0.3
    word_dropout: NonNegative = 2  # a word seen n times is hidden with the odds word_dropout : n
