"""Hide known words of a domain's text that are rare in general English, and infer them again.

    python benchmarks/domain_words.py SPACE CORPUS

Each word gets four of its sentences, with a made-up word in its place. No word that a method was
fitted on is used. Pairs of words, merged into one, stand for a word with two senses.
"""

import argparse
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
from wordfreq import zipf_frequency

import fsldep
from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import read_corpus
from fsldep.evaluation.statistics import rank_true_words
from fsldep.fewshot.registry import choose_default_method
from fsldep.inference.confidence import find_hit_rank

WORDS, RARE = 300, 3.0  # on the Zipf scale, where 3 is once in a million words


def sentences_by_word(space: fsldep.Space, corpus: Path, count: int) -> dict[str, list[str]]:
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for paragraph in read_corpus(corpus, Reader()):
        for sentence in re.split(r"(?<=[.?!]) +(?=[A-Z])", paragraph):
            for word in re.findall(r"(?<!\S)[a-z]{4,}(?=[,.]?(?: |$))", sentence):
                if 8 <= sentence.count(" ") <= 50:
                    found[word][sentence] = None
    taught = {row for fitted in space.fits.values() for row in fitted.targets.tolist()}
    rows = dict(zip(found, space.vocabulary.ids(found).tolist(), strict=True))
    usable = [w for w, row in rows.items() if row >= 0 and row not in taught and len(found[w]) >= 8]
    rare = sorted(word for word in usable if zipf_frequency(word, "en") < RARE)
    random = np.random.default_rng(0)
    return {
        w: random.permutation([*found[w]])[:8].tolist()
        for w in random.permutation(rare)[:count].tolist()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("space")
    parser.add_argument("corpus", type=Path)
    arguments = parser.parse_args()
    space = fsldep.load(arguments.space)
    given = sentences_by_word(space, arguments.corpus, WORDS)
    hidden = [[re.sub(rf"(?i)\b{word}\b", "___", s) for s in own] for word, own in given.items()]
    gold = space.vocabulary.ids(given)
    print(f"{len(given)} words, among {len(space.words):,}")
    for method in dict.fromkeys(["dep_additive", choose_default_method(space)]):
        results = space.infer_many([("blicket", own[:4]) for own in hidden], method)
        vectors = np.array([each.require_vector() for each in results])
        ranks, chances = (
            rank_true_words(vectors, gold, space.vectors),
            np.array([r.confidence for r in results]),
        )
        print(f"\n{method}: median rank {np.median(ranks):.0f}")
        for raw in (True, False):
            own = [
                sum(
                    word.lower() in " ".join(r.sentences).lower().split()
                    for word, _ in r.neighbours(raw=raw)
                )
                for r in results
            ]
            print(f"  the sentences' own words among ten neighbours, raw={raw}: {np.mean(own):.1f}")
        thirds = np.array_split(np.argsort(chances), 3)
        for name, third in zip(["lowest", "middle", "highest"], thirds, strict=True):
            print(
                f"  {name} third: confidence {chances[third].mean():.2f}, hits "
                f"{np.mean(ranks[third] <= find_hit_rank(space)):.2f}, "
                f"median rank {np.median(ranks[third]):.0f}"
            )
        for size in (4, 8):
            merged = [a[: size // 2] + b[: size // 2] for a, b in pairwise(hidden)]
            told = [
                np.mean(
                    [
                        "two senses" in r.message
                        for r in space.infer_many([("blicket", s[:size]) for s in sets], method)
                    ]
                )
                for sets in (hidden, merged)
            ]
            print(f"  two senses in {size} uses: {told[0]:.0%} of words, {told[1]:.0%} of pairs")


if __name__ == "__main__":
    main()
