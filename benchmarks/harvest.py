"""Harvest a domain's words under made-up names, with the correction and without it.

    python benchmarks/harvest.py SPACE CORPUS [--method NAME] [--sentences 6 32] [--real-names]

The harvest is of a copy of the corpus in which some known words are renamed. They are rare in
general English, and no method was fitted on them. A hit is a true vector among the nearest 100.
"""

import argparse
import logging
import re
import tempfile
from pathlib import Path

import numpy as np
from domain_words import sentences_by_word
from scipy.stats import mannwhitneyu

import fsldep
from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import read_corpus
from fsldep.evaluation.statistics import find_nearest_rows, rank_true_words
from fsldep.inference.confidence import find_hit_rank

WORDS = 400


def rename_words(corpus: Path, words: list[str], copy: Path) -> list[str]:
    """Copy the corpus with a made-up name for each of the words, and give those names."""
    letters = np.random.default_rng(0).choice([*"bdgklmnprstvz"], (len(words), 6))
    names = {word: "o".join(own) for word, own in zip(words, letters, strict=True)}
    with copy.open("w", encoding="utf-8") as file:
        for line in read_corpus(corpus, Reader()):
            print(re.sub(r"\w+", lambda word: names.get(word[0].lower(), word[0]), line), file=file)
    return [*names.values()]


def count_new_neighbours(space: fsldep.Space, vectors: np.ndarray, rows: np.ndarray) -> float:
    """Put the vectors in place of the words' own, and count them among their ten neighbours."""
    table = np.array(space.vectors)
    table[rows] = vectors
    return np.isin(find_nearest_rows(vectors, table, 11)[:, 1:], rows).sum(1).mean()


def describe(name: str, space: fsldep.Space, vectors: np.ndarray, rows: np.ndarray) -> str:
    ranks = rank_true_words(vectors, rows, space.vectors)
    return (
        f"  {name}: median rank {np.median(ranks):.0f}, MRR {np.mean(1 / ranks):.3f}, "
        f"hits {np.mean(ranks <= find_hit_rank(space)):.2f}, "
        f"other new words among ten neighbours {count_new_neighbours(space, vectors, rows):.1f}"
    )


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("space")
    options.add_argument("corpus", type=Path)
    options.add_argument("--method")
    options.add_argument("--sentences", type=int, nargs="+", default=[6, 32])
    options.add_argument("--real-names", action="store_true", help="let a method read them")
    arguments = options.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    space = fsldep.load(arguments.space)
    words = [*sentences_by_word(space, arguments.corpus, WORDS)]
    rows = space.vocabulary.ids(words)
    print(describe("The true vectors", space, space.vectors[rows], rows))
    with tempfile.TemporaryDirectory() as folder:
        names, copy = words, arguments.corpus
        if not arguments.real_names:
            names = rename_words(arguments.corpus, words, copy := Path(folder, "corpus.txt"))
        for most in arguments.sentences:
            print(f"{len(words)} words, each from up to {most} sentences")
            results = space.harvest(
                copy, names, max_sentences=most, method=arguments.method, workers=None
            )
            vectors = np.array([each.require_vector() for each in results])
            if correction := results[0].correction:
                plain = vectors @ np.linalg.inv(correction.matrix)
                print(describe("Without the correction", space, plain, rows))
            print(describe("The harvest", space, vectors, rows))
            hits = rank_true_words(vectors, rows, space.vectors) <= find_hit_rank(space)
            found = np.array([each.confidence for each in results])
            area = mannwhitneyu(found[hits], found[~hits]).statistic / hits.sum() / (~hits).sum()
            print(f"  Its confidence: {found.mean():.2f}, with an AUC of {area:.2f}")


if __name__ == "__main__":
    main()
