"""A user's table of texts and covariates."""

import logging
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fsldep.core.text import fold_text
from fsldep.corpus.formats import tables
from fsldep.corpus.formats.refused import refuse_by_name
from fsldep.errors import FsldepError

log = logging.getLogger(__name__)

_NO_NUMBER = {"na", "n/a", "#n/a", "nan", "null", "."}  # as statistics packages write it
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+)?")
_GROUPED = re.compile(r"[-+]?\d+([,.'\s]\d{3})*([,.]\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})?")


class TextTable:
    """Its rows are numbered from 0."""

    def __init__(self, source: Any, encoding: str = "utf-8") -> None:
        if isinstance(source, pd.DataFrame):
            self.name, self.typed = "The table", True
            self.frame = source.reset_index(drop=True).rename(columns=str)
        elif isinstance(source, str | Path) or hasattr(source, "__fspath__"):
            path = Path(source).expanduser()
            self.name, self.typed, self.frame = str(path), False, _read(path, encoding)
        else:
            raise FsldepError(
                f"A table is a file or a pandas DataFrame, not {type(source).__name__}."
            )
        if self.frame.empty:
            raise FsldepError(f"{self.name} has no rows under its headings.")

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, name: str) -> list[str]:
        """The columns of that name, in whatever letter case."""
        names = list(self.frame.columns)
        return [n for n in names if n == name] or [n for n in names if n.lower() == name.lower()]

    def cells(self, name: object) -> pd.Series:
        if len(found := self.find(str(name))) != 1:
            cause = "several columns" if found else "no column"
            listed = ", ".join(map(repr, self.frame.columns))[:500]
            raise FsldepError(f"{self.name} has {cause} {name!r}. Its columns are: {listed}.")
        return self.frame[found[0]]

    def texts(self, name: object) -> list[str]:
        cells = self.cells(name).tolist()
        if not any(isinstance(cell, str) and cell.strip() for cell in cells):
            raise FsldepError(f"The column {name!r} holds no text. Name another as the text.")
        # JSON can spell half of a surrogate pair, which is no character.
        return [c.encode(errors="replace").decode() if isinstance(c, str) else "" for c in cells]

    def labels(self, name: object) -> pd.Series:
        """As text without outer spaces, and missing where a cell is empty."""
        cells = self.cells(name).astype(object)
        text = cells.map(tables.as_text, na_action="ignore").astype("string").str.strip()
        return text.astype(object).where(text.fillna("") != "")

    def covariate(self, name: object) -> pd.Series:
        """Numbers, or else categories. A DataFrame's own numbers and categories stay so."""
        cells = self.cells(name)
        if self.typed and isinstance(cells.dtype, pd.CategoricalDtype):
            _warn_of_variants(name, [*map(str, cells.dropna().unique())])
            return cells
        if (
            self.typed
            and pd.api.types.is_numeric_dtype(cells)
            and not pd.api.types.is_bool_dtype(cells)
        ):
            return _finite(cells.astype(float))
        text = self.labels(name)
        if (numbers := _numbers(name, text)) is not None:
            return _finite(numbers)
        _warn_of_variants(name, [*map(str, cells[text.notna()].astype(str).unique())])
        if odd := [value for value in text.dropna().unique() if value.lower() in _NO_NUMBER]:
            log.warning(
                f"In {name!r}, {odd[0]!r} counts as a group. Empty those cells to drop them."
            )
        return text.astype("category")


def _read(path: Path, encoding: str) -> pd.DataFrame:
    refuse_by_name(path)
    if not path.is_file():
        raise FsldepError(f"There is no table in {path}.")
    format = tables.table_format(path) or "csv"
    if format == "jsonl":
        values = [value for _, value in tables.json_values(path, encoding)]
        if values and all(isinstance(value, dict) for value in values):  # whose keys may differ
            return pd.DataFrame(values, dtype=object)
    headings: list[str] = []
    rows = []
    for place, cells in tables.verbatim_rows(path, format, encoding):
        if not headings:
            headings, first = [tables.as_text(cell).strip() for cell in cells], cells
        elif any(cell not in (None, "") for cell in cells[len(headings) :]):
            raise FsldepError(
                f"{path}, {place}: the row has {len(cells)} cells under {len(headings)} headings. "
                "Give each column a heading, and put text with a separator in quotation marks."
            )
        elif cells != first:  # which come again where files were joined
            rows.append([*cells, *[None] * (len(headings) - len(cells))][: len(headings)])
    return pd.DataFrame(rows, columns=headings, dtype=object)


def _finite(numbers: pd.Series) -> pd.Series:
    return numbers.where(np.isfinite(numbers))


def _numbers(name: object, text: pd.Series) -> pd.Series | None:
    values = [value for value in text.dropna().unique() if value.lower() not in _NO_NUMBER]
    plain = [*map(fold_text, values)]
    if any("," in value for value in values) and all(map(_DECIMAL_COMMA.fullmatch, values)):
        if all(map(_THOUSANDS.fullmatch, values)):
            raise FsldepError(
                f"In {name!r}, {next(v for v in values if ',' in v)!r} could have a decimal comma "
                "or a thousands separator. Write the numbers with a point, or with neither."
            )
        plain = [value.replace(",", ".") for value in plain]
    numbers = pd.to_numeric(pd.Series(plain, dtype=object), errors="coerce")
    if numbers.notna().all():
        return text.map(dict(zip(values, numbers, strict=True))).astype(float)
    odd = [value for value, number in zip(values, numbers, strict=True) if pd.isna(number)]
    if numbers.notna().any() and all(map(_GROUPED.fullmatch, odd)):
        raise FsldepError(
            f"The column {name!r} holds numbers such as {max(odd, key=len)!r}. Write them all with "
            "one decimal sign, and with no thousands separator."
        )
    if numbers.notna().mean() > 0.9:
        raise FsldepError(f"The column {name!r} holds numbers, but also {odd[0]!r}. Correct it.")
    if numbers.notna().mean() > 0.5:
        log.warning(f"Each number in {name!r} counts as a group, since it also has {odd[0]!r}.")
    return None


def _warn_of_variants(name: object, values: list[str]) -> None:
    alike = defaultdict(list)
    for value in values:
        alike[value.strip().casefold()].append(value)
    for variants in [each for each in alike.values() if len(each) > 1][:5]:
        log.warning(
            f"The column {name!r} has {', '.join(map(repr, sorted(variants)))}. Outer spaces are "
            "ignored, but each letter case is a group of its own. Write them alike if they are one."
        )


def complete(columns: dict[str, pd.Series], rows: int) -> np.ndarray:
    """Which rows have all of these. It says how many do not."""
    empty = {name: cells.isna().to_numpy() for name, cells in columns.items()}
    kept = ~np.any([np.zeros(rows, bool), *empty.values()], axis=0)
    counts = ", ".join(f"{each.sum():,} in {name!r}" for name, each in empty.items() if each.any())
    if not kept.any():
        raise FsldepError(f"Every row has an empty cell ({counts}).")
    if not kept.all():
        log.warning(f"Dropped {(~kept).sum():,} of {rows:,} rows for empty cells ({counts}).")
    return kept
