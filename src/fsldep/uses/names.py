"""Made-up words, which hide a real word's spelling from a parser or from a method."""

from collections.abc import Sequence
from string import ascii_lowercase, digits

import numpy as np

from fsldep.core.vocabulary import CAPITALISED_NOUNS

MADE_UP_NOUN = "blicket"  # it tells a parser nothing about the word that it stands for
# This share of made-up names are other words, as "Apple" and "Java" are. A method that never met
# those would follow any familiar spelling, whatever the sentences say.
_FALSE_FRIENDS = 0.4
_COMMON = 50_000  # the words from which they are drawn


def spell_made_up_word(hidden: str, language: str) -> str:
    """Spell the made-up word that stands for a hidden one.

    In German it keeps that word's capital, without which a parser would take a noun for a verb.
    """
    has_capital = language in CAPITALISED_NOUNS and hidden[:1].isupper()
    return MADE_UP_NOUN.capitalize() if has_capital else MADE_UP_NOUN


def make_up_name(words: Sequence[str], random: np.random.Generator) -> str:
    """Invent a name that says nothing or that misleads, in the script of a vocabulary's words."""

    def draw_text(symbols: str, shortest: int, longest: int) -> str:
        picks = random.integers(len(symbols), size=random.integers(shortest, longest + 1))
        return "".join(symbols[pick] for pick in picks)

    if random.random() < _FALSE_FRIENDS:
        return words[int(random.integers(min(len(words), _COMMON)))]
    first, second = (words[index] for index in random.integers(len(words), size=2))
    match random.integers(4):
        case 0:  # random letters
            return draw_text(ascii_lowercase, 3, 10)
        case 1:  # random letters of the language's own script
            return draw_text(first + second, 3, 10)
        case 2:  # a code, such as "col2a1"
            start = first[: random.integers(2, 5)] if random.integers(2) else draw_text(first, 2, 4)
            number = draw_text("-", 0, 1) + draw_text(digits, 1, 2)
            return start + number + draw_text(second + digits, 0, 2)
    # A blend of two words, as brand names are.
    return first[: random.integers(1, 4)] + second[-random.integers(2, 5) :]
