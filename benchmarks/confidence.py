"""Is the confidence low for sentences that say nothing?

python benchmarks/confidence.py SPACE
"""

import sys

import numpy as np

import fsldep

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


if __name__ == "__main__":
    print_useless(fsldep.load(sys.argv[1]))
