"""Hide nouns of a German text, and infer them again from one sentence and from four.

    python benchmarks/german.py SPACE TEXT [--methods NAME ...] [--nouns N]

TEXT is a file or a folder with a sentence on each line. A noun is any word with a capital within a
sentence. It gets a name of random syllables. A method that reads spelling is also tried with the
real names, and with each noun under another's name. `unwhitened` is dep_additive with a plain sum.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

import fsldep
from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import read_corpus
from fsldep.evaluation.statistics import rank_true_words
from fsldep.fewshot import DependencyAdditive
from fsldep.fewshot.registry import prepare_method

SENTENCES = 4  # for each noun
METHODS = ["unwhitened", "dep_additive", "dep_alacarte", "dep_alacarte_spelling"]


def collect_nouns(space: fsldep.Space, text: Path, count: int) -> dict[str, list[str]]:
    """Draw known nouns with their sentences, in which ___ stands for the noun."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for sentence in read_corpus(text, Reader()):
        if 8 <= sentence.count(" ") <= 50:
            for noun in re.findall(r"(?<=[a-zäöüß] )[A-ZÄÖÜ][a-zäöüß]{3,}(?![\w-])", sentence):
                found[noun][re.sub(rf"(?i)\b{noun}\b", "___", sentence)] = None
    vocabulary, random = space.vocabulary, np.random.default_rng(0)
    nouns = [noun for noun, own in found.items() if len(own) >= SENTENCES]
    nouns = sorted(
        noun for noun in nouns if noun in vocabulary.keys and not vocabulary.is_stop(noun)
    )
    return {
        noun: random.permutation([*found[noun]])[:SENTENCES].tolist()
        for noun in random.permutation(nouns)[:count].tolist()
    }


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("space")
    options.add_argument("text", type=Path)
    options.add_argument("--methods", nargs="+", default=METHODS)
    options.add_argument("--nouns", type=int, default=1000)
    arguments = options.parse_args()
    space = fsldep.load(arguments.space)
    nouns = collect_nouns(space, arguments.text, arguments.nouns)
    rows, random = space.vocabulary.ids(nouns), np.random.default_rng(0)
    is_new = ~np.isin(rows, [row for fitted in space.fits.values() for row in fitted.targets])
    print(f"{len(nouns):,} nouns among {len(space.words):,} words. No fit saw {is_new.sum():,}.")
    made_up = ["o".join(random.choice([*"bdgklmnprstvz"], 4)).title() for _ in nouns]
    spelled = {"real": [*nouns], "swapped": random.permutation([*nouns]).tolist()}
    nothing = np.zeros(space.vectors.shape[1], np.float32)  # which gets the last rank
    for name in arguments.methods:
        plain = DependencyAdditive(whiten_sum=False)
        method = prepare_method(space, plain if name == "unwhitened" else name)
        for kind, names in ({"made-up": made_up} | (spelled if method.spelling else {})).items():
            for size in (1, SENTENCES):
                sentences = (own[:size] for own in nouns.values())
                results = space.infer_many([*zip(names, sentences, strict=True)], method)
                vectors = np.array([nothing if r.vector is None else r.vector for r in results])
                ranks = rank_true_words(vectors, rows, space.vectors)
                print(
                    f"{name}, {kind} names, {size} sentence(s): median rank {np.median(ranks):,.0f}"
                    f", and {np.median(ranks[is_new]):,.0f} for those that no fit saw",
                    flush=True,
                )


if __name__ == "__main__":
    main()
