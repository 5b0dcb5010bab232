"""A word's other forms, by the simplemma library's dictionaries."""

import re
from functools import lru_cache

from fsldep.core.vocabulary import normalise
from fsldep.errors import FsldepError


@lru_cache
def has_lemmas(language: str) -> bool:
    from simplemma import lemmatize

    try:
        lemmatize("a", lang=language)
    except ValueError:
        return False
    return True


def check_lemmas(language: str) -> None:
    if not has_lemmas(language):
        raise FsldepError(
            f"Inflections cannot be matched in the language {language!r}, for which simplemma has "
            "no dictionary. List each form as a word of its own."
        )


@lru_cache(maxsize=2**17)
def lemma(word: str, language: str) -> str:
    """In lower case. It is the word itself where the language has no dictionary."""
    from simplemma import lemmatize

    word = normalise(word, lowercase=True)
    return lemmatize(word, lang=language).lower() if word.strip() and has_lemmas(language) else word


@lru_cache(maxsize=2**17)
def stem(word: str, language: str) -> str:
    """The lemma, and for an English word that no dictionary has, the singular."""
    from simplemma import is_known

    found = lemma(word, language)
    if language == "en" and found.endswith("s") and len(found) > 3 and not is_known(found, "en"):
        return re.sub(r"(?<=[sxz])es$|(?<=[cs]h)es$|(?<![sui])s$", "", found)
    return found


def drop_part_of_speech(word: str) -> str:
    """Take off a suffix such as that of attack_nn, which is how DWUG names its words."""
    return re.sub(r"_(nn|vb|jj)$", "", word)
