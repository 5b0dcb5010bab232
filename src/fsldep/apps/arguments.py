"""The kinds of argument that commands take, and the arguments that several of them share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

Command = Callable[..., None]


def _read_name(text: str) -> str:
    if text.startswith("--"):  # as in `--wandb $UNSET --dev`
        raise BadParameter(f"it has no value before {text}")
    return text


def _read_path(text: str) -> Path:
    """Make a path of an argument. A shell leaves ~ as it is after --out= or within quotes."""
    if not text.strip() or text.startswith("--"):  # as in `--out $UNSET --json`
        raise BadParameter("the path is empty")
    return Path(text).expanduser()


def path_argument(metavar: str, help: str) -> Any:
    """Declare a positional argument that is a file or a folder."""
    return Argument(parser=_read_path, metavar=metavar, help=help)


def path_option(help: str, metavar: str = "FILE") -> Any:
    """Declare an option whose value is a file or a folder."""
    return Option(parser=_read_path, metavar=metavar, help=help)


def name_option(help: str, metavar: str = "NAME") -> Any:
    """Declare an option whose value is text."""
    return Option(parser=_read_name, metavar=metavar, help=help)


def number_option(help: str) -> Any:
    """Declare an option whose value is a whole number."""
    return Option(metavar="N", help=help)


# For opening a space.
Source = Annotated[
    str, Argument(metavar="SPACE", help="A saved space, a vector file, or spacy:MODEL.")
]
Limit = Annotated[int | None, number_option("Read only a vector file's first rows.")]
Parser = Annotated[
    str | None, name_option("A spaCy model or a trained parser. The default is the space's.")
]
AllowPickle = Annotated[bool, Option("--allow-pickle", help="Trust a file that gensim saved.")]

# For reading a corpus.
Encoding = Annotated[str, name_option("The encoding of the input.")]
Format = Annotated[
    str, name_option("The format of the input. auto goes by each file's suffix or first lines.")
]
Column = Annotated[str, name_option("A table's column of texts.")]
Sheet = Annotated[
    str | None, name_option("A workbook's sheet. The default is the one that has the columns.")
]
Workers = Annotated[
    int | None, number_option("The processes that parse. The default is one for each core.")
]

# For inferring words.
Method = Annotated[
    str | None, name_option("A method, or MODULE.CLASS. The default is the space's best.")
]
Model = Annotated[
    str | None, name_option("A masked language model. The default method is then substitutes.")
]
Inflections = Annotated[bool, Option("--inflections", help="Match the words' other forms too.")]
Map = Annotated[Path | None, path_option("Draw the words as .svg, .png or .html.")]

# For output.
Json = Annotated[bool, Option("--json", help="Print one JSON object for each result.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an output file, but no folder.")]
