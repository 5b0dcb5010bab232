"""Is the confidence low for sentences that say nothing, and true for a domain's harvest?

    python benchmarks/confidence.py SPACE CORPUS

The harvest is of a copy of the corpus in which some known words have made-up names. They are rare
in general English, and no method was fitted on them. A hit is a true vector among the nearest 100.
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from domain_words import sentences_by_word
from scipy.stats import mannwhitneyu

import fsldep
from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import read_corpus
from fsldep.evaluation.statistics import rank_true_words
from fsldep.inference.confidence import find_hit_rank

EMPTY = [  # none of which is among those of the calibration
    "Click here to read more about ___.",
    "For more information about ___, click here.",
    "We will talk about ___ next week.",
    "___ is mentioned on the following page.",
]
QUESTIONS = [
    "How is ___ syndrome diagnosed?",
    "What are the symptoms of ___ syndrome?",
    "How might ___ syndrome be treated?",
]


def print_useless(space: fsldep.Space) -> None:
    random = np.random.default_rng(0)
    given = {"Four empty sentences": EMPTY, "Three questions": QUESTIONS}
    for count in (3000, len(space.words)):
        words = np.array([word for word in space.words[:count] if word.isalpha()], object)
        sides = random.choice(words, (32, 2, 6))
        noise = [f"{' '.join(before)} ___ {' '.join(after)}." for before, after in sides]
        given[f"32 sentences of random words from the first {count:,}"] = noise
    for name, sentences in given.items():
        print(f"{name}: {space.infer('zzqx', sentences).confidence:.2f}")


def print_harvests(space: fsldep.Space, corpus: Path) -> None:
    words = [*sentences_by_word(space, corpus)]
    letters = np.random.default_rng(0).choice([*"bdgklmnprstvz"], (len(words), 6))
    names = {word: "o".join(own) for word, own in zip(words, letters, strict=True)}
    hidden = re.compile(rf"(?i)\b({'|'.join(words)})\b")
    lines = (
        hidden.sub(lambda m: names[m[0].lower()], line) for line in read_corpus(corpus, Reader())
    )
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "corpus.txt")).write_text("\n".join(lines), encoding="utf-8")
        for most in (4, 32):
            results = space.harvest(copy, names.values(), max_sentences=most, workers=None)
            vectors = np.array([each.require_vector() for each in results])
            ranks = rank_true_words(vectors, space.vocabulary.ids(words), space.vectors)
            hits, found = ranks <= find_hit_rank(space), np.array([r.confidence for r in results])
            area = mannwhitneyu(found[hits], found[~hits]).statistic / hits.sum() / (~hits).sum()
            print(
                f"{len(words)} words harvested from up to {most} sentences: confidence "
                f"{found.mean():.2f}, hits {hits.mean():.2f}, AUC {area:.2f}"
            )


if __name__ == "__main__":
    print_useless(loaded := fsldep.load(sys.argv[1]))
    print_harvests(loaded, Path(sys.argv[2]))
