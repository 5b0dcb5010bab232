"""Ten times the input may cost at most 15 times the time. This times shapes that once cost more.

    python benchmarks/growth.py [SPACE]

It exits with 1 if one of them is past that limit.
"""

import sys
import tempfile
import timeit
from collections.abc import Callable
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
import spacy

import fsldep
import fsldep.component
from fsldep.core.sentence import Sentence

LIMIT = 15


def new_words(count: int) -> list[str]:
    return [
        "zq" + "".join(letters) for letters in islice(product(ascii_lowercase, repeat=3), count)
    ]


def transcript(count: int, end: str) -> str:
    return " ".join(f"then the {word} came down to the old river{end}" for word in new_words(count))


def shapes(source: str, path: Path) -> dict[str, tuple[int, Callable[[int], object]]]:
    """Each one's smaller size, and its work."""
    space, nlp = fsldep.load(source), spacy.blank("en")
    nlp.add_pipe("fsldep", config={"space": source})

    def harvest(text: str, words: list[str] | None = None) -> None:
        path.write_text(text, encoding="utf-8")
        assert space.harvest(path, words, min_count=1)

    def phrases(count: int) -> None:
        listed = [f"red {word}" for word in new_words(count)]
        harvest("A red car is red and red.\n" * count + f"The {listed[0]} flew.", listed)

    def chain(length: int) -> fsldep.Result:
        words = ["wug", *["river", "seeds"] * (length // 2)]
        heads = [*range(1, len(words)), len(words) - 1]
        return space.infer("wug", Sentence(words, heads, ["dobj"] * len(words)))

    def compare(levels: int) -> None:
        """With a matrix nothing is parsed, so the regression takes most of the time."""
        words = np.random.default_rng(0).choice(space.words[100:300], (20 * levels, 8))
        texts = [" ".join(["tax", *own]) for own in words]
        table = pd.DataFrame({"text": texts, "group": new_words(levels) * 20})
        matrix = np.eye(space.vectors.shape[1])
        space.compare(table, "tax", formula="group", matrix=matrix, tokenised=True)

    return {
        "infer, a tree that is one chain": (2000, chain),
        "explain, a tree that is one chain": (1000, lambda n: chain(n).explain()),
        "compare, groups of twenty texts": (6, compare),
        "harvest, one line of lower-case sentences": (100, lambda n: harvest(transcript(n, "."))),
        "harvest, one line with no punctuation": (100, lambda n: harvest(transcript(n, ""))),
        "harvest, nothing but new words": (200, lambda n: harvest(" ".join(new_words(n)))),
        "harvest, phrases and lines": (1000, phrases),
        "infer, a run of !": (1000, lambda n: space.infer("wug", "A wug eats seeds" + "!" * n)),
        "infer, a run of (": (1000, lambda n: space.infer("wug", "(" * n + " a wug eats seeds")),
        "infer, one sentence full of slots": (
            200,
            lambda n: space.infer("a wug", "___ eats seeds " * n),
        ),
        "the spaCy component, no punctuation": (30, lambda n: nlp(transcript(n, ""))),
    }


def main() -> None:
    worst = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        source = sys.argv[1] if sys.argv[1:] else "spacy:en_core_web_md"
        for name, (size, work) in shapes(source, Path(scratch, "text.txt")).items():
            small, large = (
                min(timeit.repeat(lambda: work(n), number=1, repeat=2))  # noqa: B023
                for n in (size, 10 * size)
            )
            worst = max(worst, large / small)
            print(f"{name}: {small:.2f} s, then {large:.2f} s, or {large / small:.1f} times")
    sys.exit(worst > LIMIT)


if __name__ == "__main__":
    main()
