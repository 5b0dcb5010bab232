"""Test a space itself on pairs of words whose similarity people have rated."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fsldep.core.settings import Count, Name, check_value
from fsldep.core.vocabulary import UNKNOWN
from fsldep.corpus.download import fetch
from fsldep.corpus.formats.rows import BY_NAME, Cell, Layout, Row
from fsldep.corpus.headings import drop_totals, is_above_numbers
from fsldep.corpus.tables import read_table
from fsldep.corpus.values import is_amount, is_missing, parse_amount
from fsldep.errors import FsldepError
from fsldep.evaluation.benchmarks.base import OwnFiles, Split, bad_line
from fsldep.evaluation.statistics import Scores, cosines, estimate_spearman
from fsldep.space import VectorSpace

log = logging.getLogger(__name__)

Pairs = tuple[list[str], list[str], np.ndarray]  # the first words, the second, and the ratings
_WORD_HEADING = re.compile(r"(word|term|w)[ _.]?[12ab]", re.IGNORECASE)


def read_pairs(path: Path, column: int = 3) -> Pairs:
    """Read two words from each row of a table, and a rating from `column`, counting from 1.

    The words are under headings such as word1 and word2, or else in the first two other columns.
    """
    table = read_table(path, _rate_headings, Layout(loose=True)).align()
    table, dropped = table.drop_row_labels(text_columns=2)
    rows = drop_totals(list(table.rows))
    if not rows:
        raise FsldepError(f"{path} holds no pair of words.")
    width = len(table.headings or rows[0].cells)
    words, rating_at = _locate_columns(table.headings, rows[0], column - 1 - dropped, dropped)
    firsts, seconds, ratings = [], [], []
    for row in rows:
        cells = row.list_texts()
        cells += [""] * (len(table.headings) - len(cells))
        if len(cells) == width > rating_at and is_missing(cells[rating_at]):
            log.warning(f"{path}, {row.place}: the pair has no rating, so it is left out.")
            continue
        amount = parse_amount(cells[rating_at]) if rating_at < len(cells) else None
        if amount is None or max(words) >= len(cells) or not all(cells[at] for at in words):
            raise _explain_missing_rating(path, row, rows, column, dropped)
        if len(cells) != width:
            remedy = "Put tabs between the cells, so that a word may hold spaces and commas"
            raise bad_line(path, row.place, f"{width} cells like the first row's", remedy)
        firsts.append(cells[words[0]])
        seconds.append(cells[words[1]])
        ratings.append(amount.evaluate_small())
    if not ratings:
        raise FsldepError(f"Column {column} of {path} is empty. Set benchmark.pairs.column.")
    return firsts, seconds, np.array(ratings)


def _locate_columns(
    headings: list[str], first: Row, rating_at: int, dropped: int
) -> tuple[list[int], int]:
    """Give the indices of the two words and of the rating, without the `dropped` row labels."""
    named = [at for at, name in enumerate(headings) if _WORD_HEADING.fullmatch(name)]
    is_number = 0 <= rating_at < len(first.cells) and is_amount(first.list_texts()[rating_at])
    if dropped and rating_at < 2 and not is_number:  # the user has not counted the row labels
        rating_at = 2
    if len(named) != 2:
        return [at for at in range(3) if at != rating_at][:2], rating_at
    if rating_at in named and len(headings) == 3:
        (rating_at,) = {0, 1, 2} - {*named}
    return sorted(named, key=lambda at: headings[at]), rating_at


def _rate_headings(first: list[str], second: list[Cell]) -> int:
    if sum(map(bool, map(_WORD_HEADING.fullmatch, first))) == 2:
        return BY_NAME
    counts_columns = [cell for cell in first if cell] == ["0", "1", "2"]  # as pandas does
    return counts_columns or (len(first) > 2 and is_above_numbers(first, second))


def _explain_missing_rating(
    path: Path, row: Row, rows: list[Row], column: int, dropped: int
) -> FsldepError:
    """Blame the setting if another column has the ratings, and otherwise the row."""
    texts = [each.list_texts() for each in rows]
    numeric = [
        at + dropped + 1
        for at in range(min(map(len, texts)))
        if all(is_amount(cells[at]) for cells in texts)
    ]
    own = row.list_texts()
    if numeric and column not in numeric and row is rows[0] and all(own[:2]):
        return FsldepError(
            f"Column {column} of {path} holds no ratings, but column {numeric[0]} has "
            f"numbers. Set benchmark.pairs.column={numeric[0]}."
        )
    expected = f"two words, and a rating in column {column}, but it has {own!r:.80}"
    return bad_line(path, row.place, expected, "Correct or remove that row")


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
        self.column = check_value("benchmark.pairs.column", column, Count)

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
