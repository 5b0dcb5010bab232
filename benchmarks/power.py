"""Which method best finds a planted difference between two groups' uses of a word?

    python benchmarks/power.py SPACE [METHOD ...]

In one group, some of a word's uses are swapped for those of another word, and both words are
disguised. The sentences are CRW-dev's. The power is the share of such pairs whose own p is
below .05.
"""

import sys

import numpy as np
import pandas as pd

import fsldep
from fsldep.corpus.download import fetch
from fsldep.corpus.opening import read_numbered_lines

PAIRS, USES = 80, 25  # in each group
SWAPPED = (0, 8)


def table(swapped: int) -> pd.DataFrame:
    files = np.random.default_rng(0).permutation(sorted((fetch("crw-dev") / "context").iterdir()))
    rows = []
    for pair in files[: 2 * PAIRS].reshape(-1, 2):
        first, second = (
            [
                (line.split().index(f.stem), line.split())
                for _, line in read_numbered_lines(f)
                if f.stem in line.split()
            ]
            for f in pair
        )
        first = [first[at] for at in np.random.default_rng(0).permutation(len(first))]
        uses = first[: 2 * USES - swapped] + second[:swapped]
        for place, (at, tokens) in enumerate(uses):
            before, hidden = (
                " ".join([*tokens[:at], ""]),
                [t for t in tokens[at + 1 :] if t != tokens[at]],
            )
            rows.append(
                (
                    pair[0].stem,
                    place >= USES,
                    " ".join([f"{before}x", *hidden]),
                    len(before),
                    len(before) + 1,
                )
            )
    return pd.DataFrame(rows, columns=["word", "group", "text", "start", "end"])


def main(source: str, *methods: str) -> None:
    space, tables = fsldep.load(source), {count: table(count) for count in SWAPPED}
    print(f"Power with {', '.join(map(str, SWAPPED))} of {USES} uses swapped")
    for method in methods or ("additive", "dep_additive", "dep_alacarte", "substitutes"):
        options = {"method": method, "tokenised": True, "permutations": 199, "controls": 0}
        found = (space.compare(each, formula="group", **options) for each in tables.values())
        powers = (f"{(each.p_uncorrected <= 0.05).mean():.2f}" for each in found)
        print(f"{method:14}", *powers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
