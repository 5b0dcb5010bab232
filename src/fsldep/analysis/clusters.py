"""Decide which uses are not independent of each other, such as those of one speaker."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from fsldep.analysis.design import MAX_GROUPS
from fsldep.analysis.table import TextTable
from fsldep.analysis.texts import Concordance

log = logging.getLogger(__name__)

_MIN_REPEATS = 5  # rows that repeat a value; with fewer, a covariate may be constant by chance
# The most of a covariate's variance that may lie within a column's values, if it is to count as
# constant there, and if it is to count as going with them.
_CONSTANT, _ASSOCIATED = 0.1, 0.8
_MANY_VALUES = 8  # a column with fewer that only goes with a covariate is no list of speakers
_SIGNIFICANCE = 0.01  # of that association
_REMEDY = (
    "If those rows are independent, set cluster (--cluster) to another column, such as the texts' "
    "own, or for whole texts use --no-cluster"
)


@dataclass(frozen=True, eq=False)
class Clustering:
    """Puts each use in a cluster, which is labelled by the number of its first row."""

    labels: np.ndarray | None  # for each row; None makes each use a cluster of its own
    column: str = ""  # from which they come; with none, each row is a cluster
    empty: Sequence[int] = ()  # the rows that have no value there

    @classmethod
    def by(cls, column: str, values: pd.Series) -> "Clustering":
        """Cluster the rows by a column's values. A row with no value is a cluster of its own."""
        rows = pd.Series(np.arange(len(values)))
        firsts = rows.groupby(values.to_numpy(), sort=False).transform("first")
        return cls(firsts.fillna(rows).to_numpy(np.int64), column, rows[firsts.isna()].tolist())

    def label_uses(self, uses: Concordance) -> np.ndarray:
        """Give each use the label of its cluster."""
        return uses.keys if self.labels is None else self.labels[uses.rows]

    @property
    def unit(self) -> str:
        """What a message calls one cluster."""
        if self.column:
            return f"cluster of {self.column!r}"
        return "use" if self.labels is None else "row"

    @property
    def remedy(self) -> str:
        """What to add to a message that there are too few clusters."""
        return f". {_REMEDY}" if self.column else ""

    @cached_property
    def count(self) -> float:
        """The number of clusters, which is infinite if each use is its own."""
        return np.inf if self.labels is None else len(np.unique(self.labels))

    def contains(self, other: "Clustering") -> bool:
        """Whether each cluster of the other lies within one of these."""
        if self.labels is None or other.labels is None:
            return other.labels is None
        return bool((self.labels[other.labels] == self.labels).all())

    def describe(self, rows: np.ndarray) -> str:
        """Say how these rows' uses are grouped, as the end of a sentence."""
        if self.labels is None:
            return "each use counts as independent, even within one text"
        if not self.column:
            return "the uses in one text form a cluster"
        empty = np.isin(rows, self.empty).sum()
        count = len(np.unique(self.labels[rows])) - empty
        alone = f" and {empty:,} empty cell(s), whose rows are one cluster each" if empty else ""
        return f"the uses are clustered by {self.column}, which has {count:,} values{alone}"


@dataclass(frozen=True)
class Dependence:
    """The clusterings under which each covariate is tested. A finding must hold under all."""

    clusterings: Mapping[str, list[Clustering]]
    warnings: list[str] = field(default_factory=list)  # that belong beside any finding

    def select(self, covariates: Iterable[str]) -> tuple[Clustering, ...]:
        """Select the clusterings for a term of these covariates, with the fewest clusters first.

        One whose clusters all lie within another's is left out.
        """
        kept: list[Clustering] = []
        every = (each for name in covariates for each in self.clusterings[name])
        for each in sorted(every, key=lambda clustering: clustering.count):
            if not any(larger.contains(each) for larger in kept):
                kept.append(each)
        return tuple(kept)


def find_dependence(
    table: TextTable, covariates: Mapping[str, pd.Series], kept: np.ndarray, ignored: list[str]
) -> Dependence:
    """Find the clusterings under which each covariate is tested.

    They are by the rows, and by each column whose rows share the covariate's value, as a speaker's
    rows share a party. A covariate also takes any other's clusters that hold its own.

    Args:
        table: Any of its columns may be taken, but for the `ignored` ones.
        covariates: Their values in each row.
        kept: Which rows are studied.
        ignored: Names of columns.
    """
    names = [name for name in table.frame if table.find(name) == [name] and name not in ignored]
    columns = [Clustering.by(name, table.labels(name).where(kept)) for name in names]
    ratings = [each for each in columns if _is_rating(table.labels(each.column))]
    by_row = Clustering(np.arange(len(table)))
    own = {}
    warnings = []
    for name, values in covariates.items():
        others = [each for each in columns if [each.column] != table.find(name)]
        found, equivalents = _find_columns(others, ratings, values, np.flatnonzero(kept))
        own[name] = Dependence({name: [by_row, *found]}).select([name])
        for column in (each.column for each in own[name] if each.column):
            if table.find(column) == table.find(table.text_column):
                log.info("Rows that have the same text count as one cluster.")
            else:
                log.warning(
                    f"Uses with the same {column!r} count as one cluster, since they mostly or "
                    f"always share their {name!r}. {_REMEDY}."
                )
        for equivalent in equivalents:
            warnings.append(
                f"The column {equivalent.column!r} splits the rows as {name!r} does, so any "
                "difference may be due to either."
            )
    every = [each for chosen in own.values() for each in chosen]
    clusterings = {
        name: [each for each in every if any(map(each.contains, own[name]))] for name in own
    }
    return Dependence(clusterings, warnings)


def _is_rating(labels: pd.Series) -> bool:
    """Whether a column has a few numbers, as answers on a scale from 0 to 10 are."""
    distinct = labels.dropna().drop_duplicates()
    return len(distinct) <= MAX_GROUPS and pd.to_numeric(distinct, errors="coerce").notna().all()


def _find_columns(
    columns: list[Clustering], ratings: list[Clustering], values: pd.Series, rows: np.ndarray
) -> tuple[list[Clustering], list[Clustering]]:
    """Find the columns to cluster a covariate by, and those that only rename its groups.

    Answers to other questions go with many covariates, so `ratings` are not taken for that alone.
    """
    levels = values.iloc[rows].nunique()
    is_scale = values.dtype != "category" and levels > MAX_GROUPS
    constant, equivalents = [], []
    for column in columns:
        count, within = _measure_within(column, values, rows)
        if is_scale:  # which any few bins of it would nearly fix
            if within <= (_CONSTANT if count >= _MANY_VALUES else 1e-12):
                constant.append(column)
        elif within <= _CONSTANT and count > levels:
            constant.append(column)
        elif within <= _CONSTANT and count == levels:
            equivalents.append(column)
    candidates = [column for column in columns if column not in equivalents + ratings]
    largest = min(constant, key=lambda column: column.count, default=None)
    associated = [each for each in candidates if _is_associated(each, values, rows, largest)]
    return constant + associated, equivalents


def _is_associated(
    column: Clustering, values: pd.Series, rows: np.ndarray, known: Clustering | None
) -> bool:
    """Whether a column goes with a covariate, as speakers do though some are in two periods.

    Each value counts once in each of the `known` clusters, or a few long speeches would feign it.
    """
    if known:
        pairs = pd.DataFrame({"known": known.labels, "own": column.labels}).iloc[rows]
        rows = pairs.drop_duplicates().index.to_numpy()
    count, within = _measure_within(column, values, rows)
    if count < _MANY_VALUES or within > _ASSOCIATED:
        return False
    repeats = len(rows) - count
    if repeats <= count:  # too few for a test to see, and such clusters cost little if it is chance
        return True
    between = (len(rows) - 1 - within * repeats) / (count - 1)
    # This is the F-test of an analysis of variance.
    return bool(stats.f.sf(between / max(within, 1e-12), count - 1, repeats) < _SIGNIFICANCE)


def _measure_within(column: Clustering, values: pd.Series, rows: np.ndarray) -> tuple[int, float]:
    """Count a column's values in some rows, and measure how a covariate varies within those.

    That is given as a share of all its variance. It is about 1 by chance, and is 1 where too few
    values repeat to tell.
    """
    assert column.labels is not None
    labels, values = column.labels[rows], values.iloc[rows]
    count = len(np.unique(labels))
    repeats = len(rows) - count
    if values.nunique() < 2 or repeats < min(_MIN_REPEATS, len(rows) / 2):
        return count, 1.0
    total = _sum_of_squares(values, np.zeros_like(labels)) / (len(rows) - 1)
    return count, _sum_of_squares(values, labels) / repeats / total


def _sum_of_squares(values: pd.Series, labels: np.ndarray) -> float:
    """Sum a covariate's squared deviations from its mean in each cluster.

    A category counts as its indicator variables.
    """
    if values.dtype != "category":
        return float(((values - values.groupby(labels).transform("mean")) ** 2).sum())
    alike = values.groupby([labels, values.cat.codes.to_numpy()]).transform("size")
    return float((1 - alike / values.groupby(labels).transform("size")).sum())
