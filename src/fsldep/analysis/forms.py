"""Choose the written forms that count as a word's uses, and say which they are."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np
import regex

from fsldep.analysis.texts import Concordance, Texts
from fsldep.core.vocabulary import CAPITALISED_NOUNS
from fsldep.uses.finding import Use, suggest_inflections

log = logging.getLogger(__name__)

_CAPITALISED_WORD = regex.compile(r"\p{Lu}\p{Ll}")
_SENTENCE_GOES_ON = regex.compile(r"(?r)[\w,-]\s*")  # matched backwards from a word's start
_DESCRIBED_WORDS = 20  # with more than so many, their forms are not listed
_LISTED_FORMS = 10  # of one word


def find_forms(
    texts: Texts, words: Sequence[str], language: str, *, inflections: bool
) -> tuple[list[Concordance], list[str]]:
    """Find each word's uses. With them come sentences about the forms that count, or do not."""
    found = texts.of(words, language if inflections else None)
    if texts.marked or not words:
        return found, []
    notes: list[str] = []
    if not inflections and (missing := [uses.word for uses in found if not len(uses.places)]):
        searched = (texts.texts[row] for row in texts.rows)
        notes += suggest_inflections(missing, searched, language).values()
    if language in CAPITALISED_NOUNS:
        found, dropped = _keep_nouns(texts, found)
        if dropped:
            ((example, _),) = dropped.most_common(1)
            notes.append(
                "A noun is told from other words by its capital within a sentence, so "
                f"{dropped.total():,} use(s) are left out, such as {example!r}. A word that is "
                "listed in lower case has its uses in every letter case."
            )
    for note in notes:
        log.warning(note)
    if inflections and len(words) <= _DESCRIBED_WORDS:
        notes += [_list_forms(texts, uses) for uses in found if len(uses.places)]
    return found, notes


def _count_forms(texts: Texts, uses: Concordance) -> Counter[str]:
    return Counter(" ".join(texts.get_use(place).form.split()) for place in uses.places.tolist())


def _list_forms(texts: Texts, uses: Concordance) -> str:
    forms = _count_forms(texts, uses)
    listed = ", ".join(f"{form} ({count:,})" for form, count in forms.most_common(_LISTED_FORMS))
    more = " and others" if len(forms) > _LISTED_FORMS else ""
    return f"{uses.word!r} is there as {listed}{more}."


def _keep_nouns(texts: Texts, words: list[Concordance]) -> tuple[list[Concordance], Counter[str]]:
    """Leave out each noun's twin, as the verb "macht" is to "Macht", and count the lost forms."""
    kept, dropped = [], Counter[str]()
    for uses in words:
        is_twin = np.zeros(len(uses.places), bool)
        if uses.word.split()[-1][0].isupper() and "*" not in uses.word:
            is_twin = _mark_twins([texts.get_use(place) for place in uses.places.tolist()])
        kept.append(uses.among(~is_twin))
        dropped += _count_forms(texts, uses.among(is_twin))
    return kept, dropped


def _mark_twins(uses: Sequence[Use]) -> np.ndarray:
    """Mark the uses that are not the noun, if the word is one. Of a phrase, the last word counts.

    It is a noun if most of its capitals stand within sentences. At a sentence's start, it is taken
    for whichever twin is commoner within them. A text with no capitalised word tells nothing.
    """
    lasts = [(use.text, use.end - len(use.form.split()[-1])) for use in uses]
    is_cased = np.array([bool(_CAPITALISED_WORD.search(text)) for text, _ in lasts], bool)
    is_lower = np.array([text[at].islower() for text, at in lasts], bool)
    is_within = np.array([bool(_SENTENCE_GOES_ON.match(text, 0, at)) for text, at in lasts], bool)
    twins = is_cased & is_lower
    nouns, openers = is_cased & ~is_lower & is_within, is_cased & ~is_lower & ~is_within
    if nouns.sum() <= openers.sum():
        return np.zeros(len(uses), bool)
    return twins | openers if twins.sum() > nouns.sum() else twins
