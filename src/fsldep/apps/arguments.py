"""The arguments that several commands share, and how the command line is read."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

Command = Callable[..., None]

_OPTION = re.compile(r"--?[A-Za-z][\w-]*(=|$)")


def read_path(text: str) -> Path:
    """Make a path of an argument. A shell leaves ~ as it is after --out= or within quotes."""
    if not text.strip() or text.startswith("--"):  # as in `--out $UNSET --json`
        raise BadParameter("the path is empty")
    return Path(text).expanduser()


def path_argument(metavar: str, help: str) -> Any:
    """Declare a positional argument that is a file or a folder."""
    return Argument(parser=read_path, metavar=metavar, help=help)


def path_option(help: str, metavar: str = "FILE") -> Any:
    """Declare an option whose value is a file or a folder."""
    return Option(parser=read_path, metavar=metavar, help=help)


def number_option(help: str) -> Any:
    """Declare an option whose value is a whole number."""
    return Option(metavar="N", help=help)


# For opening a space.
Source = Annotated[
    str, Argument(metavar="SPACE", help="A saved space, a vector file, or spacy:MODEL.")
]
Limit = Annotated[int | None, number_option("Read only a vector file's first rows.")]
Parser = Annotated[
    str | None,
    Option(metavar="NAME", help="A spaCy model or a trained parser. The default is the space's."),
]
AllowPickle = Annotated[bool, Option("--allow-pickle", help="Trust a file that gensim saved.")]

# For reading a corpus.
Encoding = Annotated[str, Option(metavar="NAME", help="The encoding of the input.")]
Format = Annotated[
    str, Option(metavar="NAME", help="The format of the input. auto goes by each file's suffix.")
]
Column = Annotated[str, Option(metavar="NAME", help="A table's column of texts.")]
Workers = Annotated[
    int | None, number_option("The processes that parse. The default is one for each core.")
]

# For inferring words.
Method = Annotated[
    str | None,
    Option(metavar="NAME", help="A method, or MODULE.CLASS. The default is the space's best."),
]
Inflections = Annotated[bool, Option("--inflections", help="Match the words' other forms too.")]
Map = Annotated[Path | None, path_option("Draw the words as .svg, .png or .html.")]

# For output.
Json = Annotated[bool, Option("--json", help="Print one JSON object for each result.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an output file that exists.")]


def adapt_for_typer(arguments: list[str]) -> list[str]:
    """Rewrite two things that users type, and that Typer would not understand.

    - Typer gives an option one value at a time, so `--words a b` becomes `--words a --words b`.
    - It takes whatever begins with a dash for an option, so a sentence such as "- Is it a wug?"
      gets a space before it.
    """
    command = arguments[0] if arguments else ""
    adapted: list[str] = []
    last_option = ""
    for at, argument in enumerate(arguments):
        if argument == "--":
            return adapted + arguments[at:]
        if _OPTION.match(argument):
            last_option = argument
        elif command in ("compare", "change") and last_option == "--words":
            if adapted[-1] != "--words":
                adapted.append("--words")
        elif command == "infer" and argument.startswith("-") and " " in argument:
            argument = f" {argument}"
        adapted.append(argument)
    return adapted
