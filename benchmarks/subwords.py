"""Compare a new word's neighbours from fastText with ours, when each has four of its sentences.

    python benchmarks/subwords.py SPACE CORPUS [MORE_TEXT ...]

The words are those of domain_words.py, or for a German space of german.py. fastText is trained on
all the text, less the words' other sentences. Both then choose ten neighbours among the same words,
without the word's own inflections. The score is those neighbours' mean cosine to the word in the
space itself, which favours a method that was fitted to that space.
"""

import argparse
import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
from domain_words import WORDS, sentences_by_word
from gensim.models import FastText
from german import SENTENCES, collect_nouns

import fsldep
from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import read_corpus
from fsldep.space import unit
from fsldep.uses.inflections import stem

MIN_COUNT = 5  # of a neighbour


def train_fasttext(paths: list[Path], given: dict[str, list[str]]) -> FastText:
    """Train it with its program's defaults, on text that has each word only in those sentences."""
    hidden = {word.lower() for word in given}
    lines = (re.findall(r"\w+", line) for path in paths for line in read_corpus(path, Reader()))
    texts = [[token for token in line if token.lower() not in hidden] for line in lines]
    for word, own in given.items():
        texts += [re.findall(r"\w+", sentence.replace("___", word)) for sentence in own]
    texts = [texts[at] for at in np.random.default_rng(0).permutation(len(texts))]
    settings = {"sg": 1, "alpha": 0.05, "sample": 1e-4, "min_count": SENTENCES}
    return FastText(texts, workers=os.cpu_count(), **settings)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("space")
    options.add_argument("texts", type=Path, nargs="+")
    arguments = options.parse_args()
    space = fsldep.load(arguments.space)
    collect = collect_nouns if space.language == "de" else sentences_by_word
    given = {
        word: own[:SENTENCES] for word, own in collect(space, arguments.texts[0], WORDS).items()
    }
    peer = train_fasttext(arguments.texts, given).wv
    counts = Counter({word: peer.get_vecattr(word, "count") for word in peer.index_to_key})
    words = [word for word in counts if counts[word] >= MIN_COUNT and word in space.vocabulary.keys]
    table, true = (unit(space.vectors[space.vocabulary.ids(each)]) for each in (words, given))
    stems = [np.array([stem(word, space.language) for word in each]) for each in (given, words)]
    is_inflection, true_cosines = stems[0][:, None] == stems[1], true @ table.T

    def report(name: str, cosines: np.ndarray) -> None:
        nearest = np.argsort(np.where(is_inflection, np.inf, -cosines))[:, :10]
        scores = np.take_along_axis(true_cosines, nearest, 1).mean(1)
        print(f"{name}: {scores.mean():.3f} ± {1.96 * scores.std() / len(scores) ** 0.5:.3f}")

    print(f"{len(given)} words, with neighbours among {len(words):,}")
    report("Random words", np.random.default_rng(0).random(true_cosines.shape))
    report("fastText", peer[[*given]] @ unit(peer[words]).T)
    for method in ("dep_alacarte", "dep_alacarte_spelling"):
        vectors = np.array([each.require_vector() for each in space.infer_many(given, method)])
        report(method, vectors @ table.T)
    report("The true vectors", true_cosines)


if __name__ == "__main__":
    main()
