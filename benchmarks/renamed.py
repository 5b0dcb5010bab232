"""Score a method that reads spelling on CRW, with a random string for each rare word's name.

    python benchmarks/renamed.py SPACE

The space must hold dep_alacarte and dep_alacarte_spelling.
"""

import sys
from string import ascii_lowercase

import numpy as np

import fsldep
from fsldep.evaluation.benchmarks import ContextualRareWords, Split
from fsldep.fewshot.registry import restore_method
from fsldep.parsing.interface import find_parser


def main(source: str) -> None:
    space, crw = fsldep.load(source), ContextualRareWords(sentences=31, dev_sentences=31, draws=20)
    crw.load(Split(space.vocabulary, find_parser(space.parser), space.heldout, disguise=True))
    random = np.random.default_rng(0)
    crw.words = [
        "".join(random.choice([*ascii_lowercase], random.integers(4, 11))) for _ in crw.words
    ]
    for name in ("dep_alacarte", "dep_alacarte_spelling"):
        scores = crw.score(space, restore_method(space, name))
        print(f"{name:22}", *(f"{key} {score:.3f}" for key, score in scores.items()))


if __name__ == "__main__":
    main(sys.argv[1])
