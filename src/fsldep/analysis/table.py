"""A user's table of texts and covariates, from a file or a DataFrame."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from fsldep.analysis.dates import (
    ORDERS,
    Dates,
    are_dates_in_digits,
    count_years,
    list_readings,
    make_ambiguity_error,
    read_serial_dates,
)
from fsldep.analysis.settings import StudyOptions
from fsldep.corpus.formats.refused import refuse_by_name
from fsldep.corpus.formats.rows import (
    BY_NAME,
    SAMPLE_ROWS,
    Cell,
    Layout,
    as_text,
    read_ordered_categories,
    table_format,
)
from fsldep.corpus.tables import choose_column, find_columns, read_table
from fsldep.corpus.values import (
    Amount,
    find_missing_codes,
    guess_decimal_sign,
    is_amount,
    is_missing,
    is_missing_number,
    list_decimal_signs,
    parse_amount,
    read_cell_text,
    tidy_label,
)
from fsldep.errors import FsldepError, check_choice

log = logging.getLogger(__name__)

TableSource: TypeAlias = str | PathLike[str] | pd.DataFrame

# If numbers or dates make up more than this share of a column's values, the rest are refused, or
# warned of.
_REFUSE_SHARE, _WARN_SHARE = 0.9, 0.5
_DECIMAL_SIGNS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_NO_LABEL = re.compile(r"-9*|--+|999+")
_MIDNIGHT = re.compile(r"(?<=-\d\d) 00:00:00$")  # which spreadsheets and pandas add to a date


class TextTable:
    """A table whose columns can be read as texts, labels or covariates. Its rows count from 0.

    A row without a text, such as one of totals, counts as empty in every column.

    Args:
        source: A file or a DataFrame.
        wanted: Names that some of its columns should have, by which its headings are recognised.
        options: They name the column of texts, and say how the file is written.
    """

    def __init__(self, source: TableSource, wanted: Sequence[str], options: StudyOptions) -> None:
        decimal, self._date_order = options["decimal"], options["dates"]
        self._decimal = decimal and _DECIMAL_SIGNS[check_choice("decimal", decimal, _DECIMAL_SIGNS)]
        if self._date_order:
            check_choice("dates", self._date_order, ORDERS)
        self._separator = ""  # that of a text file
        if isinstance(source, pd.DataFrame):
            self.name = "The table"
            self.frame = source.reset_index(drop=True).rename(columns=str)
        elif isinstance(source, str | PathLike):
            path = Path(source).expanduser()
            self.name = str(path)
            self.frame, self._separator = _read_frame(path, wanted, options)
        else:
            raise FsldepError(
                f"A table is a file or a pandas DataFrame, not {type(source).__name__}."
            )
        if self.frame.empty:
            raise FsldepError(f"{self.name} has no rows under its headings.")
        self.text_column = options["text"]
        self.texts = self._read_texts()
        self._has_text = np.array([bool(text) for text in self.texts])
        self._labels: dict[str, pd.Series] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, name: str) -> list[str]:
        """Return the headings that `name` may mean, in whatever letter case."""
        return find_columns(name, list(self.frame.columns))

    def cells(self, name: str, advice: str = "") -> pd.Series:
        """Return a column as it was read, or raise an error that lists the columns."""
        return self.frame[choose_column(name, list(self.frame.columns), self.name, advice)]

    def add_column(self, name: str, cells: list[Cell]) -> str:
        """Add a column, and return its heading, which is `name` unless that is taken."""
        while self.find(name):
            name += "'"
        self.frame[name] = pd.Series(cells, dtype=object)
        return name

    def _read_texts(self) -> list[str]:
        """Read the column of running text. A cell that holds anything else becomes empty."""
        cells = self.cells(self.text_column, "Set text (--text) to one of").tolist()
        texts = [read_cell_text(cell) for cell in cells]
        if all(not text or is_amount(text) for text in texts):
            raise FsldepError(
                f"The column {self.text_column!r} holds no text. Set text (--text) to another."
            )
        return texts

    def labels(self, name: str) -> pd.Series:
        """Return a column as text, with one spelling for each label, and NaN where none is."""
        if name not in self._labels:
            cells = self.cells(name)
            texts = cells.astype(object).map(_spell_cell, na_action="ignore").where(self._has_text)
            is_declared = isinstance(cells.dtype, pd.CategoricalDtype)  # so NA is a category
            counts = Counter(texts.dropna())
            for text in [""] if is_declared else _list_missing(counts):
                del counts[text]
            self._labels[name] = texts.map(_choose_spellings(counts)).astype(object)
        return self._labels[name]

    def categories(self, name: str) -> pd.Series:
        """Return a column as categories, in their declared order or else alphabetically."""
        labels, cells = self.labels(name), self.cells(name)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            order = labels.groupby(cells, observed=True).first().dropna().unique()
        else:  # which spelling of a label is the commonest must not change the baseline
            spelled = cells.astype(object).map(_spell_cell).groupby(labels).min()
            order = spelled.sort_values().index
        return labels.astype(pd.CategoricalDtype([*order]))

    def list_ordered_categories(self, name: str) -> list[str]:
        """List a column's labels in the order that a DataFrame or a Parquet file declares."""
        is_ordered = getattr(self.cells(name).dtype, "ordered", False)
        return [*self.categories(name).cat.categories] if is_ordered else []

    def covariate(self, name: str, *, as_groups: bool = False) -> pd.Series:
        """Return a column as numbers if it holds numbers or dates, and else as categories.

        Dates are counted in years, unless there are only two or they are wanted `as_groups`.
        """
        if isinstance(self.cells(name).dtype, pd.CategoricalDtype):
            return self.categories(name)
        labels = self.labels(name)
        if as_groups and (
            are_dates_in_digits(self._list_values(name)) or not self.is_numeric(name)
        ):
            return self.categories(name)
        readings = self.read_dates(name)
        if readings and len(set(readings[0].values())) > 2:
            if any(other != readings[0] for other in readings):
                raise make_ambiguity_error(readings, name)
            log.info(f"The dates in {name!r} are counted in years. C({name}) makes each a group.")
            years = {label: count_years(moment) for label, moment in readings[0].items()}
            return labels.map(years).astype(float)
        if not readings and self.is_numeric(name):
            return labels.map(self.read_numbers(name)).astype(float)
        return self.categories(name)

    def read_dates(self, name: str) -> list[Dates]:
        """Read a column's dates as `list_readings` does. A column of anything else gives none."""
        values = self._list_values(name)
        if serial := read_serial_dates(values, name):
            return [serial]
        has_decimals = self._decimal == "." and any("." in value for value in values)
        if all(map(is_amount, values)) and (has_decimals or not are_dates_in_digits(values)):
            return []
        readings = list_readings(values, self._date_order, name)
        others = [value for value in values if value not in readings[0]]
        return readings if _is_whole_column(name, "date", values, others) else []

    def is_numeric(self, name: str) -> bool:
        """Whether a column holds numbers. One with a stray word among them is refused."""
        values = self._list_values(name)
        if self._separator == "," and not self._decimal and _are_ticked_boxes(values):
            log.warning(
                f"Cells such as {max(values, key=len)!r} in {name!r} count as groups. If they are "
                "numbers, set decimal: --decimal comma."
            )
            return False
        return _is_whole_column(name, "number", values, [v for v in values if not is_amount(v)])

    def read_numbers(self, name: str) -> dict[str, float]:
        """Give the value of each label in a numeric column, or refuse one that is ambiguous."""
        amounts = {v: amount for v in self._list_values(name) if (amount := parse_amount(v))}
        by_unit = {amount.unit: value for value, amount in amounts.items() if amount.evaluate(".")}
        if len(by_unit.keys() - {""}) > 1 or {"", "%"} <= by_unit.keys():
            first, second = [*by_unit.values()][-2:]
            raise FsldepError(f"{name!r} has both {first!r} and {second!r}. Write all in one unit.")
        sign = self._choose_decimal_sign(name, amounts)
        numbers = {value: amount.evaluate(sign) for value, amount in amounts.items()}
        codes = find_missing_codes(numbers.values())
        return {value: n for value, n in numbers.items() if np.isfinite(n) and n not in codes}

    def _choose_decimal_sign(self, name: str, amounts: dict[str, Amount]) -> str:
        signs = list_decimal_signs(amounts.values())
        if not signs:
            point, comma = (next(v for v in amounts if not amounts[v].fits(s)) for s in ",.")
            raise FsldepError(
                f"{name!r} has both {point!r} and {comma!r}. Write all with one decimal sign."
            )
        is_typed = all(isinstance(cell, int | float) for cell in self.cells(name).dropna())
        if len(signs) == 1 or is_typed:
            return signs[0]
        sign = self._decimal or guess_decimal_sign(
            [*amounts.values()], self._separator, self._decimal_signs_in_file
        )
        if not sign:
            example = next(value for value in amounts if re.search("[.,]", value))
            raise FsldepError(
                f"In {name!r}, {example!r} could have a decimal sign or a thousands separator. Say "
                "which is the decimal sign by setting decimal: --decimal point, or --decimal comma."
            )
        return sign

    @cached_property
    def _decimal_signs_in_file(self) -> set[str]:
        """The decimal signs that the first rows of a text file's numeric columns show clearly."""
        found = set()
        for _, cells in self.frame.head(SAMPLE_ROWS).items() if self._separator else ():
            texts = [text for text in map(as_text, cells) if not is_missing_number(text)]
            amounts = [amount for amount in map(parse_amount, texts) if amount]
            signs = list_decimal_signs(amounts)
            if len(amounts) == len(texts) and len(signs) == 1 and not are_dates_in_digits(texts):
                found.add(signs[0])
        return found

    def _list_values(self, name: str) -> list[str]:
        """List a column's distinct labels, but for marks of a missing number, such as a dash."""
        return [each for each in self.labels(name).dropna().unique() if not is_missing_number(each)]

    def find_complete_rows(self, columns: dict[str, pd.Series]) -> np.ndarray:
        """Mark the rows that have a text and a value in all these columns, and warn of the rest."""
        empty = {self.text_column: ~self._has_text}
        for name, values in columns.items():
            empty.setdefault(name, values.isna().to_numpy() & self._has_text)
        kept = ~np.any([*empty.values()], axis=0)
        counts = ", ".join(self._count_empty(*each) for each in empty.items() if each[1].any())
        if not kept.any():
            raise FsldepError(f"Every row has an empty cell ({counts}).")
        if not kept.all():
            log.warning(
                f"Dropped {(~kept).sum():,} of {len(self):,} rows for empty cells ({counts})."
            )
        return kept

    def _count_empty(self, name: str, empty: np.ndarray) -> str:
        """Say how many of a column's cells have no value, and what stands in them."""
        marks = [mark for mark in map(_spell_cell, self.cells(name)[empty].dropna()) if mark]
        return f"{empty.sum():,} in {name!r}" + (
            f", where {marks[0]!r} counts as empty" if marks else ""
        )


def _read_frame(
    path: Path, wanted: Sequence[str], options: StudyOptions
) -> tuple[pd.DataFrame, str]:
    """Read a table with headings, and give its separator. A file of no known suffix is CSV."""

    def rate_headings(first: list[str], second: list[Cell]) -> int:
        names = {tidy_label(cell, lowercase=True) for cell in first}
        found = len(names & keys)
        return BY_NAME + found - 1 if found else 0

    given = [*wanted, options["text"], options["cluster"]]
    keys = {tidy_label(name, lowercase=True) for name in given if name and isinstance(name, str)}
    refuse_by_name(path)
    if not path.is_file():
        raise FsldepError(f"There is no table in {path}.")
    layout = Layout(table_format(path) or "csv", options["encoding"], options["sheet"])
    table = read_table(path, rate_headings, layout, needs_headings=True).align()
    width, rows = len(table.headings), []
    for row in table.rows:
        table.check_width(row)
        rows.append(row.cells[:width] + [None] * (width - len(row.cells)))
    frame = pd.DataFrame(rows, columns=table.headings, dtype=object)
    if table.format in ("parquet", "arrow"):
        for name, categories in read_ordered_categories(path, table.format).items():
            unlisted = [each for each in frame[name].dropna().unique() if each not in categories]
            frame[name] = pd.Categorical(frame[name], categories + unlisted, ordered=True)
    return frame, table.separator


def _spell_cell(cell: Cell) -> str:
    return _MIDNIGHT.sub("", " ".join(as_text(cell).split()))


def _list_missing(texts: Collection[str]) -> list[str]:
    """List those of a column's texts that mean no value. Among words, -99 and a dash do too."""
    missing = [text for text in texts if is_missing(text)]
    signs = [text for text in texts if not is_missing(text) and not any(map(str.isalpha, text))]
    is_among_words = len(missing + signs) < len(texts)
    return missing + signs if is_among_words and all(map(_NO_LABEL.fullmatch, signs)) else missing


def _choose_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each spelling of a label to its commonest one. 7.0 is pandas's spelling of 7."""
    alike = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        key = tidy_label(text, lowercase=True)
        alike[key.removesuffix(".0") if key[:-2].isdecimal() else key].append(text)
    return {text: spellings[0] for spellings in alike.values() for text in spellings}


def _are_ticked_boxes(values: list[str]) -> bool:
    """Whether cells such as 1 and 1,3 list the answers that were chosen, in rising order."""
    lists = [value.split(",") for value in values]
    are_codes = all(re.fullmatch(r"[1-9](,[1-9])*", value) for value in values)
    return are_codes and "," in "".join(values) and all(each == sorted({*each}) for each in lists)


def _is_whole_column(name: str, kind: str, values: list[str], others: list[str]) -> bool:
    """Whether all of a column's values are of a kind, given the `others` that are not.

    If nearly all are, the column is refused, since the others are probably slips.
    """
    if not values or not others:
        return bool(values)
    share = 1 - len(others) / len(values)
    if share > _REFUSE_SHARE:
        raise FsldepError(
            f"The column {name!r} holds {kind}s, but also {others[0]!r}. Correct or empty it."
        )
    if share > _WARN_SHARE:
        log.warning(f"Each {kind} in {name!r} counts as a group, since it also has {others[0]!r}.")
    return False
