"""Does `change` find the senses of German words? Two nouns that are merged stand for two senses.

    python benchmarks/merged_nouns.py spacy:de_core_news_lg NOVELS [--method NAME] [--apart]

NOVELS is a corpus of German text. Each pair has one gender, since the articles would otherwise tell
its nouns apart. As a placebo, each noun also goes alone. These nouns have one main sense, and the
command's constants were chosen on others. With --apart, each word has a table of its own sentences.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from ranking import compute_adjusted_rand_index, label_senses

import fsldep
from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import read_corpus
from fsldep.uses.finding import Finder

NOUNS = {
    "die": "Küche Schwester Straße Hoffnung Nacht Stirn Uhr Flasche Schule Sprache",
    "der": "Tisch Bruder Kopf Regen Krieg Sommer Kaffee Baum Zorn König",
    "das": "Zimmer Kind Feuer Glück Jahr Haar Meer Lied Blut Brot",
}
USES = 100, 60  # of a pair's first noun and its second


def read_uses(corpus: Path) -> pd.DataFrame:
    """Find the nouns' uses, in random order, and give each a random period."""
    finder = Finder(" ".join(NOUNS.values()).split())
    found = [
        (noun, *use)
        for text in read_corpus(corpus, Reader())
        for noun, use in finder.find(text)
        if use.form == noun
    ]
    uses = pd.DataFrame(found, columns=["noun", "text", "start", "end"])
    periods = np.random.default_rng(0).integers(2, size=len(uses))
    return uses.assign(period=periods).sample(frac=1, random_state=0)


def merge_nouns(uses: pd.DataFrame, *nouns: str) -> pd.DataFrame:
    """Make one word of one or two nouns, whose true senses are those nouns."""
    senses = [
        uses[uses.noun == noun].head(USES[sense]).assign(sense=sense)
        for sense, noun in enumerate(nouns)
    ]
    return pd.concat(senses).assign(word="+".join(nouns))


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("space")
    options.add_argument("corpus", type=Path)
    options.add_argument("--method")
    options.add_argument("--apart", action="store_true")
    arguments = options.parse_args()
    space, uses = fsldep.load(arguments.space), read_uses(arguments.corpus)

    def find_senses(words: list[pd.DataFrame]) -> pd.DataFrame:
        if arguments.apart and len(words) > 1:
            return pd.concat([find_senses([word]) for word in words])
        table = pd.concat(words, ignore_index=True)
        shown = table.drop(columns=["noun", "sense"])
        results = space.change(shown, by="period", method=arguments.method, workers=None)
        return label_senses(table, results)

    genders = [nouns.split() for nouns in NOUNS.values()]
    pairs = [(nouns[at - 1], noun) for nouns in genders for at, noun in enumerate(nouns)]
    merged = find_senses([merge_nouns(uses, *pair) for pair in pairs]).groupby("word")
    scores = [compute_adjusted_rand_index(own.sense, own.found) for _, own in merged]
    divided = (merged.found.nunique() > 1).sum()
    print(f"{divided} of {len(merged)} pairs are divided.")
    print(f"Their mean adjusted Rand index is {np.mean(scores):.3f}.")
    alone = find_senses([merge_nouns(uses, noun) for _, noun in pairs]).groupby("word")
    print(f"{(alone.found.nunique() > 1).sum()} of {len(alone)} single nouns are divided.")


if __name__ == "__main__":
    main()
