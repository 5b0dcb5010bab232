"""Find a word's uses in a text. Every command finds them by the one rule that is here.

A text and a word are both cut into *pieces*: runs of letters and digits, and single other signs.
The word occurs wherever its pieces follow each other, in any letter case and with any spaces. So
"tax" is in "_tax_" and "tax-free" but not in "taxi", and "X-linked" is in "x - linked". In a
script without spaces, such as Chinese, each character is a piece.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from numbers import Integral
from typing import NamedTuple

import regex

from fsldep.core.text import UNSPACED, fold_text
from fsldep.core.vocabulary import is_punctuation
from fsldep.uses.inflections import choose_letter_case, stem
from fsldep.uses.names import spell_made_up_word

# What stands for the word in a sentence. spaCy's tokenizer puts spaces between the underscores.
SLOT = regex.compile("_{3,}|_(?: _){2,}")
REACH = 40  # the words on each side of a use that `crop_use` keeps by default
_LONG_WORD = 15  # characters; few stretches of text have more for each word

# A letter, a digit, an accent, or one of the joiners of Persian and of Indian scripts.
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d]--[{UNSPACED}]]"
# A contraction's ending is a piece, as it is a token for parsers. So "won" is not found in "won't",
# nor "D" in "I'd". An address on the web is one piece too.
_ENDING = r"(?i:n't\b|'(?:[sdm]|re|ve|ll)\b(?!'))"
_ADDRESS = r"(?:https?://|www\.)\S+"
_RUN = rf"{_LETTER}+(?:_{_LETTER}+)*(?<![nN](?='[tT]\b))"
_PIECE = regex.compile(rf"(?V1)({_ENDING}|{_ADDRESS}|{_RUN}|\S)")
# A star within a word, or beside a single letter as in A*, is part of its spelling.
_WILDCARD = regex.compile(rf"(?V1)(\*?)({_LETTER}{{2,}})(\*?)")
_TOKEN = regex.compile(r"(\S+)")


class Use(NamedTuple):
    """One use of a word, in any form: `text[start:end]`. Only its own sentence is read."""

    text: str
    start: int
    end: int

    @property
    def form(self) -> str:
        """The word as it is written here."""
        return self.text[self.start : self.end]


def split_pieces(text: str, *, tokenised: bool = False) -> tuple[list[str], list[int]]:
    """Cut a text into pieces, and return them with their offsets.

    In a `tokenised` text, the pieces are simply what stands between the spaces.
    """
    parts = (_TOKEN if tokenised else _PIECE).split(text)  # gap, piece, gap, piece, ..., gap
    ends = list(accumulate(map(len, parts)))
    return parts[1::2], ends[0:-1:2]


class _Trie:
    """A prefix tree: the `words` that end here, and a subtree for each piece that may follow."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self.children: dict[str, _Trie] = defaultdict(_Trie)


class Finder:
    """Finds any number of words and phrases in one pass over a text.

    Args:
        words: What to find.
        language: If it is given, the words' inflections in that language count too.
        tokenised: Whether spaces separate the texts' tokens, so that only whole tokens match.
    """

    def __init__(
        self, words: Iterable[str], language: str | None = None, *, tokenised: bool = False
    ) -> None:
        self.language, self.tokenised = language, tokenised
        self._trie = _Trie()
        # In German a lemma depends on the letter case, and a word must match itself in any case.
        self._stems: dict[str, str] = {}
        for word in dict.fromkeys(words):
            pieces, _ = split_pieces(fold_text(word), tokenised=tokenised)
            if language:
                for piece in pieces:
                    cased = choose_letter_case(piece, language)
                    self._stems.setdefault(piece.lower(), stem(cased, language))
            node = self._trie
            for key in self._make_keys(pieces):
                node = node.children[key]
            node.words.append(word)

    def find(self, text: str) -> Iterator[tuple[str, Use]]:
        """Yield each use in order, with its word."""
        pieces, starts = split_pieces(text, tokenised=self.tokenised)
        keys = self._make_keys(pieces if text.isascii() else [*map(fold_text, pieces)])
        ends: dict[str, int] = {}  # the piece after each word's latest use, as uses never overlap
        for first in [at for at, key in enumerate(keys) if key in self._trie.children]:
            for word, last in self._match_at(keys, first):
                if first >= ends.get(word, 0):
                    ends[word] = last + 1
                    yield word, Use(text, starts[first], starts[last] + len(pieces[last]))

    def _match_at(self, keys: list[str], first: int) -> Iterator[tuple[str, int]]:
        """Yield each word that begins at piece `first`, with its last piece, the shortest first."""
        node = self._trie
        for last in range(first, len(keys)):
            if keys[last] not in node.children:
                return
            node = node.children[keys[last]]
            yield from ((word, last) for word in node.words)

    def _make_keys(self, pieces: list[str]) -> list[str]:
        """Give the form in which pieces are compared: their stems, or else their lower case."""
        if self.language:
            return [self._stems.get(each.lower()) or stem(each, self.language) for each in pieces]
        return list(map(str.lower, pieces))


def match_wildcard(pattern: str, word: str) -> bool:
    """Whether a pattern such as immigr* or *phobia has a wildcard, and fits a word."""
    found = _WILDCARD.fullmatch(fold_text(pattern).lower())
    if not found or "*" not in pattern:
        return False
    before, letters, after = found.groups()
    word = fold_text(word).lower()
    if before and after:
        return letters in word
    return word.endswith(letters) if before else word.startswith(letters)


def find_uses(text: str, finder: Finder) -> list[Use]:
    """Find one word's uses in a text that was written about it, where a slot stands for it too."""
    found = [use for _, use in finder.find(text)]
    found += [Use(text, *slot.span()) for slot in SLOT.finditer(text)]
    uses: list[Use] = []
    for use in sorted(found, key=lambda use: (use.start, -use.end)):
        if not uses or use.start >= uses[-1].end:
            uses.append(use)
    return uses


def suggest_inflections(
    words: Sequence[str], texts: Iterable[str], language: str
) -> dict[str, str]:
    """Write a hint for each of some missing words that the texts have in another form."""
    finder = Finder(words, language)
    hints: dict[str, str] = {}
    for text in texts:
        for word, use in finder.find(text):
            hint = f"{word!r} is there as {use.form!r}. To match that, set inflections"
            hints.setdefault(word, f"{hint} (--inflections).")
    return hints


def respell_uses(uses: Sequence[Use], spelling: str, *, only_slots: bool = False) -> list[Use]:
    """Write `spelling` in place of some uses in one text, and return them in the new text."""
    if not uses:
        return []
    old_text, parts, position = uses[0].text, [], 0
    for use in uses:
        is_kept = only_slots and not SLOT.fullmatch(use.form)
        parts += [old_text[position : use.start], use.form if is_kept else spelling]
        position = use.end
    text = "".join(parts) + old_text[position:]
    ends = list(accumulate(map(len, parts)))
    return [Use(text, start, end) for start, end in zip(ends[::2], ends[1::2], strict=True)]


def crop_use(use: Use, reach: int = REACH) -> Use:
    """Keep only `reach` words on each side of a use, with single spaces between them."""
    span = count_reach_characters(reach)
    left = use.text[max(0, use.start - span) : use.start]
    right = use.text[use.end : use.end + span]
    before, after = " ".join(left.split()[-reach:]), " ".join(right.split()[:reach])
    start = len(before) + 1
    return Use(f"{before} {use.form} {after}", start, start + len(use.form))


def count_reach_characters(reach: int) -> int:
    """How many characters beside a use are sure to hold `reach` words."""
    return _LONG_WORD * max(reach, REACH)


def disguise_use(use: Use, language: str, reach: int = REACH) -> list[Use]:
    """Crop a use and put a made-up word in its place, so that nothing reads its spelling."""
    return respell_uses([crop_use(use, reach)], spell_made_up_word(use.form, language))


def describe_bad_use(text: object, start: object, end: object) -> str:
    """Say why these values from a user are no `Use`, or return "" if they are one."""
    if isinstance(text, str) and isinstance(start, Integral) and isinstance(end, Integral):
        use = Use(text, int(start), int(end))
        if 0 <= use.start < use.end <= len(text):
            if is_punctuation(use.form):
                return f"The offsets {start} to {end} mark {use.form!r}, which is not a word."
            return ""
    return f"The offsets {start!r} to {end!r} are not two places within their text, in order."
