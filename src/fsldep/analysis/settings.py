"""The options of `compare` and `change`, each with its type, default and explanation.

A type checker reads them here. So do `study.check_options`, the signatures and docstrings of
`Space.compare` and `Space.change`, and the commands' `--help`, which is why this module imports
nothing slow.
"""

from collections.abc import Callable
from inspect import Parameter, cleandoc, signature
from os import PathLike
from textwrap import TextWrapper
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypedDict, TypeVar

if TYPE_CHECKING:
    import numpy as np

    from fsldep.fewshot import FewShotMethod

MATRIX_WINDOW = 6  # as in the R package conText

_Function = TypeVar("_Function", bound=Callable[..., object])
# For an entry under Args in a docstring.
_WRAPPER = TextWrapper(
    92, initial_indent=" " * 4, subsequent_indent=" " * 8, break_on_hyphens=False
)


class Option(NamedTuple):
    """What there is to know about an option, besides its name and its type."""

    default: object
    placeholder: str  # for its value in --help: N, FILE or any other word; empty for a flag
    explanation: str
    may_be_zero: bool = False  # other numbers begin at 1
    maximum: int | None = None


class StudyOptions(TypedDict, total=False):
    """The options that `compare` and `change` share."""

    text: Annotated[str, Option("text", "COLUMN", "The column of texts.")]
    cluster: Annotated[
        str | bool | None,
        Option(
            None,
            "COLUMN",
            "A column, such as the speaker, within whose values uses are not independent. By "
            "default it is found in the table, and else each row is a cluster. False "
            "(--no-cluster) makes every use independent.",
        ),
    ]
    method: Annotated[
        "str | FewShotMethod | None",
        Option(
            None,
            "NAME",
            "The few-shot method for each use's vector. The default is dep_alacarte if the space "
            "holds it, or the space's default if that fit lost to it. Otherwise, and for whole "
            "texts, it is dep_additive.",
        ),
    ]
    model: Annotated[
        str | None,
        Option(None, "NAME", "A masked language model. The default method is then substitutes."),
    ]
    matrix: Annotated[
        "str | PathLike[str] | np.ndarray | None",
        Option(None, "FILE", "An a la carte matrix, in place of a method."),
    ]
    window: Annotated[
        int | None,
        Option(
            None,
            "N",
            f"How many words on each side count. The default is {MATRIX_WINDOW} with a matrix, "
            "and else the use's sentence.",
        ),
    ]
    tokenised: Annotated[bool, Option(False, "", "Spaces separate the texts' tokens already.")]
    inflections: Annotated[bool, Option(False, "", "Match the words' other forms too.")]
    permutations: Annotated[
        int, Option(1000, "N", "The number of permutations behind p.", maximum=100_000)
    ]
    seed: Annotated[int, Option(0, "N", "The seed of all random draws.", may_be_zero=True)]
    encoding: Annotated[str, Option("utf-8", "NAME", "The encoding of the files that are text.")]
    sheet: Annotated[
        str | None,
        Option(None, "NAME", "A workbook's sheet. The default is the one that has the columns."),
    ]
    decimal: Annotated[
        str | None,
        Option(None, "NAME", "The decimal sign, point or comma, where the table leaves it open."),
    ]
    dates: Annotated[
        str | None,
        Option(None, "NAME", "The order of day, month and year in a date: dmy, mdy or ymd."),
    ]
    workers: Annotated[
        int | None,
        Option(1, "N", "The number of processes that parse. None takes one for each core."),
    ]
    report: Annotated[
        str | PathLike[str] | None, Option(None, "FILE", "Write a page, whose name ends in .html.")
    ]
    overwrite: Annotated[bool, Option(False, "", "Replace an output file that exists.")]


class CompareOptions(StudyOptions, total=False):
    """The options of `compare`."""

    controls: Annotated[
        int,
        Option(
            60,
            "N",
            "The number of ordinary words with which each word is compared.",
            may_be_zero=True,
            maximum=1000,
        ),
    ]


class ChangeOptions(StudyOptions, total=False):
    """The options of `change`."""

    bin: Annotated[
        str | float | None,
        Option(
            None,
            "WIDTH",
            "The length of a period: a number, which for dates is in years, or day, week, month, "
            "quarter, year, decade or century. By default each value is a period, if there are at "
            "most 50.",
        ),
    ]
    min_count: Annotated[
        int, Option(50, "N", "How often a word must occur to be ranked, if none are listed.")
    ]
    max_uses: Annotated[
        int, Option(200, "N", "The size of the random sample of a word's uses in a period.")
    ]


def list_options(options: type) -> list[tuple[str, Any, Option]]:
    """Give the name, the type and the `Option` of each field of one of the classes above."""
    return [
        (name, annotated.__origin__, annotated.__metadata__[0])
        for name, annotated in options.__annotations__.items()
    ]


def spell_out_options(function: Callable[..., object], parameters: list[Parameter]) -> None:
    """Show these parameters in place of `**options` to whatever reads a function's signature."""
    own = signature(function)
    *named, _ = own.parameters.values()
    vars(function)["__signature__"] = own.replace(parameters=named + parameters)


def document_options(options: type) -> Callable[[_Function], _Function]:
    """Make a decorator that adds the options to a method's signature and its docstring's Args."""

    def decorate(method: _Function) -> _Function:
        lines = [cleandoc(method.__doc__ or "")]
        parameters = []
        for name, kind, option in list_options(options):
            text = f"{name}: {option.explanation}"
            if option.default is not None:
                text += f" The default is {option.default!r}."
            lines.append(_WRAPPER.fill(text))
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=option.default, annotation=kind)
            )
        method.__doc__ = "\n".join(lines)
        spell_out_options(method, parameters)
        return method

    return decorate
