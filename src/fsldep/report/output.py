"""Print tables, fill templates and save pictures, so that users' text always stays text."""

import csv
import math
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from io import BytesIO, StringIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TextIO

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fsldep.core.files import atomic
from fsldep.core.locations import check_apart, check_new
from fsldep.errors import escape_controls

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMULA = r"'*\s*[=+@-]"  # how a cell begins that a spreadsheet would run, after any apostrophes


def format_cell(value: object) -> str:
    """Give a value as a reader sees it. A float has three digits, and a missing one is empty."""
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.3g}"
    return escape_controls(str(value))


def print_lines(*lines: str) -> None:
    """Print lines that may hold users' text."""
    print("\n".join(escape_controls(line).rstrip() for line in lines))


def print_table(
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    left: Collection[str],
    wrapped: Collection[str],
    min_width: int = 0,
    caption: str | None = None,
    compact: bool = False,
    file: TextIO | None = None,
) -> None:
    """Print a table on the terminal.

    Args:
        headings: The columns' names.
        rows: The cells, which `format_cell` turns into text.
        left: The columns that are aligned to the left. The others are aligned to the right.
        wrapped: The columns whose cells may take several lines.
        min_width: The table may be this wide even in a narrower terminal.
        caption: A line under the table.
        compact: Whether to leave out the padding between columns, and set the table in a margin.
        file: Where to print in place of the terminal.
    """
    table = Table(
        box=box.SIMPLE_HEAD,
        caption=caption,
        padding=0 if compact else (0, 1),
        show_edge=compact,
        pad_edge=False,
    )
    for heading in headings:
        table.add_column(
            Text(format_cell(heading)),
            justify="left" if heading in left else "right",
            overflow="fold",
            no_wrap=heading not in wrapped,
        )
    for row in rows:
        table.add_row(*(Text(format_cell(value)) for value in row))
    Console(file=file, width=max(min_width, Console().width)).print(table)


_TEMPLATES = Environment(
    loader=PackageLoader("fsldep.report"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    finalize=lambda value: value if isinstance(value, Markup) else format_cell(value),
)
_TEMPLATES.filters["px"] = round  # a place or a length in a drawing, in whole pixels


def render(template: str, /, **values: object) -> str:
    """Fill a file in `templates/`. Every value is escaped, unless it is `Markup`."""
    return _TEMPLATES.get_template(template).render(values)


def render_svg(figure: "Figure") -> Markup:
    """Give a figure as an <svg> element. Its text stays text, so a browser draws any script."""
    from matplotlib import rc_context  # which is slow to import

    # Without a date or random ids, the same figure always gives the same file.
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    buffer = StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fsldep"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", metadata=no_metadata)
    document = buffer.getvalue()
    return Markup(document[document.index("<svg") :])


def render_pdf(figure: "Figure") -> bytes:
    """Give a figure as the content of a PDF file, with the TrueType fonts that journals ask for."""
    from matplotlib import rc_context  # which is slow to import

    buffer = BytesIO()
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(buffer, format="pdf", metadata={"CreationDate": None})
    return buffer.getvalue()


def render_png(figure: "Figure", dpi: int = 110) -> bytes:
    """Give a figure as the content of a PNG file."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()


def write_output(path: Path, content: str | bytes) -> None:
    """Write a picture or a page, which appears only once it is whole. Text is written as UTF-8."""
    with atomic(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def render_csv(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    """Give a table for a spreadsheet, which needs a byte-order mark to read it as UTF-8."""
    text = StringIO()
    csv.writer(text).writerows(map(_escape_formula, row) for row in [headings, *rows])
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _escape_formula(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{value}" if isinstance(value, str) and re.match(_FORMULA, value) else value


def unescape_formula(text: str) -> str:
    """Give a cell's text as it was before `render_csv` wrote it."""
    return text.removeprefix("'") if re.match(_FORMULA, text) else text


class Picture(ABC):
    """A drawing that shows itself in a notebook, and that a user can save."""

    suffixes: ClassVar[tuple[str, ...]] = (".html", ".svg")
    title: str
    inputs: Sequence[Path]  # the space's files, which `save` never replaces

    @abstractmethod
    def svg(self) -> str:
        """Give the picture as SVG."""

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the picture to a file that needs no other.

        Args:
            path: It ends in .html or .svg, or for a map also in .png.
            overwrite: Whether an existing file may be replaced.
        """
        path = Path(path).expanduser()
        check_apart([path], self.inputs)
        check_new(path, self.suffixes, overwrite=overwrite)
        write_output(path, self._render(path.suffix.lower()))

    def _render(self, suffix: str) -> str | bytes:
        """Give the content of a file with this suffix."""
        if suffix == ".svg":
            return self.svg()
        return render("picture.html", title=self.title, svg=Markup(self.svg()))

    def _repr_html_(self) -> str:
        return render("scrolling.html", svg=Markup(self.svg()))
