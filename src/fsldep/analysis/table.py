"""A user's table of texts and covariates, from a file or a DataFrame."""

import logging
import re
from collections import defaultdict
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from fsldep.core.text import fold_text
from fsldep.corpus.formats.refused import refuse_by_name
from fsldep.corpus.formats.rows import Layout, as_text, table_format
from fsldep.corpus.tables import choose_column, find_columns, read_table
from fsldep.errors import FsldepError

log = logging.getLogger(__name__)

TableSource: TypeAlias = str | PathLike[str] | pd.DataFrame

_MISSING = {"na", "n/a", "#n/a", "nan", "null", "."}  # as statistics packages write a missing value
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+)?")
_THOUSANDS_COMMA = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})?")
_ANY_SEPARATORS = re.compile(r"[-+]?\d+([,.'\s]\d{3})*([,.]\d+)?")
# If numbers make up more than this share of a column's values, the rest are refused, or warned of.
_REFUSE_SHARE, _WARN_SHARE = 0.9, 0.5
_MAX_WARNINGS = 5  # about one column's spellings


class TextTable:
    """A table whose columns can be read as texts, labels or covariates. Its rows count from 0."""

    def __init__(self, source: TableSource, encoding: str = "utf-8") -> None:
        self._has_dtypes = isinstance(source, pd.DataFrame)
        if isinstance(source, pd.DataFrame):
            self.name = "The table"
            self.frame = source.reset_index(drop=True).rename(columns=str)
        elif isinstance(source, str | PathLike):
            path = Path(source).expanduser()
            self.name = str(path)
            self.frame = _read_frame(path, encoding)
        else:
            raise FsldepError(
                f"A table is a file or a pandas DataFrame, not {type(source).__name__}."
            )
        if self.frame.empty:
            raise FsldepError(f"{self.name} has no rows under its headings.")

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, name: str) -> list[str]:
        """Return the headings that `name` may mean, in whatever letter case."""
        return find_columns(name, list(self.frame.columns))

    def cells(self, name: object) -> pd.Series:
        """Return a column as it was read, or raise an error that lists the columns."""
        return self.frame[choose_column(str(name), list(self.frame.columns), self.name)]

    def texts(self, name: object) -> list[str]:
        """Return a column of running text. A cell that holds anything else becomes empty."""
        cells = self.cells(name).tolist()
        if not any(isinstance(cell, str) and cell.strip() for cell in cells):
            raise FsldepError(f"The column {name!r} holds no text. Name another as the text.")
        # JSON can spell half of a surrogate pair, which is no character.
        return [c.encode(errors="replace").decode() if isinstance(c, str) else "" for c in cells]

    def labels(self, name: object) -> pd.Series:
        """Return a column as text without outer spaces. An empty cell becomes a missing value."""
        cells = self.cells(name).astype(object)
        text = cells.map(as_text, na_action="ignore").astype("string").str.strip()
        return text.astype(object).where(text.fillna("") != "")

    def covariate(self, name: object) -> pd.Series:
        """Return a column as numbers, or else as categories. A DataFrame's own types are kept."""
        cells = self.cells(name)
        if self._has_dtypes:
            if isinstance(cells.dtype, pd.CategoricalDtype):
                _warn_of_variants(name, [*map(str, cells.dropna().unique())])
                return cells
            if pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells):
                return _keep_finite(cells.astype(float))
        labels = self.labels(name)
        if (numbers := _parse_numbers(name, labels)) is not None:
            return _keep_finite(numbers)
        _warn_of_variants(name, [*map(str, cells[labels.notna()].astype(str).unique())])
        if missing := [label for label in labels.dropna().unique() if label.lower() in _MISSING]:
            log.warning(
                f"In {name!r}, {missing[0]!r} counts as a group. Empty those cells to drop them."
            )
        return labels.astype("category")


def _read_frame(path: Path, encoding: str) -> pd.DataFrame:
    """Read a table with headings. A file whose suffix names no format is CSV."""
    refuse_by_name(path)
    if not path.is_file():
        raise FsldepError(f"There is no table in {path}.")
    table = read_table(path, layout=Layout(table_format(path) or "csv", encoding)).align()
    width, rows = len(table.headings), []
    for row in table.rows:
        table.check_width(row)
        rows.append(row.cells[:width] + [None] * (width - len(row.cells)))
    return pd.DataFrame(rows, columns=table.headings, dtype=object)


def _keep_finite(numbers: pd.Series) -> pd.Series:
    return numbers.where(np.isfinite(numbers))


def _parse_numbers(name: object, labels: pd.Series) -> pd.Series | None:
    """Return a column as numbers, or None if it holds categories. Refuse one that is ambiguous."""
    values = [value for value in labels.dropna().unique() if value.lower() not in _MISSING]
    plain = [*map(fold_text, values)]
    with_comma = [value for value in values if "," in value]
    if with_comma and all(map(_DECIMAL_COMMA.fullmatch, values)):
        if all(map(_THOUSANDS_COMMA.fullmatch, values)):
            raise FsldepError(
                f"In {name!r}, {with_comma[0]!r} could have a decimal comma or a thousands "
                "separator. Write the numbers with a point, or with neither."
            )
        plain = [value.replace(",", ".") for value in plain]
    numbers = pd.to_numeric(pd.Series(plain, dtype=object), errors="coerce")
    if numbers.notna().all():
        return labels.map(dict(zip(values, numbers, strict=True))).astype(float)

    others = [value for value, number in zip(values, numbers, strict=True) if pd.isna(number)]
    share = numbers.notna().mean()
    if share > 0 and all(map(_ANY_SEPARATORS.fullmatch, others)):
        raise FsldepError(
            f"The column {name!r} holds numbers such as {max(others, key=len)!r}. Write them all "
            "with one decimal sign, and with no thousands separator."
        )
    if share > _REFUSE_SHARE:
        raise FsldepError(f"The column {name!r} holds numbers, but also {others[0]!r}. Correct it.")
    if share > _WARN_SHARE:
        log.warning(f"Each number in {name!r} counts as a group, since it also has {others[0]!r}.")
    return None


def _warn_of_variants(name: object, values: list[str]) -> None:
    """Warn of labels that differ only in letter case or in outer spaces."""
    alike = defaultdict(list)
    for value in values:
        alike[value.strip().casefold()].append(value)
    for variants in [each for each in alike.values() if len(each) > 1][:_MAX_WARNINGS]:
        log.warning(
            f"The column {name!r} has {', '.join(map(repr, sorted(variants)))}. Outer spaces are "
            "ignored, but each letter case is a group of its own. Write them alike if they are one."
        )


def find_complete_rows(columns: dict[str, pd.Series], rows: int) -> np.ndarray:
    """Return a mask of the rows that have a value in all these columns, and warn of the others."""
    empty = {name: cells.isna().to_numpy() for name, cells in columns.items()}
    kept = ~np.any([np.zeros(rows, bool), *empty.values()], axis=0)
    counts = ", ".join(f"{each.sum():,} in {name!r}" for name, each in empty.items() if each.any())
    if not kept.any():
        raise FsldepError(f"Every row has an empty cell ({counts}).")
    if not kept.all():
        log.warning(f"Dropped {(~kept).sum():,} of {rows:,} rows for empty cells ({counts}).")
    return kept
