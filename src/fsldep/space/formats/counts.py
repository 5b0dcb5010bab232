"""Estimate the counts that another tool's vectors lack.

The estimates are those of a corpus of ordinary size. The additive methods subtract a mean in which
each word weighs its count to the power 0.75. Under Zipf's plain law the long tail of a large table
would be most of that mean, so the tail must fall away as it does in real text.
"""

import logging
import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

log = logging.getLogger(__name__)

# The estimated counts imitate wiki38m's. Those fall as 1 / rank, and after the bend more steeply.
_TOKENS = 38_000_000
_FIRST_COUNT = 4e6
_BEND_RANK = 8000
_TAIL_EXPONENT = 1.8
_VARIANT_SHARE = 0.1  # of a word's count, for each of its other letter cases

# wordfreq's codes, where they differ from spaCy's.
_WORDFREQ_CODES = {"hr": "sh", "sr": "sh", "bs": "sh", "no": "nb", "nn": "nb", "tl": "fil"}

_DIGIT = re.compile(r"\d")
_SAMPLED_KEYS = 2000  # by which a table's order is judged
_MIN_SORTED_KEYS = 8  # fewer may be in alphabetical order by chance
_MIN_KNOWN_KEYS = 200  # fewer give no reliable correlation
_MIN_CORRELATION = 0.15  # of the rows' order with their words' frequencies


def estimate_counts(keys: list[str], language: str, name: str) -> np.ndarray:
    """Estimate counts from the rows' order if common words come first, and else from wordfreq."""
    if is_in_frequency_order(keys, language):
        return estimate_counts_by_rank(len(keys))
    counts = estimate_counts_by_frequency(keys, language)
    if max(counts.values(), default=1) > 1:
        log.info(f"The commonest words do not come first in {name}, so wordfreq gives the counts.")
    else:
        log.warning(
            f"The commonest words do not come first in {name}, and wordfreq does not know them in "
            f"the language {language!r}. So all count as equally common. Set the right parser "
            "(--parser), or sort the rows by frequency."
        )
    return np.array([counts.get(key, 1) for key in keys], np.int64)


def is_in_frequency_order(keys: Sequence[str], language: str) -> bool:
    """Whether common words come first, as is taken to be so unless the keys show otherwise."""
    return not (_is_alphabetical(keys) or _is_shuffled(keys, language))


def _is_alphabetical(keys: Sequence[str]) -> bool:
    """Whether nearly all keys are sorted, forwards or backwards, under some rule for letter case.

    Keys far apart are compared, since equally frequent words are often sorted among themselves.
    """
    words = [key for key in keys if key.isalpha()]
    if len(words) < _MIN_SORTED_KEYS:
        return False
    step = max(1, len(words) // 20)
    for sample in (words[::step], [word.lower() for word in words[::step]]):
        rising = np.mean([first <= second for first, second in pairwise(sample)])
        if not 0.1 <= rising <= 0.9:
            return True
    return False


def _is_shuffled(keys: Sequence[str], language: str) -> bool:
    """Whether wordfreq knows many of the keys, and their order has nothing to do with frequency."""
    if len(keys) < _MIN_KNOWN_KEYS:
        return False
    sample = keys[:: max(1, len(keys) // _SAMPLED_KEYS)]
    frequencies = np.array(look_up_frequencies(sample, language))
    known = np.flatnonzero(frequencies)
    if len(known) < max(_MIN_KNOWN_KEYS, len(sample) / 3):
        return False
    return bool(np.corrcoef(known, -np.log(frequencies[known]))[0, 1] < _MIN_CORRELATION)


def estimate_counts_by_rank(words: int) -> np.ndarray:
    """Estimate the counts of a table that lists common words first."""
    ranks = np.arange(1, words + 1)
    counts = _FIRST_COUNT / ranks * np.minimum(1, _BEND_RANK / ranks) ** (_TAIL_EXPONENT - 1)
    return counts.clip(1).astype(np.int64)


def estimate_counts_by_frequency(keys: list[str], language: str) -> dict[str, int]:
    """Estimate counts from wordfreq's frequencies, if it knows the language.

    Among a word's letter cases, the first key is taken for the usual one, unless the keys are in
    alphabetical order. Then it is the one in lower case.
    """
    if not read_frequencies(language):
        return {}
    usual = {key.lower(): key for key in reversed(keys)}
    if _is_alphabetical(keys):
        usual |= {key: key for key in keys if key.islower()}
    usual_keys = {*usual.values()}
    shares = np.where([key in usual_keys for key in keys], 1, _VARIANT_SHARE)
    counts = _TOKENS * np.array(look_up_frequencies(keys, language)) * shares
    return dict(zip(keys, counts.round().clip(1).astype(np.int64).tolist(), strict=True))


def read_frequencies(language: str) -> dict[str, float]:
    """Return wordfreq's list for a language, in its own spelling, or nothing if it has none."""
    import wordfreq

    code = _WORDFREQ_CODES.get(language, language)
    return wordfreq.get_frequency_dict(code) if code in wordfreq.available_languages() else {}


def look_up_frequencies(words: Sequence[str], language: str) -> list[float]:
    """Give each word's frequency in general text, or 0 if wordfreq does not know it.

    wordfreq folds letter case, so that Straße is strasse, and lists all numbers of one length as
    zeros. Its own `word_frequency` would also split phrases, for which some languages need further
    packages.
    """
    from wordfreq.numbers import digit_freq, smash_numbers
    from wordfreq.preprocess import preprocess_text

    if not (listed := read_frequencies(language)):
        return [0.0] * len(words)

    def look_up(word: str) -> float:
        # Other languages may have rules of their own, as Turkish has for I.
        is_plain = word.isascii() and (language == "en" or (word.isalpha() and "I" not in word))
        if is_plain and not _DIGIT.search(word):
            return listed.get(word.lower(), 0.0)
        folded = word.lower() if is_plain else preprocess_text(word, language)  # type: ignore[arg-type]
        frequency = listed.get(smash_numbers(folded), 0.0)
        return frequency and frequency * float(digit_freq(folded))

    return [look_up(word) for word in words]
