"""The error that users see, and two checks that raise it."""

import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager

_MAX_CHOICES_SHOWN = 120
_UNPRINTABLE = ("Cc", "Cs", "Cn")  # Unicode's control, surrogate and unassigned characters


def escape_controls(text: str, *, keep: str = "") -> str:
    """Write control characters as escapes, since they steer terminals and XML forbids them."""
    return "".join(
        ascii(each)[1:-1]
        if unicodedata.category(each) in _UNPRINTABLE and each not in keep
        else each
        for each in text
    )


class FsldepError(Exception):
    """A fault in the input or the settings. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return escape_controls(super().__str__(), keep="\n")  # as it may quote a file


@contextmanager
def require_extra(extra: str, work: str) -> Iterator[None]:
    """Turn a failed import into an error that says which extra to install for the `work`."""
    try:
        yield
    except ImportError as error:
        raise FsldepError(
            f"{work} needs {error.name}. In fsldep's folder, run `pip install '.[{extra}]'`."
        ) from None


def check_choice(name: str, value: str, choices: Collection[str]) -> str:
    """Return the value if it is among the choices, and otherwise raise an error that lists them.

    This is for choices that only the data can give, such as a space's labels.
    """
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join([*choices][:_MAX_CHOICES_SHOWN])
        if len(choices) > _MAX_CHOICES_SHOWN:
            listed += ", ..."
        raise FsldepError(f"{name} is {value!r}. Choose from: {listed}.")
    return value
