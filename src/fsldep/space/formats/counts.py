"""Counts for vectors that come without any, as a corpus of ordinary size would have them.

The additive methods subtract a mean in which each word weighs its count to the power 0.75. Under
Zipf's plain law the long tail of a large table would be most of that mean, so the tail must fall
away as it does in real text.
"""

import numpy as np

_TOKENS = 38_000_000
_FIRST, _BEND, _TAIL = 4e6, 8000, 1.8  # wiki38m's counts fall as 1 / rank, and from there faster
_VARIANT = 0.1  # of a word's count, for each of its other letter cases


def counts_by_rank(words: int) -> np.ndarray:
    """For a table that lists common words first."""
    ranks = np.arange(1, words + 1)
    counts = _FIRST / ranks * np.minimum(1, _BEND / ranks) ** (_TAIL - 1)
    return counts.clip(1).astype(np.int64)


def frequencies(language: str) -> dict[str, float]:
    """Of lower-cased words in general text, if the wordfreq library knows the language."""
    import wordfreq

    known = language in wordfreq.available_languages()
    return wordfreq.get_frequency_dict(language) if known else {}


def counts_by_frequency(keys: list[str], language: str) -> dict[str, int]:
    """Of the letter cases of a word, the first is taken for the usual one."""
    if not (known := frequencies(language)):
        return {}
    usual = {key.lower(): key for key in reversed(keys)}
    shares = {key: 1 if usual[key.lower()] == key else _VARIANT for key in keys}
    return {key: max(1, round(_TOKENS * known.get(key.lower(), 0) * shares[key])) for key in keys}
