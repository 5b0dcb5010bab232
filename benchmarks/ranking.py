"""How well does `change` rank the words of DWUG and find their senses, and what does a placebo get?

    python benchmarks/ranking.py SPACE FOLDER [--method NAME]

FOLDER has uses.csv.gz and change.csv. In the ranking's placebo, the uses' periods are shuffled. In
that of the senses, each word has only the uses of its commonest sense. `matching` is a rival to the
command's measures: the mean distance between the two periods' uses once they are reduced by PCA and
matched one to one.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import comb

import fsldep
from fsldep.space import unit
from fsldep.uses.finding import Use, disguise_use

COMPONENTS = 8  # more did worse on DWUG EN


def compute_adjusted_rand_index(first: pd.Series, second: pd.Series) -> float:
    """Score two groupings' agreement (Hubert and Arabie 1985). It is 0 by chance, and at most 1."""
    counts = pd.crosstab(first, second).to_numpy()
    both, rows, columns = (comb(each, 2).sum() for each in (counts, counts.sum(1), counts.sum(0)))
    expected, most = rows * columns / comb(counts.sum(), 2), (rows + columns) / 2
    return 1.0 if most == expected else (both - expected) / (most - expected)


def label_senses(uses: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """Keep the uses that have both a true sense and one that was found, as `found`."""
    found = {row - 1: each["group"] for each in results.attrs["senses"] for row in each["rows"]}
    labelled = uses.reset_index(drop=True).assign(found=pd.Series(found))
    return labelled[labelled.found.notna() & (labelled.sense >= 0)]


def embed_uses(space: fsldep.Space, uses: pd.DataFrame, method: str) -> np.ndarray:
    marked = (Use(*each) for each in zip(uses.text, uses.start, uses.end, strict=True))
    disguised = (disguise_use(use, space.language)[0] for use in marked)
    results = space.infer_many([(use.form, use.text) for use in disguised], method)
    nothing = np.zeros(space.vectors.shape[1])
    return unit(np.array([nothing if each.vector is None else each.vector for each in results]))


def measure_matching(uses: pd.DataFrame, vectors: np.ndarray) -> pd.Series:
    periods = uses.period.to_numpy()
    centred = unit(vectors - pd.DataFrame(vectors).groupby(periods).transform("mean").to_numpy())
    distances = {}
    for word, places in uses.groupby("lemma").indices.items():
        own = centred[places] - centred[places].mean(0)
        reduced = unit(own @ np.linalg.svd(own, full_matrices=False).Vh[:COMPONENTS].T)
        first, second = (reduced[periods[places] == period] for period in (1, 2))
        count = min(len(first), len(second))
        costs = 1 - first[:count] @ second[:count].T
        distances[word] = costs[linear_sum_assignment(costs)].mean()
    return pd.Series(distances)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("space")
    options.add_argument("folder", type=Path)
    options.add_argument("--method")
    arguments = options.parse_args()
    space, uses = fsldep.load(arguments.space), pd.read_csv(arguments.folder / "uses.csv.gz")
    grades = pd.read_csv(arguments.folder / "change.csv", index_col="lemma").change_graded

    def run(table: pd.DataFrame) -> pd.DataFrame:
        table = table.drop(columns="sense").reset_index(drop=True)
        return space.change(table, by="period", method=arguments.method, workers=None)

    shuffled = uses.assign(period=np.random.default_rng(0).permutation(uses.period))
    shuffled = shuffled.drop(columns="year", errors="ignore")
    results = run(uses)
    vectors = embed_uses(space, uses, results.attrs["method"])
    real = results.set_index("word").assign(matching=measure_matching(uses, vectors))
    placebo = run(shuffled).set_index("word").assign(matching=measure_matching(shuffled, vectors))
    for name in ("shift", "change", "matching"):
        with_grades, with_placebo = (
            real[name].corr(c, "spearman") for c in (grades, placebo[name])
        )
        print(f"{name}: {with_grades:.2f} with graded change, {with_placebo:.2f} with the placebo")

    labelled = label_senses(uses, results)
    random = np.random.default_rng(0)
    for name, found in [
        ("the senses", labelled.found),
        ("the same, shuffled", labelled.groupby("lemma").found.transform(random.permutation)),
        ("one sense for each word", labelled.lemma),
    ]:
        words = labelled.assign(found=found).groupby("lemma")
        scores = [compute_adjusted_rand_index(own.sense, own.found) for _, own in words]
        print(f"Adjusted Rand index of {name}: {np.mean(scores):.3f}", end=", ")
        print(f"and {np.mean(scores[1::2]):.3f} for the second, fourth and so on")
    commonest = labelled.groupby("lemma").sense.transform(lambda own: own.mode()[0])
    plain = labelled[labelled.sense == commonest].drop(columns="found")
    counts = label_senses(plain, run(plain)).groupby("lemma").found.nunique()
    print(f"With one true sense, {(counts > 1).sum()} of {len(counts)} words get more than one.")


if __name__ == "__main__":
    main()
