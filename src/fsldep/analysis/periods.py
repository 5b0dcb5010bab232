"""Make the periods of `change` from a column of dates, numbers or labels, in the order of time."""

import logging
import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import chain, count
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsldep.analysis.dates import Dates, count_years, make_ambiguity_error
from fsldep.analysis.table import TextTable
from fsldep.corpus.formats.rows import as_text
from fsldep.errors import FsldepError

log = logging.getLogger(__name__)

MAX_PERIODS = 50
_CHOSEN_PERIODS = 12  # at most, where the width of a bin is chosen for the user
_PARTS_OF_YEAR = ("day", "week", "month", "quarter")
_YEARS = {"year": 1, "decade": 10, "century": 100}
_NAMED_ORDERS = [
    "jan(uary)? feb(ruary)? mar(ch)? apr(il)? may june? july? aug(ust)? sep(t|tember)? oct(ober)? "
    "nov(ember)? dec(ember)?",
    "mon(day)? tue(s|sday)? wed(nesday)? thu(r|rs|rsday)? fri(day)? sat(urday)? sun(day)?",
    "winter spring summer (autumn|fall)",
]
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")

# The shapes of labels, with 0 for each number, in which a larger number may be earlier.
_NOT_COUNTING_UP = re.compile(r"\b(before|pre|prior)\b|(^|\bt| )-0|0'?s$|0/0")

_Bin = tuple[float, str]  # where a period begins, and its name


class Periods(NamedTuple):
    """The period of each row of a table."""

    column: str  # the user's own, or one that was added to the table for the bins
    values: pd.Series  # as a covariate: numbers or categories
    names: list[str]  # in order
    of_rows: np.ndarray  # an index into `names`, or -1


class _Scale(NamedTuple):
    """Where each of a column's labels lies in time."""

    numbers: dict[str, float]  # for dates, in years
    dates: Dates  # empty if the labels are plain numbers


def find_periods(table: TextTable, column: str, width: str | float | None) -> Periods:
    """Put a table's rows in periods by one column.

    Dates and numbers go in bins of this `width`. Without one, they do so only if they are too many.
    """
    labels = table.labels(column)
    readings = table.read_dates(column)
    scales = [_Scale({k: count_years(v) for k, v in each.items()}, each) for each in readings]
    if not scales and (numbers := _read_distinct_numbers(table, column)):
        scales = [_Scale(numbers, {})]
    if not scales:
        distinct = [*labels.dropna().unique()]
        if distinct and (width is not None or len(distinct) > MAX_PERIODS):
            raise FsldepError(
                f"The column {column!r} has {len(distinct):,} labels such as {distinct[0]!r}. They "
                "are not read as dates or numbers, so they cannot be put in bins. Write dates as "
                f"2020-01-31 is, or give up to {MAX_PERIODS} labels without bin (--bin)."
            )
        names = table.list_ordered_categories(column) or _order_labels(distinct)
        of_rows = pd.Index(names).get_indexer(labels)
        return _check_count(Periods(column, labels.astype("category"), names, of_rows))

    if width is None and len(set(scales[0].numbers.values())) > MAX_PERIODS:
        width = _choose_width(scales[0])
        log.warning(
            f"The column {column!r} has more than {MAX_PERIODS} values, so they are put in periods "
            f"as by --bin {as_text(width)}. Set bin (--bin) to choose other periods."
        )
    periods, *others = (_index_bins(column, labels, _put_in_bins(each, width)) for each in scales)
    for other in others:
        if other.names != periods.names or (other.of_rows != periods.of_rows).any():
            raise make_ambiguity_error(readings, column)
    if len(periods.names) < len(set(scales[0].numbers.values())):
        # The column itself may now give clusters, as years do within decades.
        shown = pd.Series([*periods.names, None], dtype=object).iloc[periods.of_rows]
        periods = periods._replace(column=table.add_column(f"period of {column}", shown.tolist()))
    return _check_count(periods)


def _read_distinct_numbers(table: TextTable, column: str) -> dict[str, float]:
    """Read a column's numbers, unless it has its own order, or labels such as 1.1 and 1.10."""
    if table.list_ordered_categories(column) or not table.is_numeric(column):
        return {}
    numbers = table.read_numbers(column)
    return {} if any(f"{label}0" in numbers for label in numbers if "." in label) else numbers


def _check_count(periods: Periods) -> Periods:
    found = len(periods.names)
    if not 2 <= found <= MAX_PERIODS:
        remedy = "Name another column, or for dates and numbers set another bin (--bin)."
        raise FsldepError(
            f"The column {periods.column!r} has {found:,} value(s), and needs 2 to {MAX_PERIODS}. "
            + remedy
        )
    return periods


def _choose_width(scale: _Scale) -> str | float:
    """Choose the narrowest round width that gives few enough periods."""
    span = max(scale.numbers.values()) - min(scale.numbers.values())
    first_power = 0 if scale.dates else math.floor(math.log10(span / MAX_PERIODS))
    sizes = (step * 10.0**power for power in count(first_power) for step in (1, 2, 5))
    widths: Iterable[str | float] = chain(_PARTS_OF_YEAR if scale.dates else (), sizes)
    return next(w for w in widths if len({*_put_in_bins(scale, w).values()}) <= _CHOSEN_PERIODS)


def _put_in_bins(scale: _Scale, width: str | float | None) -> dict[str, _Bin]:
    """Give each label its bin. With no `width`, each date or number is its own."""
    numbers, dates = scale
    if width is None:
        return {label: (at, label if dates else as_text(at)) for label, at in numbers.items()}
    name = str(width).lower()
    if dates and name in _PARTS_OF_YEAR:
        return {label: _find_part_of_year(moment, name) for label, moment in dates.items()}
    if name in _YEARS and max(numbers.values()) > datetime.max.year:
        raise FsldepError(
            f"bin is {width!r}, but numbers such as {max(numbers)} are not years. Write dates as "
            "2020-01-31 is, or give a number as the bin."
        )
    size = float(pd.to_numeric(_YEARS.get(name, name), errors="coerce"))
    if not 0 < size < math.inf:
        names = ", ".join([*_PARTS_OF_YEAR, *_YEARS] if dates else _YEARS)
        raise FsldepError(f"bin is {width!r}. Give a number above 0, or one of: {names}.")
    is_whole = size.is_integer() and (bool(dates) or all(at % 1 == 0 for at in numbers.values()))
    return {label: _find_range(at, size, is_whole) for label, at in numbers.items()}


def _find_range(number: float, size: float, is_whole: bool) -> _Bin:
    start = math.floor(round(number / size, 9)) * size  # so that 0.3 / 0.1 is not just under 3
    if not is_whole:
        return start, f"{start:.12g} to under {start + size:.12g}"
    return start, as_text(start) if size == 1 else f"{start:.0f} to {start + size - 1:.0f}"


def _find_part_of_year(moment: datetime, part: str) -> _Bin:
    day = datetime(moment.year, moment.month, moment.day)
    quarter = (day.month - 1) // 3
    start, name = {
        "day": (day, f"{day:%Y-%m-%d}"),
        "week": (day - timedelta(day.weekday()), f"{day:%G-W%V}"),
        "month": (day.replace(day=1), f"{day:%Y-%m}"),
        "quarter": (datetime(day.year, 3 * quarter + 1, 1), f"{day.year} Q{quarter + 1}"),
    }[part]
    return count_years(start), name


def _index_bins(column: str, labels: pd.Series, bins: dict[str, _Bin]) -> Periods:
    names = dict(sorted(bins.values()))
    values = labels.map({label: start for label, (start, _) in bins.items()}).astype(float)
    return Periods(column, values, [*names.values()], pd.Index([*names]).get_indexer(values))


def _order_labels(labels: list[str]) -> list[str]:
    """Order labels by the years, months and numbers in them, and else leave them as they appear."""
    if len(labels) < 2 or any(re.search(r"(?i)\b(bce?|ago)\b", label) for label in labels):
        return labels
    years = [_YEAR.search(label) for label in labels]
    has_years = all(years)
    rests = [_YEAR.sub(" ", label, 1) if has_years else label for label in labels]
    within = _rank_by_names(rests) or _rank_by_numbers(rests) or [[]] * len(labels)
    keys = [
        [int(year[0]) if has_years and year else 0, *rank]
        for year, rank in zip(years, within, strict=True)
    ]
    return [label for _, label in sorted(zip(keys, labels, strict=True), key=lambda pair: pair[0])]


def _rank_by_names(labels: Sequence[str]) -> list[list[int]]:
    """Give each label's place, if all are months, or days of the week, or seasons."""
    for order in _NAMED_ORDERS:
        ranks = [
            [
                at
                for at, name in enumerate(order.split())
                if re.fullmatch(rf"(?i)\W*{name}\W*", label)
            ]
            for label in labels
        ]
        if all(ranks):
            return _follow_rotation([rank[0] for rank in ranks], len(order.split()))
    return []


def _follow_rotation(places: list[int], length: int) -> list[list[int]]:
    """Let a cycle begin at the first place if all follow it closely, as in November to March."""
    rotated = [(place - places[0]) % length for place in places]
    is_closer = rotated == sorted(rotated) and rotated[-1] < max(places) - min(places)
    return [[place] for place in (rotated if is_closer else places)]


def _rank_by_numbers(labels: Sequence[str]) -> list[list[int]]:
    """Give each label's numbers, if they differ in nothing else, as wave 2 and wave 10 do."""
    shapes = {re.sub(r"\d+(st|nd|rd|th)?", "0", label.lower()).strip() for label in labels}
    if len(shapes) > 1 or _NOT_COUNTING_UP.search(shapes.pop()):
        return []
    return [[int(number[:18]) for number in re.findall(r"\d+", label)] for label in labels]
