"""Time `compare` on the data of the R package conText, with its recipe and no control words.

    python benchmarks/comparing.py FOLDER

FOLDER has speeches.cleaned.csv, glove.txt and transform.txt. The peer is the same test written
plainly, with a least-squares fit for each permutation and for each cluster that is left out.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fsldep

USES = 1_000_000


def plainly(uses: int, clusters: int, dim: int) -> None:
    random = np.random.default_rng(0)
    design, vectors = random.normal(size=(uses, 3)), random.normal(size=(uses, dim))
    for _ in range(2 * 1000 + clusters):
        np.linalg.lstsq(random.permutation(design), vectors)


def main(folder: Path) -> None:
    space = fsldep.load(folder / "glove.txt")
    recipe = {"matrix": folder / "transform.txt", "tokenised": True, "controls": 0}
    clustered = recipe | {"cluster": "speech"}
    for name, work in {
        "fsldep": lambda: space.compare(
            folder / "speeches.cleaned.csv", "immigration", formula="party + gender", **clustered
        ),
        "plain NumPy, fits alone": lambda: plainly(924, 286, space.vectors.shape[1]),
    }.items():
        start = time.perf_counter()
        work()
        print(f"The clustered model by {name}: {time.perf_counter() - start:.2f} s")

    random = np.random.default_rng(0)
    words = np.array([word for word in space.words if word != "immigration"], object)
    sides = (map(" ".join, random.choice(words, (USES, 6))) for _ in range(2))
    texts = [f"{before} immigration {after}" for before, after in zip(*sides, strict=True)]
    table = pd.DataFrame(
        {"text": texts, "party": random.choice(["D", "R"], USES), "age": random.random(USES)}
    )
    start = time.perf_counter()
    space.compare(table, "immigration", formula="party + age", **recipe)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{USES:,} uses: {time.perf_counter() - start:.0f} s, and {peak:.1f} GB at most")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
