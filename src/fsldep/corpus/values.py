"""Read what a table's cells mean: missing values, labels, and numbers as people write them."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import regex

from fsldep.core.vocabulary import normalise

# How R, pandas, Stata, SPSS, databases and spreadsheets write a missing value. "None" is not among
# them, since it is a real answer to many questions.
_MISSING = re.compile(
    r"|NA|[nN]/[aA]|NaN|nan|NaT|<NA>|NULL|null|\\N|\.|#(N/A|NULL!|DIV/0!|VALUE!|REF!|NUM!|NAME\?)"
)
_MISSING_NUMBER = re.compile(r"n\.?a\.?|none|missing|[-?.]+|[-+]?inf(inity)?", re.IGNORECASE)

_DASHES = str.maketrans("\u2012\u2013\u2014\u2212", "----")  # the last is the minus sign
_FULL_WIDTH = str.maketrans("\uff05\uff0b\uff0c\uff0d\uff0e", "%+,-.")
_UNIT = r"%|\p{Lu}{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|kr\.?"
_AMOUNT = regex.compile(
    rf"(?P<sign>[-+])? ?(?P<unit>{_UNIT})? ?(?P<sign>[-+])?"
    rf"(?P<digits>[.,]?\d[\d.,' ]*?)(?P<exponent>[eE][-+]?\d+)? ?(?P<unit>{_UNIT})?"
)
# By its decimal sign, how a number's digits may be grouped. In India, they are grouped in twos.
_NOTATIONS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?"),
}
_CODE_DISTANCE = 3  # times the range of the other numbers, past which 999 is a code
DECIMAL_SIGNS = tuple(_NOTATIONS)


def is_missing(text: str) -> bool:
    """Whether a cell without outer spaces is empty, or has a mark for a missing value, as NA is."""
    return bool(_MISSING.fullmatch(text))


def is_missing_number(text: str) -> bool:
    """Whether a cell among numbers has no value. There, a dash or "none" means that too."""
    return is_missing(text) or bool(_MISSING_NUMBER.fullmatch(tidy_label(text)))


def read_cell_text(cell: object) -> str:
    """Give a cell's running text, which is empty if it holds a missing value or no string."""
    if not isinstance(cell, str) or is_missing(cell.strip()):
        return ""
    # JSON can spell half of a surrogate pair, which is no character.
    return cell.encode(errors="replace").decode()


def tidy_label(text: str, *, lowercase: bool = False) -> str:
    """Give the form that a label's spellings share: plain letters and dashes, and single spaces."""
    return " ".join(normalise(text, lowercase).translate(_DASHES).split())


class Amount(NamedTuple):
    """A number as it is written, whose decimal sign is not known yet."""

    digits: str  # with any points, commas and spaces among them
    exponent: str
    is_negative: bool
    unit: str  # a currency, a per cent sign, or nothing

    def fits(self, decimal: str) -> bool:
        """Whether it is a number where this is the decimal sign."""
        return bool(_NOTATIONS[decimal].fullmatch(self.digits))

    def evaluate(self, decimal: str) -> float:
        """Give its value where this is the decimal sign. The unit is ignored, so 10% is 10."""
        plain = re.sub(rf"[^\d{decimal}]", "", self.digits).replace(",", ".")
        return float(plain + self.exponent) * (-1 if self.is_negative else 1)

    def evaluate_small(self) -> float:
        """Give the value of a number such as a rating, in which either mark is a decimal sign."""
        return self.evaluate("," if "," in self.digits and self.fits(",") else ".")


def parse_amount(text: str) -> Amount | None:
    """Read a cell such as 1,200.50, 10% or -$3, or return None if it holds no number."""
    text = tidy_label(text).translate(_FULL_WIDTH)
    text = regex.sub(r"^(\p{Sc}) ?-$", r"\g<1>0", text)  # a zero in Excel's format for accounts
    is_debit = text.startswith("(") and text.endswith(")")  # as accountants write a negative sum
    found = _AMOUNT.fullmatch(text[1:-1] if is_debit else text)
    if not found:
        return None
    is_negative = is_debit or found["sign"] == "-"
    amount = Amount(found["digits"], found["exponent"] or "", is_negative, found["unit"] or "")
    return amount if any(map(amount.fits, DECIMAL_SIGNS)) else None


def is_amount(text: str) -> bool:
    """Whether a cell holds a number, in any notation."""
    return parse_amount(text) is not None


def list_decimal_signs(amounts: Iterable[Amount]) -> list[str]:
    """List the decimal signs under which all of these are numbers."""
    amounts = list(amounts)
    return [sign for sign in DECIMAL_SIGNS if all(amount.fits(sign) for amount in amounts)]


def guess_decimal_sign(amounts: Sequence[Amount], separator: str, others: Collection[str]) -> str:
    """Choose the decimal sign for numbers such as 1.200, which fit both, or return nothing.

    Args:
        amounts: A column's numbers.
        separator: That of their file's cells, if it is a text file.
        others: The decimal signs of the file's other columns.
    """
    marks = {mark for amount in amounts for mark in DECIMAL_SIGNS if mark in amount.digits}
    if not marks:
        return "."
    mark = marks.pop()
    if len(others) == 1:
        return next(iter(others))
    if separator == ",":
        return "."
    # A program that wrote 1.2 as 1.200 would have written 950 as 950.000.
    has_whole = any(amount.digits.isdecimal() and len(amount.digits) > 1 for amount in amounts)
    if has_whole and any(mark in each.digits and each.digits.endswith("0") for each in amounts):
        return "," if mark == "." else "."
    if any(amount.unit not in ("", "%") for amount in amounts):  # money seldom has three decimals
        return ""
    if separator == ";":  # which spreadsheets take where the comma is the decimal sign
        return "," if mark == "," else ""
    return "." if mark == "." and not (separator and has_whole) else ""


def find_missing_codes(numbers: Collection[float]) -> set[float]:
    """Find numbers such as -99 and 999 that lie far from all others, as codes for no answer do."""
    codes = {number for number in numbers if re.fullmatch(r"-?99+[78]?|-9", f"{number:.12g}")}
    rest = set(numbers) - codes
    if len(rest) < 2:
        return set()
    low, high = min(rest), max(rest)
    return {
        code for code in codes if code > high + _CODE_DISTANCE * (high - low) or code < 0 <= low
    }
