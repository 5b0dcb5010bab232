"""Recognise a word's inflected forms, by the simplemma library's dictionaries."""

import re
from functools import lru_cache

from fsldep.core.vocabulary import CAPITALISED_NOUNS, normalise
from fsldep.errors import FsldepError

# As in "daxes", "wuches" and "wugs", but not in "glass", "virus" or "basis".
_PLURAL_ENDING = re.compile(r"(?<=[sxz])es$|(?<=[cs]h)es$|(?<![sui])s$")
_SHORTEST_PLURAL = 4  # letters


@lru_cache
def has_lemmas(language: str) -> bool:
    """Whether simplemma has a dictionary for the language."""
    from simplemma import lemmatize

    try:
        lemmatize("a", lang=language)
    except ValueError:
        return False
    return True


def check_lemmas(language: str) -> None:
    """Fail unless inflections can be matched in the language."""
    if not has_lemmas(language):
        raise FsldepError(
            f"Inflections cannot be matched in the language {language!r}, for which simplemma has "
            "no dictionary. List each form as a word of its own."
        )


@lru_cache(maxsize=2**17)
def _find_lemma(word: str, language: str) -> str:
    """Give a word's lemma in lower case, or the word itself in a language with no dictionary."""
    from simplemma import lemmatize

    lower = normalise(word, lowercase=True)
    if not (lower.strip() and has_lemmas(language)):
        return lower
    may_be_noun = language in CAPITALISED_NOUNS and word[0].isupper()
    return lemmatize(lower.capitalize() if may_be_noun else lower, lang=language).lower()


def choose_letter_case(word: str, language: str) -> str:
    """Give a listed word its capital if only that makes it a lemma, as it does with "haus"."""
    if language not in CAPITALISED_NOUNS or _find_lemma(word, language) == word.lower():
        return word
    from simplemma import is_known

    noun = word.capitalize()
    return (
        noun if is_known(noun, language) and _find_lemma(noun, language) == word.lower() else word
    )


@lru_cache(maxsize=2**17)
def stem(word: str, language: str) -> str:
    """Give the form that a word's inflections share, which is its lemma.

    For an English word that no dictionary has, it is the singular. "ß" is written "ss", since the
    German dictionary mixes the old spelling with the new.
    """
    from simplemma import is_known

    found = _find_lemma(word, language).replace("ß", "ss")
    may_be_plural = language == "en" and found.endswith("s") and len(found) >= _SHORTEST_PLURAL
    if may_be_plural and not is_known(found, "en"):
        return _PLURAL_ENDING.sub("", found)
    return found


def drop_part_of_speech(word: str) -> str:
    """Take off a suffix such as that of attack_nn, which is how DWUG names its words."""
    return re.sub(r"_(nn|vb|jj)$", "", word)
