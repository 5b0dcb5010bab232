"""Pairs of words that people rated, which test the space itself."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fsldep.core.settings import Count, Name, check_value
from fsldep.core.vocabulary import UNKNOWN
from fsldep.corpus.download import fetch
from fsldep.corpus.formats import tables
from fsldep.errors import FsldepError
from fsldep.evaluation.benchmarks.base import OwnFiles, Split, bad_line
from fsldep.evaluation.bootstrap import correlation
from fsldep.evaluation.statistics import Scores, cosines
from fsldep.space import VectorSpace

Pairs = tuple[list[str], list[str], np.ndarray]  # the first words, the second, and the ratings


def read_pairs(path: Path, column: int = 3) -> Pairs:
    """The first row may hold headings. Columns count from 1."""
    rows, expected = tables.typed_rows(path), f"two words, and a rating in column {column}"
    if len(rows) > 1 and "".join(rows[0][1][column - 1 : column])[:1].isalpha():
        del rows[0]
    if not rows:
        raise FsldepError(f"{path} holds no pair of words.")
    ratings = []
    for line, cells in rows:
        try:
            ratings.append(float(cells[column - 1].replace(",", ".")))
        except (IndexError, ValueError):
            raise bad_line(path, line, expected) from None
        if not math.isfinite(ratings[-1]) or len(cells) != len(rows[0][1]):
            raise bad_line(path, line, f"{expected}, in {len(rows[0][1])} cells like the first")
    return [row[0] for _, row in rows], [row[1] for _, row in rows], np.array(ratings)


class WordPairs(OwnFiles):
    """Spearman's correlation of the pairs' cosines with their ratings.

    Args:
        path: A table whose first two columns hold the words, perhaps under headings.
        dev_path: Another, for development.
        column: The ratings' column, counting from 1.
    """

    name = "pairs"

    def __init__(
        self, *, path: Name | None = None, dev_path: Name | None = None, column: Count = 3
    ) -> None:
        super().__init__(path, dev_path)
        if check_value("benchmark.pairs.column", column, Count) < 3:
            raise FsldepError(f"The ratings' column is {column}, but 1 and 2 hold the words.")
        self.column = column

    def read(self, dev: bool) -> dict[str, Pairs]:
        return {self.name: read_pairs(self.path(dev), self.column)}

    def locate(self, dev: bool) -> None:
        self.read(dev)

    def targets(self) -> Iterable[str]:
        return ()

    def load(self, split: Split) -> Scores:
        self.rated, coverage = {}, {}
        for name, (firsts, seconds, ratings) in self.read(split.dev).items():
            rows = np.stack([split.vocabulary.ids(firsts), split.vocabulary.ids(seconds)])
            known = (rows != UNKNOWN).all(0)
            self.rated[f"similarity/{name}"] = rows[:, known], ratings[known]
            coverage[f"similarity/{name}"] = float(known.mean())
        return coverage

    def score_space(self, space: VectorSpace) -> Scores:
        return {
            key: correlation(cosines(*space.vectors[rows]), ratings, np.arange(len(ratings)))
            for key, (rows, ratings) in self.rated.items()
            if len(ratings) >= 2
        }


class Similarity(WordPairs):
    """SimLex-999 (Hill et al. 2015) and MEN (Bruni et al. 2014)."""

    name, language = "similarity", "en"

    def __init__(self) -> None:
        pass

    def read(self, dev: bool) -> dict[str, Pairs]:
        folder = fetch("similarity")
        return {
            "simlex": read_pairs(folder / "SimLex-999.txt", 4),
            "men": read_pairs(folder / "MEN_dataset_natural_form_full"),
        }
