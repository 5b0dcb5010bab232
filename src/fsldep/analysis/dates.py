"""Read a column of dates, however they are spelled."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from dateutil.parser import parse

from fsldep.errors import FsldepError

Dates = dict[str, datetime]  # by their spellings
ORDERS = ("dmy", "mdy", "ymd")

_MONTH_NAME = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.I)
_YEAR = r"(?P<year>[12]\d{3})"
_MONTH = r"(?P<month>0?[1-9]|1[0-2])"
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)(.*)")
_WHOLE_MONTHS = [re.compile(rf"{_YEAR}[-/.mM]{_MONTH}"), re.compile(rf"{_MONTH}[-/.]{_YEAR}")]
_QUARTERS = [
    re.compile(
        r"(?i)(?:q(?P<quarter>[1-4])|(?P<ordinal>[1-4])q)[-/ ']*(?:fy ?)?(?P<year>(?:\d\d){1,2})"
    ),
    re.compile(r"(?i)(?:fy ?)?(?P<year>(?:\d\d){1,2})[-/ ]*q(?P<quarter>[1-4])"),
]
_WEEK = re.compile(rf"{_YEAR}-?W(?P<week>0[1-9]|[1-4]\d|5[0-3])")
_SPAN_OF_YEARS = re.compile(rf"{_YEAR}[-/](?P<end>\d\d)")  # as a school's year is written
_PLAUSIBLE_YEAR = re.compile(r"1[5-9]|20")
_YEAR_FIRST = re.compile(rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?(?!\d).*")
_RUN_TOGETHER = re.compile(r"(1[5-9]|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?")
# As in Jan-20 and 5 Jan 20, which Excel writes. "Jan 20" has a day and no year.
_SHORT_YEAR = re.compile(r"(\d\d?[- ][A-Za-z]+[- ]|[A-Za-z]+(?:-| ?'))(\d\d)")
# The digits, origin and unit of a spreadsheet's dates from 1982, and of Unix time from 2001.
_SERIALS = [
    (r"[345]\d{4}", datetime(1899, 12, 30), timedelta(days=1)),
    (r"1\d{9}", datetime(1970, 1, 1), timedelta(seconds=1)),
    (r"1\d{12}", datetime(1970, 1, 1), timedelta(milliseconds=1)),
]


def are_dates_in_digits(labels: Sequence[str]) -> bool:
    """Whether labels that could be numbers are dates, as 20200131 is, or 2020.1 beside 2020.10."""
    if len(labels) > 1 and all(map(_RUN_TOGETHER.fullmatch, labels)):
        return True
    are_months = all(map(_WHOLE_MONTHS[0].fullmatch, labels))
    are_years = all(map(_PLAUSIBLE_YEAR.match, labels))
    return are_months and are_years and any(label[-2:].isdecimal() for label in labels)


def read_serial_dates(labels: Sequence[str], column: str) -> Dates:
    """Read the numbers by which programs keep dates, if the heading names dates."""
    if re.search(r"(?i)(?<![a-z])(date|datum|timestamp|created)(?![a-z])", column):
        for pattern, origin, step in _SERIALS:
            if all(re.fullmatch(rf"{pattern}(\.\d+)?", label) for label in labels):
                return {label: origin + float(label) * step for label in labels}
    return {}


def list_readings(labels: Sequence[str], order: str | None, column: object) -> list[Dates]:
    """Read those of a column's distinct labels that are dates.

    There are several readings if nothing shows the order of the parts in a date such as 1/2/2020.
    `order` may give it, as one of ORDERS.
    """
    spans = [*map(_SPAN_OF_YEARS.fullmatch, labels)]
    if all(span and int(span["end"]) == (int(span["year"]) + 1) % 100 for span in spans):
        return [{}]
    plain, by_order = {}, {name: Dates() for name in ORDERS}
    for label in labels:
        if found := _DAY_AND_MONTH.fullmatch(label):
            first, separator, second, third, time = found.groups()
            may_be_ymd = order == "ymd" or (separator == "-" and len(first + second + third) == 6)
            for name in ORDERS if may_be_ymd else ORDERS[:2]:
                parts = dict(zip(name, (first, second, third), strict=True))
                if moment := _parse_time(_widen_year(parts["y"]), parts["m"], parts["d"], time):
                    by_order[name][label] = moment
        elif moment := _parse_date(label):
            plain[label] = moment

    either = by_order["dmy"] | by_order["mdy"] | by_order["ymd"]
    unread = {name: [each for each in either if each not in by_order[name]] for name in by_order}
    possible = [name for name in by_order if not unread[name] and order in (None, name)]
    if not possible:
        shown = [unread[name][0] for name in ([order] if order else ORDERS[:2])]
        cause = f"is no date in the order {order}" if order else "differ in their order"
        raise FsldepError(
            f"In {column!r}, {' and '.join(map(repr, shown))} {cause} of day and month. Write all "
            "the dates alike, as 2020-01-31 is."
        )
    if all("." in label[:3] for label in either):  # nobody puts the month first there
        possible = possible[:1]
    possible = [name for name in possible if _are_whole_months(by_order[name])] or possible
    return [plain | by_order[name] for name in possible]


def make_ambiguity_error(readings: list[Dates], column: object) -> FsldepError:
    """Make the error for two readings that would give different results."""
    label = next(label for label in readings[0] if len({each[label] for each in readings}) > 1)
    return FsldepError(
        f"In {column!r}, the order of day, month and year in {label!r} is open. Say it by setting "
        "dates: --dates dmy, --dates mdy or --dates ymd."
    )


def count_years(moment: datetime) -> float:
    """Give a time as a number of years, so that noon on 2 July 2021 is 2021.5."""
    start, end = datetime(moment.year, 1, 1), datetime(moment.year + 1, 1, 1)
    return moment.year + (moment - start) / (end - start)


def _are_whole_months(dates: Dates) -> bool:
    """Whether dates in several years are all the first of a month, which is hardly by chance."""
    has_years = len({moment.year for moment in dates.values()}) > 1
    return has_years and len(dates) > 3 and all(moment.day == 1 for moment in dates.values())


def _parse_date(label: str) -> datetime | None:
    """Read a date in which the day cannot be taken for the month. It must have a year."""
    for pattern in _WHOLE_MONTHS:
        if found := pattern.fullmatch(label):
            return datetime(int(found["year"]), int(found["month"]), 1)
    for pattern in _QUARTERS:
        if found := pattern.fullmatch(label):
            quarter = int(found["quarter"] or found["ordinal"])
            return _parse_time(_widen_year(found["year"]), str(3 * quarter - 2), "1")
    if found := _WEEK.fullmatch(label):  # its Thursday, which always lies in its year
        return datetime.fromisocalendar(int(found["year"]), 1, 4) + timedelta(
            weeks=int(found["week"]) - 1
        )
    if _RUN_TOGETHER.fullmatch(label):
        return _parse_time(label[:4], label[4:6], label[6:] or "1")
    if _YEAR_FIRST.fullmatch(label):
        return _parse_freely(label)
    if _MONTH_NAME.search(label):
        if re.search(_YEAR, label):
            return _parse_freely(label)
        if short := _SHORT_YEAR.fullmatch(label):
            return _parse_freely(short[1].strip("-' ") + " " + _widen_year(short[2]))
    return None


def _parse_time(year: str, month: str, day: str, time: str = "") -> datetime | None:
    return _parse_freely(f"{year}-{month}-{day} {time}") if int(month) <= 12 else None


def _parse_freely(text: str) -> datetime | None:
    """Let dateutil read a date. A time stays that of its own zone."""
    try:
        moment = parse(text, default=datetime(1, 1, 1), ignoretz=True)
    except (ValueError, OverflowError):
        return None
    return moment if 1000 <= moment.year < 3000 else None


def _widen_year(year: str) -> str:
    """Give a year of two digits the latest century in which it is not after next year."""
    if len(year) > 2:
        return year
    latest = date.today().year + 1
    return str(latest - (latest - int(year)) % 100)
