"""Find a word's *relatives*, which are the known words that are spelled like it.

Some share a stem with it, as "friendly" and "friend" do with "unfriendliness". Others share its
ending, as "tachycardia" does with "levocardia". Stored fits learned from exactly these lists and
hashes, so neither may change.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from zlib import crc32

import numpy as np

from fsldep.core.vocabulary import Vocabulary

_BY_STEM, _BY_ENDING = 12, 6  # so many relatives of each kind are kept for a word
_MIN_STEM, _MAX_STEM = 3, 30  # letters; a stem also begins within the word's first _MAX_STEM
_MIN_ENDING = 4
_STEM_SCAN, _ENDING_SCAN = 6, 12  # the words that are tried on each side, in the alphabet
_TRAITS, TRAIT_VALUES = 7, 4096  # how many a relative has, and the range of their hashes
CACHED_WORDS = 2**16

Relative = list[int]  # its row in the vocabulary, and the hashes of its traits


def hash_text(text: str) -> int:
    """Hash a text alike in every process, which `hash` does not."""
    return crc32(text.encode(errors="replace"))


class _Alphabet:
    """Words in alphabetical order. They are grouped by their first `letters`, and a group is sorted
    only when it is wanted, so that one word does not wait for half a million."""

    def __init__(self, words: Iterable[str], letters: int) -> None:
        self.letters = letters
        self.unsorted: dict[str, list[str]] = defaultdict(list)
        self.sorted: dict[str, list[str]] = {}
        for word in words:
            self.unsorted[word[:letters]].append(word)

    def list_beside(self, text: str, reach: int) -> list[str]:
        """List up to `reach` words on each side of a text that begin with its first letters."""
        start = text[: self.letters]
        if start in self.unsorted:
            self.sorted[start] = sorted(self.unsorted.pop(start))
        group = self.sorted.get(start, [])
        at = bisect_left(group, text)
        return group[max(0, at - reach) : at + reach]


class Relatives:
    """Finds the known words that begin with some stretch of a word, which is their stem. With
    `endings`, it also finds those that end as the word does.

    A relative never has the word's own row.
    """

    def __init__(self, vocabulary: Vocabulary, *, endings: bool = False) -> None:
        self.vocabulary, self.endings = vocabulary, endings
        self._found: dict[str, np.ndarray] = {}

    @cached_property
    def rows(self) -> dict[str, int]:
        """The words in lower case. Of several that differ only in case, the most frequent stays."""
        words = self.vocabulary.words
        return dict(zip(map(str.lower, reversed(words)), reversed(range(len(words))), strict=True))

    @cached_property
    def _forwards(self) -> _Alphabet:
        return _Alphabet(self.rows, _MIN_STEM)

    @cached_property
    def _backwards(self) -> _Alphabet:
        return _Alphabet((word[::-1] for word in self.rows), _MIN_ENDING)

    def find(self, word: str) -> np.ndarray:
        """List a word's relatives, the most alike of each kind first, as (relatives, 1 + _TRAITS).

        Each has its row in the vocabulary and its traits. Where there are fewer, the rest is -1.
        """
        if word not in self._found:
            if len(self._found) > CACHED_WORDS:
                self._found.clear()
            lower, own = word.lower(), self.vocabulary.ids([word])[0]
            tables = [_fill_table(self._search_stems(lower, own), _BY_STEM)]
            if self.endings:
                tables.append(_fill_table(self._search_endings(lower, own), _BY_ENDING))
            self._found[word] = np.vstack(tables)
        return self._found[word]

    def _search_stems(self, word: str, own: int) -> list[Relative]:
        found: dict[str, tuple[float, int, int]] = {}  # likeness, and the stem's start and length
        for start in range(min(len(word), _MAX_STEM) - _MIN_STEM + 1):
            rest = word[start : start + _MAX_STEM]
            inside = [rest[:end] for end in range(_MIN_STEM, len(rest)) if rest[:end] in self.rows]
            for other in self._forwards.list_beside(rest, _STEM_SCAN) + inside:
                if other != word and self.rows[other] != own:
                    stem = _count_shared_letters(rest, other)
                    likeness = 2 * stem / (len(word) + len(other))
                    found[other] = max(found.get(other, (0, 0, 0)), (likeness, start, stem))
        ranked = sorted(found, key=lambda other: (-found[other][0], other))[:_BY_STEM]
        return [[self.rows[each], *_list_stem_traits(word, each, *found[each])] for each in ranked]

    def _search_endings(self, word: str, own: int) -> list[Relative]:
        if len(word) < _MIN_ENDING or not word[-_MIN_ENDING:].isalpha():  # a code's says nothing
            return []
        found = []
        for backwards in self._backwards.list_beside(word[::-1], _ENDING_SCAN):
            other, ending = backwards[::-1], _count_shared_letters(backwards, word[::-1])
            if ending < len(other) and self.rows[other] != own:  # a whole word is a stem
                found.append((-ending, self.rows[other], other))
        ranked = sorted(found)[:_BY_ENDING]
        return [[row, *_list_ending_traits(word, other, -less)] for less, row, other in ranked]


def _count_shared_letters(first: str, second: str) -> int:
    """Count the letters with which both texts begin."""
    count, limit = 0, min(len(first), len(second))
    while count < limit and first[count] == second[count]:
        count += 1
    return count


def _fill_table(relatives: list[Relative], size: int) -> np.ndarray:
    return np.array(relatives + [[-1] * (1 + _TRAITS)] * (size - len(relatives)), np.int32)


def _list_stem_traits(word: str, other: str, likeness: float, start: int, stem: int) -> list[int]:
    """Describe how a word differs from a relative with its stem, by hashes of categories.

    The categories are the affixes that the word adds and drops, their lengths, the stem's length,
    and the two words' likeness in twelfths.
    """
    prefix, suffix, dropped = word[:start], word[start + stem :], other[stem:]
    affixes = [*map(_name_affix, (prefix, suffix, dropped))]
    lengths = f"{bool(prefix)} {min(len(suffix), 5)} {min(len(dropped), 5)}"
    change = "/".join(affixes[1:]) if len(suffix + dropped) < 6 else "?"
    traits: list[str | int] = [*affixes, change, lengths, min(stem, 12), int(12 * likeness)]
    return [_hash_trait(kind, trait) for kind, trait in enumerate(traits)]


def _list_ending_traits(word: str, other: str, ending: int) -> list[int]:
    """Describe how a word differs from a relative with its ending, as `_list_stem_traits` does."""
    added, dropped = word[:-ending], other[:-ending]
    lengths = f"{min(len(added), 5)} {min(len(dropped), 5)}"
    twelfths = 24 * ending // (len(word) + len(other))
    affixes = [_name_affix(added), _name_affix(dropped), word[-_MIN_ENDING:]]
    traits: list[str | int] = [*affixes, "ending", lengths, min(ending, 12), twelfths]
    return [_hash_trait(kind, trait) for kind, trait in enumerate(traits, _TRAITS)]


def _name_affix(affix: str) -> str:
    """Give long affixes one name, since each is too rare to learn."""
    return affix if len(affix) < 7 else "?"


@lru_cache(maxsize=CACHED_WORDS)
def _hash_trait(kind: int, trait: str | int) -> int:
    return hash_text(f"{kind} {trait}") % TRAIT_VALUES
