"""Decide which uses are not independent of each other, such as those of one speaker."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fsldep.analysis.design import MAX_GROUPS
from fsldep.analysis.table import TextTable
from fsldep.analysis.uses import Uses

log = logging.getLogger(__name__)

# A speaker who changes party must not undo the clustering by speaker. So a column with many values
# is still taken if at most this share of the covariate's variance lies within them.
_VARIANCE_WITHIN, _MANY_VALUES = 0.1, 10
_MIN_REPEATS = 5  # rows that repeat a value; with fewer, a covariate may be constant by chance


@dataclass(frozen=True, eq=False)
class Clustering:
    """Puts each use in a cluster, which is labelled by the number of its first row."""

    labels: np.ndarray | None  # for each row; None makes each use a cluster of its own
    column: str = ""  # from which they come; with none, each row is a cluster

    @classmethod
    def by(cls, column: str, values: pd.Series) -> "Clustering":
        """A row with no value is a cluster of its own."""
        rows = pd.Series(np.arange(len(values)))
        firsts = rows.groupby(values.to_numpy(), sort=False).transform("first")
        return cls(firsts.fillna(rows).to_numpy(np.int64), column)

    def of(self, uses: Uses) -> np.ndarray:
        """Each use's label."""
        return uses.keys if self.labels is None else self.labels[uses.rows]

    @property
    def unit(self) -> str:
        """What a message calls one cluster."""
        if self.column:
            return f"cluster of {self.column!r}"
        return "use" if self.labels is None else "row"

    def count(self) -> float:
        return np.inf if self.labels is None else len(np.unique(self.labels))

    def contains(self, other: "Clustering") -> bool:
        """Whether each cluster of the other lies within one of these."""
        assert self.labels is not None
        return bool((self.labels[other.labels] == self.labels).all())

    def describe(self, rows: np.ndarray) -> str:
        """Say how these rows' uses are grouped, as the end of a sentence."""
        if self.labels is None:
            return "each use counts as independent, even within one text"
        if not self.column:
            return "the uses in one text form a cluster"
        count = len(np.unique(self.labels[rows]))
        return f"the uses are clustered by {self.column}, which has {count:,} values"


def choose_clusterings(
    table: TextTable, covariates: Mapping[str, pd.Series], kept: np.ndarray, ignored: list[str]
) -> dict[str, Clustering]:
    """For each covariate, the column with the fewest values among those within which it does not
    vary, or else the rows. Where one covariate's clusters hold another's, both take those.

    Args:
        table: Any of its columns may be taken, but for the `ignored` ones.
        covariates: Their values in each row.
        kept: Which rows are studied.
        ignored: Names of columns.
    """
    names = [name for name in table.frame if table.find(name) == [name] and name not in ignored]
    columns = [Clustering.by(name, table.labels(name).where(kept)) for name in names]
    rows, chosen = Clustering(np.arange(len(table))), {}
    for name, values in covariates.items():
        others = (each for each in columns if [each.column] != table.find(name))
        nested = [each for each in others if _is_nested(each, name, values, kept)]
        chosen[name] = min([rows, *nested], key=Clustering.count)
        if column := chosen[name].column:
            log.warning(
                f"Uses with the same {column!r} count as one cluster, since {name!r} is constant "
                "within it, or nearly. To choose another column, set cluster (--cluster)."
            )
    return {
        name: min((each for each in chosen.values() if each.contains(own)), key=Clustering.count)
        for name, own in chosen.items()
    }


def _is_nested(clustering: Clustering, name: str, values: pd.Series, kept: np.ndarray) -> bool:
    """Whether the covariate is set once for each of these clusters, rather than for each row."""
    assert clustering.labels is not None
    labels, values = clustering.labels[kept], values[kept]
    count, levels = len(np.unique(labels)), values.nunique()
    repeats = len(labels) - count
    if levels < 2 or repeats < min(_MIN_REPEATS, len(labels) / 2):
        return False
    within = _sum_of_squares(values, labels) / repeats
    total = _sum_of_squares(values, np.zeros_like(labels)) / (len(labels) - 1)
    if within > total * (_VARIANCE_WITHIN if count >= _MANY_VALUES else 1e-12):
        return False
    is_scale = values.dtype != "category" and levels > MAX_GROUPS
    if count > levels or is_scale:
        return True
    if count == levels:
        log.warning(
            f"The column {clustering.column!r} splits the rows just as {name!r} does. Any "
            "difference may be due to either."
        )
    return False


def _sum_of_squares(values: pd.Series, labels: np.ndarray) -> float:
    """Of a covariate about its mean in each cluster. A category counts as its indicators."""
    if values.dtype != "category":
        return float(((values - values.groupby(labels).transform("mean")) ** 2).sum())
    alike = values.groupby([labels, values.cat.codes.to_numpy()]).transform("size")
    return float((1 - alike / values.groupby(labels).transform("size")).sum())
