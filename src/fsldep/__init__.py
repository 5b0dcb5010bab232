"""Few-shot word vectors from dependency parses."""

from typing import TYPE_CHECKING, Any

from fsldep.errors import FsldepError

if TYPE_CHECKING:
    from fsldep.api import Result, Space, Use, load, read_conllu
    from fsldep.api.runs import evaluate, prepare, train

__all__ = [
    "FsldepError",
    "Result",
    "Space",
    "Use",
    "evaluate",
    "load",
    "prepare",
    "read_conllu",
    "train",
]


def __getattr__(name: str) -> Any:
    """Import a public name on its first use.

    So `--help` is quick, and inference needs none of training's libraries.
    """
    if name in ("evaluate", "prepare", "train"):
        import fsldep.api.runs

        return getattr(fsldep.api.runs, name)
    if name in __all__:
        import fsldep.api

        return getattr(fsldep.api, name)
    raise AttributeError(f"module 'fsldep' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
