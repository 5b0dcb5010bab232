"""The error that users see."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

_LISTED = 120


class FsldepError(Exception):
    """A fault in the input or the settings. The message names the cause and the remedy."""


@contextmanager
def require_extra(extra: str, work: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise FsldepError(
            f"{work} needs {error.name}. In fsldep's folder, run `pip install '.[{extra}]'`."
        ) from None


def check_choice(name: str, value: str, choices: Collection[str]) -> str:
    """For choices that only the data can give, such as a space's labels."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join([*choices][:_LISTED]) + (", ..." if len(choices) > _LISTED else "")
        raise FsldepError(f"{name} is {value!r}. Choose from: {listed}.")
    return value
