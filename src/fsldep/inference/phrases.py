"""Runs of words that stand together far more often than chance would have it."""

import math
from collections import Counter
from collections.abc import Iterable

from fsldep.core.text import is_alphabetic
from fsldep.core.vocabulary import Vocabulary, normalise
from fsldep.inference.passages import Passage

_LONGEST = 4  # words
_MIN_SCORE = 0.5  # normalised pointwise mutual information (Bouma 2009), which is at most 1
_ENDING = 0.25  # of its occurrences, no content word follows; "adult acute" is only a beginning
_WITHIN = 0.9  # a run is only a part of a longer one that has this share of its occurrences


def find_phrases(passages: Iterable[Passage], vocabulary: Vocabulary, min_count: int) -> list[str]:
    """In lower case, the commonest first. They hold no stop word, and a sentence that is repeated
    counts once, so that boilerplate gives none."""
    counts, seen, total = Counter[tuple[str, ...]](), set[int](), 0
    endings = Counter[tuple[str, ...]]()
    for passage in passages:
        words = [normalise(token, True) for token in passage.tokens]
        if (key := hash(tuple(words))) in seen:
            continue
        seen.add(key)
        total += len(passage.own)
        usable = [is_alphabetic(word) and not vocabulary.is_stop(word) for word in words]
        for start in passage.own:
            for end in range(start, min(start + _LONGEST, len(words))):
                if not usable[end]:
                    break
                counts[run := tuple(words[start : end + 1])] += 1
                if end + 1 == len(words) or not (usable[end + 1] or words[end + 1] == "-"):
                    endings[run] += 1

    def score(run: tuple[str, ...]) -> float:
        """That of its weakest joint."""
        parts = max(counts[run[:at]] * counts[run[at:]] for at in range(1, len(run)))
        return math.log(counts[run] * total / max(1, parts)) / math.log(total / counts[run])

    often = [run for run, count in counts.most_common() if len(run) > 1 and count >= min_count]
    runs = [
        run for run in often if score(run) >= _MIN_SCORE and endings[run] >= _ENDING * counts[run]
    ]
    parts = {p for run in runs for p in (run[1:], run[:-1]) if counts[run] >= _WITHIN * counts[p]}
    return [" ".join(run) for run in runs if run not in parts]
