"""How well does `change` rank the words of DWUG EN, and how like a placebo's is its ranking?

    python benchmarks/ranking.py SPACE FOLDER

FOLDER has uses.csv.gz and change.csv. In the placebo, the uses' periods are shuffled.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fsldep


def main(source: str, folder: Path) -> None:
    space, uses = fsldep.load(source), pd.read_csv(folder / "uses.csv.gz")
    grades = pd.read_csv(folder / "change.csv", index_col="lemma").change_graded
    shuffled = uses.assign(period=np.random.default_rng(0).permutation(uses.period))
    real, placebo = (
        space.change(table, by="period", workers=None).set_index("word")
        for table in (uses, shuffled.drop(columns="year"))
    )
    for name in ("shift", "change"):
        with_grades, with_placebo = (
            real[name].corr(c, "spearman") for c in (grades, placebo[name])
        )
        print(f"{name}: {with_grades:.2f} with graded change, {with_placebo:.2f} with the placebo")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
