"""Score the method that reads spelling on CRW, with the words' own names and with made-up ones.

    python benchmarks/renamed.py SPACE [--dev]

The space must hold dep_alacarte and dep_alacarte_spelling.
"""

import argparse
from string import ascii_lowercase

import numpy as np
from scipy.stats import spearmanr

import fsldep
from fsldep.evaluation.benchmarks import ContextualRareWords, Split
from fsldep.fewshot.registry import restore_method
from fsldep.parsing.interface import find_parser
from fsldep.space import unit


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("space")
    options.add_argument("--dev", action="store_true", help="use the development split")
    arguments = options.parse_args()
    space = fsldep.load(arguments.space)
    crw = ContextualRareWords(sentences=31, dev_sentences=31, draws=20)
    parser = find_parser(space.parser)
    crw.load(Split(space.vocabulary, parser, space.heldout, arguments.dev, disguise=True))
    context, spelling = (restore_method(space, f"dep_alacarte{end}") for end in ("", "_spelling"))

    random, real = np.random.default_rng(0), crw.words
    syllables = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
    letters = ["".join(random.choice([*ascii_lowercase], random.integers(4, 11))) for _ in real]
    brands = ["".join(random.choice(syllables, random.integers(2, 5))) for _ in real]
    rows = [
        ("Context alone", context, real),
        ("Both, with random letters", spelling, letters),
        ("Both, with random syllables", spelling, brands),
        ("Both, with each other's names", spelling, random.permutation(real).tolist()),
        ("Both, with the real names", spelling, real),
    ]
    for title, method, crw.words in rows:
        scores = crw.score(space, method)
        print(f"{title:30}", *(f"{size}: {scores[f'crw/{size}']:.3f}" for size in crw.runs))

    no_sentence = np.zeros((len(real), spelling.encode(space, crw.contexts).shape[1]), np.float32)
    vectors = unit(spelling.decode(no_sentence, real))[crw.rare]
    cosines = (vectors * unit(space.vectors[crw.frequent])).sum(1)
    print(f"{'Spelling alone':30} {spearmanr(cosines, crw.ratings).statistic:.3f}")


if __name__ == "__main__":
    main()
