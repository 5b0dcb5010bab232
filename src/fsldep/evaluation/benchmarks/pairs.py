"""Test a space itself on pairs of words whose similarity people have rated."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fsldep.core.settings import Count, Name, check_value
from fsldep.core.vocabulary import UNKNOWN
from fsldep.corpus.download import fetch
from fsldep.corpus.formats.rows import Cell, Layout
from fsldep.corpus.tables import read_table
from fsldep.errors import FsldepError
from fsldep.evaluation.benchmarks.base import OwnFiles, Split, bad_line
from fsldep.evaluation.statistics import Scores, cosines, estimate_spearman
from fsldep.space import VectorSpace

Pairs = tuple[list[str], list[str], np.ndarray]  # the first words, the second, and the ratings


def read_pairs(path: Path, column: int = 3) -> Pairs:
    """Read two words from each row of a table, and a rating from `column`, counting from 1."""

    def is_headings(first: list[str], second: list[Cell]) -> bool:
        return bool(second) and len(first) >= column and first[column - 1][:1].isalpha()

    table = read_table(path, is_headings, Layout(loose=True))
    rating_at = column - 1
    if table.has_row_numbers:  # which `column` counts, unless it would then name a word
        rating_at = max(rating_at - 1, 2)
    rows = list(table.drop_row_numbers().align().rows)
    if not rows:
        raise FsldepError(f"{path} holds no pair of words.")
    expected, width = f"two words, and a rating in column {column}", len(rows[0].cells)
    firsts, seconds, ratings = [], [], []
    for row in rows:
        cells = row.list_texts()
        try:
            rating = float(cells[rating_at].replace(",", "."))
        except (IndexError, ValueError):
            raise bad_line(path, row.place, expected) from None
        if not math.isfinite(rating) or len(cells) != width:
            raise bad_line(path, row.place, f"{expected}, in {width} cells like the first")
        firsts.append(cells[0])
        seconds.append(cells[1])
        ratings.append(rating)
    return firsts, seconds, np.array(ratings)


class WordPairs(OwnFiles):
    """Spearman's correlation of the pairs' cosines with their ratings.

    Args:
        path: A table whose first two columns hold the words, perhaps under headings.
        dev_path: A second such table, for the development split.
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
        """Read a split's sets of pairs, by the names of their scores."""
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
            key: estimate_spearman(cosines(*space.vectors[rows]), ratings, np.arange(len(ratings)))
            for key, (rows, ratings) in self.rated.items()
            if len(ratings) >= 2
        }


class Similarity(WordPairs):
    """SimLex-999 (Hill et al. 2015) and MEN (Bruni et al. 2014)."""

    name = "similarity"
    language = "en"

    def __init__(self) -> None:
        pass  # it has no settings

    def read(self, dev: bool) -> dict[str, Pairs]:
        folder = fetch("similarity")
        return {
            "simlex": read_pairs(folder / "SimLex-999.txt", 4),
            "men": read_pairs(folder / "MEN_dataset_natural_form_full"),
        }
